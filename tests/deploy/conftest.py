import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def need():
    """Skips a test whose programs are missing. CI has no such excuse."""

    def need(*programs):
        if missing := [program for program in programs if not shutil.which(program)]:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"Needs {', '.join(missing)}, which `make test-all` installs if micromamba is on PATH.")

    return need


@pytest.fixture
def secrets_file(root, tmp_path):
    subprocess.run(["sh", root / "docker/make-secrets.sh"], cwd=tmp_path, check=True)
    return tmp_path / ".env"


@pytest.fixture
def secrets(secrets_file):
    return dict(line.split("=") for line in secrets_file.read_text().split())
