"""A stream's settings. The engine narrows `detector` to the detectors that it has."""

import re
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, WrapValidator, model_validator

from aloof.model import limits
from aloof.model.batch import field_key
from aloof.model.times import DAY, DURATION_PATTERN, duration
from aloof.model.zones import zone_names


def _check_duration(text: str) -> str:
    if not re.fullmatch(DURATION_PATTERN, text) or not 0 < duration(text) <= 36_500 * DAY:
        raise ValueError("a duration is above 0, at most 100 years, and written like 90s, 15m, 1h30m or 7d")
    return text


def _check_zone(name: str) -> str:
    if name not in zone_names():
        raise ValueError("a time zone is an IANA name in its own letter case, such as UTC or Europe/Berlin")
    return name


def either(forms: str) -> WrapValidator:
    """One message for a setting that has several forms, in place of one about each."""

    def check(value: object, validate: Callable[[object], object]) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"Input should be {forms}") from None

    return WrapValidator(check)


Duration = Annotated[str, Field(max_length=64, examples=["24h"]), AfterValidator(_check_duration)]
FieldName = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
FieldNames = Annotated[list[FieldName], Field(max_length=limits.FIELDS)]
Scale = Literal["auto", "none", "range", "standard", "robust"]
Amount = Annotated[float, Field(ge=0, le=limits.MAGNITUDE)]
Amounts = Annotated[
    Amount | Annotated[dict[FieldName, Amount], Field(max_length=limits.FIELDS)],
    either('a number of 0 or more, or such numbers by feature, as in {"cpu": 0.1}'),
]
Angles = Annotated[
    FieldNames | Annotated[dict[FieldName, Annotated[float, Field(ge=1e-9, le=1e15)]], Field(max_length=limits.FIELDS)],
    either('a list of features in degrees, or their periods above 0, as in {"hour": 24}'),
]
OpenAfter = Annotated[
    Annotated[int, Field(ge=1, le=10**9)] | Duration, either("a count of 1 or more, or a duration such as 5m")
]
ResolveAfter = Annotated[
    Annotated[int, Field(ge=0, le=10**9)] | Duration, either("a count of 0 or more, or a duration such as 5m")
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class WindowConfig(Section):
    size: int = Field(4096, ge=2, le=limits.WINDOW_SIZE, description="The most points that an entity remembers.")
    age: Duration | None = Field(None, description="Points this much older than the newest one leave the window.")


class Needs(NamedTuple):
    """What a detector asks of a stream's fields."""

    required: tuple[str, ...] = ()
    """It cannot score without these."""
    optional: tuple[str, ...] = ()
    """These too are features, whatever their names."""
    texts: tuple[str, ...] = ()
    """Those of both that are read as text."""
    any_text: bool = False
    """Whether other text is a feature too."""
    pooled: bool = False
    """Whether all points are one entity unless `group_by` says otherwise, even in a series."""
    graphs: tuple[str, ...] = ()
    """Those of the texts that each hold a small graph."""
    in_every_point: bool = False
    """Whether a point that lacks a required field is refused."""


class DetectorConfig(Section):
    name: str

    def needs(self) -> Needs:
        return Needs()


class ProjectionConfig(Section):
    method: Literal["pca", "random"] = "pca"
    dimensions: int | None = Field(
        None,
        ge=1,
        le=limits.FIELDS,
        description="How many are left. By default `pca` keeps 95% of the variance.",
    )
    error: float | None = Field(
        None, ge=0.01, lt=1, description="For `random`, in place of `dimensions`: how far squared distances may be off."
    )

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.method == "pca" and self.error:
            raise ValueError("error belongs to the method random")
        if self.method == "random" and (self.error is None) == (self.dimensions is None):
            raise ValueError("a random projection takes either dimensions or error")
        return self


class FeaturesConfig(Section):
    scale: Scale = Field("auto", description="How features are brought to one size. It follows the window.")
    include: FieldNames | None = Field(None, description="Only these fields are features. Default: every number.")
    exclude: FieldNames = Field([], description="These fields only travel with the point.")
    time: FieldName | None = Field(None, description="The field that holds the time, if its name is not a usual one.")
    weights: dict[FieldName, Annotated[float, Field(ge=1e-9, le=1e9)]] = Field(
        {}, max_length=limits.FIELDS, description="Factors on features after scaling. Default: 1."
    )
    shingle: int = Field(1, ge=1, le=512, description="Score this many latest values together, to find odd shapes.")
    project: ProjectionConfig | None = Field(None, description="Reduces the scaled features to fewer dimensions.")
    categorical: FieldNames = Field(
        [], description="Under a metric that compares text: numbers and ids that are to be compared as text too."
    )
    angles: Angles = Field([], description="Features that wrap round: a list of those in degrees, or periods by name.")
    missing: Literal["nearest", "refuse"] = Field(
        "nearest", description="Take a missing value from the nearest point in the window, or refuse the request."
    )
    counters: FieldNames | None = Field(
        None, description="Features that are scored as rates per second. Default: in a series, names ending in _total."
    )

    @property
    def periods(self) -> dict[str, float]:
        return self.angles if isinstance(self.angles, dict) else dict.fromkeys(self.angles, 360.0)


class AlertingConfig(Section):
    sensitivity: float = Field(
        1.0, ge=0.01, le=100, description="Multiplies severity: at 2, a point half as strange is an outlier."
    )
    threshold: float | None = Field(
        None, ge=1e-100, le=1e100, description="A fixed score at which severity is 1. Default: learnt from the stream."
    )
    direction: Literal["both", "rises", "falls"] = Field("both", description="Which way a feature has to go to count.")
    min_deviation: Amounts = Field(
        0.0, description="How far from what was expected a feature has to be, in its own unit. For all, or by feature."
    )
    open_after: OpenAfter = Field(1, description="How many outliers open an incident, or how long they have to go on.")
    resolve_after: ResolveAfter | None = Field(
        None, description="How many points, or how long, without an outlier end an incident. Default: by `kind`."
    )
    stale_after: Duration | None = Field(None, description="A silence this long is an incident. Default: none is.")


class HistoryConfig(Section):
    size: int = Field(20_000, ge=0, le=10_000_000, description="Points of each entity kept with their verdicts.")


class StreamConfig(Section):
    kind: Literal["series", "records"] = Field(
        "series", description="`series`: points follow each other in time. `records`: independent rows."
    )
    timezone: Annotated[str, AfterValidator(_check_zone)] = Field(
        "UTC", description="An IANA name. It sets the time of day, and the meaning of a time that states no offset."
    )
    window: WindowConfig = WindowConfig()
    detector: DetectorConfig = DetectorConfig(name="auto")
    features: FeaturesConfig = FeaturesConfig()
    learn: Literal["all", "inliers", "none"] = Field("all", description="Which points enter the window.")
    group_by: FieldNames | None = Field(
        None, description="The labels that tell entities apart. Default: all for `series`, none for `records`."
    )
    alerting: AlertingConfig = AlertingConfig()
    history: HistoryConfig = HistoryConfig()
    max_entities: int = Field(
        20_000, ge=1, le=limits.ENTITIES, description="Points of further entities are refused. Each takes about 100 KB."
    )
    shards: int = Field(
        1, ge=1, le=limits.SHARDS, description="How many replicas can share the scoring of telemetry. It cannot change."
    )
    expire_after: Duration | None = Field(
        None, description="An entity that has had no point for this long is deleted. Default: never."
    )

    @property
    def labels_group(self) -> bool:
        """Whether every label tells entities apart."""
        return self.group_by is None and self.kind == "series" and not self.detector.needs().pooled

    @model_validator(mode="after")
    def _features_suit_detector(self) -> Self:
        needs = self.detector.needs()
        if self.features.categorical and not needs.any_text:
            raise ValueError("features.categorical needs a detector.metric that compares text, such as gower")
        step = "project" if self.features.project else "shingle" if self.features.shingle > 1 else None
        if step and (needs.required or needs.any_text):
            raise ValueError(f"features.{step} would mix up the fields that {self.detector.name} reads as it is set")
        return self

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        named_in: dict[str, str] = {}
        needs = self.detector.needs()
        scored = [*(self.features.include or []), *self.features.categorical, *needs.required, *needs.optional]
        for setting, names in (
            ("features.include" if self.features.include else "the features", scored),
            ("features.exclude", self.features.exclude),
            ("features.time", [self.features.time] if self.features.time else []),
            ("group_by", self.group_by or []),
        ):
            for name in names:
                if (other := named_in.setdefault(field_key(name), setting)) != setting:
                    raise ValueError(f"{name!r} is in both {other} and {setting}, and a field has one role")
        return self
