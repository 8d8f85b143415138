"""Commands as whole processes, from the start of Python to its exit."""

import os
import subprocess
import sys


def python(*arguments: object) -> bytes:
    as_installed = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # Or each run would compile aloof's sources again.
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, env=as_installed)
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return done.stdout


def aloof(*arguments: object) -> bytes:
    return python("-m", "aloof", *arguments)
