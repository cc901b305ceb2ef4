import os
import subprocess
import sys
from typing import NamedTuple

import mpmath
import numba
import numpy as np
from numpy.testing import assert_allclose

from hmmx.engine.kernels.arithmetic import Scaled
from hmmx.engine.simd.compiler import kernel


@kernel
def exp_and_back(logs, exps, logs_again):
    for index in range(logs.size):
        number = Scaled(0.0).from_log(logs[index])
        exps[index], logs_again[index] = number.value, number.to_log(0.0)


def test_exp_and_log_are_right_to_rounding():
    logs = np.concatenate([[0, -1e-300, -np.inf], -np.geomspace(1e-12, 700, 500)])
    exps, logs_again = np.empty((2, len(logs)))
    exp_and_back(logs, exps, logs_again)
    true_exps = np.array([float(mpmath.exp(log)) for log in logs])
    assert exps[:3].tolist() == [1, 1, 0]
    assert (abs(exps / np.maximum(true_exps, 1e-308) - 1)[3:] < 2e-15 - 2e-16 * logs[3:]).all()
    assert_allclose(logs_again, [float(mpmath.log(value)) for value in exps], rtol=1e-15)


def test_other_peoples_tuples_keep_fields_named_like_our_methods():
    class Theirs(NamedTuple):
        times: float

    assert numba.njit(lambda theirs: theirs.times + 1)(Theirs(2.0)) == 3


def test_a_second_process_loads_what_the_first_compiled_unless_it_is_damaged(tmp_path):
    program = (
        "import numpy as np; from hmmx.engine.kernels.seams import correct_guesses as f;"
        "f(*np.ones((2, 3, 2, 2)), np.zeros(3, bool)); print(f.stats.cache_hits.total())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def count_hits():
        return int(subprocess.check_output([sys.executable, "-c", program], env=environment))

    assert [count_hits(), count_hits()] == [0, 1]
    [stored] = tmp_path.rglob("*.nbc")
    content = stored.read_bytes()
    stored.write_bytes(content[:2000] + bytes(512) + content[2512:])
    assert count_hits() == 0
