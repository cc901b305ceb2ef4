"""Models whose start or transitions depend on covariates, against a sum over all paths."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, logsumexp, softmax
from scipy.stats import norm

import hmmx
from hmmx import HMM, Gaussian, HMMError, Logit, Sequences
from hmmx.transitions import logit_transitions

RNG = np.random.default_rng(0)
MOVES, FIRST = RNG.normal(size=(3, 3, 2)), RNG.normal(size=(3, 2))
EMISSIONS = Gaussian([-1, 0, 2], [1, 1, 1])
ALLOWED = np.array([[1, 1, 0], [1, 0, 1], [1, 1, 1]])
DATA = {"y": RNG.normal(size=5), "z": RNG.normal(size=5), "age": [0.3, *[np.nan] * 4]}


def log_matrices(z, coefficients=MOVES, allowed=1):
    logits = coefficients[..., 0] + np.multiply.outer(z, coefficients[..., 1])
    return log_softmax(np.where(allowed, logits, -np.inf), axis=2)


def all_paths(log_start, logs, y):
    paths = np.array(list(product(range(3), repeat=len(y))))
    steps = np.arange(len(y))
    joints = log_start[paths[:, 0]] + norm.logpdf(y, np.array([-1, 0, 2])[paths]).sum(axis=1)
    return paths, joints + logs[steps[1:], paths[:, :-1], paths[:, 1:]].sum(axis=1)


def stationary(matrix):
    return np.linalg.solve((np.eye(3) - matrix + 1).T, np.ones(3))


@pytest.fixture(params=["stack", "blocks"])
def layout(request, monkeypatch):
    if request.param == "blocks":
        monkeypatch.setattr(logit_transitions, "_MOST_STACKED_CELLS", 0)


@pytest.mark.usefixtures("layout")
@pytest.mark.parametrize("start", ["given", "logit", "stationary"])
def test_inference_agrees_with_all_paths(start):
    logs = log_matrices(DATA["z"], allowed=ALLOWED)
    argument, first = {
        "given": ([0.2, 0.3, 0.5], [0.2, 0.3, 0.5]),
        "logit": (Logit("~ age", FIRST), softmax(FIRST @ [1, 0.3])),
        "stationary": ("stationary", stationary(np.exp(logs[0]))),
    }[start]
    model = HMM(argument, Logit("~ z", MOVES, allowed=ALLOWED), EMISSIONS, columns="y")
    paths, joints = all_paths(np.log(first), logs, DATA["y"])
    total = logsumexp(joints)
    posteriors = np.einsum("p,ptk->tk", np.exp(joints - total), np.eye(3)[paths])

    assert model.log_likelihood(DATA) == pytest.approx(total, abs=1e-12)
    assert model.smooth(DATA) == pytest.approx(posteriors, abs=1e-12)
    assert model.viterbi(DATA).indices.tolist() == paths[joints.argmax()].tolist()
    assert model.log_joint(DATA, paths[0]) == pytest.approx(joints[0])
    many = Sequences([DATA, {name: [] for name in DATA}, DATA])
    assert model.log_likelihood(many) == pytest.approx([total, 0, total], abs=1e-12)
    stream, frame = model.stream(), pd.DataFrame(DATA)
    for rows in frame[:1], frame[1:2], frame[2:]:
        stream.update(rows)
    assert stream.log_likelihood == pytest.approx(total, abs=1e-12)


def test_probabilities_too_small_for_floats_still_count():
    y, z = np.array([-1, 2000, -2000.0]), np.array([0, 1, -1.0])
    model = HMM(Logit("~ 1", [[0], [-900], [-5000]]), Logit("~ z", 900 * MOVES), EMISSIONS)
    for data in y, y[[1, 0, 2]]:
        _, joints = all_paths(np.array([0, -900, -5000]), log_matrices(z, 900 * MOVES), data)
        assert model.log_likelihood({"y": data, "z": z}) == pytest.approx(logsumexp(joints), 1e-13)


def test_repeated_rows_share_matrices_and_change_nothing():
    rng = np.random.default_rng(1)
    data = {"y": rng.normal(size=3000), "z": rng.integers(0, 5, 3000)}
    model = HMM("uniform", Logit("~ z", MOVES), EMISSIONS)
    assert model.prepared(model.encode(data))["transitions"].columns.shape == (2, 5)
    scores = norm.logpdf(data["y"][:, None], [-1, 0, 2])
    moves = log_matrices(data["z"])[1:]
    expected = hmmx.functional.log_likelihood(np.log([1 / 3] * 3), moves, scores)
    assert model.log_likelihood(data) == pytest.approx(expected, 1e-13)


def test_the_row_entered_drives_the_move_and_lag_gives_the_row_left():
    z = DATA["z"]
    assert Logit("~ z", MOVES).at(DATA) == pytest.approx(np.exp(log_matrices(z)))
    lagged = Logit("~ lag(z)", MOVES).at(DATA)
    assert np.isnan(lagged[0]).all()
    assert lagged[1:] == pytest.approx(np.exp(log_matrices(z[:-1])))
    shares = Logit("~ z", MOVES).stationary_at({"z": z[2]})
    assert shares[0] == pytest.approx(stationary(np.exp(log_matrices(z)[2])))


def test_a_first_row_needs_covariates_only_for_a_stationary_start():
    model = HMM("uniform", Logit("~ z", MOVES), EMISSIONS, columns="y")
    gap = DATA | {"z": [None, *DATA["z"][1:]]}
    assert model.log_likelihood(gap) == model.log_likelihood(DATA)
    with pytest.raises(HMMError, match="'z' at index 0 is missing"):
        model.replace(start="stationary").log_likelihood(gap)
    with pytest.raises(HMMError, match="'z' at index 1 has no value 2 before it"):
        model.replace(transitions=Logit("~ lag(z, 2)", MOVES)).log_likelihood(DATA)


def test_coefficients_by_name_leave_out_what_is_ruled_out():
    named = {"well": {"ill": {"Intercept": -1, "z": 2}}, "ill": {"dead": [0.5, 0], "well": [0, 1]}}
    emissions = Gaussian({"dead": 2, "well": -1, "ill": 0}, [1, 1, 1])
    model = HMM({"well": 1}, Logit("~ z", named), emissions, ["well", "ill", "dead"])
    expected = [[*softmax([0, 1]), 0], softmax([1, 0, 0.5]), [0, 0, 1]]
    assert model.transitions.at({"z": 1})[0] == pytest.approx(np.array(expected))
    assert "ill → dead" in repr(model)
    assert "well → dead" not in repr(model)


def test_the_reference_changes_the_coefficients_and_not_the_model():
    data = {"y": DATA["y"], "z": DATA["z"]}
    plain = HMM(Logit("~ z", FIRST), Logit("~ z", MOVES), EMISSIONS, "abc")
    other = plain.replace(start=Logit("~ z", FIRST, "c"), transitions=Logit("~ z", MOVES, "b"))
    assert not np.einsum("iip->ip", plain.transitions.coefficients).any()
    assert other.transitions.coefficients == pytest.approx(MOVES - MOVES[:, 1:2])
    assert other.start.coefficients == pytest.approx(FIRST - FIRST[2])
    renamed = other.rename({"b": "x"})
    assert renamed.transitions.reference == "x"
    for model in other, renamed, other.reorder("cab"), pickle.loads(pickle.dumps(other)):
        assert model.log_likelihood(data) == pytest.approx(plain.log_likelihood(data))


@pytest.mark.parametrize("suffix", ["json", "toml"])
@pytest.mark.parametrize("start", ["stationary", Logit("~ z", FIRST, "c")])
def test_a_saved_model_codes_new_data_as_it_coded_the_old(tmp_path, suffix, start):
    rng = np.random.default_rng(2)
    old = pd.DataFrame({"y": rng.normal(size=30), "z": rng.normal(size=30), "g": list("uvw") * 10})
    formula = hmmx.Formula("~ g + scale(z) + cr(y, df=3)").settled_on(old)
    moves = Logit(formula, rng.normal(size=(3, 3, 6)), "b", ALLOWED)
    model = HMM(start, moves, EMISSIONS, "abc", columns="y")
    hmmx.save(model, path := tmp_path / f"model.{suffix}")
    assert hmmx.load(path).log_likelihood(old[4:6]) == model.log_likelihood(old[4:6])

    path.write_text(path.read_text().replace("scale(z)", "print(z)"))
    with pytest.raises(HMMError, match="print is not allowed"):
        hmmx.load(path)


def test_samples_and_forecasts_follow_the_covariates_to_come():
    model = HMM(Logit("~ age", FIRST), Logit("~ lag(z)", MOVES), EMISSIONS, columns="y")
    coming = {"z": [1.0, -1.0], "age": [2, 2]}
    matrices = np.exp(log_matrices([DATA["z"][-1], 1.0]))
    first = model.filter(DATA)[-1] @ matrices[0]
    forecast = model.forecast(DATA, covariates=coming)
    assert forecast.state_probabilities == pytest.approx(np.array([first, first @ matrices[1]]))

    states = model.sample(rng=0, n_sequences=20_000, covariates=coming).indices.values
    pairs = np.bincount(3 * states[::2] + states[1::2], minlength=9) / 20_000
    expected = softmax(FIRST @ [1, 2])[:, None] * matrices[1]
    assert pairs == pytest.approx(expected.ravel(), abs=0.012)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Logit("~ z + age", MOVES), r"needs \(K, K, 3\).*'Intercept', 'z', 'age'"),
        (lambda: Logit("~ C(z)", MOVES), "depends on data"),
        (lambda: Logit("~ z + offset(age)", MOVES), "offset"),
        (lambda: Logit("~ z", MOVES, allowed=np.diag([1, 0, 1])), "rules out every"),
        (lambda: Logit("~ z", {"a": {"b": {"zz": 1}}}), "unknown term 'zz'"),
        (lambda: HMM("uniform", Logit("~ z", MOVES, "d"), EMISSIONS, "abc"), "unknown state 'd'"),
        (lambda: HMM("uniform", Logit("~ z", FIRST), EMISSIONS), "cannot be a model's transitions"),
        (lambda: HMM("stationary", Logit("~ z", MOVES, None, np.eye(3)), EMISSIONS), "not unique"),
        (lambda: HMM("uniform", Logit("~ z", MOVES), EMISSIONS).stationary(), "stationary_at"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(HMMError, match=message):
        build()


@pytest.mark.parametrize("method", ["forward", "backward", "enumerate", "viterbi", "smooth"])
def test_a_worked_solution_shows_each_step_its_own_matrix(method):
    model = HMM(Logit("~ age", FIRST), Logit("~ z", MOVES, allowed=ALLOWED), EMISSIONS)
    for length in 1, 3:
        data = pd.DataFrame(DATA)[:length]
        solution = hmmx.explain(model, data, method)
        if method != "viterbi":
            assert float(solution.likelihood) == pytest.approx(model.likelihood(data), 1e-12)
    assert "aₜ(i→2)" in str(solution)
    assert f"{model.transitions.at(data)[2, 0, 1]:.10g}" in str(solution)
    with pytest.raises(HMMError, match="cannot be updated by counting"):
        hmmx.explain(model, data, "baum-welch")
