"""Plots of models with stays, an autoregression or groups."""

import pytest
from expanded_models import MODELS
from numpy.testing import assert_allclose
from scipy import stats

from hmmx import HMMError, plot


def texts(figure):
    return [text.get_text() for text in figure.findobj(lambda each: hasattr(each, "get_text"))]


@pytest.mark.parametrize("name", MODELS)
def test_the_states_are_named_as_results_name_them(name):
    model = MODELS[name]
    x = model.sample(100, rng=0).observations
    [legend] = plot.states(model, x).legends
    assert [each.get_text() for each in legend.texts] == list(map(str, model.reported_states))
    assert plot.residuals(model, x).axes
    assert set(map(str, model.states)) <= set(texts(plot.transitions(model)))


def test_emissions_are_drawn_for_each_state_of_a_group():
    figure = plot.emissions(MODELS["groups"], MODELS["groups"].sample(100, rng=0).observations)
    assert [each.get_text() for each in figure.legends[0].texts] == ["a", "b", "c"]


def test_the_laws_of_stays():
    lengths, chances = plot.stays(MODELS["durations"]).axes[0].lines[1].get_data()
    assert_allclose(chances, stats.poisson(8).pmf(lengths - 1))
    assert any("mean stay 9" in text for text in texts(plot.transitions(MODELS["durations"])))
    with pytest.raises(HMMError, match="only a model with Durations"):
        plot.stays(MODELS["ar"])
