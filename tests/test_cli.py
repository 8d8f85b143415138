import signal
import socket

import pytest
from click.testing import CliRunner

from aloof import __version__, cli, logs
from aloof.serving import server
from aloof.settings import Settings
from tests.support.redis_server import RedisServer
from tests.support.server import Server, in_process


@pytest.fixture
def served(monkeypatch):
    """What `aloof serve` would serve with, given these arguments and variables."""
    calls = []
    monkeypatch.setattr(server, "serve", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(logs, "start", lambda _: None)

    def served(*arguments, **variables):
        assert CliRunner().invoke(cli.main, ["serve", *arguments], env=variables).exit_code == 0
        return calls.pop()[:3]

    return served


def test_the_defaults_are_loopback_and_a_file(served):
    settings, host, port = served()
    assert (host, port, settings.accept_data_loss) == ("127.0.0.1", 8000, False)
    assert settings.store.startswith("sqlite:///")


def test_each_option_is_a_variable_and_the_option_wins(served):
    variables = {"HOST": "::1", "PORT": "1", "STORE": "s", "ACCEPT_DATA_LOSS": "1", "EVENT_RETENTION": "5"}
    variables = {f"ALOOF_{name}": value for name, value in variables.items()}
    assert served("--port", "2", **variables) == (Settings("s", True, 5), "::1", 2)


def test_version():
    assert __version__ in CliRunner().invoke(cli.main, ["--version"]).output


def refusal(store_url, folder, *options):
    server = Server(store_url, folder, *options).start(until=None)
    try:
        assert server.process.wait(60) == 1
    finally:
        server.__exit__()
    assert "Traceback" not in server.log
    return server.log.splitlines()[-1]


def test_an_unfit_redis_is_refused(tmp_path):
    with RedisServer(tmp_path / "redis", "--appendonly", "no") as redis:
        assert "--accept-data-loss" in refusal(redis.url, tmp_path)
        with in_process(redis.url, accept_data_loss=True) as api:
            assert api.get("/readyz").is_success


@pytest.mark.usefixtures("sqlite_api")
def test_a_second_process_on_one_file_is_told_to_use_redis(sqlite_url, tmp_path):
    assert "redis" in refusal(sqlite_url, tmp_path).lower()


def test_a_port_in_use_is_named(sqlite_url, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        message = refusal(sqlite_url, tmp_path, "--port", port)
    assert port in message
    assert "--port" in message
