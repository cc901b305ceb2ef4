import pickle
from collections import Counter
from itertools import product
from unicodedata import normalize

import numpy as np
import pytest
from scipy.special import logsumexp

from hmmx import limits
from hmmx.errors import HMMError
from hmmx.tagging import Tagger, read_tagged
from hmmx.tagging.counts import count_text
from hmmx.tagging.lexicon import Lexicon
from hmmx.tagging.states import States
from hmmx.tagging.text import flatten_tagged


def tags_of(tagger, text):
    return " ".join(tag for _, tag in tagger.tag(text.split()))


def pairs_of(text):
    return [tuple(token.split("/")) for token in text.split()]


def test_training_sentences_come_back(tagger, sentences):
    assert tagger.tag_sents([[word for word, _ in each] for each in sentences]) == sentences


def test_context_settles_an_ambiguous_word(tagger):
    assert tags_of(tagger, "The fish can paint the can .") == "DET NOUN AUX VERB DET NOUN PUNCT"


def test_the_tag_before_last_counts():
    tagger = Tagger.train([pairs_of("a/A m/M x/P"), pairs_of("b/B m/M x/Q")] * 5)
    assert [tags_of(tagger, "a m x"), tags_of(tagger, "b m x")] == ["A M P", "B M Q"]


def test_frequent_words_of_one_tag_have_their_own_neighbours():
    tagger = Tagger.train([pairs_of("a/D x/P"), pairs_of("b/D x/Q")] * 20)
    assert [tags_of(tagger, "a x"), tags_of(tagger, "b x")] == ["D P", "D Q"]


@pytest.mark.parametrize(
    ("word", "tag"),
    [("речами", "N"), ("гулять", "V"), ("Омск", "P"), ("1984", "D"), ("ЧИТАТЬ", "V"), ("?!", "S")],
)
def test_unknown_words_are_told_by_spelling_alone(word, tag):
    text = """домами/N лесами/N ночами/N читать/V терять/V менять/V Киев/P Рига/P Тверь/P
              7/D 25/D 300/D ,/S …/S !/S"""
    assert tags_of(Tagger.train([pair] for pair in pairs_of(text)), word) == tag


def test_a_prefix_counts():
    text = "kulima/V kusoma/V kupika/V wageni/N watoto/N walevi/N"
    tagger = Tagger.train([pair] for pair in pairs_of(text))
    assert [tags_of(tagger, "kujibu"), tags_of(tagger, "wafupu")] == ["V", "N"]


def test_accents_match_however_they_are_encoded(tagger):
    words = ["the", normalize("NFD", "café")]
    assert tagger.log_likelihood(words) == tagger.log_likelihood(["the", "café"])
    assert [word for word, _ in tagger.tag(words)] == words


def test_the_chain_and_the_emissions_are_distributions(sentences):
    counts = count_text(*flatten_tagged(sentences))
    states = States(counts)
    chain = states.chain(np.flatnonzero(states.tags < len(counts.tags)))
    assert chain.start.sum() == pytest.approx(1)
    assert chain.transitions.sum(axis=1) + chain.end == pytest.approx(1)
    labels, log_scores = Lexicon(counts).choices(counts.words)
    assert np.bincount(labels[labels >= 0], np.exp(log_scores[labels >= 0])).max() < 1


def test_likelihood_of_the_smallest_tagger_by_hand():
    # One tag and the boundary, each seen once, so the fallback is 1/2 and each level of
    # Witten-Bell gives (1 + 5p) / 6. A start is certain. Two words in three are expected to be new.
    end = (1 + 5 * (1 + 5 / 2) / 6) / 6
    tagger = Tagger.train([[("a", "X")]])
    assert tagger.log_likelihood(["a"]) == pytest.approx(np.log(1 / 3 / 1.5 * end))
    assert tagger.log_likelihood(["new"]) == pytest.approx(np.log(2 / 3 / 1.5 * end))


@pytest.mark.parametrize(
    "text", ["fish", "They can fish .", "The Zorp watches 7 glimmed", "你好 ！"]
)
def test_likelihood_and_confidences_are_sums_over_all_taggings(tagger, text):
    words = text.split()
    taggings = tagger.best_taggings(words, 10**9)
    log_joints = [log_joint for _, log_joint in taggings]
    total = logsumexp(log_joints)
    marginals = np.zeros((len(words), len(tagger.tags)))
    for tagged, log_joint in taggings:
        columns = [tagger.tags.index(tag) for _, tag in tagged]
        marginals[np.arange(len(words)), columns] += np.exp(log_joint - total)

    assert log_joints == sorted(log_joints, reverse=True)
    allowed = [[tagger.tags[each] for each in np.flatnonzero(row)] for row in marginals]
    assert sorted(tuple(tag for _, tag in each.tagged) for each in taggings) == sorted(
        product(*allowed)
    )
    assert taggings[0].tagged == tagger.tag(words)
    assert tagger.log_likelihood(words) == pytest.approx(total, rel=1e-12)
    assert tagger.smooth(words) == pytest.approx(marginals, abs=1e-12)
    assert tagger.tag_with_confidence(words) == [
        (word, tag, pytest.approx(row[tagger.tags.index(tag)]))
        for (word, tag), row in zip(tagger.tag(words), marginals, strict=True)
    ]


def test_empty_sentences(tagger):
    assert tagger.tag([]) == tagger.tag_with_confidence([]) == tagger.tag_sents([]) == []
    assert tagger.tag_sents([[], ["the"], []]) == [[], [("the", "DET")], []]
    assert tagger.best_taggings([], 3) == []
    assert tagger.log_likelihood([]) == -np.inf


def test_strange_words_get_a_tag(tagger):
    words = ["", " ", "\0", "\ud800", "İ", "😀", "مرحبا", "x" * 100_000]
    assert [word for word, tag in tagger.tag(words) if tag in tagger.tags] == words


def test_a_sentence_of_ten_thousand_words(tagger, sentences):
    pairs = sentences[0][:5] * 2_000
    result = tagger.tag_with_confidence([word for word, _ in pairs])
    assert [(word, tag) for word, tag, _ in result] == pairs
    assert min(confidence for *_, confidence in result) > 0.5


def test_cutting_a_long_sentence_into_parts_changes_nothing(tagger, sentences, monkeypatch):
    words = [word for sentence in sentences for word, _ in sentence] + ["Zorp", ".", "."]
    results = []
    for length in [len(words), 7, 1]:
        monkeypatch.setattr("hmmx.tagging.tagger._WORDS_PER_PART", length)
        assert (len(tagger._parts(words)) > 3) == (length < len(words))
        results.append([tagger.log_likelihood(words), *tagger.smooth(words).flat])
    assert results[1:] == [pytest.approx(results[0], abs=1e-10)] * 2


def test_a_text_without_rare_words_still_tags_new_ones():
    assert tags_of(Tagger.train([pairs_of("a/X")] * 50), "b A") == "X X"


def test_any_iterables_will_do(tagger, sentences):
    other = Tagger.train(np.array(each).tolist() for each in [[], *sentences])
    words = ["They", "can", "fish"]
    assert other.tag_sents(iter([iter(words), np.array(words)])) == [tagger.tag(words)] * 2


def test_pickling_keeps_the_numbers(tagger):
    words = ["They", "glimmed"]
    assert pickle.loads(pickle.dumps(tagger)).log_likelihood(words) == tagger.log_likelihood(words)


def test_evaluation(tagger):
    result = tagger.evaluate([pairs_of("The/DET zorp/ADJ glimmed/VERB ./END")])
    assert (result.n_words, result.accuracy) == (4, 0.5)
    assert (result.n_unknown, result.unknown_accuracy) == (2, 0.5)
    assert result.confusions == Counter([("ADJ", "NOUN"), ("END", "PUNCT")])
    assert tagger.evaluate([pairs_of("The/DET")]).unknown_accuracy is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.tag("the fish"), r"Sentence 0 is 'the fish'.*split"),
        (lambda t: t.tag_sents(["the", "fish"]), "Sentence 0 is 'the'"),
        (lambda t: t.tag_sents(None), "The sentences are None"),
        (lambda t: t.tag_sents([["a"], [], ["b", None]]), "Item 1 of sentence 2 is None"),
        (lambda t: t.best_taggings(["a"], 0), "n is 0"),
        (lambda t: t.best_taggings(["a"] * 500, 10**12), "Lower n"),
        (lambda t: t.train([[]]), "no tagged words"),
        (lambda t: t.train([("an", "DT")]), "Item 0 of sentence 0 is 'an'"),
        (lambda t: t.train([[("a", "X"), ("b", None)]]), r"Item 1 of sentence 0 is \('b', None\)"),
        (lambda t: t.train([[("a", "X", "Y")]]), "pairs"),
        (lambda t: t.train([[("a", "X")]], "xps"), "Did you mean 'xpos'"),
        (lambda t: t.train([[("a", str(i)) for i in range(limits.MAX_TAGS + 1)]]), "the limit"),
    ],
)
def test_bad_input_is_named(tagger, call, message):
    with pytest.raises(HMMError, match=message):
        call(tagger)


def test_accuracy_on_english(shared):
    train, dev = (read_tagged(shared / f"data/en_ewt-ud-{x}.conllu.gz") for x in ["train", "dev"])
    assert Tagger.train(train).evaluate(dev).accuracy > 0.949
    assert Tagger.train(train[::10]).evaluate(dev).accuracy > 0.917
