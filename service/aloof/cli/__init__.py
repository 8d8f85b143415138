"""The `aloof` command."""

import click

from aloof import __version__
from aloof.cli.backfill import backfill
from aloof.cli.check import check
from aloof.cli.commands import detect, diagnose, evaluate, rank
from aloof.cli.compile import compile_kernels
from aloof.cli.demo import demo
from aloof.cli.serve import serve
from aloof.cli.transfer import export_command, import_command


@click.group(
    commands=[
        serve,
        demo,
        compile_kernels,
        check,
        export_command,
        import_command,
        backfill,
        detect,
        rank,
        evaluate,
        diagnose,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="aloof")
def main() -> None:
    """Streaming anomaly detection."""
