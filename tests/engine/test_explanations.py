import numpy as np
import pytest

from aloof.model.explanations import explanation_of
from aloof.model.verdicts import OUTLIER
from tests.support.engine import Stream


@pytest.mark.parametrize(
    ("window", "point", "summary"),
    [
        ([0.30, 0.32], 0.93, "a is 0.93, above the expected 0.31 (0.3 to 0.32)"),
        ([40, 40], 39.99, "a is 39.99, below the expected 40"),
        ([4e9, 4e9 + 2], 4e9 + 30, "a is 4000000030, above the expected 4000000001 (4000000000 to 4000000002)"),
        ([1e-12, 3e-12], -1e100, "a is -1e+100, below the expected 2e-12 (1e-12 to 3e-12)"),
        ([0, 0], 0, "a is 0, near the expected 0"),
        ([[1, 5, 7], [1, 5, 7]], [9, 5, -2], "b c is -2, below the expected 7; a is 9, above the expected 1"),
    ],
)
def test_a_summary_names_the_blamed_features_with_enough_digits(window, point, summary):
    stream = Stream.textbook({"name": "knn", "k": 2}, 10, alerting={"threshold": 0.001})
    names = ["a", "b", "b\nc"][: np.size(point)]
    (part,) = stream.verdicts([*window, point], names=names)
    assert explanation_of(part, 2).summary == summary


def test_an_outage_is_not_called_near_what_was_expected():
    (part,) = Stream().verdicts([*np.random.default_rng(0).normal(100, 3, 500), *[0] * 100])
    summaries = [explanation_of(part, at).summary for at in range(500, 600) if part.findings.flags[at] & OUTLIER]
    assert "x000 is 0, 100 below the expected 100" in summaries
    assert not any("near" in summary for summary in summaries)
