from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hmmx

DAYS = "Play Study Work"
RIGHT = [[0.42, 0.04], [0.062, 0.045], [0.00614, 0.02736]]
# 0.072 is a slip, and both cells of the last row follow from it.
SLIPPED = [[0.42, 0.04], [0.072, 0.045], [0.00684, 0.02916]]


def places(mistakes):
    return [(each.t, each.state) for each in mistakes]


def by_hand(model, x, rounded, start=None, transitions=None, emissions=None):
    """The α table of someone who rounds each row and carries on from it."""
    a = model.transitions if transitions is None else transitions
    b = model.emissions.probabilities if emissions is None else emissions
    rows, arriving = [], model.start if start is None else start
    for code in model.emissions.encode(x):
        rows.append([rounded(value) for value in arriving * b[:, code]])
        arriving = np.array(rows[-1], float) @ a
    return rows


def test_the_published_mistakes_are_found_at_the_second_step(textbook):
    mistaken = [case for case in textbook if "mistaken_alpha" in case]
    assert len(mistaken) == 2
    for case in mistaken:
        solution = hmmx.explain(case["model"], case["observations"])
        for table in (case["mistaken_alpha"], np.transpose(case["mistaken_alpha"])):
            first = solution.check(table).first
            assert (first.t, first.state) == (2, "Sunny")
            assert float(first.expected) == case["expected"]["alpha"][1][0]


@pytest.mark.parametrize(
    "rounded", ["{:.4g}".format, "{:.4f}".format, lambda v: round(v, 4), float]
)
def test_right_tables_pass_however_they_are_rounded(textbook, rounded):
    for case in textbook[:-1]:
        model, x = case["model"], case["observations"]
        solution = hmmx.explain(model, x, "both")
        for table in (solution.alpha, solution.beta):
            assert solution.check([[rounded(float(value)) for value in row] for row in table])
        assert solution.check(by_hand(model, x, rounded))


def test_any_one_wrong_cell_among_four_digits_is_found(textbook):
    for case in textbook[:8]:
        for method, name in (("forward", "alpha"), ("backward", "beta")):
            solution = hmmx.explain(case["model"], case["observations"], method)
            right = np.array(getattr(solution, name), float)
            for t, state in np.ndindex(right.shape):
                table = right.copy()
                table[t, state] *= 1.004
                verdict = solution.check([[f"{value:.3e}" for value in row] for row in table])
                assert places(verdict.mistakes) == [(t + 1, case["model"].states[state])]


def test_slips_are_told_from_errors_carried_forward(weather):
    solution = hmmx.explain(weather, DAYS)
    verdict = solution.check(SLIPPED)
    assert not verdict
    assert places(verdict.slips) == [(2, "Sunny")]
    assert places(verdict.carried) == [(3, "Sunny"), (3, "Rainy")]
    assert (verdict.first.given, verdict.first.expected) == (Fraction("0.072"), Fraction("0.062"))
    assert "α₂(Sunny) = (0.42×0.7 + 0.04×0.4) × 0.2 = 0.062" in str(verdict)

    again = solution.check([*SLIPPED[:2], [0.00684, 0.03916]])
    assert places(again.slips) == [(2, "Sunny"), (3, "Rainy")]
    assert "(0.072×0.3 + 0.045×0.6) × 0.6 = 0.02916" in str(again)


def test_the_first_slip_in_beta_is_the_latest_in_time(weather):
    verdict = hmmx.explain(weather, DAYS, "backward").check([[0.076, 0.1], [0.35, 0.4], [1, 1]])
    assert places(verdict.slips)[0] == (2, "Sunny")


def test_viterbi_checks_delta(weather):
    solution = hmmx.explain(weather, "Play Study", "viterbi")
    assert solution.check([[0.42, 0.04], [0.0588, 0.0378]])
    assert not solution.check(RIGHT[:2])


SUNNY, RAINY = map(list, zip(*SLIPPED, strict=True))


@pytest.mark.parametrize(
    "table",
    [
        np.array(SLIPPED),
        [SUNNY, RAINY],
        {"Rainy": RAINY, "Sunny": SUNNY},
        [{"Rainy": rainy, "Sunny": sunny} for sunny, rainy in SLIPPED],
        {t: {"Rainy": rainy, "Sunny": sunny} for t, (sunny, rainy) in enumerate(SLIPPED, 1)},
        pd.DataFrame({"rainy": RAINY, "sunny": SUNNY}),
        pd.DataFrame([RAINY, SUNNY], index=["Rainy", "Sunny"], columns=DAYS.split()),
        pd.DataFrame(SLIPPED),
        pl.DataFrame({"t": [1, 2, 3], "α(Rainy)": RAINY, "α(Sunny)": SUNNY}),
        [["", "t=1", "t=2", "t=3"], ["S", *SUNNY], ["R", *RAINY]],
        [["Rainy", *RAINY], ["Sunny", *SUNNY], ["Total", 0.46, "", ""]],
        [[1, "Play", *SLIPPED[0]], [2, "Study", *SLIPPED[1]], [3, "Work", *SLIPPED[2]]],
        [["21/50", "0,04"], ["7.2×10⁻²", "≈ .045"], ["6.84E-3", Fraction("0.02916")]],
    ],
)
def test_every_form_of_table_gives_the_same_verdict(weather, table):
    solution = hmmx.explain(weather, DAYS)
    assert solution.check(table).mistakes == solution.check(SLIPPED).mistakes


def test_labels_outrank_a_better_fit(weather):
    swapped = dict(zip(["Rainy", "Sunny"], np.transpose(RIGHT), strict=True))
    assert hmmx.explain(weather, DAYS).check(swapped).first.t == 1


def test_states_named_like_steps():
    solution = hmmx.explain(hmmx.example("boxes"), "red white red")
    for table in (solution.alpha, np.transpose(solution.alpha)):
        labelled = [["", 1, 2, 3], *([n, *row] for n, row in enumerate(table, 1))]
        assert "9 of 9" in repr(solution.check(labelled))
        assert solution.check(labelled)


def test_unfinished_tables(weather):
    forward, backward = (hmmx.explain(weather, DAYS, each) for each in ("forward", "backward"))
    for verdict in (
        forward.check([0.42, None]),
        forward.check(RIGHT[0]),
        backward.check([[0.25, 0.4], [1, 1]]),
        backward.check([["t", "Sunny", "Rainy"], [3, 1, 1], [2, 0.25, 0.4]]),
    ):
        assert (verdict.ok, verdict.finished, verdict.mistakes) == (False, False, ())
        assert "right so far" in repr(verdict)
    assert "3 of 6" in repr(forward.check([[0.42, None], [np.nan, 0.045], ["", 0.02736]]))
    assert places(forward.check([*SLIPPED[:2], [None, 0.02916]]).carried) == [(3, "Rainy")]


def test_a_short_number_is_not_taken_for_coarse_rounding(weather):
    solution = hmmx.explain(weather, "Play Study")
    assert solution.check([[0.42, 0.04], [0.06, 0.05]])
    assert not solution.check([[0.42, 0.04], [0.06, 0.045]])
    assert not solution.check([[0, 0], [0, 0]])
    assert not solution.check([[0.42, -0.04], [0.062, 0.045]])


def test_working_from_rounded_or_unrescaled_numbers_is_allowed_and_named():
    casino = hmmx.example("casino")
    sixths = casino.emissions.probabilities.round(3)
    verdict = hmmx.explain(casino, "316").check(by_hand(casino, "316", float, emissions=sixths))
    assert verdict
    assert "rounded to 3" in repr(verdict)

    typed = np.array([[0.33, 0.33, 0.33], [0.123, 0.5, 0.372], [0.2, 0.3, 0.5]])
    boxes, x = hmmx.example("boxes").replace(transitions=typed), "red white"
    verdict = hmmx.explain(boxes, x).check(by_hand(boxes, x, float, transitions=typed))
    assert verdict
    assert "without rescaling" in repr(verdict)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([], "no cells"),
        (None, "each of the 2 states"),
        ([[0.1, 0.2, 0.3]] * 3, "3 × 3 cells"),
        (RIGHT * 2, "up to 3 steps"),
        ([[0.42, 0.04], [0.062, "0.o45"]], "Row 2, column 2 .* '0.o45'"),
        ([[0.42, 0.04], ["#DIV/0!", 0.045]], "Row 2, column 1 .* '#DIV/0!'"),
        ([[0.42, "1/0"]], "'1/0', which is not a number"),
        ([[0.42, "1.5e999999999"]], "not a number"),
        ({"Rainy": RAINY, "Suny": SUNNY}, "'Suny' is no state. Did you mean 'Sunny'"),
    ],
)
def test_unreadable_tables_are_refused(weather, table, message):
    with pytest.raises(hmmx.HMMError, match=message):
        hmmx.explain(weather, DAYS).check(table)


def test_a_frame_may_be_labelled_by_observations_that_repeat(weather):
    days = DAYS.split() * 2
    frame = pd.DataFrame(weather.forward(days).probabilities, index=days, columns=weather.states)
    for table in (frame, frame.T, weather.forward(days)):
        verdict = hmmx.explain(weather, days).check(table)
        assert verdict.ok
        assert "12 of 12" in repr(verdict)


@pytest.mark.parametrize(
    ("table", "slips"),
    [
        ([*RIGHT, ["P(O)", 0.0335]], []),
        ([*RIGHT, ["P(O)", 0.9]], ["P(O)"]),
        ([["P(O) = 0.9"], *RIGHT], ["P(O)"]),
        ([*RIGHT, ["P(O)", "=", 0.9]], ["P(O)"]),
        ([*RIGHT, ["Total", 0.0335]], []),
        ([*RIGHT, ["log P(O)", -3.396]], []),
        ([*RIGHT, ["log P(O)", -3.369]], ["P(O)"]),
        (
            {"Sunny": [0.42, 0.062, 0.00614], "Rainy": [0.04, 0.045, 0.02736], "P(O)": 0.46},
            ["P(O)"],
        ),
        ([["Sunny", "Rainy", "Sum"], *([*row, sum(row)] for row in RIGHT)], []),
        ([["Sunny", "Rainy", "P(O)"], *([*row, sum(row)] for row in RIGHT)], []),
        ([["Sunny", "Rainy", "Σ"], [*RIGHT[0], 0.64], *RIGHT[1:]], ["the sum of α at t = 1"]),
        ([["Sum", "Rainy", "Sunny"], *([sum(row), *row[::-1]] for row in RIGHT)], []),
        (0.0335, []),
        (0.0353, ["P(O)"]),
    ],
)
def test_totals_are_marked(weather, table, slips):
    verdict = hmmx.explain(weather, DAYS).check(table)
    assert ([each.symbol for each in verdict.mistakes], verdict.ok) == (slips, not slips)


def test_a_total_of_wrong_cells_is_carried(weather):
    last = hmmx.explain(weather, DAYS).check([*SLIPPED, ["P(O)", 0.036]]).mistakes[-1]
    assert (last.symbol, last.t, last.carried) == ("P(O)", None, True)


def test_a_step_labelled_c_is_not_taken_for_normalisers():
    solution = hmmx.explain(hmmx.example("gc-content"), "ACG")
    assert solution.check([[base, *row] for base, row in zip("ACG", solution.alpha, strict=True)])


def test_no_number_goes_unmarked(weather):
    table = [["Sunny", "Rainy", "mine"], *([*row, 0.9] for row in RIGHT)]
    with pytest.raises(hmmx.HMMError, match=r"0\.9 is in no row or column that can be marked"):
        hmmx.explain(weather, DAYS).check(table)


def test_tables_side_by_side_are_each_marked(weather):
    solution = hmmx.explain(weather, DAYS, "both")
    header = ["t", "α(Sunny)", "α(Rainy)", "β(Sunny)", "β(Rainy)"]
    rows = [[t + 1, *solution.alpha[t], *solution.beta[t]] for t in range(3)]
    assert "12 of 12" in repr(solution.check([header, *rows]))
    rows[0][4] = 0.2
    assert [each.symbol for each in solution.check([header, *rows]).mistakes] == ["β₁(Rainy)"]


def test_another_quantity_is_named_and_not_marked_as_slips(weather):
    solution = hmmx.explain(weather, DAYS)
    alpha, beta = np.array(solution.alpha, float), np.array(solution.beta, float)
    to_come = np.cumprod(np.array(solution.normalisers, float)[::-1])[::-1, None]
    for name, table in [
        ("β", beta),
        ("scaled α", weather.filter(DAYS)),
        ("γ", weather.smooth(DAYS)),
        ("α × β", alpha * beta),
        ("scaled β", beta / to_come),
        ("scaled β", beta / beta.sum(axis=1, keepdims=True)),
        ("the natural log of α", np.log(alpha)),
        ("the log of α to base 2", np.log2(alpha)),
        ("the log of β to base 10", np.log10(beta)),
    ]:
        verdict = solution.check([[f"{value:.4g}" for value in row] for row in table])
        assert (verdict.ok, verdict.mistakes) == (False, ())
        assert verdict.instead.startswith(name)
    assert "right for the method 'backward'" in repr(solution.check(beta))

    assert solution.check([[0.5, 0.5]] * 3).instead is None

    logs = np.log(alpha).round(3)
    logs[2, 1] = -3.959
    assert places(solution.check(logs).mistakes) == [(3, "Rainy")]


def test_every_table_of_every_method_passes_and_any_one_slip_is_found():
    solutions = [
        hmmx.explain(hmmx.example("boxes"), "red white red red", method)
        for method in ("filter", "baum-welch")
    ]
    filtering, update = solutions
    for solution, name, right in [
        (filtering, "filtered", filtering.filtered),
        (filtering, "normalisers", filtering.normalisers),
        (update, "gamma", update.gamma),
        (update, "xi", update.xi),
        (update, "xi", np.reshape(update.xi, (3, 9))),
        (update, "start", update.updated.start),
        (update, "transitions", update.updated.transitions),
        (update, "emissions", update.updated.emissions.probabilities),
        (update, "updated_likelihood", [update.updated_likelihood]),
    ]:
        table = np.array(right, float)
        assert solution.check(table.round(4))
        assert solution.check(**{name: table.round(4)})
        table.flat[-1] *= 1.02
        [mistake] = solution.check(table.round(4)).mistakes
        assert float(mistake.expected) == pytest.approx(table.flat[-1] / 1.02)


def test_an_error_is_followed_from_one_table_to_the_next(weather):
    solution = hmmx.explain(weather, DAYS, "smooth")
    gamma = (np.array(SLIPPED) * np.array(solution.beta, float) / 0.036).round(4)
    gamma = np.char.mod("%.4f", gamma)
    verdict = solution.check(alpha=SLIPPED, gamma=gamma)
    assert [each.symbol for each in verdict.slips] == ["α₂(Sunny)"]
    assert len(verdict.carried) == 2 + 6
    with pytest.raises(hmmx.HMMError, match="Did you mean 'gamma'"):
        solution.check(gama=gamma)


def test_working_that_was_rounded_but_not_given_is_allowed_for(weather):
    solution = hmmx.explain(weather, DAYS, "smooth")
    alpha = np.array(by_hand(weather, DAYS, lambda value: round(value, 3)))
    beta = np.array(solution.beta, float).round(3)
    verdict = solution.check((alpha * beta / alpha[-1].sum()).round(3))
    assert verdict.ok
    assert "rounded to 3 decimal places" in repr(verdict)


def test_an_updated_model_is_marked_whole(weather):
    solution = hmmx.explain(weather, DAYS, "baum-welch")
    assert "12 of 12" in repr(solution.check(solution.updated))
    assert solution.check(solution.updated)
    lazy = solution.updated.replace(start=weather.start)
    assert [each.symbol for each in solution.check(lazy).slips] == ["π′(Sunny)", "π′(Rainy)"]
    assert not solution.check(transitions=solution.updated.transitions.T)
    moves = pd.DataFrame(solution.updated.transitions, weather.states, weather.states)
    assert solution.check(moves.iloc[::-1, ::-1])


def test_a_table_in_a_string_is_not_opened_as_a_file(weather):
    with pytest.raises(hmmx.HMMError, match="list of rows"):
        hmmx.explain(weather, DAYS).check("0.42 0.04\n0.062 0.045")
