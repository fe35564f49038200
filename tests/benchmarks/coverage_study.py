"""How often the default 95% interval covers, over 2,000 runs of 100,000 steps on two modes.

python tests/benchmarks/coverage_study.py
"""

import math
import resource
import time

import numpy as np
from bench_chains import TwoModes

import mcframe as mc

REPEATS, DRAWS, AT_ONCE, EXACT = 2000, 100_000, 50, 3.5
SAMPLER = mc.Sampler(TwoModes(), mc.MetropolisHastings(mc.RandomWalk(2.0)))


def first(x):
    return x[0]


def fixed_length():
    for seed in range(REPEATS // AT_ONCE):
        draws = SAMPLER.run(DRAWS, chains=AT_ONCE, seed=seed, progress=False).draws
        yield mc.estimate(draws[..., 0], per_chain=True)


def stopped():
    for seed in range(REPEATS):
        yield SAMPLER.run_until(first, 0.2, seed=seed, progress=False).estimate(first)


def report(label, estimates):
    began = time.perf_counter()
    low, high = np.hstack([np.reshape(found.interval(), (2, -1)) for found in estimates])
    share = np.mean((low < EXACT) & (high > EXACT))
    stderr = math.sqrt(share * (1 - share) / len(low))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        f"{label:28} covers {share:.2%} ± {stderr:.2%} of {len(low):,}, "
        f"in {time.perf_counter() - began:.1f} s and {peak:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    report("One chain of 100,000", fixed_length())
    report("run_until a stderr of 0.2", stopped())
