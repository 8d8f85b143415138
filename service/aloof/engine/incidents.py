"""Groups an entity's outliers into incidents, and says how each one ends."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from aloof.engine import runs
from aloof.engine.baselines import REMEMBERED, Baseline, band_of
from aloof.engine.clock import ELAPSED, NEWEST, keep_time, step_to
from aloof.engine.levels import LEVEL_POINTS, TRAIL, has_stepped, is_displaced, level_of, move_of
from aloof.engine.runs import CALM_SEQ, HEARD, IDLE, NEVER, OPEN, PENDING, PHASE, SETTLING, TRAILED
from aloof.engine.tracker_state import Run, TrackerState
from aloof.engine.window import NO_TIME
from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Labels
from aloof.model.config import StreamConfig
from aloof.model.controls import Mute
from aloof.model.explanations import explanation_of
from aloof.model.incidents import Incident, IncidentChange
from aloof.model.replies import Ending
from aloof.model.verdicts import Verdicts

SETTLE_POINTS = 150
"""A level that the detector has grown used to has to last this long to be a new baseline. Until then it may recover."""


class Tracker:
    def __init__(self, labels: Labels, config: StreamConfig, state: TrackerState) -> None:
        self._labels, self._config, self._terms = labels, config, runs.terms_of(config)
        self.state = state.copy()
        self._marks = self.state.marks
        self.fit(state.features)

    @property
    def is_open(self) -> bool:
        return bool(self.state.silence or (self.state.run and self._marks[PHASE] != PENDING))

    @property
    def open_incident(self) -> Incident | None:
        state, marks = self.state, self._marks.tolist()
        if not state.run or marks[PHASE] == PENDING:
            return state.silence
        return Incident(
            labels=self._labels,
            number=state.opened - 1,
            cause="outliers",
            first_seq=state.run.first_seq,
            last_seq=marks[runs.LAST_SEQ],
            began=state.run.began,
            latest=max(state.run.began, marks[runs.LATEST]),
            outliers=marks[runs.OUTLIERS],
            peak_seq=marks[runs.PEAK_SEQ],
            peak_severity=float(state.peak[0]),
            explanation=state.run.explanation,
        )

    @property
    def following(self) -> runs.Following:
        return runs.Following(self._marks, self._terms, self.state.peak, self.state.trail, self._band)

    def follow(self, part: Verdicts, times: Ints, arrived: int, mutes: Sequence[Mute]) -> None:
        """Set the points' alert flags, and list with them what they change."""
        state, findings, first_seq, row = self.state, part.findings, part.seqs.item(0), 0
        if part.features != state.features:
            self.fit(part.features)
        points = findings.flags, findings.severity, part.blame, part.judged, times, arrived, first_seq
        while True:
            row, stop = runs.follow(self._marks, self._terms, state.peak, state.trail, self._band, *points, row)
            if state.run:
                self._explain(state.run, part, first_seq)
            if stop == runs.DONE:
                return
            seq, time = first_seq + row, int(times[row])
            if stop == runs.GAP:
                changes = self._resume(seq, time, arrived, mutes)
            elif stop == runs.BEGIN:
                changes = self._begin(seq, time, arrived)
            elif stop == runs.REVIEW:
                changes = []
                part.returned.extend(self._review(seq))
            else:
                changes = self._open(seq) if stop == runs.RIPE else self._calm(seq)
            part.incidents.extend([IncidentChange(int(part.rows[row]), *change) for change in changes])
            row += stop >= runs.RIPE

    def foretell(self, part: Verdicts, times: Ints, arrived: int, mutes: Sequence[Mute]) -> None:
        if len(part.blame):
            tracker, newest = Tracker(self._labels, self._config, self.state), int(self._marks[NEWEST])
            tracker.fit(part.features)
            points = part.findings.flags, part.blame, part.judged, times, arrived
            runs.foretell(self._marks, self._terms, tracker._band, *points, self._stale_at(newest, mutes) - newest)

    def pass_by(self, part: Verdicts, times: Ints, arrived: int) -> None:
        """Take the time and the levels from points that are history, and so no part of any incident."""
        if not self.state.run and not self.state.silence:
            heard, terms, self._terms = self._marks[HEARD], self._terms, np.zeros_like(self._terms)
            unscored = part.findings._replace(flags=np.zeros_like(part.findings.flags))
            self.follow(replace(part, findings=unscored), times, arrived, ())
            self._marks[HEARD], self._terms = heard, terms

    def silent_at(self, mutes: Sequence[Mute]) -> int:
        """When a silence is due if nothing more arrives, or NEVER."""
        heard = int(self._marks[HEARD])
        return NEVER if heard == NO_TIME or self.state.silence else self._stale_at(heard, mutes)

    def fall_silent(self, seq: int, mutes: Sequence[Mute]) -> list[tuple[Incident, int]]:
        """`seq` is the last point's. The times are the entity's own, so that a tick and a gap give one result."""
        state, newest = self.state, int(self._marks[NEWEST])
        began = self._stale_at(newest, mutes)
        changes = self._end("stale", seq, began)
        state.silence = Incident(
            labels=self._labels,
            number=state.opened,
            cause="silence",
            first_seq=seq,
            last_seq=seq,
            began=began,
            latest=newest,
            outliers=0,
            peak_seq=seq,
            peak_severity=0.0,
            explanation=None,
        )
        state.opened += 1
        self._marks[runs.SILENT], self._marks[runs.SILENT_AT] = 1, self._marks[ELAPSED]
        return [*changes, (state.silence, seq)]

    def accept(self, seq: int) -> list[tuple[Incident, int]]:
        """End the open incident, because an operator says that all is well."""
        if self.state.silence:
            return self.abandon(seq)
        return self._end("new_baseline" if self._marks[PHASE] == SETTLING else "recovered", seq)

    def abandon(self, seq: int) -> list[tuple[Incident, int]]:
        """End the open incident with no word on how it turned out, and watch for no silence until the next point."""
        self._marks[HEARD] = NO_TIME
        return self._end("stale", seq)

    def forget_baselines(self, first_seq: int, last_seq: int) -> None:
        """Those whose incidents had outliers in this range."""
        state = self.state
        self._remember(
            [old for old in state.baselines if old.incident.last_seq < first_seq or old.incident.first_seq > last_seq]
        )

    def _stale_at(self, since: int, mutes: Sequence[Mute]) -> int:
        """A silence that reaches into a mute counts from the mute's end. Mutes are sorted by their starts."""
        if not (patience := int(self._terms[runs.STALE_TIME])):
            return NEVER
        for mute in mutes:
            if mute.start <= since + patience:
                since = max(since, mute.end)
        return since + patience

    def _resume(self, seq: int, time: int, arrived: int, mutes: Sequence[Mute]) -> list[tuple[Incident, int]]:
        newest = int(self._marks[NEWEST])
        is_too_long = step_to(self._marks, time, arrived) > self._stale_at(newest, mutes) - newest
        changes = self.fall_silent(seq - 1, mutes) if is_too_long and not self.state.silence else []
        keep_time(self._marks, time, arrived)
        return changes + self._end("recovered", seq) if self.state.silence else changes

    def _begin(self, seq: int, time: int, arrived: int) -> list[tuple[Incident, int]]:
        """An outlier that has nothing to do with a level that is settling ends the wait for that."""
        state, marks = self.state, self._marks
        keep_time(marks, time, arrived)
        changes = self._end("new_baseline" if self._settles(state.run, seq) else "recovered", seq) if state.run else []
        earlier = state.latest() if len(state.trail) else state.trail
        state.run = Run(seq, min(time, int(marks[NEWEST])), int(marks[TRAILED]), earlier)
        marks[PHASE], marks[runs.OUTLIERS], marks[runs.LATEST], state.peak[0] = PENDING, 0, NO_TIME, 0.0
        return changes

    def _open(self, seq: int) -> list[tuple[Incident, int]]:
        self._marks[PHASE] = OPEN
        self.state.opened += 1
        incident = self.open_incident
        assert incident
        return [(incident, seq), *([] if self._terms[runs.RESOLVE_POINTS] else self._end("recovered", seq))]

    def _calm(self, seq: int) -> list[tuple[Incident, int]]:
        run = self.state.run
        if not run or self._marks[PHASE] == PENDING:
            return self._end("recovered", seq)
        if not self._settles(run, seq):
            if run.is_back or not run.settling:
                return self._end("recovered", seq)
            # The way back may bring outliers of its own, and they belong here.
            self.state.run, self._marks[CALM_SEQ] = replace(run, is_back=True), seq + LEVEL_POINTS
            return []
        if seq - run.first_seq >= SETTLE_POINTS:
            return self._end("new_baseline", seq)
        self._marks[PHASE], self._marks[CALM_SEQ] = SETTLING, seq + LEVEL_POINTS // 2
        self._remember(self.state.baselines)
        return []

    def _settles(self, run: Run, seq: int) -> bool:
        """Whether the level is still away from where it was. If so, the run notes where."""
        state, marks = self.state, self._marks
        if run.peak is None or run.feature not in state.features or not len(state.trail):
            return False
        since = int(marks[TRAILED]) - run.trailed
        latest = state.latest(min(int(marks[runs.QUIET]), LEVEL_POINTS) or LEVEL_POINTS)
        if (feature := self._displaced_feature(run, run.peak, since, latest)) is None:
            return False
        incident = self.open_incident
        assert incident
        assert run.explanation
        moves = {}
        for name in {feature} | {blamed.name for blamed in run.explanation.features}.intersection(state.features):
            at = state.features.index(name)
            move, is_real = move_of(run.earlier[:, at], since, level_of(latest[:, at]))
            if is_real or name == feature:
                moves[name] = move
        baseline = Baseline(incident, feature, dict(sorted(moves.items())), seq, int(marks[ELAPSED]))
        state.run = replace(run, settling=baseline, is_back=False)
        return True

    def _displaced_feature(self, run: Run, peak: float, since: int, latest: Floats) -> str | None:
        """The one most to blame, or one whose lasting step a spike has outshone."""
        features, trail = self.state.features, self.state.latest()
        at = features.index(run.feature)
        # Where a sensor happened to stick says nothing about its level once it moves again.
        is_freed = run.is_stuck and level_of(np.abs(latest[:, at] - peak)) > 0
        level = level_of(latest[:, at])
        if not is_freed and is_displaced(run.earlier[:, at], trail[:, at], since, level, peak, bool(run.settling)):
            return run.feature
        assert run.explanation
        for blamed in run.explanation.features:
            if blamed.name in features and isinstance(blamed.value, float):
                at = features.index(blamed.name)
                if has_stepped(run.earlier[:, at], since, level_of(latest[:, at]), blamed.value):
                    return blamed.name
        return None

    def _end(self, ending: Ending, seq: int, time: int = NO_TIME) -> list[tuple[Incident, int]]:
        """Drop the run or the silence, and resolve it if it had opened."""
        state, marks, incident = self.state, self._marks, self.open_incident
        run, state.run, state.silence = state.run, None, None
        settling = run and run.settling
        trace = state.trace_of(run, seq) if run and incident else None
        if run and incident and ending == "recovered":
            state.erase(int(marks[TRAILED]) - run.trailed, min(LEVEL_POINTS // 2, int(marks[runs.QUIET])))
        marks[PHASE], marks[runs.SILENT], marks[CALM_SEQ] = IDLE, 0, 0
        if not incident:
            return []
        ended = max(incident.began, incident.latest, time, int(marks[NEWEST]))
        end_seq = None if ending == "new_baseline" else seq
        incident = replace(incident, ending=ending, ended=ended, end_seq=end_seq, trace=trace)
        if settling:
            reached = [replace(settling, incident=incident)] if ending == "new_baseline" else []
            self._remember([*state.baselines, *reached][-REMEMBERED:])
            marks[runs.REVIEW_SEQ] = seq + LEVEL_POINTS
        return [(incident, seq)]

    def _review(self, seq: int) -> list[Incident]:
        """Returns the incidents whose new baselines have just been left."""
        state, marks, kept, returned = self.state, self._marks, [], []
        latest = state.latest(LEVEL_POINTS)
        for old in state.baselines:
            level = level_of(latest[:, state.features.index(old.feature)])
            if new := old.reviewed(level, seq, int(marks[ELAPSED]), int(marks[NEWEST]), self._config.window.size):
                kept.append(new)
                returned += [new.incident] if new.is_left and not old.is_left else []
        if list(map(id, kept)) != list(map(id, state.baselines)):
            self._remember(kept)
        marks[runs.REVIEW_SEQ] = seq + LEVEL_POINTS if kept else NEVER
        return returned

    def _remember(self, baselines: Sequence[Baseline]) -> None:
        state = self.state
        state.baselines, settling = tuple(baselines), state.run and state.run.settling
        self._band = band_of([*baselines, settling] if settling else list(baselines), state.features)

    def _explain(self, run: Run, part: Verdicts, first_seq: int) -> None:
        if self._marks[runs.OUTLIERS] and (seq := int(self._marks[runs.PEAK_SEQ])) != run.explained_seq:
            explanation = part.explained[seq - first_seq] = explanation_of(part, seq - first_seq)
            lead = explanation.features[0]
            if not run.settling:  # The way back may be stranger still, and must not be taken for the fault.
                is_stuck = bool(part.blame[seq - first_seq, part.features.index(lead.name)] == 0)
                run = replace(
                    run, feature=lead.name, peak=None if isinstance(lead.value, str) else lead.value, is_stuck=is_stuck
                )
            self.state.run = replace(run, explained_seq=seq, explanation=explanation)

    def fit(self, features: tuple[str, ...]) -> None:
        """Follow a change of features, or of the stream's kind. Records have no levels."""
        self.state.fit(features, TRAIL if self._config.kind == "series" else 0)
        self._remember(self.state.baselines)
