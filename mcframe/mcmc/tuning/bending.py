"""Straightens curved ridges, by bends that are fitted to the log densities already seen.

A bend moves each point by `push` times the square of its distance from `centre`, measured `along`
some direction. The push leaves that distance as it is, so a bend keeps volumes and the opposite
push undoes it: the additive coupling of Dinh, Krueger and Bengio (2015), "NICE: non-linear
independent components estimation". Bends are shaped (bend, 3, dim), and are chosen so that a
paraboloid fits the straightened points.
"""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np

from mcframe.mcmc.tuning import paraboloid

MOST_BENDS = 4
LEAST_GAIN = 0.75  # each bend must cut the misfit to this share
CLOSE = 0.05  # a misfit that is not worth cutting
MOST_STEPS, MOST_FAILURES, STALLED = 20, 2, 0.97  # of Gauss and Newton's method


def straightened(bends: np.ndarray, x: np.ndarray) -> np.ndarray:
    """One point, or rows of them."""
    x = x.copy()
    for i in range(len(bends)):
        x -= _shift(bends[i], x)
    return x


def bent(bends: np.ndarray, x: np.ndarray) -> np.ndarray:
    x = x.copy()
    for i in range(len(bends)):
        x += _shift(bends[len(bends) - 1 - i], x)
    return x


def _shift(bend: np.ndarray, x: np.ndarray) -> np.ndarray:
    along, push, centre = bend[0], bend[1], bend[2]
    return push * np.sum(along * (x - centre), axis=-1, keepdims=True) ** 2


def fitted_bends(x: np.ndarray, heights: np.ndarray, old: np.ndarray) -> tuple[np.ndarray, float]:
    """The best of no bends, the `old` ones improved, and a fresh search; and its misfit."""
    if x.shape[1] == 1 or not _degree(x):
        return old, math.inf
    mean = x.mean(axis=0)
    u, spread = paraboloid.whitened(x - mean)
    inverse = paraboloid.inverse(spread)
    found = [(old[:0], _paraboloid(u, heights)[0])]
    if len(old):
        old = _mapped(old, inverse, spread, -inverse @ mean)
        found.append(_extended(*_refined(old, u, heights), u, heights))
    if found[-1][1] > CLOSE:
        found.append(_extended(*found[0], u, heights))
    best, misfit = min(found, key=lambda pair: max(pair[1], CLOSE) / LEAST_GAIN ** len(pair[0]))
    return _mapped(best, spread, inverse, mean), misfit


def _mapped(
    bends: np.ndarray, matrix: np.ndarray, inverse: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """The same bends, for the points matrix @ x + shift. Each direction has the length 1."""
    along, push, centre = bends[:, 0] @ inverse, bends[:, 1] @ matrix.T, bends[:, 2] @ matrix.T
    length = np.linalg.norm(along, axis=1, keepdims=True)
    return np.stack([along / length, push * length**2, centre + shift], axis=1)


def _extended(
    bends: np.ndarray, misfit: float, u: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, float]:
    while len(bends) < MOST_BENDS and misfit > CLOSE:
        guess = _guess(straightened(bends, u), heights)
        more, less = _refined(np.concatenate([bends, guess]), u, heights)
        if less > LEAST_GAIN * misfit:
            break
        bends, misfit = more, less
    return bends, misfit


def _degree(x: np.ndarray) -> int:
    """4 or 3, if the points can fix a polynomial of that degree; or else 0."""
    count, dim = x.shape
    return next((k for k in (4, 3) if count > 1.2 * math.comb(dim + k, k) + 8 * dim), 0)


def _guess(x: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """A bend shows in a polynomial's highest terms, which vary most along its direction."""
    u, spread = paraboloid.whitened(x - x.mean(axis=0))
    dim, degree = u.shape[1], _degree(u)
    design, powers = _monomials(u, degree)
    tensor = np.zeros((dim + 1,) * degree)
    tensor[tuple(powers)] = _solved(design, heights)
    symmetric = np.sum([tensor.transpose(p) for p in itertools.permutations(range(degree))], axis=0)
    highest = symmetric[(slice(dim),) * degree].reshape(dim, -1)
    direction = np.linalg.eigh(highest @ highest.T)[1][:, -1]
    s = u @ direction
    squares = s**2 - 1 - s * np.mean(s**3)  # what no line in s explains
    bend = np.array([[direction, squares @ u / (squares @ squares), np.zeros(dim)]])
    return _mapped(bend, spread, paraboloid.inverse(spread), x.mean(axis=0))


def _refined(bends: np.ndarray, u: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, float]:
    """Gauss and Newton's method, on all the bends and the paraboloid together."""
    best, least, change, failures = bends, math.inf, np.zeros_like(bends), 0
    for _ in range(MOST_STEPS):
        bends = best + change
        along, push = bends[:, 0], bends[:, 1]
        along /= np.linalg.norm(along, axis=1, keepdims=True)
        push -= along * np.sum(along * push, axis=1, keepdims=True)
        misfit, design, slopes = _paraboloid(straightened(bends, u), heights)
        if misfit > least:
            change, failures = change / 3, failures + 1
            if failures > MOST_FAILURES:
                break
            continue
        best, least, stalled = bends, misfit, misfit > STALLED * least
        if stalled or misfit < CLOSE / 50:
            break
        step = _solved(np.hstack([*_derivatives(bends, u, slopes), design]), heights)
        change[:, :2] = step[: change[:, :2].size].reshape(len(bends), 2, -1)
    return best, least


def _derivatives(bends: np.ndarray, u: np.ndarray, slopes: np.ndarray) -> list[np.ndarray]:
    """Of the paraboloid's heights, by each direction and push, which stay at right angles."""
    columns: list[np.ndarray] = []
    for i in reversed(range(len(bends))):
        along, push, centre = bends[i]
        v = straightened(bends[:i], u) - centre
        s = (v @ along)[:, None]
        onward, sideways = (slopes @ along)[:, None] * s**2, 2 * s * (slopes @ push)[:, None]
        columns[:0] = onward * push - sideways * v, onward * along - slopes * s**2
        slopes = slopes - sideways * along
    return columns


def _paraboloid(x: np.ndarray, heights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Its misfit, its terms and its gradient at each point. It needn't have a top."""
    u, spread = paraboloid.whitened(x - x.mean(axis=0))
    design, powers = _monomials(u, 2)
    half = np.zeros((u.shape[1] + 1,) * 2)
    half[tuple(powers)] = found = _solved(design, heights)
    form = (half + half.T)[:, :-1]
    slopes = (u @ form[:-1] + form[-1]) @ paraboloid.inverse(spread)
    return float(np.std(heights - design @ found)), design, slopes


def _monomials(u: np.ndarray, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """A column for each, and the coordinates that it multiplies, of which the last stands for 1."""
    padded = np.vstack([u.T, np.ones(len(u))])
    powers = np.array(list(itertools.combinations_with_replacement(range(len(padded)), degree))).T
    return functools.reduce(np.multiply, (padded[row] for row in powers)).T, powers


def _solved(design: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Least squares, where some columns may add nothing to the others."""
    squares = design.T @ design
    ridge = 1e-9 * np.diag(squares) + 1e-12 * len(design)
    return np.linalg.solve(squares + np.diag(ridge), design.T @ heights)
