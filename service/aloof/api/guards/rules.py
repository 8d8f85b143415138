"""What each route asks of a caller, and which other requests it shares a bound with."""

from typing import Literal, NamedTuple

from aloof.api_keys import KeyScope

Lane = Literal["requests", "heavy jobs", "event streams", "scrapes", "files"]


class Rule(NamedTuple):
    needs: KeyScope | Literal["nothing", "any key"]
    lane: Lane | None
    """With none, it is never shed."""


_READ, _WRITE, _ADMIN = Rule("read", "requests"), Rule("write", "requests"), Rule("admin", "requests")
_HEAVY, _HEALTH = Rule("read", "heavy jobs"), Rule("nothing", None)
_DASHBOARD, _DOCS = Rule("nothing", "files"), Rule("any key", "requests")

_OF_PATH = {
    ("GET", "/healthz"): _HEALTH,
    ("GET", "/readyz"): _HEALTH,
    ("GET", "/"): _DASHBOARD,
    ("GET", "/docs"): _DOCS,
    ("GET", "/openapi.json"): _DOCS,
    ("GET", "/metrics"): Rule("read", "scrapes"),
    ("GET", "/v1/events/stream"): Rule("read", "event streams"),
    ("POST", "/v1/analyse"): _HEAVY,
    ("POST", "/v1/backfill"): _WRITE,
    ("POST", "/v1/metrics"): _WRITE,
    ("POST", "/api/v1/write"): _WRITE,
    ("POST", "/api/v2/write"): _WRITE,
}
_STREAMS = "/v1/streams/"
_OF_STREAM = {
    ("POST", "points"): _WRITE,
    ("POST", "backfill"): _WRITE,
    ("POST", "feedback"): _WRITE,
    ("POST", "mute"): _WRITE,
    ("DELETE", "mute"): _WRITE,
    ("POST", "score"): _READ,
    ("POST", "preview"): _HEAVY,
    ("GET", "ranking"): _HEAVY,
    ("GET", "diagnostics"): _HEAVY,
    ("GET", "plane"): _HEAVY,
}


def rule_for(method: str, path: str) -> Rule:
    """What is not listed needs the read scope if it is a GET, and otherwise admin."""
    method = "GET" if method == "HEAD" else method
    path = path.removesuffix("\n")  # The router's patterns overlook one.
    if path.startswith(_STREAMS):
        rule = _OF_STREAM.get((method, path[len(_STREAMS) :].partition("/")[2]))
    else:
        rule = _OF_PATH.get((method, path))
    if rule or method != "GET":
        return rule or _ADMIN
    if path.startswith("/dashboard/"):
        return _DASHBOARD
    return _DOCS if path.startswith("/static-offline-docs/") else _READ
