"""Every scheme but Euler's, and what a functional or a control adds to a step."""

import math

import attrs
import numpy as np
from bench_paths import DT, ROOT_DT, DoubleWell, final_states, with_diffrax
from harness import by_hand, on_threads, steps_row

import mcframe as mc

MU, SIGMA = 0.05, 0.2
LOGISTIC_DT = 5e-3
PATHS = 50_000


@attrs.frozen
class Stock(mc.SDE):
    mu: float = MU
    sigma: float = SIGMA

    def drift(self, t, x):
        return self.mu * x

    def diffusion(self, t, x):
        return self.sigma * x


@attrs.frozen
class Logistic(mc.SDE):
    rate: float = 1.0
    sigma: float = 0.5

    def drift(self, t, x):
        return self.rate * x * (1 - x)

    def diffusion(self, t, x):
        return -self.sigma * x * (1 - x)


class Quartic(mc.Target):
    dim = 1

    def log_density(self, x):
        return x[0] ** 2 / 2 - x[0] ** 4 / 4


def milstein_loop(rng, out):
    for path in range(len(out)):
        x = 1.0
        for _ in range(1000):
            dw = ROOT_DT * rng.standard_normal()
            x *= 1 + MU * DT + SIGMA * dw + SIGMA**2 / 2 * (dw * dw - DT)
        out[path, 0] = x


def theta_loop(rng, out):
    """Three of Newton's iterations a step, with no test of whether they found the root."""
    half, root_dt = LOGISTIC_DT / 2, math.sqrt(LOGISTIC_DT)
    for path in range(len(out)):
        x = 1.1
        for _ in range(200):
            growth = x * (1 - x)
            known = x + growth * (half - 0.5 * root_dt * rng.standard_normal())
            x = known + half * growth
            for _ in range(3):
                x -= (x - half * x * (1 - x) - known) / (1 - half * (1 - 2 * x))
        out[path, 0] = x


def stock_terms(jnp):
    return lambda t, y, _: MU * y, lambda t, y, _: SIGMA * y.reshape(1, 1)


def scheme_row(integrator, title, sde, x0):
    steps_row(
        type(integrator).__name__,
        f"{title}, {PATHS:,} paths of 1,000 steps",
        PATHS * 1000,
        {
            "mcframe": lambda: final_states(sde, x0, PATHS, integrator),
            "mcframe, Euler": lambda: final_states(sde, x0, PATHS),
        },
    )


def estimates(f, **options):
    simulator = mc.Simulator(DoubleWell(), dt=DT)
    return lambda: (
        lambda seed: np.atleast_2d(
            simulator.estimate(f, -1, 1, paths=PATHS, seed=seed, **options).value
        )
    )


def crossed(x):
    return x > 0


steps_row(
    "S2",
    "geometric Brownian motion by Milstein, 100,000 paths of 1,000 steps",
    10**8,
    {
        "mcframe": lambda: final_states(Stock(), 1, 100_000, mc.Milstein()),
        "numba by hand": lambda: on_threads(by_hand(milstein_loop), (100_000, 1)),
        "diffrax": lambda: with_diffrax(stock_terms, (1.0,), 100_000, "ItoMilstein", "philox2x32"),
    },
)
steps_row(
    "S5",
    "logistic equation by θ-Euler, 20,000 paths of 200 steps",
    4 * 10**6,
    {
        "mcframe": lambda: final_states(Logistic(), 1.1, 20_000, mc.ThetaEuler(0.5), LOGISTIC_DT),
        "numba by hand": lambda: on_threads(by_hand(theta_loop), (20_000, 1)),
    },
)
for scheme in mc.WeakEuler, mc.TamedEuler, mc.Heun, mc.SRA1, mc.WeakRungeKutta:
    scheme_row(scheme(), "double well", DoubleWell(), -1)
scheme_row(mc.BAOAB(), "a particle in a double well", mc.UnderdampedLangevin(Quartic()), (-1, 0))
scheme_row(mc.Exact(), "Ornstein-Uhlenbeck", mc.OrnsteinUhlenbeck(), 1)
steps_row(
    "functionals",
    f"estimates on the double well, {PATHS:,} paths of 1,000 steps",
    PATHS * 1000,
    {
        "mcframe, bare": estimates(crossed),
        "mcframe, control": estimates(crossed, control=lambda t, x: 1.5 if x < 0 else 0.0),
        "mcframe, time average": estimates(mc.TimeAverage()),
        "mcframe, maximum": estimates(mc.Maximum(continuous=False)),
        "mcframe, barrier": estimates(mc.Hits(upper=0, continuous=False)),
        "mcframe, with bridge": estimates(mc.Hits(upper=0)),
    },
)
