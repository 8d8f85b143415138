"""`aloof backfill`."""

import re
from typing import Any

import click

from aloof.cli.access import Discreet
from aloof.client.transport import authorization
from aloof.model.matchers import read_selector
from aloof.model.times import DURATION_PATTERN, SECOND, duration
from aloof.notify.config import check_url


def _milliseconds(text: str) -> int:
    if not re.fullmatch(DURATION_PATTERN, text) or duration(text) < SECOND:
        raise ValueError("a duration is at least 1s, and written like 90s, 15m, 1h30m or 7d")
    return duration(text) // 1000


def _url(text: str) -> str:
    try:
        return check_url(text)
    except ValueError:
        raise ValueError("a URL is written like http://HOST:PORT") from None


def _selector(text: str) -> str:
    read_selector(text)
    return text


def _label(text: str) -> str:
    if text and text.find("=") < 1:
        raise ValueError("a label is written like region=eu")
    return text


@click.command(cls=Discreet)
@click.option("--prometheus", required=True, type=_url, metavar="URL", envvar="ALOOF_PROMETHEUS", show_envvar=True)
@click.option("--url", default="http://127.0.0.1:8000", type=_url, metavar="URL", help="The running aloof.")
@click.option(
    "--api-key",
    "headers",
    type=authorization,
    metavar="KEY",
    envvar="ALOOF_API_KEY",
    show_envvar=True,
    help="A key of aloof's with the write scope. Prefer the variable: ps shows options.",
)
@click.option(
    "--match",
    multiple=True,
    default=['{__name__=~".+"}'],
    type=_selector,
    metavar="SELECTOR",
    help="The series to load. May be repeated.",
)
@click.option("--since", default="1d", type=_milliseconds, metavar="DURATION", help="How far to go back.")
@click.option("--chunk", default="10m", type=_milliseconds, metavar="DURATION", help="The time that one query covers.")
@click.option(
    "--label",
    multiple=True,
    type=_label,
    metavar="NAME=VALUE",
    help="A label that remote write adds, or '' for none. May be repeated. Default: Prometheus's external_labels.",
)
def backfill(**options: Any) -> None:
    """Load history from Prometheus into the entities that its remote write will feed. Nobody is notified."""
    from aloof.cli import backfilling  # Takes a second, which --help should not.

    backfilling.run(**options)
