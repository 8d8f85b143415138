"""What the operator's config file declares."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from aloof.model import limits
from aloof.model.batch import field_key
from aloof.model.config import Duration, FieldName, Section
from aloof.model.matchers import read_selector
from aloof.notify.config import Receiver

StreamName = Annotated[str, Field(max_length=limits.NAME_LENGTH, pattern=r"^[^/\x00-\x1f\x7f\ufffd]+$")]
_Settings = Annotated[dict[str, Any], BeforeValidator(lambda given: {} if given is None else given)]


class Rule(Section):
    match: str = "{}"
    stream: StreamName | None = None
    """By default the protocol's own."""
    drop: bool = False
    join: list[FieldName] | None = Field(None, min_length=2, max_length=256)
    histogram: FieldName | None = None
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] = Field([0.5, 0.9, 0.99], max_length=16)
    within: Duration = "100ms"
    """Samples this close in time make one point."""
    wait: Duration = "1m"
    """How long a sample waits for its partners."""

    @field_validator("match")
    @classmethod
    def _is_selector(cls, match: str) -> str:
        read_selector(match)
        return match

    @field_validator("join")
    @classmethod
    def _distinct(cls, metrics: list[str] | None) -> list[str] | None:
        if len({field_key(metric).removesuffix("_total") for metric in metrics or ()}) < len(metrics or ()):
            raise ValueError("the metrics have to differ by more than letter case or _total")
        return metrics

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.drop + bool(self.join) + bool(self.histogram) > 1 or (self.drop and self.stream):
            raise ValueError("a rule has only one of drop, join and histogram, and one that drops has no stream")
        if "quantiles" in self.model_fields_set and not self.histogram:
            raise ValueError("quantiles need a histogram")
        if not (self.join or self.histogram) and self.model_fields_set & {"within", "wait"}:
            raise ValueError("within and wait need a join or a histogram")
        if self.join and not self.stream:
            raise ValueError("a join needs a stream")
        return self


class Gauges(Section):
    streams: list[StreamName] = Field(default_factory=list)
    limit: int = Field(10_000, ge=1, le=200_000)
    """The most series, over all streams."""
    max_age: Duration = "10m"
    """An entity that has had no point for this long has no gauges."""


class ConfigFile(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    streams: dict[StreamName, _Settings] = Field(default_factory=dict)
    """Each with the settings that the engine's `Config` reads."""
    receivers: list[Receiver] = Field(default_factory=list)
    rules: list[Rule] = Field(default_factory=list)
    gauges: Gauges = Gauges()

    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, given: Any) -> Any:
        """Such as one whose lines are all commented out."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None or key not in cls.model_fields}

    @field_validator("rules")
    @classmethod
    def _all_reachable(cls, rules: list[Rule]) -> list[Rule]:
        for at, rule in enumerate(rules[:-1]):
            if not (read_selector(rule.match) or rule.join or rule.histogram):
                raise ValueError(f"the rule at [{at}] takes every series, so it needs a match or has to come last")
        return rules

    @field_validator("receivers")
    @classmethod
    def _named_apart(cls, receivers: list[Receiver]) -> list[Receiver]:
        if len({receiver.name for receiver in receivers}) < len(receivers):
            raise ValueError("each receiver needs a name of its own")
        return receivers

    @field_validator("rules")
    @classmethod
    def _one_join_a_stream(cls, rules: list[Rule]) -> list[Rule]:
        joins = {(rule.stream, frozenset(rule.join)) for rule in rules if rule.join}
        if len(dict(joins)) < len(joins):
            raise ValueError("joins of different metrics need different streams, or their points would mix")
        return rules
