"""The parametric bootstrap and the likelihood-ratio test."""

import pickle

import numpy as np
import pandas as pd
import pytest
from families import EXAMPLES
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hmmx
from hmmx import HMM, HMMError, Sequences
from hmmx.learning.uncertainty import bootstrap, refits
from hmmx.learning.uncertainty.simulation import Simulator, pattern_of

MOVES = [[0.9, 0.1], [0.2, 0.8]]
COUNTS = HMM("stationary", MOVES, hmmx.Poisson([2.0, 8.0]))
X = COUNTS.sample(500, rng=0).observations


def simulated(fit):
    return Simulator(fit._setting).simulate(np.random.default_rng(0))


def test_on_ample_data_the_bootstrap_agrees_with_the_curvature():
    fit = hmmx.fit(X, COUNTS)
    refitted = pickle.loads(pickle.dumps(fit.bootstrap(150, rng=1)))
    for name in "rates", "transitions":
        assert_allclose(refitted.standard_errors[name], fit.standard_errors[name], rtol=0.2)
    assert_allclose(refitted.intervals(0.8)["rates"], fit.intervals(0.8)["rates"], rtol=0.02)
    rates = [model.emissions.rates[1] for model in refitted.models]
    estimate = refitted.estimate(lambda model: model.emissions.rates[1])
    assert estimate.standard_error == pytest.approx(np.std(rates, ddof=1))
    assert "150 refits" in repr(refitted.summary())


def test_the_seed_alone_decides_the_refits(monkeypatch):
    fit = hmmx.fit(X, COUNTS)
    alone, other = (fit.bootstrap(6, rng=seed).standard_errors["rates"] for seed in (1, 2))
    monkeypatch.setattr(refits, "_WORTH_THREADS", 0)
    assert_array_equal(fit.bootstrap(6, rng=1).standard_errors["rates"], alone)
    assert (alone != other).all()


def test_states_that_change_places_are_matched_unless_the_options_tell_them_apart():
    for fixed, expected in ({}, [0, 1]), ({"transitions": [[1, 1], [0, 0]]}, [1, 0]):
        fit = hmmx.fit(X, COUNTS, fixed=fixed)
        refitter = refits.Refitter(fit._setting)
        refitter.start = refitter.start.unchecked(rates=np.array([8.0, 2.0]))
        simulator, rng = Simulator(fit._setting), np.random.default_rng(0)
        [refit] = bootstrap._refits(simulator, refitter, [rng])
        assert refit.model.emissions.rates.argsort().tolist() == expected


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("poisson", "gaussian", "diagonal", "gamma", "bernoulli")),
        ("poisson", {"stationary": True}),
        ("gaussian", {"fixed": {"means": [True, False], "transitions": [[1, 1], [0, 0]]}}),
        ("shared variance", {"weights": [2.5, 1]}),
        ("two columns", {}),
    ],
)
def test_refits_in_lockstep_reach_what_they_do_one_at_a_time(name, options):
    others = {
        "shared variance": hmmx.Gaussian([0, 4], [1, 1], tied=True),
        "two columns": hmmx.Columns({"n": COUNTS.emissions, "turn": EXAMPLES["von mises"].family}),
    }
    model = HMM([0.5, 0.5], MOVES, others.get(name) or EXAMPLES[name].family)
    steps = model.sample(160, rng=0).observations.tolist()
    x = Sequences([steps[:100], [*steps[100:130], None, *steps[130:]]])
    fit = hmmx.fit(x, model, tol=1e-8, **options)
    simulator, refitter = Simulator(fit._setting), refits.Refitter(fit._setting)
    shards = [simulator.simulate(np.random.default_rng(n))[0] for n in range(16)]
    together = refitter.many(shards)
    assert sum(each.posteriors is not None for each in together) >= 8
    for refit, shard in zip(together, shards, strict=True):
        alone = refitter.from_the_fit(shard)
        assert refit.log_likelihood == pytest.approx(alone.log_likelihood, abs=1e-4)
        for path, values in alone.model.arrays().items():
            assert_allclose(refit.model.arrays()[path], values, rtol=0.01, atol=0.005)


def test_a_refit_can_leave_a_boundary():
    cycle = [[0.8, 0.2, 0], [0, 0.8, 0.2], [0.2, 0, 0.8]]
    x = HMM("uniform", cycle, hmmx.Poisson([2, 6, 12])).sample(150, rng=0).observations
    fit = hmmx.fit(x, hmmx.Poisson, 3, start="uniform")
    is_held = np.isnan(fit.standard_errors["transitions"])
    assert fit.bootstrap(30).intervals()["transitions"][1][is_held].max() > 0.02


@pytest.mark.parametrize("name", EXAMPLES)
def test_simulated_data_keeps_its_lengths_and_gaps(name):
    example = EXAMPLES[name]
    steps = [None if t % 7 == 3 else step for t, step in enumerate(example.data(60).tolist())]
    fit = hmmx.fit(Sequences([steps[:45], [], steps[45:]]), example.model(), max_iter=0)
    shard, _ = simulated(fit)
    assert shard.data.lengths.tolist() == [45, 0, 15]
    assert_array_equal(example.family.missing_steps(shard.data.values), np.arange(3, 60, 7))
    assert shard.data.values.tobytes() != pattern_of(fit._setting).data.values.tobytes()


def test_simulated_rows_of_counts_keep_their_totals():
    x = np.array([[3, 1], [0, 20], [7, 0]])
    assert_array_equal(simulated(hmmx.fit(x, hmmx.Multinomial, 1))[0].data.values.sum(1), x.sum(1))


def test_labels_reveal_the_simulated_states_at_the_same_steps():
    model = HMM("uniform", np.full((3, 3), 1 / 3), hmmx.Poisson([2, 4, 8]))
    shard, states = simulated(hmmx.fit(X[:60], model, labels=[0, None, {1, 2}] * 20, max_iter=0))
    allowed = shard.labels.allowed()
    assert allowed[np.arange(60), states].all()
    assert (allowed[::3].sum(axis=1) == 1).all()
    assert allowed[1::3].all()
    assert (allowed[2::3, 1] == allowed[2::3, 2]).all()


def test_a_label_that_names_a_group_reveals_the_simulated_group():
    groups = {"low": [0, 1], "high": [2, 3]}
    model = HMM("uniform", np.full((5, 5), 0.2), hmmx.Poisson([1, 2, 4, 8, 9]), groups=groups)
    fit = hmmx.fit(X[:60], model, labels=["low", "high", 4] * 20, max_iter=0)
    shard, states = simulated(fit)
    assert_array_equal(shard.labels.allowed(), states[:, None] // 2 == np.arange(5) // 2)
    assert len(fit.bootstrap(2)) == 2


def test_a_weight_stands_for_that_many_sequences():
    fit = hmmx.fit(Sequences([X[:30], X[30:50]]), hmmx.Poisson, 1, weights=[9, 4])
    assert_allclose(fit.bootstrap(100).standard_errors["rates"], fit.standard_errors["rates"], 0.2)


def test_a_model_with_an_end_draws_its_own_lengths():
    model = HMM([1], [[0.8]], hmmx.Poisson([3.0]), end=[0.2])
    fit = hmmx.fit(model.sample(rng=0, n_sequences=80).observations, model)
    assert_allclose(fit.bootstrap(100).standard_errors["end"], fit.standard_errors["end"], 0.2)


def test_a_regular_test_is_chi_squared_and_the_bootstrap_agrees():
    model = COUNTS.replace(emissions=hmmx.Gaussian([0, 4], [1, 1]))
    x = model.sample(200, rng=1).observations
    smaller, larger = hmmx.fit(x, model, tied="variances"), hmmx.fit(x, model)
    test = hmmx.compare(smaller, larger)
    gain = 2 * (larger.log_likelihood - smaller.log_likelihood)
    assert (test.method, test.degrees_of_freedom, test.statistic) == ("chi-squared", 1, gain)
    assert test.p_value == pytest.approx(stats.chi2(1).sf(gain))
    drawn = hmmx.compare(smaller, larger, method="bootstrap", n=60).null_statistics
    assert stats.kstest(drawn, stats.chi2(1).cdf).pvalue > 0.01


def test_the_bootstrap_is_used_where_chi_squared_is_wrong():
    x = X[:100]
    one, two = (hmmx.fit(x, hmmx.Poisson, n_states) for n_states in (1, 2))
    test = hmmx.compare(one, two, n=9)
    assert (test.method, test.p_value) == ("bootstrap", 0.1)
    assert "numbers of states differ" in repr(test)
    dispersed = hmmx.fit(x, hmmx.NegativeBinomial, 1)
    assert hmmx.compare(one, dispersed, n=3).method == "bootstrap"
    free = COUNTS.replace(start=[1, 0])
    final = hmmx.fit(x, free.replace(transitions=[[0.9, 0.1], [0, 1]]))
    assert "rules something out" in repr(hmmx.compare(final, hmmx.fit(x, free), n=3))


def test_an_order_is_tested_on_the_symbols_that_both_fits_score():
    symbols = list("AACGTTGCAAGT" * 8)
    plain = hmmx.fit([None, *symbols[1:]], hmmx.Categorical, 1)
    ordered = hmmx.fit(symbols, hmmx.Categorical.spec(order=1), 1)
    assert hmmx.compare(plain, ordered).degrees_of_freedom == 9
    assert hmmx.compare(plain, ordered, method="bootstrap", n=9).p_value == 0.1


def test_fits_that_cannot_be_compared_are_refused():
    one, two = hmmx.fit(X, hmmx.Poisson, 1), hmmx.fit(X, COUNTS)
    complaints = {
        "has priors": (one, hmmx.fit(X, COUNTS, prior=1)),
        "smaller first": (two, one),
        "different data: 500": (one, hmmx.fit(X[1:], COUNTS)),
        "of different data": (one, hmmx.fit(X[::-1], COUNTS)),
        "different data, labels": (
            hmmx.fit(X + 1, hmmx.Poisson, 1),
            hmmx.fit(X, hmmx.NegativeBinomial, 1),
        ),
        "to the same": (
            one,
            hmmx.fit({"y": X[::-1], "z": X}, hmmx.Poisson.spec(formula="y ~ z"), 1),
        ),
        "lower log-likelihood": (one, hmmx.fit(X, COUNTS.unchecked(rates=np.ones(2)), max_iter=0)),
        "two results of hmmx.fit": (one, COUNTS),
    }
    for complaint, fits in complaints.items():
        with pytest.raises(HMMError, match=complaint):
            hmmx.compare(*fits)


LOGIT = hmmx.Logit("~ z", [[[0, 0], [-2, 1]], [[-1.5, -1], [0, 0]]])
LAGGED = hmmx.Gaussian(
    formula="y ~ lag(y) + z", coefficients=[[0, 0.6, 1], [4, 0.2, 0]], variances=[1, 1]
)
CONTEXTS = [[[0.7, 0.3, 0], [0.4, 0.6, 0], [0.5, 0.5, 0]], [[0, 0, 1]] * 3]
WITH_FORMULAS = {
    "transitions": HMM("uniform", LOGIT, COUNTS.emissions, columns="y"),
    "lagged regression": HMM("uniform", MOVES, LAGGED),
    "steered": HMM(
        "uniform",
        hmmx.Logit("~ lag(y)", [[[0, 0], [-3, 0.4]], [[0, -0.2], [0, 0]]]),
        hmmx.Columns({"y": COUNTS.emissions}),
    ),
    "rates": HMM("uniform", hmmx.Rates([[0, 2], [4, 0]], "t"), COUNTS.emissions, columns="y"),
    "durations": HMM(
        "uniform",
        hmmx.Durations([[0, 1], [1, 0]], hmmx.Poisson([6, 3])),
        COUNTS.emissions,
        columns="y",
    ),
    "hamilton": HMM("uniform", MOVES, hmmx.Autoregressive([0, 5], [1, 1], [0.5]), columns="y"),
    "order": HMM("uniform", MOVES, hmmx.Categorical(CONTEXTS, order=1), columns="y"),
}


def tracks(model, has_gaps=True):
    z = np.random.default_rng(0).normal(size=600)
    frame = pd.DataFrame({"z": z, "t": np.cumsum(z**2) / 20, "id": np.arange(600) // 35})
    drawn = model.sample(rng=0, covariates=Sequences.from_frame(frame, "id")).observations.values
    frame["y"] = drawn["y"] if drawn.dtype.names else drawn
    if has_gaps:
        frame["y"] = frame["y"].mask(frame.index % 20 == 7)
    return Sequences.from_frame(frame, "id")


@pytest.mark.parametrize("name", WITH_FORMULAS)
def test_the_bootstrap_keeps_covariates_and_feeds_lags_their_own_draws(name):
    model = WITH_FORMULAS[name]
    fit = hmmx.fit(tracks(model, has_gaps=name != "steered"), model, fixed="start")
    pattern, (shard, _) = pattern_of(fit._setting), simulated(fit)
    assert_array_equal(shard.data.offsets, pattern.data.offsets)
    assert_array_equal(*(model.emissions.missing_steps(s.data.values) for s in (shard, pattern)))
    refitted = fit.bootstrap(30)
    for path, errors in fit.standard_errors.items():
        centre = np.median([each.arrays()[path] for each in refitted.models], axis=0)
        assert (abs(centre - fit.model.arrays()[path]) <= errors + 1e-12).all()
        lower, upper = refitted.intervals(0.68)[path]
        assert_allclose((upper - lower) / 2, errors, rtol=0.7, atol=1e-12)


def test_a_covariate_is_tested_by_chi_squared_and_the_bootstrap_agrees():
    x = tracks(HMM("uniform", MOVES, hmmx.Gaussian([0, 4], [1, 1]), columns="y"))
    plain = hmmx.fit(x, {"y": hmmx.Gaussian}, 2)
    on_moves = hmmx.fit(x, {"y": hmmx.Gaussian}, 2, transitions="~ z")
    on_means = hmmx.fit(x, {"y": hmmx.Gaussian.spec(formula="~ z")}, 2)
    for larger in on_moves, on_means:
        assert hmmx.compare(plain, larger).method == "chi-squared"
        drawn = hmmx.compare(plain, larger, method="bootstrap", n=30).null_statistics
        assert stats.kstest(drawn, stats.chi2(2).cdf).pvalue > 0.01
