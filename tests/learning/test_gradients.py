"""Gradients against differences of the likelihood, and ties against an independent optimiser."""

import numpy as np
import pytest
from families import EXAMPLES, with_gaps
from gradients import assert_gradient_is_right
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special

import hmmx

ROWS = [[0.7, 0.2, 0.1], [0.2, 0.5, 0.3], [0.25, 0.15, 0.6]]
COUNTS = hmmx.HMM([0.5, 0.3, 0.2], ROWS, hmmx.Poisson([2, 7, 15]), "abc")
RING = sparse.csr_array([[0.7, 0.3, 0], [0, 0.6, 0.4], [0.2, 0, 0.8]])


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_gradient_of_every_family(name):
    example = EXAMPLES[name]
    space = assert_gradient_is_right(example.model(), with_gaps(example.data(120), {5, 77}))
    assert space.n_free == 3 + example.n_free


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_differences_follow_the_units(unit):
    family = hmmx.StudentT(np.array([0, 1e4 + 6]) * unit, np.array([1, 2]) * unit, [5, 9])
    model = EXAMPLES["gaussian"].model(emissions=family)
    assert_gradient_is_right(model, model.sample(100, rng=0).observations)


def test_the_gradient_of_correlated_features_with_gaps():
    x = EXAMPLES["full"].data(100)
    x[::7, 0] = np.nan
    assert_gradient_is_right(EXAMPLES["full"].model(), x)


@pytest.mark.parametrize(
    ("changes", "options", "n_free"),
    [
        ({"start": "stationary"}, {}, 9),
        ({"start": "stationary", "transitions": RING}, {}, 6),
        ({"transitions": RING * 0.9, "end": [0.1] * 3}, {}, 11),
        ({"transitions": np.multiply(ROWS, 0.9), "end": [0.1] * 3}, {"tied": "end"}, 12),
        ({}, {"fixed": {"transitions": np.eye(3), "rates": [0, 1, 0]}}, 7),
        ({}, {"tied": "transitions"}, 7),
        ({}, {"tied": [("transitions", "a", "b"), ("transitions", "c", "a")]}, 10),
        ({}, {"tied": [["start['a']", "transitions[b][c]"], ["rates[0]", "rates[1]"]]}, 9),
        ({}, {"prior": {"transitions": 2, "rates": hmmx.PseudoData(9, 2)}}, 11),
        ({}, {"labels": [["a", {"b", "c"}] + [None] * 38] * 3}, 11),
    ],
)
def test_the_gradient_of_the_chain(changes, options, n_free):
    x = hmmx.Sequences.from_lengths(COUNTS.sample(120, rng=0).observations, [40] * 3)
    assert assert_gradient_is_right(COUNTS.replace(**changes), x, **options).n_free == n_free


def best_by_scipy(build, guess, x):
    found = optimize.minimize(lambda v: -build(v).log_likelihood(x), guess, method="BFGS")
    return -found.fun


def test_a_symmetric_matrix_is_fitted_under_ties():
    x = COUNTS.sample(400, rng=1).observations
    tied = [[("transitions", i, j), ("transitions", j, i)] for i, j in ("ab", "ac", "bc")]

    def build(v):
        moves = np.zeros((3, 3))
        moves[np.triu_indices(3, 1)] = special.expit(v[:3]) / 2
        moves += moves.T
        rows = moves + np.diag(1 - moves.sum(axis=1))
        return COUNTS.replace(transitions=rows, emissions=hmmx.Poisson(np.exp(v[3:])))

    fit = hmmx.fit(x, COUNTS, tied=tied, fixed="start")
    assert_array_equal(fit.model.transitions, fit.model.transitions.T)
    assert (fit.converged, fit.n_parameters) == (True, 6)
    assert fit.log_likelihood == pytest.approx(
        best_by_scipy(build, [0, 0, 0, 1, 2, 3], x), abs=1e-5
    )
    assert np.diff(fit.history).min() > -1e-10


@pytest.mark.parametrize(
    ("family", "tied"),
    [
        (hmmx.Gaussian([1, 2], [1, 9]), "means"),
        (hmmx.Gamma([2, 3], [1, 6]), "shapes"),
        (hmmx.Gamma([2, 9], [1, 2]), "scales"),
        (hmmx.Weibull([2, 3], [1, 6]), "shapes"),
        (hmmx.VonMises([1, 2], [1, 9]), "means"),
        (hmmx.StudentT([1, 8], [1, 2], [3, 4]), "degrees_of_freedom"),
    ],
)
def test_any_parameter_can_be_tied_across_states(family, tied):
    truth = EXAMPLES["gaussian"].model(emissions=family)
    x = truth.sample(300, rng=0).observations
    names = list(family.arrays())

    def build(v):
        values = dict(zip([n for n in names if n != tied], v[1:].reshape(-1, 2), strict=True))
        values[tied] = v[[0, 0]]
        return truth.replace(emissions=family.replace(**{n: np.exp(v) for n, v in values.items()}))

    guess = np.log(
        [family.arrays()[tied][0], *np.ravel([family.arrays()[n] for n in names if n != tied])]
    )
    fit = hmmx.fit(x, truth, tied=tied, fixed=["start", "transitions"])
    assert np.ptp(fit.model.emissions.arrays()[tied]) == 0
    assert (fit.converged, fit.n_parameters) == (True, len(guess))
    assert fit.log_likelihood == pytest.approx(best_by_scipy(build, guess, x), abs=1e-5)
    assert hmmx.fit(x, type(family), 2, tied=tied).log_likelihood > fit.log_likelihood


def test_one_tied_update_pools_the_counts():
    x = COUNTS.sample(50, rng=0).observations
    start = COUNTS.replace(emissions=hmmx.Poisson([3, 3, 15]))
    weights = start.smooth(x)[:, :2].sum(axis=1)
    fit = hmmx.fit(x, start, tied=[("rates", "a"), ("rates", "b")], max_iter=1, tol=0)
    assert_allclose(fit.model.emissions.rates[:2], np.average(x, weights=weights), rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tied": "rate"}, "Did you mean 'rates'"),
        ({"tied": [("rates", "a"), ("start", "a")]}, "not all of one kind"),
        ({"tied": [("rates", "a"), ("rates", "z")]}, "unknown state 'z'"),
        ({"tied": [("rates", "a")]}, "not two places or more"),
        ({"tied": "rates", "fixed": {"rates": [1, 0, 0]}}, "equal starting values"),
        ({"tied": 3}, "Give names"),
    ],
)
def test_ties_that_make_no_sense_are_refused(options, message):
    with pytest.raises(hmmx.HMMError, match=message):
        hmmx.fit([1, 2, 3], COUNTS, **options)


def test_a_crawling_climb_is_finished_by_gradient():
    truth = hmmx.HMM("uniform", [[0.6, 0.4], [0.5, 0.5]], hmmx.Poisson([5, 7]))
    x = truth.sample(3000, rng=0).observations
    plain, fit = hmmx.fit(x, truth, max_iter=1000, tol=0), hmmx.fit(x, truth)
    assert fit.converged
    assert fit.n_iterations < 200
    assert fit.log_likelihood > plain.log_likelihood - 1e-4
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x), rel=1e-12)
    assert_array_equal(fit.history[:30], plain.history[:30])


def test_a_sparse_stationary_fit_equals_the_dense():
    x = COUNTS.replace(transitions=RING).sample(300, rng=0).observations
    thin, full = (
        hmmx.fit(x, COUNTS.replace(transitions=each), stationary=True)
        for each in (RING, RING.toarray())
    )
    assert sparse.issparse(thin.model.transitions)
    assert_allclose(thin.history, full.history, rtol=1e-10)
    assert_allclose(thin.model.start, thin.model.stationary())


class Logistic(hmmx.Independent):
    """A density and its constraints, and nothing more."""

    family = "logistic"
    constraints = {"locations": hmmx.Real(), "scales": hmmx.Positive()}

    def __init__(self, locations, scales):
        self.locations = self.per_feature("locations", locations)
        self.scales = self.per_feature("scales", scales)

    def log_densities(self, x):
        z = (x - self.over_time(self.locations)) / self.over_time(self.scales)
        return -z - 2 * np.logaddexp(0, -z) - np.log(self.over_time(self.scales))

    @classmethod
    def blank(cls, survey, n_states):
        return cls(
            survey.for_each(n_states, survey.middle), survey.for_each(n_states, survey.width)
        )


@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_a_family_with_no_update_is_fitted_from_nothing(unit):
    truth = EXAMPLES["gaussian"].model()
    x = truth.sample(300, rng=0).observations

    def build(v):
        rows = special.softmax([[v[0], 0], [0, v[1]]], axis=1)
        return hmmx.HMM("stationary", rows, Logistic(v[2:4], np.exp(v[4:])))

    fit = hmmx.fit(x * unit, Logistic, 2, stationary=True)
    best = best_by_scipy(build, [2, 1, 0, 4, 0, 0], x)
    assert fit.log_likelihood + 300 * np.log(unit) == pytest.approx(best, abs=1e-4)
