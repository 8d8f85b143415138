"""From the caller's points to request bodies."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any, Protocol, runtime_checkable
from uuid import UUID

import numpy as np

from aloof.client.errors import ClientError
from aloof.model import limits

MOST_CELLS = limits.CELLS // 16
"""In one batch. With names of a usual length that is well within the limit on a body's bytes too."""


@runtime_checkable
class Frame(Protocol):
    """A pandas DataFrame."""

    def itertuples(self, *arguments: Any, **options: Any) -> Iterable[tuple[Any, ...]]: ...


Points = Mapping[str, Any] | Iterable[Mapping[str, Any]] | Frame


def bodies(points: Points, batch_size: int) -> Iterator[tuple[int, bytes]]:
    """Each batch's number of points and its JSON. Rows in an error count from the start of the batch."""
    batches = _of_frame(points, batch_size) if isinstance(points, Frame) else _of_mappings(points, batch_size)
    for size, document in batches:
        # Infinity goes as it is, for the service to refuse in a feature. Other encoders would make it a missing value.
        yield size, json.dumps(document, separators=(",", ":")).encode()


def _of_mappings(points: Any, batch_size: int) -> Iterator[tuple[int, object]]:
    batch: list[dict[str, object]] = []
    names: set[str] = set()
    for point in [points] if isinstance(points, Mapping) else points:
        if not isinstance(point, Mapping):
            remedy = "Pass a dict, an iterable of dicts or a pandas DataFrame."
            raise ClientError(f"A point is a dict, and this is {type(point).__name__}.", remedy, row=len(batch))
        batch.append({str(name): _cell(value, len(batch), name) for name, value in point.items()})
        names.update(batch[-1])
        if len(batch) == batch_size or len(batch) * len(names) >= MOST_CELLS:
            yield len(batch), batch
            batch, names = [], set()
    if batch:
        yield len(batch), batch


def _of_frame(frame: Any, batch_size: int) -> Iterator[tuple[int, object]]:
    if frame.index.dtype.kind == "M" and frame.index.name is None and "time" not in frame.columns:
        frame = frame.rename_axis("time")
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    names, rows = [str(name) for name in frame.columns], iter(frame.itertuples(index=False, name=None))
    while batch := list(islice(rows, min(batch_size, max(1, MOST_CELLS // max(1, len(names)))))):
        cells = [
            [_cell(value, at, name) for name, value in zip(names, row, strict=True)] for at, row in enumerate(batch)
        ]
        yield len(batch), {"columns": names, "rows": cells}


def _cell(value: Any, row: int, field: object) -> object:
    if isinstance(value, float):
        return value if value == value else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.floating | Decimal):
        return _cell(float(value), row, field)
    if type(value).__name__ in ("NAType", "NaTType"):  # Those of pandas, which need not be installed.
        return None
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
        return None if value is None else _cell(value, row, field)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.integer | np.bool_) and not isinstance(value, np.timedelta64):
        return value.item()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, list | tuple):  # The edges of a graph. The service refuses any other list.
        return [
            {str(key): _cell(it, row, field) for key, it in edge.items()}
            if isinstance(edge, Mapping)
            else _cell(edge, row, field)
            for edge in value
        ]
    remedy = "Give a number, text, a time or None."
    raise ClientError(f"A value cannot be of the type {type(value).__name__}.", remedy, row=row, field=str(field))
