"""Whatever a user can cause ends in one line, and costs no file."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import hmmx
from hmmx.io import models

HMMX = [sys.executable, "-m", "hmmx"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score absent.toml -s red", "absent.toml: No such file"),
        ("score boxes.toml absent.csv", "absent.csv: No such file"),
        ("score boxes.toml", "--sequence"),
        ("score boxes.toml data.csv -s red", "either"),
        ("score boxes.toml -s red,whit", "step 2: unknown symbol 'whit'. Did you mean 'white'?"),
        ("score boxes.toml -s red --by id", "are for tables"),
        ("score counts.json data.csv -c a -c b", "the model takes 1"),
        ("score boxes.toml -s red -o nowhere/out.csv", "nowhere/out.csv: No such file"),
        ("score boxes.toml -s red -o out.parquet", "written as text"),
        ("decode boxes.toml -s red -o ./boxes.toml", "is also an input"),
        ("decode boxes.toml -s red -f bed --show posteriors", "BED holds segments"),
        ("sample boxes.toml --length 100000000000000", "the limit is"),
        ("forecast boxes.toml -s red --steps 100000000000000", "the limit is"),
        ("example boxs", "Did you mean 'boxes'?"),
    ],
)
def test_bad_requests(command, arguments, message):
    assert message in command.error(*arguments.split())


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted"),
        (MemoryError(), 1, "Out of memory"),
        (ModuleNotFoundError(name="matplotlib.pyplot"), 1, "pip install 'hmmx[plot]'"),
    ],
)
def test_other_failures(command, monkeypatch, error, status, message):
    def fail(path):
        raise error

    monkeypatch.setattr(models, "load", fail)
    result = command.run("show", "boxes.toml")
    assert (result.exit_code, result.stderr.count("\n")) == (status, 1)
    assert message in result.stderr


def test_version(command):
    assert command("--version") == f"hmmx {hmmx.__version__}\n"


def test_a_closed_pipe_is_no_error(command):
    arguments = [*HMMX, "sample", "boxes.toml", "--length", "200000"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"sequence,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_a_clear_error():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*HMMX, "example", "boxes"], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"hmmx: No space left on device.\n")


def test_output_is_utf8_whatever_the_locale(command):
    hmmx.save(hmmx.HMM([1], [[1]], hmmx.Poisson([1]), states=["雨"]), "rain.json")
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output([*HMMX, "show", "rain.json", "-f", "toml"], env=environment)
    assert "雨" in output.decode()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", {"numpy", "numba", "rich", "pyarrow"}),
        ("score gc-content.toml x.fa", {"pyarrow", "pandas", "scipy.sparse", "scipy.special"}),
    ],
)
def test_only_what_is_needed_is_imported(command, arguments, unwanted):
    Path("x.fa").write_text(">x\nACGT\n")
    traced = [sys.executable, "-X", "importtime", *HMMX[1:], *arguments.split()]
    for _ in range(2):  # To compile, Numba imports more of SciPy.
        report = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted
