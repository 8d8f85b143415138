"""Each example runs against a service, and checks by itself that it finds what it is about."""

import runpy
import sys
from pathlib import Path

import pytest

from tests.support.server import Server

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with Server(f"sqlite:///{folder / 'aloof.db'}", folder) as server:
        yield server


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_finds_what_plain_lof_misses(example, server, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(example), server.url])
    runpy.run_path(str(example), run_name="__main__")
    plain, right = capsys.readouterr().out.splitlines()[-2:]
    assert plain.startswith("plain lof: missed")
    assert ": found" in right
    assert server.http.get("/v1/streams").json()["streams"] == []
