"""The mean and quantiles of what a histogram has observed in one interval."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence, Set
from itertools import accumulate
from math import inf

from aloof.model.limits import MAGNITUDE

SUM, COUNT, TOP = "sum", "count", str(inf)
"""A histogram's other parts are its buckets, each named by its upper bound."""


def increase(earlier: Mapping[str, float], later: Mapping[str, float]) -> dict[str, float]:
    """Nothing after a reset, since what was observed just before it is lost. A sum may fall by itself."""
    grown = {part: value - earlier[part] for part, value in later.items() if part in earlier}
    return {} if any(amount < 0 for part, amount in grown.items() if part != SUM) else grown


def summarise(observed: Mapping[str, float], parts: Set[str], quantiles: Sequence[float]) -> dict[str, float]:
    """Leaves out what is undefined: quantiles need every bucket among the histogram's `parts`."""
    summary = {}
    if SUM in observed and observed.get(COUNT, 0) > 0:
        summary["mean"] = observed[SUM] / observed[COUNT]
    buckets = sorted(parts - {SUM, COUNT}, key=float)
    if len(buckets) > 1 and observed.get(TOP, 0) > 0 and all(bucket in observed for bucket in buckets):
        bounds, counts = list(map(float, buckets)), list(accumulate((observed[bucket] for bucket in buckets), max))
        summary |= {quantile_name(share): _quantile(share, bounds, counts) for share in quantiles}
    return {name: value for name, value in summary.items() if abs(value) <= MAGNITUDE}


def quantile_name(share: float) -> str:
    return f"p{100 * share:.10g}"


def _quantile(share: float, bounds: list[float], counts: list[float]) -> float:
    """As Prometheus's histogram_quantile."""
    at = bisect_left(counts, rank := share * counts[-1])
    if at == len(bounds) - 1:
        return bounds[-2]
    if at == 0 and (bounds[0] <= 0 or rank == 0):
        return bounds[0]
    low, below = (bounds[at - 1], counts[at - 1]) if at else (0.0, 0.0)
    return low + (bounds[at] - low) * (rank - below) / (counts[at] - below)
