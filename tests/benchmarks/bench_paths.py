"""Euler paths: S1, S3 and S4."""

import math

import attrs
import numpy as np
from harness import THREADS, by_hand, jax_on, on_threads, steps_row

import mcframe as mc

DT = 1e-3
ROOT_DT = math.sqrt(DT)
NOISE = math.sqrt(2 / 5)
MU, KAPPA, THETA, XI, RHO = 0.05, 2.0, 0.04, 0.3, -0.7
RHO_REST = math.sqrt(1 - RHO**2)


@attrs.frozen
class DoubleWell(mc.SDE):
    beta: float = 5.0

    def drift(self, t, x):
        return x - x**3

    def diffusion(self, t, x):
        return math.sqrt(2 / self.beta)


@attrs.frozen
class Heston(mc.SDE):
    mu: float = MU
    kappa: float = KAPPA
    theta: float = THETA
    xi: float = XI
    rho: float = RHO

    def drift(self, t, x):
        price, variance = x
        return np.array([self.mu * price, self.kappa * (self.theta - max(variance, 0))])

    def diffusion(self, t, x):
        price, variance = x
        mixing = np.array([[price, 0], [self.xi * self.rho, self.xi * np.sqrt(1 - self.rho**2)]])
        return np.sqrt(max(variance, 0)) * mixing


@attrs.frozen
class Lorenz(mc.SDE):
    sigma: float = 10.0
    rho: float = 28.0
    beta: float = 8 / 3

    def drift(self, t, state):
        x, y, z = state
        return np.array([self.sigma * (y - x), x * (self.rho - z) - y, x * y - self.beta * z])

    def diffusion(self, t, state):
        return 1.0


def final_states(sde, x0, paths, integrator=None, dt=DT):
    simulator = mc.Simulator(sde, integrator or mc.EulerMaruyama(), dt=dt)
    return lambda seed: simulator.run(x0, 1, paths=paths, save_at=1, seed=seed).x.reshape(paths, -1)


def lorenz_path():
    simulator = mc.Simulator(Lorenz(), dt=DT)
    return lambda seed: simulator.run((1, 1, 1), 1000, seed=seed).x


def double_well_loop(rng, out):
    for path in range(len(out)):
        x = -1.0
        for _ in range(1000):
            x += (x - x * x * x) * DT + NOISE * ROOT_DT * rng.standard_normal()
        out[path, 0] = x


def heston_loop(rng, out):
    for path in range(len(out)):
        price, variance = 100.0, 0.04
        for _ in range(1000):
            first, second = rng.standard_normal(), rng.standard_normal()
            positive = max(variance, 0.0)
            spread = math.sqrt(positive) * ROOT_DT
            price *= 1 + MU * DT + spread * first
            variance += KAPPA * DT * (THETA - positive) + XI * spread * (
                RHO * first + RHO_REST * second
            )
        out[path, 0], out[path, 1] = price, variance


def lorenz_loop(rng):
    out = np.empty((10**6, 3))
    x = y = z = 1.0
    for step in range(len(out)):
        x, y, z = (
            x + 10 * (y - x) * DT + ROOT_DT * rng.standard_normal(),
            y + (x * (28 - z) - y) * DT + ROOT_DT * rng.standard_normal(),
            z + (x * y - 8 / 3 * z) * DT + ROOT_DT * rng.standard_normal(),
        )
        out[step, 0], out[step, 1], out[step, 2] = x, y, z
    return out


def lorenz_by_hand():
    loop = by_hand(lorenz_loop)
    return lambda seed: loop(np.random.default_rng(seed))


def lorenz_pyito():
    import pyito

    drift = by_hand(
        lambda t, y, _: (10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2])
    )
    sde = pyito.SDE(drift, lambda t, y, _: np.ones(3), None, args=(0.0,))
    return lambda seed: pyito.integrate(
        sde, np.ones(3), (0.0, 1000.0), DT, "euler_maruyama", n_paths=1, output="all", seed=seed
    ).reshape(-1, 3)


def with_diffrax(coefficients, x0, paths, solver="Euler", generator="threefry2x32", wide=False):
    """Cache-sized blocks on each device. A `wide` block is one system; else it is vmapped."""
    jax = jax_on(THREADS, generator)
    import diffrax

    drift, diffusion = coefficients(jax.numpy)
    block = 5000

    def solve(key, y0):
        noise = diffrax.ControlTerm(diffusion, diffrax.UnsafeBrownianPath(y0.shape, key))
        terms = diffrax.MultiTerm(diffrax.ODETerm(drift), noise)
        options = {"adjoint": diffrax.ForwardMode(), "max_steps": 1000, "throw": False}
        return diffrax.diffeqsolve(
            terms, getattr(diffrax, solver)(), 0.0, 1.0, DT, y0, **options
        ).ys[0]

    def solve_block(key):
        if wide:
            return solve(key, jax.numpy.full(block, x0[0]))
        return jax.vmap(lambda k: solve(k, jax.numpy.array(x0)))(jax.random.split(key, block))

    shape = THREADS, paths // block // THREADS
    solve_all = jax.pmap(lambda keys: jax.lax.map(solve_block, keys))
    return lambda seed: np.asarray(
        solve_all(jax.random.split(jax.random.key(seed), shape))
    ).reshape(paths, -1)


def double_well_terms(jnp):
    from lineax import DiagonalLinearOperator

    return (
        lambda t, y, _: y - y * y * y,
        lambda t, y, _: DiagonalLinearOperator(jnp.full(y.shape, NOISE)),
    )


def heston_terms(jnp):
    def drift(t, y, _):
        return jnp.array([MU * y[0], KAPPA * (THETA - jnp.maximum(y[1], 0.0))])

    def diffusion(t, y, _):
        root = jnp.sqrt(jnp.maximum(y[1], 0.0))
        return jnp.array([[root * y[0], 0.0], [XI * RHO * root, XI * RHO_REST * root]])

    return drift, diffusion


steps_row(
    "S1",
    "double well, 100,000 paths of 1,000 steps",
    10**8,
    {
        "mcframe": lambda: final_states(DoubleWell(), -1, 100_000),
        "numba by hand": lambda: on_threads(by_hand(double_well_loop), (100_000, 1)),
        "diffrax": lambda: with_diffrax(double_well_terms, (-1.0,), 100_000, wide=True),
    },
)
steps_row(
    "S3",
    "Heston, 50,000 paths of 1,000 steps",
    5 * 10**7,
    {
        "mcframe": lambda: final_states(Heston(), (100, 0.04), 50_000),
        "numba by hand": lambda: on_threads(by_hand(heston_loop), (50_000, 2)),
        "diffrax": lambda: with_diffrax(heston_terms, (100.0, 0.04), 50_000),
    },
)
steps_row(
    "S4",
    "Lorenz, one saved path of 1,000,000 steps",
    10**6,
    {"mcframe": lorenz_path, "numba by hand": lorenz_by_hand, "pyito": lorenz_pyito},
)
