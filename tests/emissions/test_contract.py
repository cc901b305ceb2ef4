"""What every family must do."""

import pickle

import numpy as np
import pytest
from families import EXAMPLES, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

import hmmx
from hmmx.emissions import FAMILIES
from hmmx.parameters.rules import Rules
from hmmx.parameters.space import ParameterSpace
from hmmx.sums import total


@pytest.fixture(params=EXAMPLES)
def example(request):
    return EXAMPLES[request.param]


def assert_same(left, right, **tolerance):
    assert left.arrays().keys() == right.arrays().keys()
    for name, values in left.arrays().items():
        assert_allclose(values, right.arrays()[name], **tolerance, err_msg=name)


def test_every_family_has_an_example():
    # Neither has a density of one observation in one state. Each has tests of its own.
    exempt = {"precomputed", "autoregressive"}
    assert {each.family.family for each in EXAMPLES.values()} == FAMILIES.keys() - exempt


@pytest.mark.parametrize("length", [2, 5000])
def test_the_engine_sees_the_same_density(example, length):
    x = example.data(length)
    table = np.column_stack([example.reference(x, state) for state in (0, 1)])
    table[3:5], x = 0, with_gaps(x, {3, 4})
    expected = example.model(emissions=hmmx.Precomputed()).log_likelihood(table)
    assert example.model().log_likelihood(x) == pytest.approx(expected, rel=1e-11)


def test_missing_steps_say_nothing(example):
    encoded = example.family.encode(with_gaps(example.data(6), {0, 4}))
    assert_array_equal(example.family.missing_steps(encoded), [0, 4])
    assert_array_equal(example.family.log_density(encoded)[[0, 4]], 0)
    assert example.model().log_likelihood([]) == 0


def test_copies_are_the_same(example, tmp_path):
    family, model = example.family, example.model()
    hmmx.save(model, tmp_path / "model.toml")
    copies = [
        type(family)(**family.parameters()),
        pickle.loads(pickle.dumps(family)),
        family.take([1, 0]).take([1, 0]),
        hmmx.load(tmp_path / "model.toml").emissions,
    ]
    for copy in copies:
        assert_same(copy, family, rtol=0)
        assert ParameterSpace(copy).n_free == example.n_free


def test_samples_have_the_stated_moments(example):
    """Symbols and angles have none, and as columns they have NaN."""
    family = example.family
    if isinstance(family, hmmx.Categorical | hmmx.VonMises | hmmx.WrappedCauchy):
        assert family.moments() is None
        return
    for state, (mean, variance) in enumerate(zip(*family.moments(), strict=True)):
        x = family.sample(np.full(100_000, state), np.random.default_rng(state))
        if isinstance(family, hmmx.Columns):
            assert np.isnan([mean[1:], variance[1:]]).all()
            x, mean, variance = x["step"], mean[0], variance[0]
        assert_allclose((x.mean(axis=0) - mean) / np.sqrt(variance), 0, atol=0.02)
        assert_allclose(x.var(axis=0), variance, rtol=0.08)


def test_statistics_add_across_chunks_and_skip_gaps(example):
    family, x = example.family, example.data(3000)
    posteriors = np.random.default_rng(0).dirichlet([1, 1], len(x))
    gapped = family.encode(with_gaps(x, set(range(2990, 3000))))
    rules = Rules.of(bounds=family.bounds(gapped))
    whole = family.statistics(family.encode(x[:2990]), posteriors[:2990])
    cuts = [slice(0, 0), slice(0, 1), slice(1, 500), slice(500, None)]
    parts = total([family.statistics(gapped[cut], posteriors[cut]) for cut in cuts])
    rtol = 1e-3 if example.is_differenced else 1e-7
    assert_same(family.update(parts, rules), family.update(whole, rules), rtol=rtol)


def test_a_fit_ends_at_a_maximum(example):
    """No small move of any free parameter raises the likelihood."""
    x = with_gaps(example.data(400), {5, 77})
    fit = hmmx.fit(x, example.model(), tol=1e-10, max_iter=3000)
    fitted = fit.model.emissions
    assert fit.converged
    assert fit.n_parameters == 3 + example.n_free
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x), rel=1e-12)
    for name in fitted.arrays():
        # Towards the true values, and away: both keep rows summing to 1, and ties tied.
        group = [path for path in fitted.arrays() if path.split(".")[-1] == name.split(".")[-1]]
        for share in (1e-3, -1e-3):
            now, truth = fitted.arrays(), example.family.arrays()
            moved = fitted.unchecked(**{p: now[p] + share * (truth[p] - now[p]) for p in group})
            score = fit.model.replace(emissions=moved.checked()).log_likelihood(x)
            assert score < fit.log_likelihood + 1e-7, name


def test_a_default_fit_beats_the_true_model(example):
    x = example.data(400, seed=1)
    fit = hmmx.fit(x, example.spec, 2)
    assert fit.log_likelihood >= example.model().log_likelihood(x)
    assert (fit.converged, fit.n_parameters) == (True, 3 + example.n_free)
    assert all("one sequence" in note for note in fit.notes)


def test_frozen_parameters_keep_their_bits(example):
    x, before = example.data(100), example.family.arrays()
    for name in before:
        fit = hmmx.fit(x, example.model(), fixed=name, max_iter=4, tol=0)
        assert_array_equal(fit.model.emissions.arrays()[name], before[name])
        assert np.diff(fit.history).min() > -1e-10


def test_an_unused_state_keeps_its_values(example):
    model = example.model(start=[1, 0], transitions=[[1, 0], [0.5, 0.5]])
    fit = hmmx.fit(example.data(50), model, max_iter=2, tol=0)
    assert fit.unused_states == (1,)
    if not getattr(example.family, "tied", False):
        assert_same(fit.model.emissions.take([1]), example.family.take([1]), rtol=0)


def test_tails_are_the_frequencies_of_samples(example):
    family = example.family
    draws = family.encode(family.sample(np.ones(20_000, int), np.random.default_rng(0)))
    if isinstance(family, hmmx.Categorical):
        with pytest.raises(hmmx.HMMError, match="no order"):
            family.tails(draws)
        return
    below, above = family.tails(draws[:20])[:, :, 1]
    if isinstance(family, hmmx.Columns):
        assert np.isnan(below[:, 2]).all()
        draws, below, above = np.hstack([draws["step"], draws["angle"]]), below[:, :2], above[:, :2]
    frequencies = ((draws < draws[:20, None]) + 0.5 * (draws == draws[:20, None])).mean(axis=1)
    assert_allclose(below, frequencies, atol=0.015)
    assert_allclose(below + above, 1)
