"""What an equation is like, found by trying it at points around the start.

Each `why_not_...` gives the evidence against a property, or "" if there is none.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.sde.equation import SDE

# How far the points lie from the start, in units of the distance that a path may travel.
DISTANCES = (0.03, 0.2, 0.7, 2.0, 6.0, 40.0)
POINTS = 2 * len(DISTANCES)


class Probes:
    """Times of the run, and a state for each. Arrays here are shaped (point, component, ...)."""

    def __init__(self, model: SDE, t0: float, x0: Any, t_end: float) -> None:
        self.model, self.x0 = model, x0
        self.span = t_end - t0 if t0 < t_end < math.inf else 1.0
        self.times = t0 + self.span * _TIMES * (t0 < t_end)
        start = np.reshape(x0, (1, -1))
        with np.errstate(all="ignore"):
            drift = self.values(model.drift, start, [t0])
            noise = abs(self.values(model.diffusion, start, [t0]))
            noise = noise.sum(axis=2) if noise.ndim == 3 else noise
            reach = np.fmax(abs(start), abs(drift) * self.span + noise * math.sqrt(self.span))
        self.reach = np.where((reach > 0) & (reach < math.inf), reach, 1.0)
        self.states = start + self.reach * _offsets(start.size)

    def values(self, method: Callable[..., Any], states: np.ndarray, times: Any = None) -> Any:
        """`method(t, x)` at each state. It is NaN where the method isn't defined."""
        results: list[Any] = []
        points = states.copy() if np.ndim(self.x0) else states[:, 0]
        for t, x in zip(self.times if times is None else times, points, strict=True):
            try:
                results.append(method(t, x))
            except Exception:  # a point may be far from any that a path can reach
                results.append(math.nan)
        try:
            table = np.array(results, float)
        except ValueError:  # some are one number for all the components
            table = np.array(np.broadcast_arrays(*results), float)
        return table if table.ndim > 1 else table[:, None]

    def diffusions(self, states: np.ndarray) -> np.ndarray:
        return self.values(self.model.diffusion, states)

    def place(self, point: int) -> str:
        x = np.array2string(self.states[point].reshape(np.shape(self.x0)), precision=4, threshold=6)
        return f"t = {self.times[point]:.4g}, x = {x}"


def why_not_additive(probes: Probes) -> str:
    """Additive noise has a diffusion that depends on time alone."""
    with np.errstate(all="ignore"):
        at_start = probes.diffusions(np.full(probes.states.shape, probes.x0))
        elsewhere = probes.diffusions(probes.states)
        differs = abs(elsewhere - at_start) > 1e-12 * abs(at_start)
    if not differs.any():
        return ""
    place = probes.place(np.argwhere(differs)[0, 0])
    return f"its diffusion depends on the state: at {place} it isn't what it is at the start"


def why_not_commutative(probes: Probes) -> str:
    """Noise is commutative if two kicks give the same state in either order, to second order."""
    states = probes.states
    with np.errstate(all="ignore"):
        g = probes.diffusions(states)
        first, second = _kicks(g.shape[2] if g.ndim == 3 else states.shape[1])
        moves = _times(g, first), _times(g, second)
        longest = np.min(abs(states) / (abs(moves[0]) + abs(moves[1])), axis=1, keepdims=True)

        def commutator(fraction: float) -> tuple[np.ndarray, np.ndarray]:
            one = _times(probes.diffusions(states + fraction * longest * moves[0]) - g, second)
            two = _times(probes.diffusions(states + fraction * longest * moves[1]) - g, first)
            return (one - two) / fraction, (abs(one) + abs(two)) / fraction

        gap, size = commutator(1e-6)
        differs = abs(gap) > 1e-4 * size + 1e-8 * _times(abs(g), abs(first))
        if differs.any():  # kinks, curvature and rounding don't give the same gap twice
            differs &= abs(commutator(1e-8)[0] - gap) < 0.1 * abs(gap)
    if not differs.any():
        return ""
    point, component = np.argwhere(differs)[0]
    return (
        f"the noise of component {component} depends on a part of the state that another "
        f"Brownian motion moves, so the order of the increments matters (at {probes.place(point)})"
    )


def why_not_step(probes: Probes, step: Callable[..., Any]) -> str:
    """A very short step must have the mean and the variance that the equation gives it."""
    states = probes.states
    with np.errstate(all="ignore"):
        drift, g = probes.values(probes.model.drift, states), probes.diffusions(states)
        variance = (g**2).sum(axis=2) if g.ndim == 3 else g**2
        scale = abs(states) + probes.reach
        rates = abs(drift) / scale + variance / scale**2 + 1 / probes.span
        dt = 1e-6 / np.max(rates, where=np.isfinite(rates), initial=1 / probes.span)
        count = g.shape[2] if g.ndim == 3 else 1
        kicks = math.sqrt(count * dt) * (
            np.eye(count) if g.ndim == 3 else np.ones((1, *np.shape(probes.x0)))
        )

        def moved(dw: Any) -> np.ndarray:
            return probes.values(lambda t, x: step(t, x, dt, dw), states) - states

        up, down = np.array([moved(dw) for dw in kicks]), np.array([moved(-dw) for dw in kicks])
        mean, sd = (up + down).sum(0) / (2 * count), np.sqrt(((up - down) ** 2).sum(0) / count) / 2
        if probes.model.stratonovich:  # its drift is the motion without noise, not the mean
            mean = moved(0 * kicks[0])
        pairs = {
            "drift": (mean, drift * dt, 1e-10),
            "diffusion": (sd, (variance * dt) ** 0.5, 1e-7),
        }
        for name, (got, wanted, negligible) in pairs.items():
            if (differs := abs(got - wanted) > 1e-3 * abs(wanted) + negligible * scale).any():
                return f"it doesn't match the {name} at {probes.place(np.argwhere(differs)[0, 0])}"
    return ""


def _times(diffusions: np.ndarray, dw: np.ndarray) -> np.ndarray:
    return diffusions @ dw if diffusions.ndim == 3 else diffusions * dw


# Neighbouring points lie far apart in time, so that early and late times see all distances.
_TIMES = (np.arange(POINTS) * 5 % POINTS + 0.5) / POINTS


@functools.lru_cache(maxsize=16)
def _offsets(size: int) -> np.ndarray:
    """Irregular directions, each with its opposite. The first pair moves all components alike."""
    rng, shape = np.random.default_rng(0), (len(DISTANCES), size)
    signs = np.where(np.arange(len(DISTANCES))[:, None] % 3, rng.choice([-1, 1], shape), 1)
    outward = np.array(DISTANCES)[:, None] * rng.uniform(0.7, 1.3, shape) * signs
    return np.stack([outward, -outward], axis=1).reshape(POINTS, size)


@functools.lru_cache(maxsize=16)
def _kicks(size: int) -> np.ndarray:
    return np.random.default_rng(1).uniform(0.5, 2.0, (2, size))
