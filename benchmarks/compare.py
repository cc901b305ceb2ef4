"""Times hmmx beside its peers, in one run, and prints the tables of docs/performance.md.

python benchmarks/compare.py [GRID...] [--operation NAME]... [--chart FILE]
"""

import os

# These pin an older, slower BLAS kernel, and are read when NumPy loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import argparse
import logging
import statistics
import sys
import time
import tracemalloc
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from contenders import Hmmx, peers_for
from workloads import GRIDS, OPERATIONS

import hmmx

ROUNDS = 3
SECONDS_PER_TIMING = 0.15
SECONDS_TO_SETTLE = 0.15  # Some libraries' threads spin on after a call, and slow the next.


class Cell(NamedTuple):
    """Times are nanoseconds a step."""

    ours: float
    ours_on_one_thread: float
    peer: float
    peer_name: str
    first_call_seconds: float
    peak_megabytes: float

    @property
    def ratio(self):
        return self.peer / self.ours


def timed(call):
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def nanoseconds_a_step(contender, operation, workload):
    """The median of as many calls as fit in the time."""
    time.sleep(SECONDS_TO_SETTLE)
    seconds, stop = [], time.perf_counter() + SECONDS_PER_TIMING
    while time.perf_counter() < stop:
        seconds.append(timed(getattr(contender, operation))[0])
    passes = contender.passes if operation == "em" else 1
    return 1e9 * statistics.median(seconds) / passes / len(workload.x)


def comparable(result, operation, workload):
    """Paths may tie, so they are compared by their probability."""
    if operation == "likelihood":
        return np.sum(result)
    if operation == "em":
        return np.array(result)
    result = getattr(result, "indices", result)
    if isinstance(result, hmmx.Sequences):
        result = result.values
    flat = np.concatenate(result) if isinstance(result, list) else np.asarray(result)
    if operation == "smooth":
        return flat.reshape(len(workload.x), -1)
    x = hmmx.Sequences.from_lengths(workload.x, workload.lengths)
    path = hmmx.Sequences.from_lengths(flat.ravel(), workload.lengths)
    return workload.model.log_joint(x, path).sum()


def measure(workload, operation, peers):
    ours = Hmmx(workload)
    first_call_seconds, result = timed(getattr(ours, operation))
    expected = comparable(result, operation, workload)
    peers = [peer for peer in peers if hasattr(peer, operation)]
    for peer in peers:
        found = comparable(getattr(peer, operation)(), operation, workload)
        same_part = expected[: len(found)] if operation == "em" else expected
        np.testing.assert_allclose(found, same_part, 1e-8, 1e-6, err_msg=type(peer).__name__)

    # Taking turns gives each library the same chance of a quiet moment.
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for n_threads in (1, None):
            hmmx.set_threads(n_threads)
            times[n_threads].append(nanoseconds_a_step(ours, operation, workload))
        for peer in peers:
            times[peer].append(nanoseconds_a_step(peer, operation, workload))
        fastest = min(peers, key=lambda peer: min(times[peer]))
        peers = [peer for peer in peers if min(times[peer]) < 2 * min(times[fastest])]

    tracemalloc.start()
    getattr(ours, operation)()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    best = (min(times[contender]) for contender in (None, 1, fastest))
    return Cell(*best, type(fastest).__name__.lower(), first_call_seconds, peak_bytes / 1e6)


def print_table(title, rows, show, ratio=None):
    operations = list(next(iter(rows.values())))
    print(f"\n{title}\n\n| Workload (sequences × steps) | {' | '.join(operations)} |")
    print("|---" * (len(operations) + 1) + "|")
    for workload, cells in rows.items():
        print(f"| {workload} | {' | '.join(map(show, cells.values()))} |")
    if ratio and len(rows) > 2:
        columns = ([ratio(cells[name]) for cells in rows.values()] for name in operations)
        means = (f"**{statistics.geometric_mean(column):.1f}×**" for column in columns)
        print(f"| **Geometric mean** | {' | '.join(means)} |")


def figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def report(grid, rows):
    def on_one_thread(cell):
        return cell.peer / cell.ours_on_one_thread

    print_table(
        f"{grid}: speed-up (ns a step, hmmx against the fastest peer)",
        rows,
        lambda c: f"**{c.ratio:.1f}×** ({figure(c.ours)} / {figure(c.peer)} {c.peer_name})",
        lambda c: c.ratio,
    )
    print_table(
        f"{grid}: speed-up with hmmx on one thread (peak MB on all threads)",
        rows,
        lambda c: f"{on_one_thread(c):.1f}× ({figure(c.peak_megabytes)})",
        on_one_thread,
    )
    slowest = max(cell.first_call_seconds for cells in rows.values() for cell in cells.values())
    print(f"\nSlowest first call, with any compilation: {slowest:.1f} s", flush=True)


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("grids", nargs="*", metavar="GRID", help=f"any of {', '.join(GRIDS)}")
    parser.add_argument("--operation", action="append", choices=OPERATIONS)
    parser.add_argument("--chart", help="where to draw the main grid")
    arguments = parser.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for grid in arguments.grids or GRIDS:
        rows = {}
        for workload in GRIDS[grid]:
            print(workload, file=sys.stderr)
            peers = [peer(workload) for peer in peers_for(workload)]
            chosen = [o for o in workload.operations if o in (arguments.operation or OPERATIONS)]
            rows[workload] = {name: measure(workload, name, peers) for name in chosen}
        report(grid, rows)
        if arguments.chart and grid == "main":
            draw_chart(rows, arguments.chart)


if __name__ == "__main__":
    main()
