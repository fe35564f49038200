"""Finds each coordinate's scale from the density alone, whatever its order of magnitude."""

from __future__ import annotations

import math

import numpy as np

from mcframe.mcmc.density import Density, Point

MOST_TRIES = 40
FAR = 4.0  # standard deviations from the top, along one coordinate


def probe(target: Density, point: Point, scales: np.ndarray, climb: bool) -> tuple[Point, bool]:
    """Improve `scales` in place, and say whether the point is far out in a tail.

    If it may `climb`, the point takes a Newton step along each coordinate where it is far.
    """
    far = False
    for i in range(len(scales)):
        scales[i], distance = _parabola(target, point, i, scales[i])
        if abs(distance) > FAR:
            far = True
            if climb:  # stopping short of the top, which may be the neck of a funnel
                shift = scales[i] * (distance - math.copysign(1.0, distance))
                point = _uphill(target, point, i, shift)
    return point, far


def _shifted(target: Density, point: Point, i: int, shift: float) -> Point:
    x = point.x.copy()
    x[i] += shift
    return target.at(x)


def _parabola(target: Density, point: Point, i: int, width: float) -> tuple[float, float]:
    """A standard deviation along one coordinate, and how many of them away the top is."""
    wanted = 0.5 + 1e-11 * abs(point.log_density)  # a drop that rounding can't hide
    narrow, wide = 0.0, math.inf
    for _ in range(MOST_TRIES):
        changes, side = np.empty(2), 0
        while side < 2:  # not written out twice, since the target is compiled in
            shifted = _shifted(target, point, i, width if side else -width)
            changes[side] = shifted.log_density - point.log_density
            side += 1
        inside = math.isfinite(changes[0] + changes[1])
        drop = abs(changes[0] + changes[1]) / 2 if inside else abs(max(changes[0], changes[1]))
        if wanted / 4 < drop < 4 * wanted:
            scale = width / math.sqrt(2 * drop)
            return scale, (changes[1] - changes[0]) / (2 * width) * scale if inside else 0.0
        narrow, wide = (width, wide) if drop < wanted else (narrow, width)
        if wide < 2 * narrow:
            break
        guess = width * min(max(math.sqrt(wanted / drop), 0.01), 100.0)
        width = guess if narrow < guess < wide else math.sqrt(narrow * wide)
    return width, 0.0


def _uphill(target: Density, point: Point, i: int, shift: float) -> Point:
    for _ in range(MOST_TRIES):
        shifted = _shifted(target, point, i, shift)
        if shifted.log_density > point.log_density:
            return shifted
        shift /= 2
    return point
