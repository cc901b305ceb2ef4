"""Tagger files, and the files of sentences that the commands read and write."""

import gzip
import json

import conllu
import numpy as np
import pytest
from typer.testing import CliRunner

from hmmx import limits
from hmmx.cli import app
from hmmx.errors import HMMError
from hmmx.tagging import Tagger, read_tagged

CONLLU = """\
# a plain comment
# text = They can't fish.
1 They they PRON PRP Case=Nom|Number=Plur 4 nsubj 4:nsubj _
2-3 can't _ _ _ _ _ _ _ _
2 ca can AUX MD _ 4 aux _ _
3 n't not PART RB _ 4 advmod _ _
3.1 go go VERB VB _ _ _ 4:conj CopyOf=4
4 fish fish VERB VB VerbForm=Inf 0 root _ SpaceAfter=No
5 . . PUNCT . _ 4 punct _ _

1 # # SYM NFP _ 0 root _ _
2 _ _ PUNCT NFP _ 1 punct _ _

"""
CONLLU = "".join(x if x[0] == "#" else x.replace(" ", "\t") for x in CONLLU.splitlines(True))
PAIRS = [
    [("They", "PRON"), ("ca", "AUX"), ("n't", "PART"), ("fish", "VERB"), (".", "PUNCT")],
    [("#", "SYM"), ("_", "PUNCT")],
]


def run(*arguments, input=None):
    return CliRunner().invoke(app, ["tagger", *map(str, arguments)], input=input)


@pytest.fixture
def stored(fixtures):
    return fixtures / "tagger-format-1.json"


def test_a_format_1_file_opens(stored):
    tagger = Tagger.load(stored)
    assert tagger.column == "upos"
    assert tagger.tag(["The", "fish", "glimmed", "."]) == [
        ("The", "DET"),
        ("fish", "NOUN"),
        ("glimmed", "VERB"),
        (".", "PUNCT"),
    ]


@pytest.mark.parametrize("name", ["tagger.json", "tagger.json.gz"])
def test_saving_keeps_every_bit(sentences, tmp_path, name):
    tagger = Tagger.train([list(map(tuple, np.array(each))) for each in sentences], "xpos")
    tagger.save(tmp_path / name)
    loaded, words = Tagger.load(tmp_path / name), ["The", "café", "Glimmed", "3"]
    assert loaded.best_taggings(words, 9) == tagger.best_taggings(words, 9)
    assert (loaded.tags, loaded.column) == (tagger.tags, "xpos")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2, "tags": 0}, "has format 2"),
        ({"kind": "model"}, "not a tagger file"),
        ({"lexicon": []}, "lexicon"),
        ({"lexicon": [[0, 0, -1]]}, "lexicon"),
        ({"words": ["one"]}, "do not match"),
        ({"tags": ["ONE"]}, "do not match"),
        ({"own_words": []}, "do not match"),
        ({"own_words": ["the", ".", "unseen"]}, "do not match"),
        ({"trigrams": [[0, 0, 99, 0, 0, 1]]}, "do not match"),
    ],
)
def test_a_damaged_tagger_file_is_refused(stored, tmp_path, change, message):
    path = tmp_path / "tagger.json"
    path.write_text(json.dumps(json.loads(stored.read_bytes()) | change))
    with pytest.raises(HMMError, match=message):
        Tagger.load(path)


def test_a_tagger_file_past_the_limit_is_refused(stored, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TAGGER_FILE_SIZE", 100)
    with pytest.raises(HMMError, match="over 100 characters"):
        Tagger.load(stored)


@pytest.mark.parametrize(
    "content",
    [
        CONLLU.encode(),
        gzip.compress(CONLLU.encode()),
        CONLLU.replace("\n", "\r\n").encode("utf-8-sig"),
        CONLLU.rstrip().encode(),
        ("\n" + CONLLU.replace("\n\n", "\n\t\t\n\n")).encode(),
    ],
    ids=["plain", "gzip", "windows", "no final newline", "spare blank lines"],
)
def test_conllu_is_read_under_any_name(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    assert read_tagged(tmp_path / "data") == PAIRS


def test_a_word_may_hold_a_slash(tmp_path):
    (tmp_path / "data").write_text("#1/X  1/2/NUM\t//SYM\n\n")
    assert read_tagged(tmp_path / "data") == [[("#1", "X"), ("1/2", "NUM"), ("/", "SYM")]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", CONLLU.replace("\tnot\t", "\t"), "line 6: .* this line has 9"),
        ("a.txt", CONLLU.replace("\t", " ").replace("4:nsubj", "_"), "line 3: .* this line has 1"),
        ("a.conllu", CONLLU.replace("2-3", "2_3"), "line 4: '2_3' is not a valid ID"),
        ("a.conllu", CONLLU.replace("\n\n", "\n"), "line 10: the ID is '1', not 6"),
        ("a.conllu", CONLLU.replace("SYM", "_"), "line 11: '#' has no UPOS"),
        ("a.txt", "a/X\n\nb/X c\n", "line 3: 'c' has no tag"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(HMMError, match=f"{name}, {message}"):
        read_tagged(tmp_path / name)


@pytest.mark.parametrize(
    ("column", "places"), [("upos", [3]), ("xpos", [4]), ("upos+feats", [3, 5])]
)
def test_tagging_fills_its_columns_and_touches_nothing_else(tmp_path, column, places):
    rows = [line.split("\t") for line in CONLLU.split("\n")]
    for row in rows:
        for place in places if row[0].isdigit() else []:
            row[place] = "_"
    tagger, output = tmp_path / "tagger.json", tmp_path / "tagged.conllu.gz"
    assert run("train", "-", "-o", tagger, "--column", column, input=CONLLU * 3).exit_code == 0
    assert (
        run("tag", tagger, "-", "-o", output, input="\n".join(map("\t".join, rows))).exit_code == 0
    )
    assert gzip.decompress(output.read_bytes()).decode() == CONLLU


def test_text_keeps_its_lines(stored):
    result = run("tag", stored, "-", input="They can fish\n\nthe  can\n")
    assert result.stdout == "They/PRON can/AUX fish/VERB\n\nthe/DET can/NOUN\n"


def test_confidences_in_text_and_conllu(stored):
    expected = Tagger.load(stored).tag_with_confidence([word for word, _ in PAIRS[0]])
    text = run("tag", stored, "-", "--confidence", input="They ca n't fish .").stdout
    assert text.split() == [f"{word}/{tag}/{value:.3f}" for word, tag, value in expected]

    once = run("tag", stored, "-", "--confidence", input=CONLLU).stdout
    fish = conllu.parse(once)[0].filter(form="fish")[0]
    assert fish["misc"] == {"SpaceAfter": "No", "TagConfidence": f"{expected[3][2]:.3f}"}
    assert run("tag", stored, "-", "--confidence", input=once).stdout == once


def test_evaluate(stored):
    text = "The/DET zorp/ADJ glimmed/VERB ./PUNCT"
    lines = run("evaluate", stored, "-", input=text).stdout.splitlines()
    assert lines[:2] == ["Accuracy: 75.00% of 4 words", "Unknown words: 50.00% of 2"]
    assert lines[-1].split() == ["ADJ", "NOUN", "1"]
    assert json.loads(run("evaluate", stored, "-", "--format", "json", input=text).stdout) == {
        "n_words": 4,
        "accuracy": 0.75,
        "n_unknown": 2,
        "unknown_accuracy": 0.5,
        "confusions": [{"right": "ADJ", "tagged": "NOUN", "count": 1}],
    }


def test_a_failed_command_loses_nothing(stored, tmp_path):
    path = tmp_path / "precious.conllu"
    path.write_text(CONLLU)
    for arguments, text, message in [
        (["tag", stored, "-"], CONLLU + "oops\n", "standard input, line 14"),
        (["tag", "-", stored], CONLLU, "not a tagger file"),
        (["tag", stored, path], "", "also an input"),
        (["train", path], "", "also an input"),
        (["train", "-"], "", "no tagged words in standard input"),
    ]:
        result = run(*arguments, "-o", path, input=text)
        assert (result.exit_code, path.read_text()) == (1, CONLLU)
        assert message in result.stderr


def test_conllu_plus_goes_by_its_own_columns(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text("# global.columns = FORM XPOS UPOS\nhus\tNN|UTR|_\tNOUN\n#\tMID\tSYM\n")
    assert read_tagged(path) == [[("hus", "NOUN"), ("#", "SYM")]]
    assert read_tagged(path, "xpos")[0][0] == ("hus", "NN|UTR|_")
    with pytest.raises(HMMError, match="has no FEATS"):
        read_tagged(path, "upos+feats")
