"""Finds each chain a starting point, and checks the user's methods before they are trusted."""

from __future__ import annotations

import itertools
import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.compiler import Program, call_user
from mcframe.core.state import State
from mcframe.mcmc.density import Density
from mcframe.mcmc.hosting import hosted
from mcframe.targets import data
from mcframe.targets.model import Model
from mcframe.targets.naming import described
from mcframe.targets.target import Target

BATCH = 64
WORTH_OPTIMISING = 50_000  # operations in an evaluation, of which a start takes a hundred
TRIES_AT_INIT, TRIES_AT_GUESS = 1000, 20  # for a noisy estimate that isn't zero
# Boxes to draw from until the density is positive: about 0, then positive, then of other sizes.
_BOXES = [(-2.0, 2.0)] * 5 + [(0.0, 2.0), (0.0, 1.0), (-1.0, 0.0)] * 5
_BOXES += [(low * 10.0**k, 10.0**k) for k in (1, -1, 2, -2, 3, -3, 4, 6, -6) for low in (-1, 0)] * 5
_ABOUT_SHAPES = re.compile("broadcast|mismatch|not aligned|out of bounds|did not match")


class Points(NamedTuple):
    """Rows of positions, with what is known at each."""

    x: np.ndarray
    log_density: np.ndarray
    gradient: np.ndarray

    def rows(self, chosen: Any) -> Points:
        return Points(*(column[chosen] for column in self))

    def put(self, chosen: Any, others: Points) -> None:
        for column, values in zip(self, others, strict=True):
            column[chosen] = values


class Evaluator:
    """A target's compiled density, at points that the interpreter chooses."""

    has_fast_host = False  # which NUTS can then share

    def __init__(self, density: Density, x: np.ndarray, hasty_below: float = 0) -> None:
        """`hasty_below` is as for a Program. A host, which gives the gradients, has its own."""
        self.density, self.pace = density, math.inf  # the seconds that a point last took
        self._rows = State(x=x, log_density=0.0, gradient=np.zeros(len(x))).repeat(BATCH)
        parts = _evaluate, self._rows, density.log
        if density.gradients and not density.discrete:
            self._program = hosted(*parts, density=density, x=x, counters=1)
            self.has_fast_host = not self._program.is_hasty
        else:
            self._program = Program(*parts, density, counters=1, hasty_below=hasty_below)

    @property
    def is_interpreted(self) -> bool:
        return self._program.is_interpreted

    def __call__(self, points: np.ndarray) -> Points:
        if (count := len(points)) > BATCH:
            batches = [self(points[first : first + BATCH]) for first in range(0, count, BATCH)]
            return Points(*map(np.concatenate, zip(*batches, strict=True)))
        rows = self._rows
        rows.x[:count] = points
        began = time.perf_counter()
        self._program(count)
        self.pace = (time.perf_counter() - began) / max(count, 1)
        return Points(points, rows.log_density[:count].copy(), rows.gradient[:count].copy())


def _evaluate(rows: State, log: State, model: Density, count: int) -> None:
    density = Density(model.target, log, model.gradients, model.interpret)
    for i in range(count):
        row = rows[i]
        point = density.at(row.x)
        row.log_density = point.log_density
        if density.gradients:
            row.gradient = point.gradient


class Estimator:
    """A noisy target's estimates, in the interpreter. One of zero is tried again."""

    has_fast_host = False

    def __init__(self, density: Density, seed: int, tries: int) -> None:
        self.density, self._seed, self._tries = density, seed, tries

    def __call__(self, points: np.ndarray) -> Points:
        estimates = [self._estimate(x, row) for row, x in enumerate(points)]
        return Points(points, np.array(estimates), np.zeros(points.shape))

    def _estimate(self, x: np.ndarray, row: int) -> float:
        density = attrs.evolve(self.density, rng=np.random.default_rng([row, self._seed, 1]))
        with np.errstate(all="ignore"):
            estimates = (density.at(x).log_density for _ in range(self._tries))
            return next((value for value in estimates if value > -math.inf), -math.inf)


def checked_start(
    density: Density, x: np.ndarray, guesses: Iterator[np.ndarray], given: bool, seed: int
) -> tuple[Any, Points]:
    """An evaluator whose density has been checked, and the chains' first points."""
    if density.noisy:
        estimate = Estimator(density, seed, TRIES_AT_INIT if given else TRIES_AT_GUESS)
        return estimate, first_points(estimate, guesses, given)
    evaluate = Evaluator(density, x, WORTH_OPTIMISING)
    try:
        points = first_points(evaluate, guesses, given)
    except (ValueError, IndexError) as error:
        if isinstance(density.target, Model) and _ABOUT_SHAPES.search(str(error)):
            error.add_note(f"{data.shapes_of(density.target)}.")  # NumPy knows no names
        raise
    if isinstance(density.target, Model):
        data.check_shapes_and_masks(density.target, points.x[0])
    checked = verified(density, points.x[0], points.log_density[0])
    if checked is not density:
        evaluate = Evaluator(checked, x, WORTH_OPTIMISING)
        points = evaluate(points.x)
    return evaluate, points


def guessed_starts(target: Target, init: Any, chains: int, seed: int) -> Iterator[np.ndarray]:
    """Rows to try in turn, one for each chain."""
    dim, discrete = target.dim, bool(target.discrete)
    dispersed = dispersed_starts(seed, chains, dim, discrete)
    if not isinstance(target, Model):
        return dispersed if init is None else iter([given_starts(init, chains, dim, discrete)])
    if callable(starts := getattr(target, "starts", None)):  # the model knows where its bulk is
        dispersed = itertools.chain(map(starts, [chains], [seed]), dispersed)
    if init is None:
        return dispersed
    layout, values = target.parameter_layout, _named_starts(target, init, chains)
    if all(set(layout.shapes) <= set(one) for one in values):
        return iter([np.array([layout.unconstrain(one) for one in values])])
    return (np.array(list(map(layout.unconstrain, values, rest))) for rest in dispersed)


def _named_starts(model: Model, init: Any, chains: int) -> list[Mapping[str, Any]]:
    """A dict for each chain. Rows such as those of `Trace.draws` will do too."""
    layout = model.parameter_layout
    if is_named(init):
        init = [init]
    elif not (isinstance(init, list | tuple) and init and all(map(is_named, init))):
        if np.size(init) not in (layout.width, chains * layout.width):
            raise ValueError(
                f"init must be a dict with any of the keys {list(layout.shapes)}, or a list of "
                f"one for each chain, not {init!r}."
            )
        init = list(map(layout.of_row, given_starts(init, chains, layout.width, False)))
    if len(init) not in (1, chains):
        raise ValueError(
            f"init must be one dict, or {chains}: one for each chain. Got {len(init)}."
        )
    dicts = [one._asdict() if hasattr(one, "_asdict") else dict(one) for one in init]
    return dicts * (chains // len(dicts))


def is_named(values: Any) -> bool:
    is_series = hasattr(values, "iloc") and values.ndim == 1 and isinstance(values.index[0], str)
    return isinstance(values, Mapping) or hasattr(values, "_asdict") or is_series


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


def first_points(
    evaluate: Evaluator | Estimator, guesses: Iterator[np.ndarray], given: bool
) -> Points:
    """For each chain, the first guess at which the density is positive."""
    found = evaluate(next(guesses))
    while (lost := found.log_density == -math.inf).any():
        if (guess := next(guesses, None)) is None:
            break
        found.put(lost, evaluate(guess[lost]))
    else:
        return found
    if not given and not lost.all():  # the support is hard to find, so the chains share
        chosen = np.arange(len(lost))
        chosen[lost] = np.resize(chosen[~lost], lost.sum())
        return found.rows(chosen)
    chain = int(lost.argmax())
    x = found.x[chain]
    reason, where = _why_lost(evaluate.density, x), described(evaluate.density.target, x)
    if given:
        raise ValueError(
            f"Chain {chain} can't start at {where}, where {reason}. "
            "Give an init at which the density is positive."
        )
    raise ValueError(
        f"No start was found in {len(_BOXES)} tries; at the last, {where}, {reason}. Pass an init "
        "at which the density is positive, and check the target's fields for NaN and inf."
    )


def _why_lost(density: Density, x: np.ndarray) -> str:
    if density.noisy:
        return "every estimate was zero or NaN"
    if isinstance(density.target, Model):
        data.check_data(density.target, x)
        if culprit := data.culprit(density.target, x):
            return culprit
    try:
        with np.errstate(all="ignore"):
            value = call_user(density.target.log_density, x, like=0.0)
    except np.linalg.LinAlgError as error:
        return f"a factorisation fails ({error})"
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
                f"log_density gave different values at the same {described(target, x)}. It must "
                "not be random: random numbers belong in methods that have an `rng` argument."
            )
    reason = f"at {described(target, x)} it gives {log_density} compiled, and {value} in Python"
    return attrs.evolve(density, interpret=reason)
