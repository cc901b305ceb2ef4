"""Fitting `Durations`: gradients, updates, and the peers' cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statistical_cases import case

import hmmx
from hmmx import HMM, Durations, HMMError, PseudoData
from hmmx.learning.data.partitions import Examples, InMemory
from hmmx.learning.e_step import derivatives, e_step
from hmmx.parameters.space import ParameterSpace

JUMPS = [[0, 0.7, 0.3], [0.4, 0, 0.6], [0.8, 0.2, 0]]
ALTERNATE = [[0, 1], [1, 0]]
NORMAL = hmmx.Gaussian([0.0, 2, 4], [1, 0.5, 1])
LAWS = {
    "poisson": hmmx.Poisson([1.5, 3, 5]),
    "negative binomial": hmmx.NegativeBinomial([2, 3, 4], [0.7, 1, 6]),
    "binomial": hmmx.Binomial([0.2, 0.5, 0.7], 8),
    "table": np.array([[4, 3, 1, 1, 1], [1, 2, 4, 2, 1], [1, 1, 2, 2, 4]]) / 10,
}
every_kind = pytest.mark.parametrize(
    "model",
    [
        pytest.param(
            HMM(start, Durations(JUMPS, law, longest), NORMAL), id=f"{name}-{longest}-{start}"
        )
        for name, law in LAWS.items()
        for longest in (None, [2, 4, 3])
        for start in ("uniform", "stationary")
    ],
)


def sampled(model, length=12, count=25):
    return model.sample(length, rng=3, n_sequences=count).observations


def gradient_of(model, x):
    space = ParameterSpace(model)
    found = derivatives(model, e_step(model, model.encode(x), None, "gradient"))
    return space, space.gradient(model, found)


@every_kind
def test_the_gradient_is_that_of_differences(model):
    space, gradient = gradient_of(model, x := sampled(model))
    for direction in np.random.default_rng(0).normal(size=(3, space.n_free)):
        up, down = (space.model(h * direction).log_likelihood(x).sum() for h in (1e-5, -1e-5))
        assert_allclose(gradient @ direction, (up - down) / 2e-5, rtol=1e-5, atol=1e-5)


@every_kind
def test_a_fit_goes_uphill_to_where_the_gradient_is_zero(model):
    fit = hmmx.fit(x := sampled(model), model)
    assert fit.converged
    assert np.diff(fit.history).min() > -1e-8
    assert_allclose(fit.model.log_likelihood(x).sum(), fit.log_likelihood)
    assert abs(gradient_of(fit.model, x)[1]).max() < 0.03


def test_known_stays_give_their_mean_with_the_last_one_censored():
    path = [0] * 3 + [1] * 5 + [0] * 6 + [1] * 2 + [0] * 1
    blank = HMM([1, 0], Durations(ALTERNATE, hmmx.Poisson([1, 1])), hmmx.Categorical(np.eye(2)))
    # A stay that is censored at its first step says nothing.
    assert_allclose(hmmx.fit(path, blank).model.transitions.mean_stays, [4.5, 3.5])
    fit = hmmx.fit(path, blank, prior={"stays.rates": PseudoData(10, 2)})
    assert_allclose(fit.model.transitions.stays.rates, [17 / 4, 15 / 4])
    assert_allclose(hmmx.fit(path, blank, tied="stays.rates").model.transitions.mean_stays, 4)
    assert hmmx.fit(path + [0] * 20, blank).model.transitions.mean_stays[0] > 10


def test_partitions_with_different_cutoffs_add_up():
    model = HMM("stationary", Durations(JUMPS, LAWS["poisson"]), NORMAL)
    parts = [model.sample(n, rng=n).observations for n in (4, 200)]
    whole = hmmx.fit(hmmx.Sequences(parts), model, max_iter=3)
    apart = hmmx.fit(InMemory([Examples(each) for each in parts]), model, max_iter=3)
    assert_allclose(apart.history, whole.history)


def test_from_nothing_with_the_allowed_jumps_and_with_errors():
    cycle = np.roll(np.eye(3), 1, axis=1)
    truth = HMM("uniform", Durations(cycle, LAWS["poisson"]), NORMAL)
    x = truth.sample(600, rng=0).observations
    fit = hmmx.fit(
        x, hmmx.Gaussian, durations=hmmx.Poisson, transitions=cycle + np.eye(3), n_states=3
    )
    assert fit.log_likelihood > truth.log_likelihood(x)
    assert_allclose(fit.model.transitions.jumps, cycle)
    name = "transitions.stays.rates"
    assert_allclose(fit.bootstrap(40).standard_errors[name], fit.standard_errors[name], rtol=0.35)


def test_a_search_on_a_sample_of_long_data_finds_the_stays():
    law = hmmx.Poisson([8, 40])
    truth = HMM("uniform", Durations(ALTERNATE, law), hmmx.Gaussian([0, 2], [1, 1]))
    x = truth.sample(15_000, rng=1).observations
    fit = hmmx.fit(x, hmmx.Gaussian, 2, durations=hmmx.Poisson)
    assert fit.log_likelihood > truth.log_likelihood(x)
    assert_allclose(fit.model.transitions.stays.rates, law.rates, rtol=0.1)


def test_a_table_from_nothing_finds_stays_of_two_lengths():
    table = [[0, 0.5, 0, 0, 0, 0.5], [0, 0, 1, 0, 0, 0]]
    truth = HMM("uniform", Durations(ALTERNATE, table), hmmx.Gaussian([0, 4], [1, 1]))
    spec = Durations.spec(hmmx.Categorical, longest=8)
    fit = hmmx.fit(truth.sample(800, rng=0).observations, hmmx.Gaussian, 2, durations=spec)
    assert_allclose(fit.model.transitions.stay_probabilities(6), table, atol=0.1)


def model_of(name, which="peer_fit"):
    entry = case(name)
    found = getattr(entry, which)["parameters"]
    (column, spread), dwell = next(iter(found["emissions"].items())), found["dwell"]
    stays = (
        hmmx.NegativeBinomial(dwell["mean"], dwell["size"])
        if "size" in dwell
        else hmmx.Poisson(dwell["mean"])
    )
    if name.startswith("muskox"):
        means, sds = np.array(spread["mean"]), np.array(spread["sd"])
        emissions = hmmx.Gamma((means / sds) ** 2, sds**2 / means)
    else:
        emissions = hmmx.Gaussian(np.ravel(spread["coefficients"]), np.square(spread["sd"]))
    # mhsmm drops the stays past its limit. They have next to no probability, so none is set here.
    longest = entry.model["longest"] if entry.model["beyond_longest"] == "geometric" else None
    durations = Durations(found["jumps"], stays, longest)
    return HMM(found.get("start", "stationary"), durations, emissions, columns=column)


@pytest.mark.parametrize("name", ["speed_dwell_negbin", "muskox_dwell_negbin", "large_dwell"])
def test_the_peers_likelihoods(name):
    entry = case(name)
    scored = np.sum(model_of(name).log_likelihood(entry.data))
    assert scored == pytest.approx(entry.peer_fit["loglik"], abs=getattr(entry, "tolerance", 1e-6))


@pytest.mark.parametrize("name", ["speed_dwell_negbin", "muskox_dwell_negbin"])
def test_the_best_fits_from_nothing(name):
    entry, peers = case(name), model_of(name)
    longest, is_stationary = peers.transitions.longest, entry.model["start"] == "stationary"
    fit = hmmx.fit(
        entry.data,
        type(peers.emissions),
        peers.n_states,
        columns=peers.columns,
        durations=Durations.spec(hmmx.NegativeBinomial, longest),
        stationary=is_stationary,
    )
    assert fit.log_likelihood > entry.best_fit["loglik"] - 0.01
    assert fit.n_parameters == entry.best_fit["free_parameters"]
    errors = entry.best_fit["standard_errors"]["dwell"]["mean"]
    assert_allclose(fit.standard_errors["transitions.stays.means"], errors, rtol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"durations": hmmx.Gamma}, "a family of counts"),
        ({"durations": hmmx.Categorical}, "needs its size"),
        ({"durations": hmmx.Poisson, "transitions": "~ z"}, "formula"),
        ({"durations": hmmx.Poisson, "transitions": [[1, 1], [0, 1]]}, "able to jump"),
        ({"durations": hmmx.Poisson, "end": True}, "end probabilities"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises(HMMError, match=message):
        hmmx.fit(np.arange(9.0), hmmx.Gaussian, 2, **options)
