"""The engine in process, as a scikit-learn estimator."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from aloof.engine.config import Config
from aloof.engine.entity import FEATURE_WARM_UP, Entity
from aloof.engine.entity_state import EntityState
from aloof.engine.pipeline import Pipeline
from aloof.engine.rows import Deal
from aloof.model import limits
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.batch import Batch, field_key
from aloof.model.config import Scale, WindowConfig
from aloof.model.errors import AloofError
from aloof.model.packing import pack, unpack
from aloof.model.verdicts import ALERT, OUTLIER, SCORED, Verdicts

_CELLS_AT_ONCE = 500_000  # Findings take eight times the room of the points.


class Outcomes(NamedTuple):
    """The service's verdicts, one place a row. Higher is stranger, and NaN is undefined."""

    score: Floats
    severity: Floats
    scored: Bools
    """False during warm-up."""
    outlier: Bools
    alert: Bools


class OutlierDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Finds outliers with the pipeline that the service runs. The parameters are settings of a stream's config.

    Parameters
    ----------
    detector : a name such as "lof", or settings such as {"name": "lof", "k": 10}.
    kind : "records" for independent rows, or "series" for rows that follow each other, timed by a DatetimeIndex.
    window : the most rows remembered. By default 4,096, or all the rows given to `fit` if they are more.
    scale : how features are brought to one size.
    weights : factors on features, by column name. An array's columns are x0, x1 and so on.
    learn : "all" rows, or only "inliers".
    sensitivity : at 2, a row half as strange is an outlier.
    threshold : a fixed score from which a row is an outlier. By default it is learnt. It is never a quota.

    Attributes
    ----------
    training_scores_ : the rows given to `fit`, each scored against the others. Lower is stranger.
    offset_ : what `decision_function` takes from `score_samples`.
    """

    _stream: "_Stream"

    def __init__(
        self,
        detector: str | Mapping[str, Any] = "auto",
        *,
        kind: Literal["records", "series"] = "records",
        window: int | None = None,
        scale: Scale = "auto",
        weights: Mapping[str, float] | None = None,
        learn: Literal["all", "inliers"] = "all",
        sensitivity: float = 1.0,
        threshold: float | None = None,
    ) -> None:
        self.detector, self.kind, self.window, self.scale = detector, kind, window, scale
        self.weights, self.learn, self.sensitivity, self.threshold = weights, learn, sensitivity, threshold

    def fit(self, X: Any, y: object = None) -> Self:
        """Forget all, and learn these rows. NaN is a missing value."""
        if self.__sklearn_is_fitted__():
            del self._stream
        values = self._values(X, reset=True, least_rows=2)
        times, order = _times(X), np.arange(len(values))
        if self.kind == "records":  # A feature that the first row lacks would have to warm up.
            order = np.roll(order, -np.isnan(values).sum(axis=1).argmin())
        stream = self._new_stream(len(values))
        stream.ingest(values[order], times[order])
        if unused := [name for name in stream.names if name not in stream.frozen().features]:
            cause = f"A column that the first row lacks counts after {FEATURE_WARM_UP} values"
            warnings.warn(f"{cause}, so these do not: {unused}.", stacklevel=2)
        seqs, ranked = stream.rank()
        scores, outside = np.empty(len(values)), np.delete(order, seqs)
        scores[order[seqs]], scores[outside] = ranked, stream.score(values[outside], times[outside]).score
        self.training_scores_ = -_defined(scores)
        self._stream = stream
        return self

    def partial_fit(self, X: Any, y: object = None) -> Self:
        """Learn these rows too. The oldest leave a full window."""
        self.score_then_learn(X)
        return self

    def score_then_learn(self, X: Any) -> Outcomes:
        """Score each row against those before it, then learn it, as the service does. It needs no `fit`."""
        fitted = self.__sklearn_is_fitted__()
        values = self._values(X, reset=not fitted)
        if not fitted:
            self._stream = self._new_stream(0)
        return self._stream.ingest(values, _times(X))

    def score_samples(self, X: Any) -> Floats:
        """The opposite of each new row's score against the window, so lower is stranger. Nothing is learnt."""
        check_is_fitted(self)
        return -_defined(self._stream.score(self._values(X, reset=False), _times(X)).score)

    def decision_function(self, X: Any) -> Floats:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """-1 for an outlier and 1 for an inlier."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Any, y: object = None) -> Ints:
        """Fit, and label each row by its score against the others. To `predict`, a row would be its own neighbour."""
        return np.where(self.fit(X).training_scores_ < self.offset_, -1, 1)

    @property
    def offset_(self) -> float:
        check_is_fitted(self)
        # The service flags a score that equals the threshold, and scikit-learn a decision below 0.
        return float(np.nextafter(-self._stream.threshold(), 0.0))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_stream")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _values(self, X: Any, reset: bool, least_rows: int = 1) -> Floats:
        checks = {"dtype": np.float64, "order": "C", "ensure_all_finite": "allow-nan", "ensure_min_samples": least_rows}
        values: Floats = validate_data(self, X, reset=reset, **checks)
        if len(huge := np.argwhere(np.abs(values) > limits.MAGNITUDE)):
            raise ValueError(f"Row {huge[0, 0]}, column {huge[0, 1]}: the magnitude is above {limits.MAGNITUDE:g}.")
        return values

    def _new_stream(self, rows: int) -> "_Stream":
        names = tuple(getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))
        if unknown := [name for name in self.weights or () if field_key(name) not in map(field_key, names)]:
            raise ValueError(f"There are weights for {unknown}, but no such columns.")
        if self.learn not in ("all", "inliers"):
            raise ValueError("learn is 'all' or 'inliers'. To score with nothing learnt, call predict.")
        size = min(max(WindowConfig().size, rows), limits.WINDOW_SIZE) if self.window is None else self.window
        settings = {
            "kind": self.kind,
            "detector": self.detector if isinstance(self.detector, Mapping) else {"name": self.detector},
            "window": {"size": size},
            "features": {"scale": self.scale, "weights": self.weights or {}},
            "learn": self.learn,
            "alerting": {"sensitivity": self.sensitivity, "threshold": self.threshold},
        }
        try:
            return _Stream(Config.read(_plain(settings)), names, pack(EntityState.new()))
        except AloofError as error:
            raise ValueError(f"{error.field or 'The parameters'}: {error.cause}") from None


class _Stream:
    """A pipeline with one entity. It pickles as the store keeps it."""

    def __init__(self, config: Config, names: tuple[str, ...], state: bytes) -> None:
        self.names, self._pipeline = names, Pipeline(config)
        self._pipeline.entities[()] = Entity((), config, unpack(state, EntityState))
        self._frozen: Entity | None = None
        self._lock = threading.RLock()  # Kernels release the GIL, and even scoring writes to scratch arrays.

    def __reduce__(self) -> tuple[object, ...]:
        return _Stream, (self._pipeline.config, self.names, pack(self._state()))

    def _state(self) -> EntityState:
        with self._lock:
            return self._pipeline.awake([()])[0].state()

    def frozen(self) -> Entity:
        """A copy under `learn: none`, which rests on the whole window."""
        with self._lock:
            if self._frozen is None:
                self._frozen = Entity((), self._pipeline.config.model_copy(update={"learn": "none"}), self._state())
            return self._frozen

    def ingest(self, values: Floats, times: Ints) -> Outcomes:
        with self._lock:
            self._frozen = None
            parts = (part for batch in self._batches(values, times) for part in self._pipeline.ingest(batch))
            return _outcomes(parts)

    def score(self, values: Floats, times: Ints) -> Outcomes:
        with self._lock:
            entity = self.frozen()
            return _outcomes(entity.score(Deal(batch).to(0)) for batch in self._batches(values, times))

    def rank(self) -> tuple[Ints, Floats]:
        ranking = Entity((), self._pipeline.config, self._state()).rank()
        return ranking.seqs, ranking.scores

    def threshold(self) -> float:
        """The score at which severity is 1. Any point with a score above 0 shows it."""
        probes = np.outer([1e50, -1e50], np.arange(1.0, len(self.names) + 1))
        found = self.score(probes, np.zeros(2, np.int64))
        at = found.score.argmax()
        return float(_defined(found.score[at] / found.severity[at]))

    def _batches(self, values: Floats, times: Ints) -> Iterator[Batch]:
        step = max(1, _CELLS_AT_ONCE // len(self.names))
        for start in range(0, len(values), step):
            part, when = values[start : start + step].copy(), times[start : start + step]
            # Rows with no time have that of their arrival, and others arrive after theirs.
            arrived = int(when.max()) + 1 if when.any() else 0
            yield Batch(arrived, when, self.names, part, [()], np.zeros(len(part), np.int32), {}, {})


def _outcomes(parts: Iterable[Verdicts]) -> Outcomes:
    columns = [(part.findings.score, part.findings.severity, part.findings.flags) for part in parts]
    empty = np.empty(0), np.empty(0), np.empty(0, np.uint8)
    score, severity, flags = map(np.concatenate, zip(empty, *columns, strict=True))
    return Outcomes(score, severity, flags & SCORED > 0, flags & OUTLIER > 0, flags & ALERT > 0)


def _times(X: Any) -> Ints:
    """In microseconds, from a DatetimeIndex."""
    index = getattr(X, "index", None)
    if getattr(getattr(index, "dtype", None), "kind", None) != "M":
        return np.zeros(len(np.asarray(X)), np.int64)
    if X.index.hasnans:
        raise ValueError("The index lacks a time. Drop the rows with NaT.")
    return np.array(X.index.as_unit("us").asi8)


def _defined(scores: Floats) -> Floats:
    if np.isnan(scores).any():
        raise ValueError("A row has no value in any feature, or too few rows have been learnt for this detector.")
    return scores


def _plain(setting: object) -> object:
    """Parameter searches hand out NumPy scalars, which a strict config refuses."""
    if isinstance(setting, Mapping):
        return {name: _plain(value) for name, value in setting.items()}
    return setting.item() if isinstance(setting, np.generic) else setting
