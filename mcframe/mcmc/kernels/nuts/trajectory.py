"""One trajectory of NUTS: doubled until it turns back, with a point drawn from it on the way.

Leaves are numbered from the far end to the growing one, so the subtrees that a leaf completes
are the carries of a binary counter.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.hints import in_range
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernels.nuts import metric as metrics

DIVERGENCE = 1000.0  # an error in the energy
ACCURATE = math.exp(-5)  # the weight of a leaf
CLIMB = 50.0  # in the log density, beyond one for each dimension
ROUNDING = 1e-14  # of the energy; far in a tail it would pass for an error that no step can mend
LARGEST_LOG_WEIGHT = 600.0  # so that sums stay finite; only a fall from far in a tail reaches it


def new_report() -> State:
    return State(
        acceptance_rate=0.0,
        tree_depth=0,
        n_steps=0,
        diverging=False,
        at_edge=False,
        energy=0.0,
        energy_error=0.0,
    )


def sample(
    target: Density, start: Point, metric: State, step: float, depth: int, report: State, rng: Any
) -> tuple[Point, float]:
    """The next point, and the mean over the leaves of 2 min(1, w) / (1 + w) for weights w.

    That is an acceptance rate which counts a loss of energy as an error too.
    """
    dim = len(start.x)
    # At the growing end: x in the target's coordinates; q, p and the force in the metric's.
    p, force = rng.standard_normal(dim), metrics.force(metric, start.gradient)
    x, q = start.x.copy(), np.zeros(dim)
    far_x, far_q, far_p, far_force = x.copy(), q.copy(), p.copy(), force.copy()
    energy = 0.5 * (p @ p) - start.log_density
    # Points, with their energy errors, stay in three rooms. Choosing one only renumbers them.
    rooms, drawn, candidate, spare = _rooms_for((*start, 0.0)), 0, 1, 2
    _put((*start, 0.0), rooms, drawn)
    kept_q, kept_p = np.empty((2 * depth + 2, dim)), np.empty((2 * depth + 2, dim))

    # A chain that falls from a tail gains the speed to coast far into another. So in warm-up, a
    # trajectory that has climbed further than any would in equilibrium stops at its top.
    top = far_above = start.log_density + dim + CLIMB if target.progress > 0 else math.inf

    leaf, dt, total, acceptance, accuracy = 0, step, 1.0, 0.0, 0.0
    report.tree_depth, report.diverging, report.at_edge = 0, False, False
    finished, weight = False, 1.0
    while not finished and report.tree_depth < depth:
        turns = rng.random() < 0.5
        dt = -dt if turns else dt
        if turns or leaf == 0:
            near_q, near_p = _kept(kept_q, kept_p, leaf)
            first_q, first_p = _kept(kept_q, kept_p, 0)
            for ours, theirs in ((x, far_x), (q, far_q), (p, far_p), (force, far_force)):
                ours[:], theirs[:] = theirs.copy(), ours.copy()
            near_q[:], near_p[:] = q, p
            first_q[:], first_p[:] = far_q, far_p

        last, subtotal, rejected = 2 * leaf + 1, 0.0, False
        while not rejected and leaf < last:
            leaf += 1
            leaf_q, leaf_p = _kept(kept_q, kept_p, leaf)
            p += 0.5 * dt * force
            q += dt * p
            leaf_q[:] = q
            metrics.shift(metric, x, dt * p)
            point = target.at(x)
            force[:] = metrics.force(metric, point.gradient)
            p += 0.5 * dt * force
            leaf_p[:] = p

            error = 0.5 * (p @ p) - point.log_density - energy
            error = 0.0 if abs(error) < ROUNDING * abs(energy) else error
            _put((*point, error), rooms, spare)
            if not error < DIVERGENCE:
                # Leaving the support after an accurate step is no fault of the integrator's.
                at_edge = point.log_density == -math.inf and weight > ACCURATE
                report.at_edge, report.diverging, rejected = at_edge, not at_edge, True
                break
            weight = math.exp(min(-error, LARGEST_LOG_WEIGHT))
            acceptance += min(weight, 1.0)
            accuracy += 2 * min(weight, 1.0) / (1 + weight)
            if point.log_density > top:
                top, total, subtotal = point.log_density, 0.0, 0.0  # it replaces all before it
            elif top > far_above:
                finished = True
                break
            subtotal += weight
            if rng.random() * subtotal < weight:
                candidate, spare = spare, candidate

            size = _turning_size(kept_q, kept_p, leaf, dt)
            finished, rejected = size > 0, 0 < size <= leaf

        if rejected:
            break
        if rng.random() * total < subtotal:  # which favours the new half
            drawn, candidate = candidate, drawn
        total += subtotal
        report.tree_depth += 1

    *fields, error = [None if room is None else room[drawn] for room in rooms]
    report.n_steps, report.acceptance_rate = leaf, acceptance / leaf
    report.energy, report.energy_error = energy + error, error
    return Point(*fields), accuracy / leaf  # type: ignore[arg-type]


def _rooms_for(values: tuple[Any, ...]) -> list[Any]:
    return [None if value is None else np.empty((3, *np.shape(value))) for value in values]


def _put(values: tuple[Any, ...], rooms: list[Any], number: int) -> None:
    for value, room in zip(values, rooms, strict=True):
        if room is not None:
            in_range(room, number)[...] = value


def _kept(q: np.ndarray, p: np.ndarray, leaf: int) -> tuple[np.ndarray, np.ndarray]:
    row = _row(leaf)
    return in_range(q, row), in_range(p, row)


def _row(leaf: int) -> int:
    """Where a leaf is kept. The next to take its row comes after the last check that needs it."""
    row, rest = leaf & 1, leaf + (leaf & 1)
    while rest > 0 and rest & 1 == 0:
        row, rest = row + 2, rest >> 1
    return row


def _turning_size(q: np.ndarray, p: np.ndarray, leaf: int, dt: float) -> int:
    """The size of the least subtree that ends at this leaf and turns back, or else 0.

    Checks from each half into the other catch turns that those from end to end miss.
    """
    half = 1
    while leaf & half:
        first, middle = leaf + 1 - 2 * half, leaf - half
        least = _parting(q, p, first, leaf, dt)
        if half > 1:
            across = _parting(q, p, middle, leaf, dt), _parting(q, p, first, middle + 1, dt)
            least = min(least, *across)
        if least < 0:
            return 2 * half
        half *= 2
    return 0


def _parting(q: np.ndarray, p: np.ndarray, a: int, b: int, dt: float) -> float:
    """Negative if either of two leaves moves towards the other."""
    (q_a, p_a), (q_b, p_b) = _kept(q, p, a), _kept(q, p, b)
    span = q_b - q_a
    return min(dt * (span @ p_a), dt * (span @ p_b))
