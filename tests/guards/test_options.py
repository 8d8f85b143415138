from importlib import import_module

import pytest
from click.testing import CliRunner

from aloof import Client, cli

SECRET = "hunter2"


@pytest.fixture
def serve(monkeypatch):
    """Gives the settings that `aloof serve` would run with, or else what it says. It opens no port."""
    runs = []
    monkeypatch.setattr(import_module("aloof.cli.serve"), "run_service", lambda settings, *_: runs.append(settings))

    def serve(*arguments, **variables):
        result = CliRunner().invoke(cli.main, ["serve", *arguments], env=variables, catch_exceptions=False)
        return runs.pop() if runs else result.output

    return serve


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "aloof.example", "127.0.0.1.example"])
def test_beyond_loopback_it_takes_keys_or_the_option(serve, host):
    assert "--allow-anonymous" in serve("--host", host, ALOOF_API_KEYS="")
    assert serve("--host", host, ALOOF_API_KEYS="a,b:read").api_keys[1].scopes == {"read"}
    assert serve("--host", host, ALOOF_ALLOW_ANONYMOUS="true").allow_anonymous


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1", "localhost"])
def test_loopback_takes_neither(serve, host):
    assert serve("--host", host).api_keys == ()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--api-keys", f"a,{SECRET}:reed"], "key 2 come its scopes"),
        (["--api-keys", f"user:{SECRET}"], "key 1 come its scopes"),
        (["--api-keys", f"{SECRET}:"], "key 1 come its scopes"),
        (["--api-keys", f"a {SECRET}"], "has a space"),
        (["--api-keys", ":read"], "is empty"),
        (["--api-keys", " , "], "holds no key"),
        (["--api-keys", f"{SECRET}:read,{SECRET}"], "given twice"),
        (["--api-keys", "a", SECRET], "belongs to no option"),
        ([f"--api-key={SECRET}"], "No such option"),
        (["--api-keys-file", SECRET], "cannot be read"),
        (["--api-keys-file", "/dev/null"], "holds no key"),
        (["--api-keys", SECRET, "--allow-anonymous"], "Leave out --allow-anonymous"),
        (["--alertmanager-url", f"me:{SECRET}@host"], "is written like"),
        (["--external-url", f"http://me:{SECRET}@host"], "no user, password"),
        (["--memory-budget", "lots"], "4GiB or 512MB"),
        (["--memory-budget", "512"], "at least 1MiB"),
    ],
)
def test_a_bad_option_is_explained_and_not_quoted(serve, arguments, said):
    output = serve(*arguments)
    assert said in output
    assert SECRET not in output


def test_neither_help_nor_repr_shows_a_secret(serve):
    variables = {
        "ALOOF_API_KEYS": SECRET,
        "ALOOF_STORE": f"redis://:{SECRET}@localhost",
        "ALOOF_ALERTMANAGER_URL": f"http://me:{SECRET}@localhost",
    }
    assert "ALOOF_API_KEYS" in (shown := serve("--help", **variables))
    assert (settings := serve(**variables)).api_keys
    assert SECRET not in shown + repr(settings)


def test_the_client_does_not_quote_a_key_that_cannot_be_sent():
    with pytest.raises(ValueError, match=r"^an API key is one word in ASCII$"):
        Client(api_key=f"{SECRET}\nmore")


def test_limits(serve):
    settings = serve("--max-rate", "5", "--max-streams", "7", ALOOF_MEMORY_BUDGET="4GiB")
    assert (settings.max_rate, settings.max_streams, settings.memory_budget) == (5, 7, 4 * 2**30)
    assert serve("--memory-budget", "512MB").memory_budget == 512_000_000
