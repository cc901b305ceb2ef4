"""Given the same parameters, the adapter and hmmlearn give the same results."""

import inspect

import numpy as np
import pytest
from hmmlearn import hmm as peer
from numpy.testing import assert_allclose, assert_array_equal

from hmmx.compat.hmmlearn import hmm, to_native

KINDS = ("spherical", "diag", "full", "tied")
GAUSSIANS = [f"GaussianHMM {kind}" for kind in KINDS]
MIXTURES = [f"GMMHMM {kind}" for kind in KINDS]
UNMIXED = ["CategoricalHMM", "MultinomialHMM", "PoissonHMM", *GAUSSIANS]


def fitted_twins(case, **options):
    return [make(**options).fit(case.x, case.lengths) for make in (case.ours, case.theirs)]


def assert_same(case, ours, theirs, but=()):
    for name in case.values.keys() - set(but):
        expected = getattr(theirs, name)
        if name == "covars_" and case.name == "GaussianHMM":  # Spherical fits repeat each matrix.
            expected = expected[:: len(expected) // ours.n_components]
        assert_allclose(getattr(ours, name), expected, rtol=1e-8, atol=1e-12, strict=True)


@pytest.mark.parametrize("name", sorted(set(hmm.__all__) - {"BaseHMM"}))
def test_the_constructors_take_the_same_arguments(name):
    ours, theirs = (inspect.signature(getattr(each, name)).parameters for each in (hmm, peer))
    assert [(p.name, p.kind) for p in ours.values()] == [(p.name, p.kind) for p in theirs.values()]
    changed = {key for key in ours if ours[key].default != theirs[key].default}
    assert changed == ({"n_iter", "covars_prior"} if name == "GaussianHMM" else {"n_iter"})


@pytest.mark.parametrize("is_cut", [False, True])
def test_scores_posteriors_and_paths(case, is_cut):
    ours, theirs, data = case.ours(), case.theirs(), (case.x, case.lengths if is_cut else None)
    assert ours.score(*data) == pytest.approx(theirs.score(*data), rel=1e-12)
    for mine, expected in zip(ours.score_samples(*data), theirs.score_samples(*data), strict=True):
        assert_allclose(mine, expected, rtol=1e-9, atol=1e-14)
    assert_allclose(ours.predict_proba(*data), theirs.predict_proba(*data), atol=1e-11)
    assert ours.decode(*data)[0] == pytest.approx(theirs.decode(*data)[0], rel=1e-12)
    for ours.algorithm in "viterbi", "map":
        assert_array_equal(ours.predict(*data), theirs.decode(*data, algorithm=ours.algorithm)[1])
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())
    assert ours.n_features == theirs.n_features


def test_information_criteria(case):
    ours, theirs = case.ours(), case.theirs()
    theirs.score(case.x)  # It sets n_features.
    # hmmlearn counts the mixture weights of only one state.
    more = (ours.n_components - 1) * (getattr(ours, "n_mix", 1) - 1)
    assert ours.aic(case.x) == pytest.approx(theirs.aic(case.x) + 2 * more)
    assert ours.bic(case.x) == pytest.approx(theirs.bic(case.x) + more * np.log(len(case.x)))


@pytest.mark.parametrize("case", UNMIXED, indirect=True)
@pytest.mark.parametrize("limits", [{"n_iter": 1}, {"n_iter": 4}, {"n_iter": 200, "tol": 0.1}])
def test_updates_and_their_record(case, limits):
    ours, theirs = fitted_twins(case, **limits)
    assert_same(case, ours, theirs)
    assert ours.monitor_.iter == theirs.monitor_.iter
    assert_allclose(ours.monitor_.history, theirs.monitor_.history)


@pytest.mark.parametrize("case", MIXTURES, indirect=True)
def test_one_update_of_a_mixture(case):
    flat = {"covars_prior": -2.0} if case.options["covariance_type"] == "spherical" else {}
    ours = case.ours(n_iter=1).fit(case.x, case.lengths)
    theirs = case.theirs(n_iter=1, **flat).fit(case.x, case.lengths)
    assert_same(case, ours, theirs, but=["covars_"])

    # hmmlearn measures the spread about the old means, which adds the square of their shift.
    shifts = ours.means_ - case.values["means_"]
    squares = shifts[..., :, None] * shifts[..., None, :]
    added = {
        "spherical": (shifts**2).mean(axis=-1),
        "diag": shifts**2,
        "full": squares,
        "tied": np.einsum("kc,kcde->kde", ours.weights_, squares),
    }
    assert_allclose(ours.covars_ + added[ours.covariance_type], theirs.covars_, strict=True)


def test_only_the_letters_in_params_are_updated(case):
    for letter in set(case.blank().params) - {"c"}:
        assert_same(case, *fitted_twins(case, n_iter=1, params=letter))


def test_dirichlet_priors(case):
    priors = {"startprob_prior": np.array([2.0, 1.0, 3.5]), "transmat_prior": 9 * np.eye(3)}
    if case.name == "CategoricalHMM":
        priors["emissionprob_prior"] = np.array([1.0, 2.0, 0.5, 4.0])
    if case.name == "GMMHMM":
        priors["weights_prior"] = np.array([3.0, 1.5])
    twins = fitted_twins(case, n_iter=1, **priors)
    assert_same(case, *twins, but=["covars_"] * (case.name == "GMMHMM"))


@pytest.mark.parametrize("case", GAUSSIANS, indirect=True)
@pytest.mark.parametrize("is_scalar", [True, False])
def test_gaussian_priors(case, is_scalar):
    priors = {"means_prior": 1.0, "means_weight": 2.0, "covars_prior": 0.01, "covars_weight": 1}
    if not is_scalar:
        scales = case.values["covars_"]
        scales = scales[:, None] if scales.ndim == 1 else scales
        priors |= {"means_prior": -case.values["means_"], "covars_prior": scales}
        priors["covars_weight"] = 7
    assert_same(case, *fitted_twins(case, n_iter=3, **priors))


@pytest.mark.parametrize("case", MIXTURES, indirect=True)
@pytest.mark.parametrize("params", ["m", "c"])
def test_mixture_priors(case, params):
    priors = {"means_prior": 1.0, "means_weight": 2.0, "covars_prior": 3.0, "covars_weight": 5.0}
    assert_same(case, *fitted_twins(case, n_iter=1, params=params, **priors))


def test_samples_have_the_same_form_and_distribution(case):
    ours, theirs = (make().sample(2000, random_state=1) for make in (case.ours, case.theirs))
    for mine, expected in zip(ours, theirs, strict=True):
        assert (mine.shape, mine.dtype) == (expected.shape, expected.dtype)
    scores = [case.theirs().score(steps) / 2000 for steps, _ in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.1)


def test_a_fit_from_nothing_has_the_same_shapes_and_beats_the_truth(case):
    ours = case.blank(random_state=0, n_iter=15).fit(case.x, case.lengths)
    truth = case.theirs()
    assert ours.score(case.x, case.lengths) > truth.score(case.x, case.lengths)
    for name in case.values:
        assert getattr(ours, name).shape == getattr(truth, name).shape


def test_a_fitted_hmmlearn_estimator_converts(case):
    theirs = case.theirs(n_iter=2).fit(case.x)
    assert to_native(theirs).log_likelihood(case.x) == pytest.approx(theirs.score(case.x))


def test_verbose_prints_the_same_lines(gaussian, capsys):
    gaussian.ours(n_iter=3, verbose=True).fit(gaussian.x)
    ours = capsys.readouterr()
    gaussian.theirs(n_iter=3, verbose=True).fit(gaussian.x)
    assert ours == capsys.readouterr()
    assert ours.err.count("\n") == 3
