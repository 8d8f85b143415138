"""Parquet, with its cells as JSON would have had them."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet, types

from aloof.formats.table import Cells, ReadOptions, Table, check_size, part_rows
from aloof.model.errors import Unreadable
from aloof.model.times import SECOND


def parquet_parts(file: BinaryIO, options: ReadOptions, notes: list[str]) -> Iterator[tuple[Table, float]]:
    """Each with the share of the rows read so far."""
    try:
        reader, done = parquet.ParquetFile(file), 0
        kept = {}
        for at, field in enumerate(reader.schema_arrow):
            if types.is_nested(field.type) or "binary" in str(field.type):
                notes.append(f"{field.name!r} is left out: it holds {field.type}, and a point is flat.")
            else:
                kept[at] = "" if field.name.startswith("__index_level_") else field.name  # As pandas writes CSV.
        check_size(0, len(kept))
        for part in reader.iter_batches(part_rows(len(kept)), use_threads=False):
            done += len(part)
            columns = [_cells(part.column(at)) for at in kept]
            yield Table(list(kept.values()), columns, len(part), options), done / reader.metadata.num_rows
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise Unreadable(f"This Parquet file cannot be read: {str(error)[:200].strip()}", "Write it again.") from None


def _cells(column: Any) -> Cells:
    if types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us"), safe=False).cast(pa.string())  # Dropping the zone leaves UTC.
    elif types.is_duration(kind):
        spans = column.cast(pa.duration("us"), safe=False).cast(pa.int64()).to_pylist()
        return [None if span is None else span / SECOND for span in spans]
    elif types.is_temporal(kind):
        column = column.cast(pa.string())
    elif not (types.is_primitive(kind) or "string" in str(kind)):  # Decimals and UUIDs.
        return [None if cell is None else str(cell) for cell in column.to_pylist()]
    cells: Cells = column.to_pylist()
    return cells
