"""A call of each kind that can be checkpointed or spread, and a way to compare their results."""

import functools

import attrs
import numpy as np
from problems import DoubleWell, Gaussian, Linear, Normal, TwoModes, random_walk

import mcframe as mc


@attrs.frozen
class Noisy(mc.NoisyTarget):
    dim = 1

    def log_estimate(self, x, rng):
        return -0.5 * x[0] ** 2 + 0.3 * rng.normal()


def sampling(target, kernel=None):
    options = dict(chains=3, warmup=200, thin=2, seed=1)
    return functools.partial(mc.Sampler(target, kernel).run, 70, **options)


def positive(x):
    return x > 0


WALK = mc.MetropolisHastings(mc.RandomWalk())
WELL = mc.Simulator(DoubleWell(), dt=0.01)
PLANE = mc.Simulator(Linear(b=-1.0), mc.SRA1(), dt=0.01)
estimate = functools.partial(WELL.estimate, positive, -1.0, 1.0, seed=1)

JOBS = {
    "walk": sampling(TwoModes(), WALK),
    "langevin": sampling(Gaussian(), mc.MetropolisHastings(mc.Langevin())),
    "nuts": sampling(TwoModes()),
    "slice in gibbs": sampling(TwoModes(), mc.Gibbs({0: mc.Slice(), 1: WALK})),
    "mixture and cycle": sampling(Normal(), mc.Mixture([WALK, mc.Cycle([WALK, random_walk()])])),
    "parallel tempering": sampling(TwoModes(), mc.ParallelTempering(WALK)),
    "simulated tempering": sampling(TwoModes(), mc.SimulatedTempering(WALK)),
    "noisy": sampling(Noisy()),
    "run_until": functools.partial(mc.Sampler(TwoModes(), WALK).run_until, None, 0.1, seed=1),
    "many paths": functools.partial(WELL.run, -1.0, 1.0, paths=1500, seed=1),
    "one path": functools.partial(PLANE.run, [1, 2], 9.0, keep_increments=True, seed=1),
    "values": functools.partial(WELL.values, positive, 0, 1, paths=99, save_at=[0, 0.3, 1], seed=1),
    "antithetic": functools.partial(estimate, paths=150, antithetic=True),
    "control": functools.partial(estimate, paths=5000, control=lambda t, x: 1.0),
    "learned control": functools.partial(estimate, stderr=2e-5, control="auto"),
    "levels": functools.partial(WELL.multilevel, np.square, -1.0, 1.0, error=0.004, seed=1),
}


def bits(result):
    """Every number in a trace, paths, an estimate or an array."""
    if isinstance(result, mc.Trace):
        arrays = [result.draws, *result.stats.values(), *result.tuning.leaves()]
    elif isinstance(result, mc.Paths):
        arrays = [result.x, result.t, result.failure_time, result.dw, result.dh]
    elif isinstance(result, mc.Estimate):
        arrays = [result.value, result.stderr, result.ess, *result.interval(), result.reliable]
    else:
        arrays = [result]
    return [(np.shape(a), np.asarray(a).tobytes()) for a in arrays if a is not None]
