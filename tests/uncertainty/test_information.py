"""Standard errors against closed forms, and against second differences of the likelihood alone."""

import pickle

import numpy as np
import pytest
from families import EXAMPLES
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.sparse import csr_array

import hmmx
from hmmx import HMM, HMMError
from hmmx.learning.data import dataset
from hmmx.parameters.space import ParameterSpace

MOVES = [[0.9, 0.1], [0.2, 0.8]]
NORMAL = HMM([0.5, 0.5], MOVES, hmmx.Gaussian([0.0, 3.0], [1.0, 2.0]), states=["calm", "wild"])
COUNTS = HMM([0.5, 0.5], MOVES, hmmx.Poisson([2.0, 8.0]))


def by_second_differences(height, size, step=1e-3):
    """The covariance at a maximum, which is at 0."""
    steps = step * np.eye(size)
    bends = [
        [height(a + b) - height(a - b) - height(b - a) + height(-a - b) for b in steps]
        for a in steps
    ]
    return np.linalg.inv(-np.array(bends) / (4 * step**2))


def flat(arrays):
    return np.concatenate([np.ravel(each) for each in arrays.values()])


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_family_has_the_errors_of_the_likelihood_s_own_curvature(name):
    example = EXAMPLES[name]
    x = example.data(900, seed=1)
    fit = hmmx.fit(x, example.model(), fixed="start", tol=1e-9)
    errors = fit.standard_errors
    held = {path: np.isnan(each) for path, each in errors.items()} | {"start": np.ones(2, bool)}
    space = ParameterSpace(fit.model, held)
    size = space.n_free
    covariance = by_second_differences(lambda v: space.model(v).log_likelihood(x), size)
    slopes = np.array([flat(space.model(v).arrays()) for v in 1e-7 * np.eye(size)])
    slopes = (slopes - flat(fit.model.arrays())) / 1e-7
    expected = np.sqrt(np.einsum("ie,ij,je->e", slopes, covariance, slopes))
    assert np.isnan(flat(errors)).sum() <= 1
    assert_allclose(np.nan_to_num(flat(errors)), expected, rtol=5e-3, atol=1e-7)


def test_with_known_states_errors_and_intervals_are_the_textbook_s():
    sample = NORMAL.sample(500, rng=0)
    fit = hmmx.fit(sample.observations, NORMAL, labels=sample.states, fixed="start")
    errors, variances = fit.standard_errors, fit.model.emissions.variances
    counts, moves = np.bincount(sample.indices), np.bincount(sample.indices[:-1])[:, None]
    matrix = fit.model.transitions
    assert list(errors) == ["start", "transitions", "means", "variances"]
    assert_allclose(errors["start"], 0)
    assert_allclose(errors["means"], np.sqrt(variances / counts), rtol=1e-4)
    assert_allclose(errors["standard_deviations"], np.sqrt(variances / counts / 2), rtol=1e-4)
    assert_allclose(errors["transitions"], np.sqrt(matrix * (1 - matrix) / moves), rtol=1e-4)

    ends, intervals = stats.norm.ppf([0.05, 0.95]), fit.intervals(0.9)
    odds = special.logit(matrix) + ends[:, None, None] / np.sqrt(moves * matrix * (1 - matrix))
    spreads = variances * np.exp(ends[:, None] * np.sqrt(2 / counts))
    means = fit.model.emissions.means + ends[:, None] * errors["means"]
    assert_allclose(intervals["transitions"], special.expit(odds), rtol=1e-4)
    assert_allclose(intervals["variances"], spreads, rtol=1e-4)
    assert_allclose(intervals["means"], means)
    stays = 1 / (1 - special.expit(odds).diagonal(axis1=1, axis2=2))
    assert_allclose(intervals["mean_stays"], stays, rtol=1e-4)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9), (0.01, 0.05)])
def test_errors_and_intervals_follow_a_change_of_units(unit, offset):
    x = NORMAL.sample(600, rng=1).observations
    plain, scaled = (hmmx.fit(each, hmmx.Gaussian, 2, tol=1e-9) for each in (x, x * unit + offset))
    for name, power in {"transitions": 0, "means": 1, "variances": 2}.items():
        errors, shift = plain.standard_errors[name], offset * (name == "means")
        assert_allclose(scaled.standard_errors[name], errors * unit**power, rtol=2e-3)
        ends = (np.array(scaled.intervals()[name]) - shift) / unit**power
        assert_allclose((ends - plain.intervals()[name]) / errors, 0, atol=0.01)


@pytest.mark.parametrize("weight", [0.001, 4, 1e6])
def test_weights_are_frequencies(weight):
    x = hmmx.Sequences(list(COUNTS.sample(30, rng=0, n_sequences=20).observations))
    once, weighted = (hmmx.fit(x, COUNTS, weights=[w] * 20, tol=1e-9) for w in (1, weight))
    expected = flat(once.standard_errors) / np.sqrt(weight)
    assert_allclose(flat(weighted.standard_errors), expected, rtol=2e-3)


def test_ties_and_frozen_entries_are_respected():
    sample = NORMAL.sample(400, rng=2)
    options = {"labels": sample.states, "tied": "variances", "fixed": {"means": [True, False]}}
    fit = hmmx.fit(sample.observations, NORMAL, **options)
    variance = fit.model.emissions.variances[0]
    assert_allclose(fit.standard_errors["variances"], variance * np.sqrt(2 / 400), rtol=1e-4)
    assert fit.standard_errors["means"][0] == 0
    assert [each[0] for each in fit.intervals()["means"]] == [0, 0]
    remarks = {row.parameter: row.remark for row in fit.summary().rows}
    assert (remarks["means[calm]"], remarks["variances[wild]"]) == ("fixed", "tied")


def test_with_priors_the_curvature_is_the_log_posterior_s():
    sample = COUNTS.sample(60, rng=0)
    prior = {"transitions": 5, "rates": hmmx.PseudoData(40, 10)}
    fit = hmmx.fit(sample.observations, COUNTS, labels=sample.states, prior=prior)
    counts, moves = np.bincount(sample.indices), np.bincount(sample.indices[:-1])[:, None]
    matrix, rates = fit.model.transitions, fit.model.emissions.rates
    expected = np.sqrt(matrix * (1 - matrix) / (moves + 10))
    assert_allclose(fit.standard_errors["transitions"], expected, rtol=1e-3)
    assert_allclose(fit.standard_errors["rates"], np.sqrt(rates / (counts + 10)), rtol=1e-3)
    assert "log posterior" in repr(fit.summary())


def test_a_stationary_start_follows_the_transitions_whatever_the_order_of_the_states():
    x = COUNTS.sample(300, rng=3).observations
    found = hmmx.fit(x, hmmx.Poisson, 2, stationary=True, tol=1e-9)
    backwards = hmmx.fit(x, COUNTS.take([1, 0]), start="stationary", tol=1e-9)
    for name in "start", "rates":
        assert_allclose(found.standard_errors[name], backwards.standard_errors[name][::-1], 1e-3)
    assert_allclose(found.standard_errors["start"], found.standard_errors["long_run_shares"])


def test_sparse_transitions_and_ends_have_the_errors_of_dense_ones():
    moves = np.array([[0.7, 0.3, 0], [0, 0.6, 0.3], [0.2, 0, 0.6]])
    dense = HMM([1, 0, 0], moves, hmmx.Poisson([1, 6, 15]), end=[0, 0.1, 0.2])
    x = dense.sample(rng=0, n_sequences=60).observations
    one, other = (hmmx.fit(x, m) for m in (dense, dense.replace(transitions=csr_array(moves))))
    errors = other.standard_errors["transitions"].toarray()
    assert_allclose(errors, one.standard_errors["transitions"], rtol=1e-3)
    assert_allclose(other.standard_errors["end"], one.standard_errors["end"], rtol=1e-3)
    assert one.summary().to_dict()["parameter"] == other.summary().to_dict()["parameter"]


class Exponential(hmmx.Independent):
    family = "exponential"
    constraints = {"rates": hmmx.Positive()}

    def __init__(self, rates):
        self.rates = self.per_feature("rates", rates)

    def log_densities(self, x):
        return np.log(self.over_time(self.rates)) - self.over_time(self.rates) * x

    def reported(self):
        return {"half_lives": np.log(2) / self.rates}


def test_a_user_s_family_needs_no_more_than_its_density():
    x = np.random.default_rng(0).exponential(3, 200)
    fit = hmmx.fit(x, HMM([1], [[1]], Exponential([1.0])), tol=1e-10)
    assert_allclose(fit.standard_errors["rates"], 1 / x.mean() / np.sqrt(200), rtol=1e-3)
    assert_allclose(fit.standard_errors["half_lives"], np.log(2) * x.mean() / 200**0.5, rtol=1e-3)


def test_probabilities_that_are_not_declared_as_such_are_refused():
    class Undeclared(hmmx.Categorical):
        constraints = {}

        def derivatives(self, *arguments):
            return hmmx.Emissions.derivatives(self, *arguments)

    fit = hmmx.fit([0, 1, 1, 2] * 10, HMM([1], [[1]], Undeclared([[0.25, 0.5, 0.25]])))
    with pytest.raises(HMMError, match="needs constraints for 'probabilities'"):
        fit.summary()


def test_estimate_keeps_each_function_within_its_own_range():
    model = EXAMPLES["full"].model()
    fit = hmmx.fit(model.sample(25, rng=4).observations, model, fixed="start")
    level = 0.999999
    shares = fit.estimate(lambda m: m.stationary(), level)
    assert 0 < shares.lower.min() < shares.upper.max() < 1
    assert fit.estimate(lambda m: 1 / m.transitions[0, 1], level).lower > 1
    assert fit.estimate(lambda m: m.transitions[0, 1] - m.transitions[1, 0], level).lower > -1
    assert np.nanmax(np.abs(fit.intervals(level)["correlations"])) <= 1
    gap = fit.estimate(lambda m: m.emissions.means[1, 0] - m.emissions.means[0, 0])
    assert isinstance(gap.value, float)
    assert gap.upper - gap.value == pytest.approx(1.959964 * gap.standard_error)
    assert gap.value - gap.lower == pytest.approx(1.959964 * gap.standard_error)


def test_an_angle_near_half_a_turn_has_an_ordinary_error():
    x = np.random.default_rng(0).vonmises(0, 3, 100)
    fits = [hmmx.fit(np.append(x, -x) + turn, hmmx.VonMises, 1) for turn in (0, np.pi)]
    assert_allclose(*(each.standard_errors["means"] for each in fits), rtol=1e-3)
    assert fits[1].bootstrap(30).standard_errors["means"] < 0.1


def test_names_are_found_as_in_fixed():
    example = EXAMPLES["columns"]
    errors = hmmx.fit(example.data(200), example.model()).standard_errors
    assert errors["shapes"] is errors["step.shapes"] is errors["emissions.step.shapes"]
    with pytest.raises(KeyError, match="could be any of"):
        errors["means"]
    with pytest.raises(KeyError, match="Did you mean 'transitions'"):
        errors["transition"]


def test_bad_questions_are_refused():
    fit = hmmx.fit(COUNTS.sample(50, rng=0).observations, COUNTS)
    with pytest.raises(HMMError, match="between 0 and 1"):
        fit.intervals(95)
    with pytest.raises(HMMError, match="takes a function"):
        fit.estimate("rates")
    with pytest.raises(HMMError, match="must return a number"):
        fit.estimate(lambda model: None)


def test_a_later_change_to_the_data_never_changes_the_errors(monkeypatch):
    x = NORMAL.sample(200, rng=0).observations.copy()
    expected, copied = hmmx.fit(x, NORMAL).standard_errors["means"], hmmx.fit(x, NORMAL)
    monkeypatch.setattr(dataset, "_MOST_BYTES_COPIED", 0)
    shared = hmmx.fit(x, NORMAL)
    x *= 2
    assert_allclose(copied.standard_errors["means"], expected)
    with pytest.raises(HMMError, match="data has changed"):
        shared.summary()


def test_a_fit_pickles_with_its_data_or_without():
    fit = hmmx.fit(NORMAL.sample(5000, rng=0).observations, NORMAL, callback=lambda step: None)
    before, bare = pickle.loads(pickle.dumps(fit)), fit.without_data()
    summary = repr(fit.summary())
    light = pickle.dumps(fit.without_data())
    assert len(light) < 20_000
    for other in before, pickle.loads(pickle.dumps(fit)), pickle.loads(light):
        assert repr(other.summary()) == summary
    with pytest.raises(HMMError, match="no longer holds"):
        bare.summary()


def test_on_dask_errors_are_worked_out_on_request():
    bag = pytest.importorskip("dask.bag")
    x = list(COUNTS.sample(40, rng=0, n_sequences=6).observations)
    partitions = bag.from_sequence(x, npartitions=3)
    fit = hmmx.distributed.fit(partitions, COUNTS, standard_errors=True)
    local = hmmx.fit(hmmx.Sequences(x), COUNTS)
    assert_allclose(flat(fit.standard_errors), flat(local.standard_errors), rtol=1e-4)
    with pytest.raises(HMMError, match="standard_errors=True"):
        hmmx.distributed.fit(partitions, COUNTS).summary()
