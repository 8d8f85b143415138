"""Shortcuts for a request of one ordinary point, on which working by columns costs more than scoring.

Each returns None for anything unusual, which `read_table`, `to_batch` and `results_of` then deal with.
"""

from math import isnan
from typing import NamedTuple

import msgspec
import numpy as np
from jiter import from_json

from aloof.formats.batches import to_batch
from aloof.formats.carried import read_ids
from aloof.formats.cells import label_text
from aloof.formats.table import ReadOptions, Table
from aloof.formats.time_columns import read_times
from aloof.formats.times import read_time
from aloof.model.arrays import Ints
from aloof.model.batch import Batch, Cell, Fields
from aloof.model.config import StreamConfig
from aloof.model.errors import AloofError
from aloof.model.limits import FIELDS, MAGNITUDE
from aloof.model.replies import Result, Results
from aloof.model.roles import Roles
from aloof.model.verdicts import SCORED, Verdicts
from aloof.model.zones import WallClock, zone_table

PLANS = 16
"""The sets of fields that one stream keeps a plan for."""
_FIRST = np.zeros(1, np.int32)


def flat_object(body: bytes, media_type: str, options: ReadOptions) -> Table | None:
    """A short JSON object with no list or object in it, which is within every limit on size and depth."""
    if media_type != "application/json" or len(body) > 2 * FIELDS or body.rfind(b"{") != 0 or b"[" in body:
        return None
    try:
        point = from_json(body, catch_duplicate_keys=True)
    except ValueError:
        return None
    return Table(list(point), [[cell] for cell in point.values()], 1, options)


class Plan(NamedTuple):
    """Where each part of a point is, by field key."""

    names: tuple[str, ...]
    features: list[str]
    labels: list[tuple[str, str]]
    """Each with its name first."""
    times: list[str]
    carried: list[tuple[str, str]]
    """Ids and labels that only travel, likewise."""


class PointReader:
    """Make a new one when the stream's fields or its config change."""

    def __init__(self, fields: Fields, config: StreamConfig) -> None:
        self._fields, self._config, self._zone = fields, config, zone_table(config.timezone)
        self._plans: dict[tuple[str, ...], Plan | None] = {}

    def to_batch(self, table: Table, arrived: int) -> Batch:
        """As `to_batch` does. Once that has taken a point, others with the same fields follow its plan."""
        if len(table) != 1:
            return to_batch(table, self._fields, self._config, arrived)
        keys = tuple(table.columns)
        if (plan := self._plans.get(keys)) and (batch := self._follow(plan, table, arrived)) is not None:
            return batch
        batch = to_batch(table, self._fields, self._config, arrived)
        if keys not in self._plans and all(key in self._fields for key in keys):
            if len(self._plans) == PLANS:
                self._plans.popitem()
            self._plans[keys] = self._plan(sorted(keys))
        return batch

    def _plan(self, keys: list[str]) -> Plan | None:
        roles, fields, plan = Roles(self._config), self._fields, Plan((), [], [], [], [])
        for key in keys:
            role = roles.of(key, natural := fields[key].role)
            if role == "feature" and not roles.is_category(key, natural):
                plan.features.append(key)
            elif role == "label" and roles.groups(key):
                plan.labels.append((fields[key].name, key))
            elif role == "time":
                plan.times.append(key)
            elif role != "feature" and (natural == "id" or "label" in (role, natural)):
                plan.carried.append(("id" if natural == "id" else fields[key].name, key))
            else:
                return None
        plan.labels.sort()
        return plan._replace(names=tuple(fields[key].name for key in plan.features)) if len(plan.times) < 2 else None

    def _follow(self, plan: Plan, table: Table, arrived: int) -> Batch | None:
        columns, values = table.columns, []
        for key in plan.features:
            cell = columns[key].cells[0]
            if type(cell) not in (float, int) or not abs(cell) <= MAGNITUDE:
                return None
            values.append(cell + 0.0)
        try:
            times = self._times(table, plan, arrived)
            labels = [(name, text) for name, key in plan.labels if (text := label_text(columns[key].cells[0]))]
            carried: dict[str, list[Cell]] = {}
            for name, key in plan.carried:
                cells = read_ids(table, columns[key]) if key == "id" else [label_text(columns[key].cells[0])]
                if cells != [None]:
                    carried[name] = list(cells)
        except AloofError:
            return None
        return Batch(arrived, times, plan.names, np.array([values]), [tuple(labels)], _FIRST.copy(), carried, {})

    def _times(self, table: Table, plan: Plan, arrived: int) -> Ints:
        if not plan.times:
            return np.array([arrived])
        column, clock = table.columns[plan.times[0]], WallClock(self._zone, arrived)
        if type(cell := column.cells[0]) is int and column.key != "date":
            return np.array([read_time(cell, None, clock)])
        return read_times(table, [column], clock, ())[0]


def quiet_reply(batch: Batch, part: Verdicts) -> bytes | None:
    """To a complete point that is scored, and brings no event."""
    findings = part.findings
    if len(batch.times) != 1 or findings.flags.item() != SCORED or part.incidents or part.unused or batch.explain:
        return None
    if any(map(isnan, part.values.tolist()[0])):
        return None
    result = Result(part.seqs.item(), "scored", findings.score.item(), findings.severity.item(), False, False, None)
    result.labels, result.id = dict(part.labels) or None, batch.carried.get("id", (None,))[0]
    return msgspec.json.encode(Results([result]))
