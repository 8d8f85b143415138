"""Load scenarios for k6."""

import os
import subprocess
from pathlib import Path

SCENARIOS = ("steady", "spike", "entities", "soak")


def run_scenario(name: str, **settings: str) -> int:
    """Prints the summary, and gives k6's exit status: 99 if a threshold was missed."""
    script = Path(__file__).with_name(f"{name}.js")
    command = ["k6", "run", "--quiet", "--no-usage-report", "--address", "127.0.0.1:0", script]
    return subprocess.run(command, env={**os.environ, **settings}, check=False).returncode
