"""Updates from given values, against enumeration, counting and hmmlearn."""

import numpy as np
import pytest
from families import EXAMPLES, MATRICES, MEANS, VARIANCES, with_gaps
from hmmlearn import hmm
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import AllPaths, dense, random_model, short_sequences, small_models
from scipy import optimize, sparse

import hmmx


def update(x, model, **options):
    return hmmx.fit(x, model, max_iter=1, tol=0, **options).model


def exits(model):
    return np.column_stack([dense(model.transitions), *[model.end] * (model.end is not None)])


def shares(counts, old):
    totals = counts.sum(axis=-1, keepdims=True)
    return np.where(totals > 0, counts / np.where(totals > 0, totals, 1), old)


@settings(max_examples=150)
@given(small_models(), st.lists(short_sequences(4), min_size=1, max_size=3), st.data())
def test_one_update_matches_enumeration(model, sequences, data):
    size, table = model.n_states, model.emissions.probabilities
    weights = [data.draw(st.sampled_from([1, 2.5, 0])) for _ in sequences]
    label = st.sampled_from([None, None, *range(size)])
    labels = [[data.draw(label) for _ in each] for each in sequences]
    pseudo = data.draw(st.sampled_from([0, 0.5]))
    starts, moves, emitted = (pseudo * (p > 0) * 1.0 for p in (model.start, exits(model), table))
    score = 0
    for x, known, weight in zip(sequences, labels, weights, strict=True):
        densities = AllPaths.of(model, x).densities
        allowed = [[state in (k, None) for k in range(size)] for state in known]
        densities = densities * np.reshape(allowed, densities.shape)
        paths = AllPaths(model.start, dense(model.transitions), densities, model.end)
        assume(paths.likelihood > 0 or not weight)
        if weight and x:
            posteriors = weight * paths.smoothed()
            score += weight * np.log(paths.likelihood)
            starts += posteriors[0]
            moves[:, :size] += weight * paths.pairs().sum(axis=0)
            moves[:, size:] += posteriors[-1, :, None]
            emitted += posteriors.T @ [[symbol == m for m in range(3)] for symbol in x]
    assume(any(w and set(x) - {None} for x, w in zip(sequences, weights, strict=True)))

    options = {"labels": labels, "weights": weights, "prior": pseudo, "max_iter": 1, "tol": 0}
    fit = hmmx.fit(hmmx.Sequences(sequences), model, **options)
    assert fit.history[0] == pytest.approx(score, abs=1e-12)
    assert_allclose(fit.model.start, shares(starts, model.start), rtol=1e-10)
    assert_allclose(exits(fit.model), shares(moves, exits(model)), rtol=1e-10)
    assert_allclose(fit.model.emissions.probabilities, shares(emitted, table), rtol=1e-10)
    assert sparse.issparse(fit.model.transitions) == sparse.issparse(model.transitions)


@pytest.mark.parametrize("name", EXAMPLES)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), length=st.sampled_from([3, 12, 150]), option=st.integers(0, 4))
def test_the_objective_never_falls(name, seed, length, option):
    example, rng = EXAMPLES[name], np.random.default_rng(seed)
    x = with_gaps(example.data(length, seed), {1})
    model = hmmx.fit(example.data(30, seed + 1), example.spec, 2, max_iter=0, restarts=1).model
    if any(
        kind in name for kind in ("categorical", "columns", "gamma", "bernoulli", "multinomial")
    ):
        model = example.model()  # Thirty steps may not show every symbol, or a zero.
    arrays = {"transitions": model.transitions, **model.emissions.arrays()}
    options = [
        {},
        {"stationary": True},
        {"prior": 0.7, "stationary": bool(seed % 2)},
        {"fixed": {name: rng.random(each.shape) < 0.3 for name, each in arrays.items()}},
        {"labels": [rng.choice([0, 1, None, None, None]) for _ in x]},
    ][option]
    objectives = hmmx.fit(x, model, max_iter=25, tol=0, **options).objectives
    assert len(objectives) == 26
    assert np.diff(objectives).min() > -1e-7


def test_known_states_are_counted():
    x = hmmx.Sequences(["aab", "bb", "a"])
    fit = hmmx.fit(x, hmmx.Categorical, labels=["HHC", "CH", "H"])
    assert fit.model.states == ("C", "H")
    assert_allclose(fit.model.start, [1 / 3, 2 / 3])
    assert_allclose(fit.model.transitions, [[0, 1], [0.5, 0.5]])
    assert_allclose(fit.model.emissions.probabilities, [[0, 1], [0.75, 0.25]])
    assert (fit.converged, fit.n_parameters) == (True, 5)
    assert fit.log_likelihood == pytest.approx(np.log(4 / 27 * 1 / 4 * 27 / 256))


def test_flat_labels_follow_the_rows_of_a_frame():
    frame = {"id": [1, 2, 2, 1, 2], "x": [10, 20, 21, 11, 22]}
    x = hmmx.Sequences.from_frame(frame, by="id")
    fit = hmmx.fit(x, hmmx.Poisson, labels=["a", "b", "b", "a", "b"])
    assert_allclose(fit.model.emissions.rates, [10.5, 21])


def test_frozen_entries_leave_the_rest_to_the_data():
    model = random_model(np.random.default_rng(0)).replace(states="abc")
    x = model.sample(200, rng=0).observations
    fit = hmmx.fit(x, model, max_iter=1, fixed={"transitions": {"a": {"b": True}, "c": True}})
    free, held = update(x, model).transitions, fit.model.transitions
    assert held[0, 1] == model.transitions[0, 1]
    assert held[0, 0] / held[0, 2] == pytest.approx(free[0, 0] / free[0, 2])
    assert_allclose(held[1], free[1])
    assert_array_equal(held[2], model.transitions[2])
    assert fit.n_parameters == 2 + (1 + 2 + 0) + 6


def test_a_frozen_mean_is_the_centre_of_the_variance():
    x = np.array([1.0, 2, 6])
    fitted = update(x, hmmx.HMM([1], [[1]], hmmx.Gaussian([0], [1])), fixed="means").emissions
    assert fitted.variances[0] == pytest.approx((x**2).mean())


def test_a_floor_is_never_above_a_given_variance():
    model = hmmx.HMM([0.5, 0.5], [[0.5, 0.5]] * 2, hmmx.Gaussian([0, 50], [1e-30, 1]))
    fit = hmmx.fit([0, 0, 0, 49, 51, 50.5], model)
    assert fit.model.emissions.variances[0] == 1e-30
    assert "variances[0]" in fit.notes[0]


@pytest.mark.parametrize("kind", ["diag", "spherical", "full", "tied"])
def test_gaussian_priors_match_hmmlearn(kind):
    x, is_matrix = EXAMPLES["full"].data(60), kind in ("full", "tied")
    spreads = {"diag": VARIANCES, "spherical": [1.0, 2.0], "full": MATRICES, "tied": MATRICES[0]}
    squares, name = (MATRICES[1], "covariances") if is_matrix else (0.3, "variances")
    peer = hmm.GaussianHMM(2, kind, n_iter=1, init_params="", transmat_prior=1.5)
    peer.set_params(means_prior=2.0, means_weight=3, covars_prior=squares, covars_weight=5)
    model = EXAMPLES["tied" if kind == "tied" else "diagonal" if kind == "diag" else kind].model()
    peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
    peer.means_, peer.covars_ = MEANS.copy(), spreads[kind]
    peer.fit(x)
    pooled = 2 if kind == "tied" else 1
    prior = {"transitions": 0.5, "means": hmmx.PseudoData(2.0 * 3, 3)}
    prior[name] = hmmx.PseudoData(squares / pooled, (3 if is_matrix else 4) / pooled)
    fitted = update(x, model, prior=prior)
    assert_allclose(fitted.transitions, peer.transmat_)
    assert_allclose(fitted.emissions.means, peer.means_)
    ours = fitted.emissions.covariances if is_matrix else fitted.emissions.moments()[1]
    assert_allclose(ours[0] if kind == "tied" else ours, peer._covars_)
    assert np.diff(hmmx.fit(x, model, prior=prior, max_iter=30, tol=0).objectives).min() > -1e-10


def test_a_prior_on_rates_is_imaginary_data():
    model = hmmx.HMM([1], [[1]], hmmx.Poisson([1]))
    fitted = update([1, 2, 3], model, prior={"rates": hmmx.PseudoData(total=14, count=2)})
    assert fitted.emissions.rates[0] == pytest.approx(4)


def test_a_stationary_fit_is_the_numerical_maximum():
    model = EXAMPLES["poisson"].model()
    x = hmmx.Sequences([model.sample(3, rng=seed).observations for seed in range(60)])

    def loss(switches):
        a, b = switches
        moves = {"start": [b / (a + b), a / (a + b)], "transitions": [[1 - a, a], [b, 1 - b]]}
        return -model.replace(**moves).log_likelihood(x).sum()

    best = optimize.minimize(loss, [0.1, 0.2], bounds=[(0.01, 0.99)] * 2, tol=1e-12)
    fit = hmmx.fit(x, model, stationary=True, fixed="emissions", tol=1e-11)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-7)
    assert_allclose(fit.model.start, fit.model.stationary())
    assert fit.n_parameters == 2


def test_a_long_sparse_chain_stays_sparse():
    size = 20_000
    moves = sparse.diags_array([np.r_[[0.5] * (size - 1), 1], [0.5] * (size - 1)], offsets=[0, 1])
    model = hmmx.HMM(np.arange(size) == 0, moves, hmmx.Poisson(np.ones(size)))
    fit = hmmx.fit([1, 2, 3], model, max_iter=1, prior={"transitions": 1}, fixed="start")
    assert fit.model.transitions.nnz == 2 * size - 1
    assert fit.n_parameters == 2 * size - 1


def test_only_the_chain_is_fitted_to_precomputed_scores():
    example = EXAMPLES["gaussian"]
    x = example.data(50)
    scores = example.family.log_density(x[:, None])
    fitted = update(scores, example.model(emissions=hmmx.Precomputed()))
    assert_allclose(fitted.transitions, update(x, example.model()).transitions)


def test_the_callback_sees_the_history():
    seen, example = [], EXAMPLES["poisson"]
    fit = hmmx.fit(example.data(50), example.model(), max_iter=3, tol=0, callback=seen.append)
    assert seen == [("fit", n, value) for n, value in enumerate(fit.history)]
    assert "not converged" in repr(fit)


def test_the_callback_can_end_the_fit():
    def stop_at_two(progress):
        if progress.iteration == 2:
            raise StopIteration

    example = EXAMPLES["poisson"]
    fit = hmmx.fit(example.data(50), example.model(), callback=stop_at_two)
    assert (fit.n_iterations, fit.stop_reason, fit.converged) == (2, "callback", False)


@pytest.mark.parametrize("spreads", [{"variances": [1e18]}, {"covariances": [1e18 * np.eye(2)]}])
def test_a_start_very_far_from_the_data_is_no_collapse(spreads):
    x = 1e9 + np.random.default_rng(0).standard_normal((500, 2))
    fit = hmmx.fit(x, hmmx.HMM([1], [[1]], hmmx.Gaussian([[0, 0]], **spreads)))
    assert np.diff(fit.history).min() > -1e-9
    assert_allclose(fit.model.emissions.moments()[1].sum(), x.var(axis=0).sum(), rtol=1e-6)


MANY, GIVEN = hmmx.Sequences([[1, 2], [3]]), EXAMPLES["poisson"].model()


@pytest.mark.parametrize(
    ("x", "model", "options", "message"),
    [
        ([], GIVEN, {}, "no observations"),
        ([None], hmmx.Gaussian, {"n_states": 2}, "no observations"),
        ([None], hmmx.Categorical, {"n_states": 2}, "no observations"),
        (MANY, GIVEN, {"weights": [0, 0]}, "no observations"),
        (GIVEN, MANY, {}, "the data comes first"),
        (MANY, hmmx.Poisson, {}, "give n_states"),
        (MANY, hmmx.Poisson, {"n_states": 0}, "n_states is 0"),
        (MANY, hmmx.Poisson, {"n_states": 10**5}, "up to 2,000 states"),
        (MANY, "poisson", {"n_states": 2}, "give a family such as hmmx.Poisson"),
        (MANY, hmmx.Precomputed, {"n_states": 2}, "Give a starting model"),
        (MANY, hmmx.Bernoulli, {"n_states": 2}, "2 at index 1 of sequence 0"),
        (hmmx.Sequences([[1], ["x"]]), hmmx.Gaussian, {"n_states": 2}, "index 0 of sequence 1"),
        (MANY, hmmx.Poisson, {"n_states": 2, "fixed": "rates"}, "Give it in initial"),
        (MANY, hmmx.Poisson, {"n_states": 2, "initial": {"rates": [1, -1]}}, "is negative"),
        (MANY, GIVEN, {"n_states": 3}, "starting model has 2"),
        ([1, 1e200], hmmx.Gaussian, {"n_states": 2}, "index 1 is too large"),
        (MANY, hmmx.Poisson, {"n_states": 2, "labels": [0, 1, -1]}, "Use None"),
        (MANY, GIVEN, {"tol": -1}, "tol is -1"),
        (MANY, GIVEN, {"max_iter": 1.5}, "max_iter is 1.5"),
        (MANY, GIVEN, {"weights": [1]}, r"needs \(2,\): one for each sequence"),
        (MANY, GIVEN, {"weights": [1, 1e31]}, r"weights\[1\] is above 1e\+30"),
        (MANY, GIVEN, {"weights": [1e-300, 0]}, "largest weight is only 1e-300"),
        (MANY, GIVEN, {"weights": {0: 1}}, "no entry for sequence 1"),
        (MANY, GIVEN, {"fixed": [["start"]]}, "which the model lacks"),
        (MANY, GIVEN, {"stationary": "no"}, "Give True or False"),
        (MANY, hmmx.Poisson, {"n_states": 2, "end": [0.1, 0.1]}, "Give True or False"),
        (MANY, hmmx.Columns, {"n_states": 2}, "give a family for each column"),
        (MANY, GIVEN, {"weights": [1, -1]}, r"weights\[1\] is negative"),
        (MANY, GIVEN, {"labels": [[0], [1]]}, "sequence 0 has 2 steps, but 1 labels"),
        (MANY, GIVEN, {"labels": [[0, 2], [1]]}, "labels: .*state 2 at index 1 of sequence 0"),
        (MANY, GIVEN.replace(start=[1, 0]), {"labels": [1, 1, 1]}, "given the labels"),
        (MANY, GIVEN, {"fixed": "rate"}, "Did you mean 'rates'"),
        (MANY, GIVEN, {"fixed": {"rates": [True] * 3}}, r"has shape \(3,\), but needs \(2,\)"),
        (MANY, GIVEN, {"fixed": {"rates": [3, 12]}}, "is not True or False"),
        (MANY, GIVEN, {"prior": {"transitions": -1}}, "more than -1"),
        (MANY, GIVEN, {"prior": {"rates": 1}}, "rates takes hmmx.PseudoData"),
        (MANY, GIVEN.replace(transitions=np.eye(2)), {"stationary": True}, "not unique"),
    ],
)
def test_bad_input_is_named(x, model, options, message):
    with pytest.raises(hmmx.HMMError, match=message):
        hmmx.fit(x, model, **options)
