"""Euler paths of equations from other fields: many in the rows E1 to E9, and one in E1s to E9s."""

import functools
from typing import NamedTuple

import equations_by_hand as loops
import equations_natural as natural
import equations_scalar as scalar
import numpy as np
from harness import THREADS, by_hand, jax_on, on_threads, steps_row

import mcframe as mc


class Case(NamedTuple):
    name: str  # of the classes
    loop: object
    x0: object
    dt: float
    paths: int
    steps: int
    fields: tuple = ()


def ours(case, style):
    simulator = mc.Simulator(getattr(style, case.name)(*case.fields), dt=case.dt)
    end = case.steps * case.dt
    run = functools.partial(simulator.run, case.x0, end, paths=case.paths, save_at=end)
    return lambda seed: run(seed=seed).x.reshape(case.paths, -1)


def with_numba(case):
    loop, shape = by_hand(case.loop), (case.paths, np.size(case.x0))

    def fill(rng, out):
        out[:] = case.x0
        loop(rng, out, case.steps, case.dt, *case.fields)
        return out

    if case.paths == 1:
        return lambda seed: fill(np.random.default_rng(seed), np.empty(shape))
    return on_threads(fill, shape)


def with_diffrax(case):
    """Cache-sized blocks on each device, of the natural classes with JAX in place of NumPy."""
    devices = min(THREADS, case.paths)
    jax = jax_on(devices, "threefry2x32")
    import diffrax
    from lineax import DiagonalLinearOperator

    natural.np = jnp = jax.numpy
    jnp.concatenate = lambda parts, join=jnp.concatenate: join([jnp.asarray(p) for p in parts])
    jnp.diag = lambda entries, diag=jnp.diag: diag(jnp.asarray(entries))
    sde, x0 = getattr(natural, case.name)(*case.fields), jnp.atleast_1d(jnp.array(case.x0))
    share = case.paths // devices
    block = max(n for n in range(1, max(10_000 // x0.size, 1) + 1) if share % n == 0)
    mixes = jnp.ndim(sde.diffusion(0.0, x0)) == 2

    def diffusion(t, y, _):
        value = sde.diffusion(t, y)
        return value if mixes else DiagonalLinearOperator(jnp.full(y.shape, value))

    def solve(key, y0):
        motions = sde.diffusion(0.0, x0).shape[1:] if mixes else y0.shape
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, y, _: sde.drift(t, y)),
            diffrax.ControlTerm(diffusion, diffrax.UnsafeBrownianPath(motions, key)),
        )
        options = {"adjoint": diffrax.ForwardMode(), "max_steps": case.steps + 1, "throw": False}
        end = case.steps * case.dt
        return diffrax.diffeqsolve(terms, diffrax.Euler(), 0.0, end, case.dt, y0, **options).ys[0]

    def solve_block(key):
        if x0.size == 1:  # quicker as one wide system
            return solve(key, jnp.tile(x0, block))
        return jax.vmap(solve, (0, None))(jax.random.split(key, block), x0)

    solve_all = jax.pmap(lambda keys: jax.lax.map(solve_block, keys))
    return lambda seed: np.asarray(
        solve_all(jax.random.split(jax.random.key(seed), (devices, share // block)))
    ).reshape(case.paths, -1)


def oscillators(n, paths, steps):
    x0, omega = np.linspace(0, 5, n), np.linspace(-1, 1, n)
    return Case("Kuramoto", loops.kuramoto, x0, 0.01, paths, steps, (omega,))


def assets(n, paths, steps):
    fields = np.linspace(0.1, 0.4, n), np.linalg.cholesky(0.6 * np.eye(n) + 0.4)
    return Case("Basket", loops.basket, np.full(n, 100.0), 0.004, paths, steps, fields)


def alone(case):
    """One long path. Prices have no steady state, so theirs has shorter steps instead."""
    longer = case.paths // 10
    dt = case.dt / longer if case.name in ("Sabr", "Basket") else case.dt
    return case._replace(paths=1, steps=case.steps * longer, dt=dt)


RESTING, MOLECULES = np.array([-65, 0.05, 0.6, 0.32]), np.array([20.0, 30, 40, 100, 50, 10])
CASES = {
    "E1": Case("Washboard", loops.washboard, 0.0, 0.01, 100_000, 200),
    "E2": Case("Sabr", loops.sabr, np.array([1.0, 0.2]), 0.005, 100_000, 200),
    "E3": Case("HodgkinHuxley", loops.hodgkin_huxley, RESTING, 0.01, 10_000, 1000),
    "E4": Case("Repressilator", loops.repressilator, MOLECULES, 0.01, 10_000, 500),
    "E5": oscillators(12, 2000, 250),
    "E6": oscillators(100, 100, 100),
    "E7": assets(16, 10_000, 250),
    "E8": Case("Lorenz96", loops.lorenz96, 8 + np.sin(np.arange(40.0)), 0.002, 4000, 500),
    "E9": Case("AllenCahn", loops.allen_cahn, np.zeros(1000), 0.01, 100, 1000),
}
CASES |= {f"{row}s": alone(case) for row, case in CASES.items()}

for row, case in CASES.items():
    steps_row(
        row,
        f"{case.name} in {np.size(case.x0):,}-D, {case.paths:,} x {case.steps:,} steps",
        case.paths * case.steps,
        {
            "mcframe": functools.partial(ours, case, natural),
            "mcframe-scalar": functools.partial(ours, case, scalar),
            "numba by hand": functools.partial(with_numba, case),
            "diffrax": functools.partial(with_diffrax, case),
        },
    )
