"""The shape in which diagnostics are shown. The client loads this, so it imports no engine."""

from typing import Any, Literal

from msgspec import Struct


class Duplicates(Struct):
    """`share` is that of the members which repeat an earlier one. `most_copies` counts the commonest point."""

    share: float
    most_copies: int


class Dimension(Struct):
    """`intrinsic` is estimated from neighbours. `linear` counts the principal components with 95% of the variance.

    It is null if that takes more than 128.
    """

    intrinsic: float
    linear: int | None


class Cluster(Struct):
    """`radius` is its members' median distance from its centre, with that of the widest cluster as 1."""

    share: float
    radius: float


class Clusters(Struct):
    """`separation` is that of the nearest two: their centres' distance over the sum of their spreads along it."""

    count: int
    separation: float | None
    groups: list[Cluster]


class FeatureShare(Struct):
    """A feature's share of the squared distance between members."""

    name: str
    share: float


class Advice(Struct):
    """`patch`, if any, is a body for PATCH /v1/streams/{name}."""

    topic: Literal["data", "detector", "k", "metric", "scale", "features"]
    action: Literal["keep", "consider", "change"]
    text: str
    reason: str
    patch: dict[str, Any] | None = None


class Diagnostics(Struct):
    """Of the fullest window among `entities` that match. A measure is null if there is too little data for it."""

    labels: dict[str, str]
    entities: int
    members: int
    sampled: int
    features: int
    duplicates: Duplicates | None = None
    constant_features: list[str] | None = None
    irrelevant_features: list[str] | None = None
    heaviest_feature: FeatureShare | None = None
    relative_contrast: dict[str, float | None] | None = None
    dimension: Dimension | None = None
    clusters: Clusters | None = None
    advice: list[Advice] = []


def rounded(value: float) -> float:
    """These are estimates, and their last digits would differ between machines."""
    return float(f"{value:.4g}")
