"""Fits with covariates on the start or the transitions, against peers and general optimisers."""

import dask.bag
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from statistical_cases import case, chain_formulas, families, peer_model

import hmmx
from hmmx import HMM, Gaussian, HMMError, Logit, PseudoData, Sequences
from hmmx.learning.data.partitions import Examples, InMemory
from hmmx.transitions import logit_transitions

TRUTH = HMM(
    Logit("~ z", [[0, 0], [0.5, 1]]),
    Logit("~ z", [[[0, 0], [-1.5, 1]], [[-1, -1], [0, 0]]]),
    Gaussian([0, 3], [1, 1]),
    columns="y",
)
CASES = "speed_pacc elk_water_2 elk_water_3 balance_age large_transitions"
HELD_CASES = "speed_fixed speed_tied_slopes speed_tied_rows"


def simulated(n_sequences=30, length=20, seed=0):
    z = np.random.default_rng(seed).normal(size=(n_sequences, length))
    drawn = TRUTH.sample(rng=seed, covariates=Sequences([{"z": each} for each in z]))
    return drawn.observations, drawn.indices


@pytest.mark.parametrize("name", [*CASES.split(), *HELD_CASES.split()])
def test_likelihood_at_the_peers_parameters(name):
    found = case(name)
    model = peer_model(found, found.peer_fit["parameters"])
    total = np.sum(model.log_likelihood(found.data))
    assert total == pytest.approx(found.peer_fit["loglik"], abs=1e-8, rel=0)


@pytest.mark.parametrize("name", CASES.split()[:-1])
def test_default_fits_reach_the_best_known(name):
    found = case(name)
    fit = hmmx.fit(found.data, families(found), found.model["states"], **chain_formulas(found))
    target = found.peer_fit if name == "elk_water_3" else found.best_fit
    assert fit.log_likelihood > target["loglik"] - 0.01
    assert fit.n_parameters == found.best_fit["free_parameters"]


@pytest.mark.parametrize(
    ("name", "tied"),
    [
        ("speed_fixed", None),
        ("speed_tied_slopes", {"transitions": "lag(Pacc)"}),
        ("speed_tied_rows", "transitions"),
    ],
)
def test_frozen_and_tied_cases(name, tied):
    found = case(name)
    corr = hmmx.Categorical([[0.5, 0.5], [0.1, 0.9]], [0, 1])
    emissions = hmmx.Columns({"rt": Gaussian([5.5, 6.4], [0.1, 0.1]), "corr": corr})
    fit = hmmx.fit(
        found.data,
        HMM([0, 1], [[0.9, 0.1], [0.1, 0.9]], emissions),
        transitions=Logit.spec("~ lag(Pacc)", reference=0),
        fixed={"corr.probabilities": [True, False]},
        tied=tied,
    )
    assert fit.log_likelihood == pytest.approx(found.best_fit["loglik"], abs=1e-4)
    assert fit.n_parameters == found.best_fit["free_parameters"]


@pytest.mark.parametrize("term", ["dist_water", "I(2000 + water)", "I(1.7e9 + 1e5 * water)"])
def test_units_do_not_matter(term):
    elk = case("elk_water_2")
    fit = hmmx.fit(elk.data, families(elk), 2, transitions=f"~ {term}")
    assert fit.log_likelihood == pytest.approx(elk.best_fit["loglik"], abs=1e-4)
    assert not fit.runaway


@pytest.mark.parametrize("start", [Logit("~ z", np.zeros((2, 2))), "stationary"])
@pytest.mark.parametrize("stacked", [0, 1 << 17])
def test_a_fit_ends_where_a_general_optimiser_does(monkeypatch, start, stacked):
    monkeypatch.setattr(logit_transitions, "_MOST_STACKED_CELLS", stacked)
    (x, _), weights = simulated(40, 4), np.arange(40) % 3

    def model(v):
        first = start if start == "stationary" else Logit("~ z", [[0, 0], v[4:]])
        moves = Logit("~ z", [[[0, 0], v[:2]], [v[2:4], [0, 0]]])
        return TRUTH.replace(start=first, transitions=moves)

    best = minimize(lambda v: -weights @ model(v).log_likelihood(x), np.zeros(6))
    fit = hmmx.fit(x, model(np.zeros(6)), weights=weights, fixed="emissions", tol=1e-10)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    assert (np.diff(fit.history) > -1e-9).all()


@pytest.mark.parametrize("precision", [0, 4])
def test_with_labels_it_is_logistic_regression(precision):
    x, states = simulated(1, 400)
    prior = {"transitions": PseudoData(0, {"z": precision})}
    fit = hmmx.fit(x, Gaussian, labels=states, transitions="~ z", prior=prior, tol=1e-10)
    from_first = states.values[:-1] == 0
    z, moved = x.values["z"][1:][from_first], states.values[1:][from_first]
    peer = LogisticRegression(C=1 / (precision or 1e-12), tol=1e-10).fit(z[:, None], moved)
    expected = [peer.intercept_[0], peer.coef_[0, 0]]
    assert fit.model.transitions.coefficients[0, 1] == pytest.approx(expected, abs=1e-4)


def test_terms_are_frozen_and_tied_by_name():
    x, _ = simulated()
    frozen = hmmx.fit(x, TRUTH, fixed={"transitions": ["z"], "start.coefficients": "Intercept"})
    moves = frozen.model.transitions.coefficients
    assert (moves[..., 1] == TRUTH.transitions.coefficients[..., 1]).all()
    assert moves[0, 1, 0] != -1.5
    assert frozen.model.start.coefficients[1, 0] == 0.5
    assert frozen.n_parameters == 7

    tied = hmmx.fit(x, Gaussian, 2, transitions="~ z", tied={"transitions": "z"})
    moves = tied.model.transitions.coefficients
    assert moves[0, 1, 1] == moves[1, 0, 1] != 0
    assert tied.ordered_by == "level"
    with pytest.raises(HMMError, match=r"unknown term 'zz'.*'z'"):
        hmmx.fit(x, TRUTH, fixed={"transitions": "zz"})


def test_zeros_stay_zero():
    x, _ = simulated()
    allowed = np.triu(np.ones((3, 3)))
    spec = Logit.spec("~ z", allowed=allowed)
    from_nothing = hmmx.fit(x, Gaussian, 3, transitions=spec, restarts=2, max_iter=20)
    plain = HMM("uniform", allowed / [[3], [2], [1]], Gaussian([0, 1, 3], [1, 1, 1]))
    for fit in from_nothing, hmmx.fit(x, plain, transitions="~ z", max_iter=20):
        assert ((fit.model.transitions.at({"z": 0.3})[0] > 0) == allowed).all()
        assert fit.n_parameters == 2 + 3 * 2 + 6


@pytest.mark.parametrize("allowed", [[1, 0], [0, 1]])
def test_a_state_that_may_not_start_keeps_its_place(allowed):
    fit = hmmx.fit(simulated()[0], Gaussian, 2, start=Logit.spec("~ z", allowed=allowed))
    assert fit.model.start.at({"z": 0})[0].tolist() == allowed


def test_on_dask_the_fit_is_the_same():
    x, options = simulated()[0], {"transitions": "~ bs(z, df=4)", "start": "~ z", "restarts": 2}
    bag = dask.bag.from_sequence([pd.DataFrame(each) for each in x], npartitions=3)
    local = hmmx.fit(x, Gaussian, 2, max_iter=10, **options)
    found = hmmx.distributed.fit(bag, Gaussian, 2, max_iter=10, scheduler="sync", **options)
    assert found.history == pytest.approx(local.history)
    scores = hmmx.distributed.log_likelihood(found.model, bag, scheduler="sync")
    assert scores == pytest.approx(local.model.log_likelihood(x))


def test_select_finds_the_truth_and_keeps_the_reference():
    x, _ = simulated()
    chosen = hmmx.select(x, Gaussian, [1, 2, 3], start="~ z", transitions=Logit.spec("~ z", 0))
    model = chosen.best.model
    assert model.emissions.means.ravel() == pytest.approx([0, 3], abs=0.2)
    assert model.transitions.at({"z": 1}) == pytest.approx(TRUTH.transitions.at({"z": 1}), abs=0.1)
    assert not model.transitions.coefficients[:, 0].any()
    assert not model.start.coefficients[0].any()


def test_partitions_give_the_same_levels_knots_and_fit():
    x, _ = simulated()
    frames = [pd.DataFrame(each).assign(site="abc"[n // 10]) for n, each in enumerate(x)]
    options = {"transitions": "~ site + cr(z, df=3)", "start": "~ scale(z)", "restarts": 2}
    whole = hmmx.fit(Sequences(frames), Gaussian, 2, **options)
    parts = InMemory([Examples(Sequences(frames[n : n + 10])) for n in (0, 10, 20)])
    assert hmmx.fit(parts, Gaussian, 2, **options).history == pytest.approx(whole.history)


def test_coefficients_that_run_off_are_reported_and_a_prior_holds_them():
    z = np.random.default_rng(0).normal(size=200)
    x = {"y": 10.0 * (z > 0) + np.random.default_rng(1).normal(size=200), "z": 1000 * z}
    fit = hmmx.fit(x, Gaussian, 2, transitions="~ z")
    assert fit.runaway["transitions.coefficients"][[0, 1], [1, 0], 1].all()
    assert "run off to infinity: transitions.coefficients[0][1]" in repr(fit)
    held = hmmx.fit(x, Gaussian, 2, transitions="~ z", prior={"transitions": PseudoData(0, 1e4)})
    assert not held.runaway


def test_the_last_observation_may_drive_the_next_move():
    x = {"y": simulated(1, 100)[0].values["y"]}
    fit = hmmx.fit(x, Gaussian, 2, columns="y", transitions="~ lag(y)")
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x))
    assert fit.log_likelihood > hmmx.fit(x, Gaussian, 2).log_likelihood


def test_bad_input_is_named():
    frame = pd.DataFrame(simulated(1, 50)[0][0]).assign(twice=lambda f: 2 * f.z)
    for options, message in [
        ({"transitions": "~ z + twice"}, "'z' and 'twice' are collinear"),
        ({"transitions": "~ z"}, r"no formula reads the columns \('y', 'twice'\)"),
        ({"transitions": "~ twise", "columns": "y"}, "'twise'.*Did you mean 'twice'"),
        ({"start": "~ z", "columns": "y"}, "2 terms, but only 1 row"),
        ({"transitions": "~ y", "columns": "y"}, r"same step.*lag\(y\)"),
        ({"start": "~ z", "stationary": True}, "not both"),
    ]:
        with pytest.raises(HMMError, match=message):
            hmmx.fit(frame, Gaussian, 2, **options)
