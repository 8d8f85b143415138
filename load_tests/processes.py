"""Commands as whole processes, from the start of Python to its exit."""

import subprocess
import sys


def python(*arguments: object) -> bytes:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return done.stdout


def aloof(*arguments: object) -> bytes:
    return python("-m", "aloof", *arguments)
