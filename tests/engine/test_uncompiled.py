"""On an empty cache, tiny inputs run the kernels' source as plain Python."""

import os
import pickle
import subprocess
import sys

from numpy.testing import assert_allclose

QUESTIONS = """
import numpy as np

import hmmx
from hmmx import functional

weather = hmmx.example("weather")
sticky = [[0.9, 0.1], [0.2, 0.8]]
ladder = (np.eye(8) + np.eye(8, k=1)) / 2
ladder[-1, -1] = 1
cases = [
    (weather, "Play Study Work Play".split()),
    (weather, hmmx.Sequences([["Play"], [], ["Work", "Study"]])),
    (hmmx.HMM([1, 0], sticky, hmmx.Gaussian([0, 3], [1, 2])), [0.1, np.nan, 2.5, 1e4]),
    (hmmx.HMM([1, 0], sticky, hmmx.Poisson([2, 9])), [1, 12, 7]),
    # It has sparse moves, and its outlier calls for wide numbers.
    (hmmx.HMM(np.eye(8)[0], ladder, hmmx.Gaussian(np.arange(8), [1] * 8)), [0.0, 500.0, 1.0]),
]
varying = np.zeros(2), np.sin(np.arange(8)).reshape(2, 2, 2), np.eye(3, 2)
answers = [functional.log_likelihood(*varying), functional.viterbi(*varying)[0]]
for model, x in cases:
    tables = model.smooth(x), model.filter(x), model.viterbi(x).indices
    answers += [model.log_likelihood(x), *(getattr(table, "values", table) for table in tables)]
"""


def test_first_answers_need_no_compiler_and_agree_with_it(tmp_path):
    program = QUESTIONS + "import pickle, sys; pickle.dump(answers, sys.stdout.buffer)"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    uncompiled = subprocess.check_output([sys.executable, "-c", program], env=environment)
    # Only this small kernel has no uncompiled form.
    assert all("measure_matrices" in path.name for path in tmp_path.rglob("*.nbc"))

    exec(QUESTIONS, compiled := {})
    for found, expected in zip(pickle.loads(uncompiled), compiled["answers"], strict=True):
        assert_allclose(found, expected, rtol=1e-10)
