"""Copies a Prometheus's samples to a running service, oldest first."""

import struct
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import click
import cramjam
import httpx

from aloof.cli.console import counted, printable, progress_bar, say
from aloof.client.errors import ClientError
from aloof.client.prometheus import Prometheus, Stored
from aloof.client.transport import Transport
from aloof.formats.remote_write_schema import Label, Request1
from aloof.model.entity_replies import SamplesLoaded

SAMPLES_A_REQUEST = 20_000
_HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
_ADVICE = {
    "outdated": "no newer than their entities' points. Backfill before remote write starts, or delete the stream",
    "too_many_series": "past a stream's max_entities. Raise that, or narrow --match",
    "dropped": "dropped by rules",
    "not_finite": "NaN or infinite",
}


def run(
    prometheus: str,
    url: str,
    match: Sequence[str],
    since: int,
    chunk: int,
    label: Sequence[str],
    headers: dict[str, str] | None,
) -> None:
    end, loaded, skipped = time.time_ns() // 10**6, 0, Counter[str]()
    with (
        httpx.Client(base_url=prometheus, timeout=130) as theirs,
        httpx.Client(base_url=url, timeout=300, headers=headers) as ours,
        progress_bar("Loading") as progress,
    ):
        source, service = Prometheus(theirs), Transport(ours, retries=8)
        try:
            external = dict(it.split("=", 1) for it in label if it) if label else source.external_labels()
            for start in range(end - since, end, chunk):
                for body in _bodies(source.stored(match, start, min(start + chunk, end), external)):
                    request = service.request("POST", "/v1/backfill", content=body, headers=_HEADERS)
                    reply = service.fetch(SamplesLoaded, request)
                    loaded += reply.accepted
                    skipped.update(reply.skipped)
                progress(min(1, (start + chunk - end + since) / since))
        except ClientError as error:
            so_far = f" Loaded so far: {counted(loaded, 'sample')}. Running it again goes on from there."
            raise click.ClickException(printable(f"{error}{so_far if loaded else ''}")) from None
    for warning in sorted(source.warnings):
        say(f"Prometheus warns: {warning}")
    for reason, count in skipped.items():
        say(f"Skipped {counted(count, 'sample')}: {_ADVICE.get(reason, reason)}.")
    if not loaded and not skipped:
        raise click.ClickException("Prometheus has no such samples. Check --match and --since.")
    click.echo(f"Loaded {counted(loaded, 'sample')}.")


def _bodies(stored: Stored) -> Iterator[bytes]:
    """Split by time alone, so that series which share an entity stay in order."""
    times = sorted(at for samples in stored.values() for at, _ in samples)
    cuts = [*sorted(set(times[::SAMPLES_A_REQUEST])), times[-1] + 1] if times else []
    named = {it: [Label(name=name, value=value).SerializeToString() for name, value in it] for it in stored}
    for first, stop in pairwise(cuts):
        request = Request1()
        for labels, samples in stored.items():
            if inside := [{"timestamp": at, "bits": _bits(value)} for at, value in samples if first <= at < stop]:
                request.timeseries.add(labels=named[labels], samples=inside)
        yield bytes(cramjam.snappy.compress_raw(request.SerializeToString()))


def _bits(value: float) -> int:
    return int.from_bytes(struct.pack(">d", value))
