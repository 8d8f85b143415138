"""A receiver's settings. No message here quotes a URL or a key, since either may be a secret."""

import base64
from contextlib import suppress
from typing import Annotated, Literal, Self

import httpx
from pydantic import AfterValidator, ConfigDict, Field, model_validator

from aloof.model.config import Duration, Section

KEY_PREFIX = "whsec_"


def check_url(text: str) -> str:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16 and " " not in text:
            return text
    raise ValueError("a receiver's URL is written like https://HOST/PATH or http://HOST:PORT, with no space")


def signing_key(secret: str) -> bytes:
    with suppress(ValueError):
        key = base64.b64decode(secret.removeprefix(KEY_PREFIX), validate=True)
        if secret.startswith(KEY_PREFIX) and 24 <= len(key) <= 64:
            return key
    raise ValueError(f"a secret is {KEY_PREFIX} and then 24 to 64 random bytes in base64")


class Receiver(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    """Its progress is kept under this name."""
    type: Literal["alertmanager", "webhook", "slack"]
    url: Annotated[str, Field(repr=False), AfterValidator(check_url)]
    secret: Annotated[str | None, Field(repr=False)] = None
    streams: list[str] | None = Field(None, min_length=1)
    """By default all."""
    fields: list[str] = Field(default_factory=list)
    """What it gets of an incident's first outlier, beyond the labels and the explanation."""
    give_up_after: Duration = "24h"
    group_wait: Duration = "30s"
    repeat_every: Duration = "1m"
    min_firing: Duration = "35s"
    """A little over Alertmanager's default `group_wait`, within which a resolved alert notifies nobody."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if (self.secret is not None) != (self.type == "webhook"):
            raise ValueError("a webhook needs a secret, and no other type of receiver takes one")
        if self.secret is not None:
            signing_key(self.secret)
        unused = {"group_wait"} if self.type == "alertmanager" else {"repeat_every", "min_firing"}
        if given := sorted(unused & self.model_fields_set):
            raise ValueError(f"a receiver of type {self.type} takes no {given[0]}")
        return self
