"""Samplers by hand in numba, for any scalar density `f(x, *fields)`. Each returns `run(seed)`."""

import math

import numpy as np
from harness import by_hand, on_threads

CHAINS = 4
BETAS = 1 / np.array([1, 1.2, 1.5, 2])


def each_chain(chain, case, draws):
    """`chain(rng, x, fields, out)` fills one chain's draws."""
    chain = by_hand(chain)

    def loop(rng, out):
        for rows in out:
            chain(rng, case.start.copy(), case.fields, rows)

    return on_threads(loop, (CHAINS, draws, len(case.start)))


def compiled(function):
    """With its arguments in two tuples: numba can't spread them in a `while` loop."""
    import numba

    f = numba.njit(function, fastmath=True, error_model="numpy")  # no checks of divisors
    return by_hand(lambda arrays, fields: f(*arrays, *fields))


def walk(case, draws):
    f, scale = compiled(case.scalar), case.scale

    def chain(rng, x, fields, out):
        y, here = x.copy(), f((x,), fields)
        for i in range(draws):
            for j in range(len(x)):
                y[j] = x[j] + scale * rng.standard_normal()
            there = f((y,), fields)
            if math.log(rng.random()) < there - here:
                x, y, here = y, x, there
            for j in range(len(x)):
                out[i, j] = x[j]

    return each_chain(chain, case, draws)


def langevin(case, draws):
    """`case.gradient(x, out, *fields)` returns the log density too."""
    f, step = compiled(case.gradient), case.scale**2
    spread = math.sqrt(2 * step)

    def chain(rng, x, fields, out):
        y, g, h = x.copy(), x.copy(), x.copy()
        here = f((x, g), fields)
        for i in range(draws):
            hastings = 0.0
            for j in range(len(x)):
                noise = rng.standard_normal()
                y[j] = x[j] + step * g[j] + spread * noise
                hastings += 0.5 * noise**2
            there = f((y, h), fields)
            for j in range(len(x)):
                hastings -= (x[j] - y[j] - step * h[j]) ** 2 / (4 * step)
            if math.log(rng.random()) < there - here + hastings:
                x, y, g, h, here = y, x, h, g, there
            for j in range(len(x)):
                out[i, j] = x[j]

    return each_chain(chain, case, draws)


def gibbs(case, draws):
    """A random walk in each coordinate, on the whole density."""
    f, scale = compiled(case.scalar), case.scale

    def chain(rng, x, fields, out):
        here = f((x,), fields)
        for i in range(draws):
            for j in range(len(x)):
                old = x[j]
                x[j] += scale * rng.standard_normal()
                there = f((x,), fields)
                if math.log(rng.random()) < there - here:
                    here = there
                else:
                    x[j] = old
                out[i, j] = x[j]

    return each_chain(chain, case, draws)


def slices(case, draws):
    """By stepping out, which is the quickest way where the width suits the target."""
    f, width = compiled(case.scalar), 10 * case.scale

    def chain(rng, x, fields, out):
        here = f((x,), fields)
        for i in range(draws):
            for j in range(len(x)):
                old, level = x[j], here - rng.standard_exponential()
                x[j] = low = old - width * rng.random()
                high = low + width
                while f((x,), fields) > level:
                    x[j] = low = low - width
                x[j] = high
                while f((x,), fields) > level:
                    x[j] = high = high + width
                while True:
                    x[j] = low + (high - low) * rng.random()
                    here = f((x,), fields)
                    if here > level:
                        break
                    low, high = (x[j], high) if x[j] < old else (low, x[j])
                out[i, j] = x[j]

    return each_chain(chain, case, draws)


def tempering(case, draws):
    f, scale, levels = compiled(case.scalar), case.scale, len(BETAS)

    def chain(rng, start, fields, out):
        points, y = np.outer(np.ones(levels), start), start
        held, here = np.arange(levels), np.full(levels, f((start,), fields))
        for i in range(draws):
            for k in range(levels):
                for j in range(len(y)):
                    y[j] = points[held[k], j] + scale * rng.standard_normal()
                there = f((y,), fields)
                if math.log(rng.random()) < BETAS[k] * (there - here[k]):
                    here[k] = there
                    for j in range(len(y)):
                        points[held[k], j] = y[j]
            for k in range(i % 2, levels - 1, 2):
                if math.log(rng.random()) < (BETAS[k] - BETAS[k + 1]) * (here[k + 1] - here[k]):
                    held[k], held[k + 1] = held[k + 1], held[k]
                    here[k], here[k + 1] = here[k + 1], here[k]
            for j in range(len(y)):
                out[i, j] = points[held[0], j]

    return each_chain(chain, case, draws)


def heat_bath(side, beta, draws):
    """Sweeps of the Ising model, with a table of the five chances."""
    chances = 1 / (1 + np.exp(-2 * beta * np.arange(-4, 5)))

    def loop(rng, out):
        for chain in out:
            s = np.ones((side, side), np.int64)
            for draw in range(draws):
                for i in range(side):
                    for j in range(side):
                        near = s[i - 1, j] + s[i + 1 - side, j] + s[i, j - 1] + s[i, j + 1 - side]
                        s[i, j] = 1 if rng.random() < chances[near + 4] else -1
                        chain[draw, i * side + j] = s[i, j]

    return on_threads(by_hand(loop), (CHAINS, draws, side * side))
