"""Finds each chain a starting point, and checks the user's methods before they are trusted."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.compiler import Program, call_user
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point

BATCH = 64
# Boxes to draw from until the density is positive: about 0, then positive, then of other sizes.
_BOXES = [(-2.0, 2.0)] * 5 + [(0.0, 2.0), (0.0, 1.0), (-1.0, 0.0)] * 5
_BOXES += [(low * 10.0**k, 10.0**k) for k in (1, -1, 2, -2, 3, -3, 4, 6, -6) for low in (-1, 0)] * 5


class Evaluator:
    """A target's compiled density, at points that the interpreter chooses."""

    def __init__(self, density: Density, x: np.ndarray) -> None:
        self.density = density
        self._rows = State(x=x, log_density=0.0, gradient=np.zeros(len(x))).repeat(BATCH)
        self._program = Program(_evaluate, self._rows, density.log, density, counters=1)

    def __call__(self, points: np.ndarray) -> Point:
        """A Point with one more axis, for the rows of `points`."""
        result = Point(points, np.empty(len(points)), np.empty(points.shape))
        for first in range(0, len(points), BATCH):
            part, count = slice(first, first + BATCH), min(BATCH, len(points) - first)
            self._rows.x[:count] = points[part]
            self._program(count)
            result.log_density[part] = self._rows.log_density[:count]  # type: ignore[index]
            result.gradient[part] = self._rows.gradient[:count]
        return result


def _evaluate(rows: State, log: State, model: Density, count: int) -> None:
    density = Density(model.target, log, model.gradients, model.interpret)
    for i in range(count):
        row = rows[i]
        _, row.log_density, gradient = density.at(row.x)
        if density.gradients:
            row.gradient = gradient


def given_starts(init: Any, chains: int, dim: int, discrete: bool) -> np.ndarray:
    """`init` as one row for each chain."""
    points = finite_array("init", init)
    if dim == 1 and points.ndim < 2:
        points = points.reshape(-1, 1)
    if points.shape not in ((dim,), (1, dim), (chains, dim)):
        raise ValueError(
            f"init must be one point, shaped ({dim},), or one for each chain, shaped "
            f"({chains}, {dim}); its shape is {np.shape(init)}."
        )
    if discrete and (points != np.rint(points)).any():
        raise ValueError(f"init must be whole numbers, since the target is discrete: {init!r}.")
    return np.broadcast_to(points, (chains, dim)).astype(int if discrete else float)


def dispersed_starts(seed: int, chains: int, dim: int, discrete: bool) -> Iterator[np.ndarray]:
    """Ever more distant guesses. A chain's don't depend on how many chains there are."""
    for attempt, (low, high) in enumerate(_BOXES):
        points = np.random.default_rng([attempt, seed]).uniform(low, high, (chains, dim))
        yield np.rint(points).astype(int) if discrete else points


def first_points(evaluate: Evaluator, guesses: Iterator[np.ndarray], given: bool) -> Point:
    """For each chain, the first guess at which the density is positive."""
    found = evaluate(next(guesses))
    for guess in itertools.chain(guesses, [None]):
        lost = np.isneginf(found.log_density)
        if not lost.any():
            return found
        if guess is not None:
            for column, values in zip(found, evaluate(guess[lost]), strict=True):
                column[lost] = values  # type: ignore[index]
    if not given and not lost.all():  # the support is hard to find, so the chains share
        chosen = np.arange(len(lost))
        chosen[lost] = np.resize(chosen[~lost], lost.sum())
        return Point(*(column[chosen] for column in found))  # type: ignore[index]
    chain = int(lost.argmax())
    x = found.x[chain]
    reason = _why_lost(evaluate.density, x)
    if given:
        raise ValueError(
            f"Chain {chain} can't start at x = {x}, where {reason}. "
            "Give an init at which the density is positive."
        )
    raise ValueError(
        f"No start was found in {len(_BOXES)} tries; at the last, x = {x}, {reason}. Pass an init "
        "at which the density is positive, and check the target's fields for NaN."
    )


def _why_lost(density: Density, x: np.ndarray) -> str:
    with np.errstate(all="ignore"):
        value = call_user(density.target.log_density, x, like=0.0)
    return "the gradient is NaN" if math.isfinite(value) else f"log_density is {value}"


def verified(density: Density, x: np.ndarray, log_density: float) -> Density:
    """Compare a compiled value with the interpreter's, which has the last word."""
    target = density.target
    with np.errstate(all="ignore"):
        value = call_user(target.log_density, x, like=0.0)
        if math.isclose(value, log_density, rel_tol=1e-7, abs_tol=1e-7):
            return density
        if call_user(target.log_density, x, like=0.0) != value:
            raise ValueError(
                f"log_density gave different values at the same x = {x}. It must not be random: "
                "random numbers belong in methods that have an `rng` argument."
            )
    reason = f"at x = {x} it gives {log_density} compiled, and {value} in Python"
    return attrs.evolve(density, interpret=reason)
