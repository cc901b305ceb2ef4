"""Dask's answers against the local ones, with its local schedulers and on a real cluster."""

import os
import subprocess
import sys
import threading
import time
import tracemalloc

import dask
import dask.bag as db
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import hmmx
from hmmx import HMM, HMMError, Indices, Sequences, distributed
from hmmx.engine.threads import parallel_map

START, MOVES = [0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]]
DNA = HMM(START, MOVES, hmmx.Categorical([[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.5, 0.0]], "ACGT"))
COUNTS = HMM(START, MOVES, hmmx.Poisson([2.0, 9.0]), states=["calm", "busy"])
PLANE = HMM(START, MOVES, hmmx.Gaussian([[0.0, 5.0], [3.0, 9.0]], [[1.0, 2.0], [1.0, 0.5]]))
MIXED = HMM(START, MOVES, hmmx.Columns({"n": COUNTS.emissions, "base": DNA.emissions}))
CUTS = [(), (1, 2, 3, 4, 5, 6, 7), (0, 0, 3, 3, 4, 8)]  # The last has empty partitions.


def samples(model, lengths=(60, 1, 45, 0, 80, 30, 70, 55)):
    return [model.sample(length, rng=n) for n, length in enumerate(lengths)]


def observations(model, *lengths):
    return [sample.observations for sample in samples(model, *lengths)]


def bag_of(items, cuts=(3, 3, 4)):
    bounds = zip((0, *cuts), (*cuts, len(items)), strict=True)
    parts = [list(items[start:stop]) for start, stop in bounds]
    return db.from_delayed([dask.delayed(part.copy, pure=False)() for part in parts])


def assert_same_fit(found, expected):
    assert_allclose(found.history, expected.history, rtol=1e-9)
    assert found.model.states == expected.model.states
    assert (found.n_parameters, found.stop_reason) == (expected.n_parameters, expected.stop_reason)
    assert found.bic == pytest.approx(expected.bic, rel=1e-9)
    for ours, theirs in zip(parameters(found.model), parameters(expected.model), strict=True):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


def parameters(model):
    return [model.start, csr_array(model.transitions).toarray(), *model.emissions.arrays().values()]


def message(function, *arguments, **options):
    with pytest.raises(HMMError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def frames():
    """Each with its columns in another order than the one before."""
    tables = [pd.DataFrame(x, columns=["u", "v"]) for x in observations(PLANE)]
    return [table[["v", "u"]] if n % 2 else table for n, table in enumerate(tables)]


FORMS = {
    "text": (DNA, ["ACGT", "A C", "", "", "G, T", "TTA", "C", "GGCA"]),
    "mixed": (DNA, ["AC", ("A", None), np.array(["G"]), [], pd.Series(["T"]), pl.Series(["C"])]),
    "indices": (DNA, [Indices([0, 3, -1, n % 4], missing=-1) for n in range(8)]),
    "rows": (PLANE, [*observations(PLANE)[:3], [[None, 1]], *observations(PLANE)[4:]]),
    "frames": (PLANE, frames()),
    "columns": (MIXED, observations(MIXED)),
    "sparse": (COUNTS.replace(transitions=csr_array(MOVES)), observations(COUNTS)),
}


@pytest.mark.parametrize("cuts", CUTS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_sequence_scores_and_fits_as_it_does_locally(form, cuts):
    model, items = FORMS[form]
    bag, local = bag_of(items, cuts), Sequences(items)
    assert_allclose(distributed.log_likelihood(model, bag), model.log_likelihood(local), rtol=1e-12)
    assert_same_fit(distributed.fit(bag, model, max_iter=3), hmmx.fit(local, model, max_iter=3))


@pytest.mark.parametrize("cuts", CUTS[1:])
@pytest.mark.parametrize(
    ("model", "family"),
    [
        (COUNTS, hmmx.Poisson),
        (DNA, hmmx.Categorical),
        (PLANE, hmmx.Gaussian.spec(covariance="full")),
        (MIXED, {"n": hmmx.Poisson, "base": hmmx.Categorical}),
    ],
)
def test_a_fit_from_nothing_does_not_depend_on_the_cuts(model, family, cuts):
    items, options = observations(model), {"rng": 3, "restarts": 4, "max_iter": 30}
    expected = hmmx.fit(Sequences(items), family, 2, **options)
    assert_same_fit(distributed.fit(bag_of(items, cuts), family, 2, **options), expected)


@pytest.mark.parametrize("cuts", [(), (2,), (1, 2, 3)])
def test_words_are_told_from_letters_by_the_whole_bag(cuts):
    bag = bag_of([["sun"], "sun rain", "sun", "rain"], cuts)
    labels = [None, "dry wet", "dry", "wet"]
    model = distributed.fit(bag, hmmx.Categorical, labels=labels).model
    assert (model.emissions.symbols, model.states) == (("rain", "sun"), ("dry", "wet"))


def some_labels():
    return [s.states.tolist() if n in (0, 5) else None for n, s in enumerate(samples(COUNTS))]


@pytest.mark.parametrize(
    "options",
    [
        {"weights": [1, 2, 0.5, 0, 0, 3, 1, 1]},
        {"labels": some_labels()},
        {"labels": Sequences([sample.states for sample in samples(COUNTS)])},
        {"fixed": ["transitions"], "prior": {"start": 2}},
        {"stationary": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_options(options):
    items = observations(COUNTS)
    expected = hmmx.fit(Sequences(items), COUNTS, max_iter=4, **options)
    assert_same_fit(distributed.fit(bag_of(items), COUNTS, max_iter=4, **options), expected)


def test_labels_and_weights_may_be_bags():
    items, labels, weights = observations(COUNTS), some_labels(), list(range(1, 9))
    expected = hmmx.fit(Sequences(items), hmmx.Poisson, labels=labels, weights=weights)
    found = distributed.fit(
        bag_of(items), hmmx.Poisson, labels=bag_of(labels), weights=bag_of(weights, (5,))
    )
    assert_same_fit(found, expected)


@pytest.mark.parametrize("form", ["dicts", "series and Sequences"])
def test_labels_and_weights_go_by_id(form):
    drawn = dict(zip("abc", samples(COUNTS, (60, 45, 80)), strict=True))
    items = [Sequences({name: each.observations}) for name, each in drawn.items()]
    labels = {name: drawn[name].states for name in "cab"}
    weights = {"b": 1, "c": 2, "a": 30}
    x = Sequences([each.observations for each in drawn.values()])
    in_order = {"labels": [labels[name] for name in "abc"], "weights": [30, 1, 2]}
    if form != "dicts":
        labels, weights = Sequences(labels), pd.Series(weights)
    found = distributed.fit(bag_of(items, (1, 1)), COUNTS, labels=labels, weights=weights)
    assert_same_fit(found, hmmx.fit(x, COUNTS, **in_order))


def test_labels_may_come_from_the_same_bag():
    pairs = bag_of(list(zip(observations(COUNTS), some_labels(), strict=True))).map(tuple)
    expected = hmmx.fit(Sequences(observations(COUNTS)), COUNTS, labels=some_labels())
    assert_same_fit(distributed.fit(pairs.pluck(0), COUNTS, labels=pairs.pluck(1)), expected)


@pytest.mark.parametrize("cuts", [(), (1, 2), (2,)])
def test_items_may_hold_many_sequences_and_keep_their_ids(cuts):
    items = [Sequences({"a": "AC", "b": "G"}), "TT", Sequences(["CA", "AAT"])]
    expected = DNA.log_likelihood(Sequences(["AC", "G", "TT", "CA", "AAT"]))
    assert_allclose(distributed.log_likelihood(DNA, bag_of(items, cuts)), expected)
    assert items[2].ids is None
    for last, name in (Sequences({"c": "A", "d": "AX"}), "'d'"), (Sequences(["A", "AX"]), "4"):
        bag = bag_of([*items[:2], last], cuts)
        assert f"index 1 of sequence {name}." in message(distributed.log_likelihood, DNA, bag)
        assert f"index 1 of sequence {name}." in message(distributed.fit, bag, DNA)


@pytest.mark.parametrize("scheduler", ["sync", "threads", "processes"])
def test_local_schedulers_leave_nothing_on_disk(scheduler, tmp_path):
    items = observations(COUNTS)
    with dask.config.set(scheduler=scheduler, temporary_directory=str(tmp_path), num_workers=2):
        in_use = []
        found = distributed.fit(
            bag_of(items),
            COUNTS,
            max_iter=3,
            callback=lambda _: in_use.append([*tmp_path.iterdir()]),
        )
    assert_same_fit(found, hmmx.fit(Sequences(items), COUNTS, max_iter=3))
    assert {len(folders) for folders in in_use} == {1}
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("model", "bad", "options"),
    [
        (DNA, "ACXT", {}),
        (DNA.replace(start=[0, 1]), "TA", {}),
        (DNA.replace(start=[0, 1]), "TA", {"weights": [0, 1, 1, 1, 0, 1, 1, 1]}),
        (DNA, "AT", {"labels": [None] * 5 + [[0, 1], None, None]}),
        (DNA, "AT", {"labels": [None] * 5 + [[0], None, None]}),
        (DNA, "AT", {"weights": [1] * 5 + [-1, 1, 1]}),
        (hmmx.Poisson, "1 2.5", {"n_states": 2}),
    ],
)
def test_errors_are_the_local_ones(model, bad, options):
    good = "1 2" if model is hmmx.Poisson else "CA"
    items = [good] * 5 + [bad, good, bad]
    expected = message(hmmx.fit, Sequences(items), model, **options)
    assert "5" in expected
    assert message(distributed.fit, bag_of(items, (0, 4, 7)), model, **options) == expected


def test_scoring_reports_the_first_bad_sequence_and_allows_impossible_ones():
    items = ["AC"] * 4 + ["A", "AXC", "G", "Y"]
    expected = message(DNA.log_likelihood, Sequences(items))
    assert message(distributed.log_likelihood, DNA, bag_of(items, (4, 7))) == expected
    scores = distributed.log_likelihood(DNA.replace(start=[0, 1]), bag_of(["T", "G"], (1,)))
    assert_allclose(scores, [-np.inf, np.log(0.5)])


def test_an_empty_bag():
    assert distributed.log_likelihood(DNA, db.from_sequence([])).shape == (0,)
    for model in DNA, hmmx.Categorical:
        assert "no observations" in message(distributed.fit, db.from_sequence([]), model, 2)


def test_mistakes_in_the_call():
    bag = bag_of(observations(COUNTS))
    assert "from_sequence" in message(distributed.fit, [[1, 2]], COUNTS)
    assert "data comes first" in message(distributed.fit, COUNTS, bag)
    assert "model comes first" in message(distributed.log_likelihood, bag, COUNTS)
    assert "'forward'" in message(distributed.log_likelihood, COUNTS, bag, "forwards")
    assert "not a sequence" in message(distributed.log_likelihood, COUNTS, bag_of([1, 2]))
    for labels in [None], 3:
        assert "8 sequences" in message(distributed.fit, bag, COUNTS, labels=labels)
    assert "needs (8,)" in message(distributed.fit, bag, COUNTS, weights=[1])
    for cuts in (4,), (2, 3, 4):
        assert "alike" in message(distributed.fit, bag, COUNTS, labels=bag_of(some_labels(), cuts))
    tables = bag_of([{"u": [1], "v": [2]}, {"u": [1], "w": [2]}], (1,))
    assert "sequence 1 has the columns" in message(distributed.log_likelihood, PLANE, tables)


def test_a_missing_dask_gets_a_hint():
    code = "import sys; sys.modules['dask'] = None; import hmmx; hmmx.distributed"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].endswith("pip install 'hmmx[dask]'")


def long_counts(seed):
    return np.random.default_rng(seed).poisson(5.0, 100_000)


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_memory_follows_a_partition(scheduler):
    def peak(n_partitions):
        bag = db.from_sequence(range(n_partitions), partition_size=1).map(long_counts)
        tracemalloc.start()
        distributed.log_likelihood(COUNTS, bag)
        distributed.fit(bag, COUNTS, max_iter=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    with dask.config.set(scheduler=scheduler, num_workers=2):
        distributed.fit(bag_of([long_counts(0)]), COUNTS, max_iter=1)  # Loads the kernels.
        assert peak(64) - peak(8) < 16 * long_counts(0).nbytes


def probes(n_partitions):
    """Sequences of one count: the number of threads that hmmx uses where they are read."""

    class Probe:  # Local, so that it is pickled whole: workers cannot import this module.
        def __iter__(self):
            yield len(set(parallel_map(self.thread, range(8))))

        def thread(self, _):
            time.sleep(0.02)
            return threading.get_ident()

    return bag_of([Probe()] * n_partitions, range(1, n_partitions))


def test_threads_do_not_multiply(monkeypatch):
    monkeypatch.setenv("HMMX_NUM_THREADS", "2")
    bag = probes(2)
    for scheduler, n_threads in ("threads", 1), ("sync", 2):
        scores = distributed.log_likelihood(COUNTS, bag, scheduler=scheduler)
        assert_allclose(scores, COUNTS.log_likelihood([n_threads]))


@pytest.fixture
def folder(tmp_path):
    """Three tables of counts, and things beside them that are not data."""
    folder = tmp_path / "counts [2]"
    (folder / "old").mkdir(parents=True)
    (folder / ".DS_Store").write_bytes(b"\0")
    (folder / "b.csv").write_text("site,count\nx,9\ny,1\nx,12\n")
    (folder / "a.csv").write_text("site;count\r\nz;2\r\nz;NA\r\nz;0\r\n")
    (folder / "c.tsv").write_text("count\tsite\n8\tw\n3\tw\n")
    return folder


IN_FOLDER = Sequences([[2, None, 0], [9, 12], [1], [8, 3]])


@pytest.mark.parametrize("options", [{}, {"npartitions": 1}, {"model": COUNTS, "columns": "count"}])
def test_reading_a_folder(folder, options):
    bag = distributed.read(folder, by="site", **options)
    assert_allclose(distributed.log_likelihood(COUNTS, bag), COUNTS.log_likelihood(IN_FOLDER))
    assert_same_fit(distributed.fit(bag, hmmx.Poisson, 2), hmmx.fit(IN_FOLDER, hmmx.Poisson, 2))


def test_reading_a_pattern_or_a_list(folder, monkeypatch):
    monkeypatch.chdir(folder)
    bags = [distributed.read(files, by="site") for files in ("*.csv", ["a.csv", "b.csv"])]
    monkeypatch.chdir(folder.parent)
    for bag in bags:
        ids = bag.map(lambda x: x.ids).flatten().compute(scheduler="sync")
        assert ids == [("a.csv", "z"), ("b.csv", "x"), ("b.csv", "y")]
    assert "no files in *.csv" in message(distributed.read, "*.csv")


@pytest.mark.parametrize("options", [{}, {"npartitions": 1}, {"model": PLANE}])
def test_columns_are_found_by_name_in_each_file(tmp_path, options):
    (tmp_path / "a.csv").write_text("V,U\n7,1\n8,2\n")
    (tmp_path / "b.csv").write_text("u,v\n1,7\n2,8\n")
    scores = distributed.log_likelihood(
        PLANE, distributed.read(tmp_path, columns=["u", "v"], **options)
    )
    assert_allclose(scores, [PLANE.log_likelihood([[1, 7], [2, 8]])] * 2)


def test_unnamed_columns_must_come_in_one_order(tmp_path):
    (tmp_path / "a.csv").write_text("u,v\n1,7\n")
    (tmp_path / "b.csv").write_text("v,u\n7,1\n")
    bag = distributed.read(tmp_path, model=PLANE)
    assert "b.csv: its columns come as v, u" in message(distributed.log_likelihood, PLANE, bag)
    (tmp_path / "b.csv").write_text("U,V\n1,7\n")
    assert_allclose(distributed.log_likelihood(PLANE, bag), [PLANE.log_likelihood([[1, 7]])] * 2)


@pytest.mark.parametrize("npartitions", [1, 2])
def test_letter_case_that_differs_between_files_is_asked_about(tmp_path, npartitions):
    def fit(**options):
        bag = distributed.read(tmp_path, symbolic=True, npartitions=npartitions, **options)
        return distributed.fit(bag, hmmx.Categorical, 1).model.emissions.symbols

    (tmp_path / "a.csv").write_text("task\nWork\nrest\nWork\nrest\n")
    (tmp_path / "b.csv").write_text("task\nrest\nWork\nrest\nWork\n")
    assert fit() == ("Work", "rest")
    (tmp_path / "b.csv").write_text("task\nrest\nwork\nrest\nwork\n")
    assert "b.csv: 'work' differs from 'Work' only in letter case" in message(fit)
    assert fit(case="lower") == ("rest", "work")


def test_reading_fasta(tmp_path):
    (tmp_path / "1.fa").write_text(">one\nAACA\n>two\nCA\n")
    (tmp_path / "2.fa").write_text(">three\nGGTA\nCG\n")
    local = Sequences(["AACA", "CA", "GGTACG"])
    found = distributed.fit(distributed.read(tmp_path), hmmx.Categorical, 1)
    assert_same_fit(found, hmmx.fit(local, hmmx.Categorical, 1))
    bag = distributed.read(tmp_path, model=DNA, npartitions=1)
    assert_allclose(distributed.log_likelihood(DNA, bag), DNA.log_likelihood(local))


def test_a_bad_file_is_named(folder):
    (folder / "b.csv").write_text("site,count\nx,9\nx,-1\n")
    text = message(distributed.fit, distributed.read(folder, by="site", model=COUNTS), COUNTS)
    assert "b.csv: line 3" in text
    text = message(distributed.fit, distributed.read(folder, by="site"), hmmx.Poisson, 2)
    assert "b.csv', 'x')" in text


def sockets():
    this = psutil.Process()
    return {each for p in [this, *this.children(recursive=True)] for each in p.net_connections()}


def eventually(condition):
    """Workers hear of releases and losses a moment after the client."""
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def held(client):
    return client.run(lambda dask_worker: set(dask_worker.data))


def bytes_between_workers(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


class TestCluster:
    @pytest.fixture(scope="class")
    @classmethod
    def earlier_sockets(cls):
        return sockets()

    @pytest.fixture(scope="class")
    @classmethod
    def client(cls, earlier_sockets):
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # Else it takes port 8787.
        )
        with cluster, Client(cluster) as client:
            yield client

    def test_scores_and_files(self, client, folder):
        for model, items in FORMS["text"], FORMS["frames"]:
            expected = model.log_likelihood(Sequences(items))
            assert_allclose(distributed.log_likelihood(model, bag_of(items)), expected, rtol=1e-12)
        found = distributed.fit(distributed.read(folder, by="site"), COUNTS, max_iter=2)
        assert_same_fit(found, hmmx.fit(IN_FOLDER, COUNTS, max_iter=2))

    def test_a_fit_from_nothing_on_more_than_the_sample(self, client):
        items = observations(COUNTS, [30_000] * 5)
        options = {"n_states": 2, "restarts": 2, "weights": [1, 2, 3, 1, 1]}
        found = distributed.fit(bag_of(items), hmmx.Poisson, scheduler=client, **options)
        assert_same_fit(found, hmmx.fit(Sequences(items), hmmx.Poisson, **options))

    def test_workers_use_one_thread_a_task(self, client):
        scores = distributed.log_likelihood(COUNTS, probes(1))
        assert_allclose(scores, COUNTS.log_likelihood([1]))

    def test_data_is_made_once_stays_put_and_is_released(self, client, tmp_path):
        def made(seed):
            with (tmp_path / str(seed)).open("a") as log:
                log.write("made")
            return np.random.default_rng(seed).poisson(5.0, 100_000)

        def watch(_):
            keys = {key for keys in held(client).values() for key in keys}
            kept.append({key for key in keys if key[0].startswith("hmmx-encode")})
            sizes = client.nbytes(kept[-1], summary=False).values()
            assert sum(sizes) > 4 * 100_000
            assert eventually(lambda: "hmmx-read" not in str(held(client)))

        kept, sent = [], bytes_between_workers(client)
        bag = db.from_sequence(range(4), partition_size=1).map(made)
        distributed.fit(bag, COUNTS, max_iter=5, tol=0, callback=watch)
        assert len(kept[0]) == 4
        assert kept == [kept[0]] * 6
        assert [log.read_text() for log in tmp_path.iterdir()] == ["made"] * 4
        # Dask may copy a partition to an idle worker, but only once.
        assert bytes_between_workers(client) - sent < 4.1 * long_counts(0).nbytes
        assert eventually(lambda: not any(held(client).values()))

    def test_an_error_releases_our_data_and_keeps_the_users(self, client):
        items = ["AC"] * 5 + ["AX", "G", "Y"]
        bag = bag_of(items, (4, 7)).persist()
        wait(bag)
        with pytest.raises(HMMError) as caught:  # Its traceback holds the fit's variables.
            distributed.fit(bag, DNA)
        assert str(caught.value) == message(hmmx.fit, Sequences(items), DNA)
        assert eventually(lambda: set().union(*held(client).values()) == set(bag.__dask_keys__()))
        assert bag.compute() == items

    def test_a_worker_lost_in_the_middle_of_a_fit(self, client):
        def lose_a_worker(progress):
            if progress.iteration == 3:
                holdings = held(client)
                address = max(holdings, key=lambda each: str(holdings[each]).count("hmmx-encode"))
                assert "hmmx-encode" in str(holdings[address])
                lost.append(address)
                psutil.Process(client.run(os.getpid, workers=[address])[address]).kill()

        items, lost = observations(COUNTS), []
        found = distributed.fit(bag_of(items), COUNTS, max_iter=8, tol=0, callback=lose_a_worker)
        assert_same_fit(found, hmmx.fit(Sequences(items), COUNTS, max_iter=8, tol=0))
        assert lost[0] not in client.nthreads()
        client.wait_for_workers(2, timeout=60)

    def test_nothing_listens_on_or_reaches_another_address(self, client, earlier_sockets):
        distributed.fit(bag_of(observations(COUNTS)), COUNTS, max_iter=1)
        opened = sockets() - earlier_sockets
        assert {end.ip for s in opened for end in (s.laddr, s.raddr) if end} == {"127.0.0.1"}
        assert len({s.laddr for s in opened if s.status == psutil.CONN_LISTEN}) >= 3


def test_a_regression_and_symbols_in_context_are_fitted_as_they_are_locally():
    rng = np.random.default_rng(0)
    tables = [
        {"y": rng.normal(size=n).cumsum(), "site": rng.choice(["wood", "field"], n)}
        for n in (60, 1, 45, 80, 30)
    ]
    regression = {"y": hmmx.Gaussian.spec(formula="~ lag(y) + site")}
    for items, family in (tables, regression), (observations(DNA), hmmx.Categorical.spec(order=1)):
        with dask.config.set(scheduler="synchronous"):
            found = distributed.fit(bag_of(items), family, 2, restarts=2, max_iter=8)
        expected = hmmx.fit(Sequences(items), family, 2, restarts=2, max_iter=8)
        assert_allclose(found.history, expected.history, rtol=1e-9)
        assert found.n_unscored == expected.n_unscored > 0
