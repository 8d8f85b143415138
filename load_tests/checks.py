"""A benchmark ends here if the scores that it timed are wrong."""

import numpy as np
from scipy.spatial import KDTree

from load_tests.cases import Case, K

TOLERANCE = 1e-7


def check_equal(what: str, scores: np.ndarray, engine_scores: np.ndarray) -> None:
    """A missing score is wrong too, since NaN equals nothing."""
    if wrong := np.count_nonzero(scores != engine_scores):
        raise SystemExit(f"{what}: {wrong:,} of {len(scores):,} scores are missing or differ from the engine's.")


def check_close(what: str, scores: np.ndarray, theirs: np.ndarray) -> float:
    """Returns the largest relative error."""
    if not (error := np.abs(scores / theirs - 1).max()) <= TOLERANCE:
        raise SystemExit(f"{what}: a score is missing, or differs from the peer's by {error:.0e} of its size.")
    return error


def _surroundings(window: np.ndarray, point: np.ndarray) -> np.ndarray:
    """All that a score depends on: the point's neighbours, theirs, and theirs. A large window is slow to refit."""
    tree = KDTree(window)
    for _ in range(3):
        point = window[np.unique(tree.query(point, K + 1)[1])]
    return point


def check_against_refits(case: Case, points: np.ndarray, rows: range, scores: np.ndarray) -> list[float]:
    """Returns the relative errors of an evenly spread sample of the rows' scores."""
    errors = []
    for at in np.linspace(0, len(rows) - 1, case.refits, dtype=int):
        row = rows[at]
        window, point = points[row - case.config.window.size : row], points[row : row + 1]
        expected = case.fit(_surroundings(window, point), "kd_tree")(point)  # Its brute-force search loses digits.
        errors.append(check_close(f"{case.title}, point {row:,}", scores[at], expected))
    return errors
