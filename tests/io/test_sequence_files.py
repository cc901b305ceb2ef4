"""FASTA, text with one sequence a line, and typed sequences."""

import bz2
import gzip
import lzma

import numpy as np
import pytest

import hmmx
from hmmx.io.readers import records
from hmmx.io.readers.data import parse_sequence, read_batches, read_data


def uniform(symbols, **options):
    row = [1 / len(symbols)] * len(symbols)
    return hmmx.HMM([1], [[1]], hmmx.Categorical([row], symbols=symbols, **options))


DNA = uniform("ACGT")
BOXES = hmmx.example("boxes")
COUNTS = hmmx.HMM([1], [[1]], hmmx.Poisson([1]))


def steps(data):
    (column,) = data.columns.values()
    parts = np.split(column, data.lengths.cumsum()[:-1])
    return [[None if step != step else step for step in part.tolist()] for part in parts]


@pytest.mark.parametrize(
    "content",
    [
        b">one first\nACG\nT\n>empty\n>two\nGNRA\n",
        b"\xef\xbb\xbf\r\n>one caf\xc3\xa9\r\nac g \r\n\r\nt\r\n>empty\r\n> two\r\ngnra",
        b"; by hand\n>one\nAC\n;a cat\nGT\n >empty\n>two\nGNRA\n",
        b"@one x\nACGT\n+\n@III\n@empty\n\n+\n\n@two\ngnra\n+two\n>>>>\n",
        gzip.compress(b">one\nACGT\n>empty\n") + gzip.compress(b">two\nGNRA\n"),
    ],
)
@pytest.mark.parametrize("model", [DNA, None])
def test_fasta_and_fastq(saved, content, model):
    data = read_data([saved(content, "genome")], model=model)
    assert data.names == ["one", "empty", "two"]
    assert steps(data) == [list("ACGT"), [], ["G", None, None, "A"]]


@pytest.mark.parametrize(
    ("symbols", "letters", "expected"),
    [
        ("ACGTN", "nRa", ["N", None, "A"]),
        ("ACGTacgt", "aAn", ["a", "A", None]),
        ("ACDEFGHIKLMNPQRSTVWY", "NRXB", ["N", "R", None, None]),
    ],
)
def test_declared_letters_are_never_ambiguity_codes(saved, symbols, letters, expected):
    assert steps(read_data([saved(f">x\n{letters}\n", "x.fa")], model=uniform(symbols))) == [
        expected
    ]


@pytest.mark.parametrize(
    ("content", "model", "message"),
    [
        (">a\nAC\n>b\nAC\nGE\n", DNA, "x.fa: record 'b', letter 4: unknown symbol 'E'"),
        ("ACGT\n", DNA, "x.fa: .*begins with a '>' line"),
        (">a\nAC\n", COUNTS, "holds letters, but the model takes numbers"),
        ("", DNA, "no observations"),
    ],
)
def test_bad_fasta(saved, content, model, message):
    with pytest.raises(hmmx.HMMError, match=message):
        read_data([saved(content, "x.fa")], model=model)


def test_a_record_may_span_chunks(saved, monkeypatch):
    monkeypatch.setattr("hmmx.io.readers.fasta.CHUNK", 3)
    data = read_data([saved(">a\nAC\nGT\nA\n>b\n>c\nTTTTTT\nG", "x.fa")], model=DNA)
    assert steps(data) == [list("ACGTA"), [], list("TTTTTTG")]


def test_bgzip_cut_between_blocks_is_refused(saved):
    def block(content):
        deflated = gzip.compress(content)[10:]
        size = (len(deflated) + 17).to_bytes(2, "little")
        return bytes.fromhex("1f8b08040000000000ff060042430200") + size + deflated

    assert read_data([saved(block(b">a\nAC\n") + block(b""), "x.fa.gz")]).names == ["a"]
    with pytest.raises(hmmx.HMMError, match="cut short"):
        read_data([saved(block(b">a\nAC\n"), "x.fa.gz")])


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_every_stream_of_an_archive_must_be_whole(saved, compress):
    first, second = compress(b">a\n" + b"AC" * 50_000 + b"\n"), compress(b">b\nGT\n")
    whole = saved(first + bytes(4) + second + bytes(20_000), "x.fa")
    assert read_data([whole]).lengths.tolist() == [100_000, 2]
    for damaged in b"?" + second[1:], second[:12] + b"????" + second[16:], second[:-5]:
        with pytest.raises(hmmx.HMMError, match="damaged or cut short"):
            read_data([saved(first + damaged, "x.fa")])


def test_short_records_are_batched(saved, monkeypatch):
    monkeypatch.setattr(records, "BATCH_STEPS", 10)
    batches = read_batches([saved(">r\nACGT\n" * 7, "x.fa")], model=DNA)
    assert [len(batch.sequences) for batch in batches] == [3, 3, 1]


@pytest.mark.parametrize(
    ("text", "model", "expected"),
    [
        ("red white\n\nWhite, RED ,red\nred\n", BOXES, ["red white", "white red red", "red"]),
        ("red,white\nred,red\nwhite,red\n", BOXES, ["red white", "red red", "white red"]),
        ("red;white\r\nred\twhite\r\n", BOXES, ["red white", "red white"]),
        ("red\nwhite\nred\n", BOXES, ["red white red"]),
        ("red white\nred\nwhite\n", BOXES, ["red white", "red", "white"]),
        ("ACG\nT\nA\n", DNA, ["A C G", "T", "A"]),
        ("AC\n\n" * 6, DNA, ["A C"] * 6),
        ("ACG\ntt\n", DNA, ["A C G", "T T"]),
        ("3151\n66\n", hmmx.example("casino"), ["3 1 5 1", "6 6"]),
        ("3 1\n6 6\n2 2\n", hmmx.example("casino"), ["3 1", "6 6", "2 2"]),
        ("a b\nb a\nab\n", uniform(["a", "b", " "]), [["a", " ", "b"], ["b", " ", "a"], "a b"]),
        ("13 14 NA\n8,9\n", COUNTS, [[13, 14, None], [8, 9]]),
        ("13\n14\n", COUNTS, [[13, 14]]),
        ("red blue\n", uniform(["red", "white"], unknown="missing"), [["red", None]]),
    ],
)
def test_lines(saved, text, model, expected):
    expected = [each.split() if isinstance(each, str) else each for each in expected]
    assert steps(read_data([saved(text, "x.txt")], model=model)) == expected


def test_rows_of_numbers_are_lines_only_when_asked(saved):
    path = saved("1900,13\n1901,14\n1902,8\n", "x.txt")
    with pytest.raises(hmmx.HMMError, match="--column; or pass --lines"):
        read_data([path], model=COUNTS)
    assert steps(read_data([path], model=COUNTS, lines=True))[2] == [1902, 8]


@pytest.mark.parametrize(
    ("text", "model", "message"),
    [
        (
            "red whiet\nred white\nred red\n",
            BOXES,
            "line 1, step 2: .*'whiet'. Did you mean 'white'",
        ),
        ("rde whiet\nred white\nred red\n", BOXES, "line 1|its columns are 'rde'"),
        ("1 2\n\n3 x 4\n", COUNTS, "line 3, step 2: 'x' is not a finite number"),
        ("1,5\n2,25\n3,5\n4\n", COUNTS, "--lines .* --decimal ,"),
        ("1900 3\n1901 5\n1902 4\n1903\n", COUNTS, "most of its lines have 2 cells.*--lines"),
        ("1 x 2\n3 4 5\n3 4 5\n", COUNTS, "line 1"),
    ],
)
def test_bad_lines(saved, text, model, message):
    with pytest.raises(hmmx.HMMError, match=message):
        read_data([saved(text, "x.txt")], model=model)


def test_typed_sequences():
    assert steps(parse_sequence("", BOXES)) == [[]]
    assert steps(parse_sequence("red,,white", BOXES)) == [["red", None, "white"]]
    planar = hmmx.HMM([1], [[1]], hmmx.Gaussian([[0, 0]], [[1, 1]]))
    for text in ("1,2 3,4", "1 2; 3 4"):
        assert parse_sequence(text, planar).sequences.values.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(hmmx.HMMError, match="step 2 has 1 of the 2 values"):
        parse_sequence("1,2 3", planar)


def test_files_of_different_kinds_join(saved):
    data = read_data([saved(">a\nAC\n", "x.fa"), saved("base\nt\ng\n")], model=DNA)
    assert (data.names, steps(data)) == (["a", "data"], [["A", "C"], ["T", "G"]])
