"""Turns the engine's columns into the points that users see."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from aloof.model.arrays import Ints
from aloof.model.batch import Batch, Cell, Labels
from aloof.model.history import Run
from aloof.model.replies import Blame, Expectation, Explanation, Neighbour, PastPoint, RankedPoint, Result, WarmUp
from aloof.model.times import rfc3339
from aloof.model.verdicts import ALERT, OUTLIER, SCORED, Ranking, Verdicts

FEATURES_EXPLAINED = 16
_STATUSES = np.array(["warming_up", "scored"], dtype=object)


def _verdict_columns(seqs: Ints, scores: np.ndarray, severities: np.ndarray, flags: np.ndarray) -> Iterator[list[Any]]:
    """In the order of `Verdict`'s fields. JSON writes NaN as null."""
    columns = seqs, _STATUSES[flags & SCORED], scores, severities, flags & OUTLIER > 0, flags & ALERT > 0
    return (column.tolist() for column in columns)


def results_of(batch: Batch, parts: Sequence[Verdicts], explain: bool) -> list[Result]:
    """In the batch's order."""
    results: list[Any] = [None] * len(batch)
    for part in parts:
        for row, result in zip(part.rows.tolist(), _results(part, explain), strict=True):
            results[row] = result
        for row, unused in part.unused.items():
            results[row].warming = list(unused)
    for result, point_id in zip(results, batch.carried.get("id", ()), strict=False):
        result.id = point_id
    return results


def _results(part: Verdicts, explain: bool) -> list[Result]:
    findings = part.findings
    results = list(map(Result, *_verdict_columns(part.seqs, findings.score, findings.severity, findings.flags)))
    labels, absent = dict(part.labels) or None, np.isnan(part.values)
    any_absent = absent.any()
    for at, result in enumerate(results):
        result.labels = labels
        if result.status == "warming_up":
            result.warmup = WarmUp(int(findings.progress[at]), part.warm_up)
        if any_absent:
            result.missing = [part.features[column] for column in absent[at].nonzero()[0]] or None
        if result.outlier or (explain and not np.isnan(findings.score[at])):
            result.explanation = _explanation(part, at)
    return results


def _explanation(part: Verdicts, at: int) -> Explanation:
    findings = part.findings
    blamed = np.argsort(-findings.share[at], kind="stable")[:FEATURES_EXPLAINED]
    names = [part.features[column] for column in blamed.tolist()]
    columns = part.values, findings.expected, findings.low, findings.high, findings.share
    nearest = zip(findings.neighbour_seqs[at].tolist(), findings.neighbour_values[at][:, blamed].tolist(), strict=True)
    return Explanation(
        list(map(Blame, names, *(column[at][blamed].tolist() for column in columns))),
        [Neighbour(seq, dict(zip(names, values, strict=True))) for seq, values in nearest if seq >= 0],
    )


def past_points(labels: Labels, run: Run, table: np.ndarray, seqs: Ints) -> Iterator[PastPoint]:
    """`table` holds the run's rows for these seqs."""
    verdicts = zip(*_verdict_columns(seqs, table["score"], table["severity"], table["flags"]), strict=True)
    by_feature = (table[name].tolist() for name in ("values", "expected", "low", "high"))
    for verdict, time, values, *expected in zip(verdicts, table["time"].tolist(), *by_feature, strict=True):
        others = run.others_of(verdict[0])
        ranges = zip(run.features, map(Expectation, *expected), strict=True)
        yield PastPoint(
            *verdict,
            time=rfc3339(time),
            id=others.pop("id", None),
            labels=dict(labels) or None,
            values=dict(zip(run.features, values, strict=True)),
            expected={name: usual for name, usual in ranges if usual.value == usual.value},
            fields=others or None,
        )


def ranked_point(ranking: Ranking, at: int, others: dict[str, Cell]) -> RankedPoint:
    return RankedPoint(
        seq=int(ranking.seqs[at]),
        score=float(ranking.scores[at]),
        time=rfc3339(int(ranking.times[at])),
        id=others.pop("id", None),
        labels=dict(ranking.labels) or None,
        values=dict(zip(ranking.features, ranking.values[at].tolist(), strict=True)),
        fields=others or None,
    )
