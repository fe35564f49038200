"""The family of controls that `control="auto"` chooses from.

For a linear equation and an event that is a half-space, the chance of the event from (t, x) is
Φ(-η) with η affine in x, and the best control is a fixed vector times the normal hazard
φ(η) / Φ(-η). A route is a control of that form, whose coefficients are free functions of time,
plus linear feedback for the event's curvature. Each path follows one route, and is weighted
against the mixture of them all (Owen and Zhou 2000, "Safe and effective importance sampling").

In a long run, a route that pushes too hard would leave no paths for the late exits. So half of the
paths begin to follow theirs at a random time, and the mixture is over those times too.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.hints import side_by_side
from mcframe.core.state import State
from mcframe.sde.control import HEAVY_TAIL, is_running, log_ratio
from mcframe.sde.loop import Job
from mcframe.sde.noise import Place

MOST_ROUTES = 9  # one for each way of reaching the event, and one for all of them together
MOST_GAINS = 256  # entries in the matrix of linear feedback; a larger one is left out
UNSTEERED = 0.02  # the share of paths that follow no route, which bounds the weights
GENTLE = 0.1  # the share that follow theirs at half strength, in case it pushes too hard
LATE = 0.5  # in a long run, the share that instead begin to follow theirs at a random time
NODES = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.5, 6.0, 8.0, 11.0, 15.0, 20.0)  # values of η


def hazard_slope(eta: Any) -> Any:
    return 1 / (1 + np.exp(np.minimum(-0.55 - 1.1 * eta, 700)))


def hazard(eta: Any) -> Any:
    """Close to h = φ(η) / Φ(-η), which solves h' = h (h - η)."""
    return (eta + np.sqrt(eta * eta + 4 * hazard_slope(eta))) / 2


def tents(eta: Any) -> list[Any]:
    """A function for each inner node, which is 1 there, 0 at the others, and linear between."""
    return [
        np.maximum(np.minimum((eta - a) * (1 / (b - a)), (c - eta) * (1 / (c - b))), 0.0)
        for a, b, c in zip(NODES, NODES[1:], NODES[2:], strict=False)
    ]


class Route(NamedTuple):
    """θ = push (hazard(η) + bends · tents(η)) + gain · y. Rows are knots.

    Here y = x - centre and η = offset + slope · y. `gain` and `bends` may be None.
    """

    share: float
    centre: np.ndarray
    push: np.ndarray
    offset: np.ndarray
    slope: np.ndarray
    gain: Any
    bends: Any


@attrs.frozen(eq=False)
class Routes:
    """Arrays are padded to MOST_ROUTES, so that any number of routes runs the same program."""

    knots: np.ndarray  # times, between which the coefficients are linear
    count: int
    shares: np.ndarray
    tables: tuple[Any, ...]  # by route and knot, for each of a Route's arrays
    heaviest_tail: float
    if_heavy = "Try a shorter run, or give the control as a function u(t, x)."

    @classmethod
    def of(cls, knots: np.ndarray, routes: list[Route], x: Any, noise: Any, long: bool) -> Routes:
        """The last knot is the end of the run, where a route keeps its last row."""
        gain = noise + x.shape if x.size * math.prod(noise) <= MOST_GAINS else None
        shapes = x.shape, noise, (), x.shape, gain, (len(NODES) - 2,) if long else None
        shares, size = np.zeros(MOST_ROUTES), (MOST_ROUTES, len(knots))
        tables = tuple(None if shape is None else np.zeros(size + shape) for shape in shapes)
        for k, route in enumerate(routes):
            shares[k] = route.share * (1 - UNSTEERED)
            for table, rows in zip(tables, route[1:], strict=True):
                if table is not None:
                    table[k] = np.concatenate([rows, rows[-1:]]).reshape(table[k].shape)
        # A long run of a system has ways out that no route covers, so it must show finite variance.
        return cls(knots, len(routes), shares, tables, 0.5 if long and x.size > 1 else HEAVY_TAIL)

    @property
    def is_long(self) -> bool:
        return self.tables[-1] is not None

    def steers(self, job: Job, block: State, lane: int) -> Any:
        """In a long run, a path rests while it is in the set that it should end in."""
        running = is_running(job, block, lane)
        if self.is_long and not job.follows_path:
            return running & np.all(job.tracker.value(block, lane) == 0)
        return running

    def new_state(self, shape: tuple[int, ...], lanes: int) -> State:
        return State(
            shift=np.zeros((*shape, lanes)),
            route=np.zeros(lanes),
            strength=np.zeros(lanes),
            start=np.zeros(lanes),  # the time from which it is steered
            late_ratios=np.zeros((MOST_ROUTES, lanes)),  # the mean over all such times
            energies=np.zeros((MOST_ROUTES, lanes)),  # ∫θ² dt
            thetas=np.zeros((MOST_ROUTES, *shape, lanes)),
            log_ratios=np.zeros((MOST_ROUTES, lanes)),
        )

    def begin(self, job: Job, state: State, first: int) -> None:
        state.log_ratios, state.energies, state.late_ratios = 0.0, 0.0, 1.0
        for lane in range(len(state.route)):
            which, how = job.noise.choices(first + lane)
            state.route[lane] = np.sum(np.cumsum(self.shares) < which)
            if self.is_long:
                state.start[lane] = self.knots[-1] - how / LATE * (self.knots[-1] - self.knots[0])
            else:
                state.strength[lane] = 0.5 if how < GENTLE else 1.0

    def steer(self, job: Job, block: State, at: Place, ahead: Any) -> None:
        state, knot = block.control, np.sum(self.knots[:-1] <= at.t) - 1
        along = (at.t - self.knots[knot]) / (self.knots[knot + 1] - self.knots[knot])
        state.shift = 0.0
        for k in range(self.count):
            centre, push, offset, slope, gain, bends = [
                None if rows is None else (1 - along) * rows[k, knot] + along * rows[k, knot + 1]
                for rows in self.tables
            ]
            thetas = state.thetas[k].T
            for lane in side_by_side(at.paths, len(state.route)):
                y = block.x.T[lane] - centre
                size = hazard(eta := offset + np.sum(slope * y))
                if bends is not None:
                    size += sum([bends[j] * tent for j, tent in enumerate(tents(eta))])
                theta = push * size
                if gain is not None:
                    theta = theta + (gain @ y if np.ndim(y) else gain * y)
                thetas[lane] = theta = np.where(self.steers(job, block, lane), theta, 0.0)
                own = at.t + at.dt > state.start[lane] if self.is_long else state.strength[lane]
                strength = np.where(state.route[lane] == k, own, 0.0)
                state.shift.T[lane] += theta * (strength * at.dt)
        self._weigh(job, state, at, ahead)

    def _weigh(self, job: Job, state: State, at: Place, ahead: Any) -> None:
        """Carry each route's likelihood ratios over the coming step."""
        temperature = job.noise.scale**2
        waiting = (self.knots[-1] - at.t - at.dt) / (self.knots[-1] - self.knots[0])
        for k in range(self.count):
            thetas, ratios = state.thetas[k].T, state.log_ratios[k]
            late, energies = state.late_ratios[k], state.energies[k]
            for lane in side_by_side(at.paths, len(state.route)):
                dw = job.noise.increments(ahead, lane)[0] + state.shift.T[lane]
                change = log_ratio(thetas[lane], dw, at.dt) * (1 / temperature)
                ratios[lane] += change
                if self.is_long:  # the starts that are still to come keep a ratio of 1
                    late[lane] = waiting + (late[lane] - waiting) * np.exp(change)
                else:
                    energies[lane] += np.sum(thetas[lane] ** 2) * (at.dt / temperature)

    def weight(self, state: State, lane: int) -> float:
        density = 1 - np.sum(self.shares)
        for k in range(self.count):
            full = state.log_ratios[k, lane]
            if self.is_long:
                share, other = LATE, state.late_ratios[k, lane]
            else:
                share, other = GENTLE, np.exp(full / 2 + state.energies[k, lane] / 8)
            density += self.shares[k] * ((1 - share) * np.exp(full) + share * other)
        return 1 / density
