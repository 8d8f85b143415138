"""From a table to a validated batch, under what a stream knows and how it is set up."""

from array import array
from collections import defaultdict
from itertools import count, islice

import numpy as np

from aloof.formats.carried import read_carried, read_ids
from aloof.formats.cells import excerpt, label_text
from aloof.formats.graphs import graph_text
from aloof.formats.numbers import Notation, notation_of, note_commas, out_of_range
from aloof.formats.sorting import role_by_name, settle
from aloof.formats.table import BLOCK_ROWS, Column, Table, check_size
from aloof.formats.time_columns import read_times
from aloof.model import limits
from aloof.model.arrays import Floats, Slots
from aloof.model.batch import Batch, Cell, Fields, Labels, field_key
from aloof.model.categories import code_of
from aloof.model.config import DetectorConfig, StreamConfig
from aloof.model.errors import InvalidInput
from aloof.model.roles import Roles
from aloof.model.zones import WallClock, zone_table


def to_batch(table: Table, fields: Fields, config: StreamConfig, arrived: int) -> Batch:
    """`fields` are those that the stream already knows, and `arrived` is the time of a point that has none."""
    roles, needs = Roles(config), config.detector.needs()
    columns, new_fields, first_rows = _settled_columns(table, fields, roles)
    features: list[Column] = []
    time_columns: list[Column] = []
    travelling: list[Column] = []
    categories: dict[str, list[str | None]] = {}
    labels: dict[str, list[str | None]] = {}
    carried: dict[str, list[Cell]] = {}
    for column in columns:
        natural = (fields.get(column.key) or new_fields[column.key]).role
        role = roles.of(column.key, natural)
        if role == "feature":
            features.append(column)
            if roles.is_category(column.key, natural):
                read = graph_text if column.key in map(field_key, needs.graphs) else label_text
                categories[column.key] = table.convert(column.name, column.cells, read)
        elif role == "time":
            time_columns.append(column)
        elif role == "label" and roles.groups(column.key):
            labels[column.name] = table.convert(column.name, column.cells, label_text)
        elif natural == "id":
            carried["id"] = read_ids(table, column)
        elif "label" in (role, natural):
            carried[column.name] = table.convert(column.name, column.cells, label_text)
        else:
            travelling.append(column)

    clock = WallClock(zone_table(config.timezone), arrived)
    times, unused_times = read_times(table, time_columns, clock, new_fields.keys())
    values, notation = _read_features(table, [column for column in features if column.key not in categories])
    if categories:
        numbers = iter(values.T)
        values = np.empty((len(table), len(features)))
        for at, column in enumerate(features):
            values[:, at] = list(map(code_of, categories[column.key])) if column.key in categories else next(numbers)
    for column in travelling + unused_times:
        carried[column.name] = read_carried(table, column, notation)
    if len(table) and not features:
        _require_possible_feature(table, fields | new_fields, roles)
    if needs.in_every_point:
        _require_texts(table, categories, fields, config.detector)
    if config.features.missing == "refuse":
        _refuse_missing(table, features, values, fields, first_rows, roles)
    if carried:
        carried = {name: cells for name, cells in carried.items() if any(cell is not None for cell in cells)}
    entities, entity_of = _entities(labels, len(table))
    names = tuple([column.name for column in features])
    texts = {code_of(text): text for cells in categories.values() for text in dict.fromkeys(cells) if text is not None}
    return Batch(arrived, times, names, values, entities, entity_of, carried, new_fields, texts=texts)


def _settled_columns(table: Table, fields: Fields, roles: Roles) -> tuple[list[Column], Fields, dict[str, int]]:
    """The columns that have a role, by key and under their known names; the new fields; and the first row of each."""
    columns = []
    new_fields: Fields = {}
    first_rows: dict[str, int] = {}
    for key, column in table.columns.items():
        if known := fields.get(key):
            columns.append(column if known.name == column.name else Column(known.name, key, column.cells))
        elif settled := settle(table, column, roles):
            new_fields[key], first_rows[key] = settled
            if settled.since:
                column = Column(column.name, key, [*[None] * settled.since, *column.cells[settled.since :]])
            columns.append(column)
    if new_fields:
        check_size(0, len(fields) + len(new_fields))
    columns.sort(key=lambda column: column.key)
    return columns, new_fields, first_rows


def _read_features(table: Table, columns: list[Column]) -> tuple[Floats, Notation]:
    notation = notation_of(table.options.decimal, table.clues)
    blocks = [(column, start, cells) for column in columns for start, cells in column.blocks()]
    clean = [notation.read_clean(cells) for _, _, cells in blocks]
    if None in clean and notation.declared is None:
        # A comma anywhere can change what 1.234 means in a column that looked clean.
        note_commas((cells for (_, _, cells), read in zip(blocks, clean, strict=True) if read is None), table.clues)
        if (inferred := notation_of(None, table.clues)) != notation:
            notation = inferred
            clean = [notation.read_clean(cells) for _, _, cells in blocks]
    by_column = array("d")
    for (column, start, cells), numbers in zip(blocks, clean, strict=True):
        by_column.extend(numbers or table.convert(column.name, cells, notation.feature_value, start))
    # Adding 0 turns -0.0 into 0.0, as JSON parsers do with -0.
    values = np.add(np.ndarray((len(table), len(columns)), buffer=by_column, order="F"), 0.0, order="C")
    if np.count_nonzero(too_large := np.abs(values) > limits.MAGNITUDE):
        row, at = np.argwhere(too_large)[0].tolist()
        raise table.locate(out_of_range(columns[at].cells[row]), row, columns[at].name)
    return values, notation


def _require_possible_feature(table: Table, settled: Fields, roles: Roles) -> None:
    if any(key not in settled and roles.of(key, role_by_name(key) or "feature") == "feature" for key in table.columns):
        return
    found = ", ".join(map(excerpt, table.names[:5])) + (" and more" if len(table.names) > 5 else "")
    raise InvalidInput(
        f"There is nothing to score: no feature is among the fields ({found or 'none'}).",
        "A point needs a number, such as a cpu of 0.93. A field whose first value is text is a label: "
        "to score it, correct that value or list the field in features.include.",
    )


def _require_texts(table: Table, texts: dict[str, list[str | None]], fields: Fields, detector: DetectorConfig) -> None:
    """A field that the stream has never had is left to admission, which suspects its name."""
    for name in detector.needs().required:
        key = field_key(name)
        if None in (cells := texts.get(key, [None] * len(table) if key in fields or key in table.columns else [])):
            cause = f"The value is missing or empty, and {detector.name} needs it in every point."
            raise table.locate(InvalidInput(cause, "Give it, or leave the point out."), cells.index(None), name)


def _refuse_missing(
    table: Table, features: list[Column], values: Floats, fields: Fields, first_rows: dict[str, int], roles: Roles
) -> None:
    gaps = [
        (0, field.name)
        for key, field in fields.items()
        if len(table) and key not in table.columns and roles.of(key, field.role) == "feature"
    ]
    for column, is_gap in zip(features, np.isnan(values).T, strict=True):
        since = first_rows.get(column.key, 0)
        if is_gap[since:].any():
            gaps.append((since + int(is_gap[since:].argmax()), column.name))
    if gaps:
        remedy = "Give a value for every feature, or set features.missing to nearest."
        raise table.locate(InvalidInput("The value is missing, which this stream refuses.", remedy), *min(gaps))


def _entities(labels: dict[str, list[str | None]], rows: int) -> tuple[list[Labels], Slots]:
    if not labels:
        return [()] if rows else [], np.zeros(rows, np.int32)
    names = sorted(labels)
    slots: defaultdict[tuple[str | None, ...], int] = defaultdict(count().__next__)
    owners, entity_of = map(slots.__getitem__, zip(*(labels[name] for name in names), strict=True)), array("i")
    while len(entity_of) < rows:
        entity_of.extend(islice(owners, BLOCK_ROWS))
    entities = [tuple((name, text) for name, text in zip(names, texts, strict=True) if text) for texts in slots]
    return entities, np.array(entity_of, np.int32)
