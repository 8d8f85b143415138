"""Distance to the nearest centre of k-means (Lloyd, 1982)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from aloof.engine.fitted.detector import FittedDetector, Seed
from aloof.engine.fitted.method import Method, Model, Sample
from aloof.engine.jit import formula
from aloof.engine.threads import one_thread
from aloof.model import limits
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig, either

MOST_WORK = 2**15
"""Features times centres times starts."""

Value = Annotated[float, Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)]
Start = Annotated[
    Literal["k-means++", "random"] | list[Annotated[list[Value], Field(min_length=1, max_length=limits.FIELDS)]],
    either('"k-means++", "random", or a list of centres, each a list of numbers'),
]


@formula
def score(model: Model, point: Floats, expected: Floats, scratch: Floats) -> float:
    centres, nearest, least = model.table, 0, np.inf
    for at in range(len(centres)):
        squares = 0.0
        for feature in range(len(point)):
            squares += (point[feature] - centres[at, feature]) ** 2
        nearest, least = at if squares < least else nearest, min(least, squares)
    for feature in range(len(point)):
        expected[feature] = centres[nearest, feature]
    return float(np.sqrt(least))


class KMeans(FittedDetector):
    """How far is a point from the nearest cluster's centre?"""

    name: Literal["kmeans"]
    n_clusters: int = Field(8, ge=1, le=256, description="How many centres are fitted.")
    init: Start = Field(
        "k-means++",
        description="Where the centres start. A list is in the features' own units and the stream's order, and "
        "serves while the stream has that many features.",
    )
    n_init: int = Field(1, ge=1, le=20, description="How many starts are tried, unless `init` is a list.")
    max_iter: int = Field(300, ge=1, le=1000, description="The most rounds of one start.")
    tol: float = Field(1e-4, ge=0, le=1, description="Centres that move less, against the variance, have settled.")
    random_state: Seed = 0
    min_cluster: float = Field(
        0.1,
        ge=0,
        le=1,
        description="A centre does not count if it has one point, or less than this share of an average cluster. "
        "That keeps outliers from having their own. With 0, all count.",
    )

    def method(self) -> Method:
        return Method(self._fit, score, most_rows=16_384, expects=True)

    def most_features(self) -> int:
        if isinstance(self.init, list):
            return len(self.init[0])
        return min(limits.FIELDS, MOST_WORK // (self.n_clusters * self.n_init))

    def check(self, config: StreamConfig) -> None:
        if config.window.size < self.n_clusters:
            raise ValueError(f"kmeans with n_clusters = {self.n_clusters} needs a window.size of at least that")
        if isinstance(self.init, list) and (len(self.init) != self.n_clusters or len(set(map(len, self.init))) > 1):
            raise ValueError(f"detector.init needs n_clusters = {self.n_clusters} centres, all of the same length")

    def _fit(self, sample: Sample) -> Model:
        from sklearn import cluster

        rows, clusters = sample.rows, self.n_clusters
        if len(np.unique(rows[:, 0])) < clusters:  # One feature is much quicker to count.
            clusters = min(clusters, len(np.unique(rows, axis=0)))
        settings = self.model_dump(include={"init", "n_init", "max_iter", "tol", "random_state"})
        if isinstance(self.init, list):
            starts = np.array(self.init[:clusters])
            settings |= {"init": "k-means++", "n_init": 1}
            if starts.shape[1] == rows.shape[1]:
                settings["init"] = ((starts - sample.centres) * sample.weights).clip(-1e150, 1e150)
        with one_thread("sklearn"):
            fitted = cluster.KMeans(clusters, **settings).fit(rows)
        sizes = np.bincount(fitted.labels_, minlength=clusters)
        least = max(2, self.min_cluster * len(rows) / clusters) if self.min_cluster else 0
        return Model.of(table=fitted.cluster_centers_[sizes >= min(least, sizes.max())])
