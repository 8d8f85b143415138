import traceback

import pytest

from aloof.model.errors import UnfitStore
from aloof.store.open import open_store


@pytest.mark.parametrize(
    ("url", "description"),
    [
        ("redis://127.0.0.1", "redis://127.0.0.1/0"),
        ("redis://user:hunter2@127.0.0.1:7000/3", "redis://127.0.0.1:7000/3"),
        ("rediss://[::1]:7000?password=hunter2&max_connections=4", "rediss://[::1]:7000/0"),
        ("unix://:hunter2@/nowhere/redis.sock?db=2", "unix:///nowhere/redis.sock?db=2"),
        ("REDISS+Cluster://user:hunter2,x@127.0.0.1,[::1]:2/0", "rediss+cluster://127.0.0.1:6379,[::1]:2"),
        ("redis+sentinel://:hunter2@127.0.0.1/a?sentinel_password=hunter2", "redis+sentinel://127.0.0.1:26379/a/0"),
        ("rediss+sentinel://[::1]:1,[::1]:2/a/3", "rediss+sentinel://[::1]:1,[::1]:2/a/3"),
        ("sqlite:////nowhere/x.db", "sqlite:////nowhere/x.db"),
    ],
)
def test_the_description_has_no_password(url, description):
    assert open_store(url).description == description


def test_a_relative_path_starts_in_the_working_folder_and_nothing_is_made_yet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert open_store("sqlite:///data/x.db").description == f"sqlite:///{tmp_path}/data/x.db"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "url",
    [
        "",
        "hunter2@127.0.0.1",
        "postgres://user:hunter2@127.0.0.1/db",
        "redis+cluster://:hunter2@127.0.0.1/1",
        "redis+cluster://:hunter2@127.0.0.1:1,,127.0.0.1:2",
        "redis+cluster://:hunter2@127.0.0.1?ssl_ca_certs=ca.pem",
        "redis+cluster://hunter2:1?x@127.0.0.1",
        "redis+cluster://127.0.0.1?sentinel_password=hunter2",
        "redis+sentinel://:hunter2@127.0.0.1",
        "redis+sentinel://hunter2:1/x@127.0.0.1/main",
        "redis+sentinel://:hunter2@127.0.0.1:port/main",
        "redis+sentinel://127.0.0.1/main/first?sentinel_password=hunter2",
        "redis+ring://:hunter2@127.0.0.1",
        "redis://",
        "redis://user:hunter2/x@127.0.0.1",
        "redis://hunter2:1?x@127.0.0.1",
        "redis://hunter2:1#x@127.0.0.1",
        "redis://:hunter2@127.0.0.1/first",
        "redis://:hunter2@127.0.0.1?colour=red",
        "sqlite://x.db",
        "sqlite:///",
        "sqlite:///:memory:",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UnfitStore) as refusal:
        open_store(url)
    assert refusal.value.remedy
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
