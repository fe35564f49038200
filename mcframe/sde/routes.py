"""The family of controls that `control="auto"` chooses from.

For a linear equation and an event that is a half-space, the chance of the event from (t, x) is
Φ(-η) with η affine in x, and the best control is a fixed vector times the normal hazard
φ(η) / Φ(-η). A route is a control of that form, whose coefficients are free functions of time.
Each path follows one route, and is weighted against the mixture of all of them (Owen and Zhou
2000, "Safe and effective importance sampling").
"""

from __future__ import annotations

from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.state import State
from mcframe.sde.control import is_running, log_ratio
from mcframe.sde.loop import Job
from mcframe.sde.noise import Place

MOST_ROUTES = 8
UNSTEERED = 0.02  # the share of paths that follow no route, which bounds the weights


def hazard_slope(eta: Any) -> Any:
    return 1 / (1 + np.exp(-0.55 - 1.1 * eta))


def hazard(eta: Any) -> Any:
    """Close to h = φ(η) / Φ(-η), which solves h' = h (h - η)."""
    return (eta + np.sqrt(eta * eta + 4 * hazard_slope(eta))) / 2


class Route(NamedTuple):
    """θ = push · hazard(offset + slope · x), with a row of each for each knot."""

    share: float
    push: np.ndarray
    offset: np.ndarray
    slope: np.ndarray


@attrs.frozen(eq=False)
class Routes:
    """Arrays are padded to MOST_ROUTES, so that any number of routes runs the same program."""

    knots: np.ndarray  # times, between which the coefficients are linear
    count: int
    shares: np.ndarray
    pushes: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, knots: np.ndarray, routes: list[Route], x: Any, noise_shape: Any) -> Routes:
        """The last knot is the end of the run, where a route keeps its last row."""
        shares = np.zeros(MOST_ROUTES)
        tables = [np.zeros((MOST_ROUTES, len(knots), *s)) for s in (noise_shape, (), np.shape(x))]
        for k, route in enumerate(routes):
            shares[k] = route.share * (1 - UNSTEERED)
            for table, rows in zip(tables, route[1:], strict=True):
                table[k] = np.concatenate([rows, rows[-1:]]).reshape(table[k].shape)
        return cls(knots, len(routes), shares, *tables)

    def new_state(self, shape: tuple[int, ...], lanes: int) -> State:
        return State(
            shift=np.zeros((*shape, lanes)),
            route=np.zeros(lanes),
            thetas=np.zeros((MOST_ROUTES, *shape, lanes)),
            log_ratios=np.zeros((MOST_ROUTES, lanes)),
        )

    def begin(self, job: Job, state: State, first: int) -> None:
        state.log_ratios = 0.0
        for lane in range(len(state.route)):
            state.route[lane] = np.sum(np.cumsum(self.shares) < job.noise.choice(first + lane))

    def steer(self, job: Job, block: State, at: Place, ahead: Any) -> None:
        state, knot = block.control, np.sum(self.knots[1:-1] <= at.t)
        along = (at.t - self.knots[knot]) / (self.knots[knot + 1] - self.knots[knot])
        state.shift = 0.0
        for k in range(self.count):
            push, offset, slope = [
                (1 - along) * table[k, knot] + along * table[k, knot + 1]
                for table in (self.pushes, self.offsets, self.slopes)
            ]
            thetas = state.thetas[k].T
            for lane in range(at.paths):
                size = hazard(offset + np.sum(slope * block.x.T[lane]))
                thetas[lane] = theta = push * np.where(is_running(job, block, lane), size, 0.0)
                state.shift.T[lane] += theta * np.where(state.route[lane] == k, at.dt, 0.0)
        temperature = job.noise.scale**2
        for k in range(self.count):
            thetas, ratios = state.thetas[k].T, state.log_ratios[k]
            for lane in range(at.paths):
                dw = job.noise.increments(ahead, lane)[0] + state.shift.T[lane]
                ratios[lane] += log_ratio(thetas[lane], dw, at.dt) * (1 / temperature)

    def weight(self, state: State, lane: int) -> float:
        density = 1 - np.sum(self.shares)
        for k in range(self.count):
            density += self.shares[k] * np.exp(state.log_ratios[k, lane])
        return 1 / density
