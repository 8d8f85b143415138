"""Starts a Redis and aloof on loopback, and runs one k6 scenario against them."""

import secrets
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from load_tests.k6 import SCENARIOS, run_scenario
from tests.support.redis_server import RedisServer
from tests.support.server import Server


@click.command(help=__doc__)
@click.argument("scenario", type=click.Choice(SCENARIOS))
@click.option("--appendfsync", default="everysec", type=click.Choice(["always", "everysec"]), envvar="APPENDFSYNC")
def main(scenario: str, appendfsync: str) -> None:
    key = secrets.token_hex(24)
    with (
        TemporaryDirectory(prefix="aloof-load-") as folder,
        RedisServer(Path(folder), "--appendfsync", appendfsync) as redis,
        Server(redis.url, Path(folder), env={"ALOOF_API_KEYS": key}) as server,
    ):
        sys.exit(run_scenario(scenario, ALOOF_URL=server.url, ALOOF_API_KEY=key))


main()
