"""Finds the target's scale along each axis from the density alone, whatever its magnitude."""

from __future__ import annotations

import math

import numpy as np

from mcframe.core import blas
from mcframe.core.compiler import in_interpreter
from mcframe.core.staging import from_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point

MOST_TRIES = 40
NOISY_DROP = 40.0  # of the log density, where it is only estimated
FAR = 4.0  # standard deviations from the top, along one axis
ALWAYS_SINGLY = 1000  # axes
STREAK = 32  # like axes in a row, which let a group grow by one
RIDGE = 10  # times longer than the axes show
MOST_SWEEPS, NUDGE = 3, 1e-4  # of a standard deviation, to difference the gradient


def new_probes(x: np.ndarray) -> State:
    """`base` is where the last sweep of the axes ended."""
    return State(due=True, climb=False, far=False, base=x)


def probe(target: Density, point: Point, factor: np.ndarray, probes: State) -> Point:
    """Make each column of `factor` a standard deviation long; a vector stands for a diagonal.

    Given gradients, the columns are also turned to lie along and across any narrow ridge.
    """
    probes.far = probes.due = False
    sweeps, again = 0, True
    while again:  # never written out, since the target is compiled in
        point, sweeps = _sweep(target, point, factor, probes), sweeps + 1
        may_turn = target.gradients and factor.ndim == 2
        again = may_turn and sweeps < MOST_SWEEPS and _turn(target, point, factor)
    return point


def _sweep(target: Density, point: Point, factor: np.ndarray, probes: State) -> Point:
    """Measure each axis in turn, and record whether the point is `far` out in a tail.

    If it may `climb`, the point takes a Newton step along each axis where it is far. Such steps
    only creep along a ridge, so it then carries on the way that it came from `base`, as in Hooke
    and Jeeves (1961), "'Direct search' solution of numerical and statistical problems".

    Where the axes outnumber the warm-up's steps, those that prove alike are measured in groups.
    """
    dim, i, streak = len(factor), 0, 0
    steps = max(1 / target.progress if target.progress > 0 else 0.0, ALWAYS_SINGLY)
    largest = math.ceil(dim / steps)
    while i <= dim:
        shift = np.zeros(dim)
        if i == dim:
            shift[:] = point.x - probes.base
            probes.base, i = point.x, i + 1
        else:
            size = min(1 + streak // STREAK, largest, dim - i) if factor.ndim == 1 else 1
            axis = _axis(factor, i, size)
            scale, distance = _parabola(target, point, axis)
            is_far = abs(distance) > FAR
            alike = not is_far and _is_like_the_last(factor, i, size, scale)
            if size == 1 or alike:
                if is_far:
                    probes.far = True  # it stops short of the top, which may be a funnel's neck
                    shift[:] = axis * scale * (distance - math.copysign(1.0, distance))
                for j in range(size):
                    factor.T[i + j] *= scale
                i += size
            streak = streak + size if alike else 0
        if probes.climb and np.any(shift != 0):
            higher = _uphill(target, point, shift)
            probes.far |= higher.log_density - point.log_density > FAR**2 / 2
            point = higher
    return point


def _axis(factor: np.ndarray, i: int, size: int) -> np.ndarray:
    """Column i, or a blend of `size` columns, with signs so mixed that correlations cancel."""
    if factor.ndim == 2:
        return factor[:, i].copy()
    axis = np.zeros(len(factor))
    for j in range(i, i + size):
        axis[j] = math.copysign(factor[j], math.cos((j - i) * j)) / math.sqrt(size)
    return axis


def _is_like_the_last(factor: np.ndarray, i: int, size: int, scale: float) -> bool:
    """So closely, that one far wider member of the group would show."""
    most = 1 + 0.5 / size
    return factor.ndim == 1 and i > 0 and 1 / most < scale * factor[i] / factor[i - 1] < most


def _turn(target: Density, point: Point, factor: np.ndarray) -> bool:
    """Whether the axes were turned to the curvature's own, which must then be measured."""
    changes, i = np.zeros(factor.shape), 0
    while i < len(factor):
        changes[i] = (point.gradient - target.at(point.x + NUDGE * factor[:, i]).gradient) / NUDGE
        i += 1
    turned, is_ridge = from_interpreter(_along_the_ridge, factor, changes, like=(factor, False))
    factor[:] = turned
    return is_ridge


def _along_the_ridge(factor: np.ndarray, changes: np.ndarray) -> tuple[np.ndarray, bool]:
    with np.errstate(all="ignore"), blas.one_thread():
        curvature = changes @ factor
        # It is near 1 along an axis, unless a wall or a kink set the scale.
        smooth = np.abs(np.log(np.abs(np.diag(curvature)))) < 2
        if smooth.mean() <= 0.5 or not np.isfinite(curvature).all():
            return factor, False
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        values = np.maximum(np.abs(values), 1e-12)
        is_ridge = bool(values.min() < 1 / RIDGE**2)
        return factor @ vectors / np.sqrt(values) if is_ridge else factor, is_ridge


def _parabola(target: Density, point: Point, axis: np.ndarray) -> tuple[float, float]:
    """A standard deviation along an axis, in its lengths, and how many of them away the top is."""
    # A drop that neither noise nor rounding can hide.
    wanted = (NOISY_DROP if target.noisy else 0.5) + 1e-11 * abs(point.log_density)
    narrow, width, wide, changes = 0.0, 1.0, math.inf, np.empty(2)
    for _ in range(MOST_TRIES):
        side = 0
        while side < 2:  # not written out twice, since the target is compiled in
            x = point.x + (width if side else -width) * axis
            changes[side] = _height(target, x) - point.log_density
            side += 1
        below, above = changes
        inside = math.isfinite(below + above)
        drop = abs(below + above) / 2 if inside else abs(max(below, above))
        if wanted / 4 < drop < 4 * wanted:
            scale = width / math.sqrt(2 * drop)
            return scale, (above - below) / (2 * width) * scale if inside else 0.0
        narrow, wide = (width, wide) if drop < wanted else (narrow, width)
        if wide < 2 * narrow:
            break
        guess = width * min(max(math.sqrt(wanted / drop), 0.01), 100.0)
        width = guess if narrow < guess < wide else math.sqrt(narrow * wide)
    if wide == math.inf and narrow > 0 and np.max(changes) == 0:
        in_interpreter(_refuse_flat, narrow * axis)
    return width, 0.0


def _height(target: Density, x: np.ndarray) -> float:
    """The log density. A noisy estimate of zero need not be an edge, so it retries."""
    tries = 0
    while True:
        height, tries = target.at(x).log_density, tries + 1
        if not target.noisy or height > -math.inf or tries == MOST_TRIES:
            return height


def _uphill(target: Density, point: Point, shift: np.ndarray) -> Point:
    """Halve the shift until it helps, or else double it for as long as that does."""
    best, length = point, 1.0
    for _ in range(MOST_TRIES):
        shifted = target.at(point.x + length * shift)
        better = shifted.log_density > best.log_density
        if better:
            best = shifted
        if length != 1 and better == (length < 1):
            break
        length *= 2.0 if better else 0.5
    return best


def _refuse_flat(shift: np.ndarray) -> None:
    i = np.abs(shift).argmax()
    raise ValueError(
        f"The target is improper: its density stays the same while coordinate {i} moves by "
        f"{abs(shift[i]):.0e}. Check that dim is right, and give that coordinate a prior or bounds."
    )
