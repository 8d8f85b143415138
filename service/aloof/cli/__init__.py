"""The `aloof` command. Each subcommand imports its work only when it runs, so that --help is quick."""

import click

from aloof import __version__
from aloof.cli.serve import serve


@click.group(
    commands=[serve],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="aloof")
def main() -> None:
    """Streaming anomaly detection."""
