"""OTLP metrics, as protobuf or JSON. Histograms and summaries become the series that Prometheus would have."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from google.protobuf import json_format
from google.protobuf.message import Error as ProtobufError
from msgspec.msgpack import encode
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_DELTA,
    DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK,
    HistogramDataPoint,
    NumberDataPoint,
    SummaryDataPoint,
)
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from aloof.formats.collecting import Collector, Series, WireItems, check_items, clipped, fingerprint, series_of
from aloof.formats.kernels.wire import COUNT, FIXED64, VALUE, VARINT
from aloof.formats.memo import Memo
from aloof.formats.nesting import is_too_deep, too_deep
from aloof.formats.samples import NAME
from aloof.formats.wire import Messages
from aloof.model import limits
from aloof.model.arrays import Floats
from aloof.model.errors import Unreadable

Part = tuple[str, tuple[tuple[str, str], ...], float, bool]
"""Of a data point: a suffix for the name, more labels, a value, and whether it adds up over time."""

_ITEMS = WireItems(ExportMetricsServiceRequest.DESCRIPTOR)

# The numbers of fields: of the lists that lead to a metric, then of what lies beside each list.
_RESOURCES, _SCOPES, _METRICS, _SHARED = 1, 2, 2, 1
_NAME, _GAUGE, _SUM, _HISTOGRAM, _EXPONENTIAL, _SUMMARY = 1, 5, 7, 9, 10, 11
_POINTS, _TEMPORALITY, _MONOTONIC = 1, 2, 3
_START, _END, _DOUBLE, _INTEGER = 2, 3, 4, 6
_ATTRIBUTES, _FLAGS = (7, 9), (8, 10)  # The second is a histogram's.

_POINT_TYPES: dict[int, Any] = {_HISTOGRAM: HistogramDataPoint, _SUMMARY: SummaryDataPoint}
_NAME_BYTES = 4 * limits.TEXT_LENGTH + 16
"""A longer name is too long whatever its characters."""

_known: Memo[bytes | tuple[object, ...], Series] = Memo()
"""By all that a part's labels and kind are made from."""


class _Scopes:
    """Their attributes, and those of their resources, are read only for a series that is not known."""

    def __init__(self, request: Messages) -> None:
        resources, _ = request.items(_RESOURCES)
        scopes, owners = resources.items(_SCOPES)
        self.metrics, self.of_metric = scopes.items(_METRICS)
        self._resources, self._scopes, self._owners = resources.one(_SHARED), scopes.one(_SHARED), owners.tolist()
        of_resources = list(map(fingerprint, self._resources.contents()))
        pairs = zip(self._owners, self._scopes.contents(), strict=True)
        self.fingerprints = [fingerprint(of_resources[owner] + scope) for owner, scope in pairs]
        self._read = self._read_resource = -1
        self._labels = self._resource_labels = dict[str, str]()

    def labels(self, at: int) -> dict[str, str]:
        """Points come scope by scope, so it is enough to keep the last."""
        if self._read_resource != (owner := self._owners[at]):
            resource = Resource.FromString(self._resources.content(owner))
            self._read_resource, self._resource_labels = owner, _labels(resource.attributes)
        if self._read != at:
            scope = InstrumentationScope.FromString(self._scopes.content(at))
            own = {f"otel_scope_{name}": value for name, value in _labels(scope.attributes).items()}
            self._read, self._labels = at, self._resource_labels | own | {"otel_scope_name": scope.name}
        return self._labels


def read_otlp(body: bytes, is_json: bool, arrived: int) -> Collector:
    request, collector = ExportMetricsServiceRequest(), Collector()
    try:
        if is_json:
            check_items(body.count(b"[") + body.count(b","))
            if is_too_deep(body):
                raise too_deep("The JSON")
            json_format.ParseDict(msgspec.json.decode(body or b"{}", type=dict), request, ignore_unknown_fields=True)
        else:
            _ITEMS.check(body)
            request.ParseFromString(body)
        sent = Messages.of(request)
    except (ProtobufError, json_format.ParseError, ValueError, TypeError, OverflowError) as failure:
        cause = f"The body is not an OTLP metrics request: {str(failure)[:200].rstrip('.')}."
        raise Unreadable(cause, "Send an ExportMetricsServiceRequest of the stated Content-Type.") from None
    _collect(collector, _Scopes(sent), arrived)
    return collector


def _collect(collector: Collector, scopes: _Scopes, arrived: int) -> None:
    metrics = scopes.metrics
    collector.skipped["native_histogram"] += int(metrics.one(_EXPONENTIAL).count(_POINTS).sum())
    kinds = sum((kind * metrics.count(kind) for kind in (_SUM, _HISTOGRAM, _SUMMARY)), np.zeros_like(metrics.starts))
    data, names = metrics.one(kinds := np.where(kinds, kinds, _GAUGE)), metrics.one(_NAME)
    points, owners = data.items(_POINTS)
    kinds, is_delta = kinds[owners], (data.values(_TEMPORALITY, VARINT) == AGGREGATION_TEMPORALITY_DELTA)[owners]
    counters = ((data.values(_MONOTONIC, VARINT) > 0)[owners] | (kinds > _SUM)) & ~is_delta
    attributes, flags = (np.where(kinds == _HISTOGRAM, special, usual) for usual, special in (_ATTRIBUTES, _FLAGS))
    stales = points.values(flags, VARINT) & DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK > 0
    starts, ends = (points.values(number, FIXED64).view(np.uint64) for number in (_START, _END))
    spans = np.where(is_delta & (starts > 0) & (starts < ends), (ends - starts) / 1e9, 1.0)
    times, collector.all_timed = np.where(ends >= 1000, (ends // 1000).view(np.int64), arrived), bool(ends.all())
    names = Messages(names.body, names.starts, np.minimum(names.stops, names.starts + _NAME_BYTES))
    texts, shared, known = names.contents(), scopes.fingerprints, _known.get
    columns = (it.tolist() for it in (owners, scopes.of_metric[owners], kinds, counters, times, spans, stales))
    rows = zip(points.only(attributes).contents(), _numbers(points).tolist(), *columns, strict=True)
    for at, (own, value, metric, scope, kind, counter, time, seconds, stale) in enumerate(rows):
        source = encode((shared[scope], texts[metric], own, counter))
        if kind <= _SUM:
            if not (series := known(source)):
                labels = _point_labels(NumberDataPoint.FromString(own), texts[metric], scopes, scope)
                series = series_of(labels.items(), counter)
                _known.keep(source, series, len(source) + len(series.key))
            collector.add(series, time, value / seconds, stale)
            continue
        point, source, read = _POINT_TYPES[kind].FromString(points.content(at)), fingerprint(source), None
        for suffix, more, value, adds_up in _parts(kind, point):
            if not (series := known(part := (source, suffix, more))):
                read = _point_labels(point, texts[metric], scopes, scope) if read is None else read
                labels = read and read | dict(more) | {NAME: read[NAME] + suffix}
                series = series_of(labels.items(), counter and adds_up)
                _known.keep(part, series, 200 * len(more) + len(series.key))
            collector.add(series, time, value / seconds, stale)


def _numbers(points: Messages) -> Floats:
    """NaN for a point that has none."""
    doubles, integers = (points.find(number, FIXED64) for number in (_DOUBLE, _INTEGER))
    return np.where(doubles[COUNT], doubles[VALUE].view(np.float64), np.where(integers[COUNT], integers[VALUE], np.nan))


def _point_labels(point: Any, metric: bytes, scopes: _Scopes, scope: int) -> dict[str, str]:
    """Empty if its metric has no name."""
    if not metric:
        return {}
    own, shared = _labels(point.attributes), scopes.labels(scope)
    labels = {f"resource.{name}" if name in own else name: value for name, value in shared.items()} | own
    return labels | {NAME: metric.decode(errors="ignore")}


def _parts(kind: int, point: Any) -> Iterator[Part]:
    yield "_count", (), point.count, True
    if kind == _SUMMARY or point.HasField("sum"):
        yield "_sum", (), point.sum, True
    if kind == _SUMMARY:
        for each in point.quantile_values:
            yield "", (("quantile", _number(each.quantile)),), each.value, False
    else:
        bounds = [*map(_number, point.explicit_bounds), "+Inf"]
        for bound, count in zip(bounds, accumulate(point.bucket_counts), strict=False):
            yield "_bucket", (("le", bound),), count, True


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _labels(attributes: Iterable[KeyValue]) -> dict[str, str]:
    plain = ((attribute.key, _plain(attribute.value)) for attribute in attributes)
    texts = {key: it if isinstance(it, str) else msgspec.json.encode(it).decode() for key, it in plain}
    return dict(clipped(texts.items()))


def _plain(value: AnyValue, depth: int = 0) -> object:
    match kind := value.WhichOneof("value"):
        case "array_value" | "kvlist_value" if depth == limits.NESTING:
            raise too_deep("An attribute")
        case None:
            return ""
        case "array_value":
            return [_plain(each, depth + 1) for each in value.array_value.values]
        case "kvlist_value":
            entries = sorted(value.kvlist_value.values, key=attrgetter("key"))
            return {each.key: _plain(each.value, depth + 1) for each in entries}
        case "bytes_value":
            return value.bytes_value.hex()
    return getattr(value, kind)
