"""Results go to standard output as Markdown, and progress goes to standard error."""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def target(aim: str, is_met: bool) -> str:
    return f"{aim}: {'met' if is_met else 'MISSED'}"


def machine() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scikit-learn"))
    cores = f"{os.cpu_count()} cores ({platform.machine()}), load average {os.getloadavg()[0]:.1f} at the start"
    return f"{cores}. Python {platform.python_version()}, {libraries}."
