"""OddBall (Akoglu, McGlohon and Faloutsos, 2010) on a sliding window of edges."""

from typing import Literal

from pydantic import Field

from aloof.engine.graphs.edge_scorer import EdgeScorer
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.window import Window
from aloof.model.arrays import Floats
from aloof.model.batch import field_key
from aloof.model.config import FieldName, Needs, StreamConfig


class OddBall(Detector):
    """A point is an edge. Is either of its ends a near-star or a near-clique, or is it a heavy edge?"""

    general = False

    name: Literal["oddball"]
    source: FieldName = Field("source", description="The field that names the node where an edge starts.")
    target: FieldName = Field("target", description="The field that names the node where it ends.")
    weight: FieldName = Field("weight", description="The field that holds its weight. An edge with none weighs 1.")

    def needs(self) -> Needs:
        ends = self.source, self.target
        return Needs(required=ends, optional=(self.weight,), texts=ends, pooled=True, in_every_point=True)

    def check(self, config: StreamConfig) -> None:
        if len(set(map(field_key, (self.source, self.target, self.weight)))) < 3:
            raise ValueError("detector.source, detector.target and detector.weight name three different fields")

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        return EdgeScorer((self.source, self.target, self.weight), config.alerting.threshold, window, state)
