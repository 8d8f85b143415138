"""What the log's controls do to a stream's entities."""

from typing import NamedTuple

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Labels, field_key
from aloof.model.controls import Allowance, selects
from aloof.model.incidents import Incident
from aloof.model.roles import Roles
from aloof.streams.entries import FeedbackEntry, ForgetEntry, ResetEntry


class Effects(NamedTuple):
    entities: list[Labels]
    changes: list[tuple[Incident, int]]
    """Incidents that opened or resolved, each with its entity's last seq."""
    removed: int = 0


def groups(roles: Roles, name: str) -> bool:
    return roles.of(key := field_key(name), "label") == "label" and roles.groups(key)


def configure(pipeline: Pipeline, config: Config) -> Effects:
    """An entity that a new grouping leaves behind gets no more points, which is no silence to report."""
    before, after = Roles(pipeline.config), Roles(config)
    labels_known = {key for key, field in pipeline.fields.items() if after.of(key, field.role) == "label"}
    added = {key for key in labels_known if groups(after, key) and not groups(before, key)}
    pipeline.configure(config)
    changes = []
    for labels, entity in pipeline.entities.items():
        keys = {field_key(name) for name, _ in labels}
        if not added <= keys or not all(groups(after, key) for key in keys):
            changes += entity.tracker.abandon(entity.seen - 1)
    return Effects(list(pipeline.entities), changes)


def fall_silent(pipeline: Pipeline, silent: list[Labels]) -> Effects:
    changes = []
    for labels in silent:
        entity = pipeline.entities[labels]
        changes += entity.tracker.fall_silent(entity.seen - 1, pipeline.mutes_of(labels))
    return Effects(silent, changes)


def end(pipeline: Pipeline, series: list[Labels]) -> Effects:
    ended = pipeline.awake([labels for labels in series if labels in pipeline.entities])
    changes = []
    for entity in ended:
        if (incident := entity.tracker.open_incident) and incident.outliers:
            # One failed scrape ends a series too. If it comes back with the fault, that has to be news again.
            entity.forget(lambda window, first=incident.first_seq: window.seqs >= first)  # type: ignore[misc]
        changes += entity.tracker.abandon(entity.seen - 1)
    return Effects([entity.labels for entity in ended], changes)


def reset(pipeline: Pipeline, entry: ResetEntry) -> Effects:
    chosen, changes, removed = selected(pipeline, entry.having), [], 0
    for entity in pipeline.awake(chosen):
        changes += entity.tracker.abandon(entity.seen - 1)
        removed += entity.members
        entity.reset()
    return Effects(chosen, changes, removed)


def forget(pipeline: Pipeline, entry: ForgetEntry) -> Effects:
    chosen = selected(pipeline, entry.having)
    removed = sum(
        entity.forget(lambda window: (entry.earliest <= window.times) & (window.times <= entry.latest))
        for entity in pipeline.awake(chosen)
    )
    return Effects(chosen, [], removed)


def take_feedback(pipeline: Pipeline, entry: FeedbackEntry) -> Effects:
    if entry.labels not in pipeline.entities:
        return Effects([], [])
    (entity,) = pipeline.awake([entry.labels])
    changes, removed, incident = [], 0, entity.tracker.open_incident
    for name, allowance in entry.allowances.items():
        held = entity.allowances.get(name, Allowance())
        entity.allowances[name] = held | allowance if entry.verdict == "normal" else held - allowance
    if entry.verdict == "fault":
        removed = entity.forget(lambda window: (entry.first_seq <= window.seqs) & (window.seqs <= entry.last_seq))
    elif incident and (
        incident.id == entry.incident
        or (not entry.incident and incident.outliers and incident.first_seq <= entry.first_seq <= incident.last_seq)
    ):
        changes = entity.tracker.accept(entity.seen - 1)
    # Whether a new level was right or wrong, the operator has dealt with it, and the next change is news.
    entity.tracker.forget_baselines(entry.first_seq, entry.last_seq)
    return Effects([entry.labels], changes, removed)


def selected(pipeline: Pipeline, having: Labels) -> list[Labels]:
    return [labels for labels in pipeline.entities if selects(having, labels)]
