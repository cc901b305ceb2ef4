"""Continuous time, against high-precision exponentials, enumeration, the plain model and msm."""

import itertools

import mpmath
import numpy as np
import pandas as pd
import pytest
from gradients import assert_gradient_is_right
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from scipy.stats import norm
from statistical_cases import case

import hmmx
from hmmx.transitions.continuous import matrices

RATES = np.array([[0, 0.3, 0.05], [0.2, 0, 0.25], [0, 0, 0]])
STATES = ["well", "ill", "dead"]
MEASURED = hmmx.Gaussian([0, 3], [1, 2])
VISITS = {"time": [0, 0.5, 0.5, 4, 19], "y": [0.2, 2.5, np.nan, 1, 999], "z": [0, 1, 1, 0, 1]}


def generator(rates):
    return rates - np.diag(np.sum(rates, axis=1))


def patient(**options):
    rates = hmmx.Rates(RATES, exact={"dead": 999}, **options)
    return hmmx.HMM([0.7, 0.3, 0], rates, MEASURED, STATES, columns="y")


def clinic(model, n_patients=40, seed=0):
    rng = np.random.default_rng(seed)
    visits = [
        {"time": rng.exponential(0.7, 8).cumsum(), "z": rng.integers(2, size=8)}
        for _ in range(n_patients)
    ]
    return model.sample(rng=seed, covariates=hmmx.Sequences(visits)).observations


@pytest.mark.parametrize(
    ("rates", "gap"),
    [
        (RATES, 2.5),
        (RATES, 1e5),  # Being alive has a probability of about exp(-15000).
        (np.diag([1.0, 1, 1], 1), 1e-150),  # One eigenvalue thrice over, and entries of 1e-450.
        (np.diag([1.0, 1, 1], 1), 900),
        (np.array([[0, 1e9, 0], [2e9, 0, 1e-3], [1e-4, 0, 0]]), 50),
        (np.array([[0, 1e-200], [1e-3, 0]]), 1e-200),
    ],
)
def test_every_entry_keeps_its_digits(rates, gap):
    size = len(rates)
    with mpmath.workdps(600):
        q = mpmath.matrix(rates.tolist())
        q -= mpmath.diag([sum(q[i, :]) for i in range(size)])
        exact = (mpmath.expm(q * gap)).apply(mpmath.log).tolist()
    model = hmmx.HMM("uniform", hmmx.Rates(rates), hmmx.Categorical(np.eye(size)))
    moves = [{"time": [0, gap], "state": move} for move in np.ndindex(size, size)]
    found = model.log_likelihood(hmmx.Sequences(moves)) + np.log(size)
    assert_allclose(found, np.array(exact, float).ravel(), rtol=1e-12, atol=1e-13)


def test_even_gaps_give_the_plain_model():
    emissions = hmmx.Gaussian([0, 3, 9], [1, 2, 1])
    plain = hmmx.HMM([0.5, 0.5, 0], expm(generator(RATES) / 50), emissions)
    y = plain.sample(3000, rng=0).observations
    timed, x = plain.replace(transitions=hmmx.Rates(RATES)), {"time": np.arange(3000) / 50, "y": y}
    assert timed.log_likelihood(x) == pytest.approx(plain.log_likelihood(y), rel=1e-11)
    assert_allclose(timed.smooth(x), plain.smooth(y), atol=1e-10)
    assert timed.viterbi(x) == plain.viterbi(y)
    assert_allclose(timed.stationary(), [0, 0, 1])


def test_a_short_history_equals_the_sum_over_paths():
    slopes = np.array([[0, 0.4, -1], [0.3, 0, 0.8], [0, 0, 0]])
    model = patient(formula="~ z", coefficients=slopes)
    qs = [generator(RATES * np.exp(slopes * z)) for z in VISITS["z"]]
    moves = [expm(q * gap) for q, gap in zip(qs, np.diff(VISITS["time"]), strict=False)]
    densities = np.nan_to_num(norm.pdf(np.c_[VISITS["y"]], [0, 3], np.sqrt([1, 2])), nan=1)
    joints = {
        path: model.start[path[0]]
        * np.prod([moves[t][path[t], path[t + 1]] for t in range(3)])
        * densities[range(4), path].prod()
        * (moves[3][path[3], :2] @ qs[3][:2, 2])
        for path in itertools.product(range(2), repeat=4)
    }
    assert model.likelihood(VISITS) == pytest.approx(sum(joints.values()), rel=1e-12)
    assert tuple(model.viterbi(VISITS).indices) == (*max(joints, key=joints.get), 2)

    stream = model.stream()
    rows = [stream.update(row) for _, row in pd.DataFrame(VISITS).iterrows()]
    assert_allclose(np.vstack(rows), model.filter(VISITS), atol=1e-15)
    assert stream.log_likelihood == pytest.approx(model.log_likelihood(VISITS))


def test_a_death_is_dated_however_it_is_known():
    marked = patient()
    unmarked = marked.replace(transitions=hmmx.Rates(RATES, exact="dead"))
    x, labels = VISITS | {"y": [0.2, 2.5, None, 1, None]}, [{"well", "ill"}] * 4 + ["dead"]
    assert unmarked.log_likelihood(x, labels=labels) == pytest.approx(marked.log_likelihood(VISITS))
    later = {"time": [*VISITS["time"], 25], "y": [*VISITS["y"], 999]}
    assert marked.log_likelihood(later) == pytest.approx(marked.log_likelihood(VISITS))
    moved = marked.reorder(["dead", "well", "ill"]).rename({"dead": "died"})
    assert moved.transitions.exact == {"died": 999}
    assert moved.log_likelihood(VISITS) == pytest.approx(marked.log_likelihood(VISITS))


def test_dates_are_times():
    days, y = np.array([0, 3, 40]), [0.2, 2.5, 1]
    dates = np.datetime64("2024-02-27") + days
    expected = patient().log_likelihood({"time": days / 7, "y": y})
    zoned = pd.Series(dates).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for times in (dates, dates.astype(str), dates.tolist(), zoned, dates - dates[0]):
        found = patient(unit="weeks").log_likelihood(pd.DataFrame({"time": times, "y": y}))
        assert found == pytest.approx(expected)


def test_forecasts_and_samples_follow_the_times_to_come():
    model, x = patient(), {"time": [0, 1], "y": [0.2, 2.5]}
    forecast = model.forecast(x, covariates={"time": [3, 11]})
    expected = model.filter(x)[-1] @ [expm(generator(RATES) * gap) for gap in (2, 10)]
    assert_allclose(forecast.state_probabilities, expected)
    assert_allclose(forecast.mean, expected[:, 1] * 3 / expected[:, :2].sum(axis=1))
    assert_allclose(model.transitions.over([2, 10]), [expm(generator(RATES) * t) for t in (2, 10)])

    drawn = model.sample(rng=0, n_sequences=4000, covariates={"time": [0, 3]})
    shares = np.bincount(drawn.indices.values[1::2]) / 4000
    assert_allclose(shares, model.start @ model.transitions.over(3), atol=0.025)
    assert_array_equal(drawn.observations.values["y"] == 999, drawn.indices.values == 2)


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("formula", [None, "~ z + time"])
def test_the_gradient(monkeypatch, formula, in_blocks):
    monkeypatch.setattr(matrices, "_MOST_STACKED_CELLS", 0 if in_blocks else 10**6)
    model = patient(formula=formula)
    x = [*clinic(patient(formula="~ z"), 6), VISITS]
    assert_gradient_is_right(model, hmmx.Sequences(x), fixed="emissions")


def test_a_fit_from_nothing_finds_the_rates_in_any_units():
    truth = patient(formula="~ z")
    x = clinic(truth, 150)
    best = hmmx.fit(x, truth)
    assert best.n_parameters == 1 + 4 + 4 + 4

    table = x.values.copy().astype([("y", float), ("time", float), ("z", float)])
    table["time"] *= 3e7
    table["z"] = 1990 + 20 * table["z"]
    allowed = hmmx.Rates(RATES > 0, exact={"dead": 999}, formula="~ z")
    fit = hmmx.fit(x.with_values(table), hmmx.Gaussian, transitions=allowed, states=STATES)
    n_deaths = sum(999 in each["y"] for each in x)
    assert fit.log_likelihood + n_deaths * np.log(3e7) > best.log_likelihood - 0.01


def test_a_file_keeps_everything(tmp_path):
    model = patient(formula="~ z", coefficients=RATES, unit="years")
    for name in ("model.json", "model.toml"):
        hmmx.save(model, tmp_path / name)
        loaded = hmmx.load(tmp_path / name)
        assert (loaded.log_likelihood(VISITS), repr(loaded)) == (
            model.log_likelihood(VISITS),
            repr(model),
        )


def test_rates_may_be_named_and_their_diagonal_is_ignored():
    named = {"ill": {"well": 0.2, "dead": 0.25, "ill": -0.45}, "well": {"ill": 0.3, "dead": 0.05}}
    rates = hmmx.Rates(named, exact={"dead": 999})
    emissions = hmmx.Gaussian({"ill": 3, "well": 0}, {"ill": 2, "well": 1})
    model = hmmx.HMM({"well": 0.7, "ill": 0.3}, rates, emissions, columns="y")
    assert model.log_likelihood(VISITS) == pytest.approx(patient().log_likelihood(VISITS))
    assert_allclose(model.reorder(STATES).transitions.mean_stays(), [1 / 0.35, 1 / 0.45, np.inf])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ({"time": [0, 2, 1], "y": [0, 0, 0]}, "time 1 in column 'time' at index 2 is before"),
        ({"time": [0, None], "y": [0, 0]}, "column 'time' at index 1 is missing"),
        ({"time": ["soon", "later"], "y": [0, 0]}, "must all be numbers, or all be dates"),
        ({"Time": [0, 1], "y": [0, 0]}, "Did you mean 'Time'"),
        ([0.5, 1.5], "no named columns"),
    ],
)
def test_bad_times_are_named(x, message):
    with pytest.raises(hmmx.HMMError, match=message):
        patient().log_likelihood(x)


def model_of(name, parameters):
    """A case of msm's, at these parameters."""
    form = case(name).model
    size, covariates = form["states"], form.get("rate_covariates")
    rates = hmmx.Rates(
        parameters["rates"],
        form["time"],
        {size: form["death_code"]} if name == "fev_acute" else [size] * ("death_code" in form),
        covariates and "~ " + " + ".join(covariates),
        parameters.get("rate_coefficients"),
    )
    [given] = parameters.get("emissions", {"": {"probabilities": np.eye(size)[:-1]}}).values()
    if "probabilities" in given:
        table = [*given["probabilities"], np.eye(size)[-1]]
        emissions = {"state": hmmx.Categorical(table, range(1, size + 1))}
    elif name == "fev_acute":
        spreads = np.square(given["sd"])
        family = hmmx.Gaussian(
            formula="~ acute", coefficients=given["coefficients"], variances=spreads
        )
        emissions = {"fev": family}
    else:
        emissions = {"y": hmmx.Gaussian(np.ravel(given["coefficients"]), np.square(given["sd"]))}
    start = parameters.get("start", np.eye(size)[0])
    return hmmx.HMM(start, rates, hmmx.Columns(emissions), range(1, size + 1))


def data_of(name):
    """In the misclassified case, the first visit is known to be right, so it is not scored."""
    x = case(name).data
    if not case(name).model.get("first_visit_exact"):
        return x
    frame = case(name).frame
    return hmmx.Sequences.from_frame(
        frame.assign(state=frame.state.mask(frame.firstobs == 1)), "PTNUM"
    )


@pytest.mark.parametrize(
    "name", ["cav", "cav_sex", "cav_misclassified", "fev_acute", "large_visits"]
)
def test_the_score_is_that_of_msm(name):
    peer = case(name).peer_fit
    score = model_of(name, peer["parameters"]).log_likelihood(data_of(name)).sum()
    assert score == pytest.approx(peer["loglik"], abs=1e-6)


@pytest.mark.parametrize("name", ["cav", "cav_sex", "cav_misclassified", "fev_acute"])
def test_a_fit_from_the_allowed_moves_reaches_the_best(name):
    best = case(name).best_fit
    model = model_of(name, best["parameters"])
    allowed = model.transitions.replace(rates=model.transitions.rates > 0, coefficients=None)
    family, tied = model.emissions, None
    if name == "fev_acute":
        family, tied = {"fev": hmmx.Gaussian.spec(formula="~ acute")}, {"coefficients": [0, 1]}
    options = {"transitions": allowed, "start": model.start, "states": model.states, "tied": tied}
    fit = hmmx.fit(data_of(name), family, **options)
    assert fit.log_likelihood > best["loglik"] - 0.01
    assert fit.n_parameters == best["free_parameters"]
    assert any("run off" in note for note in fit.notes) == (name == "cav_sex")


def test_the_errors_are_those_of_msm():
    peer = case("cav").peer_fit
    fit = hmmx.fit(data_of("cav"), model_of("cav", peer["parameters"]))
    assert_allclose(fit.standard_errors["rates"], peer["standard_errors"]["rates"], rtol=0.01)
    stays = fit.estimate(lambda model: model.transitions.mean_stays()[:3])
    expected = [each["SE"] for each in peer["predictions"]["mean_stay"]]
    assert_allclose(stays.standard_error, expected, rtol=0.01)
    with pytest.raises(hmmx.HMMError, match="exact date"):
        fit.bootstrap(10)


def test_a_family_with_its_values_may_be_given_by_column_and_death_needs_no_note():
    grades = hmmx.Categorical(np.eye(3), STATES)
    histories = [["well", "ill", "well", "dead"], ["well", "well", "ill", "dead"]]
    x = hmmx.Sequences({"time": [0, 1, 3, 4], "grade": history} for history in histories)
    form = {"transitions": hmmx.Rates(RATES, time="time"), "states": STATES, "start": [1, 0, 0]}

    fit = hmmx.fit(x, {"grade": grades}, **form)

    assert_allclose(fit.log_likelihood, hmmx.fit(x, grades, **form).log_likelihood, atol=1e-4)
    assert not any("No step follows" in note for note in fit.notes)
