"""What the operator's config file declares."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, field_validator

from aloof.model import limits
from aloof.model.config import Duration, Section
from aloof.notify.config import Receiver

StreamName = Annotated[str, Field(max_length=limits.NAME_LENGTH, pattern=r"^[^/\x00-\x1f\x7f\ufffd]+$")]


class Gauges(Section):
    streams: list[StreamName] = Field(default_factory=list)
    limit: int = Field(10_000, ge=1, le=200_000)
    """The most series, over all streams."""
    max_age: Duration = "10m"
    """An entity that has had no point for this long has no gauges."""


class ConfigFile(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    streams: dict[StreamName, dict[str, Any]] = Field(default_factory=dict)
    """Each with the settings that the engine's `Config` reads."""
    receivers: list[Receiver] = Field(default_factory=list)
    gauges: Gauges = Gauges()

    @field_validator("receivers")
    @classmethod
    def _named_apart(cls, receivers: list[Receiver]) -> list[Receiver]:
        if len({receiver.name for receiver in receivers}) < len(receivers):
            raise ValueError("each receiver needs a name of its own")
        return receivers
