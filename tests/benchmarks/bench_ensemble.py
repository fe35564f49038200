"""The ensemble kernel beside emcee, and what a second worker gains on a slow likelihood."""

import atexit
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from bench_black_box import DIM, PRECISION, WALKERS, by_emcee, check, counted, ess_per_thousand
from bench_black_box import BlackBox as Counted
from harness import ROWS, Row, steps_row

import mcframe as mc

STEPS, SLOW_STEPS, SECONDS = 5000, 40, 0.005


class Quick(mc.Target):
    dim = DIM

    def log_density(self, x):
        return -x @ PRECISION @ x / 2


class Slow(Quick):
    def log_density(self, x):
        until = time.thread_time() + SECONDS
        while time.thread_time() < until:
            pass
        return super().log_density(x)


def ours(target, draws, warmup, kernel=None, executor=None):
    warnings.simplefilter("ignore", mc.McframeWarning)
    sampler = mc.Sampler(target, kernel or mc.Ensemble(WALKERS))
    options = dict(chains=1, warmup=warmup, executor=executor, progress=False)
    return lambda seed: sampler.run(draws, seed=seed, **options).draws


def vectorised_emcee():
    import emcee

    def log_densities(x):
        return -np.einsum("wi,wi->w", x @ PRECISION, x) / 2

    def run(seed):
        sampler = emcee.EnsembleSampler(WALKERS, DIM, log_densities, vectorize=True)
        sampler.run_mcmc(np.random.default_rng(seed).uniform(-2, 2, (WALKERS, DIM)), STEPS)
        return sampler.get_chain(discard=500)

    return run


def cluster(workers):
    from distributed import Client

    local = dict(host="127.0.0.1", dashboard_address=None)
    client = Client(n_workers=workers, threads_per_worker=1, processes=True, **local)
    atexit.register(client.close)
    return client


steps_row(
    "W1",
    f"One ensemble of {WALKERS} walkers on a cheap normal in {DIM} dimensions, on one core",
    WALKERS * STEPS,
    {"mcframe": lambda: ours(Quick(), STEPS - 500, 500), "emcee, vectorised": vectorised_emcee},
)

ROWS["W2"] = Row(
    f"One ensemble of {WALKERS} walkers on the same normal as a black box, {STEPS:,} steps",
    "least bulk ESS per 1,000 evaluations",
    ess_per_thousand,
    check,
    {
        "mcframe": lambda: counted(ours(Counted(), STEPS - 500, 500)),
        "mcframe Stretch": lambda: counted(
            ours(Counted(), STEPS - 500, 500, mc.Ensemble(WALKERS, mc.Stretch()))
        ),
        "emcee": lambda: by_emcee(STEPS),
    },
)

for name, kind, pool in (("W3", "processes", ProcessPoolExecutor), ("W3dask", "Dask", cluster)):
    ROWS[name] = Row(
        f"One default ensemble on a likelihood of 5 ms in {DIM} dimensions, on {kind}",
        "draws/s",
        lambda draws, seconds: draws[..., 0].size / seconds,
        lambda draws: f"sum {draws.sum()!r}",
        {
            "mcframe, 2 workers": lambda pool=pool: ours(
                Slow(), SLOW_STEPS, 0, mc.Ensemble(), pool(2)
            ),
            "1 worker": lambda pool=pool: ours(Slow(), SLOW_STEPS, 0, mc.Ensemble(), pool(1)),
            "no executor": lambda: ours(Slow(), SLOW_STEPS, 0, mc.Ensemble()),
        },
    )
