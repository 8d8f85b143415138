"""The options that the file commands share."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)


class Listed(click.ParamType[list[Any]]):
    """Values with commas between them, quoted as in CSV if need be."""

    name = "list"

    def __init__(self, kind: click.ParamType[Any]) -> None:
        self._kind = kind

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        parts = (part.strip() for row in csv.reader(value.splitlines(), skipinitialspace=True) for part in row)
        return [self._kind.convert(part, param, ctx) for part in parts if part]


class Flag(NamedTuple):
    """A short way to one setting of the config."""

    setting: str
    kind: click.ParamType[Any]
    metavar: str
    help: str


COMPARED = {
    "detector": Flag("detector.name", click.STRING, "NAME", "Such as auto, knn or lof."),
    "k": Flag("detector.k", click.INT, "K", "How many neighbours a named detector looks at."),
    "metric": Flag("detector.metric", click.STRING, "NAME", "Its distance, such as euclidean or cosine."),
    "window": Flag("window.size", click.INT, "ROWS", "How many rows of each entity are remembered."),
    "scale": Flag("features.scale", click.STRING, "NAME", "auto, none, range, standard or robust."),
    "sensitivity": Flag("alerting.sensitivity", click.FLOAT, "X", "At 2, a row half as strange is an outlier."),
}
"""`evaluate` takes several values of each."""
LISTS = {
    "group_by": Flag("group_by", click.STRING, "COLUMN", "The columns that tell entities apart, or '' for none."),
    "include": Flag("features.include", click.STRING, "COLUMN", "Only these columns are features."),
    "exclude": Flag("features.exclude", click.STRING, "COLUMN", "These columns are not scored."),
}
SINGLE = {
    "kind": Flag("kind", click.Choice(["series", "records"]), "series|records", "Rows in time, or independent rows."),
    "time": Flag("features.time", click.STRING, "COLUMN", "The time, if its name is not a usual one."),
}
FLAGS = COMPARED | LISTS | SINGLE


def _picture(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("the name has to end in .png, .svg or .pdf.")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}.")
    return path


def _flag_option(name: str, flag: Flag, several: bool) -> Callable[[F], F]:
    return click.option(
        f"--{name.replace('_', '-')}",
        type=Listed(flag.kind) if several else flag.kind,
        multiple=several,
        metavar=f"{flag.metavar},..." if several else flag.metavar,
        help=flag.help,
    )


def file_options(comparing: bool = False, has_rows: bool = True) -> Callable[[F], F]:
    """A result without rows has no CSV form and no picture."""
    forms = ["table", "json", "csv"] if has_rows else ["table", "json"]
    plot: Callable[[F], F] = click.option(
        "--plot",
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        callback=_picture,
        metavar="FILE.png",
        help="Also draw a picture.",
    )
    options: list[Callable[[F], F]] = [
        click.option("--format", "form", type=click.Choice(forms), default="table"),
        *([plot] if has_rows else []),
        click.option(
            "--config",
            multiple=comparing,
            metavar="JSON|FILE",
            help="A stream's config, as the service takes it. The options below override it.",
        ),
        *(_flag_option(name, flag, name in LISTS or (comparing and name in COMPARED)) for name, flag in FLAGS.items()),
        click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Settles dates such as 03/04/2026."),
        click.option("--decimal", type=click.Choice(["point", "comma"]), help="Settles numbers such as 1,234."),
        click.option("--encoding", default="utf-8", metavar="NAME", help="Such as windows-1252 or utf-16."),
    ]

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
