"""What the file commands say on standard error: notes, progress and refusals."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from aloof.cli.options import FLAGS
from aloof.model.errors import AloofError

# Control characters, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_OPTION_WORDS = {
    **{flag.setting: f"--{name.replace('_', '-')}" for name, flag in FLAGS.items() if flag.setting != "kind"},
    "the option date_order=": "--date-order ",
    "date_order=": "--date-order ",
    "the option decimal=": "--decimal ",
    "decimal=": "--decimal ",
    "group_by in the stream's config": "--group-by",
    "PATCH the stream's group_by": "Set --group-by",
    "to [] for none": "to '' for none",
    "over several streams": "over several files",
    ", or check the Content-Type": "",
    "the body's charset": "--encoding",
}
_SERVICE_WORDS = re.compile("|".join(map(re.escape, sorted(_OPTION_WORDS, key=len, reverse=True))))
_STEPS = 1000


def printable(text: str) -> str:
    """A file's text cannot steer the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def in_option_words(message: str) -> str:
    """The readers and the engine name settings as the service has them."""
    return printable(_SERVICE_WORDS.sub(lambda found: _OPTION_WORDS[found[0]], message))


def say(message: str) -> None:
    _clear_line()
    click.echo(printable(message), err=True)


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


@contextmanager
def progress_bar(label: str, wanted: bool = True) -> Iterator[Callable[[float], None]]:
    """On a terminal only, and gone when the work is done."""
    hidden = not (wanted and sys.stderr.isatty())
    with click.progressbar(length=_STEPS, label=printable(label), file=sys.stderr, hidden=hidden) as bar:
        yield lambda share: bar.update(int(share * _STEPS) - bar.pos)
    if not hidden:
        sys.stderr.write("\x1b[A")
        _clear_line()


def _clear_line() -> None:
    if sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K")
        sys.stderr.flush()


@contextmanager
def refusals(name: str | None = None) -> Iterator[None]:
    """Turns what can go wrong with the named file into one message."""
    place = f"{printable(name)}: " if name else ""
    try:
        yield
    except AloofError as error:
        raise click.ClickException(place + in_option_words(str(error))) from None
    except MemoryError:
        raise click.ClickException(f"{place}There is not enough memory. Split the file, or lower --window.") from None
    except BrokenPipeError:
        raise  # Click ends quietly.
    except OSError as error:
        raise click.ClickException(printable(str(error))) from None
