"""Which features carry the blame for an outlier, and the rules that hold one back."""

from collections.abc import Sequence

import numpy as np

from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.batch import field_key
from aloof.model.config import AlertingConfig
from aloof.model.controls import Allowance, Allowances, Mute
from aloof.model.verdicts import MUTED, OUTLIER, RULE_FLAGS, Findings, Verdicts

NO_BLAME = np.empty((0, 0))


def blame_of(findings: Findings) -> Floats:
    """See `Verdicts.blame`. Shares are squares: half as far out as the worst feature, or an outlier by itself."""
    flags = findings.flags
    if not (flags.item() & OUTLIER if len(flags) == 1 else np.count_nonzero(flags & OUTLIER)):
        return NO_BLAME
    rows = (flags & OUTLIER).nonzero()[0]
    share = findings.share[rows]
    least = share.max(axis=1) / np.clip(findings.severity[rows], 2.0, 1e100) ** 2
    blame, deviation = np.full(findings.share.shape, np.nan), findings.deviation[rows]
    blame[rows] = np.where(share < least[:, None], np.nan, np.where(np.isnan(deviation), 0.0, deviation))
    return blame


def muted_by(mutes: Sequence[Mute], times: Ints, arrived: int) -> Bools:
    muted = np.zeros(len(times), np.bool_)
    for mute in mutes:
        muted |= (mute.from_now and mute.start <= arrived < mute.end) | ((mute.start <= times) & (times <= mute.end))
    return muted


def hold_back(part: Verdicts, alerting: AlertingConfig, allowances: Allowances) -> None:
    """An outlier stands if one of its blamed features passes every rule."""
    flags = part.findings.flags
    rows = (flags & OUTLIER).nonzero()[0]
    passing: dict[str, Bools] = {"muted": (flags[rows] & MUTED == 0)[:, None]}
    deviation = part.blame[rows]
    if alerting.direction != "both":
        passing["direction"] = deviation >= 0 if alerting.direction == "rises" else deviation <= 0
    if alerting.min_deviation:
        passing["min_deviation"] = (np.abs(deviation) >= _least_deviations(alerting, part.features)) | (deviation == 0)
    if allowances:
        passing["feedback"] = ~_is_allowed(allowances, part.features, part.judged[rows], deviation)
    standing = ~np.isnan(deviation)
    for rule, passes in passing.items():
        if not passes.all():
            held = rows[standing.any(axis=1) & ~(standing := standing & passes).any(axis=1)]
            flags[held] ^= OUTLIER | RULE_FLAGS[rule]


def _least_deviations(alerting: AlertingConfig, features: Sequence[str]) -> Floats:
    if not isinstance(alerting.min_deviation, dict):
        return np.full(len(features), alerting.min_deviation)
    by_key = {field_key(name): least for name, least in alerting.min_deviation.items()}
    return np.array([by_key.get(field_key(name), 0.0) for name in features])


def _is_allowed(allowances: Allowances, features: Sequence[str], values: Floats, deviation: Floats) -> Bools:
    allowed = [allowances.get(name, Allowance()) for name in features]
    rise, fall, flat = np.array([(each.rise, each.fall, each.flat) for each in allowed]).T
    is_allowed: Bools = np.where(deviation == 0, flat > 0, np.where(deviation > 0, values <= rise, values >= fall))
    for at, each in enumerate(allowed):
        if each.texts:
            is_allowed[:, at] = np.isin(values[:, at], each.texts)
    return is_allowed
