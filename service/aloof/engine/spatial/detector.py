"""The settings that the spatial detectors share, and which features they make the position."""

from abc import abstractmethod
from collections.abc import Collection
from itertools import product
from typing import Literal

import numpy as np
from pydantic import Field

from aloof.engine.idle_scorer import IdleScorer
from aloof.engine.metrics.sphere import LATITUDES, LONGITUDES, require_latitudes
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.spatial.kernels import Score
from aloof.engine.spatial.network import Layout
from aloof.engine.spatial.scorer import SpatialScorer
from aloof.engine.window import Window
from aloof.model import limits
from aloof.model.arrays import Floats
from aloof.model.batch import Batch, field_key
from aloof.model.config import FieldName, Needs, StreamConfig
from aloof.model.errors import InvalidInput

USUAL_POSITIONS = [*product(LATITUDES, LONGITUDES), ("x", "y")]


def _says(key: str, words: Collection[str]) -> bool:
    """As `lat`, `gps_lat` and `position.latitude` do."""
    return any(word in words for word in key.replace(".", "_").split("_"))


class SpatialDetector(Detector):
    k: int = Field(8, ge=1, le=100, description="How many of the nearest sensors a reading is compared with.")
    position: list[FieldName] | None = Field(
        None, min_length=1, max_length=8, description="The coordinates. Default: lat and lon, or else x and y."
    )
    metric: Literal["euclidean", "haversine"] | None = Field(
        None, description="Between positions. Default: `haversine` if their names say latitude and longitude."
    )
    sensor: FieldName | None = Field(
        None, description="The field that names a sensor. Default: `sensor` if it is sent, or else its position does."
    )

    @abstractmethod
    def formula(self) -> Score: ...

    @property
    def _sensor_key(self) -> str:
        return field_key(self.sensor or "sensor")

    def needs(self) -> Needs:
        required = *(self.position or ()), *([self.sensor] if self.sensor else ())
        usual = () if self.position else (*LATITUDES, *LONGITUDES, "x", "y")
        return Needs(required, (*usual, self._sensor_key), texts=(self._sensor_key,), pooled=True)

    def check(self, config: StreamConfig) -> None:
        keys = [*map(field_key, self.position or ()), self._sensor_key]
        if len(set(keys)) < len(keys):
            raise ValueError("detector.position and detector.sensor name each field once")
        if self.metric == "haversine" and self.position and len(self.position) != 2:
            raise ValueError("the metric haversine takes a detector.position of two fields: latitude and longitude")
        if config.features.project or config.features.shingle > 1:
            raise ValueError(f"features.project and features.shingle would mix up the position that {self.name} needs")
        if config.window.size <= self.k:
            raise ValueError(f"{self.name} with k = {self.k} needs a window.size of at least {self.k + 1}")
        if config.window.size * self.k > limits.LINKS:
            raise ValueError(f"window.size times detector.k is at most {limits.LINKS:,}")

    def check_fields(self, keys: Collection[str]) -> None:
        if not (position := self._position_among(keys)):
            raise InvalidInput(
                f"{self.name} needs a position, and the points have neither lat and lon nor x and y.",
                'Name the coordinates in the config, as in "position": ["east", "north"].',
                field="detector.position",
            )
        if not set(keys) - {*position, self._sensor_key}:
            raise InvalidInput(
                f"{self.name} compares what sensors read, and the points have no number besides their position.",
                "Send a reading too. To find odd positions, use lof.",
                field="detector",
            )

    def check_values(self, batch: Batch) -> None:
        layout = self._layout(list(map(field_key, batch.features)))
        if layout.on_globe and len(layout.position):
            require_latitudes(batch, batch.features[layout.position[0]])

    def _position_among(self, keys: Collection[str]) -> list[str]:
        choices = [list(map(field_key, self.position))] if self.position else map(list, USUAL_POSITIONS)
        return next((choice for choice in choices if all(key in keys for key in choice)), [])

    def _layout(self, keys: list[str]) -> Layout:
        position, on_globe = self._position_among(keys), self.metric == "haversine"
        for pair in (position, position[::-1]) if len(position) == 2 and self.metric != "euclidean" else ():
            if _says(pair[0], LATITUDES) and _says(pair[1], LONGITUDES):
                position, on_globe = pair, True
        if on_globe and not self.position and position == ["x", "y"]:
            position.reverse()  # On a map, x is the longitude.
        readings = [at for at, key in enumerate(keys) if key not in (*position, self._sensor_key)]
        sensor = keys.index(self._sensor_key) if self._sensor_key in keys else -1
        return Layout(
            np.array(list(map(keys.index, position)), np.int64), on_globe, sensor, np.array(readings, np.int64)
        )

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        layout = self._layout(list(map(field_key, window.legend.features)))
        if not (len(layout.position) and len(layout.readings)):
            return IdleScorer(window, factors)
        return SpatialScorer(self.formula(), self.k, layout, config, window, factors, state)
