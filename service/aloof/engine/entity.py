"""One entity of a stream: its window, its detector's state, and the features that they are about."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.counters import Counters
from aloof.engine.crowd import Steady
from aloof.engine.entity_state import EntityState, Resting
from aloof.engine.idle_scorer import IdleScorer
from aloof.engine.incidents import Tracker
from aloof.engine.legend import Legend
from aloof.engine.nested.base import MakeScorer
from aloof.engine.nested.projected import ProjectedScorer
from aloof.engine.nested.shingled import ShingledScorer
from aloof.engine.pins import Pin
from aloof.engine.roster import in_order
from aloof.engine.rows import Rows
from aloof.engine.rules import blame_of, hold_back, muted_by
from aloof.engine.scorer import Scorer, run_through, slide
from aloof.engine.series.scorer import SeriesScorer
from aloof.engine.window import FUTURE, NONE_EARLIER, SEEDING, STREAK, Earlier, Points, Window, WindowState
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.batch import Batch, Labels, field_key
from aloof.model.categories import Texts, texts_in
from aloof.model.verdicts import MUTED, Findings, Ranking, Unused, Verdicts

FEATURE_WARM_UP = 100
"""The values that a feature needs, when it turns up later, before it counts."""
QUICK_CELLS = 2**17
"""Values in a batch, times the members that each is compared with."""


class Entity:
    def __init__(self, labels: Labels, config: Config, state: EntityState, earlier: Earlier = NONE_EARLIER) -> None:
        self.labels, self._config = labels, config
        self.tracker, self._counters = Tracker(labels, config, state.tracker), Counters(config, state.counters)
        self.allowances = dict(state.allowances)
        self._texts, self._texts_needed = dict(state.texts), len(state.texts)
        self._pin: Pin[Steady] | None = None
        self.address = 0
        """Of its pin, while that holds it."""
        self._restore(state, earlier)
        self.is_rewritten = False
        """Set when members change other than by coming and expiring. Whoever keeps copies of them clears it."""

    def _restore(self, state: EntityState, earlier: Earlier = NONE_EARLIER) -> None:
        config, self.is_rewritten = self._config, True
        self._seen, self._roster, self.features = np.array([state.seen]), state.roster, _shared(state.roster.active)
        self._unpin()
        self.window = Window(config, state.window, Legend(self.features, self._texts), earlier)
        weights = {field_key(name): weight for name, weight in config.features.weights.items()}
        factors = np.array([weights.get(field_key(name), 1.0) for name in self.features], np.float64)
        lacking = None in map(self.window.legend.place, config.detector.needs().required)
        window = self.window
        self._scorer: Scorer = (
            IdleScorer(window, factors) if lacking else _scorer_for(config)(config, window, factors, state.scorer)
        )

    def state(self, since: int = 0) -> EntityState:
        """See `Window.state`."""
        learnt = self._roster.copy(), self.window.state(since), self._scorer.state()
        tracker, counters, texts = self.tracker.state.copy(), self._counters.state(), self._texts_in_use()
        return EntityState(self.seen, *learnt, tracker, counters, dict(self.allowances), texts)

    def _texts_in_use(self) -> Texts:
        if not self._texts:
            return {}
        members = self.window.members
        held = [*members.columns[:, self.window.span], members.latest, *map(np.array, self._roster.waiting.values())]
        return {code: text for values in held for code, text in texts_in(values, self._texts).items()}

    def resting(self) -> Resting:
        return Resting(self.labels, self.seen, self.features, self.members, self.warm_up, self.tracker, self.allowances)

    def pin(self, scratch: Floats) -> Steady | None:
        """None unless its next complete point needs no more than `score_scrape` does."""
        scorer, is_settled = self._scorer, not self._roster.absent and self.tracker.state.features == self.features
        if not (isinstance(scorer, SeriesScorer) and is_settled and self.features):
            return None
        if (counters := self._counters.table(self.features)) is None:
            return None
        steady = Steady(self.window.members, scorer.arrays(scratch), self._seen, counters, self.tracker.following)
        if self._pin:
            self._pin.hold(steady)
        else:
            self._pin = Pin(steady)
        self.address = self._pin.address
        return steady

    def _unpin(self) -> None:
        if self._pin and self.address:
            self._pin.let_go()
        self.address = 0

    def make_room(self) -> None:
        slide(self.window, self._scorer)
        self._unpin()

    @property
    def seen(self) -> int:
        return int(self._seen.item())

    @property
    def members(self) -> int:
        return len(self.window)

    @property
    def warm_up(self) -> tuple[int, int]:
        """The points that it has had, and those that it takes."""
        needed = self._scorer.warm_up
        return min(self.window.members.marks.item(STREAK), needed), needed

    def is_quick_on(self, batch: Batch) -> bool:
        """Other scorers refit or rebuild now and then, and some are compiled when they are first used."""
        is_small = batch.values.size * max(self._config.window.size, 2**12) <= QUICK_CELLS
        return is_small and isinstance(self._scorer, SeriesScorer) and batch.features == self.features

    def reconfigured(self, config: Config, is_feature: Callable[[str], bool]) -> "Entity":
        """The same window under another config. What the detector has learnt stays if it means the same there."""
        state, names = self.state(), (*self.features, *self._roster.waiting)
        # A feature that becomes a counter, or stops being one, has to start again.
        changed = set(self._counters.among(names)) ^ set(Counters(config, {}).among(names))
        stays = {name for name in names if is_feature(name)} - changed
        state.roster.waiting = {name: values for name, values in state.roster.waiting.items() if name in stays}
        state = replace(state, allowances={name: kept for name, kept in self.allowances.items() if name not in changed})
        if config.learn == "none":
            state.roster.absent.clear()
        if not stays.issuperset(self.features):
            state = state.with_features(tuple(name for name in self.features if name in stays))
        if _meaning(config) != _meaning(self._config) or config.window.size < self.members:
            state = replace(state, scorer=None)
        entity = Entity(self.labels, config, state)
        entity.tracker.fit(entity.features)
        entity.is_rewritten = self.is_rewritten or entity.features != self.features
        return entity

    def reset(self) -> None:
        """Forget all that was learnt. The points go on being counted."""
        self.allowances = {}
        self.tracker.forget_baselines(0, self.seen)
        self._restore(replace(EntityState.new(), seen=self.seen))
        self.tracker.fit(())

    def forget(self, chosen: Callable[[WindowState], Bools]) -> int:
        """Take members out of the window, and return how many. With too few left, it warms up again."""
        state = self.state()
        kept = ~chosen(state.window)
        if not (removed := int(np.count_nonzero(~kept))):
            return 0
        window = state.window.only(kept)
        if (left := len(kept) - removed) < min(self._scorer.warm_up, removed):
            window.marks[STREAK], window.marks[SEEDING] = left, 1
        self._restore(replace(state, window=window, scorer=self._scorer.without(kept)))
        return removed

    def ingest(self, given: Rows, complete: bool, live: bool) -> Iterator[Verdicts]:
        """Score these rows of the batch, learning each in turn. `complete` says that the batch misses no value."""
        self._prepare(given, read_only=False)
        batch = given.batch
        for part in self._learn(given, complete):
            times = given.times if part.rows is given.rows else batch.times[part.rows]
            if live:
                self.tracker.follow(part, times, batch.arrived, given.mutes)
            else:
                self.tracker.pass_by(part, times, batch.arrived)
            yield part

    def _learn(self, given: Rows, complete: bool) -> Iterator[Verdicts]:
        if complete and given.batch.features == self.features:
            self._roster.absent.clear()
            yield self._judge(given, {}, read_only=False)
            return
        start, unused = 0, {}
        self._unpin()
        for at, (row, sent, point) in enumerate(given.points()):
            if point and not self.features:  # The first point's features all start at once.
                if start < at:
                    yield self._judge(given.only(slice(start, at)), {}, read_only=False)
                start, self._roster.waiting = at, {name: [np.nan_to_num(value)] for name, value in point.items()}
                self._restore(self.state().with_features(in_order(point)))
                if any(map(np.isnan, point.values())):  # The window has no point yet to take a missing rate from.
                    given.rated[at] = np.nan
            if extra := self._unused(sent):
                unused[row] = extra
            if self._config.learn != "none":
                features = self._roster.note(point, FEATURE_WARM_UP, max(self._config.window.size, FEATURE_WARM_UP))
                if features != self.features:
                    yield self._judge(given.only(slice(start, at + 1)), unused, read_only=False)
                    start, unused = at + 1, {}
                    self._restore(self.state().with_features(features))
            if complete and given.batch.features == self.features:
                break  # The remaining rows are all like this one.
        if start < len(given.rows):
            yield self._judge(given.only(slice(start, None)), unused, read_only=False)

    def score(self, given: Rows) -> Verdicts:
        """Give each row the verdict that it would get as the next point."""
        self._prepare(given, read_only=True)
        batch, unused = given.batch, {}
        if not set(batch.features) <= set(self.features):
            unused = {row: extra for row, sent, _ in given.points() if (extra := self._unused(sent))}
        entity, times = self, given.times
        if self.window.would_expire(times.max()):
            # Work on a copy, and go forward in time. Times in the future move no clock, so they come first.
            entity = Entity(self.labels, self._config, replace(self.state(), texts=self._texts))
            given = given.only(np.lexsort((times, times <= batch.arrived + FUTURE)))
        part = entity._judge(given, unused if self.features else {}, read_only=True)
        self.tracker.foretell(part, batch.times[part.rows], batch.arrived, given.mutes)
        return part

    def rank(self) -> Ranking:
        """Call this on a copy: it leaves the entity unfit for more."""
        window = self.window.state()
        return Ranking(
            self.labels, window.seqs, window.times, self.features, window.columns.T, *self._scorer.rank(), self._texts
        )

    def _unused(self, point: dict[str, float]) -> dict[str, float]:
        return {name: value for name, value in point.items() if name not in self.features}

    def _prepare(self, given: Rows, read_only: bool) -> None:
        given.rated = self._counters.rated(given, self.seen, read_only)
        if given.batch.texts:
            if len(self._texts) > 2 * self._texts_needed + self.members // 8 + 16:
                self._texts = self.window.legend.texts = self._texts_in_use()
                self._texts_needed = len(self._texts)
            self._texts.update(texts_in(given.sent, given.batch.texts))

    def _judge(self, given: Rows, unused: Unused, read_only: bool) -> Verdicts:
        batch, rows, features = given.batch, given.rows, self.features
        values, judged, findings = given.sent, given.rated, given.blank
        if batch.features != features:
            values, findings = _columns(given.sent, batch.features, features), None
            judged = values if given.rated is given.sent else _columns(given.rated, batch.features, features)
        findings = findings or Findings.blank(*values.shape)
        seen = self.seen
        seqs = np.full(len(rows), seen) if read_only else np.arange(seen, seen + len(rows))
        points = Points(judged, given.times, seqs, batch.arrived, read_only, True, batch.explain)
        if batch.past is not None:
            self._run_muted(points, findings, batch.past[rows] & MUTED > 0)
        elif given.mutes:
            self._run_muted(points, findings, muted_by(given.mutes, points.times, batch.arrived))
        else:
            self._run(points, findings, 0)
        if not read_only:
            self._seen[0] = seen + len(rows)
        return self._verdicts(rows, seqs, values, judged, findings, unused)

    def _verdicts(
        self, rows: Ints, seqs: Ints, values: Floats, judged: Floats, findings: Findings, unused: Unused
    ) -> Verdicts:
        rest = self._scorer.warm_up, unused, self._counters.among(self.features), judged, blame_of(findings)
        remarks, self.window.legend.remarks = self.window.legend.remarks, {}
        part = Verdicts(self.labels, rows, seqs, self.features, values, findings, *rest, self._texts, remarks)
        if len(part.blame):
            hold_back(part, self._config.alerting, self.allowances)
        return part

    def _run(self, points: Points, findings: Findings, done: int) -> None:
        members = self.window.members
        run_through(self.window, self._scorer, points, findings, done)
        if self.window.members is not members:  # It has slid.
            self._unpin()

    def _run_muted(self, points: Points, findings: Findings, muted: Bools) -> None:
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(muted)) + 1).tolist(), len(muted)]):
            until = {name: getattr(points, name)[:stop] for name in ("values", "times", "seqs")}
            self._run(points._replace(**until, learning=not muted[start]), findings, start)
        findings.flags[muted] |= MUTED


@lru_cache(maxsize=16)
def _shared(features: tuple[str, ...]) -> tuple[str, ...]:
    """One copy for a whole fleet stays in the processor's cache."""
    return features


def _scorer_for(config: Config) -> MakeScorer:
    make: MakeScorer = partial(ProjectedScorer, config.detector) if config.features.project else config.detector.scorer
    return partial(ShingledScorer, make) if config.features.shingle > 1 else make


def _meaning(config: Config) -> object:
    """The settings that a scorer's state depends on."""
    features = config.features
    shaping = features.scale, features.weights, features.angles, features.project, features.shingle
    return config.kind, config.detector, shaping, config.alerting.threshold is None


def _columns(table: Floats, names: Sequence[str], features: Sequence[str]) -> Floats:
    values, places = np.full((len(table), len(features)), np.nan), {name: at for at, name in enumerate(names)}
    for at, name in enumerate(features):
        if name in places:
            values[:, at] = table[:, places[name]]
    return values
