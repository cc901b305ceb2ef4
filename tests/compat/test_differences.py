"""Where the adapter departs from hmmlearn on purpose, and what it refuses."""

import numpy as np
import pytest
from hmmlearn import hmm as peer
from hmmlearn import vhmm as variational_peer
from numpy.testing import assert_allclose

from hmmx import HMMError
from hmmx.compat.hmmlearn import UnsupportedError, base, hmm, to_native, vhmm

GAUSSIANS = [f"GaussianHMM {kind}" for kind in ("spherical", "diag", "full", "tied")]


@pytest.mark.parametrize("init_params", ["", "stmc"])
def test_reaching_the_cap_is_not_convergence(gaussian, init_params):
    ours = gaussian.ours(n_iter=2, init_params=init_params, random_state=0).fit(gaussian.x)
    assert (ours.monitor_.iter, ours.monitor_.converged) == (2, False)


def test_a_default_fit_does_not_depend_on_the_units(gaussian):
    plain, tiny = (gaussian.blank(random_state=0).fit(gaussian.x * unit) for unit in (1, 1e-6))
    assert plain.monitor_.converged
    assert_allclose(tiny.covars_, plain.covars_ * 1e-12, rtol=1e-4)


def test_an_unvisited_state_keeps_its_values(categorical):
    ours = categorical.ours(n_iter=2)
    ours.startprob_ = [0.5, 0.5, 0]
    ours.transmat_ = [[0.5, 0.5, 0], [0.5, 0.5, 0], [0.2, 0.3, 0.5]]
    ours.fit(categorical.x)
    assert_allclose(ours.transmat_[2], [0.2, 0.3, 0.5])
    assert_allclose(ours.emissionprob_[2], categorical.values["emissionprob_"][2])


def test_map_decoding_gives_the_log_probability_of_its_path(categorical):
    ours, symbols = categorical.ours(), categorical.x[:, 0]
    log_probability, path = ours.decode(categorical.x, algorithm="map")
    moves = [ours.startprob_[path[0]], *ours.transmat_[path[:-1], path[1:]]]
    assert log_probability == pytest.approx(np.log(moves * ours.emissionprob_[path, symbols]).sum())


@pytest.mark.parametrize("case", GAUSSIANS, indirect=True)
def test_covariances_can_be_assigned_as_they_are_read(case):
    ours = case.ours(n_iter=1).fit(case.x)
    before = ours.score(case.x)
    assert ours.covars_.shape == (3, 2, 2)
    ours.covars_ = ours.covars_
    assert ours.score(case.x) == before
    assert ours._covars_.shape == case.values["covars_"].shape
    ours.covars_ = ours._covars_
    assert ours.score(case.x) == before


def test_variances_alone_are_measured_about_the_frozen_means(gaussian):
    ours = gaussian.ours(params="c", n_iter=1)
    weights = ours.predict_proba(gaussian.x)[..., None]
    squares = (weights * (gaussian.x[:, None] - ours.means_) ** 2).sum(axis=0)
    assert_allclose(ours.fit(gaussian.x)._covars_, squares / weights.sum(axis=0))


@pytest.mark.parametrize("case", ["PoissonHMM"], indirect=True)
@pytest.mark.parametrize("weight", [0.0, 2.0])
def test_the_gamma_prior_is_weighed_against_each_state_s_own_steps(case, weight):
    ours = case.ours(n_iter=1, lambdas_prior=np.array([3.0, 5.0, 0.0]), lambdas_weight=weight)
    shares = ours.predict_proba(case.x).T
    expected = (shares @ case.x + [[3], [5], [0]]) / (shares.sum(axis=1, keepdims=True) + weight)
    assert_allclose(ours.fit(case.x).lambdas_, expected)


def test_nan_is_a_missing_step(gaussian):
    ours = gaussian.ours()
    assert ours.score([*gaussian.x, [np.nan] * 2]) == pytest.approx(ours.score(gaussian.x))


@pytest.mark.parametrize("method", ["fit", "score", "predict", "predict_proba", "from nothing"])
@pytest.mark.parametrize(
    ("x", "lengths", "message"),
    [
        ([[0], [-1], [1]], None, "symbol -1 at index 1"),
        ([[0], [1], [1]], [4, -1], r"lengths\[1\] is negative"),
        ([[0], [1], [1]], [1, 1], "lengths sum to 2"),
        ([[0, 1], [1, 0]], None, "X has 2 columns"),
    ],
)
def test_bad_data(categorical, method, x, lengths, message):
    call = getattr(categorical.ours(), method, categorical.blank().fit)
    with pytest.raises(HMMError, match=message):
        call(x, lengths)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("startprob_", [0.5, 0.5], r"startprob_ has shape \(2,\), but needs \(n_components=3\)"),
        ("transmat_", np.ones((3, 3)), "sums to 3"),
        ("means_", [1, 2, 3], r"needs \(n_components=3, n_features\)"),
        ("means_", "far", "must be an array of numbers"),
        ("covars_", -np.ones((3, 2)), "not positive"),
        ("covars_", np.ones((3, 2, 2)), "not of the form 'diag'"),
        ("covariance_type", "ful", "Did you mean 'full'"),
        ("implementation", "fast", "Choose from 'log', 'scaling'"),
        ("transmat_prior", -1, "transmat_prior has the entry -1"),
        ("means_weight", [1, 2], "differs between features"),
        ("means_prior", np.ones(5), "does not broadcast"),
        ("n_iter", -1, "n_iter is -1"),
        ("tol", None, "tol is None"),
        ("n_components", 2.5, "n_components is 2.5"),
    ],
)
def test_bad_settings(gaussian, name, value, message):
    ours = gaussian.ours()
    with pytest.raises(HMMError, match=message):  # noqa: PT012
        setattr(ours, name, value)
        ours.fit(gaussian.x)


@pytest.mark.parametrize("init_params", ["stc", "stm"])
def test_kept_values_must_be_as_wide_as_the_data(gaussian, init_params):
    with pytest.raises(HMMError, match="n_features=3"):
        gaussian.ours(init_params=init_params).fit(gaussian.x[:, [0, 1, 1]])


def test_names_are_not_symbols():
    with pytest.raises(HMMError, match="X must be an array of numbers"):
        hmm.CategoricalHMM(2).fit([["heads"], ["tails"]])


def test_every_private_method_of_hmmlearn_is_refused_as_an_override():
    names = {
        name
        for each in set(hmm.__all__)
        for owner in getattr(peer, each).__mro__
        if owner.__module__.startswith("hmmlearn")
        for name, value in vars(owner).items()
        if callable(value) and name.startswith("_") and not name.startswith("__")
    }
    assert "_do_mstep" in names
    for name in names:
        with pytest.raises(UnsupportedError, match=f"Mine overrides {name},"):
            type("Mine", (hmm.GaussianHMM,), {name: print})


def test_hooks_are_refused_however_they_arrive(gaussian, monkeypatch):
    mixin = type("Mixin", (), {"_do_mstep": print})
    with pytest.raises(UnsupportedError):
        type("Mine", (mixin, base.BaseHMM), {})
    with pytest.raises(UnsupportedError, match="has no emissions"):
        base.BaseHMM(2)
    with pytest.raises(UnsupportedError):
        gaussian.ours()._compute_log_likelihood = print
    with pytest.raises(AttributeError, match="hooks are not provided"):
        gaussian.ours()._compute_log_likelihood(gaussian.x)
    with pytest.raises(UnsupportedError):
        to_native(type("Mine", (mixin, peer.GaussianHMM), {})())
    monkeypatch.setattr(hmm.GaussianHMM, "_do_mstep", print, raising=False)
    with pytest.raises(UnsupportedError):
        gaussian.blank().fit(gaussian.x)


def test_a_subclass_without_hooks_works(gaussian):
    class Labelled(hmm.GaussianHMM):
        def __init__(self, label, n_components=2):
            super().__init__(n_components, n_iter=1)
            self.label = label

    assert Labelled("a").fit(gaussian.x).get_params() == {"label": "a", "n_components": 2}


def test_variational_classes_say_that_they_are_left_out():
    for name in "VariationalCategoricalHMM", "VariationalGaussianHMM":
        with pytest.raises(UnsupportedError, match="no variational inference"):
            getattr(vhmm, name)(n_components=2)
        with pytest.raises(UnsupportedError, match="cannot be converted"):
            to_native(getattr(variational_peer, name)())
