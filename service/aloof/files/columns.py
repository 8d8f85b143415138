"""What became of each column of a file, and why."""

from aloof.engine.counters import Counters
from aloof.files.recording import Recording
from aloof.formats.cells import excerpt
from aloof.formats.sorting import role_by_name
from aloof.model.batch import KnownField, field_key
from aloof.model.config import StreamConfig
from aloof.model.errors import InvalidInput
from aloof.model.roles import Roles

_MOST_NAMED = 12


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _require_columns(recording: Recording, names: list[str]) -> None:
    for name in names:
        if field_key(name) not in recording.names:
            raise InvalidInput(
                f"There is no column {excerpt(name)}.", f"The columns are {listed(list(recording.names.values()))}."
            )


def describe_columns(recording: Recording, config: StreamConfig, truth: str | None = None) -> list[str]:
    """Lines for a person. `truth` is the column of true labels. A setting that names no column is refused."""
    features, roles = config.features, Roles(config)
    _require_columns(recording, [*(features.include or []), *(config.group_by or []), *filter(None, [features.time])])
    travels = {name for batch in recording.batches for name in batch.carried}
    counters = list(Counters(config, {}).among(tuple(recording.features())))
    uses: dict[str, list[str]] = {"Features": [], "Counters, scored as rates": counters, "Time": [], "Entities by": []}
    for key, name in recording.names.items():
        if truth and key == field_key(truth):
            use = "True labels"
        elif known := recording.fields.get(key):
            use = _use(key, known, roles, known.name in travels)
        else:
            use = "Left out (no values)"
        uses.setdefault(use, []).append(name)
    if config.kind == "series" and not uses["Time"]:
        uses["Time"] = ["none, so rows are taken in order (--time names a column)"]
    least = config.alerting.min_deviation
    with_least = least if isinstance(least, dict) else {}
    uses["Not in the file"] = [
        name
        for name in (*features.exclude, *features.weights, *(features.counters or []), *with_least)
        if field_key(name) not in recording.names
    ]
    return [*recording.notes, *(f"{use}: {listed(names)}" for use, names in uses.items() if names)]


def _use(key: str, known: KnownField, roles: Roles, travels: bool) -> str:
    role = roles.of(key, known.role)
    if role == "feature":
        return "Features"
    if role == "label" and roles.groups(key):
        return "Entities by"
    if role == "time":
        return "Left out (another column holds the time)" if travels else "Time"
    if roles.chosen(key):
        reason = "excluded"
    elif known.role == "feature":
        reason = "not included"
    elif known.role == "time":
        reason = "another column holds the time"
    elif known.role == "carried":
        reason = "an index with no name" if key.startswith("unnamed") else "named like ground truth"
    else:
        reason = "an id" if role_by_name(key) else "text"
    return f"Left out ({reason})"
