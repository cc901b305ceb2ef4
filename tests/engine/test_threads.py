import multiprocessing
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmmx
from hmmx.engine.pool import Assignment
from hmmx.engine.quota import cpu_quota
from hmmx.engine.threads import get_threads, parallel_map

CASINO = hmmx.example("casino")
ROLLS = hmmx.Indices(np.random.default_rng(0).integers(0, 6, 300_000))


@pytest.fixture(autouse=True)
def _default_threads(monkeypatch):
    monkeypatch.delenv("HMMX_NUM_THREADS", raising=False)
    yield
    hmmx.set_threads(None)


def score_rolls(_=None):
    return CASINO.log_likelihood(ROLLS)


def test_the_thread_count_changes_no_answer():
    tied = hmmx.HMM(
        [0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], hmmx.Categorical([[0.7, 0.3], [0.3, 0.7]])
    )
    x = ROLLS.codes % 2
    answers = []
    for n_threads in (1, 2, 7):
        hmmx.set_threads(n_threads)
        answers.append((score_rolls(), CASINO.smooth(ROLLS), tied.viterbi(x).indices))
    for total, posteriors, path in answers[1:]:
        assert total == pytest.approx(answers[0][0], rel=1e-14)
        assert_allclose(posteriors, answers[0][1], rtol=1e-12)
        assert_array_equal(path, answers[0][2])


def test_calls_from_several_threads():
    hmmx.set_threads(3)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(score_rolls, range(24))) == {score_rolls()}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_after_fork():
    hmmx.set_threads(2)
    expected = score_rolls()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(score_rolls).get(timeout=60) == expected


def test_the_count_comes_from_the_call_then_the_environment(monkeypatch):
    monkeypatch.setenv("HMMX_NUM_THREADS", "5")
    assert get_threads() == 5
    hmmx.set_threads(3)
    assert get_threads() == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_count_respects_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert get_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/box", {"pod/cpu.max": "50000 100000", "pod/box/cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/box", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("", {}, None),
    ],
)
def test_a_containers_quota_is_read(tmp_path, groups, files, expected):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**named, "proc/self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(tmp_path) == expected


def test_the_default_count_respects_the_quota(monkeypatch):
    monkeypatch.setattr("hmmx.engine.threads._cpu_quota", lambda: 1)
    assert get_threads() == 1


def test_bad_counts_are_refused(monkeypatch):
    with pytest.raises(hmmx.HMMError, match="thread count is 0"):
        hmmx.set_threads(0)
    monkeypatch.setenv("HMMX_NUM_THREADS", "many")
    with pytest.raises(hmmx.HMMError, match="HMMX_NUM_THREADS is 'many'"):
        get_threads()


def test_an_interrupt_stops_further_items():
    hmmx.set_threads(2)
    begun = []

    def work(item):
        begun.append(item)
        if item == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(10**7))
    assert len(begun) < 10**7


def test_a_withdrawn_assignment_holds_nothing_while_it_waits_in_the_queue():
    array = np.zeros(1)
    assignment, held = Assignment(array.sum), weakref.ref(array)
    del array
    assignment.withdraw_or_await()
    assert held() is None
    assignment.run()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_another_thread_compiles_can_compile():
    program = """
import os, signal, threading, time
import numba
from numba.extending import overload
import hmmx.engine

is_compiling = threading.Event()

def slow_to_compile(): ...

@overload(slow_to_compile)
def _():
    is_compiling.set()
    time.sleep(0.3)
    return lambda: 1

threading.Thread(target=numba.njit(lambda: slow_to_compile())).start()
is_compiling.wait()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(numba.njit(lambda: 7)())
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "7"
