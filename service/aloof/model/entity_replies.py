"""The shapes in which entities are shown, and their history is acknowledged."""

from msgspec import Struct

from aloof.model.replies import IncidentInfo, PastPoint, Status, WarmUp


class EntityInfo(Struct):
    """`latest` is its newest point, null if the stream keeps no history. `incident` is the open one, if any."""

    id: str
    labels: dict[str, str]
    status: Status
    seen: int
    members: int
    warmup: WarmUp
    latest: PastPoint | None
    incident: IncidentInfo | None


class EntityList(Struct):
    """Worst first. `total` counts all that match. If `next` is not null, pass it as `after` for more."""

    entities: list[EntityInfo]
    total: int
    next: str | None


class SamplesLoaded(Struct):
    """`skipped` counts the other samples, by reason."""

    accepted: int
    skipped: dict[str, int]
