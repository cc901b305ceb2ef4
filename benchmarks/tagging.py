"""Compare the tagger with NLTK's TnT on a treebank: accuracy, training time and tagging time.

    python benchmarks/tagging.py TRAIN.conllu TEST.conllu [--column xpos] [--words 20000]

Each round trains a new tagger and tags the test text once, so no tagger has seen that text.
"""

import argparse
import gc
import math
import statistics
import time

from nltk.tag.tnt import TnT

from hmmx.tagging import Tagger, read_tagged


def train_tnt(sentences):
    tagger = TnT(C=True)
    tagger.train(sentences)
    return tagger


def timed(function, argument):
    gc.collect()
    began = time.perf_counter()
    result = function(argument)
    return result, time.perf_counter() - began


def one_round(train, training, texts):
    tagger, training_time = timed(train, training)
    tagged, tagging_time = timed(tagger.tag_sents, texts)
    return tagged, training_time, tagging_time


def accuracies(tagged, test, known):
    """The percentage of all words, and of unknown words, that have the right tag."""
    marks = [
        (word, tag == right)
        for given, sentence in zip(tagged, test, strict=True)
        for (word, tag), (_, right) in zip(given, sentence, strict=True)
    ]
    unknown = [mark for word, mark in marks if word not in known] or [math.nan]
    return 100 * statistics.fmean(mark for _, mark in marks), 100 * statistics.fmean(unknown)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--column", default="upos", choices=["upos", "xpos", "upos+feats"])
    parser.add_argument(
        "--words", type=int, help="train on about so many, in evenly spaced sentences"
    )
    parser.add_argument("--rounds", type=int, default=5, help="times are the median of so many")
    options = parser.parse_args()

    training, test = (read_tagged(path, options.column) for path in (options.train, options.test))
    if options.words:
        training = training[:: max(round(sum(map(len, training)) / options.words), 1)]
    texts = [[word for word, _ in sentence] for sentence in test]
    known = {word for sentence in training for word, _ in sentence}
    tags = {tag for sentence in training for _, tag in sentence}
    print(f"{sum(map(len, training)):,} words of training text, with {len(tags):,} tags")

    _, *first_use = one_round(Tagger.train, training[:1], texts[:1])
    print(f"Loading or compiling the kernels, once a process: {sum(first_use):.2f} s\n")

    contestants = {"hmmx": Tagger.train, "TnT": train_tnt}
    rounds = {name: [] for name in contestants}
    scores = {}
    for _ in range(options.rounds):
        for name, train in contestants.items():
            tagged, *seconds = one_round(train, training, texts)
            scores[name] = accuracies(tagged, test, known)
            rounds[name].append(seconds)

    print("       accuracy  unknown  training  tagging")
    medians = {}
    for name, seconds in rounds.items():
        medians[name] = [statistics.median(column) for column in zip(*seconds, strict=True)]
        print("{:6}{:8.2f}%{:8.1f}%{:8.3f} s{:7.3f} s".format(name, *scores[name], *medians[name]))
    ratios = [peer / ours for ours, peer in zip(*medians.values(), strict=True)]
    print("TnT's time over ours{:13.1f}×{:8.1f}×".format(*ratios))


if __name__ == "__main__":
    main()
