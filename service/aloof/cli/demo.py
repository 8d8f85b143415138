"""`aloof demo`."""

import asyncio
import logging
import signal
import time
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click
import httpx

from aloof.cli.running import run_service
from aloof.cli.serve import host_option, port_option
from aloof.demo.feeding import Feeder, demo_config
from aloof.demo.shop import Shop
from aloof.settings import Settings

if TYPE_CHECKING:
    from fastapi import FastAPI


@click.command(context_settings={"auto_envvar_prefix": "ALOOF"})
@host_option
@port_option
def demo(host: str, port: int) -> None:
    """Run the service with live synthetic streams, and keep nothing."""
    logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log each post.
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))  # A closed terminal cleans up too.
    with TemporaryDirectory(prefix="aloof-demo-") as folder:
        run_service(Settings(f"sqlite:///{folder}/aloof.db", config=demo_config()), host, port, _feed)


async def _feed(app: "FastAPI", url: str) -> None:
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app, raise_app_exceptions=False), base_url=url) as http:
        while (await http.get("/readyz")).is_error:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        feeder = Feeder(http, Shop(int(time.time())))
        await feeder.load_history()
        click.echo(f"The dashboard is at {url}/ and an incident is on its way. Ctrl-C ends the demo.")
        await feeder.keep_sending()
