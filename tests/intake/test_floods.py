"""Bodies that are small as sent, and huge once decoded."""

from functools import partial

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from aloof.formats.influx import read_lines
from aloof.formats.otlp import read_otlp
from aloof.formats.remote_write import read_remote_write
from aloof.model import limits
from aloof.model.errors import TooLarge, Unreadable
from tests.support.remote_write import field, message, scrapes

MOST = 1000
first, second = (partial(read_remote_write, version=version) for version in (1, 2))
otlp, otlp_json = (partial(read_otlp, is_json=is_json, arrived=1) for is_json in (False, True))
lines = partial(read_lines, precision="ns", arrived=1)


@pytest.fixture(autouse=True)
def _low_limit(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", MOST)


def empties(*path):
    body = field(path[-1], b"") * (MOST + 1)
    for number in reversed(path[:-1]):
        body = field(number, body)
    return body


FLOODS = {
    "1.0 series": (first, empties(1)),
    "1.0 series with long tags": (first, b"\x8a\x00\x00" * (MOST + 1)),
    "1.0 labels": (first, empties(1, 1)),
    "1.0 samples": (first, empties(1, 2)),
    "2.0 symbols": (second, empties(4)),
    "2.0 exemplars": (second, empties(5, 4)),
    "resources": (otlp, empties(1)),
    "attributes": (otlp, empties(1, 1, 1)),
    "an attribute's array": (otlp, empties(1, 1, 1, 2, 5, 1)),
    "histogram points": (otlp, empties(1, 2, 2, 9, 1)),
    "JSON": (otlp_json, b'{"resourceMetrics": [' + b"{}," * MOST),
    "lines": (lines, b"a\n" * (MOST + 1)),
    "tags": (lines, b"a" + b",b=1" * (MOST + 1)),
}


@pytest.mark.parametrize(("read", "body"), FLOODS.values(), ids=FLOODS)
def test_a_flood_is_refused_before_it_is_decoded(read, body):
    with pytest.raises(TooLarge):
        read(body + b"\xff")  # A decoder would stumble over this byte.


def test_a_flood_in_the_other_version_is_refused():
    with pytest.raises(TooLarge):
        first(empties(5))


def test_the_count_is_exact_and_text_is_not_counted():
    labels = {"__name__": "up", "note": "\n\0" * 2000}
    assert len(first(message([(labels, scrapes([1] * (MOST - 3)))]))[0]) == MOST - 3
    with pytest.raises(TooLarge):
        first(message([(labels, scrapes([1] * (MOST - 2)))]))

    point = {"as_double": 2, "time_unix_nano": 10**18, "attributes": [{"key": "n", "value": {"int_value": -1}}]}
    metric = {"name": "up", "description": labels["note"], "gauge": {"data_points": [point] * 498}}
    body = ExportMetricsServiceRequest(resource_metrics=[{"scope_metrics": [{"metrics": [metric]}]}])
    assert otlp(body.SerializeToString()).samples().values.tolist() == [2] * 498
    with pytest.raises(Unreadable):
        otlp(body.SerializeToString()[:-5])


def test_a_2_0_series_with_too_many_labels_is_not_cut_short():
    series = [({f"l{at}": "x" for at in range(count)}, scrapes([count])) for count in (128, 129, 200)]
    samples, _ = second(message(series, 2))
    assert (samples.values.tolist(), samples.skipped) == ([128], {"bad_labels": 2})
