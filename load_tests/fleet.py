"""How quiet a healthy fleet is under the telemetry defaults, and how soon a jump alerts: python -m load_tests.fleet"""

import argparse
import json

import numpy as np
from scipy.signal import lfilter

from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Batch
from aloof.model.times import DAY, SECOND
from aloof.model.verdicts import ALERT
from aloof.streams.intake_defaults import TELEMETRY_CONFIG
from load_tests.report import print_table, progress

SCRAPE = 15 * SECOND
A_DAY = DAY // SCRAPE
START = 1_767_225_600 * SECOND
YOUNG_DAYS = 2
FLEET = 10_000
JUMP, PATIENCE = 20, 5


def _cycle(rng, count):
    return np.sin(2 * np.pi * (np.arange(count) / A_DAY + rng.random()))


def _wander(rng, count, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=count + 1000))[1000:]


# Each gives values, or a counter's increases, and the standard deviation of their noise.
GAUGES = {
    "steady gauge": lambda rng, n: (50 + rng.normal(size=n), 1),
    "daily cycle": lambda rng, n: (50 + 5 * _cycle(rng, n) + rng.normal(size=n), 1),
    "wandering gauge": lambda rng, n: (50 + _wander(rng, n, 0.9), 1),
    "skewed latency": lambda rng, n: (rng.lognormal(0, 0.5, n), 0.604),
    "heavy tails": lambda rng, n: (50 + rng.standard_t(4, n), np.sqrt(2)),
    "filling disk": lambda rng, n: (1000 + 0.002 * np.arange(n) + rng.normal(size=n), 1),
    "short queue": lambda rng, n: (rng.poisson(2, n), np.sqrt(2)),
}
COUNTERS = {
    "busy counter": lambda rng, n: (rng.poisson(400, n), 20),
    "daily counter": lambda rng, n: (rng.poisson(400 + 100 * _cycle(rng, n)), 20),
    "rare errors": lambda rng, n: (rng.poisson(0.2, n), np.sqrt(0.2)),
}
KINDS = GAUGES | COUNTERS


def alerts(config, kind, seed, count, jump_at=None):
    """The samples at which one series opens an incident."""
    values, sigma = KINDS[kind](np.random.default_rng([seed, list(KINDS).index(kind)]), count)
    values = values.astype(np.float64)
    if jump_at is not None:
        values[jump_at:] += JUMP * sigma
    feature, values = ("value_total", values.cumsum()) if kind in COUNTERS else ("value", values)
    times = START + SCRAPE * np.arange(count)
    batch = Batch(int(times[-1]) + 1, times, (feature,), values[:, None], [()], np.zeros(count, np.int32), {}, {})
    return np.concatenate([part.rows[part.findings.flags & ALERT > 0] for part in Pipeline(config).ingest(batch)])


def catches_jump(config, kind, seed, jump_at):
    return bool((alerts(config, kind, seed, jump_at + PATIENCE, jump_at) >= jump_at).any())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=200, help="of each kind")
    parser.add_argument("--days", type=int, default=5)
    parser.add_argument("--jumps", type=int, default=50, help="for each kind, in a series' first three days")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--patch", type=json.loads, default={}, help="on the defaults, as JSON")
    given = parser.parse_args()
    config, counts = TELEMETRY_CONFIG.patched(given.patch), {}
    for kind in KINDS:
        progress(kind)
        seeds = range(given.seed, given.seed + given.series)
        false = np.concatenate([alerts(config, kind, seed, given.days * A_DAY) for seed in seeds])
        moments = np.geomspace(200, 3 * A_DAY, given.jumps).astype(int).tolist()
        caught = sum(catches_jump(config, kind, given.seed + at, at) for at in moments)
        young = np.count_nonzero(false < YOUNG_DAYS * A_DAY)
        counts[kind] = np.array([given.series, young, len(false) - young, caught, given.jumps])
    counts["all"] = sum(counts.values())

    def row(kind, series, young, later, caught, jumps):
        spans = (young, YOUNG_DAYS), (later, given.days - YOUNG_DAYS)
        rates = [f"{FLEET * false / (series * days):.1f} ({false})" for false, days in spans]
        return [kind, str(series), *rates, f"{caught} of {jumps}"]

    print(f"False incidents a day for {FLEET:,} series, with the number seen in brackets, over {given.days} days.\n")
    header = ["Kind", "Series", "First two days", "Later", f"Jumps caught in {PATIENCE} samples"]
    print_table(header, [row(kind, *numbers) for kind, numbers in counts.items()])


if __name__ == "__main__":
    main()
