"""`aloof serve`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from pydantic import ByteSize, TypeAdapter, ValidationError

from aloof.cli.access import Discreet, Keys, access_options, checked_keys
from aloof.cli.running import process_options, run_service
from aloof.config_file import ConfigFile
from aloof.notify.config import Receiver, check_url
from aloof.notify.links import read_external_url
from aloof.settings import Settings, default_store

LEAST_BUDGET = 2**20

store_option = click.option(
    "--store",
    metavar="URL",
    default=default_store,
    show_default="a SQLite file in your data folder",
    show_envvar=True,
    help="sqlite:///PATH, redis://, redis+cluster://, redis+sentinel:// or unix:///SOCKET. For TLS, rediss for redis.",
)
data_loss_option = click.option(
    "--accept-data-loss", is_flag=True, show_envvar=True, help="Allow a Redis with no append-only file."
)


def _external_url(_context: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    try:
        return read_external_url(given) if given else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _bytes(text: str) -> int:
    with suppress(ValidationError):
        if (size := TypeAdapter(ByteSize).validate_python(text)) >= LEAST_BUDGET:
            return int(size)
    raise ValueError("a size is at least 1MiB, and written like 4GiB or 512MB")


@click.command(cls=Discreet, context_settings={"auto_envvar_prefix": "ALOOF"})
@access_options
@store_option
@data_loss_option
@click.option(
    "--event-retention",
    default=Settings.event_retention,
    type=click.IntRange(1),
    show_envvar=True,
    help="How many of the newest events to keep.",
)
@click.option(
    "--config",
    metavar="FILE",
    type=click.Path(path_type=Path),
    show_envvar=True,
    help="A YAML file that declares streams, rules and receivers.",
)
@click.option("--alertmanager-url", metavar="URL", show_envvar=True, help="An Alertmanager to send alerts to.")
@click.option(
    "--external-url",
    metavar="URL",
    callback=_external_url,
    show_default="the address it listens on",
    show_envvar=True,
    help="Where browsers find the dashboard, for links in alerts.",
)
@click.option(
    "--max-rate",
    default=Settings.max_rate,
    type=click.IntRange(1, 10**9),
    show_envvar=True,
    help="Requests a second that a process takes from each key or, with no keys, in all.",
)
@click.option(
    "--max-streams",
    default=Settings.max_streams,
    type=click.IntRange(1),
    show_envvar=True,
    help="How many streams there may be.",
)
@click.option(
    "--memory-budget",
    metavar="SIZE",
    type=_bytes,
    show_default="a share of what the machine or container has",
    show_envvar=True,
    help="The memory for one process, such as 4GiB or 512MB.",
)
@process_options
def serve(
    host: str,
    port: int,
    api_keys: Keys | None,
    api_keys_file: Keys | None,
    config: Path | None,
    alertmanager_url: str | None,
    **settings: Any,
) -> None:
    """Run the service."""
    from aloof.cli.config_reading import read_config_file

    keys = checked_keys(host, api_keys, api_keys_file, settings["allow_anonymous"])
    declared = read_config_file(config) if config else ConfigFile()
    if alertmanager_url:
        declared = _with_alertmanager(declared, alertmanager_url)
    run_service(Settings(config=declared, api_keys=keys, **settings), host, port)


def _with_alertmanager(declared: ConfigFile, url: str) -> ConfigFile:
    try:
        added = Receiver(name="alertmanager", type="alertmanager", url=check_url(url))
        if any(receiver.name == added.name for receiver in declared.receivers):
            raise ValueError(f"the config file already has a receiver named {added.name}")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--alertmanager-url") from None
    return declared.model_copy(update={"receivers": [*declared.receivers, added]})
