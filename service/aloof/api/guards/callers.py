"""Who is calling, what they may do, and how often."""

import binascii
import logging
from base64 import b64decode
from hmac import compare_digest
from time import monotonic

from aloof.api.guards.rules import Rule
from aloof.api_keys import ADVISED_LENGTH, SCOPES, KeyScope, digest_of
from aloof.model.errors import Forbidden, TooFast, Unauthorized
from aloof.settings import Settings

log = logging.getLogger("aloof")


class Caller:
    """The holders of one key, or everyone if there are no keys."""

    def __init__(self, scopes: frozenset[KeyScope], rate: int) -> None:
        self._scopes, self._rate = scopes, rate
        self._allowance, self._counted = float(rate), monotonic()

    def require(self, rule: Rule) -> None:
        if rule.needs not in self._scopes and rule.needs in SCOPES:
            raise Forbidden(f"This key lacks the scope {rule.needs}.", "Use a key that has it.")

    def count_request(self) -> None:
        """A token bucket that holds a second's worth."""
        now = monotonic()
        self._allowance = min(self._rate, self._allowance + (now - self._counted) * self._rate)
        self._counted = now
        if self._allowance < 1:
            raise TooFast(
                f"The limit is {self._rate:,} requests a second.", "Send points in batches, or raise --max-rate."
            )
        self._allowance -= 1


class Callers:
    def __init__(self, settings: Settings) -> None:
        self._known = [(key.digest, Caller(key.scopes, settings.max_rate)) for key in settings.api_keys]
        self._everyone = None if self._known else Caller(SCOPES, settings.max_rate)
        if any(key.is_short for key in settings.api_keys):
            log.warning("An API key has under %d characters. Make one with: openssl rand -hex 32", ADVISED_LENGTH)

    def find(self, authorization: bytes) -> Caller | None:
        if self._everyone:
            return self._everyone
        presented, found = digest_of(_key_in(authorization)), None
        for digest, caller in self._known:  # All of them, so that the time taken says nothing.
            if compare_digest(digest, presented):
                found = caller
        return found


def unknown(authorization: bytes) -> Unauthorized:
    cause = "The API key is not known." if _key_in(authorization) else "The request has no API key."
    return Unauthorized(cause, "Send one as `Authorization: Bearer KEY`, or as the password of Basic authentication.")


def _key_in(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    match scheme.lower():
        case b"bearer" | b"token":
            return credentials.strip()
        case b"basic":
            try:
                return b64decode(credentials).partition(b":")[2]
            except binascii.Error:
                return b""
    return b""
