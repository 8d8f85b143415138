import pytest

from aloof.engine.config import Config
from aloof.model.errors import InvalidInput


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"windw": {}}, "'windw'.*no such setting"),
        ({"window": {"size": 0}}, "'window.size'"),
        ({"window": {"size": "10"}}, "'window.size'"),
        ({"window": {"age": "soon"}}, "'window.age'.*15m"),
        ({"detector": {"name": "magic"}}, "'detector'.*'lof'"),
        ({"detector": {"k": 5}}, "'detector.k'"),
        ({"detector": {"name": "lof", "k": 20}, "window": {"size": 20}}, "at least 21"),
        ({"detector": {"name": "knn", "metric": "minkowski", "p": 0}}, "'detector.p'"),
        ({"detector": {"name": "knn", "p": 3}}, "belongs to the metric minkowski"),
        ({"group_by": ["Host"], "features": {"exclude": ["host"]}}, "one role"),
        ([], "JSON object"),
    ],
)
def test_a_refusal_names_the_setting(settings, words):
    with pytest.raises(InvalidInput, match=words):
        Config.read(settings)


def test_a_config_reads_back_from_what_it_shows():
    config = Config.read({"detector": {"name": "knn", "metric": "minkowski", "p": 0.5}, "window": {"age": "1h30m"}})
    assert Config.read(config.model_dump()) == config


def test_a_patch_merges_and_null_restores_a_default():
    config = Config.read({"window": {"size": 100, "age": "1h"}, "learn": "none"})
    assert config.patched({"window": {"age": "2h"}, "learn": None}) == Config.read(
        {"window": {"size": 100, "age": "2h"}}
    )


def test_a_new_detector_keeps_only_the_settings_that_it_shares():
    config = Config.read({"detector": {"name": "knn", "k": 7, "aggregate": "sum", "metric": "minkowski", "p": 3}})
    lof = config.patched({"detector": {"name": "lof", "metric": "cosine"}})
    assert lof == Config.read({"detector": {"name": "lof", "k": 7, "metric": "cosine"}})
    assert config.patched({"detector": {"name": "auto"}}) == Config()


def test_a_setting_that_only_shares_its_name_does_not_carry_over_to_another_detector():
    changed = Config.read({"detector": {"name": "outrank"}}).patched({"detector": {"name": "zscore"}})
    assert changed == Config.read({"detector": {"name": "zscore"}})
