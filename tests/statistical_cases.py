"""The cases in ../shared/cases/statistical, each fitted by a peer. Tests skip without them."""

import json
from functools import cache, cached_property
from pathlib import Path

import pandas as pd
import pytest

import hmmx

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "cases" / "statistical"


class Case:
    """An entry of cases.json. Its keys are attributes, such as `model` and `peer_fit`."""

    def __init__(self, entry):
        self.file = FOLDER / entry["data"]
        vars(self).update({key: value for key, value in entry.items() if key != "data"})

    @cached_property
    def frame(self):
        """The rows that the case uses, with all their columns."""
        rows = slice(*self.model.get("rows", [None]))
        return pd.read_csv(self.file).iloc[rows].reset_index(drop=True)

    @cached_property
    def data(self):
        """The frame, as `Sequences` if the case has several."""
        by = self.model.get("by")
        return self.frame if by is None else hmmx.Sequences.from_frame(self.frame, by)


@cache
def case(name):
    if not FOLDER.is_dir():
        pytest.skip("needs the cases and data in ../shared")
    entries = json.loads((FOLDER / "cases.json").read_text())
    return Case(next(entry for entry in entries if entry["id"] == name))
