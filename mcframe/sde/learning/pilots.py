"""Paths that are run to learn a control from."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.memory import require_memory
from mcframe.core.state import State
from mcframe.sde.control import is_running
from mcframe.sde.learning.routes import MOST_ROUTES, Route, Routes
from mcframe.sde.loop import Job
from mcframe.sde.noise import Place
from mcframe.sde.recorders import Recorder, Span
from mcframe.sde.runs import Run


class Pilot(NamedTuple):
    """The paths on which f is not 0. Arrays are by path, and then by stretch between knots."""

    x: np.ndarray  # at the start of the stretch
    dw: np.ndarray  # the shifted increment over it
    dt: np.ndarray  # how much of it the path ran for
    size: np.ndarray  # of f
    ratio: np.ndarray  # the likelihood ratio
    membership: np.ndarray  # by path and route: the chance that it followed that one
    scale: float  # of the noise

    @classmethod
    def joined(cls, pilots: list[Pilot]) -> Pilot:
        *arrays, scales = zip(*pilots, strict=True)
        return cls._make([*map(np.concatenate, arrays), scales[0]])


@attrs.frozen(eq=False)
class _Surveyed(Routes):
    """Also adds up the increments, and the time for which each path runs."""

    def new_state(self, shape: tuple[int, ...], lanes: int) -> State:
        fields = super().new_state(shape, lanes).as_dict()
        return State(**fields, w=np.zeros((*shape, lanes)), clock=np.zeros(lanes))

    def begin(self, job: Job, state: State, first: int) -> None:
        super().begin(job, state, first)
        state.w, state.clock = 0.0, 0.0

    def steer(self, job: Job, block: State, at: Place, ahead: Any) -> None:
        super().steer(job, block, at, ahead)
        state = block.control
        for lane in range(at.paths):
            running = 1.0 if is_running(job, block, lane) else 0.0
            state.w.T[lane] += running * (
                job.noise.increments(ahead, lane)[0] + state.shift.T[lane]
            )
            state.clock[lane] += running * at.dt


@attrs.frozen(eq=False)
class _Surveying(Recorder):
    ends: State

    def entry(self, job: Job, block: State, lane: int) -> Any:
        parts = block.control.clock[lane], block.x.T[lane], block.control.w.T[lane]
        return np.concatenate([np.ravel(part) for part in parts])

    def at_end(self, job: Job, block: State, paths: Span) -> None:
        super().at_end(job, block, paths)
        first, count = paths
        for lane in range(count):
            end = self.ends[first + lane]
            end.size = np.max(np.abs(job.tracker.value(block, lane)))
            end.ratio = job.control.weight(block.control, lane)
            end.log_ratios = block.control.log_ratios[:, lane]


def fly(run: Run, routes: list[Route], scale: float) -> Pilot:
    """Follow the routes, with the noise scaled. The run's stops are the knots."""
    knots, dim, shape = run.grid.stops, run.x.size, run.job.sde.noise_shape(run.x)
    control = _Surveyed.of(knots, routes, run.x, shape)
    entries = len(knots), 1 + dim + math.prod(shape)
    mend = "Give the control as a function u(t, x)."
    require_memory(40 * run.paths * math.prod(entries), "Learning a control", mend)
    ends = State(size=0.0, ratio=0.0, log_ratios=np.zeros(MOST_ROUTES)).empty_batch(run.paths)
    run = run.with_job(control=control).with_noise(scale=scale)
    with run.recording(_Surveying, run.paths, entries, ends) as record:
        table, failed_at = record(range(run.paths))
    weight = ends.size * ends.ratio
    hit = (failed_at == math.inf) & (weight > 0) & (weight < math.inf)
    table, logs = table[hit], ends.log_ratios[hit, : max(len(routes), 1)]
    odds = np.exp(logs - logs.max(axis=1, keepdims=True)) * ([r.share for r in routes] or 1)
    return Pilot(
        x=table[:, :-1, 1 : 1 + dim],
        dw=np.diff(table[..., 1 + dim :], axis=1),
        dt=np.diff(table[..., 0], axis=1),
        size=ends.size[hit],
        ratio=ends.ratio[hit],
        membership=odds / odds.sum(axis=1, keepdims=True),
        scale=scale,
    )
