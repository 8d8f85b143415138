"""The shapes of what aloof answers. The OpenAPI pages are made from these."""

from typing import Any, Literal

from msgspec import Struct

from aloof.model.batch import Cell, Role

Status = Literal["warming_up", "scored"]
Rule = Literal["direction", "min_deviation", "muted", "feedback"]
Cause = Literal["outliers", "silence"]
Ending = Literal["recovered", "new_baseline", "stale"]
Judgement = Literal["normal", "fault"]


class WarmUp(Struct, gc=False):
    """Of the points that warm-up takes, how many have come."""

    seen: int
    needed: int


class Blame(Struct, gc=False):
    """A feature's part in a score. For a counter, the numbers are rates per second. Text has no range."""

    name: str
    value: float | str | None
    expected: float | str | None
    low: float | None
    high: float | None
    share: float


class Neighbour(Struct):
    """One of the nearest points in the window."""

    seq: int
    values: dict[str, float | str]


class Vote(Struct, gc=False):
    """What one member of an ensemble made of a point. `counted` is false if greedy selection left it out."""

    detector: str
    score: float | None
    normalised: float | None
    severity: float | None
    counted: bool


class Explanation(Struct, omit_defaults=True):
    """The features most to blame, sorted by share, the nearest points, and a line for people.

    A detector that is a statistical test adds its `p_value`, which allows for the number of features.
    """

    features: list[Blame]
    neighbours: list[Neighbour]
    summary: str
    p_value: float | None = None
    node: str | None = None
    pattern: Literal["near-star", "near-clique", "heavy edge"] | None = None
    edges: list[str] | None = None
    votes: list[Vote] | None = None
    period: str | None = None


class Verdict(Struct, omit_defaults=True, gc=False):
    """`score` is the detector's own number, and null only while undefined. A `severity` of 1 is the threshold.

    `rule` names what kept the point from being an outlier.
    """

    seq: int
    status: Status
    score: float | None
    severity: float | None
    outlier: bool
    alert: bool
    rule: Rule | None = None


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
    values: dict[str, float | str | None]
    rates: dict[str, float | None] | None = None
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
    values: dict[str, float | str]
    fields: dict[str, Cell] | None = None


class Ranked(Struct):
    """Strangest first."""

    results: list[RankedPoint]


class IncidentInfo(Struct, kw_only=True):
    """`began` and `latest` are the times of its first and last outliers, and `explanation` is of the strangest.

    `returned` is when the level left a new baseline and went back.
    """

    id: str
    stream: str | None
    labels: dict[str, str]
    status: Literal["open", "resolved"]
    cause: Cause
    summary: str
    began: str
    latest: str
    ended: str | None
    ending: Ending | None
    returned: str | None
    feedback: Judgement | None
    outliers: int
    first_seq: int
    last_seq: int
    peak_seq: int | None
    peak_severity: float | None
    explanation: Explanation | None


class IncidentList(Struct):
    """Newest first. If `next` is not null, pass it as `after` for more."""

    incidents: list[IncidentInfo]
    next: str | None


class MuteInfo(Struct, rename={"start": "from", "end": "to"}):
    """It covers the entities that have all its labels."""

    id: str
    labels: dict[str, str]
    start: str
    end: str
    comment: str | None


class StreamWarmUp(Struct):
    """Summed over the entities. `progress` runs from 0 to 1."""

    seen: int
    needed: int
    progress: float


class StreamInfo(Struct):
    """`seen` counts the points accepted, and `members` those now in a window, over all entities.

    `last_incident` is when the newest one began.
    """

    name: str
    status: Literal["warming_up", "ready"]
    seen: int
    entities: int
    members: int
    warmup: StreamWarmUp
    open_incidents: int
    last_incident: str | None
    mutes: list[MuteInfo]
    features: list[str]
    fields: dict[str, Role]
    config: dict[str, Any]


class StreamList(Struct):
    """By name."""

    streams: list[StreamInfo]


class Backfilled(Struct):
    """The points accepted and the outliers among them, and how far the stream has now warmed up."""

    accepted: int
    outliers: int
    status: Literal["warming_up", "ready"]
    warmup: StreamWarmUp


class Effect(Struct):
    """The entities that a control reached, the points that it took out of their windows, and the incidents it ended."""

    entities: int
    removed: int
    resolved: list[str]


class MuteList(Struct):
    """All of the stream's mutes, by start."""

    mutes: list[MuteInfo]


class Replay(Struct, omit_defaults=True):
    """`opened` counts all incidents, and `incidents` lists the newest."""

    outliers: int
    held_back: int
    opened: int
    incidents: list[IncidentInfo]
    results: list[PastPoint] | None = None


class Preview(Struct):
    """The same points replayed from an empty window under the present config, and under the proposed `config`."""

    source: Literal["history", "window"]
    points: int
    present: Replay
    proposed: Replay
    config: dict[str, Any]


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
