import json
from pathlib import Path

import numpy as np
import pytest

import hmmx
from hmmx.io.readers import records

UMBRELLAS = ("umbrella.toml", "--sequence", "umbrella umbrella none umbrella umbrella")


def column(rows, name):
    return [row[name] for row in rows]


def test_the_best_path(command):
    assert command("decode", "boxes.toml", "-s", "red white red").splitlines() == [
        "sequence,index,observation,state",
        "1,0,red,3",
        "1,1,white,3",
        "1,2,red,3",
    ]


@pytest.mark.parametrize(
    ("method", "expected"),
    [("viterbi", [0.8673, 0.8204, 0.3075]), ("filter", [0.8182, 0.8834, 0.1907])],
)
def test_posteriors(command, method, expected):
    rows = command.rows("decode", *UMBRELLAS, "--show", "posteriors", "--method", method)
    assert list(map(float, column(rows, "P(rain)")))[:3] == pytest.approx(expected, abs=1e-4)
    assert column(rows, "state") == ["rain", "rain", "dry", "rain", "rain"]


def test_a_genome_gives_bed(command, shared):
    lines = command("decode", "gc-content.toml", shared / "data/lambda.fa").splitlines()
    _, starts, ends, _ = zip(*(line.split("\t") for line in lines), strict=True)
    switches = ["176", "22499", "31224", "33186", "38365", "46493"]
    assert (list(starts), list(ends)) == (["0", *switches], [*switches, "48502"])


def test_segments_stop_at_each_record(command):
    bed = command("decode", "gc-content.toml", "-", input=">a\nAT\n>none\n>b x\nTTN\n")
    assert bed == "a\t0\t2\tAT-rich\nb\t0\t3\tAT-rich\n"


@pytest.mark.parametrize("batch_steps", [1, 100])
def test_rows_keep_their_order_ids_and_times(command, monkeypatch, batch_steps):
    monkeypatch.setattr(records, "BATCH_STEPS", batch_steps)
    table = "site,date,n\n07,2020-01,9\nb,2020-01,31\n07,2020-02,\nb,2020-02,8\nc,2020-01,40\n"
    assert command("decode", "counts.json", "-", "--by", "site", input=table).splitlines() == [
        "index,site,date,n,state",
        "0,07,2020-01,9,calm",
        "0,b,2020-01,31,wild",
        "1,07,2020-02,,calm",
        "1,b,2020-02,8,calm",
        "0,c,2020-01,40,wild",
    ]


def test_segments_of_a_table_carry_its_times(command):
    table = "year,state\n1900,9\n1901,11\n1902,35\n"
    output = command("decode", "counts.json", "-", "--show", "segments", "-f", "json", input=table)
    assert json.loads(output)[0] == {
        "sequence": "stdin",
        "first_year": "1900",
        "last_year": "1901",
        "start": 0,
        "end": 2,
        "state": "calm",
    }
    assert command.rows("decode", "counts.json", "-", input=table)[0]["input_state"] == "9"


def test_names_stay_text_in_a_spreadsheet(command):
    names = ["=1+1", "@A1", "-a", "+", "-1", 'a,"b"', "a;=b"]
    size = len(names)
    emissions = hmmx.Categorical(np.eye(size))
    hmmx.save(hmmx.HMM([1 / size] * size, [[1 / size] * size] * size, emissions, names), "m.json")
    table = "id,x\n" + "".join(f"=cmd(),{n}\n" for n in range(size))
    rows = command.rows("decode", "m.json", "-", input=table)
    assert column(rows, "state") == ["'=1+1", "'@A1", "'-a", "+", "-1", 'a,"b"', "a;=b"]
    assert set(column(rows, "id")) == {"'=cmd()"}
    found = json.loads(command("decode", "m.json", "-", "-f", "json", input=table))
    assert column(found, "state") == names


def test_impossible_data_is_an_error_that_spares_the_output(command):
    hmmx.save(hmmx.HMM([1], [[1]], hmmx.Categorical([[1, 0]], symbols="AC")), "strict.json")
    Path("out.bed").write_text("old")
    message = command.error("decode", "strict.json", "-", "-o", "out.bed", input=">a\nA\n>b\nAAC\n")
    assert "index 2 of sequence 'b' has probability 0" in message
    assert Path("out.bed").read_text() == "old"


def test_leading_columns_are_kept_under_the_first_spelling(command):
    Path("a.csv").write_text("Tier,Jahr,n\nelk,1900,9\n")
    Path("b.csv").write_text("TIER,JAHR,N\nfox,1901,31\n")
    rows = command.rows("decode", "counts.json", "a.csv", "b.csv", "--by", "tier", "-c", "n")
    assert [(row["Tier"], row["Jahr"], row["state"]) for row in rows] == [
        ("elk", "1900", "calm"),
        ("fox", "1901", "wild"),
    ]
