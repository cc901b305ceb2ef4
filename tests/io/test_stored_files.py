"""Every later version must open these files, so they are never regenerated."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hmmx
from hmmx.emissions import FAMILIES
from hmmx.io.models import dumps, loads
from hmmx.io.readers.data import read_data

FILES = {path.stem: path for path in Path(__file__).parent.glob("format-*/*.json")}
normal = stats.norm.pdf
SWITCHES = np.array([[0, 2], [-1, 1]])  # The mean now, less half the mean before: [before][now].

# For each family: a table of two steps, and a step's density in each of the two states.
CASES = {
    "bernoulli": ("x\n1\n0", lambda x: stats.bernoulli.pmf(x, [0.2, 0.7])),
    "categorical": ("x\nb\na", {"a": [1 / 3, 0.9], "b": [2 / 3, 0.1]}.get),
    "columns": (
        "Sky,Count\nsun,3\nrain,0",
        lambda sky, n: (
            stats.poisson.pmf(n, [1.5, 4]) * {"sun": [0.8, 0.3], "rain": [0.2, 0.7]}[sky]
        ),
    ),
    "gamma": (
        "x\n0\n1.5",
        lambda x: stats.gamma.pdf(x, [2, 0.5], scale=[1, 3]) * [0.9, 1] if x else [0.1, 0],
    ),
    "gaussian": (
        "x,y\n0.5,1\n2,2.5",
        lambda *x: [
            stats.multivariate_normal.pdf(x, [0, 1], [[1, 0.5], [0.5, 2]]),
            stats.multivariate_normal.pdf(x, [2, 3], [[2, 0], [0, 1]]),
        ],
    ),
    "mixture": (
        "x\n0.5\n4",
        lambda x: normal(x, [0, 1], [1, 2]) * [0.3, 0.5] + normal(x, [3, 5]) * [0.7, 0.5],
    ),
    "multinomial": ("x,y\n1,3\n2,0", lambda x, y: stats.binom.pmf(x, x + y, [0.2, 0.6])),
    "negative_binomial": ("x\n1\n7", lambda x: stats.nbinom.pmf(x, [3, 1.5], [3 / 5, 1.5 / 7.5])),
    "poisson": ("x\n1\n5", lambda x: stats.poisson.pmf(x, [1.5, 4])),
    "precomputed": ("High,Low\n-1,-2\n-inf,0.5", lambda high, low: np.exp([low, high])),
    "student_t": ("x\n-1\n2.5", lambda x: stats.t.pdf(x, [3, 8], [0, 2], [1, 0.5])),
    "von_mises": ("x\n-1\n2.5", lambda x: stats.vonmises.pdf(x, [2, 0.5], [0, 3])),
    "log_normal": ("x\n0.5\n4", lambda x: stats.lognorm.pdf(x, [1, 0.5], scale=np.exp([0, 1]))),
    "weibull": ("x\n0.5\n4", lambda x: stats.weibull_min.pdf(x, [2, 0.5], scale=[1, 3])),
    "beta": ("x\n0.5\n0.1", lambda x: stats.beta.pdf(x, [2, 0.5], [1, 3])),
    "binomial": ("x\n1\n7", lambda x: stats.binom.pmf(x, 9, [0.2, 0.7])),
    "wrapped_cauchy": (
        "x\n-1\n2.5",
        lambda x: stats.wrapcauchy.pdf(np.subtract(x, [0, 3]) % (2 * np.pi), [0.2, 0.5]),
    ),
    # The other things that a file can hold.
    "named_columns": (
        "b,other,a\n3,0,1\n8,0,5",
        lambda b, _, a: stats.poisson.pmf(a, [1.5, 4]) * stats.poisson.pmf(b, [2, 9]),
    ),
    "regression": (
        "n,site,e\n1,field,2\n4,wood,0.5",
        lambda n, site, e: stats.nbinom.pmf(
            n, 3, 3 / (3 + e * np.exp([1, 0.5] if site == "wood" else [0, 1]))
        ),
    ),
    "autoregression": ("y\n1\n3", lambda y: [1, 1] if y == 1 else normal(y, [0.5, 1])),
    "symbols_in_context": ("x\nb\na", {"b": [1, 1], "a": [0.3, 0.2]}.get),
    "stationary_start": ("x\n1\n5", lambda x: stats.poisson.pmf(x, [1.5, 4])),
    "logit": (
        "x,g,z\n1,b,3\n5,a,2",
        lambda x, g, z: stats.poisson.pmf(x, [1.5, 4]),
    ),
    "rates": ("x,t,z\n1,5,3\n5,7,0", lambda x, t, z: stats.poisson.pmf(x, [1.5, 4])),
    "autoregressive": (
        "y\n1\n3",
        lambda y: [1, 1] if y == 1 else normal(3 - 0.5, SWITCHES, [1, 2]),
    ),
    # Stays of one step have the chances 0.3 and 0.4, as in the plain matrix.
    "durations": ("x\n1\n5", lambda x: stats.poisson.pmf(x, [1.5, 4])),
    "table_of_stays": ("x\n1\n5", lambda x: stats.poisson.pmf(x, [1.5, 4])),
    "groups": ("x\n1\n5", lambda x: stats.poisson.pmf(x, [1.5, 4])),
    "as_typed": ("x\nb\na", {"a": [0.333, 0.9], "b": [0.666, 0.1]}.get),
}


def test_every_family_has_a_stored_file():
    built_in = {name for name, kind in FAMILIES.items() if kind.__module__.startswith("hmmx.")}
    assert set(FILES) == set(CASES) >= built_in


@pytest.mark.parametrize("family", CASES)
def test_a_stored_file_scores_as_scipy_does(saved, family):
    table, density = CASES[family]
    rows = [line.split(",") for line in table.splitlines()[1:]]
    first, second = (density(*(c if c.isalpha() else float(c) for c in row)) for row in rows)
    start = [4 / 7, 3 / 7] if family == "stationary_start" else [0.6, 0.4]
    expected = (np.multiply(start, first) @ np.multiply([[0.7, 0.3], [0.4, 0.6]], second)).sum()
    model = hmmx.load(FILES[family])
    (found,) = model.likelihood(read_data([saved(table)], model=model).sequences)
    assert found == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("family", CASES)
def test_a_stored_file_passes_through_toml_unchanged(family):
    model = hmmx.load(FILES[family])
    assert json.loads(dumps(loads(dumps(model, "toml")))) == json.loads(dumps(model))


@pytest.mark.parametrize("family", CASES)
def test_a_model_is_saved_in_the_oldest_format_that_holds_it(family):
    assert json.loads(dumps(hmmx.load(FILES[family]))) == json.loads(FILES[family].read_text())
