"""The shapes of what aloof answers. The OpenAPI pages are made from these."""

from typing import Any, Literal

from msgspec import Struct

from aloof.model.batch import Cell, Role

Status = Literal["warming_up", "scored"]


class WarmUp(Struct, gc=False):
    """Of the points that warm-up takes, how many have come."""

    seen: int
    needed: int


class Blame(Struct, gc=False):
    """A feature's part in a score."""

    name: str
    value: float | None
    expected: float
    low: float
    high: float
    share: float


class Neighbour(Struct):
    """One of the nearest points in the window."""

    seq: int
    values: dict[str, float]


class Explanation(Struct):
    """The features most to blame, sorted by share, and the nearest points."""

    features: list[Blame]
    neighbours: list[Neighbour]


class Verdict(Struct, omit_defaults=True, gc=False):
    """`score` is the detector's own number, and null only while undefined. A `severity` of 1 is the threshold."""

    seq: int
    status: Status
    score: float | None
    severity: float | None
    outlier: bool
    alert: bool


class Result(Verdict, omit_defaults=True, gc=False):
    """The verdict on one point. `missing` names features that it lacked, and `warming` those that do not count yet."""

    id: Cell = None
    labels: dict[str, str] | None = None
    warmup: WarmUp | None = None
    missing: list[str] | None = None
    warming: list[str] | None = None
    explanation: Explanation | None = None


class Results(Struct):
    """One result a point, in order."""

    results: list[Result]


class Expectation(Struct, gc=False):
    """The value expected of a feature, and its usual range."""

    value: float
    low: float
    high: float


class PastPoint(Verdict, kw_only=True, omit_defaults=True, gc=False):
    """A point with the verdict that it got. `fields` holds what it carried besides its features."""

    time: str
    id: Cell = None
    labels: dict[str, str] | None = None
    values: dict[str, float | None]
    expected: dict[str, Expectation]
    fields: dict[str, Cell] | None = None


class History(Struct):
    """Entity by entity, in order of arrival. If `next` is not null, pass it as `after` for more."""

    results: list[PastPoint]
    next: str | None


class RankedPoint(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A member of the window, scored against the others."""

    seq: int
    score: float | None
    time: str
    id: Cell = None
    labels: dict[str, str] | None = None
    values: dict[str, float]
    fields: dict[str, Cell] | None = None


class Ranked(Struct):
    """Strangest first."""

    results: list[RankedPoint]


class StreamWarmUp(Struct):
    """Summed over the entities. `progress` runs from 0 to 1."""

    seen: int
    needed: int
    progress: float


class StreamInfo(Struct):
    """`seen` counts the points accepted, and `members` those now in a window, over all entities."""

    name: str
    status: Literal["warming_up", "ready"]
    seen: int
    entities: int
    members: int
    warmup: StreamWarmUp
    features: list[str]
    fields: dict[str, Role]
    config: dict[str, Any]


class StreamList(Struct):
    """By name."""

    streams: list[StreamInfo]


class CloudEvent(Struct):
    """CloudEvents 1.0. `time` is the point's own."""

    specversion: str
    id: str
    source: str
    type: str
    time: str
    datacontenttype: str
    data: dict[str, Any]


class EventList(Struct):
    """In the order written. `missed` counts events after the cursor that left retention before they were read."""

    events: list[CloudEvent]
    next: str
    missed: int


class Problem(Struct, omit_defaults=True):
    """RFC 9457. Rows count from 0 and lines from 1."""

    type: str
    title: str
    status: int
    detail: str
    remedy: str
    row: int | None = None
    line: int | None = None
    field: str | None = None
