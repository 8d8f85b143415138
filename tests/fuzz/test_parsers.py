"""Whatever a parser is given, it returns something sound or raises the error that it declares."""

import base64
import contextlib
import gzip
import json
import random
import zlib

import click
import cramjam
import numpy as np
import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from pydantic import TypeAdapter, ValidationError

from aloof.api.requests import time_of
from aloof.cli.config_reading import read_config_file
from aloof.engine.config import Config
from aloof.formats.batches import to_batch
from aloof.formats.compression import expand
from aloof.formats.graphs import graph_text
from aloof.formats.influx import read_lines
from aloof.formats.numbers import Notation
from aloof.formats.otlp import read_otlp
from aloof.formats.read import read_table
from aloof.formats.remote_write import read_remote_write, version_of
from aloof.formats.samples import labels_of
from aloof.formats.table import ReadOptions
from aloof.formats.times import EARLIEST, LATEST, read_time
from aloof.model import limits
from aloof.model.config import Duration
from aloof.model.errors import AloofError, Unreadable
from aloof.model.matchers import read_selector
from aloof.model.packing import pack
from aloof.model.times import duration, rfc3339
from aloof.model.zones import WallClock, zone_table
from aloof.store import feed
from aloof.streams import entities, incidents
from aloof.streams.intake_defaults import declared_configs
from aloof.streams.routing import Router
from tests.formats.reading import NOON
from tests.fuzz import valid
from tests.fuzz.mutation import CPU_SECONDS, bounded, spoil_bytes, spoil_data, spoil_text, survive
from tests.support.remote_write import TYPES, message

CONFIGS = [Config.read(settings) for settings in valid.READING_CONFIGS]


@pytest.fixture
def rng(seed):
    return random.Random(seed)


@pytest.fixture
def spoilt(rng, times):
    return lambda spoil, inputs, count=500: (spoil(rng.choice(inputs), rng) for _ in range(count * times))


def as_json(data, rng):
    return json.dumps(spoil_data(data, rng)).encode()


def require_sound(times, values):
    assert ((times >= EARLIEST) & (times <= LATEST)).all()
    assert not (np.abs(values) > limits.MAGNITUDE).any()


@pytest.mark.parametrize(
    ("media_type", "spoil", "bodies"),
    [
        ("application/json", as_json, valid.POINTS),
        ("application/json", spoil_bytes, [json.dumps(points).encode() for points in valid.POINTS]),
        ("application/x-ndjson", spoil_bytes, [valid.NDJSON]),
        ("text/csv", spoil_bytes, valid.CSV),
        ("text/plain; charset=latin-1", spoil_bytes, [*valid.CSV, valid.NDJSON]),
    ],
    ids=["JSON values", "JSON bytes", "NDJSON", "CSV", "undeclared"],
)
def test_points(media_type, spoil, bodies, spoilt, rng):
    def read(case):
        body, options, config = case
        table = read_table(body, media_type, options)
        batch = to_batch(table, {}, CONFIGS[config], NOON)
        require_sound(batch.times, batch.values[~np.isin(batch.values, list(batch.texts))])
        assert batch.values.shape == (len(table), len(batch.features))
        pack(batch)

    def options():
        return ReadOptions(rng.choice([None, None, "dmy", "mdy"]), rng.choice([None, None, "point", "comma"]))

    survive(read, ((body, options(), rng.randrange(len(CONFIGS))) for body in spoilt(spoil, bodies)), AloofError)


def test_content_types(spoilt):
    types = ['text/csv; charset="utf-8"', "application/json;charset*=a;charset*0=b", "text/csv;charset*0=utf-16"]
    survive(lambda text: read_table(b"cpu\n1\n", text), spoilt(spoil_text, types), AloofError)
    types = [*TYPES.values(), "application/x-protobuf;proto*0*=utf-8''prometheus.;proto*1=WriteRequest"]
    survive(version_of, spoilt(spoil_text, types), AloofError)


def test_numbers(spoilt, rng):
    def read(text):
        notation = Notation(*(rng.choice([None, "point", "comma"]) for _ in range(3)))
        notation.read_clean([text, "1"])
        assert not abs(notation.feature_value(text)) > limits.MAGNITUDE

    survive(read, spoilt(spoil_text, valid.NUMBERS, 2000), AloofError)


def test_times(spoilt, rng):
    def read(text):
        clock = WallClock(zone_table(rng.choice(["UTC", "Europe/Berlin", "Pacific/Apia"])), NOON)
        rfc3339(read_time(text, rng.choice([None, "dmy", "mdy"]), clock))
        rfc3339(time_of("from", text, 0))

    survive(read, spoilt(spoil_text, valid.TIMES, 2000), AloofError)


def require_sound_samples(samples):
    require_sound(samples.times, samples.values)
    assert (np.isnan(samples.values) == samples.stale).all()
    assert all(map(labels_of, samples.series))


@pytest.mark.parametrize("version", [1, 2])
def test_remote_write(version, spoilt):
    bodies = spoilt(spoil_bytes, [message(valid.SERIES, version)], 2000)
    survive(lambda body: require_sound_samples(read_remote_write(body, version)[0]), bodies, AloofError)


def as_protobuf(data, rng):
    """Half are well-formed messages with odd content, which spoilt bytes seldom are."""
    request = ExportMetricsServiceRequest()
    if rng.random() < 0.5:
        return spoil_bytes(json_format.ParseDict(data, request).SerializeToString(), rng)
    with contextlib.suppress(Exception):
        json_format.ParseDict(spoil_data(data, rng), request)
    return request.SerializeToString()


@pytest.mark.filterwarnings("ignore:Bool value")
@pytest.mark.parametrize(
    ("is_json", "spoil", "body"),
    [
        (True, as_json, valid.OTLP),
        (True, spoil_bytes, json.dumps(valid.OTLP).encode()),
        (False, as_protobuf, valid.OTLP),
    ],
    ids=["JSON values", "JSON bytes", "protobuf"],
)
def test_otlp(is_json, spoil, body, spoilt):
    bodies = spoilt(spoil, [body], 300)
    survive(lambda body: require_sound_samples(read_otlp(body, is_json, NOON).samples()), bodies, AloofError)


def test_otlp_with_a_number_beyond_any_float():
    with pytest.raises(Unreadable, match="too large"):
        read_otlp(json.dumps(valid.OTLP).replace("0.93", "9" * 400).encode(), True, NOON)


def test_influx_lines(spoilt, rng):
    def read(body):
        require_sound_samples(read_lines(body, rng.choice(["ns", "us", "ms", "s", "h"]), NOON)[0].samples())

    survive(read, spoilt(spoil_bytes, [valid.LINES]), AloofError)


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("gzip", gzip.compress(valid.LINES, mtime=0) * 2),
        ("deflate", zlib.compress(valid.LINES)),
        ("snappy", bytes(cramjam.snappy.compress_raw(valid.LINES))),
    ],
    ids=["gzip", "deflate", "snappy"],
)
def test_compression(encoding, body, spoilt):
    survive(lambda sent: expand(sent, encoding, (encoding,)), [body, *spoilt(spoil_bytes, [body])], AloofError)


@pytest.mark.filterwarnings("error")
def test_selectors(spoilt):
    def read(text):
        for matcher in read_selector(text):
            matcher.accepts({matcher.label: "a" * limits.TEXT_LENGTH})

    survive(read, spoilt(spoil_text, valid.SELECTORS, 1000), ValueError)


def test_no_label_makes_a_selector_backtrack():
    (matcher,) = read_selector('{path=~"(.*)*/(a+)+x"}')
    with bounded(CPU_SECONDS):
        assert not matcher.accepts({"path": "/" + "a" * 4000})


def test_durations(spoilt):
    def read(text, check=TypeAdapter(Duration).validate_python):  # noqa: B008
        assert 0 < duration(check(text)) < 2**62

    survive(read, spoilt(spoil_text, ["90s", "1h30m", "1.5d", "100ms", "52w"]), ValidationError)


@pytest.mark.parametrize(("spoil", "graph"), [(spoil_text, valid.GRAPH_TEXT), (spoil_data, valid.GRAPH_LIST)])
def test_graphs(spoil, graph, spoilt):
    def read(cell):
        text = graph_text(cell)
        try:
            assert graph_text(text) == text
        except AloofError as refusal:
            raise AssertionError("What is stored has to be readable") from refusal

    survive(read, spoilt(spoil, [graph], 1000), AloofError)


def as_cursor(place, rng):
    return base64.urlsafe_b64encode(as_json(place, rng)).decode()


@pytest.mark.parametrize(
    ("read", "spoil", "cursor"),
    [
        (feed._parse, spoil_text, "3fa9-1772366400000-17"),
        (entities._place_of, spoil_text, "-1.5e-3_6cffc0db31e826fe"),
        (incidents._place_of, spoil_text, base64.urlsafe_b64encode(b'[1772366400,"web",0,"6cff-0"]').decode()),
        (incidents._place_of, as_cursor, [1772366400, "web", 0, "6cff-0"]),
    ],
)
def test_cursors(read, spoil, cursor, spoilt):
    survive(read, spoilt(spoil, [cursor]), AloofError)


@pytest.mark.parametrize(
    ("spoil", "content"), [(spoil_bytes, valid.YAML), (as_json, valid.CONFIG_FILE)], ids=["bytes", "values"]
)
def test_the_config_file(spoil, content, spoilt, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK_HOST", "127.0.0.1")

    def read(text):
        (file := tmp_path / "aloof.yml").write_bytes(text)
        config = read_config_file(file)
        declared_configs(config)
        Router(config.rules)
        config.model_dump_json()

    survive(read, spoilt(spoil, [content], 150), click.ClickException)
