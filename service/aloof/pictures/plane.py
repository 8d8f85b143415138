"""A window's members in two dimensions, with their scores."""

import numpy as np
from msgspec import Struct

from aloof.engine.threads import one_thread
from aloof.model.arrays import Floats
from aloof.model.categories import numbered
from aloof.model.verdicts import Ranking

STRANGEST, OTHERS = 300, 2200
MOST_FEATURES = 200


class Plane(Struct):
    """The strangest members first, and then an even sample of the rest. `axes` names what `x` and `y` are."""

    labels: dict[str, str]
    members: int
    axes: tuple[str, str]
    seqs: list[int]
    x: list[float]
    y: list[float]
    scores: list[float]


def principal_plane(values: Floats) -> Floats:
    """Two rows. Each feature counts alike."""
    spread = np.nanstd(values, axis=0)
    standard = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.where(spread > 0, spread, 1))
    with one_thread("numpy"):
        plane: Floats = (standard @ np.linalg.eigh(standard.T @ standard)[1][:, :-3:-1]).T
    return plane


def plane_of(ranking: Ranking) -> Plane:
    order = np.lexsort((-ranking.evidence, -ranking.scores))[: np.count_nonzero(~np.isnan(ranking.scores))]
    rows = np.concatenate((order[:STRANGEST], order[STRANGEST :: 1 + len(order) // OTHERS]))
    if not len(rows):
        return Plane(dict(ranking.labels), 0, ("", ""), [], [], [], [])
    names, columns = ranking.features, [numbered(column) for column in ranking.values[rows, :MOST_FEATURES].T]
    if len(names) > 2:
        names, columns = (
            ("First principal component", "Second principal component"),
            list(principal_plane(np.column_stack(columns))),
        )
    elif len(names) == 1:
        names, columns = ("seq", *names), [ranking.seqs[rows].astype(float), *columns]
    place = columns[0].tolist(), columns[1].tolist()
    scores = ranking.scores[rows].tolist()
    return Plane(dict(ranking.labels), len(order), (names[0], names[1]), ranking.seqs[rows].tolist(), *place, scores)
