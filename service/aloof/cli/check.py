"""`aloof check`."""

from pathlib import Path

import click

from aloof.cli.console import counted, printable


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def check(file: Path) -> None:
    """Check a config file as `aloof serve --config` would, with nothing started."""
    from aloof.cli.config_reading import read_config_file  # Takes a second, which --help should not.

    config = read_config_file(file)
    parts = (
        counted(len(config.streams), "stream"),
        counted(len(config.rules), "rule"),
        counted(len(config.receivers), "receiver"),
    )
    click.echo(printable(f"{file} is valid: {', '.join(parts)}."))
