"""Different ways to say one thing give one fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmmx

MODEL = hmmx.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], hmmx.Poisson([2, 9]), ["low", "high"])
SITES = hmmx.Sequences({"b": [1, 2, 9], "a": [8, 3, 3]})


@pytest.mark.parametrize(
    "weights",
    [{"a": 3, "b": 1}, pd.Series({"a": 3, "b": 1}), pd.Series([1, 3]), pd.Series([1, 3], [0, 0])],
)
def test_weights_go_by_id_where_they_have_ids(weights):
    fit = hmmx.fit(SITES, MODEL, weights=weights, max_iter=0)
    assert fit.log_likelihood == pytest.approx(MODEL.log_likelihood(SITES) @ [1, 3])


@pytest.mark.parametrize("form", [dict, hmmx.Sequences])
def test_labels_go_by_id_where_they_have_ids(form):
    labels = form({"a": ["high", "low", "low"], "b": ["low", "low", "high"]})
    assert_allclose(hmmx.fit(SITES, MODEL, labels=labels).model.emissions.rates, [9 / 4, 17 / 2])


@pytest.mark.parametrize(
    "fixed",
    [
        {"rates": [True, False]},
        {"emissions.rates": {"low": True}},
        {"emissions": {"low": True}},
        {"emissions": {"rates": [True, False]}, "start": False},
    ],
)
def test_spellings_of_a_mask(fixed):
    fit = hmmx.fit(SITES, MODEL, fixed=fixed)
    assert_array_equal(fit.model.emissions.rates == [2, 9], [True, False])
    assert fit.n_parameters == 4


def test_components_can_be_frozen_together():
    mixture = hmmx.Mixture([[0.5, 0.5]] * 2, [hmmx.Poisson([1, 7]), hmmx.Poisson([3, 12])])
    fitted = hmmx.fit(SITES, MODEL.replace(emissions=mixture), fixed="components").model.emissions
    assert [each.rates.tolist() for each in fitted.components] == [[1, 7], [3, 12]]
    assert (fitted.weights != 0.5).all()


@pytest.mark.parametrize(
    "family", [hmmx.Categorical, hmmx.Mixture, {"n": hmmx.Poisson, "size": hmmx.Gaussian}]
)
def test_the_order_of_sequences_has_no_effect(family):
    rng = np.random.default_rng(0)
    x = [rng.poisson(3, length).astype(float) for length in (40, 2500, 40, 1, 2500)]
    x[0][0] = np.nan
    x.append(x[0])
    if isinstance(family, dict):
        x = [{"n": each, "size": each[::-1]} for each in x]

    def fitted(order):
        data, weights = hmmx.Sequences([x[n] for n in order]), 1.0 + order
        return hmmx.fit(data, family, 2, weights=weights, max_iter=5, restarts=3).history

    assert_array_equal(fitted(np.arange(6)), fitted(np.array([5, 4, 2, 3, 0, 1])))


def test_a_strict_numpy_is_no_obstacle():
    x = [0, 1, 0, 900, 950, 2, 1, 930]
    with np.errstate(all="raise"):
        assert_allclose(hmmx.fit(x, hmmx.Poisson, 2).model.emissions.rates, [0.8, 2780 / 3])


def test_a_family_without_an_update_says_so():
    class Laplace(hmmx.Independent):
        def __init__(self, centres):
            self.centres = self.per_feature("centres", centres)

        def log_densities(self, x):
            return -abs(x - self.over_time(self.centres)) - np.log(2)

    model = MODEL.replace(emissions=Laplace([2, 9]))
    with pytest.raises(hmmx.HMMError, match="need constraints for 'centres'"):
        hmmx.fit(SITES, model)
    assert hmmx.fit(SITES, model, fixed="emissions").converged


def test_a_family_that_gives_nan_is_named():
    class Careless(hmmx.Emissions):
        def __init__(self, means):
            self.means = self.per_state("means", means)

        def log_density(self, x):
            return -((x - self.means) ** 2)

    with pytest.raises(hmmx.HMMError, match="0 for a missing step"):
        MODEL.replace(emissions=Careless([0, 1])).log_likelihood([0, None])


def test_frozen_entries_hold_in_a_family_that_ignores_the_rules():
    class Unruly(hmmx.Poisson):
        def update(self, statistics, rules):
            return Unruly((statistics["total"] / statistics["count"]).ravel())

    fixed = {"rates": [True, False]}
    own = hmmx.fit(SITES, MODEL.replace(emissions=Unruly([2, 9])), fixed=fixed).model.emissions
    assert own.rates[0] == 2
    assert_allclose(own.rates, hmmx.fit(SITES, MODEL, fixed=fixed).model.emissions.rates)


def test_a_family_that_does_not_know_its_states_is_named():
    class Stateless(hmmx.Emissions):
        def log_density(self, x):
            return -abs(x - [0, 1])

    with pytest.raises(hmmx.HMMError, match="Stateless has no n_states"):
        MODEL.replace(emissions=Stateless())


def test_a_fit_that_is_used_as_a_model_says_what_to_use():
    fit = hmmx.fit([1, 3, 2], hmmx.Poisson, 1)
    with pytest.raises(AttributeError, match=r"no 'viterbi', but its model has\. Use fit\.model"):
        fit.viterbi([1])
    with pytest.raises(AttributeError, match=r"Use fit\.model"):
        hmmx.pseudo_residuals(fit, [1])
    with pytest.raises(AttributeError, match="has no attribute 'vitrebi'"):
        fit.vitrebi([1])


def test_a_column_of_text_among_the_observations_may_be_a_spare_one():
    with pytest.raises(hmmx.HMMError, match=r"'quarter'.*not an observation, leave it out"):
        hmmx.fit({"quarter": ["Q1", "Q2"], "growth": [0.5, 1.0]}, hmmx.Gaussian, 1)
