"""The options that say who may use the service."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from aloof.api_keys import ApiKey, distinct, read_keys
from aloof.settings import is_loopback

Keys = tuple[ApiKey, ...]


class Discreet(click.Command):
    """Does not quote a stray argument, which may be a key or a URL that came loose from its option."""

    allow_extra_args = True

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.args:
            ctx.fail("An argument belongs to no option. Join several keys with commas, and quote a value with spaces.")
        return super().invoke(ctx)


def _keys_in_file(path: str) -> Keys:
    try:
        return read_keys(Path(path).read_text("utf-8-sig", errors="replace"))
    except OSError as error:  # With no path, in case a key was given in its place.
        raise ValueError(f"the file cannot be read: {error.strerror}") from None


def access_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option("--host", default="127.0.0.1", show_envvar=True, help="The address to listen on."),
        click.option("--port", default=8000, type=click.IntRange(0, 65535), show_envvar=True),
        click.option(
            "--api-keys",
            metavar="KEYS",
            type=read_keys,
            show_envvar=True,
            help="As in KEY1,KEY2:read,KEY3:read+write. Prefer the variable or a file: ps shows options.",
        ),
        click.option(
            "--api-keys-file", metavar="FILE", type=_keys_in_file, show_envvar=True, help="The same, one key a line."
        ),
        click.option(
            "--allow-anonymous",
            is_flag=True,
            show_envvar=True,
            help="Listen beyond loopback with no keys. Whoever reaches the port may do everything.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def checked_keys(host: str, api_keys: Keys | None, api_keys_file: Keys | None, allow_anonymous: bool) -> Keys:
    """The keys of both options, if the service may listen at this address with them."""
    try:
        keys = distinct((*(api_keys or ()), *(api_keys_file or ())))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--api-keys-file") from None
    if keys and allow_anonymous:
        raise click.UsageError("With API keys, every request needs one. Leave out --allow-anonymous, or the keys.")
    if not (keys or allow_anonymous or is_loopback(host)):
        raise click.UsageError(
            f"With no API keys, aloof listens on loopback only, and {host!r} is not that. "
            "Set ALOOF_API_KEYS or --api-keys-file, or pass --allow-anonymous to let in whoever reaches the port."
        )
    return keys
