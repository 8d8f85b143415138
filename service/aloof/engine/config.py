"""A stream's whole config, and how one is read and patched."""

from typing import Any, Self

from pydantic import ConfigDict, ValidationError, field_validator, model_validator

from aloof.engine.detectors import DETECTORS, AnyDetector
from aloof.engine.detectors.auto import Auto
from aloof.model.config import StreamConfig
from aloof.model.errors import InvalidInput, Unavailable


class Config(StreamConfig):
    """Every key is optional, and an unknown key is an error."""

    model_config = ConfigDict(title="StreamConfig")

    detector: AnyDetector = Auto(name="auto")

    @field_validator("detector", mode="before")
    @classmethod
    def _auto_unless_named(cls, detector: Any) -> Any:
        return {"name": "auto", **detector} if isinstance(detector, dict) else detector

    @model_validator(mode="after")
    def _suits_detector(self) -> Self:
        self.detector.check(self)
        project, most = self.features.project, self.detector.most_features()
        if self.features.angles and (project or self.features.shingle > 1 or not self.detector.wraps_angles()):
            raise ValueError(
                "features.angles needs a detector that goes round the circle, such as lof or knn under a Minkowski "
                "metric or gower, with no projection or shingle. Use one, or send each angle's sine and cosine instead"
            )
        if not project and self.features.shingle > most:
            raise ValueError(f"features.shingle is at most {most:,} for {self.detector.name} as it is set")
        if project and project.dimensions and project.dimensions > most:
            raise ValueError(f"features.project.dimensions is at most {most:,} for {self.detector.name} as it is set")
        return self

    @classmethod
    def read(cls, settings: object) -> "Config":
        try:
            return cls.model_validate(settings)
        except ValidationError as failure:
            raise _refusal(failure) from None

    @classmethod
    def stored(cls, settings: object) -> "Config":
        """One that was accepted before. If it names what this process lacks, the stream has to wait as it is."""
        try:
            return cls.read(settings)
        except InvalidInput as refusal:
            raise Unavailable(
                f"This process cannot run the stream's config. {refusal.cause}",
                "Install or register what it names. The stream has lost nothing.",
                field=refusal.field,
            ) from None

    def patched(self, patch: object) -> "Config":
        """Apply a JSON merge patch. A new detector keeps the old one's `k` and metric, if it has those."""
        settings = self.model_dump()
        detector = patch.get("detector") if isinstance(patch, dict) else None
        if isinstance(detector, dict):
            if detector.get("name", self.detector.name) != self.detector.name:
                kind = DETECTORS.get(str(detector["name"]))
                placed = ["position"] if settings["detector"].get("metric") == "haversine" else []
                shared = {"k", "metric", "p", *placed}.intersection(kind.model_fields if kind else ())
                settings["detector"] = {key: it for key, it in settings["detector"].items() if key in shared and it}
            if detector.get("metric", "minkowski") != "minkowski":
                settings["detector"].pop("p", None)
        return self.read(_merged(settings, patch))


def _merged(target: object, patch: object) -> object:
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value)
    return merged


def _refusal(failure: ValidationError) -> InvalidInput:
    error = failure.errors()[0]
    path = [str(part)[:80] for part in error["loc"]]
    if path[:1] == ["detector"]:
        del path[1:2]  # Pydantic puts the detector's name there.
    field = ".".join(path) or None
    if error["type"] == "extra_forbidden":
        return InvalidInput(
            "The config has no such setting.", "Remove it, or check its spelling at /docs.", field=field
        )
    cause = "Input should be a JSON object" if error["type"].startswith("model_") else error["msg"][:300]
    return InvalidInput(f"{cause.removeprefix('Value error, ')}.", "Correct the config and send it again.", field=field)
