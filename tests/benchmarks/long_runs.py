"""What two workers gain, what a checkpoint costs, and how soon Ctrl-C is obeyed.

python tests/benchmarks/long_runs.py
"""

import contextlib
import functools
import multiprocessing
import os
import resource
import signal
import tempfile
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import attrs
import numpy as np

import mcframe as mc

SPAWN = multiprocessing.get_context("spawn")
WALK = mc.MetropolisHastings(mc.RandomWalk(0.5))
WELL = mc.Simulator(mc.OrnsteinUhlenbeck(1.0), dt=0.001)


@attrs.frozen
class Slow(mc.Target):
    """A correlated normal that keeps the interpreter busy for 5 ms."""

    dim = 10

    def log_density(self, x):
        end = time.thread_time() + 0.005
        while time.thread_time() < end:
            pass
        return -0.5 * (x[0] ** 2 + np.sum((x[1:] - 0.9 * x[:-1]) ** 2) / 0.19)


@attrs.frozen
class Normal(mc.Target):
    dim: int
    y: np.ndarray = 0.0

    def log_density(self, x):
        return -0.5 * np.sum(x**2) + 1e-3 * np.mean(np.sin(self.y * x[0]))


def seconds(call, **options):
    began = time.perf_counter()
    call(**options)
    return time.perf_counter() - began


def dask(workers):
    from distributed import Client

    return Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def gain_from_two_workers():
    jobs = {
        "estimate": lambda size, **on: WELL.estimate(np.square, 0, 1, paths=size * 10**4, **on),
        "5 ms likelihood": lambda size, **on: mc.Sampler(Slow()).run(
            size // 2, warmup=size // 2, **on
        ),
    }
    for kind, start in {"Dask": dask, "processes": lambda n: ProcessPoolExecutor(n, SPAWN)}.items():
        times = {name: [] for name in jobs}
        for workers in (1, 2):
            with start(workers) as executor:
                for name, job in jobs.items():
                    job(10, executor=executor)
                    times[name].append(seconds(job, size=1200, executor=executor))
        for name, (one, two) in times.items():
            print(f"{name} on {kind}: {one:.1f} s, and {two:.1f} s with two: {one / two:.2f}x")


def cost_of_a_checkpoint():
    jobs = {
        "estimate": functools.partial(WELL.estimate, np.square, 0, 1, paths=10**7),
        "NUTS": functools.partial(mc.Sampler(Normal(100)).run, 5000, thin=100),
    }
    for name, job in jobs.items():
        job()
        with tempfile.TemporaryDirectory() as folder:
            plain, saved = seconds(job), seconds(job, checkpoint=folder)
        print(f"{name}: {plain:.2f} s, and {saved:.2f} s with a checkpoint")


def write_four_gigabytes(name):
    warnings.simplefilter("ignore")
    job = {
        "draws": functools.partial(mc.Sampler(Normal(10), WALK).run, 11_300_000),
        "paths": functools.partial(WELL.run, 0, 1, paths=500_000),
        "one path": functools.partial(WELL.run, 0, 500_000),
    }[name]
    with tempfile.TemporaryDirectory() as folder:
        taken, again = seconds(job, checkpoint=folder), seconds(job, checkpoint=folder)
        size = sum(entry.stat().st_size for entry in os.scandir(folder)) / 1e9
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{name}: {size:.1f} GB in {taken:.1f} s, reopened in {again:.1f} s; peak {peak:.0f} MB")


def delay_after_ctrl_c():
    for name, target in {"interpreted": Slow(), "compiled": Normal(50, np.ones(10**6))}.items():
        kernel = mc.NUTS(step_size=1e-4)  # each step takes a thousand gradients
        mc.Sampler(target, attrs.evolve(kernel, max_depth=1)).run(1, warmup=0)
        threading.Timer(4, os.kill, (os.getpid(), signal.SIGINT)).start()
        began = time.perf_counter()
        with contextlib.suppress(KeyboardInterrupt):
            mc.Sampler(target, kernel).run()
        print(f"Ctrl-C, {name}: {time.perf_counter() - began - 4:.3f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in ("draws", "paths", "one path"):
        with ProcessPoolExecutor(1, SPAWN) as fresh:
            fresh.submit(write_four_gigabytes, name).result()
    gain_from_two_workers()
    cost_of_a_checkpoint()
    delay_after_ctrl_c()
