"""Times whole commands against the time it takes only to import hmmlearn.

python benchmarks/startup.py GENOME.fa
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hmmx

FIRST_FIT = """
import numpy as np, hmmx
x = np.random.default_rng(0).poisson(np.repeat([3, 9, 3, 9], 25))
model = hmmx.fit(x, hmmx.Poisson, 2).model
model.smooth(x), model.viterbi(x), model.forecast(x, 3)
"""


def seconds(arguments, cache=None):
    environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def best_of_five(*arguments):
    return min(seconds(arguments) for _ in range(5))


def first_ever(*arguments):
    with tempfile.TemporaryDirectory() as empty:
        return seconds(arguments, cache=empty)


def show(name, taken, yardstick):
    print(f"| {name} | {taken:.2f} | {taken / yardstick:.2f} |", flush=True)


def main(genome):
    with tempfile.TemporaryDirectory() as folder:
        weather, gc_content, fitted = (str(Path(folder, f"{name}.toml")) for name in "abc")
        hmmx.save(hmmx.example("weather"), weather)
        hmmx.save(hmmx.example("gc-content"), gc_content)
        yardstick = best_of_five("-c", "import hmmlearn.hmm")
        print("| Command | Seconds | Share of importing hmmlearn |\n|---|--:|--:|")
        print(f'| `python -c "import hmmlearn.hmm"` | {yardstick:.2f} | 1 |')
        typed = ["score", weather, "-s", "Play Study Work"]
        for name, timer, arguments in [
            ("`hmmx --help`", best_of_five, ["--help"]),
            ("`hmmx explain`", best_of_five, ["explain", weather, "-s", "Play Study Work"]),
            ("`hmmx score`", best_of_five, ["score", gc_content, genome]),
            ("`hmmx score`, from an empty cache", first_ever, ["score", gc_content, genome]),
            ("`hmmx score -s`, three steps, from an empty cache", first_ever, typed),
            ("`hmmx decode`", best_of_five, ["decode", gc_content, genome]),
            ("`hmmx forecast`", best_of_five, ["forecast", gc_content, genome]),
            (
                "`hmmx sample`, a million steps",
                best_of_five,
                ["sample", weather, "--length", "1000000"],
            ),
            ("`hmmx fit`", best_of_five, ["fit", genome, "--states", "2", "-o", fitted]),
            ("`hmmx plot`", best_of_five, ["plot", gc_content, genome, "-o", f"{fitted}.png"]),
        ]:
            show(name, timer("-m", "hmmx", *arguments), yardstick)
        name = "A fit, smooth, Viterbi and forecast of 100 counts"
        show(name, best_of_five("-c", FIRST_FIT), yardstick)
        show("The same, from an empty cache", first_ever("-c", FIRST_FIT), yardstick)


if __name__ == "__main__":
    main(*sys.argv[1:])
