import numpy as np

from aloof.model.explanations import explanation_of
from aloof.model.verdicts import OUTLIER
from tests.naive import neighbours as naive
from tests.support.engine import Stream


def test_scores_are_those_of_the_shingles_after_expiry():
    rows, detector = np.random.default_rng(0).normal(size=(150, 2)), {"name": "lof", "k": 4}
    shingles = np.array([rows[np.maximum(np.arange(at - 4, at + 1), 0)].ravel() for at in range(150)])
    stream = Stream(detector=detector, window={"size": 30}, features={"shingle": 5, "scale": "none"})
    scores = stream.ingest(rows[:100])
    stream.restart()
    scores = np.concatenate([scores, stream.ingest(rows[100:])])
    expected = [naive.score(detector, shingles[max(0, at - 30) : at], shingles[at]) for at in range(150)]
    np.testing.assert_allclose(scores, expected, rtol=1e-9)
    np.testing.assert_allclose(stream.ranking().scores, naive.score(detector, shingles[-30:]), rtol=1e-9)
    stream.pipeline.entities[()].forget(lambda window: (window.seqs >= 130) & (window.seqs < 135))
    kept = np.vstack([shingles[120:130], shingles[135:]])
    np.testing.assert_allclose(stream.ranking().scores, naive.score(detector, kept), rtol=1e-9)


def test_an_odd_shape_made_of_ordinary_values_is_found():
    random = np.random.default_rng(1)
    rows = np.column_stack([random.normal(size=1500), np.sin(np.arange(1500) / 5) + random.normal(0, 0.03, 1500)])
    rows[1200:1216, 1] = random.permutation(rows[1200:1216, 1]) * random.choice([1, -1], 16)
    settings = {"detector": {"name": "knn", "k": 5}}
    assert not (Stream(**settings).ingest(rows, column="flags") & OUTLIER).any()
    (part,) = Stream(**settings, features={"shingle": 16, "weights": {"x000": 0.05}}).verdicts(rows)
    found = np.flatnonzero(part.findings.flags & OUTLIER)
    assert 1200 <= found.min() <= found.max() < 1232
    assert explanation_of(part, found[0]).summary == "the last 16 values of x001 have an unusual shape"
