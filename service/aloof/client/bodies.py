"""From the caller's points to request bodies."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Protocol, runtime_checkable
from uuid import UUID

import msgspec
import numpy as np
import orjson

from aloof.client.errors import ClientError
from aloof.model import limits

MOST_CELLS = limits.CELLS // 16
"""In one batch. With names of a usual length that is well within the limit on a body's bytes too."""


@runtime_checkable
class Frame(Protocol):
    """A pandas DataFrame."""

    def itertuples(self, *arguments: Any, **options: Any) -> Iterable[tuple[Any, ...]]: ...


Points = Mapping[str, Any] | Iterable[Mapping[str, Any]] | Frame | np.ndarray


def bodies(points: Points, batch_size: int) -> Iterator[tuple[int, bytes]]:
    """Each batch's number of points and its JSON. Rows in an error count from the start of the batch."""
    read = _of_frame if isinstance(points, Frame) else _of_array if isinstance(points, np.ndarray) else _of_mappings
    for size, document in read(points, batch_size):
        try:
            yield size, msgspec.json.encode(document, enc_hook=_as_builtin)
        except UnicodeEncodeError as error:
            cause = f"The text {error.object[:40]!r} holds a lone surrogate."
            raise ClientError(cause, "Decode it with the right encoding.") from None


def _as_builtin(value: Any) -> object:
    return str.__str__(value) if isinstance(value, str) else int(value)


def _of_mappings(points: Any, batch_size: int) -> Iterator[tuple[int, object]]:
    batch: list[dict[str, object]] = []
    names: set[str] = set()
    for point in [points] if isinstance(points, Mapping) else points:
        if not isinstance(point, Mapping):
            remedy = "Pass a dict, an iterable of dicts, a pandas DataFrame or a NumPy array."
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
    columns = [_values_of(column) for _, column in frame.items()]
    return _of_columns([str(name) for name in frame.columns], columns, len(frame), batch_size)


def _values_of(series: Any) -> Any:
    """Numbers as a NumPy array, which is quicker to cut up."""
    return series.to_numpy() if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf" else series.array


def _of_array(array: Any, batch_size: int) -> Iterator[tuple[int, object]]:
    if array.ndim == 1 and (names := array.dtype.names):
        return _of_columns(list(names), [array[name] for name in names], len(array), batch_size)
    if array.ndim == 2:
        return _of_columns([f"x{at}" for at in range(array.shape[1])], list(array.T), len(array), batch_size)
    if array.ndim == 1 and array.dtype == object:
        return _of_mappings(array, batch_size)
    raise ClientError(f"The array's shape is {array.shape}.", "Give it two dimensions, with a row for each point.")


def _of_columns(names: list[str], columns: list[Any], rows: int, batch_size: int) -> Iterator[tuple[int, object]]:
    size = min(batch_size, max(1, MOST_CELLS // max(1, len(names))))
    if rows and not names:
        raise ClientError("The points have no columns.", "Give each point a number to score.")
    for start in range(0, rows, size):
        block = [column[start : start + size] for column in columns]
        cells = _float_rows(block) or list(zip(*map(_cells, block, names), strict=True))
        yield len(block[0]), {"columns": names, "rows": cells}


def _float_rows(columns: list[Any]) -> msgspec.Raw | None:
    """Their JSON, with no object made for a value, if they are all finite floats or gaps."""
    if not all(type(it) is np.ndarray and it.dtype.kind == "f" and it.itemsize <= 8 for it in columns):
        return None
    rows = np.ascontiguousarray(np.array(columns, np.float64).T)
    return None if np.isinf(rows).any() else msgspec.Raw(orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY))


def _cells(column: Any, field: str) -> Any:
    """What `_cell` makes of each, all at once for the usual types."""
    kind = column.dtype.kind
    if isinstance(column, np.ndarray) and kind in "biuf" and column.itemsize <= 8 and not np.isinf(column).any():
        return column.tolist()
    if kind == "M" and str(zone := getattr(column, "tz", None)) in ("None", "UTC"):
        exact = np.asarray(column.tz_localize(None) if zone else column)
        if ((times := exact.astype("datetime64[us]")) == exact).all():
            texts = np.strings.replace(np.datetime_as_string(times), ".000000", "")
            return np.strings.add(texts, "+00:00" if zone else "").tolist()
    cells = np.asarray(column, object).tolist() if kind in "OU" else list(column)
    return cells if set(map(type, cells)) == {str} else [_cell(it, row, field) for row, it in enumerate(cells)]


def _cell(value: Any, row: int, field: object) -> object:
    if isinstance(value, float):
        # Infinity goes as it is, for the service to refuse in a feature. As null it would be a missing value.
        return msgspec.Raw(b"Infinity" if value > 0 else b"-Infinity") if math.isinf(value) else float(value)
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
