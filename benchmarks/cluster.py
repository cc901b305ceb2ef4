"""What Dask costs, when a second worker pays, and how memory grows with a local scheduler.

    python benchmarks/cluster.py speed|overhead|memory

The cluster is two one-thread processes on this machine. Each stands in for a one-core machine.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

import dask.bag
import numpy as np
from distributed import Client, LocalCluster

import hmmx

N_STATES, LENGTH, N_ROUNDS = 8, 1000, 5
MODEL = hmmx.HMM(
    np.full(N_STATES, 1 / N_STATES),
    0.9 * np.eye(N_STATES) + 0.1 / N_STATES,
    hmmx.Gaussian(np.linspace(-2, 2, N_STATES), np.ones(N_STATES)),
)


def sequences(n_steps, seed):
    return hmmx.Sequences(np.random.default_rng(seed).normal(size=(n_steps // LENGTH, LENGTH)))


def bag_of(n_steps, n_partitions):
    seeds = dask.bag.from_sequence(range(n_partitions), partition_size=1)
    return seeds.map(partial(sequences, n_steps // n_partitions))


@contextmanager
def two_workers():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        hmmx.distributed.fit(bag_of(400_000, 4), MODEL, max_iter=2, scheduler=client)
        yield client


def update_ms(fit, data, n_updates=5, **options):
    """The time of the quickest update. The last visit only scores, so it is left out."""
    marks = []

    def mark(_):
        marks.append(time.perf_counter())

    fit(data, MODEL, max_iter=n_updates + 1, tol=0, callback=mark, **options)
    return 1000 * np.diff(marks[:-1]).min()


def print_quickest(sizes, measure):
    """A row for each size. Its rounds are far apart, so that a busy spell spoils only one."""
    rounds = [[list(measure(size)) for size in sizes] for _ in range(N_ROUNDS)]
    for size, times in zip(sizes, np.min(rounds, axis=0), strict=True):
        print(f"{size:,}", *(f"{each:.1f}" for each in times), sep=" | ")


def speed():
    def measure(n_steps):
        for n_threads in 1, 2:
            hmmx.set_threads(n_threads)
            yield update_ms(hmmx.fit, sequences(n_steps, 0))
        for scheduler in None, client:
            yield update_ms(hmmx.distributed.fit, bag_of(n_steps, 2), scheduler=scheduler)

    print("steps | ms an update: local, 1 thread | local, 2 | Dask threads, 2 | 2 workers")
    with two_workers() as client:
        print_quickest([10**4, 10**5, 10**6, 3 * 10**6, 10**7], measure)


def overhead():
    def measure(n_partitions):
        bag = bag_of(n_partitions * LENGTH, n_partitions)
        return (update_ms(hmmx.distributed.fit, bag, scheduler=each) for each in (None, client))

    print("partitions of 1,000 steps | ms an update: Dask threads | 2 workers")
    with two_workers() as client:
        print_quickest([2, 10, 100], measure)


def peak_megabytes(n_partitions):
    """In a new process: score and fit partitions of 16 MB, on two threads."""
    hmmx.set_threads(2)
    bag = bag_of(n_partitions * 2_000_000, n_partitions)
    hmmx.distributed.log_likelihood(MODEL, bag)
    hmmx.distributed.fit(bag, MODEL, max_iter=1)
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def memory():
    print("collection, MB | peak memory, MB")
    for n_partitions in 4, 16, 128:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(
                f"{16 * n_partitions:,} | {pool.submit(peak_megabytes, n_partitions).result():.0f}"
            )


if __name__ == "__main__":
    tables = {each.__name__: each for each in (speed, overhead, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    tables[parser.parse_args().table]()
