"""A likelihood that can't be compiled, where all that counts is how often it is evaluated."""

import itertools
import warnings

import numpy as np
from harness import ROWS, Row

import mcframe as mc

DIM, RHO, WALKERS = 10, 0.9, 32
PRECISION = np.linalg.inv(RHO ** abs(np.arange(DIM) - np.arange(DIM)[:, None]))
CALLS = itertools.count()


class BlackBox(mc.Target):
    dim = DIM

    def log_density(self, x):
        next(CALLS)
        return -x @ PRECISION @ x / 2


def counted(sample):
    """`run(seed)` gives the draws and the evaluations: all of them, warm-up and checks too."""

    def run(seed):
        before = next(CALLS)
        return sample(seed), next(CALLS) - before - 1

    return run


def ours(draws, kernel=None):
    warnings.simplefilter("ignore", mc.InterpreterWarning)
    return counted(lambda seed: mc.Sampler(BlackBox(), kernel).run(draws, seed=seed).draws)


def by_emcee(steps, burn_in=500):
    import emcee

    def sample(seed):
        sampler = emcee.EnsembleSampler(WALKERS, DIM, BlackBox().log_density)
        sampler.random_state = np.random.RandomState(seed).get_state()
        sampler.run_mcmc(np.random.default_rng(seed).uniform(-2, 2, (WALKERS, DIM)), steps)
        return sampler.get_chain(discard=burn_in).swapaxes(0, 1)

    return counted(sample)


def ess_per_thousand(result, _seconds):
    import arviz as az

    draws, evaluations = result
    return 1000 * min(float(az.ess(draws[..., i])) for i in range(DIM)) / evaluations


def check(result):
    draws, evaluations = result
    return f"{evaluations:,} evaluations, sd {draws.std((0, 1))[:3].round(2)}"


for name, draws in (("B1", 1000), ("B1long", 20_000)):
    ROWS[name] = Row(
        f"A black-box correlated normal in {DIM} dimensions, 4 chains of {draws:,} draws",
        "least bulk ESS per 1,000 evaluations",
        ess_per_thousand,
        check,
        {
            "mcframe": lambda draws=draws: ours(draws),
            "mcframe RandomWalk": lambda draws=draws: ours(
                draws, mc.MetropolisHastings(mc.RandomWalk())
            ),
            "emcee": lambda: by_emcee(5000),  # any fewer steps would do it less than justice
        },
    )
