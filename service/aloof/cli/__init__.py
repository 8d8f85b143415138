"""The `aloof` command."""

from collections import UserDict
from pkgutil import resolve_name
from typing import Any

import click

from aloof import __version__

_COMMANDS = {
    "serve": "serve:serve",
    "demo": "demo:demo",
    "compile": "compile:compile_kernels",
    "check": "check:check",
    "export": "transfer:export_command",
    "import": "transfer:import_command",
    "backfill": "backfill:backfill",
    "detect": "commands:detect",
    "rank": "commands:rank",
    "evaluate": "commands:evaluate",
    "diagnose": "commands:diagnose",
}


class _OnDemand(UserDict[str, Any]):
    """Imports a command when it is looked up, so that none waits for the libraries of the others."""

    def __getitem__(self, name: str) -> Any:
        return resolve_name(f"aloof.cli.{self.data[name]}")


@click.group(
    commands=_OnDemand(_COMMANDS), context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__, prog_name="aloof")
def main() -> None:
    """Streaming anomaly detection."""
