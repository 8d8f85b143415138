"""The residual of one feature, given a robust linear fit to the others."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from aloof.engine.fitted.detector import Refitted
from aloof.engine.fitted.method import Method, Model, Sample
from aloof.engine.fitted.robust_line import CUTOFF, robust_line
from aloof.engine.fitted.scorer import FittedScorer
from aloof.engine.jit import formula
from aloof.engine.scorer import Scorer, ScorerState
from aloof.engine.threads import one_thread
from aloof.engine.window import Window
from aloof.model.arrays import Floats
from aloof.model.config import FieldName, Needs, StreamConfig

MOST_FEATURES = 64
KNOWN = 4.0
"""In deviations, beyond a usual point's: how far out the line is known as well as at its centre."""

# The places in the model's numbers.
TARGET, UNIT, NOISE, OPTIMISM = range(4)
# The rows of its table. From WHITENING on, there is one for each direction in which the other features vary.
CENTRE, SLOPE, SPREAD, WHITENING = range(4)


@formula
def score(model: Model, point: Floats, expected: Floats, scratch: Floats) -> float:
    numbers, table, target = model.numbers, model.table, int(model.numbers[TARGET])
    predicted, unexplained, remoteness = table[CENTRE, target], 0.0, 0.0
    for feature in range(len(point)):
        predicted += table[SLOPE, feature] * (point[feature] - table[CENTRE, feature])
        if np.isnan(expected[feature]):
            unexplained += abs(table[SLOPE, feature]) * table[SPREAD, feature]
    for direction in range(WHITENING, len(table)):
        along = 0.0
        for feature in range(len(point)):
            along += table[direction, feature] * (point[feature] - table[CENTRE, feature])
        remoteness += min(abs(along), 1e150) ** 2
    # Far from what was fitted, a small error in a slope is a large one in the prediction.
    widening = max(1.0, np.sqrt(remoteness) / (KNOWN + np.sqrt(len(table) - WHITENING)))
    expected[target], scratch[0] = predicted, numbers[OPTIMISM] * widening + unexplained / numbers[NOISE]
    return float(min(abs(point[target] - predicted) * numbers[UNIT], 1e300))


def _fit(target: int, sample: Sample) -> Model:
    with one_thread("numpy"):
        line = robust_line(np.delete(sample.rows, target, axis=1), sample.rows[:, target])
    table = np.insert(np.vstack([line.centre, line.slopes, line.spreads, line.whitening]), target, 0.0, axis=1)
    table[CENTRE, target] = line.level
    return Model.of([target, 1 / sample.weights[target], max(line.noise, 1e-9), line.optimism], table)


def _strain(model: Model, columns: Floats) -> Floats:
    """The residuals, alone and times each feature. Both are clipped, so that a few outliers hide nothing."""
    table, target, cutoff = model.table, int(model.numbers[TARGET]), CUTOFF * model.numbers[NOISE]
    gaps, reach = columns - table[CENTRE, :, None], CUTOFF * table[SPREAD, :, None]
    residuals = (gaps[target] - (gaps * table[SLOPE, :, None]).sum(axis=0)).clip(-cutoff, cutoff)
    strain: Floats = gaps.clip(-reach, reach) * residuals
    strain[target] = residuals
    return strain


class Regression(Refitted):
    """How far is one feature from what the others predict?"""

    general = False

    name: Literal["regression"]
    target: FieldName = Field(description="The feature that the others predict.")

    def needs(self) -> Needs:
        return Needs(required=(self.target,))

    def most_features(self) -> int:
        return MOST_FEATURES

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        target = window.legend.place(self.target)
        assert target is not None
        method = Method(partial(_fit, target), score, most_rows=4096, expects=True, target=target, strain=_strain)
        # Neither scale nor weights change a line. Quartiles keep outliers from costing the other points their digits.
        config = config.model_copy(update={"features": config.features.model_copy(update={"scale": "robust"})})
        return FittedScorer(method, self.refit_every, config, window, np.ones(len(factors)), state)
