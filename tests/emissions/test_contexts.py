"""Symbols that depend on those before them."""

import itertools

import numpy as np
import pytest

import hmmx
from hmmx import HMM, Categorical, HMMError, Sequences

START, MOVES = np.array([0.3, 0.7]), np.array([[0.99, 0.01], [0.02, 0.98]])


def model_of_order(order, symbols="ACGT"):
    rng, size = np.random.default_rng(order), len(symbols)
    table = rng.dirichlet(np.ones(size), (2, size**order))
    return HMM(START, MOVES, Categorical(table, symbols, order=order))


def over_all_paths(model, text):
    family, total = model.emissions, 0.0
    chances = np.ones((len(text), 2))
    for t in range(family.order, len(text)):
        if "?" not in text[t - family.order : t + 1]:
            row = family.contexts.index(text[t - family.order : t])
            chances[t] = family.probabilities[:, row, family.symbols.index(text[t])]
    for path in map(np.array, itertools.product(range(2), repeat=len(text))):
        chain = START[path[0]] * MOVES[path[:-1], path[1:]].prod()
        total += chain * chances[np.arange(len(text)), path].prod()
    return np.log(total)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_a_context_stops_at_the_start_of_a_sequence_and_at_a_gap(order):
    model, texts = model_of_order(order), ["TTTTTACG", "A", "CG?TTAGTC", "GATTACA?"]
    model = model.replace(emissions=model.emissions.replace(unknown="missing"))
    wanted = [over_all_paths(model, text) for text in texts]
    assert model.log_likelihood(Sequences(texts)) == pytest.approx(wanted, abs=1e-12)
    assert [model.log_likelihood(text) for text in texts] == pytest.approx(wanted, abs=1e-12)
    columns = model.replace(emissions=hmmx.Columns({"base": model.emissions}))
    tables = Sequences([{"base": list(text)} for text in texts])
    assert columns.log_likelihood(tables) == pytest.approx(wanted, abs=1e-12)


def test_rows_may_be_named():
    rows = {"H": {"H": 0.9, "T": 0.1}, "T": {"T": 1}}
    family = Categorical({"sticky": rows}, order=1)
    assert family.probabilities.tolist() == [[[0.9, 0.1], [0, 1]]]
    assert HMM([1], [[1]], family).likelihood("HHTT") == pytest.approx(0.09)


def test_one_state_counts_what_follows_each_context():
    fit = hmmx.fit(Sequences(["aabab", "bba"]), Categorical.spec(order=1), 1)
    assert fit.model.emissions.probabilities[0] == pytest.approx(
        np.array([[1 / 3, 2 / 3], [2 / 3, 1 / 3]])
    )
    assert (fit.n_parameters, fit.n_observations) == (2, 6)


def test_regimes_that_differ_only_in_their_order_are_found():
    # Every symbol and every pair is equally common in both regimes.
    rng, codes = np.random.default_rng(0), [0, 1]
    states = np.cumsum(rng.random(6000) < 0.005) % 2
    for state in states[2:]:
        wanted = (codes[-1] + codes[-2] + state) % 4
        codes.append(wanted if rng.random() < 0.4 else int(rng.integers(4)))
    fit = hmmx.fit(codes, Categorical.spec(order=2), 2)
    agreement = np.mean(fit.model.viterbi(codes).indices == states)
    assert max(agreement, 1 - agreement) > 0.9


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Categorical(np.full((2, 3, 2), 0.5), order=2), "needs 4 rows"),
        (lambda: Categorical([[0.5, 0.5]], order=1), "needs a matrix"),
        (lambda: hmmx.fit("ACGT", Categorical.spec(order=-1), 2), "whole number"),
        (lambda: hmmx.fit("ACGT", Categorical.spec(order=20), 2), "lower order"),
    ],
)
def test_a_wrong_order_gets_one_message(build, message):
    with pytest.raises(HMMError, match=message):
        build()
