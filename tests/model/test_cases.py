"""Published examples, cases that other libraries get wrong, and real genomes."""

import gzip
import json
import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmmx
from hmmx.emissions import FAMILIES

METHODS = ("auto", "forward", "backward")
MESSAGES = {
    "rows_098": "transitions[0] sums to 0.98, not 1",
    "rows_1_5": "transitions[0] sums to 1.5, not 1",
    "negative_prob": "transitions[0][1] is negative",
    "symbol_too_big": "symbol 3 at index 1 is outside the alphabet",
    "symbol_negative": "symbol -1 at index 1 is outside the alphabet",
    "poisson_negative": "-2 at index 1 is not a count",
    "variance_zero": "variance of state 0 is not positive",
    "row_vector_gauss": "5 features given, but the model has 1",
    "lengths_negative": "lengths[1] is negative",
}


def build(description):
    parameters = dict(description["emissions"])
    emissions = FAMILIES[parameters.pop("family")](**parameters)
    return hmmx.HMM(**description | {"emissions": emissions})


def expand(holder, key):
    if key in holder:
        return holder[key]
    return [value for value, count in holder[f"{key}_rle"] for _ in range(count)]


@pytest.fixture(scope="module")
def cases(shared):
    files = (shared / "cases" / name for name in ("textbook.json", "numerics.json"))
    return {case["id"]: case for file in files for case in json.loads(file.read_text())["cases"]}


def test_textbook_examples(cases):
    examples = [case for case in cases.values() if "kind" not in case]
    assert len(examples) == 12
    for case in examples:
        model, x, expected = build(case["model"]), case["observations"], case["expected"]
        forward, backward, best = model.forward(x), model.backward(x), model.viterbi(x)
        likelihoods = [
            *(model.likelihood(x, method) for method in METHODS),
            *np.exp([forward.log_likelihood, backward.log_likelihood]),
            *(forward.probabilities * backward.probabilities).sum(axis=1),
            math.exp(model.step_log_likelihoods(x).sum()),
        ]
        assert_allclose(likelihoods, expected["likelihood"], rtol=1e-10, err_msg=case["id"])
        path = expected.get("path", best)
        found = {
            "loglik": model.log_likelihood(x),
            "alpha": forward.probabilities,
            "beta": backward.probabilities,
            "posteriors": model.smooth(x),
            "filtered": model.filter(x),
            "viterbi_prob": math.exp(best.log_joint),
            "joint": math.exp(model.log_joint(x, path)),
            "path_probability": math.exp(model.log_path_probability(path)),
        }
        for key in found.keys() & expected.keys():
            assert_allclose(found[key], expected[key], rtol=1e-10, err_msg=f"{case['id']} {key}")
        paths = {"viterbi_path": best, "posterior_path": model.posterior_path(x)}
        for key in paths.keys() & expected.keys():
            assert paths[key].states == expected[key], case["id"]


def test_hard_numerical_cases(cases):
    hard = [case for case in cases.values() if case.get("kind") == "inference"]
    assert len(hard) > 20
    for case in hard:
        model, x, expected = build(case["model"]), expand(case, "observations"), case["expected"]
        x = np.array(x, case["dtype"]) if "dtype" in case else x
        totals = [
            *(model.log_likelihood(x, method) for method in METHODS),
            model.forward(x).log_likelihood,
            model.backward(x).log_likelihood,
            model.step_log_likelihoods(x).sum(),
        ]
        assert_allclose(totals, float(expected["loglik"]), 1e-10, 1e-15, err_msg=case["id"])
        if "first_impossible_index" in expected:
            for question in (model.smooth, model.filter, model.viterbi):
                with pytest.raises(
                    hmmx.HMMError, match=f"index {expected['first_impossible_index']}"
                ):
                    question(x)
        else:
            check_posteriors(model, x, expected, case["id"])
            check_paths(model, x, expected, case["id"])


def check_posteriors(model, x, expected, name):
    stream = model.stream(lag=len(x) + 1)
    stream.update(x)
    smoothed, pairs = model.smooth(x), model.smooth_pairs(x)
    assert_allclose(pairs.sum(axis=2), smoothed[:-1], atol=1e-9, err_msg=name)
    assert_allclose(pairs.sum(axis=0), model.expected_transitions(x), 1e-9, 1e-9, err_msg=name)
    for key, table in [
        ("posteriors", smoothed),
        ("posteriors", stream.finish()),
        ("filtered", model.filter(x)),
        ("filtered", model.stream().update(x)),
    ]:
        for t, row in [*enumerate(expected.get(key, [])), *expected.get(f"{key}_at", {}).items()]:
            assert_allclose(table[int(t)], row, rtol=0, atol=1e-9, err_msg=f"{name} {key} {t}")


def check_paths(model, x, expected, name):
    for path in (model.viterbi(x), model.best_paths(x, 2)[0]):
        scores = [path.log_joint, model.log_joint(x, path)]
        assert_allclose(scores, expected["viterbi_logprob"], rtol=1e-10, err_msg=name)
        if expected.get("viterbi_unique", True):
            assert_array_equal(path.indices, expand(expected, "viterbi_path"), err_msg=name)
    assert np.isfinite(model.sample_paths(x, 20, rng=0).log_joint).all(), name


@pytest.mark.parametrize("name", MESSAGES)
def test_bad_input_names_its_cause(cases, name):
    case = cases[name]

    def score():
        x = case["observations"]
        x = hmmx.Sequences.from_lengths(x, case["lengths"]) if "lengths" in case else x
        build(case["model"]).log_likelihood(x)

    with pytest.raises(hmmx.HMMError, match=re.escape(MESSAGES[name])):
        score()


def test_forecast_case(cases):
    case = cases["forecast_one_step"]
    forecast = build(case["model"]).forecast(case["observations"], 1)
    assert_allclose(forecast.state_probabilities, [case["expected"]["next_state"]], rtol=1e-10)
    assert_allclose(forecast.symbol_probabilities, [case["expected"]["next_symbol"]], rtol=1e-10)


def test_sequences_are_not_joined(cases):
    case = cases["two_rows"]
    scores = build(case["model"]).log_likelihood(hmmx.Sequences(case["sequences"]))
    assert scores.sum() == pytest.approx(case["expected"]["loglik"], rel=1e-10)


def test_sampled_variance(cases):
    case = cases["sample_variance"]
    drawn = build(case["model"]).sample(100_000, rng=0).observations
    assert drawn.var() == pytest.approx(case["expected"]["variance"], abs=case["expected"]["atol"])


def test_genomes(shared):
    def bases(fasta):
        return "".join(fasta.splitlines()[1:]).upper()

    model = build(json.loads((shared / "cases" / "gc_content.json").read_text()))
    phage = bases((shared / "data" / "lambda.fa").read_text())
    path = model.viterbi(phage)
    assert model.log_likelihood(phage) == pytest.approx(-66686.5529363, abs=1e-6)
    assert path.log_joint == pytest.approx(-66708.6072426, abs=1e-6)
    switches = [segment.start for segment in path.segments()[1:]]
    assert switches == [176, 22499, 31224, 33186, 38365, 46493]
    with pytest.raises(hmmx.HMMError, match=r"2\.5\d*e-28962.*log_likelihood"):
        model.likelihood(phage)

    genome = bases(gzip.decompress((shared / "data" / "diphtheriae.fna.gz").read_bytes()).decode())
    assert model.log_likelihood(genome) == pytest.approx(-3415208.557, abs=1e-3)
    assert len(model.viterbi(genome).segments()) == 262
