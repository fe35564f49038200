"""Metropolis-Hastings with a fixed proposal: M1, M1w and M2. All draws are stored."""

import math

import attrs
import numpy as np
from harness import THREADS, by_hand, jax_on, on_threads, steps_row

import mcframe as mc

MEAN, PRECISION = np.array([3.0, 6.0]), np.linalg.inv([[2.0, 0.5], [0.5, 1.0]])
STEP = 0.5


@attrs.frozen
class TwoModes(mc.Target):
    gap: float = 7.0
    dim = 2

    def log_density(self, x):
        left = -0.5 * (x[0] ** 2 + x[1] ** 2)
        right = -0.5 * ((x[0] - self.gap) ** 2 + x[1] ** 2)
        return np.logaddexp(left, right)


@attrs.frozen
class Gaussian(mc.Target):
    mean: np.ndarray = MEAN
    precision: np.ndarray = PRECISION
    dim = 2

    def log_density(self, x):
        return -0.5 * (x - self.mean) @ self.precision @ (x - self.mean)

    def gradient(self, x):
        return self.precision @ (self.mean - x)


def draws_of(target, kernel, chains, draws, **options):
    sampler = mc.Sampler(target, kernel)
    return lambda seed: sampler.run(draws, chains=chains, seed=seed, **options).draws


def two_modes(a, b, xp=np, gap=7.0):
    return xp.logaddexp(-0.5 * a * a, -0.5 * (a - gap) * (a - gap)) - 0.5 * b * b


def gaussian(a, b):
    """The log density and its gradient."""
    u, v = MEAN[0] - a, MEAN[1] - b
    along_a = PRECISION[0, 0] * u + PRECISION[0, 1] * v
    along_b = PRECISION[1, 0] * u + PRECISION[1, 1] * v
    return -0.5 * (u * along_a + v * along_b), along_a, along_b


def walk_by_hand(chains, draws):
    density = by_hand(lambda a, b: np.logaddexp(-0.5 * a * a, -0.5 * (a - 7) ** 2) - 0.5 * b * b)

    def loop(rng, out):
        for chain in out:
            a, b, here = 0.0, 0.0, density(0.0, 0.0)
            for i in range(draws):
                new_a, new_b = a + 2 * rng.standard_normal(), b + 2 * rng.standard_normal()
                there = density(new_a, new_b)
                if math.log(rng.random()) < there - here:
                    a, b, here = new_a, new_b, there
                chain[i, 0], chain[i, 1] = a, b

    return on_threads(by_hand(loop), (chains, draws, 2))


def langevin_by_hand(chains, draws):
    density, spread = by_hand(gaussian), math.sqrt(2 * STEP)

    def loop(rng, out):
        for chain in out:
            a, b, here = 0.0, 0.0, density(0.0, 0.0)
            for i in range(draws):
                u, v = rng.standard_normal(), rng.standard_normal()
                new_a, new_b = a + STEP * here[1] + spread * u, b + STEP * here[2] + spread * v
                there = density(new_a, new_b)
                back = (a - new_a - STEP * there[1]) ** 2 + (b - new_b - STEP * there[2]) ** 2
                hastings = (u * u + v * v) / 2 - back / (4 * STEP)
                if math.log(rng.random()) < there[0] - here[0] + hastings:
                    a, b, here = new_a, new_b, there
                chain[i, 0], chain[i, 1] = a, b

    return on_threads(by_hand(loop), (chains, draws, 2))


def with_blackjax(langevin, chains, draws):
    """Philox, chains in turn on each device, and scans of 100: each is several times faster."""
    jax = jax_on(THREADS, "philox2x32")
    import blackjax

    jnp = jax.numpy
    if langevin:
        kernel = blackjax.mala(lambda x: gaussian(x[0], x[1])[0], STEP)
    else:
        kernel = blackjax.normal_random_walk(lambda x: two_modes(x[0], x[1], jnp), jnp.full(2, 2.0))
    return blackjax_chains(jax, kernel, jnp.zeros(2), chains, draws)


def blackjax_chains(jax, kernel, start, chains, draws):
    split = jax.random.split

    def step(state, key):
        state = kernel.step(key, state)[0]
        return state, state.position

    def hundred_steps(state, key):
        return jax.lax.scan(step, state, split(key, 100))

    def chain(key):
        return jax.lax.scan(hundred_steps, kernel.init(start), split(key, draws // 100))[1]

    run = jax.pmap(lambda keys: jax.lax.map(chain, keys))
    return lambda seed: np.asarray(run(split(jax.random.key(seed), (THREADS, chains // THREADS))))


def add_row(name, title, langevin, *size):
    target = Gaussian() if langevin else TwoModes()
    kernel = mc.MetropolisHastings(mc.Langevin(STEP) if langevin else mc.RandomWalk(2.0))
    contestants = {
        "mcframe": lambda: draws_of(target, kernel, *size, init=[0, 0], warmup=0),
        "BlackJAX": lambda: with_blackjax(langevin, *size),
        "numba by hand": lambda: (langevin_by_hand if langevin else walk_by_hand)(*size),
    }
    steps_row(name, title, math.prod(size), contestants)


add_row("M1", "random walk, 4 chains of 1,000,000", False, 4, 10**6)
add_row("M1w", "random walk, 1,024 chains of 10,000", False, 1024, 10**4)
add_row("M2", "MALA, 4 chains of 1,000,000", True, 4, 10**6)
