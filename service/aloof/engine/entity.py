"""One entity of a stream: its window, its detector's state, and the features that they are about."""

import copy
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.incidents import QUIET_POINTS, mark_alerts
from aloof.engine.roster import Roster, in_order
from aloof.engine.scorer import ScorerState
from aloof.engine.window import FUTURE, STREAK, Points, Window, WindowState
from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Batch, Labels, field_key
from aloof.model.verdicts import Findings, Ranking, Verdicts

FEATURE_WARM_UP = 100
"""The values that a feature needs, when it turns up later, before it counts."""


class EntityState(Struct, frozen=True):
    seen: int
    quiet: int
    roster: Roster
    window: WindowState
    scorer: ScorerState | None

    @classmethod
    def new(cls) -> "EntityState":
        return cls(0, QUIET_POINTS, Roster(), WindowState.empty(), None)

    def with_features(self, features: tuple[str, ...]) -> "EntityState":
        """Members from before a feature came get its first values in rotation, which keeps its spread true."""
        roster, held = self.roster, len(self.window.times)
        columns, latest = np.empty((len(features), held)), np.empty(len(features))
        for at, name in enumerate(features):
            if name in roster.active:
                was = roster.active.index(name)
                columns[at], latest[at] = self.window.columns[was], self.window.latest[was]
            else:
                columns[at], latest[at] = np.resize(roster.waiting[name][::-1], held)[::-1], roster.waiting[name][-1]
        waiting = {name: values for name, values in roster.waiting.items() if name not in features}
        absent = {name: points for name, points in roster.absent.items() if name in features}
        window = replace(self.window, columns=columns, latest=latest) if features else WindowState.empty()
        return replace(self, roster=Roster(features, waiting, absent), window=window, scorer=None)


class Entity:
    def __init__(self, labels: Labels, config: Config, state: EntityState) -> None:
        self.labels, self._config = labels, config
        self._restore(state)

    def _restore(self, state: EntityState) -> None:
        config = self._config
        self.seen, self._quiet, self._roster = state.seen, state.quiet, state.roster
        self._window = Window(config, state.window)
        weights = {field_key(name): weight for name, weight in config.features.weights.items()}
        factors = np.array([weights.get(field_key(name), 1.0) for name in self.features], np.float64)
        self._scorer = config.detector.scorer(config, self._window, factors, state.scorer)

    def state(self) -> EntityState:
        return EntityState(
            self.seen, self._quiet, copy.deepcopy(self._roster), self._window.state(), self._scorer.state()
        )

    @property
    def features(self) -> tuple[str, ...]:
        return self._roster.active

    @property
    def members(self) -> int:
        return len(self._window)

    @property
    def warm_up(self) -> tuple[int, int]:
        """The points that it has had, and those that it takes."""
        needed = self._scorer.warm_up
        return min(int(self._window.members.marks[STREAK]), needed), needed

    def reconfigured(self, config: Config, is_feature: Callable[[str], bool]) -> "Entity":
        """The same window under another config. What the detector has learnt stays if it means the same there."""
        state = self.state()
        state.roster.waiting = {name: values for name, values in state.roster.waiting.items() if is_feature(name)}
        if config.learn == "none":
            state.roster.absent.clear()
        if not all(map(is_feature, self.features)):
            state = state.with_features(tuple(filter(is_feature, self.features)))
        if _meaning(config) != _meaning(self._config) or config.window.size < self.members:
            state = replace(state, scorer=None)
        return Entity(self.labels, config, state)

    def ingest(self, batch: Batch, rows: Ints, complete: bool) -> Iterator[Verdicts]:
        """Score these rows of the batch, learning each in turn. `complete` says that the batch misses no value."""
        if complete and batch.features == self.features:
            self._roster.absent.clear()
            yield self._judge(batch, rows, {}, read_only=False)
            return
        start, unused = 0, {}
        for at, (row, point) in enumerate(_points(batch, rows)):
            if point and not self.features:  # The first point's features all start at once.
                if start < at:
                    yield self._judge(batch, rows[start:at], {}, read_only=False)
                start, self._roster.waiting = at, {name: [value] for name, value in point.items()}
                self._restore(self.state().with_features(in_order(point)))
            if extra := self._unused(point):
                unused[row] = extra
            if self._config.learn == "none":
                continue
            features = self._roster.note(point, FEATURE_WARM_UP, max(self._config.window.size, FEATURE_WARM_UP))
            if features != self.features:
                yield self._judge(batch, rows[start : at + 1], unused, read_only=False)
                start, unused = at + 1, {}
                self._restore(self.state().with_features(features))
        if start < len(rows):
            yield self._judge(batch, rows[start:], unused, read_only=False)

    def score(self, batch: Batch, rows: Ints) -> Verdicts:
        """Give each row the verdict that it would get as the next point."""
        unused = {}
        if not set(batch.features) <= set(self.features):
            unused = {row: extra for row, point in _points(batch, rows) if (extra := self._unused(point))}
        entity, times = self, batch.times[rows]
        if self._window.would_expire(times.max()):
            # Work on a copy, and go forward in time. Times in the future move no clock, so they come first.
            entity = Entity(self.labels, self._config, self.state())
            rows = rows[np.lexsort((times, times <= batch.arrived + FUTURE))]
        return entity._judge(batch, rows, unused if self.features else {}, read_only=True)

    def rank(self) -> Ranking:
        """Call this on a copy: it leaves the entity unfit for more."""
        window = self._window.state()
        return Ranking(self.labels, window.seqs, window.times, self.features, window.columns.T, self._scorer.rank())

    def _unused(self, point: dict[str, float]) -> dict[str, float]:
        return {name: value for name, value in point.items() if name not in self.features}

    def _judge(self, batch: Batch, rows: Ints, unused: dict[int, dict[str, float]], read_only: bool) -> Verdicts:
        values = _columns(batch, rows, self.features)
        seqs = np.full(len(rows), self.seen) if read_only else np.arange(self.seen, self.seen + len(rows))
        points = Points(values, batch.times[rows], seqs, batch.arrived, read_only)
        findings, done = Findings.blank(*values.shape), 0
        while (done := self._scorer.run(points, findings, done)) < len(rows):
            span = self._window.span
            self._window.slide()
            self._scorer.slide(span.start, span.stop)
        needed = QUIET_POINTS if self._config.kind == "series" else 0
        self._quiet = mark_alerts(findings.flags, self._quiet, needed, read_only)
        if not read_only:
            self.seen += len(rows)
        return Verdicts(self.labels, rows, seqs, self.features, values, findings, self._scorer.warm_up, unused)


def _meaning(config: Config) -> object:
    """The settings that a scorer's state depends on."""
    features = config.features
    return config.kind, config.detector, features.scale, features.weights, config.alerting.threshold is None


def _points(batch: Batch, rows: Ints) -> Iterator[tuple[int, dict[str, float]]]:
    for row in rows.tolist():
        values = zip(batch.features, batch.values[row].tolist(), strict=True)
        yield row, {name: value for name, value in values if value == value}


def _columns(batch: Batch, rows: Ints, features: Sequence[str]) -> Floats:
    if batch.features == features:
        return batch.values[rows]
    values, places = np.full((len(rows), len(features)), np.nan), {name: at for at, name in enumerate(batch.features)}
    for at, name in enumerate(features):
        if name in places:
            values[:, at] = batch.values[rows, places[name]]
    return values
