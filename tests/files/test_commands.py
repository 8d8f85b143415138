import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from aloof.files.plots.canvas import one_a_spot, outline
from tests.files.samples import KNN, SPIKES, as_csv, fleet
from tests.support.server import post, results

POINTS = fleet()
FLEET = as_csv(POINTS)


@pytest.mark.parametrize("config", [{}, {"kind": "records"}, {"detector": {"name": "lof"}, "window": {"size": 200}}])
def test_detect_gives_the_services_verdicts_bit_for_bit(aloof, sqlite_api, config):
    sqlite_api.put("/v1/streams/s", json=config).raise_for_status()
    batches = (POINTS[start : start + 333] for start in range(0, len(POINTS), 333))
    live = [result for batch in batches for result in results(post(sqlite_api, "s", batch, explain=True))]
    arguments = ("detect", "-", "--all", "--explain", "--config", json.dumps(config))
    assert aloof.json(*arguments, stdin=FLEET)["results"] == live
    assert live[800]["explanation"]["features"][0]["name"] == "mem"
    rows = aloof.csv(*arguments, stdin=FLEET)
    assert [(row["time"], row["host"], float(row["cpu"])) for row in rows] == [
        (point["time"], point["host"], point["cpu"]) for point in POINTS
    ]
    assert [float(row["score"]) if row["score"] else None for row in rows] == [result["score"] for result in live]


def test_detect_lists_incidents_with_their_places(aloof):
    found = {int(row["row"]): row for row in aloof.csv("detect", "-", stdin=FLEET)}
    shown = [[found[row][name] for name in ("line", "time", "host", "feature")] for row in SPIKES]
    assert shown == [["603", POINTS[601]["time"], "b", "cpu"], ["802", POINTS[800]["time"], "a", "mem"]]
    assert [incident["first_row"] for incident in aloof.json("detect", "-", stdin=FLEET)["incidents"]] == list(found)
    assert len(aloof("detect", "-", stdin=FLEET).stdout.splitlines()) == 2 + len(found)


def test_detect_gives_the_services_incidents(aloof, sqlite_api):
    post(sqlite_api, "s", POINTS).raise_for_status()
    live = {one["id"]: one | {"stream": None} for one in sqlite_api.get("/v1/incidents").json()["incidents"]}
    found = aloof.json("detect", "-", stdin=FLEET)["incidents"]
    assert {one["id"]: {key: one[key] for key in one if not key.endswith("_row")} for one in found} == live
    assert len(live) >= len(SPIKES)


def test_an_incident_that_is_open_at_the_end_is_listed(aloof):
    last = aloof.csv("detect", "-", stdin=as_csv(POINTS[:602]))[-1]
    assert (last["row"], last["ending"]) == ("601", "open")


def test_a_file_too_short_to_judge_is_not_called_healthy(aloof):
    assert "No row was judged" in aloof("detect", "-", stdin="a\n1\n2\n1000").stderr


def test_rank_holds_the_whole_file_and_gives_textbook_scores(aloof):
    values = np.random.default_rng(0).normal(size=5_000)
    values[3] = 50
    content = "a\n\n" + "\n".join(map(str, values))
    options = ("--detector", "knn", "--k", "1", "--scale", "none")
    ranked = aloof.json("rank", "-", "--all", *options, stdin=content)["results"]
    gaps = np.diff(np.sort(values), prepend=-np.inf, append=np.inf)
    assert [row["score"] for row in ranked] == pytest.approx(np.sort(np.minimum(gaps[1:], gaps[:-1]))[::-1])
    assert (ranked[0]["row"], ranked[0]["line"], ranked[0]["values"]) == (3, 6, {"a": 50})
    windowed = aloof("rank", "-", "--top", "2", "--window", "100", *options, stdin=content)
    assert "No score for 4,900 rows" in windowed.stderr
    assert [int(line.split()[2]) >= 4_900 for line in windowed.stdout.splitlines()[2:]] == [True, True]


def test_a_gap_in_the_first_row_does_not_hide_a_feature(aloof):
    content = as_csv([{"a": row, "b": None if row == 0 else 1000 * (row == 7)} for row in range(30)])
    ranked = aloof.json("rank", "-", "--all", "--scale", "none", *KNN, stdin=content)["results"]
    assert (ranked[0]["row"], len(ranked)) == (7, 30)
    assert ranked[0]["score"] > 1000
    assert "b is missing from the first row, so its first 29 values" in aloof("detect", "-", stdin=content).stderr


def test_rank_places_the_rows_of_entities(aloof):
    top = aloof.csv("rank", "-", "--top", "2", "--group-by", "host", *KNN, stdin=FLEET)
    assert {(int(row["row"]), row["host"]) for row in top} == {(601, "b"), (800, "a")}


def test_text_stays_text(aloof):
    content = as_csv([{"=x": 1, "score": row, "note": "=1+1\x1b[2J\x9b\u202e"} for row in range(9)])
    (row, *_) = aloof.csv("rank", "-", *KNN, stdin=content)
    assert (row["'=x"], row["input.score"], row["note"]) == ("1.0", "0.0", r"'=1+1\x1b[2J\x9b\u202e")
    for form in ("table", "json"):
        assert aloof("rank", "-", *KNN, "--format", form, stdin=content).output.replace("\n", "").isprintable()
    assert aloof.json("rank", "-", *KNN, stdin=content)["results"][0]["fields"] == {"note": "=1+1\x1b[2J\x9b\u202e"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--k", "5"), "--k needs a detector"),
        (("--detector", "magic"), "is not one of abod, auto"),
        (("--detector", "lof", "--k", "0"), "--k: Input should be greater"),
        (("--detector", "lof", "--window", "5"), "needs a --window of at least"),
        (("--include", "a", "--exclude", "a"), "both --include and --exclude"),
        (("--config", '{"windw": {}}'), "--config: windw"),
        (("--config", '{"kind": 1'), "not valid JSON"),
        (("--config", "absent.json"), "neither a JSON object nor"),
        (("--encoding", "zlib"), "not an encoding"),
        (("--plot", "absent/a.png"), "no folder"),
        (("--plot", "a.csv"), "end in .png"),
    ],
)
def test_bad_options(aloof, options, words):
    assert words in aloof.refusal("detect", "-", *options, stdin=FLEET, code=2)


def test_flags_override_a_config_file(aloof):
    Path("config.json").write_text('{"detector": {"name": "knn", "k": 9}, "features": {"scale": "none"}}')
    ranked = aloof.json("rank", "-", "--config", "config.json", "--k", "2", stdin="a\n0\n1\n3")["results"]
    assert [(row["row"], row["score"]) for row in ranked] == [(0, 3), (2, 3), (1, 2)]


@pytest.mark.parametrize("command", [("detect",), ("rank", *KNN), ("evaluate", "--labels", "anomaly")])
def test_pictures(aloof, command):
    aloof(*command, "-", "--plot", "a.png", stdin=FLEET.replace("cpu", r"$\cpu$ 負荷"))
    red, green, blue, _ = imread("a.png").reshape(-1, 4).T
    assert np.count_nonzero(red - blue > 0.5) > 30
    assert np.count_nonzero(blue - red > 0.3) > 30 or np.count_nonzero(green - red > 0.3) > 30


def test_spikes_survive_a_million_points():
    x, y = np.arange(1e6), np.random.default_rng(0).normal(size=10**6)
    y[::2] = np.nan
    y[[123_457, 123_460]] = 30, -30
    for kept in (outline(x, y), one_a_spot(x, y)):
        assert {123_457, 123_460} <= set(kept.tolist())
        assert len(kept) < 50_000
        assert not np.isnan(y[kept]).any()


def test_a_terminal_gets_a_bar_and_a_closed_pipe_is_quiet(tmp_path):
    (path := tmp_path / "fleet.csv").write_text(FLEET)
    (screen, terminal), (reader, writer) = pty.openpty(), os.pipe()
    os.close(reader)
    subprocess.run([sys.executable, "-m", "aloof", "detect", path], stdout=writer, stderr=terminal, timeout=300)
    said = os.read(screen, 2**16).decode()
    for descriptor in (screen, terminal, writer):
        os.close(descriptor)
    assert "Scoring  [" in said
    assert not any(word in said for word in ("Error", "Traceback", "Exception"))


def test_detect_says_when_a_file_has_its_newest_rows_first(aloof):
    assert "Sort it oldest first" in aloof("detect", "-", stdin=as_csv(POINTS[::-1])).stderr
    assert "Sort it oldest first" not in aloof("detect", "-", stdin=FLEET).stderr


def test_detect_names_the_counters_and_a_misspelt_minimum_deviation(aloof):
    config = json.dumps({"alerting": {"min_deviation": {"cpuu": 5}}})
    said = aloof("detect", "-", "--config", config, stdin="cpu,order_total\n1,20\n2,15").stderr.splitlines()
    assert {"Counters, scored as rates: order_total", "Not in the file: cpuu"} <= set(said)
