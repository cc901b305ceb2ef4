import json

import pytest

import hmmx


@pytest.fixture
def weather():
    return hmmx.example("weather")


@pytest.fixture
def awkward():
    """A model whose names mean something to HTML, Markdown, LaTeX or a terminal."""
    states = ["<b>", "50%_a", "a|b", "*x* `y` [z](w)", "\\input{$#}^~&", "</script>\x1b[2J\n"]
    emissions = hmmx.Categorical([[0.5, 0.5]] * 6, symbols=['"><i>', "{{ 7*7 }}"])
    return hmmx.HMM(["1/6"] * 6, [["1/6"] * 6] * 6, emissions, states=states)


@pytest.fixture(scope="session")
def textbook(shared):
    """The published cases, each with its model built."""
    cases = json.loads((shared / "cases" / "textbook.json").read_text())["cases"]
    for case in cases:
        table = case["model"].pop("emissions")
        emissions = hmmx.Categorical(table["probabilities"], symbols=table["symbols"])
        case["model"] = hmmx.HMM(emissions=emissions, **case["model"])
    return cases
