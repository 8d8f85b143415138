"""`aloof export` and `aloof import`."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, TYPE_CHECKING

import click

from aloof.cli.access import Discreet
from aloof.cli.console import counted, refusals, say
from aloof.cli.serve import data_loss_option, store_option

if TYPE_CHECKING:
    from aloof.store.transfer import Tally

_VARIABLES = {"auto_envvar_prefix": "ALOOF"}


def _not_a_url(_context: click.Context, _argument: click.Parameter, given: str) -> str:
    if "://" in given:  # Not quoted, since it may hold a password.
        raise click.BadParameter("it is a file, or - for a pipe. A store's URL goes after --store.")
    return given


_archive_argument = click.argument("archive", callback=_not_a_url)


@click.command("export", cls=Discreet, context_settings=_VARIABLES)
@store_option
@_archive_argument
def export_command(store: str, archive: str) -> None:
    """Copy all that a store holds to a new file, or with - to standard output."""
    from aloof.store.transfer import export_store

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the unfinished file is removed.
    with refusals(), _output(archive) as sink:
        tally = export_store(store, sink)
    say(f"Exported {_amounts(tally)} from {tally.store}.")
    if tally.was_in_use:
        say("The store changed meanwhile, so this is a backup. To move it with nothing lost, stop its services first.")


@click.command("import", cls=Discreet, context_settings=_VARIABLES)
@store_option
@data_loss_option
@_archive_argument
def import_command(store: str, accept_data_loss: bool, archive: str) -> None:
    """Fill an empty store from what `aloof export` wrote: a file, or with - standard input."""
    from aloof.store.transfer import import_store

    with refusals(), click.open_file(archive, "rb") as source:
        tally = import_store(store, source, accept_data_loss)
    say(f"Imported {_amounts(tally)} into {tally.store}.")


def _amounts(tally: "Tally") -> str:
    return f"{counted(tally.logs, 'stream or shard', 'streams or shards')} and {counted(tally.events, 'event')}"


@contextmanager
def _output(archive: str) -> Iterator[IO[bytes]]:
    """A file is private, and has its name only once it is whole and on disk."""
    if archive == "-":
        if sys.stdout.isatty():
            raise click.UsageError("An archive is not text. Name a file, or send it down a pipe.")
        yield sys.stdout.buffer
        return
    path = Path(archive)
    if os.path.lexists(path):  # It may be the last good backup, or the store itself.
        raise click.UsageError(f"{click.format_filename(path)} exists. Remove it, or choose another name.")
    if not path.parent.is_dir():
        raise click.UsageError(f"There is no folder {click.format_filename(path.parent)}.")
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
        try:
            yield draft
            os.fsync(draft.fileno())
            os.rename(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
