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
from mcframe.core.hints import rarely
from mcframe.core.random import fill_normals, seed_words
from mcframe.core.state import FixedState, State
from mcframe.sde.coefficients import Coefficients
from mcframe.sde.integrator import Integrator
from mcframe.sde.starts import Starts

LANES = 64
NORMALS_AHEAD = 512


@attrs.frozen(eq=False)
class Job:
    """What all blocks share. `recorder` is told of each stop, and of each step if it asks."""

    sde: Coefficients
    integrator: Integrator
    starts: Starts
    recorder: Any
    key: tuple[int, ...]


def lanes_for(paths: int, x: Any, noise_shape: tuple[int, ...]) -> int:
    """A few paths vectorise better along time, and a long state along itself."""
    return LANES if paths >= 12 and max((np.size(x), *noise_shape)) <= 8 else 1


def new_block(x: Any, noise_shape: tuple[int, ...], lanes: int) -> State:
    """The paths that one worker has under way. Lanes are the last axis."""
    steps_ahead = 2 * max(NORMALS_AHEAD // (2 * lanes * math.prod(noise_shape)), 1)
    return (FixedState if lanes > 1 else State)(
        x=np.zeros((*np.shape(x), lanes)),
        failed_at=np.zeros(lanes),  # inf until it does
        words=np.zeros((4, lanes), int),
        normals=np.zeros((steps_ahead, *noise_shape, lanes)),
        row=0,
        stretch=0,
    )


def advance(
    blocks: State, grid: State, size: State, job: Job, worker: int, start: int, stop: int
) -> None:
    """Run the steps at the positions from `start` to `stop`, block after block."""
    block = blocks[worker].copy()  # a local copy can live in registers
    lanes, length = len(block.failed_at), size.length
    for index in range(start // length, (stop - 1) // length + 1):
        step, last = max(start - index * length, 0), min(stop - index * length, length)
        paths = index * lanes, min(lanes, size.paths - index * lanes) if lanes > 1 else 1
        if step == 0:
            _begin(block, job, paths, grid.times[0])
            job.recorder.at_stop(block, paths, 0)
        while step < last:
            stretch = block.stretch
            first, end, t0 = grid.steps[stretch], grid.steps[stretch + 1], grid.times[stretch]
            dt = (grid.times[stretch + 1] - t0) / (end - first)
            for taken in range(step, min(end, last)):
                _step(block, job, paths[1], t0 + (taken - first) * dt, dt)
                job.recorder.after_step(block, paths, taken + 1)
            step = min(end, last)
            if step == end:
                block.stretch += 1
                job.recorder.at_stop(block, paths, stretch + 1)
        if last == length:
            job.recorder.at_end(block, paths, index)
    blocks[worker] = block


def _begin(block: State, job: Job, paths: tuple[int, int], t0: float) -> None:
    first, count = paths
    for lane in range(len(block.failed_at)):
        block.words[:, lane] = seed_words(job.key, first + lane)
    for lane in range(count):
        block.x.T[lane] = x = job.starts.of(first + lane, block.x.T[0])
        block.failed_at[lane] = math.inf if np.all(np.isfinite(x)) else t0
    block.row, block.stretch = len(block.normals), 0


def _step(block: State, job: Job, count: int, t: float, dt: float) -> None:
    if block.row == len(block.normals):
        fill_normals(block.words, block.normals.reshape(-1, len(block.failed_at)))
        block.row = 0
    normals, states, failed_at = block.normals[block.row].T, block.x.T, block.failed_at
    block.row += 1
    for lane in range(count):
        x, dw = states[lane], math.sqrt(dt) * normals[lane]
        moved = call_user(job.integrator.step, job.sde, t, x, dt, dw, like=x)
        # A failed path keeps its last finite state, so that no method is ever given NaN.
        failed = not np.all(np.isfinite(moved))
        states[lane] = rarely(failed, x, moved)
        failed_at[lane] = min(failed_at[lane], rarely(failed, t + dt, math.inf))
