"""The Lua scripts, each joined to the shared files that it names in `--include` lines."""

import hashlib
import re
from importlib.resources import files
from typing import NamedTuple

from aloof.store.base import MARK_DIGITS, TRAIL_ENTRIES

# What one call may carry or return, give or take one value. Redis serves nobody else while a script runs.
CALL_BYTES = 2**18
CALL_ITEMS = 500
REMEMBERED_NAMES = 1000
"""Of the parcels that a partition has published. No fewer than one call holds."""
CONSTANTS = {
    "CALL_BYTES": CALL_BYTES,
    "CALL_ITEMS": CALL_ITEMS,
    "MARK_DIGITS": MARK_DIGITS,
    "REMEMBERED_NAMES": REMEMBERED_NAMES,
    "TRAIL_ENTRIES": TRAIL_ENTRIES,
}


class Script(NamedTuple):
    source: bytes
    digest: str


def _read(name: str) -> str:
    text = (files(__package__) / "lua" / f"{name}.lua").read_text(encoding="utf-8")
    return re.sub(r"^--include (\w+)$", lambda line: _read(line[1]), text, flags=re.MULTILINE)


def _load(name: str) -> Script:
    shebang, _, body = _read(name).partition("\n")
    constants = " ".join(f"local {constant} = {value}" for constant, value in CONSTANTS.items())
    source = f"{shebang}\n{constants}\n{body}".encode()
    return Script(source, hashlib.sha1(source, usedforsecurity=False).hexdigest())


ABANDON = _load("abandon")
ANNOUNCE = _load("announce")
APPEND = _load("append")
CLEAR_UPLOADS = _load("clear_uploads")
COMMIT = _load("commit")
COUNT_PULSES = _load("count_pulses")
COUNT_TRY = _load("count_try")
DELETE = _load("delete")
EXTEND = _load("extend")
FETCH = _load("fetch")
FORMAT = _load("format")
LEASE = _load("lease")
LOAD = _load("load")
NOTES = _load("notes")
OUTLINE = _load("outline")
PUBLISH = _load("publish")
READ = _load("read")
RECALL = _load("recall")
SAVE_PROGRESS = _load("save_progress")
SCAN_EVENTS = _load("scan_events")
SET_ASIDE = _load("set_aside")
STAGE = _load("stage")
TAKE = _load("take")
TRAIL = _load("trail")
UPLOAD = _load("upload")
WRITABLE = _load("writable")
