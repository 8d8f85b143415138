"""Turns the engine's columns into the points that users see."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np

from aloof.formats.times import rfc3339s
from aloof.model.arrays import Ints
from aloof.model.batch import Batch, Cell, Labels
from aloof.model.categories import named
from aloof.model.explanations import explanation_of
from aloof.model.history import Run
from aloof.model.limits import MAGNITUDE
from aloof.model.replies import Expectation, PastPoint, RankedPoint, Result, Results, WarmUp
from aloof.model.times import rfc3339
from aloof.model.verdicts import ALERT, OUTLIER, RULE, RULE_FLAGS, SCORED, Ranking, Verdicts

BLOCK_ROWS = 2048
"""As many as one call into C gets through in half a millisecond, while it holds the interpreter lock."""
_STATUSES = np.array(["warming_up", "scored"], dtype=object)
_RULES = np.full(RULE + 1, None)
_RULES[list(RULE_FLAGS.values())] = list(RULE_FLAGS)


def _verdict_columns(seqs: Ints, scores: np.ndarray, severities: np.ndarray, flags: np.ndarray) -> Iterator[list[Any]]:
    """In the order of `Verdict`'s fields. JSON writes NaN as null."""
    columns = (
        seqs,
        _STATUSES[flags & SCORED],
        scores,
        severities,
        flags & OUTLIER > 0,
        flags & ALERT > 0,
        _RULES[flags & RULE],
    )
    return (column.tolist() for column in columns)


def is_whole(batch: Batch, part: Verdicts) -> bool:
    """Whether it has all the batch's rows, in order."""
    return len(part.rows) == len(batch) and bool((part.rows[1:] > part.rows[:-1]).all())


def results_of(batch: Batch, parts: Sequence[Verdicts]) -> list[Result]:
    """In the batch's order. A row that is in none of the parts has None."""
    results: list[Any] = [None] * len(batch)
    for part in parts:
        if is_whole(batch, part):
            results = _results(part, batch.explain)
        else:
            for row, result in zip(part.rows.tolist(), _results(part, batch.explain), strict=True):
                results[row] = result
        for row, unused in part.unused.items():
            results[row].warming = list(unused)
    if parts and any(batch.entities):
        labels = cache(lambda entity: dict(batch.entities[entity]) or None)
        for result, owner in zip(results, batch.entity_of.tolist(), strict=True):
            if result:
                result.labels = labels(owner)
    for result, point_id in zip(results, batch.carried.get("id", ()), strict=False):
        result.id = point_id
    return results


def drained_reply(results: list[Result]) -> bytes:
    """The JSON of `Results`. It empties the list as it goes, since freeing all at once would hold the lock too."""
    pieces = []
    while len(results) > BLOCK_ROWS:
        pieces.append(b"," + msgspec.json.encode(results[-BLOCK_ROWS:])[1:-1])
        del results[-BLOCK_ROWS:]
    first = msgspec.json.encode(Results(results))
    results.clear()
    return b"".join([first[:-2], *reversed(pieces), first[-2:]]) if pieces else first


def results_at(part: Verdicts, places: Ints) -> dict[int, Result]:
    """With no labels or ids. The places include all that are unscored, incomplete, outliers or held back."""
    results: dict[int, Result] = {}
    for start in range(0, len(places), BLOCK_ROWS):
        block = places[start : start + BLOCK_ROWS]
        results.update(zip(block.tolist(), _bare_results(part, block), strict=True))
    _add_details(results, part, explain=False)
    return results


def _results(part: Verdicts, explain: bool) -> list[Result]:
    results: list[Result] = []
    for start in range(0, len(part.seqs), BLOCK_ROWS):
        results += _bare_results(part, slice(start, start + BLOCK_ROWS))
    _add_details(results, part, explain)
    return results


def _bare_results(part: Verdicts, places: slice | Ints) -> Iterator[Result]:
    found = part.findings
    columns = part.seqs[places], found.score[places], found.severity[places], found.flags[places]
    return map(Result, *_verdict_columns(*columns))


def _add_details(results: list[Result] | dict[int, Result], part: Verdicts, explain: bool) -> None:
    findings = part.findings
    flags, absent = findings.flags, np.isnan(part.values)
    for at in np.flatnonzero(flags & SCORED == 0).tolist():
        results[at].warmup = WarmUp(findings.progress.item(at), part.warm_up)
    for at in np.flatnonzero(absent.any(axis=1)).tolist() if absent.any() else ():
        results[at].missing = [part.features[column] for column in absent[at].nonzero()[0]]
    for at in np.flatnonzero((flags & (OUTLIER | RULE) > 0) | (explain & ~np.isnan(findings.score))).tolist():
        results[at].explanation = part.explained.get(at) or explanation_of(part, at)


def past_points(labels: Labels, run: Run, table: np.ndarray, seqs: Ints) -> Iterator[PastPoint]:
    """`table` holds the run's rows for these seqs."""
    verdicts = zip(*_verdict_columns(seqs, table["score"], table["severity"], table["flags"]), strict=True)
    times, own_labels, features = rfc3339s(table["time"]), dict(labels) or None, run.features
    if (table["values"] > MAGNITUDE).any():
        values: list[dict[str, Any]] = [named(features, row, run.texts) for row in table["values"].tolist()]
    else:
        values = _by_name(features, table["values"].ravel().tolist(), len(table))
    ranges = map(Expectation, *(table[name].ravel().tolist() for name in ("expected", "low", "high")))
    expected = _by_name(features, ranges, len(table))
    for row, column in np.argwhere(~(table["expected"] <= MAGNITUDE)).tolist():
        del expected[row][features[column]]
    rates = _by_name(run.counters, table["rates"].ravel().tolist(), len(table))
    for verdict, time, sent, rated, usual in zip(verdicts, times, values, rates, expected, strict=True):
        point = PastPoint(*verdict, time=time, labels=own_labels, values=sent, rates=rated or None, expected=usual)
        if run.others:
            others = run.others_of(point.seq)
            point.id, point.fields = others.pop("id", None), others or None
        yield point


def _by_name(names: Sequence[str], cells: Iterable[Any], rows: int) -> list[dict[str, Any]]:
    """`cells` holds one row after another."""
    cells = iter(cells)
    return [dict(zip(names, cells)) for _ in range(rows)]  # noqa: B905 (Naming `strict` costs as much as the rest.)


def ranked_point(ranking: Ranking, at: int, others: dict[str, Cell]) -> RankedPoint:
    return RankedPoint(
        seq=int(ranking.seqs[at]),
        score=float(ranking.scores[at]),
        time=rfc3339(int(ranking.times[at])),
        id=others.pop("id", None),
        labels=dict(ranking.labels) or None,
        values=named(ranking.features, ranking.values[at].tolist(), ranking.texts),
        fields=others or None,
    )
