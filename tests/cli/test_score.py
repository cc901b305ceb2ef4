import gzip
import json
import math
from pathlib import Path

import numpy as np
import pytest

import hmmx
from hmmx.io.readers import records


def scores(command, *arguments, input=None):
    return json.loads(command("score", *arguments, "--format", "json", input=input))


@pytest.mark.parametrize("method", ["auto", "forward", "backward"])
def test_the_first_example(command, method):
    Path("mine.toml").write_text(command("example", "boxes"))
    output = command("score", "mine.toml", "--sequence", "red white red", "--method", method)
    assert output.split()[-3:] == ["3", "-2.03854531", "0.130218"]


def test_genomes(command, shared):
    files = [shared / "data/diphtheriae.fna.gz", shared / "data/lambda.fa"]
    _, first, second = command("score", shared / "cases/gc_content.json", *files).splitlines()
    assert first.split()[:3] == ["NZ_LN831026.1", "2463666", "-3415208.557"]
    assert second.split()[2] == "-66686.55294"
    assert second.split()[3].startswith("2.50")
    assert second.split()[3].endswith("e-28962")


def test_earthquakes_from_a_gzipped_pipe(command, shared):
    piped = gzip.compress((shared / "data/earthquakes.csv").read_bytes())
    expected = {"sequence": "stdin", "length": 107, "log_likelihood": pytest.approx(-413.27542)}
    assert scores(command, "counts.json", "-", input=piped) == [expected]


def test_json_stays_valid(command):
    hmmx.save(hmmx.HMM([1], [[1]], hmmx.Categorical([[1, 0]], symbols="AC")), "strict.json")
    fasta = '>"a\\\x01é\nAA\n>b\nAC\n'
    found = scores(command, "strict.json", "-", input=fasta)
    assert [(each["sequence"], each["log_likelihood"]) for each in found] == [
        ('"a\\\x01é', 0),
        ("b", None),
    ]
    assert command.rows("score", "strict.json", "-", input=fasta)[1]["log_likelihood"] == "-inf"
    Path("good.fa").write_text(">a\nA\n")
    cut_short = command.run("score", "strict.json", "good.fa", "absent.fa", "-f", "json")
    assert (cut_short.exit_code, len(json.loads(cut_short.stdout))) == (1, 1)


@pytest.mark.parametrize("end", [None, [0.1, 0.2]])
def test_long_columns_are_streamed_to_the_same_result(command, monkeypatch, end):
    monkeypatch.setattr(records, "BATCH_STEPS", 16)
    moves = np.array([[0.7, 0.3], [0.4, 0.6]]) * (1 - np.array(end or [0, 0]))[:, None]
    table = [[0.9, 0.1, 0], [0.3, 0.7, 0]]
    model = hmmx.HMM([0.5, 0.5], moves, hmmx.Categorical(table, symbols="abc"), end=end)
    hmmx.save(model, "model.json")
    texts = {"long": "abbab" * 20, "short": "ab", "never": "ab" * 9 + "c" * 30, "last": "ba" * 16}
    rows = [f"{name},{letter}\n" for name, text in texts.items() for letter in text]
    found = command.rows("score", "model.json", "-", "--by", "id", input="id,x\n" + "".join(rows))
    assert [
        (row["sequence"], int(row["length"]), float(row["log_likelihood"])) for row in found
    ] == [
        (name, len(text), pytest.approx(model.log_likelihood(text, "backward"), rel=1e-12))
        for name, text in texts.items()
    ]


def test_each_line_is_scored(command):
    found = scores(command, "weather.toml", "-", input="Play Study\n\nstudy, play\n")
    assert [each["sequence"] for each in found] == ["1", "3"]
    assert [math.exp(each["log_likelihood"]) for each in found] == pytest.approx([0.107, 0.1032])


def test_the_output_name_chooses_the_format(command):
    assert command("score", "boxes.toml", "-s", "red", "-o", "out.json.gz") == ""
    (found,) = json.loads(gzip.decompress(Path("out.json.gz").read_bytes()))
    assert found["log_likelihood"] == pytest.approx(math.log(0.54))
