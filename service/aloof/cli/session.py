"""What every file command does around its own work."""

import io
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from aloof.cli.console import progress_bar, refusals, say
from aloof.engine.config import Config
from aloof.engine.warm_up import announcing_compilation
from aloof.files.columns import describe_columns
from aloof.files.recording import Recording, read_recording
from aloof.files.source import Source
from aloof.formats.read import charset_named
from aloof.formats.table import ReadOptions

_COMPILING = "Compiling the detector. This takes up to a minute, and only the first time."


@contextmanager
def session(files: Sequence[str], options: dict[str, Any]) -> Iterator[list[Source]]:
    try:
        encoding = charset_named(options["encoding"])
    except (LookupError, ValueError):
        raise click.BadParameter(f"{options['encoding']!r} is not an encoding.", param_hint="--encoding") from None
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal keeps its own encoding.
        sys.stdout.reconfigure(encoding=None if options["form"] == "table" else "utf-8", errors="backslashreplace")
    reading = ReadOptions(options["date_order"], options["decimal"])
    with refusals(), ExitStack() as stack:
        stack.enter_context(announcing_compilation(partial(say, _COMPILING)))
        yield [
            Source("Standard input" if file == "-" else file, _regular(file, stack), reading, encoding)
            for file in files
        ]
        sys.stdout.flush()  # While a closed pipe or a full disk can still be handled.


def _regular(file: str, stack: ExitStack) -> Path:
    """A pipe is copied to a temporary file, since it may have to be read twice."""
    if file != "-" and Path(file).is_file():
        return Path(file)
    path = Path(stack.enter_context(TemporaryDirectory(prefix="aloof-"))) / "input"
    with click.open_file(file, "rb") as pipe, path.open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return path


def read_aloud(source: Source, config: Config) -> Recording:
    with progress_bar("Reading") as progress:
        recording = read_recording(source, config, progress)
    for line in describe_columns(recording, config):
        say(line)
    return recording
