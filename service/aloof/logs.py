"""The service's log: one line for each record, which users' text cannot forge and a flood cannot multiply."""

import json
import logging
import sys
import threading
import traceback
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from aloof.settings import Settings

WINDOW_SECONDS = 60.0
FAULT_LINES = 60
"""In a window, from one place in the code."""
REFUSAL_LINES = 10
"""In a window, for one status. Also for what libraries say of a client, such as that it does not speak HTTP."""

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
log = logging.getLogger("aloof")


def is_json(settings: Settings) -> bool:
    return settings.log_format == "json" if settings.log_format else not sys.stderr.isatty()


def start(settings: Settings, worker: int | None = None) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(is_json(settings), worker))
    handler.addFilter(_is_news)
    handler.addFilter(Throttle(settings.log_requests))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    log.setLevel(logging.INFO)
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _trace: log.critical("The service failed.", exc_info=error)
    threading.excepthook = lambda failure: log.error("A thread failed.", exc_info=failure.exc_value)


def _is_news(record: logging.LogRecord) -> bool:
    """Uvicorn repeats the failure of a request, whose own line has it already."""
    is_repeat = record.name == "uvicorn.error" and str(record.msg).startswith("Exception in ASGI application")
    return not (is_repeat and record.exc_info and isinstance(record.exc_info[1], Exception))


class Lines(logging.Formatter):
    """A record may bring more members in `extra={"fields": ...}`."""

    def __init__(self, as_json: bool, worker: int | None = None) -> None:
        super().__init__()
        self._as_json, self._worker = as_json, worker

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        head = {"time": time, "level": record.levelname, "message": record.getMessage()}
        known = {"request_id": request_id.get(), "worker": self._worker, "skipped": getattr(record, "skipped", None)}
        fields: dict[str, Any] = {**getattr(record, "fields", {}), **known}
        fields = {name: value for name, value in fields.items() if value is not None}
        trace = "".join(traceback.format_exception(*record.exc_info)).rstrip() if record.exc_info else ""
        if self._as_json:
            return json.dumps(head | fields | ({"exception": trace} if trace else {}))
        line = " ".join([*head.values(), *(f"{name}={json.dumps(value)}" for name, value in fields.items())])
        # Only a record's first line starts at the margin.
        return "\n  | ".join(map(_printable, [line, *(trace.split("\n") if trace else ())]))


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


@dataclass
class _Window:
    ends: float = 0.0
    written: int = 0
    skipped: int = 0


class Throttle(logging.Filter):
    """Lets so many lines of a kind through in each window. The next one that passes counts those left out."""

    def __init__(self, every_request: bool = False) -> None:
        super().__init__()
        self._every_request = every_request
        self._windows: dict[tuple[str, int, int | None], _Window] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        status = getattr(record, "fields", {}).get("status")
        if status and self._every_request:
            return True
        window = self._windows.setdefault((record.pathname, record.lineno, status), _Window())
        if (now := monotonic()) >= window.ends:
            window.ends, window.written = now + WINDOW_SECONDS, 0
        is_fault = record.levelno >= logging.ERROR or (record.name == log.name and not status)
        if window.written >= (FAULT_LINES if is_fault else REFUSAL_LINES):
            window.skipped += 1
            return False
        record.skipped, window.skipped = window.skipped or None, 0
        window.written += 1
        return True
