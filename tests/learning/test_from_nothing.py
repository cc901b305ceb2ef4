"""Default fits on data drawn from known models."""

import numpy as np
import pytest
from families import EXAMPLES
from numpy.testing import assert_allclose, assert_array_equal

import hmmx
from hmmx.learning.data import dataset


def known_model(size, kind, family, rng):
    usual = {"sticky": np.arange(size), "alternating": np.roll(np.arange(size), -1)}
    usual["mixed"] = np.where(np.arange(size) % 2, usual["sticky"], usual["alternating"])
    transitions = 0.85 * np.eye(size)[usual[kind]] + 0.15 * rng.dirichlet(np.ones(size), size)
    if family is hmmx.Categorical:
        emissions = family(rng.dirichlet(np.full(10, 0.4), size))
    else:
        emissions = family(2.5 * rng.permutation(size), rng.uniform(0.3, 1.5, size))
    return hmmx.HMM(np.full(size, 1 / size), transitions, emissions)


@pytest.mark.parametrize("family", [hmmx.Categorical, hmmx.Gaussian])
@pytest.mark.parametrize("kind", ["sticky", "alternating", "mixed"])
@pytest.mark.parametrize("size", [2, 5, 8])
def test_the_fit_scores_as_well_as_the_truth(size, kind, family):
    truth = known_model(size, kind, family, np.random.default_rng(size))
    x = truth.sample(2000, rng=0).observations
    fit = hmmx.fit(x, family, size)
    assert fit.log_likelihood >= truth.log_likelihood(x)
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x), rel=1e-12)
    assert np.diff(fit.history).min() > -1e-9


@pytest.mark.parametrize("seed", range(4))
def test_overlapping_states_that_alternate_or_are_rare(seed):
    rng = np.random.default_rng(seed)
    overlapping = hmmx.Categorical(rng.dirichlet(np.full(13, 2), 2))
    for transitions, emissions in [
        ([[0.01, 0.99], [0.99, 0.01]], overlapping),
        ([[0.998, 0.002], [0.4, 0.6]], hmmx.Poisson([5.4, 1])),
    ]:
        truth = hmmx.HMM([0.5, 0.5], transitions, emissions)
        x = truth.sample(8000, rng=rng).observations
        assert hmmx.fit(x, type(emissions), 2, rng=seed).log_likelihood >= truth.log_likelihood(x)


def test_a_large_alphabet_with_no_stickiness():
    rng = np.random.default_rng(0)
    words = hmmx.Categorical(rng.dirichlet(np.full(300, 0.1), 5))
    truth = hmmx.HMM(np.full(5, 0.2), rng.dirichlet(np.ones(5), 5), words)
    x = truth.sample(8000, rng=0).observations
    assert hmmx.fit(x, hmmx.Categorical, 5).log_likelihood >= truth.log_likelihood(x)


def test_a_seed_gives_one_fit_with_states_in_order():
    x = known_model(4, "sticky", hmmx.Gaussian, np.random.default_rng(0)).sample(600, rng=0)
    first, again, other = (hmmx.fit(x.observations, hmmx.Gaussian, 4, rng=n) for n in (1, 1, 2))
    assert_array_equal(first.history, again.history)
    assert_array_equal(first.model.transitions, again.model.transitions)
    assert_allclose(first.model.transitions, other.model.transitions, atol=1e-3)
    assert (np.diff(first.model.emissions.means) > 0).all()


def test_what_the_sample_misses_stays_possible(monkeypatch):
    monkeypatch.setattr(dataset, "_SEARCH_STEPS", 320)
    truth = EXAMPLES["categorical"].model()
    x = truth.sample(5000, rng=0).observations.copy()
    x[100] = 3
    fit = hmmx.fit(x, hmmx.Categorical, 2)
    assert fit.model.emissions.symbols == (0, 1, 2, 3)
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x))
    assert_allclose(fit.model.transitions, truth.transitions, atol=0.05)


@pytest.mark.parametrize("sample_steps", [320, 100_000])
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_few_labels_say_which_state_is_which(monkeypatch, names, sample_steps):
    monkeypatch.setattr(dataset, "_SEARCH_STEPS", sample_steps)
    sample = EXAMPLES["gaussian"].model(states=names).sample(3000, rng=0)
    labels = [state if 50 < step < 90 else None for step, state in enumerate(sample.states)]
    model = hmmx.fit(sample.observations, hmmx.Gaussian, labels=labels).model
    means = dict(zip(model.states, model.emissions.means.round(), strict=True))
    assert means == {names[0]: 0, names[1]: 4}


def test_some_starting_values_may_be_given():
    x = np.repeat([9, 1, 20], 40)
    chain = {"start": [1, 0, 0], "transitions": [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]}
    fit = hmmx.fit(x, hmmx.Poisson, 3, initial=chain)
    assert_allclose(fit.model.emissions.rates, [9, 1, 20], rtol=1e-3)
    assert fit.n_parameters == 5
    given = {"initial": {"rates": [20, 9, 1]}, "fixed": "rates"}
    model = hmmx.fit(x, hmmx.Poisson, 3, **given).model
    assert_array_equal(model.emissions.rates, [20, 9, 1])
    assert model.start.argmax() == 1


def test_restarts_rescue_a_poor_model_and_keep_its_zeros():
    x = np.repeat([30, 1], 40)
    model = hmmx.HMM([1, 0], [[0.9, 0.1], [0, 1]], hmmx.Poisson([15, 5000]))
    fitted = hmmx.fit(x, model, restarts=5).model
    assert_allclose(fitted.emissions.rates, [30, 1], rtol=1e-6)
    assert fitted.transitions[1, 0] == 0


def test_end_probabilities_are_learned():
    truth = EXAMPLES["poisson"].model(transitions=[[0.9, 0.1], [0.1, 0.7]], end=[0, 0.2])
    x = hmmx.Sequences([truth.sample(rng=seed).observations for seed in range(200)])
    fit = hmmx.fit(x, hmmx.Poisson, 2, end=True)
    assert fit.log_likelihood >= truth.log_likelihood(x).sum()
    assert_allclose(fit.model.end, truth.end, atol=0.03)


def test_a_weight_is_a_repeat():
    a, b = (EXAMPLES["poisson"].data(60, seed) for seed in (0, 1))
    weighted = hmmx.fit(hmmx.Sequences([a, b]), hmmx.Poisson, 2, weights=[2, 1], tol=1e-10)
    repeated = hmmx.fit(hmmx.Sequences([a, a, b]), hmmx.Poisson, 2, tol=1e-10)
    assert weighted.bic == pytest.approx(repeated.bic)
    tiny = hmmx.fit(hmmx.Sequences([a, b]), hmmx.Poisson, 2, weights=[2e-9, 1e-9])
    assert_allclose(tiny.model.emissions.rates, weighted.model.emissions.rates, rtol=1e-4)


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("repeats", [1, 9])
def test_one_value_is_enough_for_a_valid_model(name, repeats):
    x = EXAMPLES[name].data(1).repeat(repeats, axis=0)
    fit = hmmx.fit(x, EXAMPLES[name].spec, 3, restarts=3, max_iter=30)
    assert np.isfinite(fit.model.log_likelihood(x))


def test_a_state_that_really_is_constant_is_found_and_reported():
    x = np.where(np.arange(300) // 30 % 2, 0, np.random.default_rng(0).normal(5, 1, 300))
    fit = hmmx.fit(x, hmmx.Gaussian, 2)
    assert fit.floored["variances"].tolist() == [True, False]


@pytest.mark.parametrize("name", ["full", "tied", "tied mixture"])
def test_a_wild_outlier_leaves_covariances_usable(name):
    x = EXAMPLES[name].data(80).copy()
    x[40] = 1e9
    fit = hmmx.fit(x, EXAMPLES[name].spec, 3, restarts=4, max_iter=30)
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x))


def test_a_rare_narrow_state_is_no_collapse():
    x = np.random.default_rng(0).standard_normal(2000)
    x[1000:1080] = 5 + 1e-6 * x[:80]
    fit = hmmx.fit(x, hmmx.Gaussian, 2)
    assert fit.model.emissions.variances[1] == pytest.approx(x[1000:1080].var(), rel=1e-6, abs=0)


def test_symbols_are_found_in_any_form():
    forms = [
        ("b a b", ("a", "b")),
        (["10", "9", None], ("9", "10")),
        (np.array([6.0, 1, np.nan]), (1, 6)),
        (hmmx.Indices([2, -1, 0], missing=-1), (0, 1, 2)),
        (hmmx.Sequences([["up"], "up down", "up", "flat"]), ("down", "flat", "up")),
        (hmmx.Sequences(["AC", "GT"]), tuple("ACGT")),
    ]
    for x, symbols in forms:
        assert hmmx.fit(x, hmmx.Categorical, 1).model.emissions.symbols == symbols


def test_selection_finds_the_number_of_states():
    truth = known_model(3, "sticky", hmmx.Gaussian, np.random.default_rng(0))
    selection = hmmx.select(iter(truth.sample(500, rng=0).observations), hmmx.Gaussian, range(1, 5))
    assert selection.best.model.n_states == 3
    assert [fit.n_parameters for fit in selection] == [2, 7, 14, 23]
