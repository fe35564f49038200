"""Finds each coordinate's scale from the density alone, whatever its order of magnitude."""

from __future__ import annotations

import math

import numpy as np

from mcframe.core.compiler import in_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point

MOST_TRIES = 40
NOISY_DROP = 40.0  # of the log density, where it is only estimated
FAR = 4.0  # standard deviations from the top, along one coordinate


def new_probes(x: np.ndarray) -> State:
    """`base` is where the last sweep of the coordinates ended."""
    return State(due=True, climb=False, far=False, base=x)


def probe(target: Density, point: Point, scales: np.ndarray, probes: State) -> Point:
    """Improve `scales` in place, and record whether the point is `far` out in a tail.

    If it may `climb`, the point takes a Newton step along each coordinate where it is far. Such
    steps only creep along a ridge, so it then carries on the way that it came from `base`, as in
    Hooke and Jeeves (1961), "'Direct search' solution of numerical and statistical problems".
    """
    probes.far = probes.due = False
    i = 0
    while i <= len(scales):  # never written out, since the target is compiled in
        shift = np.zeros(len(scales))
        if i == len(scales):
            shift[:] = point.x - probes.base
            probes.base = point.x
        else:
            scales[i], distance = _parabola(target, point, i, scales[i])
            if abs(distance) > FAR:
                probes.far = True  # it stops short of the top, which may be the neck of a funnel
                shift[i] = scales[i] * (distance - math.copysign(1.0, distance))
        if probes.climb and np.any(shift != 0):
            higher = _uphill(target, point, shift)
            probes.far |= higher.log_density - point.log_density > FAR**2 / 2
            point = higher
        i += 1
    return point


def _parabola(target: Density, point: Point, i: int, width: float) -> tuple[float, float]:
    """A standard deviation along one coordinate, and how many of them away the top is."""
    # A drop that neither noise nor rounding can hide.
    wanted = (NOISY_DROP if target.noisy else 0.5) + 1e-11 * abs(point.log_density)
    narrow, wide, changes = 0.0, math.inf, np.empty(2)
    for _ in range(MOST_TRIES):
        side = 0
        while side < 2:  # not written out twice, since the target is compiled in
            changes[side] = _height(target, point, i, width if side else -width) - point.log_density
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
        in_interpreter(_refuse_flat, i, narrow)
    return width, 0.0


def _height(target: Density, point: Point, i: int, shift: float) -> float:
    """The log density a shift away. A noisy estimate of zero need not be an edge: it retries."""
    x, tries = point.x.copy(), 0
    x[i] += shift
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


def _refuse_flat(i: int, width: float) -> None:
    raise ValueError(
        f"The target is improper: its density stays the same while coordinate {i} moves by "
        f"{width:.0e}. Check that dim is right, and give that coordinate a prior or bounds."
    )
