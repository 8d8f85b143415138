"""From a store of any kind to an archive, and back."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from aloof.store.archive import ArchiveWriter, read_archive
from aloof.store.open import open_store
from aloof.store.records import Events, Feed, Log, Record, Retraction
from aloof.store.redis import exporting, importing
from aloof.store.redis.address import parse_address
from aloof.store.sqlite import transfer as sqlite
from aloof.store.sqlite.store import SqliteStore


@dataclass
class Tally:
    store: str
    logs: int = 0
    events: int = 0
    was_in_use: bool = False
    _feed: str = ""

    def count(self, record: Record) -> Record:
        match record:
            case Log():
                self.logs += 1
            case Retraction():
                self.logs -= 1
            case Feed():
                self._feed, self.events = record.name, 0 if record.name == "events" else self.events
            case Events() if self._feed == "events":
                self.events += len(record.rows)
        return record


def export_store(url: str, sink: IO[bytes]) -> Tally:
    store, archive = open_store(url), ArchiveWriter(sink)
    tally = Tally(store.description)

    def write(record: Record) -> None:
        archive.write(tally.count(record))

    if isinstance(store, SqliteStore):
        sqlite.export_file(store.path, write)
    else:
        tally.was_in_use = asyncio.run(exporting.export_redis(parse_address(url), write))
    archive.finish()
    return tally


def import_store(url: str, source: IO[bytes], accept_data_loss: bool = False) -> Tally:
    """A file is checked to its end before the store is touched. A pipe can be checked only as it comes."""
    store = open_store(url)
    if source.seekable():
        start = source.tell()
        for _ in read_archive(source):
            pass
        source.seek(start)
    tally = Tally(store.description)
    records: Iterator[Record] = map(tally.count, read_archive(source))
    if isinstance(store, SqliteStore):
        sqlite.import_file(store.path, records)
    else:
        asyncio.run(importing.import_redis(parse_address(url), records, accept_data_loss))
    return tally
