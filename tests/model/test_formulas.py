"""Formulas: their terms against formulaic's own, their lags, and what they refuse."""

import json
import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest

from hmmx import Formula, HMMError, Sequences
from hmmx.data.formulas import TermMoments, survey


def table(n=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 2, n),
            "hour": rng.integers(0, 24, n),
            "g": rng.choice(["b", "a", "c"], n),
            "h": rng.integers(0, 2, n),
            "a b": rng.normal(size=n),
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        "~ 1",
        "~ x + log(z) + I(x**2) + `a b`",
        "~ g * x",
        "~ 0 + g + C(h)",
        "~ g:C(h)",
        "~ x / g",
        "~ (x + z + g)**2",
        "~ center(x) + scale(z) + I(scale(x)**2)",
        "~ poly(x, 3) + poly(z, 2, raw=True):g",
        "~ bs(hour, df=6) + bs(x, df=4, degree=2)",
        "~ 0 + cr(x, df=4)",
        "~ cr(hour, df=4, constraints='center')",
        "~ 0 + cc(hour, df=5, lower_bound=0, upper_bound=24)",
    ],
)
def test_terms_match_formulaic_on_old_and_new_data(text):
    old, new = table(), table().iloc[5:12]
    theirs = formulaic.model_matrix(text, old)
    formula = Formula(text).settled_on(old)
    assert formula.design(old).matrix == pytest.approx(theirs.to_numpy(), abs=1e-11)
    if "raw" not in text:
        assert formula.terms == tuple(theirs.columns)
    loaded = Formula(text, json.loads(json.dumps(formula.coding)))
    for copy in loaded, pickle.loads(pickle.dumps(formula)):
        assert copy == formula
        assert copy.design(new).matrix == pytest.approx(theirs.to_numpy()[5:12], abs=1e-11)


def test_a_cyclic_spline_leaves_room_for_the_intercept():
    formula = Formula("~ cc(hour, df=5, lower_bound=0, upper_bound=24)").settled_on(table())
    formula.check_independent(TermMoments.of(formula.design(table()).matrix))
    midnight, next_midnight = formula.design({"hour": [0, 24]}).matrix
    assert len(formula.terms) == 5
    assert midnight == pytest.approx(next_midnight)


def test_arithmetic_comparisons_and_offsets():
    data = table()
    text = "~ 0 + cos(2*pi*hour/24) + I(g == 'a') + I(0 < x < 1) + offset(log(z)) + offset(x)"
    design = Formula(text).design(data)
    expected = [np.cos(2 * np.pi * data.hour / 24), data.g == "a", (data.x > 0) & (data.x < 1)]
    assert design.matrix == pytest.approx(np.column_stack(expected))
    assert design.offset == pytest.approx(np.log(data.z) + data.x)


def test_lags_stay_within_sequences():
    x = Sequences([{"y": [1, 2, 3, np.nan]}, {"y": [5]}, {"y": [6, 7, 8]}])
    formula = Formula("~ 0 + lag(y) + lag(2 * lag(y))")
    design = formula.design(x)
    assert formula.longest_lag == 2
    assert design.has_lags.tolist() == [0, 0, 1, 1, 0, 0, 0, 1]
    assert design.matrix[design.has_lags].tolist() == [[2, 2], [3, 4], [7, 12]]
    assert not design.matrix[~design.has_lags].any()


@pytest.mark.parametrize("most_distinct", [20, 1000])
def test_a_survey_does_not_depend_on_how_the_data_is_cut(monkeypatch, most_distinct):
    monkeypatch.setattr(survey, "_MOST_DISTINCT", most_distinct)
    data, formula = table(200), Formula("~ g + scale(z) + bs(x, df=5) + poly(z, 2) + C(hour)")
    first, second, third = (formula.survey(part) for part in (data[:1], data[1:1], data[1:]))
    whole, parts = formula.settled_on(data), formula.settled(first + second + third)
    assert parts.design(data).matrix == pytest.approx(whole.design(data).matrix, abs=1e-12)


def test_without_data_the_formula_must_say_what_data_would():
    assert Formula("~ C(g, levels=['c', 'a'])").terms[1].endswith("[T.a]")
    assert len(Formula("~ bs(x, knots=[1], lower_bound=0, upper_bound=2*pi)").terms) == 5
    with pytest.raises(HMMError, match=r"C\(g\) depends on data.*levels"):
        Formula("~ C(g)").design(table())
    with pytest.raises(HMMError, match=r"text for a number where it reads 'g'"):
        Formula("~ g").design(table())


@pytest.mark.parametrize(
    "text",
    [
        "~ print(x)",
        "~ __import__('math')",
        "~ np.log(x)",
        "~ I(x.real)",
        "~ I(x[0])",
        "~ I((lambda: x)())",
        "~ {[x for x in z]}",
        "~ I(f'{x}')",
        "~ log(x, out=z)",
        "~ log(*x)",
        "~ C(g, levels=sorted(g))",
        "~ bs(x, df=z)",
        "~ bs(x, df=4, _state=1)",
        "~ bs(x, df=100000)",
        "~ bs(scale(x), df=4)",
        "~ I(x^2)",
        "~ lag(x, -1)",
        "~ lag(pi)",
        "~ x:offset(z)",
        "~ log(C(g))",
        "~ (x + z)**99",
        "~ " + "*".join(f"x{n}" for n in range(40)),
        "~ " + "(" * 900 + "x",
        "~ I(" + "-" * 3000 + "x)",
        "y ~ x",
        "~ x | z",
        "~ x > 2",
        "~ x +",
        "~ .",
        "~ 0",
        "",
        3,
    ],
)
def test_anything_off_the_list_is_refused(text):
    with pytest.raises(HMMError, match="formula"):
        Formula(text)


@pytest.mark.parametrize(
    "coding", [{"w": {}}, {"C(g)": {"levels": ["a", "a"]}}, {"C(g)": {"knots": 1}}, {"C(g)": 3}]
)
def test_a_damaged_coding_is_refused(coding):
    with pytest.raises(HMMError, match="formula"):
        Formula("~ C(g)", coding)


def test_bad_data_is_named_with_its_place():
    good = {"g": ["a", "b"], "water": [1.0, 2.0]}
    formula = Formula("~ g + log(water)").settled_on(good)
    for bad, message in [
        ({"water": [1, None]}, "'water' at index 1 of sequence 'B' is missing"),
        ({"g": [None, "a"]}, "'g' at index 0 of sequence 'B' is missing"),
        ({"g": ["a", "B"]}, "'g' at index 1 of sequence 'B' is 'B', a level.*Did you mean 'b'"),
        ({"water": [1, 0]}, r"'log\(water\)' at index 1 of sequence 'B' is -inf"),
    ]:
        with pytest.raises(HMMError, match=message):
            formula.design(Sequences({"A": good, "B": good | bad}))
    with pytest.raises(HMMError, match=r"column 'water'.*Did you mean 'Water'"):
        formula.design({"g": ["a"], "Water": [1]})
    unneeded = formula.design({"g": ["new", "b"], "water": [None, 1]}, np.array([False, True]))
    assert unneeded.matrix.tolist() == [[0, 0, 0], [1, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("~ x + z + hour + I(3*x - z)", r"terms 'x', 'z' and 'I\(3 \* x - z\)' are collinear"),
        ("~ z + h + I(1 - h)", r"'Intercept', 'h' and 'I\(1 - h\)'"),
        ("~ x + I(0*z + 0.1)", "never varies"),
        ("~ x + I(0*z)", "is 0 in every row"),
    ],
)
def test_collinear_terms_are_named(text, message):
    formula = Formula(text)
    with pytest.raises(HMMError, match=message):
        formula.check_independent(TermMoments.of(formula.design(table()).matrix))


def test_units_are_not_mistaken_for_collinearity():
    formula = Formula("~ I(1.7e9 + hour) + I(1e-9 * x) + I(2000 + 9*z) + I((2000 + 9*z)**2)")
    matrix = formula.design(table()).matrix
    moments = TermMoments.of(matrix[:9]) + TermMoments.of(matrix[9:])
    formula.check_independent(moments)
    white = matrix @ moments.whitening()
    assert white.T @ white / len(white) == pytest.approx(np.eye(5), abs=1e-6)
