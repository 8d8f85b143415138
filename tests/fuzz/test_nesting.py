import json
import random

import click
import pytest

from aloof.cli.yaml_file import YamlFile
from aloof.formats import nesting
from aloof.formats.otlp import read_otlp
from aloof.formats.read import read_table
from aloof.formats.samples import labels_of
from aloof.model import limits
from aloof.model.errors import TooLarge
from tests.support.remote_write import field
from tests.support.server import problem

DEEPEST = limits.NESTING


def nested(depth, rng):
    """With text that looks like brackets, quotes and escapes."""
    texts = ["".join(rng.choices('[]{}"\\a', k=rng.randrange(6))) for _ in range(3)]
    if not depth:
        return texts[0]
    parts = rng.sample([nested(depth - 1, rng), nested(min(depth - 1, 1), rng), texts[0]], 3)
    return parts if rng.random() < 0.5 else {f"{at}{texts[at]}": part for at, part in enumerate(parts)}


@pytest.mark.parametrize("block", [7, 2**18])
def test_the_depth_of_json_is_exact(block, monkeypatch):
    monkeypatch.setattr(nesting, "_BLOCK", block)
    rng = random.Random(0)
    for depth in [0, 1, DEEPEST - 1, DEEPEST, DEEPEST + 1, 60] * 10:
        assert nesting.is_too_deep(json.dumps(nested(depth, rng)).encode()) == (depth > DEEPEST)


def test_a_line_that_is_too_deep_is_named():
    with pytest.raises(TooLarge, match="Row 1, line 3: The JSON is nested more than 32 levels"):
        read_table(b'{"a": 1}\n\n{"a": ' + b"[" * DEEPEST + b"]" * DEEPEST + b"}", "application/x-ndjson")


def test_every_route_that_takes_json_refuses_it_too_deep(sqlite_api):
    deep = '{"a":' * (DEEPEST + 1) + "1" + "}" * (DEEPEST + 1)
    replies = [
        sqlite_api.request(method, path.format(name="s"), content=deep, headers={"Content-Type": "application/json"})
        for path, operations in sqlite_api.get("/openapi.json").json()["paths"].items()
        for method, operation in operations.items()
        if any(kind.endswith("json") for kind in operation.get("requestBody", {}).get("content", ()))
    ]
    assert len(replies) > 10
    assert {(reply.status_code, "32 levels" in reply.text) for reply in replies} == {(413, True)}
    problem(sqlite_api.post("/v1/analyse", params={"config": deep}, content="a\n1"), 413)


def test_an_otlp_attribute():
    def read(depth):
        value = field(1, b"x")
        for _ in range(depth):
            value = field(5, field(1, value))
        attribute, metric = (
            field(1, b"deep") + field(2, value),
            field(1, b"up") + field(5, field(1, b"\x31" + bytes(8))),
        )
        return read_otlp(field(1, field(1, field(1, attribute)) + field(2, field(2, metric))), False, 1).samples()

    assert dict(labels_of(read(DEEPEST).series[0]))["deep"] == "[" * DEEPEST + '"x"' + "]" * DEEPEST
    with pytest.raises(TooLarge, match="An attribute is nested"):
        read(DEEPEST + 1)


def test_the_yaml_file(tmp_path):
    def read(depth):
        (file := tmp_path / "aloof.yaml").write_text("[" * depth + "]" * depth)
        return YamlFile(file).content

    assert json.dumps(read(DEEPEST)) == "[" * DEEPEST + "]" * DEEPEST
    for depth in (DEEPEST + 1, 600):
        with pytest.raises(click.ClickException, match="more than 32 levels"):
            read(depth)
