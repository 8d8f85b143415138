"""Remote write 2.0 as protobuf's own encoder writes it, from the specification's fields and not aloof's schema."""

import struct

from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from tests.support.remote_write import send
from tests.support.server import history

SCHEMA = """
name: "types.proto" package: "io.prometheus.write.v2" syntax: "proto3"
message_type { name: "Request"
  field { name: "symbols" number: 4 label: LABEL_REPEATED type: TYPE_STRING }
  field { name: "timeseries" number: 5 label: LABEL_REPEATED type_name: "TimeSeries" } }
message_type { name: "TimeSeries"
  field { name: "labels_refs" number: 1 label: LABEL_REPEATED type: TYPE_UINT32 }
  field { name: "samples" number: 2 label: LABEL_REPEATED type_name: "Sample" }
  field { name: "histograms" number: 3 label: LABEL_REPEATED type_name: "Unread" }
  field { name: "exemplars" number: 4 label: LABEL_REPEATED type_name: "Unread" }
  field { name: "metadata" number: 5 type_name: "Metadata" } }
message_type { name: "Sample"
  field { name: "value" number: 1 type: TYPE_DOUBLE }
  field { name: "timestamp" number: 2 type: TYPE_INT64 }
  field { name: "start_timestamp" number: 3 type: TYPE_INT64 } }
message_type { name: "Metadata"
  field { name: "type" number: 1 type_name: "MetricType" }
  field { name: "help_ref" number: 3 type: TYPE_UINT32 }
  field { name: "unit_ref" number: 4 type: TYPE_UINT32 } }
message_type { name: "Unread" }
enum_type { name: "MetricType"
  value { name: "UNKNOWN" number: 0 } value { name: "COUNTER" number: 1 }
  value { name: "GAUGE" number: 2 } value { name: "HISTOGRAM" number: 3 } }
"""
FILE = text_format.Parse(SCHEMA, FileDescriptorProto())
Request = message_factory.GetMessages([FILE], descriptor_pool.DescriptorPool())["io.prometheus.write.v2.Request"]
START = 1_767_225_600_000
(STALE,) = struct.unpack(">d", bytes.fromhex("7ff0000000000002"))


def test_a_request_from_generated_classes(sqlite_api):
    request = Request(symbols=["", *(f"unused {at}" for at in range(200))])  # So that a reference takes two bytes.

    def ref(text):
        if text not in request.symbols:
            request.symbols.append(text)
        return list(request.symbols).index(text)

    def add(name, kind, values, first=0, **others):
        request.timeseries.add(
            labels_refs=map(ref, ["__name__", name, "größe.x", "é"]),
            samples=[
                {"value": value, "timestamp": START + 1000 * at, "start_timestamp": START - 1}
                for at, value in enumerate(values, first)
            ],
            metadata={"type": kind, "help_ref": ref("Help."), "unit_ref": ref("seconds")},
            **others,
        )

    def written():
        reply = send(sqlite_api, request.SerializeToString(), 2)
        kinds = ("Samples", "Histograms", "Exemplars")
        return reply.status_code, [int(reply.headers[f"X-Prometheus-Remote-Write-{it}-Written"]) for it in kinds]

    add("thread_count", "GAUGE", [0, -1.5])
    add("requests", "COUNTER", [7], exemplars=[{}, {}])
    add("wait_sum", "HISTOGRAM", [3])
    add("thread_count", "GAUGE", [4, STALE], first=2)
    assert written() == (204, [6, 0, 2])
    points = history(sqlite_api, "prometheus", label="größe.x=é")
    assert sorted((it["labels"]["__name__"], it["time"], it["values"]) for it in points) == [
        ("requests", "2026-01-01T00:00:00Z", {"value_total": 7}),
        ("thread_count", "2026-01-01T00:00:00Z", {"value": 0}),
        ("thread_count", "2026-01-01T00:00:01Z", {"value": -1.5}),
        ("thread_count", "2026-01-01T00:00:02Z", {"value": 4}),
        ("wait_sum", "2026-01-01T00:00:00Z", {"value_total": 3}),
    ]
    assert 'reason="not_finite"' not in sqlite_api.get("/metrics").text  # The marker was not taken for a NaN.

    request.ClearField("timeseries")
    add("native", "HISTOGRAM", [], histograms=[{}])
    add("requests", "COUNTER", [9], first=1)
    assert written() == (400, [1, 0, 0])
