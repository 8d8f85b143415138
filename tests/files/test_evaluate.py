import json
from pathlib import Path

import pytest

from tests.files.samples import KNN, as_csv, fleet

POINTS = [{**point, "anomaly": None, "fault": point["anomaly"]} for point in fleet()[1::2]]  # One spike, in row 300.
UNLABELLED = as_csv([{name: point[name] for name in ("time", "cpu", "mem")} for point in POINTS])
WINDOW = [POINTS[300]["time"], POINTS[309]["time"]]


def test_a_column_and_a_list_of_labels_agree_and_the_column_is_never_scored(aloof):
    Path("labels.txt").write_text("label\r\n" + "".join(f"{point['fault']}\r\n" for point in POINTS))
    Path("labels.json").write_text(json.dumps([point["fault"] for point in POINTS]))
    by_column = aloof("evaluate", "-", "--labels", "Fault", "--format", "json", stdin=as_csv(POINTS))
    assert {"Features: cpu, mem", "True labels: fault"} <= set(by_column.stderr.splitlines())
    found = json.loads(by_column.stdout)
    for labels in ("labels.txt", "labels.json"):
        assert aloof.json("evaluate", "-", "--labels", labels, stdin=UNLABELLED) == found
    assert [row["detector"] for row in found["results"]] == ["auto", "knn", "lof"]
    assert all(row["roc_auc"] > 0.9 and row["windows_found"] == 1 for row in found["results"])


def test_windows_for_several_files(aloof):
    Path("data").mkdir()
    for name in "ab":
        Path(f"data/{name}.csv").write_text(UNLABELLED)
    windows = {"data/a.csv": [WINDOW], "old/a.csv": [], "b.csv": [WINDOW, [POINTS[400]["time"], POINTS[409]["time"]]]}
    Path("windows.json").write_text(json.dumps(windows))
    config = '{"alerting": {"threshold": 100}, "features": {"scale": "none"}, "detector": {"name": "knn", "k": 1}}'
    arguments = ("evaluate", "data/a.csv", "data/b.csv", "--labels", "windows.json", "--config", config)
    (found,) = aloof.json(*arguments)["results"]
    assert (found["windows_found"], found["windows"], found["false_alerts"]) == (2, 3, 0)
    assert (found["nab"], found["f1"], found["false_alarm_rate"]) == pytest.approx((100 * 2 / 3, 2 / (2 + 28 / 2), 0))
    assert "66.7" in aloof(*arguments).stdout


def test_learning_stops_after_the_first_rows(aloof):
    shifted = as_csv([{"a": row % 7 + 1000 * (row >= 300), "label": int(row >= 300)} for row in range(500)])
    config = '{"alerting": {"threshold": 100}, "features": {"scale": "none"}, "detector": {"name": "knn", "k": 1}}'
    arguments = ("evaluate", "-", "--labels", "label", "--config", config)
    frozen = aloof(*arguments, "--learn-first", "250", "--format", "json", stdin=shifted)
    assert "Measured 250 rows" in frozen.stderr
    assert json.loads(frozen.stdout)["results"][0]["f1"] == 1
    assert aloof.json(*arguments, stdin=shifted)["results"][0]["f1"] < 0.1


def test_settings_combine_and_rankings_can_be_measured(aloof):
    options = ("--labels", "fault", "--rank", "--detector", "auto,knn", "--k", "3", "--k", "5")
    rows = aloof.csv("evaluate", "-", *options, stdin=as_csv(POINTS))
    assert [row["detector"] for row in rows] == ["auto", "knn k=3", "knn k=5"]
    assert (rows[1]["roc_auc"], rows[1]["f1"]) == ("1.0", "")


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ("0\n1\n", "2 labels for 500 rows"),
        ("-1\n1\n", "'-1' is not a label"),
        ('{"a.csv": [], "b.csv": []}', "No one key names this file"),
        ('[["2026-03-02", "2026-03-01"]]', "ends before it starts"),
        ('[["soon", "later"]]', "'soon' is not a time"),
        ('["2026-03-01"]', "not windows"),
    ],
)
def test_bad_label_files(aloof, labels, words):
    Path("labels").write_text(labels)
    assert words in aloof.refusal("evaluate", "-", "--labels", "labels", *KNN, stdin=UNLABELLED)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--labels", "typo"), "neither a file nor a column"),
        (("--labels", "cpu"), "Row 0, line 2, field 'cpu'"),
        (("--labels", "anomaly"), "The label is missing"),
        (("--labels", "fault", "--learn-first", "500"), "Lower --learn-first"),
    ],
)
def test_bad_labels(aloof, options, words):
    assert words in aloof.refusal("evaluate", "-", *options, *KNN, stdin=as_csv(POINTS))
