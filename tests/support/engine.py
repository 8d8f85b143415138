"""Drives the engine with plain arrays."""

import numpy as np

from aloof.engine.config import Config
from aloof.engine.entity import Entity
from aloof.engine.entity_state import EntityState
from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Batch, KnownField
from aloof.model.packing import pack, unpack

NOW = 1_800_000_000 * 10**6


def batch_of(values, seconds=None, names=None):
    values = np.array(values, np.float64, order="C").reshape(len(values), -1)
    names = tuple(names or (f"x{at:03}" for at in range(values.shape[1])))
    times = np.full(len(values), NOW) if seconds is None else (np.asarray(seconds) * 10**6).astype(np.int64)
    fields = {name: KnownField(name, "feature") for name in names}
    return Batch(NOW, times, names, values, [()], np.zeros(len(values), np.int32), {}, fields)


class Stream:
    def __init__(self, **settings):
        self.pipeline = Pipeline(Config.read(settings))

    @classmethod
    def textbook(cls, detector, size, scale="none", age=None, **settings):
        window, features = {"size": size, "age": age}, {"scale": scale}
        return cls(kind="records", detector=detector, window=window, features=features, **settings)

    def verdicts(self, values, seconds=None, names=None):
        return self.pipeline.ingest(batch_of(values, seconds, names))

    def ingest(self, values, seconds=None, names=None, column="score"):
        return np.concatenate([getattr(part.findings, column) for part in self.verdicts(values, seconds, names)])

    def score(self, values, seconds=None, names=None, column="score"):
        (verdicts,) = self.pipeline.score(batch_of(values, seconds, names))
        return getattr(verdicts.findings, column)[np.argsort(verdicts.rows)]

    def stored(self):
        return pack(self.pipeline.entities[()].state())

    def restored(self):
        return Entity((), self.pipeline.config, unpack(self.stored(), EntityState))

    def restart(self):
        self.pipeline.entities[()] = self.restored()

    def ranking(self):
        return self.restored().rank()

    def patch(self, **patch):
        self.pipeline.configure(self.pipeline.config.patched(patch))
