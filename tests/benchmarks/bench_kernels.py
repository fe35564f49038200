"""Tempering (M4), the other kernels, and the ESS of a long trace. All draws are stored."""

import math

import numpy as np
from bench_chains import TwoModes, draws_of
from harness import ROWS, Row, by_hand, on_threads, steps_row

import mcframe as mc

CHAINS, FAR, NEAR = 4, 14.0, 7.0
BETAS = np.geomspace(1, 1 / 50, 8)
RHO, SPREAD = 0.9, math.sqrt(1 - 0.9**2)
WALK, LEAP = (mc.MetropolisHastings(mc.RandomWalk(scale)) for scale in (2.0, 6.0))


class Correlated(mc.Target):
    dim = 2

    def log_density(self, x):
        return -(x[0] ** 2) / 2 - ((x[1] - RHO * x[0]) / SPREAD) ** 2 / 2


class NoisyModes(mc.NoisyTarget):
    dim = 2

    def log_estimate(self, x, rng):
        modes = np.logaddexp(-0.5 * x[0] ** 2, -0.5 * (x[0] - NEAR) ** 2)
        return modes - 0.5 * x[1] ** 2 + rng.standard_normal()


class HeatedWalk(mc.Proposal):
    """The peers' step, which widens with the temperature."""

    def move(self, target, point, state, rng):
        return target.at(point.x + 2 / math.sqrt(target.beta) * rng.standard_normal(2)), 0.0


def ours(target, kernel, draws, warmup=0):
    return lambda: draws_of(target, kernel, CHAINS, draws, init=[0, 0], warmup=warmup)


def two_modes(a, b, gap):
    return np.logaddexp(-0.5 * a * a, -0.5 * (a - gap) ** 2) - 0.5 * b * b


def each_chain(chain, draws):
    """`run(seed)`, where `chain(rng, out)` fills one chain's draws."""
    chain = by_hand(chain)

    def loop(rng, out):
        for rows in out:
            chain(rng, rows)

    return on_threads(loop, (CHAINS, draws, 2))


def walks_by_hand(draws, scales, at_random=False, barker=False, noisy=False):
    """Random walks in turn, or one at random. The flags are constants to the compiler."""
    density = by_hand(two_modes)

    def chain(rng, out):
        a, b, here = 0.0, 0.0, density(0.0, 0.0, NEAR)
        for i in range(draws):
            for turn in range(1 if at_random else len(scales)):
                scale = scales[int(rng.random() * len(scales)) if at_random else turn]
                c, d = a + scale * rng.standard_normal(), b + scale * rng.standard_normal()
                there = density(c, d, NEAR) + (rng.standard_normal() if noisy else 0.0)
                u = rng.random()
                if math.log(u / (1 - u) if barker else u) < there - here:
                    a, b, here = c, d, there
            out[i, 0], out[i, 1] = a, b

    return lambda: each_chain(chain, draws)


def gibbs_by_hand(draws):
    def chain(rng, out):
        b = 0.0
        for i in range(draws):
            a = RHO * b + SPREAD * rng.standard_normal()
            b = RHO * a + SPREAD * rng.standard_normal()
            out[i, 0], out[i, 1] = a, b

    return lambda: each_chain(chain, draws)


def tempering_by_hand(draws):
    density, levels = by_hand(two_modes), len(BETAS)

    def chain(rng, out):
        a, b, scale = np.zeros(levels), np.zeros(levels), 2 / np.sqrt(BETAS)
        here = np.full(levels, density(0.0, 0.0, FAR))
        for i in range(draws):
            for k in range(levels):
                c = a[k] + scale[k] * rng.standard_normal()
                d = b[k] + scale[k] * rng.standard_normal()
                there = density(c, d, FAR)
                if math.log(rng.random()) < BETAS[k] * (there - here[k]):
                    a[k], b[k], here[k] = c, d, there
            for k in range(i % 2, levels - 1, 2):
                if math.log(rng.random()) < (BETAS[k] - BETAS[k + 1]) * (here[k + 1] - here[k]):
                    a[k], a[k + 1], b[k], b[k + 1] = a[k + 1], a[k], b[k + 1], b[k]
                    here[k], here[k + 1] = here[k + 1], here[k]
            out[i, 0], out[i, 1] = a[0], b[0]

    return each_chain(chain, draws)


def with_eryn(walkers=256, steps=250):
    from eryn.ensemble import EnsembleSampler
    from eryn.prior import ProbDistContainer, uniform_dist

    vars(np).setdefault("in1d", np.isin)  # eryn calls it, and recent NumPy has dropped it

    def run(seed):
        np.random.seed(seed)  # noqa: NPY002 (eryn draws from the global generator)
        sampler = EnsembleSampler(
            walkers,
            2,
            lambda x: two_modes(x[:, 0], x[:, 1], FAR),
            ProbDistContainer({i: uniform_dist(-100.0, 100.0) for i in range(2)}),
            tempering_kwargs={"betas": BETAS.copy(), "adaptive": False},
            vectorize=True,
        )
        starts = np.random.default_rng(seed).normal(size=(len(BETAS), walkers, 1, 2))
        sampler.run_mcmc(starts, steps)
        return sampler.get_chain()["model_0"][:, 0, :, 0].swapaxes(0, 1)

    return run


def ess_by(make_ess):
    def set_up():
        ess, trace = make_ess(), ours(TwoModes(), WALK, 10**6)()(1)
        series = np.ascontiguousarray(trace[..., 0])
        return lambda seed: ess(series)

    return set_up


def arviz_ess():
    import arviz as az

    return lambda series: az.ess(series, method="mean")  # its quickest: no ranks


def add_row(name, title, target, kernel, draws, peer=None, warmup=0):
    contestants = {"mcframe": ours(target, kernel, draws, warmup)}
    if peer is not None:
        contestants["numba by hand"] = peer
    steps_row(name, f"{title}, {CHAINS} chains of {draws:,}", CHAINS * draws, contestants)


HEATED = mc.MetropolisHastings(HeatedWalk())
steps_row(
    "M4",
    "parallel tempering, 8 levels, 4 chains of 200,000",
    None,
    {
        "mcframe": ours(TwoModes(FAR), mc.ParallelTempering(HEATED, 1 / BETAS), 200_000),
        "mcframe, self-tuned": ours(
            TwoModes(FAR),
            mc.ParallelTempering(mc.MetropolisHastings(mc.RandomWalk()), 1 / BETAS),
            200_000,
            warmup=None,
        ),
        "numba by hand": lambda: tempering_by_hand(200_000),
        "eryn": with_eryn,
    },
)
# eryn's run is shorter, so each is credited with the steps behind the cold draws that it returns.
ROWS["M4"] = ROWS["M4"]._replace(figure=lambda x, s: len(BETAS) * x[..., 0].size / s / 1e6)

ROWS["ESS"] = Row(
    "the ESS of 4 chains of 1,000,000",
    "calls/s",
    lambda _, seconds: 1 / seconds,
    lambda ess: f"ESS {float(ess):,.0f}",
    {"mcframe": ess_by(lambda: mc.ess), "ArviZ": ess_by(arviz_ess)},
)

MANY = 10**6
CONDITIONALS = {
    0: lambda x, rng: rng.normal(RHO * x[1], SPREAD),
    1: lambda x, rng: rng.normal(RHO * x[0], SPREAD),
}
for name, title, target, kernel, peer in [
    (
        "Barker",
        "random walk under Barker's rule",
        TwoModes(),
        mc.MetropolisHastings(mc.RandomWalk(2.0), mc.Barker()),
        walks_by_hand(MANY, (2.0,), barker=True),
    ),
    ("Noisy", "pseudo-marginal walk", NoisyModes(), WALK, walks_by_hand(MANY, (2.0,), noisy=True)),
    (
        "Cycle",
        "two random walks in turn",
        TwoModes(),
        mc.Cycle([WALK, LEAP]),
        walks_by_hand(MANY, (2.0, 6.0)),
    ),
    (
        "Mixture",
        "one of two random walks",
        TwoModes(),
        mc.Mixture([WALK, LEAP]),
        walks_by_hand(MANY, (2.0, 6.0), at_random=True),
    ),
    ("Gibbs", "two exact conditionals", Correlated(), mc.Gibbs(CONDITIONALS), gibbs_by_hand(MANY)),
]:
    add_row(name, title, target, kernel, MANY, peer)
add_row("Slice", "slices of both coordinates", TwoModes(), mc.Slice(8.0), 200_000)
add_row(
    "Simulated",
    "simulated tempering, 8 levels, from one cold visit to the next",
    TwoModes(FAR),
    mc.SimulatedTempering(HEATED, 1 / BETAS),
    100_000,
    warmup=2000,
)
