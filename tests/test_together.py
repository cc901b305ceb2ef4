"""The table in docs/combinations.md: every pair of features is right, or is refused by name."""

from contextlib import nullcontext
from itertools import product
from pathlib import Path

import combined_uses as uses
import numpy as np
import pytest
from combinations import (
    BY_Z,
    CHAINS,
    FAMILIES,
    JUMPS,
    LOGITS,
    PLAIN,
    RATES_BY_Z,
    START,
    Pair,
    regression,
)
from scipy import stats

import hmmx
from hmmx import HMMError, Sequences

# The table's columns, by the words that the names of chains and families are made of.
FEATURES = [
    *("end", "groups", "start", "logit", "rates", "exact", "durations"),
    *("regression", "lags", "order", "ar"),
]

# The table's rows: the check for a ✓, and what the error says for a "no".
ROWS = {
    "In one model with end probabilities": (uses.with_end, "end probabilities"),
    "In one model with a stationary start": (uses.with_stationary_start, "stationary"),
    "In one model with `ar=`": (uses.with_autoregression, "and an autoregression"),
    "As a component of a mixture": (uses.in_a_mixture, "component of a mixture"),
    "Likelihoods, with gaps and labels": (uses.scoring, None),
    "Posteriors, trellises and paths": (uses.decoding, None),
    "Many sequences, of any lengths": (uses.many_sequences, None),
    "Streams": (uses.streams, None),
    "`best_paths`": (uses.best_paths, "paths of groups"),
    "`log_path_probability`": (uses.path_probability, "depends on covariates"),
    "`sample`": (uses.sampling, "ends by chance"),
    "`forecast`, and `sample(after=)`": (uses.forecasting, "no forecast|only one step"),
    "Residuals given the past": (uses.residuals, "no residuals"),
    "Residuals given all other steps": (uses.residuals_given_others, "no residuals|given the past"),
    "`explain`": (uses.worked_solutions, "Durations or with an autoregression"),
    "Model files, pickles, `rename` and `reorder`": (uses.copies, None),
    "The commands `score`, `decode` and `fit`": (uses.commands, None),
    "Fits with weights and labels": (uses.weights_and_labels, None),
    "Frozen entries, ties and priors": (uses.restrictions, None),
    "Dask": (uses.partitions, None),
    "Standard errors": (uses.errors, None),
    "The bootstrap": (uses.bootstrap, "exact date|with an end"),
    "`plot.states`": (uses.plot_of_states, None),
    "`plot.emissions`": (uses.plot_of_emissions, "distribution"),
    "`plot.transitions`": (uses.plot_of_transitions, "depend on covariates"),
}

# The refusals that the page lists below its table, each for models with all of some features.
EXCEPTIONS = {
    uses.sampling: [{"end", "regression"}, {"end", "lags"}],
    uses.forecasting: [{"exact", "lags"}, {"exact", "order"}],
    uses.bootstrap: [{"end", feature} for feature in ("regression", "lags", "order", "ar")],
    uses.residuals: [{"symbols"}],
    uses.residuals_given_others: [{"symbols"}],
}


def read_table():
    page = Path(__file__).parents[1] / "docs" / "combinations.md"
    lines = [line for line in page.read_text("utf-8").splitlines() if line.startswith("| ")]
    rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines[1:])
    return {name: dict(zip(FEATURES, cells, strict=True)) for name, *cells in rows}


def features_of(chain, family):
    return {*chain.split("+"), *family.split("+")}


def is_refused(row, features):
    exceptions = EXCEPTIONS.get(ROWS[row][0], ())
    is_no = any(TABLE[row].get(feature) == "no" for feature in features)
    return is_no or any(each <= features for each in exceptions)


TABLE = read_table()
PAIRS = [
    pair
    for pair in product(CHAINS, FAMILIES)
    if not (
        "ar" in features_of(*pair) and is_refused("In one model with `ar=`", features_of(*pair))
    )
]
# Every pair is scored. The other rows take a share that has every chain and every family.
SHARE = PAIRS[::5]


def test_the_page_and_the_checks_have_the_same_rows():
    assert list(TABLE) == list(ROWS)
    assert {cell for row in TABLE.values() for cell in row.values()} == {"✓", "no"}
    assert {name for pair in SHARE for name in pair} == {*CHAINS, *FAMILIES}


@pytest.mark.parametrize(("chain", "family"), PAIRS)
def test_every_chain_scores_every_family(chain, family):
    uses.scoring(Pair(chain, family))


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize(("chain", "family"), SHARE)
def test_a_use_is_right_or_is_refused(chain, family, row, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check, words = ROWS[row]
    features = features_of(chain, family)
    if "columns" in features and "residuals" in check.__name__:
        features -= {"order"}  # Its other column has residuals.
    with pytest.raises(HMMError, match=words) if is_refused(row, features) else nullcontext():
        check(Pair(chain, family))


X = Sequences([Pair("matrix", "mixture+columns").table(15, seed) for seed in range(3)])
STAYS_BY_Z = hmmx.Poisson.spec(formula="~ z")
REGRESSIONS = hmmx.Mixture.spec({"y": hmmx.Gaussian.spec(formula="~ z"), "w": hmmx.Categorical}, 2)


def fitted(family=None, **options):
    return hmmx.fit(X, family or {"y": hmmx.Gaussian}, 2, restarts=1, max_iter=1, **options)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: hmmx.HMM("stationary", RATES_BY_Z, PLAIN), "Rates with a formula"),
        (lambda: fitted(durations=STAYS_BY_Z), "cannot depend on a formula"),
        (lambda: hmmx.Durations(BY_Z, hmmx.Poisson([1, 2, 3])), "cannot depend on a formula"),
        (lambda: hmmx.Durations(JUMPS, FAMILIES["poisson+regression"].emissions), "on a formula"),
        (lambda: fitted(start="~ z", end=True).bootstrap(2), "with an end"),
        (lambda: fitted(start="~ z", transitions="~ z", prior=1), "this model has none"),
        (lambda: fitted(REGRESSIONS).model.sample(covariates=X), "mixture of Columns"),
        (lambda: fitted(REGRESSIONS).bootstrap(2), "mixture of Columns"),
        (lambda: fitted(REGRESSIONS, transitions="~ y"), "observation at that same step"),
        (
            lambda: hmmx.pseudo_residuals(
                hmmx.HMM(START, hmmx.Logit("~ lag(y)", LOGITS), PLAIN, columns="y"), X, "others"
            ),
            "only given the past",
        ),
    ],
)
def test_other_refusals(attempt, words):
    with pytest.raises(HMMError, match=words):
        attempt()


@pytest.mark.parametrize("chain", ["logit", "rates"])
def test_a_covariate_is_never_taken_for_a_precomputed_score(chain):
    pair = Pair(chain, "gaussian")
    model, x = pair.model.replace(emissions=hmmx.Precomputed()), pair.table(4)
    scores = dict(zip("abc", PLAIN.log_density(PLAIN.encode(x["y"])).T, strict=True))
    table = {name: x[name] for name in model.reads} | scores
    uses.close(model.log_likelihood(table), pair.log_likelihood(x))
    del table["c"]
    with pytest.raises(HMMError):
        model.log_likelihood(table)


@pytest.mark.parametrize("family", ["symbols", "order", "mixture+columns"])
def test_the_command_reads_a_marker_beside_any_family(family, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uses.commands(Pair("rates+exact", family))


@pytest.mark.parametrize("first", ["gaussian", "ar"])
def test_a_residual_is_given_the_columns_that_its_formula_reads(first):
    """Here y depends on z in its own row, and z is observed too."""
    emissions = hmmx.Columns({"y": regression("~ z"), "z": FAMILIES[first].emissions})
    model = Pair("matrix", "gaussian").model.replace(emissions=emissions)
    x = {"y": [0.5, 1, 4.5], "z": [0.2, -0.5, 4]}
    grid = 4.5 + (np.arange(-200, 200) + 0.5) / 15
    below = uses.density_on(grid, model, x, 2)[:200].sum()
    uses.close(hmmx.pseudo_residuals(model, x)[2, 0], stats.norm.ppf(below), 2e-3)


def test_rates_that_run_off_are_not_blamed_on_a_centred_covariate():
    pair = Pair("rates+start+groups", "regression")
    found = hmmx.fit(Sequences(uses.to_fit(pair, 6)), pair.model, max_iter=30)
    assert found.runaway["transitions.coefficients"].any()


def test_a_time_is_never_taken_for_a_marker():
    pair = Pair("rates+exact", "mixture+columns")
    x = pair.table(3) | {"time": np.array([998, 999, 1000])}
    uses.close(pair.model.log_likelihood(x), pair.log_likelihood(x))


@pytest.mark.parametrize("chain", ["logit", "rates", "durations"])
def test_no_sequences_have_no_scores(chain):
    assert Pair(chain, "regression").model.log_likelihood(Sequences([])).shape == (0,)
