"""Small labelled graphs, scored by what frequent subgraphs leave unexplained (after Noble and Cook, 2003)."""

from typing import Literal

from pydantic import Field

from aloof.engine.graphs.graph_scorer import GraphScorer
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.window import Window
from aloof.model.arrays import Floats
from aloof.model.config import FieldName, Needs, StreamConfig


class Substructure(Detector):
    """A point is a small graph, such as a trace. Has it an edge, or a combination of edges, that others lack?"""

    general = False

    name: Literal["substructure"]
    edges: FieldName = Field("edges", description="The field that holds the graph, as in `web>api, api>db`.")

    def needs(self) -> Needs:
        field = (self.edges,)
        return Needs(required=field, texts=field, graphs=field, pooled=True, in_every_point=True)

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        return GraphScorer(self.edges, config.alerting.threshold, window, state)
