"""The settings that neighbour detectors share."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator, Field

from aloof.engine.distances import METRICS
from aloof.engine.metrics.plugins import plugin_named
from aloof.engine.metrics.spaces import TEXT_METRICS
from aloof.engine.metrics.sphere import LATITUDES, LONGITUDES, coordinates, require_latitudes
from aloof.engine.neighbours.formula import Formula
from aloof.engine.neighbours.scorer import NeighbourScorer
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.window import Window
from aloof.model import limits
from aloof.model.arrays import Floats
from aloof.model.batch import Batch, field_key
from aloof.model.config import FieldName, Needs, StreamConfig
from aloof.model.errors import InvalidInput

MINKOWSKI_METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski")


def _known(metric: str) -> str:
    if metric not in METRICS:
        plugin_named(metric)
    return metric


Metric = Annotated[
    str, Field(max_length=64, description=f"{', '.join(METRICS)}, or the name of a plug-in."), AfterValidator(_known)
]


class DistanceDetector(Detector):
    metric: Metric = "euclidean"
    p: float | None = Field(None, gt=0, description="The power of the `minkowski` metric. Default: 2.")
    position: Annotated[list[FieldName], Field(min_length=2, max_length=2)] | None = Field(
        None, description="The latitude and the longitude of the `haversine` metric, if their names are not usual ones."
    )

    @abstractmethod
    def formula(self, features: int, window: int) -> Formula: ...

    def needs(self) -> Needs:
        if self.metric != "haversine":
            return Needs(any_text=self.metric in TEXT_METRICS)
        return Needs(required=tuple(self.position)) if self.position else Needs(optional=LATITUDES + LONGITUDES)

    def wraps_angles(self) -> bool:
        return self.metric in (*MINKOWSKI_METRICS, "gower")

    def require_geometry(self, measured: str) -> None:
        if self.metric in TEXT_METRICS or self.metric not in METRICS:
            raise ValueError(f"{self.name} measures {measured}, and the metric {self.metric} has none. Use lof or knn")

    def check_fields(self, keys: Collection[str]) -> None:
        if self.metric == "haversine" and None in coordinates(keys, self.position):
            raise InvalidInput(
                "The metric haversine needs a latitude and a longitude, and the points do not have both.",
                "Send them as lat and lon, or name their fields in detector.position.",
                field="detector.position",
            )

    def check_values(self, batch: Batch) -> None:
        if self.metric == "haversine":
            require_latitudes(batch, coordinates(batch.features, self.position)[0])

    def check(self, config: StreamConfig) -> None:
        if self.position and self.metric != "haversine":
            raise ValueError(f"detector.position belongs to the metric haversine, and this metric is {self.metric}")
        if self.position and len(set(map(field_key, self.position))) < 2:
            raise ValueError("detector.position names two different fields: the latitude, then the longitude")
        if (config.features.project or config.features.shingle > 1) and self.metric == "haversine":
            raise ValueError("a projection or a shingle would mix up the latitude and the longitude")
        size = config.window.size
        formula = self.formula(limits.FIELDS, size)
        if self.p is not None and self.metric != "minkowski":
            raise ValueError(f"detector.p belongs to the metric minkowski, and this metric is {self.metric}")
        if size < formula.least_members:
            raise ValueError(
                f"{self.name} with k = {formula.k} needs a window.size of at least {formula.least_members}"
            )
        if size * (formula.candidates or formula.k) > limits.LINKS:
            setting = "candidates" if formula.candidates else "k"
            raise ValueError(f"window.size times detector.{setting} is at most {limits.LINKS:,}")

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        formula = self.formula(len(factors), config.window.size)
        return self.scorer_of(formula, config, window, factors, state)

    def scorer_of(
        self, formula: Formula, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None
    ) -> NeighbourScorer:
        """Any formula, over this detector's metric."""
        return NeighbourScorer(formula, self.metric, self.p or 2.0, config, window, factors, state, self.position)


class NeighbourDetector(DistanceDetector):
    k: int = Field(20, ge=1, le=limits.NEIGHBOURS, description="How many neighbours a point is compared with.")
