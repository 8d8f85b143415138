"""Why a point is strange, in numbers and in a line of words."""

from functools import partial
from math import floor, isclose, isfinite, log10

import numpy as np
from msgspec.structs import replace

from aloof.model.categories import spelt
from aloof.model.replies import Blame, Explanation, Neighbour
from aloof.model.verdicts import Verdicts

FEATURES_EXPLAINED = 16
FEATURES_SUMMARISED = 3


def explanation_of(part: Verdicts, at: int) -> Explanation:
    findings, names = part.findings, part.features
    share, judged, expected = findings.share[at].tolist(), part.judged[at].tolist(), findings.expected[at].tolist()
    low, high = findings.low[at].tolist(), findings.high[at].tolist()
    order = sorted(range(len(share)), key=share.__getitem__, reverse=True)[:FEATURES_EXPLAINED]
    shown = partial(spelt, texts=part.texts)
    features = [Blame(names[by], shown(judged[by]), shown(expected[by]), low[by], high[by], share[by]) for by in order]
    nearest = zip(findings.neighbour_seqs[at].tolist(), findings.neighbour_values[at].tolist(), strict=True)
    neighbours = [Neighbour(seq, {names[by]: shown(them[by]) for by in order}) for seq, them in nearest if seq >= 0]

    deviations = part.blame[at].tolist() if len(part.blame) else []
    blamed = [by for by, deviation in enumerate(deviations) if deviation == deviation]
    clauses = [
        _clause(feature, names[by] in part.counters, deviations[by] if blamed else None)
        for by, feature in zip(order, features[: min(len(blamed), FEATURES_SUMMARISED) or 1], strict=False)
    ]
    if len(blamed) > FEATURES_SUMMARISED:
        clauses.append(f"and {len(blamed) - FEATURES_SUMMARISED} more")
    p_value = findings.p_value.item(at)
    explanation = Explanation(features, neighbours, "; ".join(clauses), p_value if p_value == p_value else None)
    return replace(explanation, **part.remarks[at]) if at in part.remarks else explanation


def quoted(text: str) -> str:
    """A user's text, fit for a line of words."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _clause(feature: Blame, is_rate: bool, deviation: float | None) -> str:
    name, value, unit = " ".join(feature.name.split()), feature.value, "/s" if is_rate else ""
    if value is None or value != value:
        return f"{name} is missing"
    if isinstance(value, str):
        others = f", where similar points have {quoted(feature.expected)}" if isinstance(feature.expected, str) else ""
        return f"{name} is {quoted(value)}{others if feature.expected != value else ''}"
    expected, low, high = np.array([feature.expected, feature.low, feature.high], np.float64).tolist()
    if not isfinite(expected + low + high):
        return f"{name} is {value:.6g}{unit}"
    step = min(abs(value - expected) or abs(value), high - low or abs(value)) or 1.0
    seen = f"{name} is {rounded(value, step)}{unit}"
    usual = middle = f"the expected {rounded(expected, step)}{unit}"
    if low < high:
        usual += f" ({rounded(low, step)} to {rounded(high, step)})"
    if not low <= value <= high:
        return f"{seen}, {'above' if value > high else 'below'} {usual}"
    if deviation is None:
        return f"{seen}, near {usual}"
    if deviation == 0:
        return f"{seen}, against {usual}, and does not move as it usually does"
    # The range may have stretched to hold the fault itself, and then says nothing.
    gap = f"{rounded(abs(deviation), abs(deviation))}{unit} {'above' if deviation > 0 else 'below'} {middle}"
    is_own = isclose(deviation, value - expected, rel_tol=0.01)
    return f"{seen}, {gap}" if is_own else f"{seen}, and has been running {gap}"


def rounded(number: float, step: float) -> str:
    """With enough digits to tell it from a number that is `step` away."""
    if abs(number) >= 1e15 or step < 1e-7:
        return f"{number:.{min(15, max(3, 2 + floor(log10(abs(number) or step) - log10(step))))}g}"
    text = f"{number:.{max(0, 1 - floor(log10(step)))}f}"
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "0" if text == "-0" else text
