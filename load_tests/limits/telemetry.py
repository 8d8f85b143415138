"""The limits on remote write, OTLP and line protocol, most of them met by bodies that are small as sent."""

import gzip
import struct
import zlib
from functools import partial

import cramjam

from aloof.formats.collecting import MOST_LABELS
from aloof.model import limits
from load_tests.limits.rest import around
from load_tests.limits.trying import Ask, Trial
from tests.support.remote_write import STALE, TYPES, field, message, scrapes, varint

_FULL = limits.EXPANDED_BYTES
_SHARED = MOST_LABELS - 2
_GAUGE_POINT = field(1, b"\x21" + struct.pack("<d", 1))


def remote_write(body: bytes, version: int = 1) -> Ask:
    headers = {"Content-Type": TYPES[version], "Content-Encoding": "snappy"}
    return Ask("/api/v1/write", bytes(cramjam.snappy.compress_raw(body)), headers=headers)


def otlp(body: bytes, media_type: str = "application/x-protobuf") -> Ask:
    return Ask("/v1/metrics", gzip.compress(body, 1), headers={"Content-Type": media_type, "Content-Encoding": "gzip"})


def lines(body: bytes, encoding: str = "gzip", copies: int = 1) -> Ask:
    compress = gzip.compress if encoding == "gzip" else zlib.compress
    return Ask("/api/v2/write", compress(body) * copies, headers={"Content-Encoding": encoding})


def comment(encoding: str, size: int) -> Ask:
    return lines(b"#" * size, encoding)


def samples(count: int) -> Ask:
    return remote_write(field(1, field(1, field(1, b"__name__") + field(2, b"up")) + field(2, b"") * count))


def labelled(count: int, length: int = 1) -> Ask:
    return remote_write(message([({f"l{at}": "v" * length for at in range(count)}, scrapes([1]))]))


def long_symbols(series: int) -> Ask:
    """Sorting these labels by name would compare megabytes each time."""
    symbols = b"".join(field(4, b"s" * 2**20 + b"%d" % at) for at in range(8))
    refs = (bytes(at >> shift & 7 for shift in range(0, 21, 3) for _ in "nv") for at in range(series))
    return remote_write(symbols + b"".join(field(5, field(1, it) + field(2, b"")) for it in refs), 2)


def gauge(attributes: bytes, points: int) -> Ask:
    metric = field(1, b"cpu") + field(5, _GAUGE_POINT * points)
    return otlp(field(1, field(1, attributes) + field(2, field(2, metric))))


def shared_attributes(count: int, points: int, length: int = 1) -> Ask:
    return gauge(
        b"".join(field(1, field(1, b"l%d" % at) + field(2, field(1, b"v" * length))) for at in range(count)), points
    )


def nested_attribute(depth: int) -> Ask:
    value = b""
    for _ in range(depth):
        value = field(5, field(1, value))
    return gauge(field(1, field(1, b"deep") + field(2, value)), 1)


def shared_tags(fields: int) -> Ask:
    return lines(b"m" + b"".join(b",t%d=v" % at for at in range(MOST_LABELS - 1)) + b" " + b",".join([b"f=1"] * fields))


def _claimed_size() -> Ask:
    return remote_write(b"")._replace(body=varint(2**32 - 1) + b"\0")


_MOST_SHARING = limits.CELLS // MOST_LABELS
_LISTS = "1,000,000 series"
TRIALS = [
    around("Expanded body, gzip", partial(comment, "gzip"), _FULL, 16 * _FULL, "16 MiB", heavy=True),
    around("Expanded body, deflate", partial(comment, "deflate"), _FULL, 4 * _FULL, "16 MiB"),
    Trial("Expanded body, snappy", lambda: remote_write(field(9, bytes(_FULL - 5))), _claimed_size, "16 MiB"),
    around("Expanded body, gzip members", partial(lines, b"#" * 2**20, "gzip"), 16, 10_000, "16 MiB"),
    around("Empty gzip members", partial(lines, b"", "gzip"), _FULL // 20, _FULL // 5, "16 MiB", heavy=True),
    around(
        "Samples", samples, limits.ROWS - 2, _FULL // 2 - 20, _LISTS, scored=("prometheus", limits.ROWS - 2), heavy=True
    ),
    around(
        "Empty series", lambda count: remote_write(field(1, b"") * count), limits.ROWS, _FULL // 2, _LISTS, heavy=True
    ),
    around("Empty OTLP resources", lambda count: otlp(field(1, b"") * count), limits.ROWS, _FULL // 2, _LISTS),
    around(
        "Empty OTLP resources, JSON",
        lambda count: otlp(b'{"resourceMetrics":[' + b",".join([b"{}"] * count) + b"]}", "application/json"),
        limits.ROWS,
        5 * limits.ROWS,
        _LISTS,
        heavy=True,
    ),
    around("Empty lines", lambda count: lines(b"\n" * count), limits.ROWS, _FULL, _LISTS),
    around("Labels of a series", labelled, MOST_LABELS, 100_000, "more than 128"),
    around("A label's value", partial(labelled, 1), limits.TEXT_LENGTH, 10**7, "too long"),
    Trial("Huge symbols in many series", None, partial(long_symbols, 300_000), "too long", heavy=True),
    around(
        "Attributes that points share",
        partial(shared_attributes, _SHARED),
        _MOST_SHARING,
        900_000,
        "8,000,000 labels",
        scored=("otlp", _MOST_SHARING),
        heavy=True,
    ),
    Trial("Too many shared attributes", None, partial(shared_attributes, 200, 900_000), "8,000,000 labels", heavy=True),
    around("Long shared attributes", partial(shared_attributes, 100, length=4096), 300, 900_000, "128 MiB"),
    around(
        "Tags that fields share",
        shared_tags,
        _MOST_SHARING,
        900_000,
        "8,000,000 labels",
        scored=("influx", _MOST_SHARING),
        heavy=True,
    ),
    around("Nesting, an OTLP attribute", nested_attribute, limits.NESTING, 45, "32 levels"),
    Trial("Nesting, OTLP JSON", None, lambda: otlp(b'{"a":' * 10**6, "application/json"), "32 levels"),
    Trial(
        "A series that ends after each sample",
        lambda: remote_write(message([("up", scrapes([1, STALE] * 20_000))])),
        None,
        scored=("prometheus", 20_000),
        heavy=True,
    ),
]
