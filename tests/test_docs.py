"""The code in the manual runs: a page's blocks in order, in an empty folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hmmx

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks_of(page, language="python"):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_the_python_on_the_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "manual"}
    for number, block in enumerate(blocks_of(page), start=1):
        for library in re.findall(r"^import (torch|jax|numpyro)$", block, re.MULTILINE):
            pytest.importorskip(library)
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
    assert namespace.keys() - {"__name__", "__builtins__"}
    for picture in re.findall(r"\]\(\.\./images/(.+?)\)", page.read_text(encoding="utf-8")):
        assert (tmp_path / picture).exists(), "a recipe draws the picture that it shows"


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_recipes_do_what_they_say(tmp_path):
    script = 'hmmx() { "$PYTHON" -m hmmx "$@"; }\n' + "".join(
        blocks_of(ROOT / "docs/recipes/command-line.md", "sh")
    )
    command, environment = (
        ["bash", "-eo", "pipefail", "-c", script],
        os.environ | {"PYTHON": sys.executable},
    )
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8")
    words = " ".join(printed.split())
    assert "Fresh slips: 1. Errors only carried forward: 2." in words
    assert "HMM with 2 states and poisson emissions" in words
    assert (tmp_path / "segments.bed").read_text().split()[-2] == "50000"


@pytest.mark.parametrize("language", ["toml", "json"])
def test_the_model_files_on_their_page_load(language, tmp_path):
    path = tmp_path / f"model.{language}"
    for block in blocks_of(ROOT / "docs/model-format.md", language):
        path.write_text(block, encoding="utf-8")
        assert hmmx.load(path).n_states in (2, 3)


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in hmmx.__all__ if not re.search(rf"`{name}\b", reference)] == []
