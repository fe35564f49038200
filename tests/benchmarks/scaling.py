"""Time and peak memory as each size of a job grows tenfold, twice.

python tests/benchmarks/scaling.py
"""

import functools
import timeit
import tracemalloc
import warnings

import attrs
import numpy as np

import mcframe as mc


@attrs.frozen
class Normal(mc.Target):
    dim: int

    def log_density(self, x):
        return -0.5 * x @ x


class Ring(mc.SDE):
    def drift(self, t, x):
        return np.roll(x, 1) - 2 * x

    def diffusion(self, t, x):
        return 1.0


def sampling(kernel):
    def run(draws=1000, dim=100):
        return mc.Sampler(Normal(dim), kernel).run(draws, warmup=500, seed=1)

    return run


def simulating(method, *f):
    def run(paths=640, steps=100, dim=10):
        return method(mc.Simulator(Ring(), dt=1 / steps), *f, np.zeros(dim), 1, paths=paths, seed=1)

    return run


CHAINS, PATHS = dict(draws=1000, dim=100), dict(paths=640, steps=100, dim=10)
JOBS = {
    "walk": (sampling(mc.MetropolisHastings(mc.RandomWalk(0.01))), CHAINS),
    "tuned walk": (sampling(mc.MetropolisHastings(mc.RandomWalk())), CHAINS),
    "NUTS": (sampling(None), CHAINS),
    "run": (simulating(mc.Simulator.run), PATHS),
    "estimate": (simulating(mc.Simulator.estimate, np.sum), PATHS),
}


def cost(call):
    call()
    seconds = min(timeit.repeat(call, number=1, repeat=3))
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds * 1e3:8.1f} ms {peak / 1e6:7.1f} MB"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, (run, sizes) in JOBS.items():
        for size, first in sizes.items():
            calls = [functools.partial(run, **{size: first * k}) for k in (1, 10, 100)]
            print(f"{name:10} {size:5} from {first:4}:", *map(cost, calls), flush=True)
