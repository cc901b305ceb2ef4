import csv
import io
from pathlib import Path

import pytest
from typer.testing import CliRunner

import hmmx
from hmmx.cli import app
from hmmx.io.models import example_names, example_text


class Command:
    """Runs `hmmx` in this process."""

    def run(self, *arguments, input=None):
        return CliRunner().invoke(app, list(map(str, arguments)), input, catch_exceptions=False)

    def __call__(self, *arguments, input=None):
        result = self.run(*arguments, input=input)
        assert result.exit_code == 0, result.stderr
        assert all(line.startswith("hmmx: ") for line in result.stderr.splitlines())
        return result.stdout

    def rows(self, *arguments, input=None):
        return list(csv.DictReader(io.StringIO(self(*arguments, "--format", "csv", input=input))))

    def error(self, *arguments, input=None):
        result = self.run(*arguments, input=input)
        assert result.exit_code == 1
        assert result.stderr.count("\n") == 1
        return result.stderr


@pytest.fixture
def command(tmp_path, monkeypatch):
    """The command, in a folder that holds the examples as NAME.toml, and counts.json."""
    monkeypatch.chdir(tmp_path)
    for name in example_names():
        Path(f"{name}.toml").write_text(example_text(name))
    moves = [[0.9, 0.1], [0.1, 0.9]]
    hmmx.save(hmmx.HMM([0.5, 0.5], moves, hmmx.Poisson([10, 30]), ["calm", "wild"]), "counts.json")
    return Command()
