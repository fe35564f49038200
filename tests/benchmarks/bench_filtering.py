"""A bootstrap filter on a linear model, on one thread, with one step between observations."""

import math
import warnings

import numpy as np
from harness import ROWS, Row

import mcframe as mc

TIMES, DECAY, STEP_SD, NOISE_SD = 1000, 0.9, 0.5, 0.5


def series():
    rng, x = np.random.default_rng(0), np.zeros(TIMES)
    for i in range(1, TIMES):
        x[i] = DECAY * x[i - 1] + STEP_SD * rng.standard_normal()
    return x + NOISE_SD * rng.standard_normal(TIMES)


def ours(count, keeps_states):
    sde = mc.OrnsteinUhlenbeck(rate=1 - DECAY, sigma=STEP_SD)
    method = mc.ParticleFilter(sde, lambda t, x, y: mc.logpdf.normal(y, x, NOISE_SD), dt=1)
    data = np.arange(TIMES), series(), mc.PerPath(lambda rng: rng.normal())
    if keeps_states:
        warnings.simplefilter("ignore", mc.ReliabilityWarning)  # 100 particles are too few
        return lambda seed: method.run(*data, particles=count, seed=seed).log_likelihood
    return lambda seed: method.log_likelihoods(*data, repeats=1, particles=count, seed=seed)[0]


def with_particles(count):
    import particles
    from particles import kalman, state_space_models

    model = kalman.LinearGauss(rho=DECAY, sigmaX=STEP_SD, sigmaY=NOISE_SD, sigma0=1.0)
    bootstrap = state_space_models.Bootstrap(ssm=model, data=series())

    def run(seed):
        np.random.seed(seed)  # noqa: NPY002 - the package has no other way
        smc = particles.SMC(fk=bootstrap, N=count, resampling="systematic", collect="off")
        smc.run()
        return smc.logLt

    return run


for count in (100, 10_000):
    ROWS[f"F{round(math.log10(count))}"] = Row(
        f"{count:,} particles through {TIMES:,} observations",
        "observations/ms",
        lambda _, seconds: TIMES / seconds / 1e3,
        lambda log_likelihood: f"log likelihood {log_likelihood:.1f}",
        {
            "mcframe": lambda count=count: ours(count, keeps_states=False),
            "mcframe, with states": lambda count=count: ours(count, keeps_states=True),
            "particles": lambda count=count: with_particles(count),
        },
    )
