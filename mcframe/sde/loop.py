"""The simulation loop. It is compiled, together with the integrator and the equation.

Time is the outer loop and a block of paths the inner one, so that each path takes one lane of
the processor's vectors.
"""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import call_user
from mcframe.core.hints import VECTOR, rarely, side_by_side
from mcframe.core.state import FixedState, State
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.functionals.base import Step
from mcframe.sde.integrator import Integrator
from mcframe.sde.noise import Place
from mcframe.sde.starts import Starts

LANES = 64
FEWEST_TOGETHER = 6  # paths
SHORT, LONGEST_TOGETHER, LONGEST_COPIED = 8, 512, 2048  # components, or Brownian motions
STEPS_BETWEEN_CHECKS = 16  # of whether a block's paths have all stopped; a power of two


@attrs.frozen(eq=False)
class Job:
    """What all blocks share. `recorder` is told of each stop, and of each step if it asks."""

    sde: Coefficients
    integrator: Integrator
    starts: Starts
    noise: Any
    tracker: Any = None
    control: Any = None
    recorder: Any = None

    @property
    def follows_path(self) -> bool:
        return self.tracker is not None and self.tracker.follows_path

    @property
    def stops(self) -> bool:
        return self.follows_path and self.tracker.stops

    def is_done(self, block: State, lane: int) -> bool:
        return self.stops and block.tracked.done[lane] > 0

    def has_quick_step(self, block: State) -> bool:
        """It serves several lanes, each of which holds one number."""
        return self.integrator.quick_step is not None and block.x.ndim == 1 and len(block.x) > 1

    def moved(self, step: Any, at: Place, x: Any, dw: Any, dh: Any) -> Any:
        noise = (dw, dh) if self.integrator.uses_area else (dw,)
        return call_user(step, self.sde, at.t, x, at.dt, *noise, like=x)


class LargeBlock(State):
    """A block that is worked on where it is, since a copy would cost more than a chunk of steps."""


def lanes_for(paths: int, x: Any, noise_shape: tuple[int, ...]) -> int:
    """A few paths vectorise better along time, and a long state along itself.

    A short state needs several vectors under way, so as not to wait on each step in turn.
    """
    length = _length(x, noise_shape)
    if paths < min(max(FEWEST_TOGETHER, length // 2), LANES) or length > LONGEST_TOGETHER:
        return 1
    return LANES if length <= SHORT and paths > LANES // 2 else VECTOR


def _length(x: Any, noise_shape: tuple[int, ...]) -> int:
    return max((np.size(x), *noise_shape))


def new_block(job: Job, x: Any, lanes: int) -> State:
    """The paths that one worker has under way. Lanes are the last axis."""
    shape = job.sde.noise_shape(x)
    parts = {"noise": job.noise.new_state(shape, lanes), **job.recorder.new_fields(x, lanes)}
    if job.follows_path:
        parts["tracked"] = job.tracker.new_state(lanes)
    if job.control is not None:
        parts["control"] = job.control.new_state(shape, lanes)
    length = _length(x, shape)
    return (FixedState if length <= SHORT else State if length <= LONGEST_COPIED else LargeBlock)(
        x=np.zeros((*np.shape(x), lanes)),
        failed_at=np.zeros(lanes),  # inf until it does
        stretch=0,
        stopped=False,
        **parts,
    )


def advance(
    blocks: State, grid: State, size: State, job: Job, worker: int, start: int, stop: int
) -> None:
    """Run the steps at the positions from `start` to `stop`, block after block."""
    in_place = isinstance(blocks, LargeBlock)
    block = blocks[worker] if in_place else blocks[worker].copy()  # which can live in registers
    lanes, length = len(block.failed_at), size.length
    for index in range(start // length, (stop - 1) // length + 1):
        step, last = max(start - index * length, 0), min(stop - index * length, length)
        paths = index * lanes, min(lanes, size.paths - index * lanes) if lanes > 1 else 1
        rows = job.recorder.rows(*paths)
        if step == 0:
            _begin(block, job, paths, grid.times[0])
        # The start counts as the end of a stretch with no steps, so that stops have one call.
        while step < last:
            stretch = block.stretch
            before = max(stretch - 1, 0)
            first, end, t0 = grid.steps[before], grid.steps[stretch], grid.times[before]
            dt = (grid.times[stretch] - t0) / (end - first)
            for taken in range(step, min(end, last)):
                if job.stops and _has_stopped(block, paths[1], taken):
                    break
                at = Place(paths[0], paths[1], taken, t0 + (taken - first) * dt, dt)
                _step(block, job, at, length)
                job.recorder.after_step(block, rows, taken + 1)
            step = min(end, last)
            if step == end:
                block.stretch += 1
                job.recorder.at_stop(job, block, rows, stretch)
        job.recorder.flush(block, rows)
        if last == length:
            job.recorder.at_end(job, block, rows)
    if not in_place:
        blocks[worker] = block


def _begin(block: State, job: Job, paths: tuple[int, int], t0: float) -> None:
    first, count = paths
    job.noise.begin(block.noise, first)
    if job.control is not None:
        job.control.begin(job, block.control, first)
    for lane in range(count):
        block.x.T[lane] = x = job.starts.of(first + lane, block.x.T[0])
        block.failed_at[lane] = math.inf if np.all(np.isfinite(x)) else t0
        if job.follows_path:
            job.tracker.begin(block.tracked, lane, t0, x)
    block.stretch, block.stopped = 0, False


def _has_stopped(block: State, count: int, step: int) -> bool:
    if step & (STEPS_BETWEEN_CHECKS - 1) == 0:
        running = (block.tracked.done[:count] == 0) & (block.failed_at[:count] == math.inf)
        block.stopped = np.sum(running) == 0
    return block.stopped


def _step(block: State, job: Job, at: Place, length: int) -> None:
    job.noise.advance(block.noise)
    ahead, states, failed_at = job.noise.ahead(block.noise, at), block.x.T, block.failed_at
    if job.control is not None:
        job.control.steer(job, block, at, ahead)
    if quick := job.has_quick_step(block):
        landings = _quick_landings(block, job, at, ahead)
    for lane in side_by_side(at.paths, len(failed_at)):
        if job.is_done(block, lane):  # beyond a barrier, the equation need not be defined
            continue
        x, (dw, dh, parts) = states[lane].copy(), _increments(block, job, ahead, lane)
        job.recorder.on_increments(at.first + lane, at.step, dw, dh)
        moved = landings[lane] if quick else job.moved(job.integrator.step, at, x, dw, dh)
        # A failed path keeps its last finite state, so that no method is ever given NaN.
        failed = math.isnan(np.sum(0.0 * moved))  # quicker than isfinite on each component
        states[lane] = moved = rarely(failed, x, moved)
        failed_at[lane] = min(failed_at[lane], rarely(failed, at.t + at.dt, math.inf))
        if job.follows_path:
            uniforms = job.noise.uniforms((at.first + lane) * length + at.step)
            step = Step(at.t, at.dt, x, moved, job.sde, parts, uniforms)
            job.tracker.update(block.tracked, lane, step)


def _increments(block: State, job: Job, ahead: Any, lane: int) -> tuple[Any, Any, Any]:
    dw, dh, parts = job.noise.increments(ahead, lane)
    return dw if job.control is None else dw + block.control.shift.T[lane], dh, parts


def _quick_landings(block: State, job: Job, at: Place, ahead: Any) -> np.ndarray:
    """Each lane's next state. Quick steps vectorise, since the slow ones have a loop apart."""

    def landing(step: Any, lane: int) -> float:
        if job.is_done(block, lane):
            return block.x[lane]
        dw, dh, _ = _increments(block, job, ahead, lane)
        return job.moved(step, at, block.x[lane], dw, dh)

    landings, unsure = np.empty(len(block.x)), 0
    for lane in range(at.paths):
        landings[lane] = y = landing(job.integrator.quick_step, lane)
        unsure += math.isnan(y)
    for lane in range(at.paths if unsure else 0):
        if math.isnan(landings[lane]):
            landings[lane] = landing(job.integrator.step, lane)
    return landings
