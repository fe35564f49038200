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
LEAST_SHRINKING = 0.05  # of the points' log volume, by two bends of a chain that is worth trying
MOST_STEPS, MOST_FAILURES, STALLED = 30, 4, 0.99  # of Levenberg and Marquardt's method
FIRST_DAMPING, DAMPING_FACTOR = 0.1, 5  # likewise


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
    """The best of no bends, the `old` ones improved, and fresh searches; and its misfit."""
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
    if min(misfit for _, misfit in found) > CLOSE and len(chain := _chained(x - mean)) > 1:
        chain = _mapped(chain, inverse, spread, np.zeros_like(mean))
        found.append(_extended(*_refined(chain, u, heights), u, heights))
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


def _chained(offsets: np.ndarray) -> np.ndarray:
    """Bends that feed one another, which a search for one at a time would miss; or else none."""
    sd, axes = offsets.std(axis=0), np.arange(offsets.shape[1])
    both_ways = (_along_axes(offsets / sd, order) for order in (axes, axes[::-1]))
    bends, gains = max(both_ways, key=lambda found: found[1].sum())
    count = MOST_BENDS if np.count_nonzero(gains > LEAST_SHRINKING) > 1 else 0
    kept = np.sort(np.argsort(-gains)[:count])
    return _mapped(bends[kept], np.diag(sd), np.diag(1 / sd), np.zeros_like(sd))


def _along_axes(x: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each coordinate pushes the later ones, by regression. With the log volume that each saves."""
    bends, squares = np.zeros((len(order) - 1, 3, len(order))), [np.cov(x.T)]
    for bend, k in zip(bends, range(len(bends), 0, -1), strict=True):
        axis, later = order[k - 1], order[k:]
        design = np.column_stack([np.ones(len(x)), x[:, order[:k]], x[:, axis] ** 2])
        bend[0, axis], bend[1, later] = 1.0, _solved(design, x[:, later])[-1]
        x = x - _shift(bend, x)
        squares.append(np.cov(x.T))
    return bends, -np.diff(np.linalg.slogdet(squares)[1]) / 2


def _refined(bends: np.ndarray, u: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, float]:
    """Levenberg and Marquardt's method on all the bends, with the paraboloid projected out."""
    best, least, damping, failures = bends, math.inf, FIRST_DAMPING, 0
    bends = bends.copy()
    for _ in range(MOST_STEPS):
        along, push = bends[:, 0], bends[:, 1]
        along /= np.linalg.norm(along, axis=1, keepdims=True)
        push -= along * np.sum(along * push, axis=1, keepdims=True)
        try:
            misfit, design, slopes = _paraboloid(straightened(bends, u), heights)
        except (np.linalg.LinAlgError, FloatingPointError):  # a wild step flattened the points
            misfit = math.inf
        if misfit < least:
            best, least, stalled = bends, misfit, misfit > STALLED * least
            if stalled or misfit < CLOSE / 50:
                break
            columns = np.column_stack([*_derivatives(bends, u, slopes), heights])
            columns -= design @ _solved(design, columns)
            products, damping = columns[:, :-1].T @ columns, damping / DAMPING_FACTOR
        elif (failures := failures + 1) > MOST_FAILURES or least == math.inf:
            break
        else:
            damping *= DAMPING_FACTOR
        squares, bends = products[:, :-1], best.copy()
        ridge = damping * np.mean(np.diag(squares)) * np.eye(len(squares))
        bends[:, :2] += np.linalg.solve(squares + ridge, products[:, -1]).reshape(len(bends), 2, -1)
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
