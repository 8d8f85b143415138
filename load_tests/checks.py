"""A benchmark ends here if the scores that it timed are wrong."""

import numpy as np

from load_tests.cases import Case

TOLERANCE = 1e-7


def check_equal(what: str, scores: np.ndarray, engine_scores: np.ndarray) -> None:
    """A missing score is wrong too, since NaN equals nothing."""
    if wrong := np.count_nonzero(scores != engine_scores):
        raise SystemExit(f"{what}: {wrong:,} of {len(scores):,} scores are missing or differ from the engine's.")


def check_against_refits(case: Case, points: np.ndarray, rows: range, scores: np.ndarray) -> list[float]:
    """Returns the relative errors of an evenly spread sample of the rows' scores."""
    errors = []
    for at in np.linspace(0, len(rows) - 1, case.refits, dtype=int):
        row = rows[at]
        (expected,) = case.fit(points[row - case.config.window.size : row])(points[row : row + 1])
        errors.append(abs(scores[at] / expected - 1))
        if not errors[-1] <= TOLERANCE:
            raise SystemExit(f"{case.title}: point {row:,} scored {scores[at]}, and scikit-learn gives {expected}.")
    return errors
