"""From an `init` to walkers that all have a density, and that span every direction."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mcframe.core.arguments import finite_array
from mcframe.core.memory import require_memory
from mcframe.mcmc import starting
from mcframe.mcmc.kernels.ensemble.evaluations import Evaluations
from mcframe.mcmc.starting import Points
from mcframe.targets.model import Model
from mcframe.targets.naming import described
from mcframe.targets.target import Target

FIRST_RADIUS, RESIZINGS, HALVINGS = 1e-4, 12, 40
STREAM_TAG = 0x62616C6C  # keeps these random numbers from the other starts'


def counted(target: Target, walkers: int | None, init: Any, chains: int) -> tuple[int, Any]:
    """How many walkers an ensemble has; and `init` with a row for each, if it has them."""
    if target.discrete:
        raise TypeError(
            "An Ensemble proposes real numbers, but the target is discrete. Use Slice(), or "
            "MetropolisHastings with a proposal on the integers, such as IntegerWalk(1)."
        )
    dim, rows = target.dim, _rows(target, init)
    count, usual = len(rows), max(4 * dim, 16)
    if walkers is None and np.ndim(init) == 3:
        walkers = np.shape(init)[1]
    elif walkers is None:
        walkers = usual if count in (1, chains, chains * usual) else count
    if count not in (1, chains, walkers, chains * walkers):
        raise ValueError(
            f"init must be one point, one for each of {chains} chains, or one for each of "
            f"{walkers} walkers, in one chain or in all. It has {count}."
        )
    if walkers < (least := max(2 * dim, dim + 3)):  # with fewer, differences keep their volume
        raise ValueError(
            f"{walkers} walkers are too few to explore {dim} dimensions. Use {least} or more: "
            f"Ensemble(walkers={usual}), with one point or as many rows as init."
        )
    require_memory(256 * chains * walkers * (dim + 2), f"{walkers:,} walkers", "Use fewer.")
    each = count in (walkers, chains * walkers)
    return walkers, rows * (chains * walkers // count) if each else None


def _rows(target: Target, init: Any) -> list[Any]:
    """The points in `init`, each still as the user gave it."""
    if init is None or starting.is_named(init):
        return [init]
    if isinstance(init, list | tuple) and init and all(map(starting.is_named, init)):
        return list(init)
    width = target.parameter_layout.width if isinstance(target, Model) else target.dim
    points = finite_array("init", init)
    if points.shape[-1:] != (width,) and (width > 1 or points.ndim > 1):
        raise ValueError(f"init's points must have length {width}; its shape is {points.shape}.")
    return list(points.reshape(-1, width))


class Starter:
    """Makes ensembles, as arrays shaped (chain, walker, ...)."""

    def __init__(self, evaluations: Evaluations, chains: int, walkers: int, seed: int) -> None:
        self.density, self._evaluations = evaluations.density, evaluations
        self.chains, self.walkers = chains, walkers
        self.rng = np.random.default_rng([STREAM_TAG, seed])

    def __call__(self, x: np.ndarray) -> Points:
        values = self._evaluations.log_densities(x)
        return Points(x, np.where(np.isnan(values), -math.inf, values), np.zeros(x.shape))

    def about(self, guesses: Iterator[np.ndarray], given: bool) -> Points:
        """A small ball about each chain's point."""
        centres = self._first_points(guesses, given)
        return _stacked([self._ball(centres.rows(chain)) for chain in range(self.chains)])

    def dispersed(self, guesses: Iterator[np.ndarray]) -> Points:
        """Where the support is so hard to find that walkers share their starts, a ball."""
        return _stacked(
            [
                one if spans(one.x) else self._ball(one.rows(one.log_density.argmax()))
                for one in self._split(self._first_points(guesses, given=False))
            ]
        )

    def given(self, x: np.ndarray) -> Points:
        if not all(map(spans, np.split(x, self.chains))):
            raise ValueError(
                "The walkers' starts are linearly dependent, and no move could leave the plane "
                "that they lie in. Add some noise to every coordinate, or give one point as init."
            )
        return _stacked(list(map(self._within_support, self._split(self(x)))))

    def _first_points(self, guesses: Iterator[np.ndarray], given: bool) -> Points:
        return starting.first_points(self, guesses, given)  # type: ignore[arg-type]

    def _split(self, points: Points) -> list[Points]:
        return [points.rows(rows) for rows in np.split(np.arange(len(points.x)), self.chains)]

    def _ball(self, centre: Points) -> Points:
        reach = self._reach(centre.x, float(centre.log_density))
        shares = self.rng.random((self.walkers, len(reach))) / len(reach)
        points = self._within_support(self(centre.x + shares * reach))
        if not spans(points.x):
            raise ValueError(
                f"Walkers can't spread out from {described(self.density.target, centre.x)}: in "
                "some direction the density vanishes at once. If a coordinate is fixed, or is "
                "given by the others, leave it out of x."
            )
        return points

    def _reach(self, x: np.ndarray, log_density: float) -> np.ndarray:
        """For each coordinate, a long step to one side that changes the log density by under 1."""
        step = FIRST_RADIUS * np.where(x == 0, 1.0, abs(x))
        reach, shrunk, unsettled = np.zeros(len(x)), np.zeros(len(x), bool), np.arange(len(x))
        for _ in range(RESIZINGS):
            moves = np.diag(step)[unsettled]
            values = self(np.concatenate([x + moves, x - moves])).log_density
            changes = abs(values - log_density).reshape(2, -1)
            side, fits = 1 - 2 * changes.argmin(axis=0), changes.min(axis=0) < 1
            reach[unsettled[fits]] = (side * step[unsettled])[fits]
            shrunk[unsettled[~fits]] = True
            step[unsettled] *= np.where(fits, 10, 0.1)
            if not len(unsettled := np.flatnonzero(~shrunk | (reach == 0))):
                break
        return np.where(reach == 0, step, reach)

    def _within_support(self, points: Points) -> Points:
        """Walkers outside it go halfway to one inside, until they are in."""
        inside = points.x[points.log_density > -math.inf]
        for _ in range(HALVINGS if len(inside) else 0):
            if not (lost := points.log_density == -math.inf).any():
                return points
            points.x[lost] = (points.x[lost] + np.resize(inside, points.x.shape)[lost]) / 2
            points.log_density[lost] = self(points.x[lost]).log_density
        return self._first_points(iter([points.x]), given=True)  # which says why it can't start


def spans(x: np.ndarray) -> bool:
    """Whether the rows' differences reach every direction, whatever the coordinates' units."""
    ranges = np.ptp(x, axis=0)
    return bool(ranges.all()) and np.linalg.cond((x - x[0]) / ranges) < 1e10


def _stacked(ensembles: list[Points]) -> Points:
    return Points(*map(np.array, zip(*ensembles, strict=True)))
