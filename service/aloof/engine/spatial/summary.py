"""A line of words on what a sensor reads, and what its neighbours do."""

import numpy as np

from aloof.engine.legend import Legend
from aloof.engine.spatial.network import Layout
from aloof.model.arrays import Floats
from aloof.model.explanations import FEATURES_SUMMARISED, quoted, rounded
from aloof.model.verdicts import Findings


def summary_of(values: Floats, findings: Findings, row: int, layout: Layout, legend: Legend) -> str:
    share, sent = findings.share[row], layout.readings[~np.isnan(values[layout.readings])]
    oddest = sorted(sent.tolist(), key=share.item, reverse=True)[:FEATURES_SUMMARISED]
    clauses = []
    for feature in (feature for feature in oddest if share[feature] >= share[oddest[0]] / 4):
        value, low, high = values.item(feature), findings.low.item(row, feature), findings.high.item(row, feature)
        step = min(abs(value - findings.expected.item(row, feature)) or abs(value), high - low or abs(value)) or 1.0
        theirs = rounded(low, step) + (f" to {rounded(high, step)}" if low < high else "")
        name = " ".join(legend.features[feature].split())
        clauses.append(f"{name} is {rounded(value, step)}, where its neighbours read {theirs}")
    return f"At {_whereabouts(values, layout, legend)}, {'; '.join(clauses)}"


def _whereabouts(values: Floats, layout: Layout, legend: Legend) -> str:
    if layout.sensor >= 0 and (name := legend.texts.get(values.item(layout.sensor))) is not None:
        return quoted(name)
    return f"({', '.join(f'{coordinate:.8g}' for coordinate in values[layout.position])})"
