"""What each neighbour detector finds and a simpler one misses."""

import numpy as np
import pytest

from aloof.engine.config import Config
from aloof.model.errors import InvalidInput
from tests.support.engine import Stream


def places(points, planted, **detector):
    """Of the planted points in the ranking, from 0."""
    stream = Stream.textbook(detector, len(points) + len(planted))
    stream.ingest(np.vstack([points, planted]))
    scores = stream.ranking().scores
    return [int(np.sum(scores > score)) for score in scores[len(points) :]]


def cloud(count, spread=1.0, at=0.0, features=2):
    return np.random.default_rng(count).normal(at, spread, (count, features))


def test_a_pair_hides_from_the_nearest_neighbour_but_not_from_the_fifth():
    pair = [[9, 9], [9, 9.01]]
    assert min(places(cloud(300), pair, name="knn", k=1)) > 250
    assert sorted(places(cloud(300), pair, name="knn", k=5)) == [0, 1]


@pytest.mark.parametrize("name", ["lof", "loop"])
def test_only_a_local_method_finds_a_point_just_off_a_dense_cluster(name):
    points, near = np.vstack([cloud(200, 0.05), cloud(201, 3, at=20)]), [[0.5, 0]]
    assert places(points, near, name=name, k=10) == [0]
    for other in ("knn", "density", "sampled_knn"):
        assert places(points, near, name=other)[0] > 100


def test_cof_finds_a_point_beside_a_line_that_lof_takes_for_part_of_it():
    line, beside = np.column_stack([np.arange(200.0), np.zeros(200)]), [[100.5, 3]]
    assert places(line, beside, name="cof", k=12) == [0]
    assert places(line, beside, name="lof", k=12)[0] >= 6


def test_sampling_finds_a_group_that_is_larger_than_k():
    group = cloud(25, 0.05, at=9)
    assert max(places(cloud(1000), group, name="sampled_knn")) < 25
    assert min(places(cloud(1000), group, name="knn")) > 500


def test_pinn_keeps_the_top_of_lof_on_data_of_low_intrinsic_dimension():
    random, tops = np.random.default_rng(0), []
    points = random.standard_t(5, (1000, 5)) @ random.normal(size=(5, 100))
    for name in ("lof", "pinn"):
        stream = Stream.textbook({"name": name}, 1000)
        stream.ingest(points)
        tops.append(set(np.argsort(stream.ranking().scores)[-20:]))
    assert len(tops[0] & tops[1]) >= 19


@pytest.mark.parametrize(
    ("detector", "named"),
    [
        ({"name": "abod", "k": None}, "set detector.k"),
        ({"name": "pinn", "dimensions": 2047}, "256"),
        ({"name": "cof", "k": 101}, "100"),
        ({"name": "sampled_knn", "sample": 1000, "rounds": 1000}, "detector.rounds"),
        ({"name": "pinn", "candidates": 5}, "detector.candidates"),
    ],
    ids=str,
)
def test_a_setting_whose_cost_explodes_or_that_cannot_work_is_refused(detector, named):
    with pytest.raises(InvalidInput, match=named):
        Config.read({"detector": detector})


def test_density_takes_any_power():
    assert Config.read({"detector": {"name": "density", "metric": "minkowski", "p": 1e-304}}).detector.p == 1e-304
