"""What each feature's value says about the others, so that a point can be strange for breaking a correlation."""

import numpy as np

from aloof.model.arrays import Floats

SLACK = 0.05
"""The share of a feature's variance that the others never explain. It keeps an exact relation's weight finite."""
MOST_FEATURES = 256
"""The work grows with the cube of their number."""


def residual_map(centred: Floats) -> Floats:
    """A matrix that turns changes in the features into what is left of each, given the others, in its own spread.

    `centred` has one row a feature, of variance 1 or less. The matrix has no rows if there is too little to go by.
    """
    features, members = centred.shape
    if not 1 < features <= min(MOST_FEATURES, members // 2):
        return np.empty((0, features))
    # BLAS would be quicker, but its sums depend on the CPU.
    matrix = np.array([(centred * row).sum(axis=1) for row in centred]) / members
    np.fill_diagonal(matrix, 1 + SLACK + features / members)  # The last part covers correlations that are chance.
    _invert(matrix)
    residuals: Floats = matrix / np.sqrt(matrix.diagonal())
    return residuals


def _invert(matrix: Floats) -> None:
    """Gauss-Jordan, in place. A positive definite matrix needs no pivoting."""
    for at in range(len(matrix)):
        column = matrix[:, at].copy()
        matrix[:, at] = 0.0
        matrix[at, at] = 1.0
        row = matrix[at] / column[at]
        matrix -= np.outer(column, row)
        matrix[at] = row
