"""What the telemetry defaults would have made of the series in a Prometheus: python -m load_tests.real_fleet URL"""

import json
import time
from collections import Counter

import click
import httpx
import numpy as np

from aloof.client.prometheus import Prometheus
from aloof.engine.pipeline import Pipeline
from aloof.formats.samples import COUNTER_SUFFIXES, NAME
from aloof.model.batch import Batch
from aloof.model.times import SECOND, duration
from aloof.model.verdicts import ALERT
from aloof.streams.intake_defaults import TELEMETRY_CONFIG
from load_tests.report import print_table

AGES = [100, 500, 1000, 2000, 4096]
GROUP_WAIT = 30 * SECOND


def openings(config, name, samples):
    """The places of the samples that open incidents."""
    times, values = np.array([at * 1000 for at, _ in samples]), np.array([[value] for _, value in samples])
    feature = "value_total" if name.endswith(COUNTER_SUFFIXES) else "value"
    batch = Batch(int(times[-1]) + 1, times, (feature,), values, [()], np.zeros(len(times), np.int32), {}, {})
    return np.concatenate([part.rows[part.findings.flags & ALERT > 0] for part in Pipeline(config).ingest(batch)])


def notifications(times):
    sent, until = 0, -1
    for opened in sorted(times):
        if opened > until:
            sent, until = sent + 1, opened + GROUP_WAIT
    return sent


@click.command()
@click.argument("url")
@click.option("--match", default='{__name__=~"node_.+"}', show_default=True)
@click.option("--last", default="1d", show_default=True)
@click.option("--patch", type=json.loads, default="{}", help="On the defaults, as JSON.")
def main(url, match, last, patch):
    config, now = TELEMETRY_CONFIG.patched(patch), time.time_ns() // 10**6
    with httpx.Client(base_url=url, timeout=120) as http:
        stored = Prometheus(http).stored([match], now - duration(last) // 1000, now, {})
    scored, opened, by_metric = Counter(), {age: [] for age in AGES}, Counter()
    for labels, samples in stored.items():
        name, samples = dict(labels)[NAME], [sample for sample in samples if np.isfinite(sample[1])]
        for age, until in zip(AGES, [*AGES[1:], len(samples)], strict=True):
            scored[age] += len(samples[age:until])
        for place in openings(config, name, samples).tolist() if samples else ():
            opened[max(age for age in AGES if age <= place)].append(samples[place][0] * 1000)
            by_metric[name] += 1
    rows = [
        [
            f"{age:,}",
            f"{scored[age]:,}",
            str(len(times)),
            f"{1000 * len(times) / scored[age]:.3f}",
            str(notifications(times)),
        ]
        for age, times in opened.items()
        if scored[age]
    ]
    print(f"{len(stored):,} series.\n")
    print_table(["From sample", "Samples", "Incidents", "In 1,000 samples", "Notifications"], rows)
    print("Most from:", ", ".join(f"{name} ({count})" for name, count in by_metric.most_common(12)))


if __name__ == "__main__":
    main()
