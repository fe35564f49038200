"""The targets of field_targets.py under each kernel. A row's name is KERNEL-TARGET.

"mcframe-scalar" runs the same scalar density as the loop by hand. JAX runs the natural one, but
for survival and counts a formula simplified by hand, with one exponential and no checks.
"""

import itertools
from typing import Any, NamedTuple

import attrs
import field_loops as loops
import field_targets as targets
import numpy as np
from bench_chains import blackjax_chains
from bench_nuts import DRAWS, WARMUP, blackjax_nuts, check, least_bulk_ess, numpyro_nuts
from field_loops import BETAS, CHAINS
from harness import ROWS, THREADS, Row, jax_on, steps_row

import mcframe as mc


class Case(NamedTuple):
    natural: mc.Target
    scalar: Any
    fields: tuple
    start: np.ndarray
    scale: float  # of a random walk's step
    draws: int  # of a random walk
    gradient: Any = None


@attrs.frozen
class InScalars(mc.Target):
    dim: int
    function: Any
    fields: tuple

    def log_density(self, x):
        return self.function(x, *self.fields)


def cases():
    mix, star, sky = targets.Mixture(), targets.Kepler(), targets.Supernovae()
    lives, events, market = targets.Survival(), targets.Counts(), targets.Volatility()
    cell = np.searchsorted(sky.grid, sky.z) - 1
    share = (sky.z - sky.grid[cell]) / np.diff(sky.grid)[cell]
    cube = 1.1 * np.ravel(list(itertools.product([-1, 0, 1], repeat=3)))

    fields = np.log(mix.weights / mix.sds), mix.means, mix.sds**-2
    yield "mixture", Case(mix, targets.mixture, fields, np.zeros(1), 3.0, 500_000)
    yield "banana", Case(targets.Banana(), targets.banana, (5.0,), np.ones(4), 0.2, 500_000)
    fields = star.t, star.velocity, star.error**-2
    yield "kepler", Case(star, targets.kepler, fields, targets.ORBIT, 0.02, 10_000)
    fields = sky.z, sky.grid, sky.magnitude, np.log1p(sky.grid), cell, share
    yield "supernovae", Case(sky, targets.supernovae, fields, targets.COSMOS, 0.02, 10_000)
    yield "cluster", Case(targets.Cluster(), targets.cluster, (2.0,), cube, 0.01, 20_000)
    fields = 16, 0.2, 0.5
    yield "phi4", Case(targets.PhiFour(), targets.phi_four, fields, np.zeros(256), 0.07, 10_000)
    fields = *lives.covariates.T.copy(), np.log(lives.time), 1.0 * lives.died
    start = np.array([0.4, 1, 0.5, -0.3])
    yield "survival", Case(lives, targets.survival, fields, start, 0.04, 20_000)
    fields, by_hand = (events.design.T.copy(), 1.0 * events.counts), targets.counts_gradient
    yield "counts", Case(events, targets.counts, fields, targets.RATES, 0.02, 20_000, by_hand)
    fields, by_hand = (market.returns**2, 0.9, 0.3**-2), targets.volatility_gradient
    start = np.zeros(1000)
    yield "volatility", Case(market, targets.volatility, fields, start, 0.015, 5000, by_hand)


def ours(target, kernel, start, draws, warmup=0):
    is_model, sampler = isinstance(target, mc.Model), mc.Sampler(target, kernel)
    init = target.parameter_layout.constrain(start)[0]._asdict() if is_model else start
    return lambda seed: sampler.run(draws, init=init, warmup=warmup, seed=seed).draws


def in_jax(jax, target):
    """The log density. The process is JAX's own, so the natural source can be given its NumPy."""
    jnp = targets.np = jax.numpy
    targets.logsumexp = jax.nn.logsumexp

    def survival(x):
        log_time, shape = np.log(target.time), jnp.exp(x[0])
        z = shape * (log_time - x[1] - target.covariates @ x[2:])
        prior = 2 * x[0] - shape - x[2:] @ x[2:] / 8
        return prior + jnp.sum(target.died * (x[0] + z - log_time) - jnp.exp(z))

    def counts(x):
        eta = target.design @ x
        return jnp.sum(target.counts * eta - jnp.exp(eta)) - x @ x / 2

    models = {targets.Survival: survival, targets.Counts: counts}
    return models.get(type(target), target.log_density)


def with_blackjax(case, draws, langevin):
    jax = jax_on(THREADS, "philox2x32")
    import blackjax

    density, scales = in_jax(jax, case.natural), np.full(len(case.start), case.scale)
    if langevin:
        kernel = blackjax.mala(density, case.scale**2)
    else:
        kernel = blackjax.normal_random_walk(density, scales)
    return blackjax_chains(jax, kernel, jax.numpy.asarray(case.start), CHAINS, draws)


def both_styles(case, kernel, draws, warmup=0):
    scalar = InScalars(len(case.start), case.scalar, case.fields)
    return {
        "mcframe": lambda: ours(case.natural, kernel, case.start, draws, warmup),
        "mcframe-scalar": lambda: ours(scalar, kernel, case.start, draws, warmup),
    }


def add_row(name, case, kernel, draws, loop, langevin=None):
    contestants = both_styles(case, kernel, draws)
    if langevin is not None:
        contestants["BlackJAX"] = lambda: with_blackjax(case, draws, langevin)
    if loop is not None:
        contestants["numba by hand"] = lambda: loop(case, draws)
    title = f"dim {len(case.start)}, {CHAINS} chains of {draws:,}"
    steps_row(name, title, CHAINS * draws, contestants)


def add_nuts_row(name, case):
    def peer(nuts):
        jax = jax_on(CHAINS, "philox2x32")
        return nuts(jax, in_jax(jax, case.natural), jax.numpy.asarray(case.start))

    def with_no_count(set_up):
        run = set_up()
        return lambda seed: (run(seed), None)

    styles = both_styles(case, mc.NUTS(), DRAWS, WARMUP).items()
    contestants = {style: lambda s=set_up: with_no_count(s) for style, set_up in styles}
    contestants |= {"BlackJAX": lambda: peer(blackjax_nuts), "NumPyro": lambda: peer(numpyro_nuts)}
    unit = "thousand ESS/s, the least of any coordinate"
    ROWS[name] = Row(
        f"dim {len(case.start)}",
        unit,
        lambda result, seconds: least_bulk_ess(result[0]) / seconds / 1000,
        check,
        contestants,
    )


for name, case in cases():
    walk, draws = mc.MetropolisHastings(mc.RandomWalk(case.scale)), case.draws
    mala = mc.MetropolisHastings(mc.Langevin(case.scale**2))
    sweeps = max(draws // len(case.start), 400)
    add_row(f"walk-{name}", case, walk, draws, loops.walk, langevin=False)
    add_row(f"mala-{name}", case, mala, draws, case.gradient and loops.langevin, langevin=True)
    if name in ("mixture", "banana", "phi4", "counts"):
        tempering = mc.ParallelTempering(walk, 1 / BETAS)
        add_row(f"gibbs-{name}", case, mc.Gibbs(walk), sweeps, loops.gibbs)
        add_row(f"slice-{name}", case, mc.Slice(10 * case.scale), sweeps // 2, loops.slices)
        add_row(f"tempering-{name}", case, tempering, draws // 4, loops.tempering)
    if name not in ("mixture", "cluster"):  # their chains stay in different modes
        add_nuts_row(f"nuts-{name}", case)

ISING, SWEEPS = targets.Ising(), 10_000
_colours = (np.add.outer(range(ISING.side), range(ISING.side)) % 2).ravel()
_sites = [np.flatnonzero(_colours == colour) for colour in range(2)]
CHESSBOARD = mc.Gibbs([(sites, targets.HeatBath(ISING, sites)) for sites in _sites])
steps_row(
    "gibbs-ising",
    f"heat-bath sweeps of {ISING.dim} spins, {CHAINS} chains of {SWEEPS:,}",
    CHAINS * SWEEPS,
    {
        "mcframe": lambda: ours(ISING, CHESSBOARD, np.ones(ISING.dim, int), SWEEPS),
        "numba by hand": lambda: loops.heat_bath(ISING.side, ISING.beta, SWEEPS),
    },
)
