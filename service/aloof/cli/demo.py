"""`aloof demo`."""

import asyncio
import logging
import secrets
import signal
import time
from functools import partial
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click
import httpx

from aloof.api_keys import read_keys
from aloof.cli.access import Discreet, Keys, access_options, checked_keys
from aloof.cli.running import run_service
from aloof.demo.feeding import Feeder, demo_config
from aloof.demo.shop import Shop
from aloof.settings import Settings

if TYPE_CHECKING:
    from fastapi import FastAPI


@click.command(cls=Discreet, context_settings={"auto_envvar_prefix": "ALOOF"})
@access_options
def demo(host: str, port: int, api_keys: Keys | None, api_keys_file: Keys | None, allow_anonymous: bool) -> None:
    """Run the service with live synthetic streams, and keep nothing."""
    own_key = secrets.token_urlsafe()  # The user's keys may all be for reading.
    if keys := checked_keys(host, api_keys, api_keys_file, allow_anonymous):
        keys += read_keys(f"{own_key}:write")
    logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log each post.
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))  # A closed terminal cleans up too.
    with TemporaryDirectory(prefix="aloof-demo-") as folder:
        store = f"sqlite:///{folder}/aloof.db"
        settings = Settings(store, config=demo_config(), api_keys=keys, allow_anonymous=allow_anonymous)
        run_service(settings, host, port, partial(_feed, own_key))


async def _feed(key: str, app: "FastAPI", url: str) -> None:
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport, base_url=url, auth=("", key)) as http:
        while (await http.get("/readyz")).is_error:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        feeder = Feeder(http, Shop(int(time.time())))
        await feeder.load_history()
        click.echo(f"The dashboard is at {url}/ and an incident is on its way. Ctrl-C ends the demo.")
        await feeder.keep_sending()
