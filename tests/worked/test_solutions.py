import itertools
import math
import pickle
import subprocess
import sys
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmmx
from hmmx.worked.expressions import Equation
from hmmx.worked.numerals import NumeralStyle

METHODS = ["forward", "backward", "both", "enumerate", "filter", "smooth", "viterbi"]


def shown_likelihoods(solution):
    """Every P(O) that the working itself arrives at."""
    equations = (block for block in solution.document.blocks if isinstance(block, Equation))
    return [each.value for each in equations if each.result.symbol == ("P(O)",)]


def prose(solution):
    return " ".join(str(solution).split())


@pytest.mark.parametrize("method", METHODS)
def test_textbook_cases_match_the_books_and_the_engine(textbook, method):
    for case in textbook:
        model, x, expected = case["model"], case["observations"], case["expected"]
        if method == "enumerate" and len(x) > 10:
            continue
        solution = hmmx.explain(model, x, method)
        exactly = {"rel": 1e-10, "abs": 0}
        assert float(solution.likelihood) == pytest.approx(expected["likelihood"], **exactly)
        assert math.log(solution.likelihood) == pytest.approx(model.log_likelihood(x), **exactly)
        if method == "viterbi":
            best = model.viterbi(x)
            assert tuple(best.states) in solution.paths
            assert math.log(solution.joint) == pytest.approx(best.log_joint, **exactly)
        else:
            assert set(shown_likelihoods(solution)) == {solution.likelihood}
        for name in {"alpha", "beta"} & expected.keys():
            table = np.array(getattr(solution, name), float)
            np.testing.assert_allclose(table, expected[name], rtol=1e-10)
        if "joint" in expected:
            one = hmmx.explain(model, x, path=expected["path"])
            assert one.joint == Fraction(str(expected["joint"]))
            assert f"= {expected['path_probability']}\n" in str(one)


def rows(count, width):
    weights = st.lists(st.integers(0, 3), min_size=width, max_size=width).filter(any)
    row = weights.map(lambda each: [Fraction(weight, sum(each)) for weight in each])
    return st.lists(row, min_size=count, max_size=count)


@given(st.data(), st.integers(1, 3), st.booleans())
def test_every_method_equals_the_definition_exactly(data, k, has_end):
    [start], moves, emits = (
        data.draw(rows(*shape)) for shape in [(1, k), (k, k + has_end), (k, 2)]
    )
    x = data.draw(st.lists(st.sampled_from([0, 1, None]), min_size=1, max_size=4))
    end = [row[k] for row in moves] if has_end else None
    model = hmmx.HMM(start, [row[:k] for row in moves], hmmx.Categorical(emits), end=end)
    joints = {
        path: start[path[0]]
        * math.prod(moves[i][j] for i, j in itertools.pairwise(path))
        * math.prod(emits[i][o] for i, o in zip(path, x, strict=True) if o is not None)
        * (end[path[-1]] if has_end else 1)
        for path in itertools.product(range(k), repeat=len(x))
    }
    for method in METHODS[:-1]:
        assert set(shown_likelihoods(hmmx.explain(model, x, method))) == {sum(joints.values())}
    best = {path for path, value in joints.items() if 0 < value == max(joints.values())}
    found = hmmx.explain(model, x, "viterbi").paths
    assert set(found) <= best
    assert len(set(found)) == min(len(best), 8)
    path = data.draw(st.sampled_from(list(joints)))
    assert hmmx.explain(model, x, path=path).joint == joints[path]


def test_a_cell_shows_its_formula_numbers_and_result(weather):
    text = str(hmmx.explain(weather, "Play Study"))
    assert "(α₁(Sunny)×a(Sunny→Sunny) + α₁(Rainy)×a(Rainy→Sunny)) × b(Study|Sunny)" in text
    assert "α₂(Sunny) = (0.42×0.7 + 0.04×0.4) × 0.2 = 0.062" in text
    assert text.index("Initialisation") < text.index("Recursion") < text.index("Termination")


def test_both_forms_are_shown_at_every_step(weather):
    solution = hmmx.explain(weather, "Play Study Work", "both")
    assert shown_likelihoods(solution) == [Fraction("0.0335")] * (2 + 3 + 2)


def test_enumeration_counts_its_multiplications_beside_forwards():
    model, x = hmmx.example("boxes"), "red white red"
    forward = str(hmmx.explain(model, x)).count("×") // 2  # once in symbols, once in numbers
    expected = f"5 for each path, so 135 in all; the forward algorithm takes {forward}."
    assert expected in prose(hmmx.explain(model, x, "enumerate"))


def test_a_sixth_stays_a_sixth():
    die = hmmx.HMM([1], [[1]], hmmx.Categorical([["1/6"] * 6], symbols="123456"))
    assert hmmx.explain(die, "66").likelihood == Fraction(1, 36)
    assert "= 1/6×1 × 1/6 = 1/36" in str(hmmx.explain(die, "66"))
    rounded = str(hmmx.explain(die, "66", numbers="decimals", digits=3))
    assert "≈ 0.167×1 × 0.167 ≈ 0.0278" in rounded


@pytest.mark.parametrize(
    ("value", "numbers", "written"),
    [
        ("0", "auto", "0"),
        ("100", "auto", "100"),
        ("0.1234567891", "auto", "0.1234567891"),
        ("0.12345678915", "auto", "≈ 0.1234567892"),
        ("0.99999999999", "auto", "≈ 1"),
        ("0.100000000000000000000000001", "auto", "≈ 0.1"),
        ("25e-5001", "auto", "2.5e-5000"),
        ("3e12", "auto", "3e12"),
        ("0.062", "fractions", "31/500"),
        ("1e-5000", "fractions", "1e-5000"),
        ("2/3", "decimals", "≈ 0.6666666667"),
    ],
)
def test_only_rounded_numbers_are_marked(value, numbers, written):
    assert str(NumeralStyle(numbers).write(Fraction(value))) == written


def test_ties_are_shown():
    half = [[0.5, 0.5]] * 2
    model = hmmx.HMM(half[0], half, hmmx.Categorical(half), states="AB")
    solution = hmmx.explain(model, [0, 1], "viterbi")
    assert sorted(solution.paths) == list(itertools.product("AB", repeat=2))
    assert "Best reached from A or B: a tie." in prose(solution)
    assert "4 paths tie" in prose(solution)
    assert "More than 8 paths tie" in prose(hmmx.explain(model, [0] * 200, "viterbi"))


def test_a_long_path_is_named_by_its_runs(weather):
    solution = hmmx.explain(weather, ["Play"] * 20 + ["Work"], "viterbi")
    assert "The best path is Sunny (t = 1–20) → Rainy (t = 21)," in prose(solution)


@pytest.mark.filterwarnings("ignore:.*rescaled")
def test_rescaled_rows_are_exact_and_mentioned():
    thirds = [0.33] * 3
    model = hmmx.HMM(thirds, [thirds] * 3, hmmx.Categorical([thirds] * 3), states="ABC")
    solution = hmmx.explain(model, [0, 1])
    assert solution.likelihood == Fraction(1, 9)
    for row in (
        "start probabilities",
        "transition probabilities of B",
        "emission probabilities of C",
    ):
        assert f"the {row} sum to 0.99, so each was rescaled" in prose(solution)


@pytest.mark.parametrize("method", METHODS)
def test_empty_and_impossible_sequences(method):
    model = hmmx.HMM([1, 0], [[1, 0], [0, 1]], hmmx.Categorical(np.eye(2), symbols="ab"))
    ending = model.replace(transitions=[[1, 0], [0, 0.5]], end=[0, 0.5])
    cases = [
        (model, "", 1, "P(O) = 1."),
        (ending, "", 0, "never gives an empty sequence"),
        (model, "aab", 0, "no path that gets that far emits b at t = 3"),
        (ending, "aa", 0, "no path that gets that far stops"),
    ]
    for hmm, x, likelihood, words in cases:
        solution = hmmx.explain(hmm, x, method)
        assert (solution.likelihood, solution.paths) == (likelihood, ())
        assert words in prose(solution)
        assert words in solution.to_html()


def test_densities_too_small_for_a_float():
    model = hmmx.HMM([0.5, 0.5], [[1, 0], [0, 1]], hmmx.Gaussian([0, 100], [1, 1]))
    solution = hmmx.explain(model, [0, None, 100])
    expected = mpmath.npdf(0) * mpmath.npdf(100)
    found = mpmath.mpf(solution.likelihood.numerator) / solution.likelihood.denominator
    assert abs(found / expected - 1) < 1e-10
    assert f"P(O) ≈ {mpmath.nstr(expected, 10)}" in prose(solution)
    assert "b(100|0)" in str(solution)
    assert "A missing observation" in str(solution)


@pytest.mark.parametrize(
    ("emissions", "x"),
    [
        (hmmx.Poisson([0, 4.5]), [0, 3, None]),
        (hmmx.Gaussian([[0, 1], [2, 3]], [[1e-8, 1], [1, 2]]), [[0, 1], [np.nan, 2.5]]),
        (
            hmmx.Columns({"n": hmmx.Poisson([1, 3]), "hit": hmmx.Bernoulli([0.3, 1])}),
            [[2, 0], None],
        ),
        (hmmx.Precomputed(), [[-1, -np.inf], [3, -800]]),
    ],
)
def test_other_families_equal_the_engine(emissions, x):
    model = hmmx.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], emissions)
    likelihood = hmmx.explain(model, x, "both").likelihood
    assert math.log(likelihood) == pytest.approx(model.log_likelihood(x), rel=1e-10)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (["Play"] * 100, {"method": "enumerate"}, r"2¹⁰⁰ = 1,267,650,.* paths.*'forward'"),
        (hmmx.Indices(np.zeros(10**6, int)), {"method": "enumerate"}, "2¹⁰⁰⁰⁰⁰⁰ paths"),
        (["Play"] * 501, {}, "501 steps.*hmmx score"),
        ("Play Stdy", {}, "Did you mean 'Study'"),
        ("Play", {"method": "forwrd"}, "Did you mean 'forward'"),
        ("Play", {"method": "path"}, "needs a path"),
        ("Play", {"method": "viterbi", "path": "Sunny"}, "Leave out the method"),
        ("Play", {"path": "Sunny Rainy"}, "length 2, but the sequence 1"),
        ("Play", {"path": ["Suny"]}, "Did you mean 'Sunny'"),
        ("Play", {"path": [None]}, "no state at index 0"),
        ("Play", {"digits": 0}, "digits must be"),
        (hmmx.Sequences([["Play"]]), {}, "one sequence"),
    ],
)
def test_refusals_name_the_cause_and_the_remedy(weather, x, options, message):
    with pytest.raises(hmmx.HMMError, match=message):
        hmmx.explain(weather, x, **options)


def test_numbers_too_long_to_hold_are_refused():
    normal = hmmx.HMM([1], [[1]], hmmx.Gaussian([0], [1]))
    with pytest.raises(hmmx.HMMError, match="observation at t = 2"):
        hmmx.explain(normal, [0, 1e9])
    rare = hmmx.HMM([1], [[1]], hmmx.Categorical([[1, 1e-300]]))
    with pytest.raises(hmmx.HMMError, match="digits"):
        hmmx.explain(rare, [1] * 400)


def test_a_solution_survives_pickling(weather):
    solution = hmmx.explain(weather, ["Play", None])
    assert str(pickle.loads(pickle.dumps(solution))) == str(solution)


def test_explaining_loads_no_heavy_library():
    script = (
        "import hmmx, sys; s = hmmx.explain(hmmx.example('boxes'), 'red white'); "
        "s.to_html(); s.check([[0.1, 0.16, 0.28]]); "
        "hmmx.explain(hmmx.HMM([1], [[1]], hmmx.Poisson([2])), [1, 3]); "
        "hmmx.explain(hmmx.example('boxes'), 'red white', 'baum-welch').check([[0.1] * 3]); "
        "hmmx.explain(hmmx.HMM([1], [[1]], hmmx.Gaussian([2], [1])), [1, 3], 'baum-welch'); "
        "print({'numba', 'scipy', 'pyarrow', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_an_outlier_hundreds_of_deviations_away_is_explained(weather):
    model, x = weather.replace(emissions=hmmx.Gaussian([0, 3], [1, 4])), [0.1, 500, 2]
    top, bottom = hmmx.explain(model, x).likelihood.as_integer_ratio()
    assert math.log(top) - math.log(bottom) == pytest.approx(model.log_likelihood(x), rel=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_an_iterator_is_read_once(weather, method):
    assert hmmx.explain(weather, iter(["Play", "Study"]), method).likelihood == Fraction("0.107")
