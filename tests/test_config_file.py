import base64
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from aloof import cli
from aloof.cli.config_reading import read_config_file
from aloof.config_file import ConfigFile
from tests.support.redis_server import RedisServer
from tests.support.server import in_process, post, results, wait_for

SECRET = "whsec_" + base64.b64encode(b"s3cr3t" * 5).decode()
HOOK = "receivers:\n  - name: a\n    type: webhook\n    url: http://127.0.0.1:1/\n"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "aloof.yaml"


def check(file, text):
    file.write_text(text)
    return CliRunner().invoke(cli.main, ["check", str(file)])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("stream: {}", "line 1: stream: There is no such setting. Remove it"),
        ("streams:\n  a:\n    window: {sise: 5}", "line 3: streams.a.window.sise: There is no such setting."),
        ("streams:\n  a: {}\n  a: {}", "line 3: streams.a: This key is repeated."),
        ("streams:\n  a:\n    detector: {name: lof, k: 0}", "streams.a.detector.k: Input should be greater"),
        ("streams:\n  a/b: {}", "line 2: streams.a/b: String should match"),
        ("stream:", "line 1: stream: There is no such setting."),
        ('rules:\n- match: {job="a"}', "line 2: rules[0].match: Input should be a valid string. Put quotes around"),
        ("gauges: {max_age: 30}", "give a duration its unit"),
        ("rules: [{drop: yes}]", "Write true or false."),
        ("rules: [{match: up}, {drop: true}, {match: a}]", "rules: The rule at [1] takes every series"),
        (HOOK + "    streams: []", "line 5: receivers[0].streams: List should have at least 1 item"),
        ("receivers: [{name: a, type: slack, url: 'http://127.0.0.1/x '}]", "with no space"),
        ("- 1", "Input should be keys with values."),
        ("streams: &a {b: *a}", "nested too deeply"),
        ("streams: {}\n---\nstreams: {}", "line 2: This is not one valid YAML document."),
        ("receivers: [{name: a, type: slack}]", "receivers[0]: The key url is missing."),
        (HOOK + "    secret: ${NOT_SET}", "line 5: receivers[0].secret: The environment variable NOT_SET is not set"),
        (HOOK + f"    secret: {SECRET}!", "receivers[0]: A secret is whsec_ and then"),
        (HOOK + f"    secret: '{SECRET}", "line 5: This is not one valid YAML document."),
        (HOOK + f"    secret: *{SECRET}", "line 5: This is not one valid YAML document."),
        (HOOK + f"    secret: !{SECRET}", "receivers[0].secret: YAML tags are not read."),
        (HOOK + "    secret: ${" + SECRET, "A variable is written ${NAME}."),
        (f"receivers: [{{type: slack, secret:{SECRET}}}]", "line 1: receivers[0]: There is no such setting."),
        (f"streams: {{a: {{detector: {{name: {SECRET}}}}}}}", "streams.a.detector: 'name' should be one of"),
    ],
)
def test_an_error_names_the_file_and_the_key_but_no_secret(file, text, said):
    result = check(file, text)
    assert result.exit_code == 1
    assert result.output.startswith(f"Error: {file}")
    assert said in result.output
    assert SECRET[6:] not in result.output


def test_the_manual_s_examples_are_valid(file, monkeypatch):
    monkeypatch.setenv("SLACK_URL", "http://127.0.0.1:1/")
    manual = (Path(__file__).parents[1] / "docs/config-file.md").read_text()
    assert [check(file, text).exit_code for text in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)] == [0, 0]


def test_an_empty_file_is_valid_and_an_absent_one_is_not(file):
    assert "No such file" in CliRunner().invoke(cli.main, ["check", str(file)]).output
    assert "is valid: 0 streams" in check(file, "# Nothing yet.\n").output


def test_empty_sections_and_capital_letters_are_read(file):
    file.write_text("streams:\n web:\nreceivers:\n# - a\ngauges: Null\nrules: [{match: a, drop: True}, {drop: FALSE}]")
    config = read_config_file(file)
    assert (config.streams, config.receivers, config.gauges.streams) == ({"web": {}}, [], [])
    assert [rule.drop for rule in config.rules] == [True, False]


def test_serve_reads_the_file_with_secrets_from_the_environment(file, monkeypatch):
    served = []
    monkeypatch.setattr("aloof.serving.server.serve", lambda settings, *_: served.append(settings))
    monkeypatch.setattr("aloof.logs.start", lambda _: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    streams = "streams: {no: {group_by: [on, '$${x}'], alerting: {threshold: 1e3}, window: {size: 010}}}"
    file.write_text(HOOK + "    secret: ${KEY}\n" + streams)
    assert CliRunner().invoke(cli.main, ["serve"], env={"ALOOF_CONFIG": str(file), "KEY": SECRET}).exit_code == 0
    config = served[0].config
    assert config.receivers[0].secret == SECRET
    assert SECRET not in repr(served)
    assert config.streams == {
        "no": {"group_by": ["on", "${x}"], "alerting": {"threshold": 1000}, "window": {"size": 10}}
    }


def sized(size):
    return ConfigFile(streams={"web": {"window": {"size": size}}})


def shown(api):
    stream = api.get("/v1/streams/web").json()
    return stream["config"]["window"]["size"], stream["members"]


def test_a_declared_stream_is_created_and_later_changed_with_its_window_kept(store_url):
    with in_process(store_url, config=sized(50)) as api:
        wait_for(lambda: api.get("/v1/streams").json()["streams"])
        results(post(api, "web", [{"cpu": at % 7} for at in range(40)]))
        assert shown(api) == (50, 40)
    with in_process(store_url, config=sized(60)) as api:
        assert shown(api) == (60, 40)


def test_a_stream_that_one_replica_deletes_starts_as_declared_on_another(redis_url, start_app):
    first, second = (start_app(redis_url, config=sized(50)) for _ in range(2))
    for api in (first, second):
        results(post(api, "web", {"cpu": 1}))
    assert shown(first) == (50, 2)
    assert first.delete("/v1/streams/web").status_code == 204
    results(post(second, "web", {"cpu": 1}))
    assert shown(first) == (50, 1)


def test_streams_are_declared_when_the_store_comes_up_later(tmp_path, start_app):
    redis = RedisServer(tmp_path)
    api = start_app(redis.url, config=sized(50))
    assert api.get("/v1/streams/web").status_code == 503
    with redis:
        assert wait_for(lambda: api.get("/v1/streams").json().get("streams"))[0]["config"]["window"]["size"] == 50
