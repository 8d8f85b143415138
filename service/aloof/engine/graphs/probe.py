"""Puts a point in the window with no search for what it lacks: a near point says nothing about a graph."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.window import TAIL, Members
from aloof.model.arrays import Floats
from aloof.model.verdicts import Findings


@inlined
def put(members: Members, values: Floats) -> None:
    for feature in range(len(values)):
        value = values[feature]
        members.columns[feature, members.marks[TAIL]] = members.latest[feature] if np.isnan(value) else value


@inlined
def blame(findings: Findings, row: int, blamed: int) -> None:
    for feature in range(findings.share.shape[1]):
        findings.share[row, feature], findings.deviation[row, feature] = feature == blamed, 0.0
