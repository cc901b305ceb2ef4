"""The things that programs written for hmmlearn do."""

import copy
import logging
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import hmmx
from hmmx.compat.hmmlearn import hmm, to_native
from hmmx.compat.hmmlearn.base import ConvergenceMonitor

KINDS = ("spherical", "diag", "full", "tied")


@pytest.fixture
def two_levels():
    return np.random.default_rng(0).normal(np.tile(np.repeat([0, 6], 15), 6))[:, None]


def test_estimators_pickle_copy_and_clone(case):
    ours = case.ours(n_iter=2).fit(case.x)
    score = ours.score(case.x)
    for twin in pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours):
        assert twin.score(case.x) == score
        assert twin.monitor_.history == ours.monitor_.history
    assert b"hmmx.model" not in pickle.dumps(ours)

    check_is_fitted(ours)
    blank = clone(ours)
    assert blank.get_params() == ours.get_params()
    for use in check_is_fitted, to_native, lambda estimator: estimator.score(case.x):
        with pytest.raises(NotFittedError):
            use(blank)


def test_grid_search_and_pipelines(two_levels):
    search = GridSearchCV(hmm.GaussianHMM(random_state=0), {"n_components": [1, 2]}, cv=2)
    assert search.fit(two_levels).best_params_ == {"n_components": 2}
    pipeline = make_pipeline(StandardScaler(), hmm.GaussianHMM(2, random_state=0))
    pipeline.fit(two_levels)
    assert_array_equal(pipeline.predict(two_levels), two_levels[:, 0] > 3)
    assert "GaussianHMM" in pipeline[-1]._repr_html_()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("estimator", [hmm.GaussianHMM, hmm.GMMHMM])
def test_one_feature_keeps_its_axis_and_restarts_warm(two_levels, estimator, kind):
    model = estimator(2, covariance_type=kind, random_state=0, covars_prior=0.1, means_weight=0.1)
    before = model.fit(two_levels).score(two_levels)
    assert model.means_.shape[-1] == model.n_features == model.sample(4)[0].shape[1] == 1
    assert model.monitor_.converged
    for init_params in "", "m", "c", "st":
        model.set_params(init_params=init_params).fit(two_levels)
        assert model.score(two_levels) == pytest.approx(before, abs=0.1)


def test_a_fitted_estimator_can_be_reshaped_and_fitted_again(gaussian):
    ours = gaussian.blank(n_iter=1).fit(gaussian.x)
    assert "GaussianHMM" in ours.set_params(n_components=2, covariance_type="tied")._repr_html_()
    with pytest.raises(hmmx.HMMError, match="startprob_ has shape"):
        ours.score(gaussian.x)
    assert ours.fit(gaussian.x[:, :1]).covars_.shape == (2, 1, 1)


def test_frames_lists_and_series_give_the_array_s_results(case):
    ours, frame = case.ours(n_iter=1), pd.DataFrame(case.x)
    expected = ours.score(case.x, case.lengths)
    assert ours.score(frame, pd.Series(case.lengths)) == expected
    assert ours.score(case.x.tolist(), np.array(case.lengths)) == expected
    assert ours.score(frame, len(frame)) == ours.score(case.x)
    fits = [case.blank(n_iter=1, random_state=0).fit(each) for each in (frame, case.x)]
    assert fits[0].bic(frame) == fits[1].bic(case.x)


def test_symbols_may_come_as_a_row_a_vector_or_floats(categorical):
    ours, x = categorical.ours(), categorical.x
    assert ours.score(x) == ours.score(x.T) == ours.score(x[:, 0]) == ours.score(x * 1.0)
    assert ours.bic(x) == ours.bic(x.T)


def test_symbols_absent_from_the_data_keep_their_columns():
    x = [[0], [3], [3], [0]]
    assert hmm.CategoricalHMM(2, n_iter=1).fit(x).emissionprob_.shape == (2, 4)
    assert hmm.CategoricalHMM(2, n_iter=1, n_features=6).fit(x).emissionprob_.shape == (2, 6)


def test_the_model_is_rebuilt_only_after_an_edit(case):
    ours = case.ours()
    assert ours.to_native() is ours.to_native()
    theirs = case.theirs()
    for name in case.values:
        before = ours.score(case.x)
        if name == "covars_":
            held = ours.covars_
            held *= 2
            theirs.covars_ = 2 * case.values[name]
        else:
            for each in ours, theirs:
                getattr(each, name)[:] = getattr(each, name)[::-1].copy()
        assert ours.score(case.x) == pytest.approx(theirs.score(case.x))
        assert ours.score(case.x) != before


def test_fitted_arrays_can_be_edited_and_the_given_ones_are_not(case):
    ours = case.ours(n_iter=1)
    given, native = ours.transmat_, ours.to_native()
    ours.fit(case.x)
    assert all(getattr(ours, name).flags.writeable for name in case.values)
    assert_array_equal(given, case.values["transmat_"])
    given[:] = 0
    assert_array_equal(native.transitions, case.values["transmat_"])


def test_assigned_values_survive_while_the_rest_is_drawn(case):
    for letter, name in zip("st" + case.blank().params[2:], case.values, strict=True):
        others = case.blank().params.replace(letter, "")
        ours = case.ours(params=others, init_params=others, n_iter=1, random_state=0)
        before = getattr(ours, name).copy()
        assert_array_equal(getattr(ours.fit(case.x), name), before)
        assert ours.score(case.x) > ours.monitor_.history[0]


def test_a_left_to_right_model_keeps_its_zeros_and_its_order():
    x = np.random.default_rng(0).normal(np.repeat([8, 0, 4], 30))[:, None]
    model = hmm.GaussianHMM(3, init_params="cm", params="cmt", random_state=0)
    model.startprob_ = [1, 0, 0]
    model.transmat_ = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    assert_allclose(model.fit(x).means_[:, 0], [8, 0, 4], atol=0.5)
    assert np.count_nonzero(model.transmat_) == 5


def test_values_that_are_drawn_but_not_in_params_stay_as_drawn(gaussian):
    drawn = gaussian.blank(params="m", n_iter=0, random_state=0).fit(gaussian.x)
    fitted = gaussian.blank(params="m", random_state=0).fit(gaussian.x)
    assert drawn.monitor_.iter == 0
    assert_allclose(fitted.transmat_, drawn.transmat_)
    assert_allclose(fitted.covars_, drawn.covars_)
    assert fitted.score(gaussian.x) > drawn.score(gaussian.x)


def test_discarding_assigned_values_is_logged(gaussian, caplog):
    with caplog.at_level(logging.WARNING):
        gaussian.ours(init_params="m", n_iter=1).fit(gaussian.x)
    assert "discards the present means_." in caplog.text


def test_random_state(gaussian):
    def draw(**options):
        return gaussian.ours(**options).sample(5)[0]

    assert_array_equal(draw(random_state=1), gaussian.ours().sample(5, random_state=1)[0])
    for make in np.random.RandomState, np.random.default_rng:
        state = make(1)
        first, second = draw(random_state=state), draw(random_state=state)
        assert_array_equal(first, draw(random_state=make(1)))
        assert (first != second).all()
    seeded = [(np.random.seed(1), draw())[1] for _ in range(2)]  # noqa: NPY002
    assert_array_equal(*seeded)


def test_sampling_carries_on_from_a_state(gaussian):
    ours = gaussian.ours()
    for state in np.arange(3):
        assert ours.sample(4, currstate=state)[1][0] == state
    with pytest.raises(hmmx.HMMError, match="currstate"):
        ours.sample(4, currstate=3)


@pytest.mark.parametrize("case", ["MultinomialHMM"], indirect=True)
def test_the_number_of_trials(case):
    ours = case.ours(n_trials=None, n_iter=1)
    assert (ours.fit(case.x).sample(9)[0].sum(axis=1) == 6).all()
    ragged = case.x[:50] * np.arange(1, 51)[:, None]
    with pytest.raises(hmmx.HMMError, match="set it to one number"):
        ours.fit(ragged).sample(9)
    assert (ours.set_params(n_trials=2).sample(9)[0].sum(axis=1) == 2).all()
    with pytest.raises(hmmx.HMMError, match="row 0 of X sums to 6, but n_trials is 2"):
        ours.fit(case.x)


class StopsAtThree(ConvergenceMonitor):
    @property
    def converged(self):
        return self.iter == 3


def test_a_monitor_of_your_own_ends_the_fit(gaussian):
    ours, theirs = gaussian.ours(), gaussian.theirs(n_iter=3, tol=0)
    ours.monitor_ = StopsAtThree(ours.monitor_.tol, ours.monitor_.n_iter, ours.monitor_.verbose)
    assert_allclose(ours.fit(gaussian.x).means_, theirs.fit(gaussian.x).means_)
    assert ours.set_params(init_params="stmc").fit(gaussian.x).monitor_.iter == 3


def test_limits_set_later_reach_the_monitor(gaussian):
    ours = gaussian.ours(n_iter=2).set_params(n_iter=40, tol=-np.inf)
    assert ours.fit(gaussian.x).monitor_.iter == 40
    ours.monitor_.tol = 1e6
    assert ours.fit(gaussian.x).monitor_.iter == 2


def test_a_fit_from_nothing_records_its_winning_climb(gaussian, capsys):
    ours = gaussian.blank(verbose=True, random_state=0).fit(gaussian.x)
    history = ours.monitor_.history
    assert ours.monitor_.converged
    assert ours.monitor_.iter == len(history) == capsys.readouterr().err.count("\n")
    assert (np.diff(history) > 0).all()
    assert history[-1] == pytest.approx(ours.score(gaussian.x))


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; from hmmx.compat.hmmlearn import hmm"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert run.stderr.splitlines()[-1].endswith("needs scikit-learn: pip install 'hmmx[sklearn]'")


def test_unknown_letters_are_ignored_as_in_hmmlearn(case, caplog):
    usual = case.ours(n_iter=1).fit(case.x)
    padded = case.ours(n_iter=1, params=usual.params + "z").fit(case.x)
    assert padded.score(case.x) == usual.score(case.x)
    assert "params has 'z'" in caplog.text
