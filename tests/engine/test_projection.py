import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import LocalOutlierFactor

from aloof.engine.config import Config
from aloof.engine.detectors import GENERAL
from aloof.model.errors import InvalidInput
from aloof.model.verdicts import OUTLIER
from tests.support.engine import Stream


def plane(count, features=30, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, 3)) @ random.normal(size=(3, features)) + random.normal(
        0, 0.01, (count, features)
    )


def projected(detector, size, **project):
    return Stream(
        kind="records", detector=detector, window={"size": size}, features={"scale": "none", "project": project}
    )


@pytest.mark.parametrize("project", [{"dimensions": 2}, {"dimensions": 3}, {}], ids=str)
def test_a_ranking_is_that_of_scikit_learn_on_its_own_pca(project):
    points, stream = plane(700), projected({"name": "lof", "k": 10}, 300, **project)
    stream.ingest(points)
    images = PCA(project.get("dimensions", 0.95)).fit_transform(points[-300:])
    expected = -LocalOutlierFactor(10).fit(images).negative_outlier_factor_
    np.testing.assert_allclose(stream.ranking().scores, expected, rtol=1e-7)


def test_pca_follows_the_data_to_another_plane():
    points = np.vstack([plane(400), plane(700, seed=1)])
    reduced = projected({"name": "knn"}, 300, dimensions=3).ingest(points)
    np.testing.assert_allclose(reduced[-100:], Stream.textbook({"name": "knn"}, 300).ingest(points)[-100:], rtol=0.03)


def test_a_random_projection_keeps_distances_within_its_error_bound():
    points, detector = np.random.default_rng(0).normal(size=(150, 1000)), {"name": "knn", "k": 1}
    stream = projected(detector, 50, method="random", error=0.5)
    ratios = (stream.ingest(points) / Stream.textbook(detector, 50).ingest(points))[1:] ** 2
    assert stream.pipeline.entities[()].state().scorer["matrix"].shape == (1000, 188)
    assert 0.5 < ratios.min() < 0.9
    assert ratios.max() < 1.5


@pytest.mark.parametrize("name", GENERAL)
def test_every_detector_takes_a_projection_and_blames_the_features_as_sent(name):
    points = plane(300, 40)
    points[-1] *= 40
    (verdicts,) = Stream(detector={"name": name}, features={"project": {"dimensions": 3}}).verdicts(points)
    assert verdicts.findings.flags[-1] & OUTLIER
    assert verdicts.findings.share[-1].argmax() in np.argsort(-np.abs(points[-1]) / points[:-1].std(axis=0))[:5]


@pytest.mark.parametrize(
    "project", [{"method": "random"}, {"error": 0.5}, {"method": "random", "error": 0.5, "dimensions": 4}], ids=str
)
def test_a_projection_needs_one_size(project):
    with pytest.raises(InvalidInput, match="error"):
        Config.read({"features": {"project": project}})
