"""Isolation forest (Liu, Ting and Zhou, 2008)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from aloof.engine.fitted.detector import FittedDetector, Seed
from aloof.engine.fitted.method import Method, Model, Sample
from aloof.engine.jit import formula
from aloof.model import limits
from aloof.model.arrays import Floats, Ints
from aloof.model.config import StreamConfig, either

MOST_ROWS = 16_384
MOST_LEAVES = 2**19
"""Trees times the rows of each. The model is part of every checkpoint."""
LARGEST = 1e30
"""The trees work in float32."""

Share = Annotated[float, Field(gt=0, le=1)]
Rows = Annotated[
    Literal["auto"] | Annotated[int, Field(ge=2, le=MOST_ROWS)] | Share,
    either(f'"auto", a count from 2 to {MOST_ROWS}, or a share above 0 and up to 1.0'),
]
Features = Annotated[
    Annotated[int, Field(ge=1, le=limits.FIELDS)] | Share,
    either(f"a count up to {limits.FIELDS:,}, or a share above 0 and up to 1.0"),
]


@formula
def score(model: Model, point: Floats, expected: Floats, scratch: Floats) -> float:
    """All trees go down one level at a time, with no branch, so that their loads overlap. A leaf leads to itself."""
    trees, depth, usual_path = int(model.numbers[0]), int(model.numbers[1]), model.numbers[2]
    values, links, nodes = model.table[0], model.links, scratch[:trees].view(np.uint64)
    for feature in range(len(point)):
        point[feature] = np.float32(point[feature])
    for tree in range(trees):
        nodes[tree] = model.numbers[3 + tree]
    for _ in range(depth):
        for tree in range(trees):
            node = nodes[tree]
            side = np.uint64(point[np.uint64(links[node, 2])] > values[node])
            nodes[tree] = links[node, side]
    path = 0.0
    for node in nodes:
        path += values[node]
    return float(2.0 ** (-path / (trees * usual_path)))


def _usual_path(rows: Ints) -> Floats:
    """The mean depth at which random splits isolate one of so many rows."""
    others = np.maximum(rows - 1.0, 1.0)
    return np.where(rows > 2, 2 * (np.log(others) + np.euler_gamma) - 2 * others / rows, rows - 1.0)


class IsolationForest(FittedDetector):
    """How few random splits does it take to set a point apart?"""

    name: Literal["isolation_forest"]
    n_estimators: int = Field(100, ge=1, le=1000, description="How many trees.")
    max_samples: Rows = Field("auto", description="The points that each tree is grown on. `auto` is 256.")
    max_features: Features = Field(1.0, description="The features that each tree may split on.")
    bootstrap: bool = Field(False, description="Whether a tree may draw a point more than once.")
    random_state: Seed = 0

    def method(self) -> Method:
        return Method(self._fit, score, most_rows=MOST_ROWS, bounded=True)

    def check(self, config: StreamConfig) -> None:
        if self.n_estimators * self._rows_a_tree(min(config.window.size, MOST_ROWS)) > MOST_LEAVES:
            raise ValueError(f"detector.n_estimators times max_samples is at most {MOST_LEAVES:,}. Lower one of them")

    def _rows_a_tree(self, rows: int) -> int:
        wanted = 256 if self.max_samples == "auto" else self.max_samples
        return min(rows, wanted if isinstance(wanted, int) else max(2, int(wanted * rows)))

    def _fit(self, sample: Sample) -> Model:
        from sklearn import config_context, ensemble

        (rows, features), most = sample.rows.shape, self.max_features
        forest = ensemble.IsolationForest(
            max_samples=self._rows_a_tree(rows),
            max_features=min(most, features) if isinstance(most, int) else most,
            **self.model_dump(include={"n_estimators", "bootstrap", "random_state"}),
        )
        with config_context(assume_finite=True, skip_parameter_validation=True):
            forest.fit(sample.rows.clip(-LARGEST, LARGEST))
        roots, values, links = [0], [], []
        for estimator, drawn in zip(forest.estimators_, forest.estimators_features_, strict=True):
            tree = estimator.tree_
            is_leaf, nodes = tree.children_left < 0, np.arange(tree.node_count)
            paths = tree.compute_node_depths() - 1 + _usual_path(tree.n_node_samples)
            values.append(np.where(is_leaf, paths, tree.threshold))
            split_on = np.maximum(tree.feature, 0)
            children = roots[-1] + np.where(is_leaf, nodes, (tree.children_left, tree.children_right))
            # A tree that may use every feature gets them in their own order.
            links.append(np.vstack((children, drawn[split_on] if len(drawn) < features else split_on)))
            roots.append(roots[-1] + tree.node_count)
        depth = max(estimator.tree_.max_depth for estimator in forest.estimators_)
        numbers = self.n_estimators, depth, _usual_path(np.array(forest.max_samples_)), *roots[:-1]
        return Model.of(numbers, [np.concatenate(values)], np.hstack(links).T)
