"""Alerts link to their incident."""

import json
import socket

import pytest
from click.testing import CliRunner

from aloof.cli.serve import serve
from aloof.notify.links import own_url, read_external_url
from tests.notify.helpers import alertmanager, webhook
from tests.stack import programs
from tests.support.readings import Feed, calm
from tests.support.server import Server, incidents, wait_for

STREAM, ENCODED = "ü >|<!here>&#?%", "%C3%BC%20%3E%7C%3C%21here%3E%26%23%3F%25"


def open_incident(http):
    Feed(http, ENCODED).send([*calm(30), 90])
    (incident,) = incidents(http, ENCODED)
    assert incident["stream"] == STREAM
    return f"/#/streams/{ENCODED}/incidents/{incident['id']}"


def test_each_type_of_receiver_gets_the_link(sqlite_url, tmp_path, listen):
    am, hook, chat, file = listen(), listen(), listen(), tmp_path / "aloof.yaml"
    slack = {"name": "chat", "type": "slack", "url": chat.url, "group_wait": "1ms"}
    file.write_text(json.dumps({"receivers": [alertmanager(am.url, repeat_every="300ms"), webhook(hook.url), slack]}))
    env = {"ALOOF_EXTERNAL_URL": "https://ops.example.com/tools/aloof/"}
    with Server(sqlite_url, tmp_path, "--config", str(file), env=env) as server:
        link = "https://ops.example.com/tools/aloof" + open_incident(server.http)
        wait_for(lambda: len(am.received) > 4 and hook.received and chat.received)  # Past a review of the alert.
    assert {alert["generatorURL"] for post in am.received for alert in post.json} == {link}
    assert hook.received[0].json["data"]["incidents"][0]["url"] == link
    text = chat.received[0].json["text"]
    assert text.endswith(f" | <{link}|details>")
    assert text.count("<") == text.count(">") == 1


@pytest.mark.stack
def test_a_real_alertmanager_passes_on_a_link_to_where_the_service_listens(sqlite_url, tmp_path, listen):
    pager = listen()
    with (
        programs.alertmanager(tmp_path, pager.url) as am,
        Server(sqlite_url, tmp_path, "--alertmanager-url", str(am.base_url)) as server,
    ):
        link = server.url + open_incident(server.http)
        assert wait_for(lambda: pager.received)[0].json["alerts"][0]["generatorURL"] == link


def test_the_default_is_an_address_that_a_browser_can_open():
    assert own_url("127.0.0.1", 80) == "http://127.0.0.1:80"
    assert own_url("::1", 80) == "http://[::1]:80"
    assert own_url("0.0.0.0", 80) == own_url("::", 80) == f"http://{socket.gethostname()}:80"


def test_a_prefix_cannot_end_a_link():
    assert read_external_url("http://[::1]:80/a|b>&%20ü/") == "http://[::1]/a%7Cb%3E%26%20%C3%BC"


@pytest.mark.parametrize("url", ["example.com", "javascript:x", "http://u:TOKEN@h", "http://h/?TOKEN", "http://h/#/"])
def test_a_bad_external_url_is_refused_without_quoting_it(url, sqlite_url):
    result = CliRunner().invoke(serve, ["--store", sqlite_url, "--port", "0", "--external-url", url])
    assert result.exit_code == 2
    assert "--external-url" in result.output
    assert "TOKEN" not in result.output
