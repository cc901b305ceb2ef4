"""Peak memory: of calls on long sequences, and of commands on large files.

python benchmarks/memory.py calls|files
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from workloads import Workload

import hmmx

LENGTHS, MEGABYTES = (10**6, 10**7), (20, 200)


def peak_of_call(call, x):
    call(x[:100_000])  # Compiles, which takes memory too.
    tracemalloc.start()
    call(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def calls():
    print("| Call | K | 1 million steps | 10 million steps |\n|---|--:|--:|--:|")
    for name, cell_bytes, sizes in [
        ("log_likelihood", 0, (2, 256)),
        ("smooth", 8, (2, 16)),
        ("viterbi", 0, (2, 16, 256)),
    ]:
        for n_states in sizes:
            cells = []
            for length in LENGTHS:
                workload = Workload("Categorical", n_states, 4, 1, length)
                peak = peak_of_call(getattr(workload.model, name), workload.x)
                share = f" ({peak / (cell_bytes * length * n_states):.2f})" if cell_bytes else ""
                cells.append(f"{peak / 1e6:,.1f} MB{share}")
            print(f"| `{name}` | {n_states} | {' | '.join(cells)} |", flush=True)


def write_fasta(file, rng, record_length):
    bases = np.frombuffer(b"ACGT", np.uint8)[
        rng.integers(0, 4, (10**6 // record_length, record_length))
    ]
    file.writelines(b">r%d\n%s\n" % (rng.integers(10**9), row.tobytes()) for row in bases)


def write_csv(file, rng):
    if not file.tell():
        file.write(b"id,level\n")
    rows = zip(
        rng.integers(5000, size=70_000).tolist(), rng.normal(size=70_000).tolist(), strict=True
    )
    file.writelines(b"s%d,%.5f\n" % row for row in rows)


def seconds_and_peak(*arguments):
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "hmmx", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1e3:.0f} MB"


def files():
    rng = np.random.default_rng(0)
    levels = hmmx.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], hmmx.Gaussian([-1, 1], [1, 1]))
    genome = hmmx.example("gc-content"), "data.fa"
    table = levels, "data.csv", write_csv
    print("| Command, with a two-state model | 20 MB | 200 MB |\n|---|---|---|")
    for title, command, model, name, write in [
        (
            "`score`, FASTA in records of a million bases",
            ["score"],
            *genome,
            lambda *a: write_fasta(*a, 10**6),
        ),
        (
            "`score`, FASTA in records of 100 bases",
            ["score"],
            *genome,
            lambda *a: write_fasta(*a, 100),
        ),
        (
            "`decode` to BED, FASTA in records of a million bases",
            ["decode"],
            *genome,
            lambda *a: write_fasta(*a, 10**6),
        ),
        ("`score`, CSV of one sequence", ["score"], *table),
        ("`score --by`, CSV of 5,000 interleaved ids", ["score", "--by", "id"], *table),
    ]:
        cells = []
        with tempfile.TemporaryDirectory() as folder, Path(folder, name).open("wb") as file:
            hmmx.save(model, model_file := Path(folder, "model.json"))
            for megabytes in MEGABYTES:
                while file.tell() < megabytes * 10**6:
                    write(file, rng)
                file.flush()
                seconds_and_peak(*command, model_file, file.name)  # Compiles.
                cells.append(seconds_and_peak(*command, model_file, file.name))
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    {"calls": calls, "files": files}[sys.argv[1]]()
