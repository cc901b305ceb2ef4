"""PyTorch and JAX are optional."""

import importlib
import subprocess
import sys

import pytest


def test_hmmx_imports_neither_library():
    program = (
        "import sys, hmmx.functional; from hmmx import *; print({'torch', 'jax'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_missing_library_names_its_extra(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"hmmx.{library}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"hmmx\[{library}\]"):
        importlib.import_module(f"hmmx.{library}")
