"""Data, and a way to run it, for windows that are large enough for the index and for searching ahead."""

import numpy as np

from aloof.engine import index
from aloof.engine.neighbours import scouts
from tests.support.engine import Stream

SIZE, POINTS = 1500, 5000


def clustered(random, features=4):
    spreads = np.array([0.01, 1, 1, 5])[which := random.integers(4, size=POINTS), None]
    return random.uniform(-40, 40, (4, features))[which] + spreads * random.normal(size=(POINTS, features))


def glitchy(random):
    """Far from the origin, where float32 is coarse, with some values beyond it."""
    points = 4e9 + clustered(random)
    points[random.random(points.shape) < 0.003] *= 1e40
    return points


def piled(random):
    points = clustered(random).round()
    points[random.random(POINTS) < 0.3] = 7.0
    return points


def gappy(random):
    return np.where(random.random((POINTS, 4)) < 0.05, np.nan, clustered(random))


KINDS = {
    "clustered": clustered,
    "drifting": lambda random: random.normal(size=(POINTS, 3)).cumsum(axis=0),
    "heavy tails": lambda random: random.standard_cauchy((POINTS, 2)),
    "a line": lambda random: random.exponential(size=(POINTS, 1)),
    "tiny": lambda random: clustered(random) * 1e-22,
    "glitchy": glitchy,
    "piled": piled,
    "gappy": gappy,
}


def graph_of(stream):
    return stream.pipeline.entities[()]._scorer.arrays[0]


def run(detector, points, size=SIZE, **settings):
    """Every verdict, with a restart and some read-only scores on the way, and whether a tree was ever in use."""
    stream, found, was_used = Stream.textbook(detector, size, **settings), [], False
    for start in range(0, len(points), 500):
        some, seconds = points[start : start + 500], 1_700_000_000 + np.arange(start, start + 500)
        if start == 3000:
            stream.restart()
        if start:
            found.append(stream.score(some[:20], seconds[:1].repeat(20) - 1))
        for part in stream.verdicts(some, seconds):
            found += [part.findings.score, part.findings.severity, part.findings.neighbour_seqs]
        was_used |= graph_of(stream).tree.marks[index.TREES] > 0
    return [*found, stream.ranking().scores], was_used


def run_plainly(monkeypatch, detector, points, **settings):
    """With no index, and with each point searched for at its turn."""
    with monkeypatch.context() as patch:
        patch.setattr(index, "WIDEST", 0)
        patch.setattr(scouts, "LEAST_WORK", 2**62)
        found, was_used = run(detector, points, **settings)
    assert not was_used
    return found


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
