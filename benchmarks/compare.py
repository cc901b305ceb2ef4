"""Times hmmx beside its peers, in one run, and prints the tables of docs/performance.md.

python benchmarks/compare.py [GRID...] [--avx2] [--one-thread] [--check] [--chart FILE]
"""

import os
import sys

# These are read when the libraries load. The first two may pin an older, slower BLAS kernel.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
if "--avx2" in sys.argv:
    os.environ.update(
        NUMBA_CPU_NAME="x86-64-v3",
        NUMBA_CPU_FEATURES="",
        OPENBLAS_CORETYPE="Haswell",
        NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR",
        XLA_FLAGS="--xla_cpu_max_isa=AVX2",
        ATEN_CPU_CAPABILITY="avx2",
        MKL_ENABLE_INSTRUCTIONS="AVX2",
    )

import argparse
import logging
import statistics
import time
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from contenders import Hmmx, name_of, peers_for
from threadpoolctl import threadpool_limits
from workloads import GRIDS, OPERATIONS, SHORT_OPERATIONS

import hmmx
from hmmx.engine.simd.allowance import always_compiled

ROUNDS = 3
SECONDS_PER_TIMING = 0.06
SECONDS_PER_NAP, MOST_NAPS = 0.01, 30


class Cell(NamedTuple):
    """Times are in seconds, for one call or one pass of EM."""

    ours: float
    peer: float
    peer_name: str

    @property
    def ratio(self):
        return self.peer / self.ours


def timed(call):
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def settle():
    """Waits for other threads to stop spinning, as some libraries' do after a call."""
    for _ in range(MOST_NAPS):
        before = time.process_time()
        time.sleep(SECONDS_PER_NAP)
        if time.process_time() - before < SECONDS_PER_NAP / 4:
            return


def seconds_a_pass(contender, operation):
    """The median of as many calls as fit in the time."""
    settle()
    call, seconds = getattr(contender, operation), []
    stop = time.perf_counter() + SECONDS_PER_TIMING
    while time.perf_counter() < stop:
        seconds.append(timed(call)[0])
    return statistics.median(seconds) / (contender.passes if operation == "em" else 1)


def comparable(result, operation, workload):
    """Paths may tie, so they are compared by their probability."""
    if operation in ("likelihood", "build"):
        return np.sum(result)
    if operation == "em":  # Libraries differ in their updates of some families.
        return np.array(result[:1] if workload.is_everyday else result)
    result = getattr(result, "indices", result)
    if isinstance(result, hmmx.Sequences):
        result = result.values
    flat = np.concatenate(result) if isinstance(result, list) else np.asarray(result)
    if operation == "smooth":
        return flat.reshape(len(workload.x), -1)
    x = hmmx.Sequences.from_lengths(workload.x, workload.lengths)
    path = hmmx.Sequences.from_lengths(flat.ravel(), workload.lengths)
    return workload.model.log_joint(x, path).sum()


def right_peers(workload, operation, peers):
    """Those that agree with hmmx. Only where transitions hold zeros is a peer allowed to differ."""
    peers = [peer for peer in peers if getattr(peer, operation, None)]
    answer = getattr(Hmmx(workload), operation)()
    if operation == "stream":
        return peers
    expected, right = comparable(answer, operation, workload), []
    for peer in peers:
        name = type(peer).__name__
        try:
            found = comparable(getattr(peer, operation)(), operation, workload)
            same_part = expected[: len(found)] if operation == "em" else expected
            np.testing.assert_allclose(found, same_part, 1e-7, 1e-6, err_msg=name)
            right.append(peer)
        except (AssertionError, ValueError):
            if workload.model.transitions.all():
                raise
            print(f"  {name} is wrong at {operation}, and is left out.", file=sys.stderr)
    return right


def measure(workload, operation, peers):
    """Taking turns gives each library the same chance of a quiet moment."""
    ours, times = Hmmx(workload), defaultdict(list)
    for _ in range(ROUNDS):
        for contender in (ours, *peers):
            times[contender].append(seconds_a_pass(contender, operation))
        fastest = min(peers, key=lambda peer: min(times[peer]))
        peers = [peer for peer in peers if min(times[peer]) < 1.5 * min(times[fastest])]
    return Cell(min(times[ours]), min(times[fastest]), name_of(type(fastest)))


def report(grid, rows):
    operations = [name for name in OPERATIONS if any(name in cells for cells in rows.values())]
    unit = "µs a call" if grid == "everyday" else "ns a step"
    print(f"\n{grid}: speed-up ({unit}, hmmx against the fastest peer)\n")
    print(f"| Workload (sequences × steps) | {' | '.join(operations)} |")
    print("|---" * (len(operations) + 1) + "|")
    for workload, cells in rows.items():
        shown = (show(cells[name], workload) if name in cells else "" for name in operations)
        print(f"| {workload} | {' | '.join(shown)} |")
    columns = ([row[name].ratio for row in rows.values() if name in row] for name in operations)
    means = (f"**{statistics.geometric_mean(column):.1f}×**" for column in columns)
    print(f"| **Geometric mean** | {' | '.join(means)} |\n")
    for workload, cells in rows.items():
        for name in cells.keys() & SHORT_OPERATIONS:
            print(f"{name}, {workload}: {show(cells[name], workload)}")
    ratios = [cell.ratio for cells in rows.values() for cell in cells.values()]
    print(
        f"All {len(ratios)} cells: geometric mean {statistics.geometric_mean(ratios):.1f}×, "
        f"least {min(ratios):.1f}×, {sum(ratio < 2 for ratio in ratios)} under 2×",
        flush=True,
    )


def show(cell, workload):
    scale = 1e6 if workload.is_everyday else 1e9 / len(workload.x)
    ours, peer = (f"{x * scale:,.{0 if x * scale >= 10 else 1}f}" for x in cell[:2])
    return f"**{cell.ratio:.1f}×** ({ours} / {peer} {cell.peer_name})"


def draw_chart(rows, path):
    from matplotlib.figure import Figure

    chart = Figure(figsize=(8, 4.2), layout="constrained")
    axes = chart.subplots()
    for operation, marker in zip(next(iter(rows.values())), "osD^", strict=False):
        ratios = [cells[operation].ratio for cells in rows.values()]
        axes.plot(ratios, list(map(str, rows)), marker, label=operation)
    ticks = [1, 2, 5, 10, 20, 50]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_xlabel("Speed of hmmx, relative to the fastest peer")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    chart.legend(loc="outside upper right", ncols=4, frameon=False)
    chart.savefig(path, dpi=110)


@always_compiled()
def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("grids", nargs="*", metavar="GRID", help=f"any of {', '.join(GRIDS)}")
    parser.add_argument("--operation", action="append", choices=OPERATIONS + SHORT_OPERATIONS)
    parser.add_argument("--only", default="", help="text that a workload's name must hold")
    parser.add_argument("--avx2", action="store_true", help="hold the libraries to AVX2")
    parser.add_argument("--one-thread", action="store_true", help="hold hmmx to one thread")
    parser.add_argument("--pomegranate", action="store_true", help="add that peer, which is slow")
    parser.add_argument("--check", action="store_true", help="compile and compare, with no timing")
    parser.add_argument("--chart", help="where to draw the main grid")
    arguments = parser.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    hmmx.set_threads(1 if arguments.one_thread else None)
    for grid in arguments.grids or ["main"]:
        rows = defaultdict(dict)
        for workload in (each for each in GRIDS[grid] if arguments.only in str(each)):
            kinds = peers_for(workload, arguments.pomegranate)
            print(f"{workload}: {', '.join(map(name_of, kinds))}", file=sys.stderr)
            peers = [kind(workload) for kind in kinds]
            if workload.is_everyday:  # deeptime's threads and NumPy's would wait for each other.
                threadpool_limits(1, "openmp")
            for name in workload.operations:
                is_wanted = name in (arguments.operation or workload.operations)
                right = is_wanted and right_peers(workload, name, peers)
                if right and not arguments.check:
                    rows[workload][name] = measure(workload, name, right)
        if rows:
            report(grid, rows)
        if rows and arguments.chart and grid == "main":
            draw_chart(rows, arguments.chart)


if __name__ == "__main__":
    main()
