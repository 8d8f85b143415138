"""An entity as it is stored, and what stays in memory of one that is only in the store."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aloof.engine.incidents import Tracker
from aloof.engine.roster import Roster
from aloof.engine.scorer import ScorerState
from aloof.engine.tracker_state import TrackerState
from aloof.engine.window import WindowState
from aloof.model.arrays import Floats
from aloof.model.batch import Labels
from aloof.model.categories import Texts
from aloof.model.controls import Allowances


class EntityState(Struct, frozen=True):
    seen: int
    roster: Roster
    window: WindowState
    scorer: ScorerState | None
    tracker: TrackerState
    counters: dict[str, Floats]
    allowances: Allowances
    texts: Texts = {}

    @classmethod
    def new(cls, first_incident: int = 0) -> "EntityState":
        return cls(0, Roster(), WindowState.empty(), None, replace(TrackerState.new(), opened=first_incident), {}, {})

    def with_features(self, features: tuple[str, ...]) -> "EntityState":
        """Members from before a feature came get its first values in rotation, which keeps its spread true."""
        roster, held = self.roster, len(self.window.ticks)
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


class Resting(Struct, frozen=True):
    """An entity whose window, and all that was learnt from it, are only in the store."""

    labels: Labels
    seen: int
    features: tuple[str, ...]
    members: int
    warm_up: tuple[int, int]
    tracker: Tracker
    allowances: Allowances
