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


def fitted_bends(x: np.ndarray, heights: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The best of no bends, the `old` ones and a fresh search."""
    dim = x.shape[1]
    if dim == 1 or not _degree(x):
        return old
    found = [(old[:0], _misfit(x, heights))]
    if len(old):
        found.append((old, _misfit(straightened(old, x), heights)))
    if min(misfit for _, misfit in found) > CLOSE:
        centre = x.mean(axis=0)
        u, spread = paraboloid.whitened(x - centre)
        bends, misfit = _one_by_one(u, heights, found[0][1])
        along, push = bends[:, 0] @ paraboloid.inverse(spread), bends[:, 1] @ spread.T
        found.append((np.stack([along, push, bends[:, 2] + centre], axis=1), misfit))
    return min(found, key=lambda pair: max(pair[1], CLOSE) / LEAST_GAIN ** len(pair[0]))[0]


def _one_by_one(u: np.ndarray, heights: np.ndarray, misfit: float) -> tuple[np.ndarray, float]:
    bends = np.zeros((0, 3, u.shape[1]))
    while len(bends) < MOST_BENDS and misfit > CLOSE:
        guess = _guess(straightened(bends, u), heights)
        more, less = _refined(np.concatenate([bends, [guess]]), u, heights)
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
    push = spread @ (squares @ u) / (squares @ squares)
    along = direction @ paraboloid.inverse(spread)
    return np.array([along / math.sqrt(along @ along), push * (along @ along), np.zeros(dim)])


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
        if stalled or misfit < CLOSE / 5:
            break
        step = _solved(np.hstack([*_derivatives(bends, u, slopes), design]), heights)
        change[:, :2] = step[: change[:, :2].size].reshape(len(bends), 2, -1)
    return best, least


def _derivatives(bends: np.ndarray, u: np.ndarray, slopes: np.ndarray) -> list[np.ndarray]:
    """Of the paraboloid's heights, by each direction and push, which stay at right angles."""
    columns: list[np.ndarray] = []
    for i in reversed(range(len(bends))):
        v, (along, push, _) = straightened(bends[:i], u), bends[i]
        s = (v @ along)[:, None]
        onward, sideways = (slopes @ along)[:, None] * s**2, 2 * s * (slopes @ push)[:, None]
        columns[:0] = onward * push - sideways * v, onward * along - slopes * s**2
        slopes = slopes - sideways * along
    return columns


def _misfit(x: np.ndarray, heights: np.ndarray) -> float:
    return _paraboloid(x, heights)[0]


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
