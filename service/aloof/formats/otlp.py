"""OTLP metrics, as protobuf or JSON. Histograms and summaries become the series that Prometheus would have."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_DELTA,
    DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK,
    Metric,
)

from aloof.formats.collecting import Collector, Series, WireItems, check_items, clipped, fingerprint, series_of
from aloof.formats.memo import Memo
from aloof.formats.nesting import is_too_deep, too_deep
from aloof.formats.samples import NAME
from aloof.model import limits
from aloof.model.errors import Unreadable

Part = tuple[str, tuple[tuple[str, str], ...], float, bool]
"""Of a data point: a suffix for the name, more labels, a value, and whether it adds up over time."""

_ITEMS = WireItems(ExportMetricsServiceRequest.DESCRIPTOR)

_known: Memo[tuple[object, ...], Series] = Memo()
"""By all that a part's labels and kind are made from."""


class _Shared:
    """A resource, or a scope within one. Its attributes are read only for a series that is not known."""

    def __init__(self, sent: Any, resource: "_Shared | None" = None) -> None:
        self._sent, self._resource = sent, resource
        self.fingerprint: bytes = fingerprint((resource.fingerprint if resource else b"") + sent.SerializeToString())

    @cached_property
    def labels(self) -> dict[str, str]:
        own = _labels(self._sent.attributes)
        if not self._resource:
            return own
        of_scope = {f"otel_scope_{name}": value for name, value in own.items()}
        return self._resource.labels | of_scope | {"otel_scope_name": self._sent.name}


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
    except (DecodeError, json_format.ParseError, ValueError, TypeError, OverflowError) as failure:
        cause = f"The body is not an OTLP metrics request: {str(failure)[:200].rstrip('.')}."
        raise Unreadable(cause, "Send an ExportMetricsServiceRequest of the stated Content-Type.") from None
    for resource in request.resource_metrics:
        if not resource.scope_metrics:
            continue
        of_resource = _Shared(resource.resource)
        for scope in resource.scope_metrics:
            if not scope.metrics:
                continue
            shared = _Shared(scope.scope, of_resource)
            for metric in scope.metrics:
                _collect(collector, metric, shared, arrived)
    return collector


def _collect(collector: Collector, metric: Metric, shared: _Shared, arrived: int) -> None:
    if (kind := metric.WhichOneof("data")) is None:
        return
    data = getattr(metric, kind)
    if kind == "exponential_histogram":
        collector.skipped["native_histogram"] += len(data.data_points)
        return
    name = metric.name[: limits.TEXT_LENGTH + 1]
    is_delta = getattr(data, "aggregation_temporality", None) == AGGREGATION_TEMPORALITY_DELTA
    for point in data.data_points[:]:  # A slice is much quicker than the container's own iteration.
        sent = shared.fingerprint, name, [attribute.SerializeToString() for attribute in point.attributes[:]]
        source, labels = fingerprint(msgspec.msgpack.encode(sent)), None
        collector.all_timed &= (end := point.time_unix_nano) > 0
        seconds = (end - start) / 1e9 if is_delta and 0 < (start := point.start_time_unix_nano) < end else 1.0
        stale = bool(point.flags & DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK)
        for suffix, more, value, adds_up in _parts(kind, data, point):
            if not (series := _known.get(part := (source, suffix, more, counter := adds_up and not is_delta))):
                labels = labels or _point_labels(point, shared.labels if name else {}) | {NAME: name}
                series = series_of((labels | dict(more) | {NAME: name + suffix}).items() if name else (), counter)
                _known.keep(part, series, 200 * len(more) + len(series.key))
            collector.add(series, end // 1000 or arrived, value / seconds, stale)


def _point_labels(point: Any, shared: dict[str, str]) -> dict[str, str]:
    own = _labels(point.attributes)
    return {f"resource.{name}" if name in own else name: value for name, value in shared.items()} | own


def _parts(kind: str, data: Any, point: Any) -> Iterator[Part]:
    if kind in ("gauge", "sum"):
        value = getattr(point, held) if (held := point.WhichOneof("value")) else float("nan")
        yield "", (), value, kind == "sum" and data.is_monotonic
        return
    yield "_count", (), point.count, True
    if kind == "summary" or point.HasField("sum"):
        yield "_sum", (), point.sum, True
    if kind == "summary":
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
