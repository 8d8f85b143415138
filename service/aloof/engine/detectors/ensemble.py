"""Several detectors, with their scores brought to one scale and combined."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, WithJsonSchema

from aloof.engine.ensemble.combining import Normalise
from aloof.engine.ensemble.scorer import Combine, EnsembleScorer
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.window import Window
from aloof.model.arrays import Floats
from aloof.model.batch import Batch
from aloof.model.config import Needs, StreamConfig

MOST_MEMBERS = 16


def _member(given: Any) -> Detector:
    from aloof.engine.detectors import DETECTORS  # This module is one of them.

    settings = {"name": given} if isinstance(given, str) else given
    kind = DETECTORS.get(str(settings.get("name"))) if isinstance(settings, dict) else None
    if kind is None or kind is Ensemble:
        names = ", ".join(name for name in DETECTORS if name != "ensemble")
        raise ValueError(f"a member is a detector's name, or its settings with that name. The names are {names}")
    return kind.model_validate(settings)


Member = Annotated[
    SerializeAsAny[Detector],
    BeforeValidator(_member),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "object"}]}),
]


class Ensemble(Detector):
    """What do several detectors say together?"""

    name: Literal["ensemble"]
    members: list[Member] = Field(
        ["knn", "lof", "sampled_knn", "zscore"],
        min_length=1,
        max_length=MOST_MEMBERS,
        validate_default=True,
        description="Names of detectors, or their settings.",
    )
    normalise: Normalise = "gaussian"
    combine: Annotated[Combine, BeforeValidator(lambda how: "max" if how == "maximum" else how)] = "mean"

    def needs(self) -> Needs:
        every = [member.needs() for member in self.members]
        required = tuple(name for it in every for name in it.required)
        optional = tuple(name for it in every for name in it.optional)
        return every[0]._replace(required=required, optional=optional, pooled=any(it.pooled for it in every))

    def most_features(self) -> int:
        return min(member.most_features() for member in self.members)

    def wraps_angles(self) -> bool:
        return all(member.wraps_angles() for member in self.members)

    def check_fields(self, keys: Collection[str]) -> None:
        for member in self.members:
            member.check_fields(keys)

    def check_values(self, batch: Batch) -> None:
        for member in self.members:
            member.check_values(batch)

    def check(self, config: StreamConfig) -> None:
        if len({(member.needs().texts, member.needs().any_text) for member in self.members}) > 1:
            raise ValueError("an ensemble's members read one kind of data: plain numbers, text, sensors or a graph")
        for member in self.members:
            member.check(config.model_copy(update={"detector": member}))

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        return EnsembleScorer(self.members, self.normalise, self.combine, config, window, factors, state)
