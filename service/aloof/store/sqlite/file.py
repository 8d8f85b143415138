"""Opening the database file: making it, locking it, and refusing one that is not ours."""

import errno
import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from aloof.model.errors import AloofError, Unavailable, UnfitStore
from aloof.store.base import FORMAT_VERSION
from aloof.store.rules import IMPORTING, no_store, require_format

APPLICATION_ID = int.from_bytes(b"aloo")
LOCK_PATIENCE = 2.0  # A process that was just killed holds its lock until the kernel has cleared it away.
SETTINGS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    f"journal_size_limit = {16 * 2**20}",
    "secure_delete = FAST",  # Some builds would overwrite every trimmed page.
    "temp_store = MEMORY",  # A container may have nowhere else to write.
)


def connect(path: Path, importing: bool = False) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Never open a file that exists: closing it would drop this process's lock on it.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    _inspect_after_crash(path, importing)
    db = sqlite3.connect(path, timeout=LOCK_PATIENCE, isolation_level=None)
    try:
        _prepare(db, path, importing)
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Changes no file and makes none. SQLite's own readers would leave two beside it, so this does the locking."""
    if not path.is_file():
        raise no_store(str(path))
    with path.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise UnfitStore(f"Another process is using {path}.", "Stop the service before you export it.") from None
        how = "mode=ro&vfs=unix-none" if _has_journal(path) else "immutable=1"
        with closing(sqlite3.connect(f"{path.as_uri()}?{how}", uri=True)) as db:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            if _is_blank(db, path, importing=False):
                raise no_store(str(path))
            yield db


def explain(error: sqlite3.Error | OSError, path: Path) -> AloofError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_FULL or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return Unavailable(f"The disk that holds {path} is full.", "Free some space, or delete streams.")
    if code == sqlite3.SQLITE_BUSY:
        return UnfitStore(
            f"Another process is using {path}, and a SQLite store serves only one.",
            "Stop that process or choose another file. To run several on the same data, use Redis (a redis:// URL).",
        )
    if code == sqlite3.SQLITE_NOTADB:
        return _foreign(path)
    if code == sqlite3.SQLITE_CORRUPT:
        return UnfitStore(f"{path} is damaged.", "Restore it from a backup, or move it away to start afresh.")
    if isinstance(error, OSError) or code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
        return UnfitStore(f"{path} cannot be written: {error}.", "Choose a file in a folder that this user may write.")
    return Unavailable(f"SQLite failed on {path}: {error}.", "Check the disk and its free space, then try again.")


def _has_journal(path: Path) -> bool:
    journal = Path(f"{path.resolve()}-wal")
    return journal.exists() and journal.stat().st_size > 0


def _inspect_after_crash(path: Path, importing: bool) -> None:
    """A connection that may write folds the journal into the file as it closes, even if the file was refused."""
    index = Path(f"{path.resolve()}-shm")
    if _has_journal(path):
        was_there = index.exists()
        try:
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", LOCK_PATIENCE, uri=True)) as db:
                _is_blank(db, path, importing)
        finally:
            if not was_there:
                index.unlink(missing_ok=True)


def _is_blank(db: sqlite3.Connection, path: Path, importing: bool) -> bool:
    """Refuses a file that is neither blank nor a store of this format."""
    [(application,)] = db.execute("PRAGMA application_id")
    [(version,)] = db.execute("PRAGMA user_version")
    [(tables,)] = db.execute("SELECT count(*) FROM sqlite_master")
    if not (application or version or tables):
        return True
    if application != APPLICATION_ID:
        raise _foreign(path)
    if not (importing and str(version) == IMPORTING):
        require_format(str(path), str(version))
    return False


def _prepare(db: sqlite3.Connection, path: Path, importing: bool) -> None:
    db.execute("PRAGMA locking_mode = EXCLUSIVE")
    if empty := _is_blank(db, path, importing):
        with suppress(PermissionError):  # Someone else may have made it for us.
            path.chmod(0o600)
    for setting in SETTINGS:
        db.execute(f"PRAGMA {setting}")
    schema = (files(__package__) / "schema.sql").read_text(encoding="utf-8")
    stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
    delivery = (files(__package__) / "delivery.sql").read_text(encoding="utf-8")
    db.executescript(f"BEGIN EXCLUSIVE; {schema + stamp if empty else ''} {delivery} COMMIT;")


def _foreign(path: Path) -> UnfitStore:
    return UnfitStore(f"{path} is not an aloof store.", "Choose another path, or move that file away.")
