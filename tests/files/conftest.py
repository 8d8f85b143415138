import csv
import io
import json

import pytest
from click.testing import CliRunner

from aloof import cli
from aloof.formats import table


class Aloof:
    """Runs commands in this process."""

    def __call__(self, *arguments, stdin=None, code=0):
        result = CliRunner().invoke(cli.main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, *arguments, stdin=None):
        return json.loads(self(*arguments, "--format", "json", stdin=stdin).stdout)

    def csv(self, *arguments, stdin=None):
        return list(csv.DictReader(io.StringIO(self(*arguments, "--format", "csv", stdin=stdin).stdout)))

    def refusal(self, *arguments, stdin=None, code=1):
        result = self(*arguments, stdin=stdin, code=code)
        assert result.stdout == ""
        return result.stderr.splitlines()[-1]


@pytest.fixture
def aloof(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Aloof()


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """Files of a few hundred rows are read in parts, as large ones are."""
    monkeypatch.setattr(table, "_PART_ROWS", 97)
