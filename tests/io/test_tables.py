"""Tables as people save them give the clean file's values, or a message with the cause."""

import errno
import gzip
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy import nan

import hmmx
from hmmx.io.readers import records
from hmmx.io.readers.data import read_batches, read_data
from hmmx.io.readers.typed_tables import read_cells

GAUSSIAN = hmmx.HMM([1], [[1]], hmmx.Gaussian([0], [1]))
PLANAR = hmmx.HMM([1], [[1]], hmmx.Gaussian([[0, 0]], [[1, 1]]))
CLEAN = "year,flow\n1900,1.5\n1901,2.25\n1902,-3\n"
VALUES = [1.5, 2.25, -3]


def values(path, model=GAUSSIAN, **options):
    (column,) = read_data([path], model=model, **options).columns.values()
    return column


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bars and decimal commas": "flow|year\n1,5|1900\n2,25|1901\n-3,0|1902\n",
    "quoted decimal commas": 'year,flow\n1900,"1,5"\n1901,"2,25"\n1902,-3\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "bare separators": CLEAN.replace("\n", "\n,\n"),
    "title": "River flow\n" + CLEAN,
    "padded title": "Flow,\n,\n" + CLEAN,
    "comments": "# gauge 7, left bank\n# cubic metres\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "capitals": CLEAN.upper(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "typeset minus": CLEAN.replace("-", "−"),
    "dates": "when,flow\n2020-01-01,1.5\n2020-01-02,2.25\n2020-01-03,-3\n",
    "R": '"","flow"\n"1",1.5\n"2",2.25\n"3",-3\n',
    "notes": 'year,flow,note\n1900,1.5,"wet,\nlate"\n1901,2.25,\n1902,-3,"a 5"" gauge"\n',
    "one column": "flow\n1.5\n2.25\n-3\n\n\n",
    "one column of decimal commas": "flow\n1,5\n2,25\n-3\n",
    "one column with a comment": "# At the bridge\nflow\n1.5\n# dry\n2.25\n-3\n",
    "prices": "year,flow\n1900,$1.5\n1901,$2.25\n1902,-$3\n",
    "NumPy": "# " + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "one column in a code fence": "```\nflow\n1,5\n2,25\n-3\n```\n",
    "Markdown": "| year | flow |\n|:---|---:|\n| 1900 | 1.5 |\n| 1901 | 2.25 |\n| 1902 | -3 |\n",
    "semicolons in notes": "year,flow,note\n1900,1.5,a;b\n1901,2.25,c;d\n1902,-3,e;f\n",
    "years in German": CLEAN.replace("year", "Jahr"),
    "time with a unit": "Time (s),flow\n0.1,1.5\n0.2,2.25\n0.3,-3\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_clean_values(saved, form):
    assert values(saved(FORMS[form]), columns=["flow"]).tolist() == VALUES
    assert values(saved(FORMS[form], "no suffix")).tolist() == VALUES


@pytest.mark.parametrize(
    "text",
    [
        "The river, 1900-1902\n\n" + CLEAN,
        "Rivers, worldwide\n" + CLEAN,
        "Flow at the bridge\nflow\n1.5\n2.25\n-3\n",
    ],
)
def test_a_title_with_the_shape_of_a_row_is_not_passed_over_unasked(saved, text):
    with pytest.raises(hmmx.HMMError, match="--skip 1"):
        values(saved(text))
    assert values(saved(text), skip=1).tolist() == VALUES
    assert values(saved(text), columns="flow").tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1.5\n2.25\n-3\n", {}, VALUES),
        ("t,x\n1,-999.0\n2,?\n3,4\n", {"missing": ["-999", "?"]}, [nan, nan, 4]),
        ("2020\n1\n", {"header": True}, [1]),
        ("x\n1\n\n2\n\n", {"empty_rows": "missing"}, [1, nan, 2, nan]),
        ("x\n1\n\n2\n\n", {"empty_rows": "skip"}, [1, 2]),
        ("t,x\n1,2\nTotal,2\n2,3\n3,4\n", {"totals": "skip"}, [2, 3, 4]),
        ("name,x\nShell,2\nTotal,2\n", {"totals": "keep"}, [2, 2]),
        ("t,x\ns,m\n1,2\n2,3\nSource: a survey\n", {"skip": "2-2,5-"}, [2, 3]),
        ("x\n2\n3\n9\n4\n7\n25\n", {}, [2, 3, 9, 4, 7, 25]),
        ("t,x\n1,2\n2,3\n3,9\n,14\n", {}, [2, 3, 9, 14]),
        ("x\n1,5\n2,25\n", {}, [1.5, 2.25]),
        ("1,5\n2,25\n", {"decimal": ","}, [1.5, 2.25]),
        ("1,5\n2,25\n", {"columns": ["2"]}, [5, 25]),
        ("Flow\n1900,1.5\n1901,2.25\n", {"columns": ["2"]}, [1.5, 2.25]),
        (",0\n0,1.5\n1,2.25\n", {}, [1.5, 2.25]),
        ("x\n1\n\n3\n4\n", {}, [1, nan, 3, 4]),
        ('x\n\n1\n""\n', {}, [nan, 1, nan]),
        ("NA\n1\n2\n", {}, [nan, 1, 2]),
        ("t,x\n1,NA\n2,n/a\n3,\n,\n4, NaN \n5,7\n", {}, [nan, nan, nan, nan, 7]),
        ("x\nTrue\nFalse\n", {}, [1, 0]),
        ('t,x\n1,"1,120.5"\n2,963\n', {"decimal": "."}, [1120.5, 963]),
        ("t;x\n1;1.120\n2;963,5\n", {"decimal": ","}, [1120, 963.5]),
        ('t,x\n1,"1,120.5"\n2,"2,000"\n', {}, [1120.5, 2000]),
        ("t;x\n1;2.000\n2;1.120,5\n", {}, [2000, 1120.5]),
        ("t,x\n-1,\nNA,\n 1,2\n2,3\n", {}, [nan, nan, 2, 3]),
        ("t;x\n1;1,120\n2;0,963\n", {}, [1.12, 0.963]),
        ("t,x\n1,1.120\n2,2.500\n", {}, [1.12, 2.5]),
        ("t,x\n1,101.325\n2,100\n", {}, [101.325, 100]),
        ("t;x\n1;1,250\n2;2,500\n", {}, [1.25, 2.5]),
        ("time\n1.5\n2.5\n", {}, [1.5, 2.5]),
        ("subject,time\n1,530\n1,610\n2,700\n2,480\n", {}, [530, 610, 700, 480]),
        ("1,2,3,4\n", {}, [1, 2, 3, 4]),
        ("```\n1\n2\n```\n", {}, [1, 2]),
        ("x\n1\n1\n1\n3\n", {}, [1, 1, 1, 3]),
        ("t,x\n" + "".join(f"{t},1\n" for t in range(9)) + "9,9\n", {}, [1] * 9 + [9]),
        ("Größe,流量\n1,2\n", {"columns": [unicodedata.normalize("NFD", "größe")]}, [1]),
        ("x,X\n1,2\n", {"columns": ["X"]}, [2]),
        ('t,"a\'); DROP TABLE cells; --""b"\n1,2\n', {}, [2]),
    ],
)
def test_reads(saved, text, options, expected):
    np.testing.assert_array_equal(values(saved(text), **options), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x\n1,2\n\n2,oops\n3,4\n", "line 4, column 'x': 'oops' is not a number"),
        ("Title\n\nt,x\n1,oops\n2,3\n3,4\n", "line 4, .*'oops'"),
        ("t,x\n?,?\n1,2\n2,3\n", "line 2, .*'?'"),
        ('x\n"two\nlines"\n1\n2\n', "line 2 opens a quotation mark"),
        ("x\noops\n1\n2\n", "line 2, .*'oops'"),
        ("id,x\na,oops\na,1\na,2\n", "line 2, .*'oops'"),
        ("t,x\n1,2\nt,x\n2,3\n3,4\n", "line 3 .*'t . x'"),
        ("1,oops\n2,3\n3,4\n", "line 1 has both words and values"),
        ("t,x\n1,2\n2,3\nTotal,5\n", "line 4 looks like a row of totals"),
        ("t,x\n1,2\n2,3\n3,9\nSuma,14\n", "line 5 looks like a row of totals"),
        ("x\n1\n\n2\n\n", "line 5 is blank.*--empty-rows"),
        ("t,x\n" + "1,5\n" * 300 + "300,1.5,,301,9.5\n", "line 302 has 5 cells"),
        ("t,x\n" + "1,5\n" * 300 + "2,2020_01\n", "line 302, .*'2020_01' is not a number"),
        ("year,x\n1900,1\n1901,2\n1902,2\n1903,2\n,7\n", "line 6 looks like a row of totals"),
        ("#DIV/0!\n1\n2\n", "line 1, .*is not a number"),
        ('t,x\n1,963\n2,"1,120"\n', "line 3, .*the mark in '1,120' could be"),
        ("t;x\n1;1.120\n2;963\n", "line 2, .*the mark in '1.120' could be"),
        ("x\n963\n1,120\n1,160\n", "line 3, .*the mark in '1,120' could be"),
        ("t;x\n" + "1;5\n" * 300 + "2;1.120\n", "line 302, .*the mark"),
        ("t;x\n1;1,5\n2;1.120\n", "line 3, .*thousands"),
        ('t,x\n1,1.5\n2,"1,120"\n', "line 3, .*thousands"),
        ("t,x\n1,2\n2,3\nSource: a survey,\n", "line 4 looks like .*a note"),
        ("month,x\nMay,2\nJune,3\nSpring total,5\nJuly,1\n", "line 4 looks like a row of totals"),
        ("year,x\n1900,1\n1901,2\n1902,6\nMittelwert,3\n", "line 5 looks like a row of totals"),
        ("group,time\n1,530\n1,610\n2,480\n2,700\n2,520\n", "its columns are"),
        ("Earthquakes\nmajor\n13\n14\n", "line 2, .*--skip 1"),
        ("1 2 3\n4 5 6\n", "line 1, .*--lines"),
        ("year\n1900\n1901\n", "its columns are 'year'"),
        ("t,x\n1,1 120\n", "line 2, .*thousands"),
        ("t,x\n1,1,120\n2,1,160\n", "line 2 has 3 cells where the table has 2"),
        ("t,x\n" + "1,5\n" * 300 + "2,1,1,1,1\n", "line 302 has 5 cells"),
        ("t,x\n1,2\n2,3\n3,4\nSource: a survey\n", "line 5 has 1 cell "),
        ('t,x,id\n1,2,a\n2,3,"b\n3,4,c\n4,5,d\n', "quotation mark"),
        ('x\n1\n"2\n3\n4\n', "line 3 .*quotation"),
        ("Title\n\nt,x\n" + '"1",5\n' * 300 + "2,1,1,1,1\n", "line 304 has 5 cells"),
        ("t,x\n1,2\n2,inf\n", "line 3: inf is not finite"),
        ("1,5\n2,25\n", "2 columns with no header.*--decimal ,"),
        ("1900,13\n1901,14\n1902,8\n1903\n", "2 columns with no header"),
        ("a,b\n1,2\n", "its columns are 'a', 'b'. Choose with --column"),
        ("x\r\r\n1\r\r\n2\r\r\n3\r\r\n4\r\r\n", "every other line is blank"),
        ("0\n" + "1.5\n" * 6, "line 1 could be data, or the numbers of the columns"),
        ("t,x\n", "no observations"),
        ("", "no observations"),
        ("t,é\n1,2\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (b"PAR1 and no more", "Parquet|magic"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged or cut short"),
        (gzip.compress(CLEAN.encode())[:10] + b"\xff" * 40, "damaged or cut short"),
    ],
)
def test_refuses_naming_the_file_and_cause(saved, text, message):
    with pytest.raises(hmmx.HMMError, match=rf"data\.csv.*(?:{message})"):
        values(saved(text))


def test_column_names_are_checked(saved):
    with pytest.raises(hmmx.HMMError, match=r"no column 'flw'\. Did you mean 'flow'"):
        values(saved(CLEAN), columns=["flw"])
    with pytest.raises(hmmx.HMMError, match="any of columns 1 and 2"):
        values(saved("ab,AB\n1,2\n"), columns=["Ab"])


def test_several_columns_come_in_the_order_asked(saved):
    path = saved("t,a,b\n1,1,2\n2,,4\n")
    read = read_data([path], model=PLANAR, columns=["b", "a"]).sequences.values
    np.testing.assert_array_equal(read, [[2, 1], [4, nan]])
    spaced = saved("  1.0   2.0\n 3.0  4.0\n", "savetxt.txt")
    assert read_data([spaced], model=PLANAR).sequences.values.tolist() == [[1, 2], [3, 4]]


def test_a_doubtful_mark_goes_by_the_other_columns(saved):
    path = saved("a\tb\n1,120\t0,5\n963\t1\n", "data.tsv")
    assert read_data([path], model=PLANAR).sequences.values.tolist() == [[1.12, 0.5], [963, 1]]


def test_files_must_agree_on_the_order_of_unnamed_columns(saved):
    paths = [saved("a,b\n1,2\n", "one.csv"), saved("B,A\n4,3\n", "two.csv")]
    with pytest.raises(hmmx.HMMError, match=r"two\.csv: its columns come as b, a, but .*--column"):
        read_data(paths, model=PLANAR)
    read = read_data(paths, model=PLANAR, columns=["a", "b"]).sequences.values
    assert read.tolist() == [[1, 2], [3, 4]]


def test_columns_that_the_model_names_go_by_name(saved):
    paths = [saved("a,b\n1,2\n", "one.csv"), saved("B,A\n4,3\n", "two.csv")]
    scores = hmmx.HMM([1, 0], np.eye(2), hmmx.Precomputed(), ["a", "b"])
    assert read_data(paths, model=scores).sequences.values.tolist() == [(1, 2), (3, 4)]
    mixed = hmmx.HMM([1], [[1]], hmmx.Columns({"a": hmmx.Poisson([1]), "b": hmmx.Poisson([2])}))
    for columns in (["B", "A"], ["B", "a"]):
        read = read_data(paths, model=mixed, columns=columns).sequences.values
        assert read.tolist() == [(1, 2), (3, 4)]


@pytest.mark.parametrize("name", ["data.csv", "data.txt"])
@pytest.mark.parametrize(
    "text",
    [
        "Play,Study,Work\nWork,Play\n",
        "Play,Study,Work\n,,\nWork,Play,\n",
        "```\n# my week\nPlay Study Work\nWork Play\n```\n",
    ],
)
def test_rows_of_symbols_are_sequences(saved, text, name):
    data = read_data([saved(text, name)], model=hmmx.example("weather"))
    assert data.lengths.tolist() == [3, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Plya\nStudy\nWork\n", "line 1: 'Plya' could be the header, or a slip"),
        ("My week\nPlay Study\nWork Work\n", "line 1, step 1: unknown symbol 'My'"),
    ],
)
def test_a_stray_first_line_is_no_header(saved, text, message):
    with pytest.raises(hmmx.HMMError, match=message):
        values(saved(text, "data.txt"), hmmx.example("weather"))


@pytest.mark.parametrize("text", ["1,5; 2,5; 3,5\n", "963, 1,120, 1,160\n"])
def test_a_comma_within_a_number_parts_no_steps(saved, text):
    with pytest.raises(hmmx.HMMError, match="--decimal"):
        values(saved(text, "data.txt"))


@pytest.mark.parametrize("text", ["UP\nDOWN\nUP\nDOWN\n", "10\n12\n10\n", "acgt\nacc\n"])
def test_without_a_model_only_the_user_can_tell_words_from_sequences(saved, text):
    path = saved(text, "data.txt")
    with pytest.raises(hmmx.HMMError, match=r"--lines.*--no-header"):
        hmmx.read(path, symbolic=True)
    assert hmmx.read(path, symbolic=True, header=False).values.tolist() == text.split()
    sequences = hmmx.read(path, symbolic=True, lines=True)
    assert ["".join(part) for part in sequences] == text.split()


def test_without_a_model_each_symbol_has_one_spelling(saved):
    path = saved("t,x\n1,Work\n2,3.0\n3,work\n4,3\n5,é\n6,e\u0301\n")
    with pytest.raises(hmmx.HMMError, match=r"line 4: 'work' differs from 'Work'.*--case"):
        values(path, None, symbolic=True)
    for case, first in [("keep", "Work"), ("lower", "work")]:
        read = values(path, None, symbolic=True, case=case)
        assert read.tolist() == [first, "3", "work", "3", "é", "é"]


def test_symbols_match_loosely_but_a_declared_one_is_never_missing(saved):
    model = hmmx.HMM([1], [[1]], hmmx.Categorical([[0.25] * 4], symbols=["Été", "NA", "3", "雨"]))
    path = saved("day,seen\n1,ÉTÉ\n2,NA\n3,n/a\n4,3.0\n5, 雨 \n6,\n7,E\u0301te\u0301\n")
    assert values(path, model).tolist() == ["Été", "NA", None, "3", "雨", None, "Été"]


@pytest.mark.parametrize(
    ("example", "text", "columns", "expected"),
    [
        ("umbrella", "day,umbrella\n1,umbrella\n2,none\n", ["umbrella"], ["umbrella", "none"]),
        ("umbrella", "day,umbrella\n1,umbrella\n2,none\n", [], ["umbrella", "none"]),
        ("umbrella", "Umbrella\numbrella\nnone\n", ["umbrella"], ["umbrella", "none"]),
        ("gc-content", "t,base\n1,T\n2,A\n", [], ["T", "A"]),
    ],
)
def test_a_header_may_look_like_a_symbol(saved, example, text, columns, expected):
    assert values(saved(text), hmmx.example(example), columns=columns).tolist() == expected


def test_a_spelling_that_fits_two_symbols_is_refused(saved):
    model = hmmx.HMM([1], [[1]], hmmx.Categorical([[0.5, 0.5]], symbols=["ab", "AB"]))
    with pytest.raises(hmmx.HMMError, match="line 4: unknown symbol 'Ab'"):
        values(saved("x\nab\nAB\nAb\nab\nab\n"), model)


@pytest.mark.parametrize("other", ["Light rain", "light  rain", "\uff4cight rain"])
def test_without_a_model_near_spellings_are_asked_about(saved, other):
    path, options = (
        saved(f"sky\nlight rain\nsun\n{other}\n"),
        {"symbolic": True, "columns": ["sky"]},
    )
    with pytest.raises(hmmx.HMMError, match="only in letter case, width or spacing"):
        values(path, None, **options)
    assert len(set(values(path, None, case="lower", **options))) == 2
    assert values(path, None, case="keep", **options)[2] == other


def test_a_rare_first_symbol_is_not_lost_as_the_header(saved):
    text = "hail\n" + "sun\nrain\n" * 300 + "hail\n"
    with pytest.raises(hmmx.HMMError, match="line 1: 'hail' could be the header"):
        values(saved(text), None, symbolic=True)
    assert len(values(saved("sky\n" + text), None, symbolic=True, columns=["sky"])) == 602


def test_without_a_model_named_columns_hold_symbols(saved):
    path = saved("Diary\nsky,wind\nsun,1\nrain,2\nNA,3\nsun,4\n")
    data = read_data([path], columns=["sky", "wind"], symbolic=["sky"])
    assert data.sequences.values.tolist() == [("sun", 1), ("rain", 2), (None, 3), ("sun", 4)]
    rare = saved("sky\nsun\n\nfog\nrain\nrain\n")
    assert values(rare, None, symbolic=True).tolist() == ["sun", None, "fog", "rain", "rain"]
    titled = saved("My diary\nsky\n" + "sun\nrain\n" * 3)
    with pytest.raises(hmmx.HMMError, match="line 2: 'sky' could be the header"):
        values(titled, None, symbolic=True)
    assert len(values(titled, None, symbolic=True, columns=["sky"])) == 6
    headless = saved("sun\nrain\nsun\nrain\n")
    assert values(headless, None, symbolic=True).tolist() == ["sun", "rain"] * 2


@pytest.mark.parametrize("name", ["data.parquet", "renamed.bin", "a[1]*?'.parquet"])
def test_parquet(tmp_path, name):
    frame = pd.DataFrame({"ID": [7, 8, 7], "x": [1.5, None, 3], "word": ["1", "2", "oops"]})
    frame.to_parquet(tmp_path / name)
    data = read_data([tmp_path / name], model=GAUSSIAN, columns=["x"], by="id")
    assert data.names == ["7", "8"]
    np.testing.assert_array_equal(data.columns["x"], [1.5, 3, nan])
    with pytest.raises(hmmx.HMMError, match="row 3, column 'word': 'oops'"):
        values(tmp_path / name, columns=["word"])


def test_parquet_keeps_names_and_zones(tmp_path):
    when = pd.to_datetime(["2024-01-01 09:00", "2024-01-01 10:30"]).tz_localize("Asia/Tokyo")
    pd.DataFrame({"when": when, "v": [1, 2], "V": [3, 4]}).to_parquet(tmp_path / "a.parquet")
    data = read_data([tmp_path / "a.parquet"], columns=["V"], keep=True)
    assert data.columns["V"].tolist() == [3, 4]
    assert data.kept["when"].tolist() == ["2024-01-01 09:00:00+0900", "2024-01-01 10:30:00+0900"]


def test_read_brings_covariates_with_their_types(saved):
    path = saved(
        "id,day,n,heat,soil\na,30/1/2024,3,1.5,clay\nb,1/2/2024,4,,NA\na,31/1/2024,5,2,sand\n"
    )
    x = hmmx.read(path, columns="n", covariates=["day", "heat", "soil"], by="id")
    assert (x.ids, x.values["n"].tolist()) == (["a", "b"], [3, 5, 4])
    assert x.values["day"].astype("M8[D]").astype(str).tolist() == [
        "2024-01-30",
        "2024-01-31",
        "2024-02-01",
    ]
    np.testing.assert_array_equal(x.values["heat"], [1.5, 2, nan])
    assert x.values["soil"].tolist() == ["clay", "sand", None]
    with pytest.raises(hmmx.HMMError, match=r"line 2, column 'day': .* only one way"):
        hmmx.read(saved("day,n\n1/2/2024,1\n1/3/2024,5\n"), covariates="day")


def test_a_factor_may_look_like_numbers_and_has_one_spelling(saved):
    def levels(text, **options):
        return hmmx.read(saved(text), columns="n", covariates="z", **options).values["z"].tolist()

    assert levels("n,z\n1,<5\n2,5-9\n3,10+\n") == ["<5", "5-9", "10+"]
    with pytest.raises(hmmx.HMMError, match="--factor 'z'"):
        levels("n,z\n1,0\n2,1\n3,2+\n")
    assert levels("n,z\n1,0\n2,1\n3,2+\n", factors="z") == ["0", "1", "2+"]
    with pytest.raises(hmmx.HMMError, match=r"'<0\.5' is not a number"):
        levels("n,z\n1,<0.5\n2,<0.5\n3,1.2\n")
    with pytest.raises(hmmx.HMMError, match=r"line 3: 'wet' differs from 'Wet'.*--case"):
        levels("n,z\n1,Wet\n2,wet\n")
    assert levels("n,z\n1,Wet\n2,wet\n", case="lower") == ["wet", "wet"]


def test_a_first_row_without_its_value_is_no_header(saved):
    path = saved("sun,\nrain,3\nsun,4\n")
    with pytest.raises(hmmx.HMMError, match=r"line 1 could be the header.*--no-header"):
        values(path, None, columns="2")
    np.testing.assert_array_equal(values(path, None, columns="2", header=False), [nan, 3, 4])


def test_a_header_that_leaves_out_the_row_names(saved):
    path = saved('"n" "z"\n"1" 9 2\n"2" 8 3\n"3" 7 5\n', "written by R.txt")
    with pytest.raises(hmmx.HMMError, match="--skip 1 and give columns by number"):
        values(path, columns="n")
    assert values(path, columns="2", skip=1).tolist() == [9, 8, 7]


def test_read_needs_no_model(saved):
    fit = hmmx.fit(hmmx.read(saved(">a\nAAcgNT\n", "x.fa")), hmmx.Categorical, 1)
    assert fit.model.emissions.symbols == tuple("ACGT")
    assert fit.log_likelihood == pytest.approx(2 * np.log(2 / 5) + 3 * np.log(1 / 5))
    assert GAUSSIAN.log_likelihood(hmmx.read(saved(CLEAN))) == [GAUSSIAN.log_likelihood(VALUES)]
    assert hmmx.read(saved("t,sky\n1,sun\n"), columns="sky").values.tolist() == [("sun",)]
    with pytest.raises(hmmx.HMMError, match=r"no option 'column'. Did you mean 'columns'"):
        hmmx.read(saved(CLEAN), column="flow")


@pytest.mark.parametrize("options", [{}, {"in_pieces": True}, {"keep": True}])
def test_interleaved_ids_match_pandas_in_any_batch_size(saved, monkeypatch, options):
    monkeypatch.setattr(records, "BATCH_STEPS", 7)
    rng = np.random.default_rng(0)
    ids = rng.choice(["007", "7", "b", "NA", "z"], 60, p=[0.5, 0.2, 0.1, 0.1, 0.1])
    frame = pd.DataFrame({"id": ids, "x": rng.normal(size=60)})
    found = {}
    for data in read_batches([saved(frame.to_csv(index=False))], by="id", **options):
        for name, part in zip(data.names, data.sequences, strict=True):
            found.setdefault(name, []).extend(part["x"])
    expected = {name: list(group.x) for name, group in frame.groupby("id", sort=False)}
    assert list(found.items()) == list(expected.items())


def test_a_full_temporary_folder_is_named(saved, monkeypatch):
    def fill(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("hmmx.io.readers.grouping._sorted_by_id", fill)
    with pytest.raises(OSError, match="TMPDIR"):
        values(saved(CLEAN), by="year")


def test_faults_under_by_name_the_line(saved):
    counts = hmmx.HMM([1], [[1]], hmmx.Poisson([1]))
    with pytest.raises(hmmx.HMMError, match="line 3: -2 is not a count"):
        values(saved("id,x\na,1\nb,-2\na,3\n"), counts, by="id")
    with pytest.raises(hmmx.HMMError, match="line 3 has no 'id'"):
        values(saved("id,x\na,1\n,2\n"), by="id")


@pytest.mark.parametrize(
    "text",
    [
        "t,A,B\n1,0.420,0.04\n2,0.062,1/3\n",
        "\ufeffMy alpha\r\n\r\nt;A;B\r\n1;0,420;0,04\r\n;;\r\n2; 0,062 ;1/3\r\n",
        "```\nt,A,B\n1,0.420,0.04\n2,0.062,1/3\n```\n",
        "t  A      B\n1  0,420  0,04\n2  0,062  1/3\n",
    ],
)
def test_cells_stay_as_typed(saved, text):
    rows = [cells for _, cells in read_cells(saved(text))]
    assert rows == [["t", "A", "B"], ["1", "0.420", "0.04"], ["2", "0.062", "1/3"]]
