"""Edges and traces, through the routes and the commands."""

import csv

import numpy as np
import pytest
from click.testing import CliRunner

from aloof import cli
from tests.support.graphs import traces, traffic
from tests.support.server import history, incidents, post, problem, results

EDGES = [
    dict(zip(("source", "target", "weight"), it, strict=True))
    for it in traffic("servers", 900, np.random.default_rng(0))
]
POINTS = {
    "oddball": [*EDGES, {"source": "odd", "target": 7, "weight": 1e6}],
    "substructure": [{"edges": graph} for graph in (*traces(900, np.random.default_rng(0)), "web>odd")],
}


@pytest.mark.parametrize("name", POINTS)
def test_an_odd_point_opens_an_incident_that_names_it(sqlite_api, name):
    sqlite_api.put("/v1/streams/s", json={"detector": {"name": name}})
    assert results(post(sqlite_api, "s", POINTS[name]))[-1]["outlier"]
    explanation = incidents(sqlite_api, "s")[0]["explanation"]
    assert "odd" in explanation["summary"]
    assert explanation.get("pattern") == "heavy edge" or explanation["edges"] == ["web>odd"]
    assert results(sqlite_api.get("/v1/streams/s/ranking"))[0]["seq"] == 900
    assert problem(post(sqlite_api, "s", [POINTS[name][0], {"source": "a"}]), 422)["row"] == 1


@pytest.mark.parametrize("command", ["detect", "rank"])
@pytest.mark.parametrize("name", POINTS)
def test_the_commands_read_a_csv(tmp_path, name, command):
    with (path := tmp_path / "points.csv").open("w", newline="") as file:
        csv.writer(file).writerows([POINTS[name][0], *(point.values() for point in POINTS[name])])
    result = CliRunner().invoke(cli.main, [command, str(path), "--detector", name])
    assert "odd" in result.stdout.replace("oddball", ""), result.output


def test_every_form_of_a_graph_is_one_text_and_a_bad_one_names_its_row(sqlite_api):
    sqlite_api.put("/v1/streams/s", json={"detector": {"name": "substructure"}})
    objects = [{"source": "b", "target": "c,d", "label": "x"}, {"source": "a", "target": "b"}]
    forms = [r"b -> c\,d [x],a>b, a>b", [["a", "b"], ["b", "c,d", "x"]], objects]
    results(post(sqlite_api, "s", [{"edges": form} for form in forms]))
    assert {point["values"]["edges"] for point in history(sqlite_api, "s")} == {r"a>b, b>c\,d[x]"}
    for bad in ("a", "a>", "a>b>c", "a>b[x", [], ["a", "b"], [["a"]], [["a", ["b"]]], [{"from": "a"}], 7):
        assert problem(post(sqlite_api, "s", [{"edges": "a>b"}, {"edges": bad}]), 422)["row"] == 1
    assert "128" in problem(post(sqlite_api, "s", {"edges": [["a", at] for at in range(129)]}), 413)["detail"]
