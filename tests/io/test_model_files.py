"""Model files: exact round trips, clear refusals and whole-or-nothing writing."""

import copy
import json
import os
import stat
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import hmmx
from hmmx import limits
from hmmx.io.models import dumps, example_names, example_text, loads
from hmmx.io.streams import open_output

BOXES = json.loads(dumps(hmmx.example("boxes")))
STORED = [
    tomllib.loads(example_text("weather")),
    *(json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("format-1/*"))),
]
SUFFIXES = ["json", "toml", "json.gz"]


def round_trip(model, path):
    hmmx.save(model, path)
    return hmmx.load(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_same_bits_come_back(tmp_path, suffix):
    rng = np.random.default_rng(0)
    rows = rng.dirichlet(np.ones(4), 3)
    means = [[-0.0, 5e-324], [1e308, 0.1 + 0.2], [1e22, -1e-7]]
    model = hmmx.HMM(
        [0.33, 0.33, 0.33],
        rows[:, :3],
        hmmx.Gaussian(means, covariances=[np.cov(rng.normal(size=(2, 9))) for _ in range(3)]),
        states=['a "b"\n[\n c,\n]', "雨😀\x7f", 7],
        end=rows[:, 3],
    )
    loaded = round_trip(model, tmp_path / f"model.{suffix}")
    assert loaded.states == model.states
    for name in ("start", "transitions", "end"):
        assert getattr(loaded, name).tobytes() == getattr(model, name).tobytes()
    for name in ("means", "covariances"):
        assert getattr(loaded.emissions, name).tobytes() == getattr(model.emissions, name).tobytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_ratios_and_options_survive(tmp_path, suffix):
    emissions = hmmx.Categorical({"family": {"family": "1/3", "b": "2/3"}}, unknown="missing")
    loaded = round_trip(hmmx.HMM([1], [[1]], emissions), tmp_path / f"model.{suffix}")
    assert json.loads(dumps(loaded))["emissions"] == {
        "family": "categorical",
        "symbols": ["family", "b"],
        "probabilities": [["1/3", "2/3"]],
        "unknown": "missing",
    }


@pytest.mark.parametrize("suffix", ["json", "toml"])
def test_sparse_transitions_are_named_rows_without_zeros(tmp_path, suffix):
    size = 1500
    ring = sparse.csr_array((np.ones(size), (np.arange(size), np.roll(np.arange(size), -1))))
    model = hmmx.HMM(np.eye(size)[0], ring, hmmx.Poisson(np.arange(1, size + 1)))
    loaded = round_trip(model, tmp_path / f"ring.{suffix}")
    assert sparse.issparse(loaded.transitions)
    assert (loaded.transitions != ring).nnz == 0
    assert json.loads(dumps(model))["transitions"]["7"] == {"8": 1.0}


def test_a_family_that_could_not_be_loaded_is_not_saved(tmp_path):
    class Mine(hmmx.Poisson):
        pass

    with pytest.raises(hmmx.HMMError, match="FAMILIES"):
        hmmx.save(hmmx.HMM([1], [[1]], Mine([1])), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("weather", "weather_play_study"),
        ("activities", "weather_paint_clean_shop_bike"),
        ("umbrella", "umbrella_TTFTT"),
        ("boxes", "lihang_example_10_2_10_3"),
        ("casino", "durbin_casino"),
        ("gc-content", None),
    ],
)
def test_examples_are_the_published_models(shared, name, case):
    cases = json.loads((shared / "cases/textbook.json").read_text())["cases"]
    models = {each["id"]: each["model"] for each in cases}
    expected = models[case] if case else json.loads((shared / "cases/gc_content.json").read_text())
    model = hmmx.example(name)
    assert list(model.states) == expected["states"]
    assert model.start.tolist() == expected["start"]
    assert model.transitions.tolist() == expected["transitions"]
    assert list(model.emissions.symbols) == expected["emissions"]["symbols"]
    assert model.emissions.probabilities.tolist() == expected["emissions"]["probabilities"]


def test_files_saved_on_windows_or_under_another_name(saved):
    for text in (example_text("boxes"), dumps(hmmx.example("boxes"))):
        path = saved("\ufeff" + text.replace("\n", "\r\n"), "model.txt")
        assert json.loads(dumps(hmmx.load(path))) == BOXES


def changed(**changes):
    return json.dumps({**BOXES, **changes})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            changed(transitons=[]),
            "unknown key 'transitons' in the model. Did you mean 'transitions'",
        ),
        (changed(emissions={"family": "poison"}), "Did you mean 'poisson'"),
        (changed(emissions={"family": "poisson", "rate": [1]}), "Did you mean 'rates'"),
        (changed(emissions={"family": "poisson"}), "emissions needs the key 'rates'"),
        (changed(emissions=[[1]]), "emissions needs the key 'family'"),
        (changed(start=None), "needs the key 'start'"),
        (changed(start=[0.5, 0.2, 0.2]), "start sums to 0.9"),
        (changed(start=[float("nan"), 0.5, 0.5]), "not a finite number"),
        (changed(format=3, novelty=1), "format 3.*Upgrade"),
        (changed(format="1"), "format is '1'"),
        ('{"start": {"a": 0.5, "a": 0.5}}', "'a' appears twice"),
        ("start = [1]\nstart = [1]\n", "line 2"),
        ("start = [1/3, 2/3]", 'Put ratios in quotes: "1/3"'),
        (example_text("boxes") + "end = [0, 0, 0]", "'end' in emissions. Move it above"),
        ('{"start": [1,\n]}', "valid JSON.*line [12]"),
        ("year,count\n1900,13\n", "not a model"),
        ("", "needs the key 'start'"),
        ('{"start": ' + "[" * 40 + "]" * 40 + "}", "nested more than"),
        ('{"start": ' + "[" * 100_000, "nested more than"),
        ("start = " + "[" * 100_000, "nested more than"),
        ("a." * 100_000 + "a = 1", "nested more than"),
        (changed(states=["1", "2", "\ud800"]), "surrogate"),
        ('{"start": [' + "1" * 5000 + "]}", "not a model"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_files_name_the_file_and_cause(saved, text, message):
    with pytest.raises(hmmx.HMMError, match=rf"model\.txt: .*{message}"):
        hmmx.load(saved(text, "model.txt"))


def test_the_size_limit_holds_both_ways(saved, monkeypatch):
    model, path = hmmx.example("boxes"), saved(changed(), "model.json")
    monkeypatch.setattr(limits, "MAX_MODEL_FILE_BYTES", 100)
    with pytest.raises(hmmx.HMMError, match="may be at most"):
        hmmx.load(path)
    with pytest.raises(hmmx.HMMError, match="may be at most"):
        hmmx.save(model, path)
    assert path.read_text() == changed()


def test_an_unknown_example_suggests_one():
    assert len(example_names()) == 6
    with pytest.raises(hmmx.HMMError, match="Did you mean 'casino'"):
        hmmx.example("cassino")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved):
    path = saved("old", "out.txt")

    def interrupted():
        with open_output(path) as file:
            file.write("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and permissions")
def test_saving_keeps_links_and_permissions(saved):
    path = saved("old", "private.json")
    path.chmod(0o600)
    (link := path.with_name("link.json")).symlink_to(path)
    hmmx.save(hmmx.example("boxes"), link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text()) == BOXES


WORDS = st.sampled_from(["1", "red", "family", "poisson", "1/3", "1/0", "", "nan", "\ud800"])
ODD_VALUES = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 1, -1, 0.5, 10**400, 1e308]) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(max_examples=int(os.environ.get("HMMX_FUZZ", "200")))
@given(st.data())
def test_any_damage_gives_a_model_that_saves_or_a_clear_error(data):
    document = copy.deepcopy(data.draw(st.sampled_from(STORED)))
    for _ in range(data.draw(st.integers(1, 2))):
        node, key = data.draw(st.sampled_from(list(places(document))))
        node[key] = data.draw(ODD_VALUES)
    try:
        text = dumps(loads(json.dumps(document)))
    except hmmx.HMMError:
        return
    assert dumps(loads(text)) == text


@pytest.mark.parametrize(
    ("right", "slip", "remedy"),
    [
        ("= 0.7,", "= 0,7,", "Write 0,7 as 0.7"),
        ("= 0.7,", "= .7,", r"Write \.7 as 0.7"),
        ("= 0.7,", "= 70%,", "Write 70% as 0.7"),
        ('"categorical"', "categorical", "Put names in quotes"),
        ('"categorical"', "“categorical”", "straight quotation marks"),
    ],
)
def test_a_slip_in_typing_gets_its_remedy(saved, right, slip, remedy):
    with pytest.raises(hmmx.HMMError, match=rf"line \d+.*{remedy}"):
        hmmx.load(saved(example_text("weather").replace(right, slip, 1), "model.toml"))


def test_a_model_may_be_in_a_code_fence(saved):
    model = hmmx.load(saved(f"```toml\n{example_text('weather')}```\n", "model.toml"))
    assert model.likelihood("Play Study") == pytest.approx(0.107)
