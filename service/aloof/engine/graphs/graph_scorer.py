"""Scores small graphs against the window as it was last mined. It is mined again once an eighth of it is new."""

from typing import Any

import msgspec
import numpy as np

from aloof.engine.graphs.mining import Patterns, Reading
from aloof.engine.graphs.probe import blame, put
from aloof.engine.jit import inlined, kernel
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.turn import advance, judge, learn, offer
from aloof.engine.window import Members, Points, Window, count, has_room, is_frozen
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.explanations import quoted
from aloof.model.verdicts import OUTLIER, Findings

WARM_UP = 200
_LEAST_PAUSE = 8
_READ_AHEAD = 256
_CALLS_SUMMARISED = 3
# The places in a schedule: how many graphs were mined, and how many have been learnt since.
_MINED, _SINCE = 0, 1
_HOW = {"": "", "together": " together", "joined": " at one vertex", "apart": " at separate vertices"}


class GraphScorer:
    warm_up = WARM_UP

    def __init__(self, field: str, fixed: float | None, window: Window, state: ScorerState | None) -> None:
        place = window.legend.place(field)
        assert place is not None
        self._place, self._fixed, self._window = place, fixed, window
        if state:
            graphs = msgspec.msgpack.decode(state["graphs"].tobytes(), type=dict[str, int])
            self._patterns, self._schedule = Patterns(graphs, window.members.size), state["schedule"].copy()
        else:
            self._mine()

    def _texts(self, codes: Floats) -> list[str]:
        return [self._window.legend.texts.get(code, "") for code in codes.tolist()]

    def _held(self) -> Floats:
        return self._window.members.columns[self._place, self._window.span]

    def _mine(self, own: int = 0) -> None:
        codes, times = np.unique(self._held(), return_counts=True)
        graphs = dict(zip(self._texts(codes), times.tolist(), strict=True))
        self._patterns = Patterns(graphs, self._window.members.size, own)
        self._schedule = np.array([len(self._window), 0])

    def slide(self, head: int, tail: int) -> None:
        pass

    def state(self) -> ScorerState:
        graphs = np.frombuffer(msgspec.msgpack.encode(self._patterns.graphs), np.uint8)
        return {"graphs": graphs, "schedule": self._schedule.copy()}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def _numbers(self, readings: list[Reading | None]) -> Floats:
        """The scores, and the oddness of each one's worst piece."""
        pairs = [(reading.score, reading.worst.oddness) if reading else (np.nan, np.nan) for reading in readings]
        return np.array(pairs).reshape(-1, 2).T.copy()

    def run(self, points: Points, findings: Findings, start: int) -> int:
        while start < len(points.times):
            mined, since = self._schedule.tolist()
            ahead = min(_READ_AHEAD, max(_LEAST_PAUSE, mined // 8 - since))
            readings = list(map(self._patterns.read, self._texts(points.values[start : start + ahead, self._place])))
            scores, oddness = self._numbers(readings)
            ratios = scores / self._fixed if self._fixed else oddness
            stop, due = _run(self._window.members, self._schedule, self._place, scores, ratios, points, findings, start)
            for row, reading in zip(range(start, stop), readings, strict=False):
                if reading and (points.explain or findings.flags.item(row) & OUTLIER):
                    self._window.legend.remarks[row] = _remark(reading, self._patterns.size)
            if due:
                self._mine()
            elif stop < start + len(readings):
                return stop
            start = stop
        return start

    def rank(self) -> Ranks:
        self._mine(own=1)
        codes, places = np.unique(self._held(), return_inverse=True)
        return Ranks(*self._numbers(list(map(self._patterns.read, self._texts(codes))))[:, places])


def _remark(reading: Reading, graphs: int) -> dict[str, Any]:
    worst = reading.worst
    *others, last = (quoted(str(call)) for call in worst.calls)
    calls = f"edges {', '.join(others)} and {last} are" if others else f"edge {last} is"
    summary = f"{calls}{_HOW[worst.how]} in {f'{worst.seen:,}' if worst.seen else 'none'} of {graphs:,} recent graphs"
    if more := [quoted(str(call)) for call in reading.rare if call not in worst.calls]:
        summary += f"; also odd: {', '.join(more[:_CALLS_SUMMARISED])}"
        summary += f" and {len(more) - _CALLS_SUMMARISED} more" if len(more) > _CALLS_SUMMARISED else ""
    return {"edges": list(map(str, reading.rare)), "summary": summary}


@inlined
def _is_due(members: Members, schedule: Ints) -> bool:
    pause = 1 if is_frozen(members) else max(_LEAST_PAUSE, min(schedule[_MINED], count(members)) // 8)
    return bool(schedule[_SINCE] >= pause)


@kernel
def _run(
    members: Members,
    schedule: Ints,
    place: int,
    scores: Floats,
    ratios: Floats,
    points: Points,
    findings: Findings,
    start: int,
) -> tuple[int, bool]:
    """`scores` and `ratios` are those of the rows from `start`. Returns the first not done, and whether to mine."""
    for row in range(start, start + len(scores)):
        if not has_room(members, 1):
            return row, False
        advance(members, points, row)
        findings.score[row] = scores[row - start]
        judge(members, findings, row, ratios[row - start], WARM_UP)
        blame(findings, row, place)
        if not points.read_only and not np.isnan(points.values[row, place]):
            if offer(members, points, findings.flags[row], WARM_UP):
                put(members, points.values[row])
                learn(members)
                schedule[_SINCE] += 1
            if _is_due(members, schedule):
                return row + 1, True
    return start + len(scores), False
