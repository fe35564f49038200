"""Short runs of NUTS before the chains start, to learn the lie of the land.

They come in parties of a fixed size, so a chain's start doesn't depend on the number of chains.
"""

from __future__ import annotations

import math
import time
from typing import NamedTuple, cast

import attrs
import numpy as np

from mcframe.core.running.chunks import Runner
from mcframe.core.state import State
from mcframe.mcmc.kernels.nuts import NUTS
from mcframe.mcmc.running import Run
from mcframe.mcmc.starting import Evaluator, Points

PARTY = 12
WARMUP, DRAWS, DEPTH = 28, 8, 5  # of a scout
FURTHER_WARMUP = 110  # in a party whose scouts end at different heights
LEAST_WARMUP = 200  # of the chains; in a shorter run, scouts would be most of the work
ABYSS = -1e14  # a log density below which rounding hides the errors that tune a step
NEGLIGIBLE = 10.0  # of log mass below the best; the noise of the estimates is allowed for on top
EASY_ACCEPTANCE = 0.82  # of scouts; where jumps defeat NUTS, theirs is lower


class Survey(NamedTuple):
    """Where the scouts of each party ended, less those in modes of negligible mass."""

    ends: Points  # as many as there were scouts; those that are left stand in for the others
    edge_share: float  # of the first party's trajectories
    is_easy: bool  # whether all of those turned back, with a good acceptance rate
    gradients: int
    pace: float  # the seconds of a step


def headcount(chains: int) -> int:
    return PARTY * math.ceil(chains / PARTY)


def drawn_in(evaluate: Evaluator, starts: Points) -> Points:
    """Starts in the abyss are moved halfway to the origin, for as long as that raises them."""
    while len(deep := (starts.log_density < ABYSS).nonzero()[0]):
        nearer = evaluate(starts.x[deep] / 2)
        if not (rises := nearer.log_density > starts.log_density[deep]).any():
            break
        starts.put(deep[rises], nearer.rows(rises))
    return starts


def survey(
    blank: Run, starts: Points, seed: int, threads: int | None, gradient_seconds: float
) -> Survey:
    blank, began = attrs.evolve(blank, pace=2**DEPTH * gradient_seconds), time.perf_counter()
    margin = NEGLIGIBLE + 2 * math.sqrt(starts.x.shape[1])
    found, spent = _outing(blank, starts, WARMUP, seed + 2**64, threads)
    parties = found.heights.reshape(-1, PARTY).tolist()
    # Some may be on their way still, and the best mode may be one that none has reached yet.
    is_unsettled = [max(heights) - min(heights) > margin for heights in parties]
    if any(is_unsettled):
        later, more = _outing(blank, found.ends, FURTHER_WARMUP, seed + 2**65, threads)
        rows, spent = np.repeat(is_unsettled, PARTY), spent + more
        for old, new in zip((*found.ends, *found[1:]), (*later.ends, *later[1:]), strict=True):
            old[rows] = new[rows]
        found = found.rows(_leaders(found, margin))
    count = PARTY * DRAWS
    edge_share = np.count_nonzero(found.at_edge[:PARTY]) / count
    is_easy = found.acceptance[:PARTY].sum() > EASY_ACCEPTANCE * count
    is_easy &= not np.count_nonzero(found.depths[:PARTY] == DEPTH)
    pace = (time.perf_counter() - began) / (len(starts.x) * (WARMUP + DRAWS))
    return Survey(found.ends, edge_share, is_easy, spent, pace)


class _Reports(NamedTuple):
    """With a row for each scout."""

    ends: Points
    heights: np.ndarray  # the mean log density
    scales: np.ndarray  # of the metric, which measure the mode's volume
    at_edge: np.ndarray  # these three have a column for each trajectory
    acceptance: np.ndarray
    depths: np.ndarray

    def rows(self, chosen: np.ndarray) -> _Reports:
        return _Reports(self.ends.rows(chosen), *(column[chosen] for column in self[1:]))


def _leaders(found: _Reports, margin: float) -> np.ndarray:
    """Those that lag in height and in mass are replaced: a high mode may be too narrow to count."""
    heights, masses = found.heights, found.heights + np.log(found.scales).sum(axis=1)
    chosen = []
    for party in np.arange(len(heights)).reshape(-1, PARTY):
        best = party[masses[party].argmax()]
        lag = np.minimum(heights[best] - heights[party], masses[best] - masses[party])
        chosen.append(np.resize(party[~(lag > margin)], PARTY))
    return np.concatenate(chosen)


def _outing(
    blank: Run, starts: Points, warmup: int, seed: int, threads: int | None
) -> tuple[_Reports, int]:
    """What each scout found, and the gradients that all spent. The seed is not the chains'."""
    kernel = cast(NUTS, blank.kernel)
    scout = attrs.evolve(kernel, max_depth=min(kernel.max_depth, DEPTH))
    run = blank.at(starts, seed, kernel=scout)
    # Straight to the loop: what lets a run be stopped and saved would cost as much as the scouts.
    states, out, length = run.states, run.draw.empty_batch(len(starts.x), DRAWS), warmup + DRAWS
    schedule = State(
        warmup=warmup, thin=1, length=length, first_step=0, first_chain=0, first_draw=0
    )
    runner = Runner(run.program(states, out, schedule), threads, pace=run.pace)
    runner.run(range(len(starts.x)), length)
    ends, stats = Points(states.x, states.log_density, states.gradient), out.stats
    heights, scales = stats.lp.sum(axis=1) / DRAWS, states.kernel.metric.scales
    reports = ends, heights, scales, stats.at_edge, stats.acceptance_rate, stats.tree_depth
    return _Reports(*reports), int(states.kernel.gradients.sum())
