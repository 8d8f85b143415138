"""One-class support vector machine (Schölkopf et al., 2001) with a Gaussian kernel."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from aloof.engine.fitted.detector import FittedDetector
from aloof.engine.fitted.method import Method, Model, Sample
from aloof.engine.jit import formula
from aloof.engine.order import least_of
from aloof.model import limits
from aloof.model.arrays import Floats
from aloof.model.config import either

MOST_WORK = 2**30
"""Features times rows squared."""

Gamma = Annotated[
    Literal["scale", "auto"] | Annotated[float, Field(ge=1e-30, le=1e30)],
    either('"scale", "auto" or a number above 0'),
]


@formula
def score(model: Model, point: Floats, expected: Floats, scratch: Floats) -> float:
    """sqrt(-ln(weighted mean of the kernels) / gamma): a soft distance to the support vectors.

    It has the order of minus the decision function, which far away is the same for all points.
    """
    gamma, shares = model.numbers[0], model.table[-1]
    squares = scratch[: len(shares)]
    for at in range(len(squares)):
        squares[at] = 0.0
    for feature in range(len(point)):
        value, vectors = point[feature], model.table[feature]
        for at in range(len(squares)):
            squares[at] += (value - vectors[at]) ** 2
    least, total = least_of(squares), 0.0
    for at in range(len(squares)):
        total += shares[at] * np.exp(gamma * (least - squares[at]))
    return float(np.sqrt(max(0.0, least - np.log(total) / gamma)))


class OneClassSvm(FittedDetector):
    """How far is a point outside a smooth boundary around the window?"""

    name: Literal["one_class_svm"]
    kernel: Literal["rbf"] = "rbf"
    nu: float = Field(0.5, ge=1e-4, le=0.999, description="About this share of the window lies outside the boundary.")
    gamma: Gamma = Field("scale", description="The larger, the closer the boundary follows the points.")
    tol: float = Field(1e-3, ge=1e-6, le=0.1, description="When the fit has settled.")
    fit_points: int = Field(2048, ge=2, le=8192, description="A larger window is fitted by a sample of this size.")

    def method(self) -> Method:
        return Method(self._fit, score, most_rows=self.fit_points)

    def most_features(self) -> int:
        return min(limits.FIELDS, MOST_WORK // self.fit_points**2)

    def _fit(self, sample: Sample) -> Model:
        from sklearn.svm import OneClassSVM

        rows, gamma = sample.rows, self.gamma
        if isinstance(gamma, str):
            variance = float(rows.var()) if gamma == "scale" else 1.0
            gamma = 1 / (rows.shape[1] * variance) if variance > 1e-200 else 1.0
        # The fit expands its squares, which far from the origin loses their digits.
        fitted = OneClassSVM(nu=self.nu, gamma=gamma, tol=self.tol).fit(rows - np.median(rows, axis=0))
        shares = fitted.dual_coef_[0] / fitted.dual_coef_.sum()
        return Model.of([gamma], np.vstack((rows[fitted.support_].T, shares)))
