"""Writes remote write requests byte by byte, from the field numbers in the specification."""

import struct

import cramjam

STALE = object()
NATIVE_HISTOGRAM = object()
COUNTER, GAUGE = 1, 2
TYPES = {1: "application/x-protobuf", 2: "application/x-protobuf;proto=io.prometheus.write.v2.Request"}


def varint(number):
    number, out = number % 2**64, bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def _samples(samples, histogram_field):
    out = b""
    for milliseconds, value in samples:
        if value is NATIVE_HISTOGRAM:
            out += field(histogram_field, b"\x08\x01")
        else:
            bits = struct.pack("<Q", 0x7FF0000000000002) if value is STALE else struct.pack("<d", value)
            out += field(2, (b"\x09" + bits if any(bits) else b"") + b"\x10" + varint(milliseconds))
    return out


def message(series, version=1, kind=0):
    """`series` are pairs of labels, or only a name, and a list of (Unix milliseconds, value)."""
    symbols, parts = {"": 0}, []
    for labels, samples in series:
        pairs = [("__name__", labels)] if isinstance(labels, str) else sorted(labels.items())
        if version == 1:
            named = b"".join(field(1, field(1, name.encode()) + field(2, value.encode())) for name, value in pairs)
            parts.append(field(1, named + _samples(samples, 4)))
        else:
            refs = b"".join(varint(symbols.setdefault(text, len(symbols))) for pair in pairs for text in pair)
            parts.append(field(5, field(1, refs) + _samples(samples, 3) + field(5, b"\x08" + varint(kind))))
    return b"".join([field(4, text.encode()) for text in symbols if version == 2] + parts)


def send(http, body, version=1):
    headers = {"Content-Type": TYPES[version], "Content-Encoding": "snappy"}
    return http.post("/api/v1/write", content=bytes(cramjam.snappy.compress_raw(body)), headers=headers)


def write(http, series, version=1, kind=0):
    return send(http, message(series, version, kind), version)


def scrapes(values, first=0):
    """Samples 15 s apart."""
    return [(1_767_225_600_000 + 15_000 * at, value) for at, value in enumerate(values, first)]
