"""The parts of the remote write messages that aloof reads, declared so that reading them is quick.

A 1.0 label stays as bytes, by which a known series is recognised. A value stays as bits, which alone tell a staleness
marker from any other NaN.
"""

from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

# Each field with its number, and its type; that is in a list if the field is repeated.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Label": {"name": (1, "string"), "value": (2, "string")},
    "Sample": {"bits": (1, "fixed64"), "timestamp": (2, "int64")},
    "Series1": {"labels": (1, ["bytes"]), "samples": (2, ["Sample"]), "histograms": (4, ["bytes"])},
    "Request1": {"timeseries": (1, ["Series1"])},
    "Metadata": {"type": (1, "int32")},
    "Series2": {
        "labels_refs": (1, ["uint32"]),
        "samples": (2, ["Sample"]),
        "histograms": (3, ["bytes"]),
        "exemplars": (4, ["bytes"]),
        "metadata": (5, "Metadata"),
    },
    "Request2": {"symbols": (4, ["string"]), "timeseries": (5, ["Series2"])},
}


def _classes() -> dict[str, Any]:
    file = FileDescriptorProto(name="remote_write.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, form) in fields.items():
            label, kind = (Field.LABEL_REPEATED, form[0]) if isinstance(form, list) else (Field.LABEL_OPTIONAL, form)
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = Field.Type.Value(f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_CLASSES = _classes()
Label, Request1, Request2 = _CLASSES["Label"], _CLASSES["Request1"], _CLASSES["Request2"]
Series1 = _CLASSES["Series1"]
