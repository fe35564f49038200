"""One trajectory of NUTS: doubled until it turns back, with a point drawn from it on the way.

Leaves are numbered from the far end to the growing one, so the subtrees that a leaf completes
are the carries of a binary counter.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernels.nuts import metric as metrics

DIVERGENCE = 1000.0  # an error in the energy
LARGEST_LOG_WEIGHT = 600.0  # so that sums stay finite; only a fall from far in a tail reaches it


def new_report() -> State:
    return State(
        acceptance_rate=0.0, tree_depth=0, n_steps=0, diverging=False, energy=0.0, energy_error=0.0
    )


def sample(
    target: Density, start: Point, metric: State, step: float, depth: int, report: State, rng: Any
) -> tuple[Point, float]:
    """The next point, and the mean over the leaves of 2 min(1, w) / (1 + w) for weights w.

    That is an acceptance rate which counts a loss of energy as an error too.
    """
    dim = len(start.x)
    momentum = rng.standard_normal(dim)
    energy = 0.5 * (momentum @ momentum) - start.log_density
    # Both ends: positions in the target's coordinates (x) and in the metric's (q), and so on.
    xs, qs, ps = _twice(start.x), np.zeros((2, dim)), _twice(momentum)
    forces = _twice(metrics.force(metric, start.gradient))
    kept_q, kept_p = np.empty((2 * depth + 2, dim)), np.empty((2 * depth + 2, dim))
    # One row has the point drawn so far, and the other the new subtree's candidate.
    points, errors, drawn = [_twice(field) for field in start], np.zeros(2), 0

    leaf, side, total, acceptance, accuracy = 0, -1, 1.0, 0.0, 0.0
    report.tree_depth, report.diverging, finished = 0, False, False
    while not finished and report.tree_depth < depth:
        before, side = side, int(rng.random() < 0.5)
        x, q, p, force, dt = xs[side], qs[side], ps[side], forces[side], (2 * side - 1) * step
        if side != before:
            near = _row(leaf)
            kept_q[near], kept_p[near] = q, p
            kept_q[0], kept_p[0] = qs[1 - side], ps[1 - side]

        last, subtotal, rejected = 2 * leaf + 1, 0.0, False
        while not rejected and leaf < last:
            leaf += 1
            row = _row(leaf)
            leaf_q, leaf_p = kept_q[row], kept_p[row]
            p += 0.5 * dt * force
            q += dt * p
            leaf_q[:] = q
            metrics.shift(metric, x, dt * p)
            point = target.at(x)
            force[:] = metrics.force(metric, point.gradient)
            p += 0.5 * dt * force
            leaf_p[:] = p

            error = 0.5 * (p @ p) - point.log_density - energy
            if not error < DIVERGENCE:
                report.diverging = rejected = True
                break
            weight = math.exp(min(-error, LARGEST_LOG_WEIGHT))
            acceptance += min(weight, 1.0)
            accuracy += 2 * min(weight, 1.0) / (1 + weight)
            subtotal += weight
            if rng.random() * subtotal < weight:
                _store(points, 1 - drawn, point)
                errors[1 - drawn] = error

            size = _turning_size(kept_q, kept_p, leaf, dt)
            finished, rejected = size > 0, 0 < size <= leaf

        if rejected:
            break
        if rng.random() * total < subtotal:  # which favours the new half
            drawn = 1 - drawn
        total += subtotal
        report.tree_depth += 1

    report.n_steps, report.acceptance_rate = leaf, acceptance / leaf
    report.energy, report.energy_error = energy + errors[drawn], errors[drawn]
    return Point(*[None if rows is None else rows[drawn] for rows in points]), accuracy / leaf


def _twice(value: Any) -> Any:
    return None if value is None else np.array((value, value))


def _store(points: list[Any], row: int, point: Point) -> None:
    for rows, field in zip(points, point, strict=True):
        if rows is not None:
            rows[row] = field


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
        check = 0
        while check < (3 if half > 1 else 1):
            a = _row(middle if check == 1 else first)
            b = _row(middle + 1 if check == 2 else leaf)
            q_a, q_b, p_a, p_b = q[a], q[b], p[a], p[b]
            span = q_b - q_a
            if min(dt * (span @ p_a), dt * (span @ p_b)) < 0:
                return 2 * half
            check += 1
        half *= 2
    return 0
