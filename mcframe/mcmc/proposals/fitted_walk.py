"""A random walk, mixed with leaps across a law that is fitted to the target in warm-up."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core.staging import from_interpreter
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.proposal import Proposal
from mcframe.mcmc.proposals.gaussian import CLIMB_UNTIL, times
from mcframe.mcmc.proposals.random_walk import RandomWalk
from mcframe.mcmc.tuning import charting, paraboloid, stepping
from mcframe.mcmc.tuning.covariance import DENSE_UP_TO

MOMENTS, PARABOLOID, WALK = range(3)  # the moves: a leap across either fit, or a step of the walk
FREEDOM = 2  # of the t laws
GOAL = 0.3  # of a leap's acceptance
# Shares of the moves. The rest walk, and so reach and leave the places that a fit misses.
MOST_LEAPS = (0.5, 0.75)  # for each fit
# Leaps that often fail still stir the bulk, and then error bars overlook how slow the tails are.
GOOD_ACCEPTANCE, MOST_POOR_LEAPS = 0.4, 0.2
TRIALS = 0.1  # in warm-up, for a fit however poor
FAR = 10  # times the usual squared distance from a fit's mean
FIRST_CLIMBS, PROOF_STEPS, LEAST_WARMUP = 6, 250, 500  # steps
SPARE_FITS_FROM = 0.75  # of the warm-up, since the last one follows soon
_WALK = RandomWalk()


@attrs.frozen
class FittedWalk(Proposal):
    """Spends few evaluations on a target that has no gradient.

    The warm-up tunes a `RandomWalk()` and fits two t laws: one to the chain's moments, and one
    to the log densities seen. A leap is the t-preconditioned Crank-Nicolson move of Grumitt,
    Karamanis and Seljak (2024), "Sequential Kalman tuning of the t-preconditioned Crank-Nicolson
    algorithm". The better fit gets a share of the moves by how much further than the walk it
    carries the chain, so where both are poor only the walk is left. Where it helps, the laws are
    fitted in coordinates that straighten curved ridges and draw in long tails.

    Once the target has proved nearly normal, the rest of the warm-up evaluates nothing, unless
    it is longer than the default.
    """

    discrete = False

    def default_warmup(self, dim: int) -> int:
        return _WALK.default_warmup(dim)

    def start(self, target: Density, x: np.ndarray) -> State:
        super().start(target, x)
        walk, dim = _WALK.start(target, x), len(x)
        tuner = stepping.new_tuner(GOAL)
        fit = State(mean=x, factor=walk.factor, inverse=walk.factor, step=1.0, tuner=tuner)
        return State(
            walk=walk,
            chart=State(**charting.plain_chart(dim)._asdict()),
            fits=fit.repeat(2),
            shares=np.zeros(2),
            # The rest is for the warm-up alone.
            survey=paraboloid.new_survey(dim),
            visited=paraboloid.new_survey(dim, DENSE_UP_TO),
            recent_mean=x,
            last=State(move=WALK, jump=np.zeros(dim)),
            scores=State(tries=0, accepted=0.0, travelled=0.0).repeat(3),
            next_fit=max(2 * paraboloid.terms(dim), 40),
            usual_warmup=self.default_warmup(dim),
            fitted=False,
            near_normal=False,
            fitted_last=False,
            finished=False,
        )

    def move(self, target: Density, point: Point, state: State, rng: Any) -> tuple[Point, float]:
        warming = target.progress > 0
        if warming and state.finished:
            return point, 0.0
        x = _WALK.departure(target, point, state.walk).x
        noise, choice = rng.standard_normal(len(x)), rng.random()
        move = int(choice >= state.shares[MOMENTS]) + int(choice >= np.sum(state.shares))
        chart = state.chart
        here, gain_here = charting.onto(chart, x)
        if move == WALK:  # it ignores the chart, which may be wrong where the chain has not been
            y, log_hastings = x + state.walk.step * times(state.walk.factor, noise), 0.0
            there = charting.onto(chart, y)[0] if warming else here
        else:
            may_hurry = warming and move == PARABOLOID
            there, log_hastings = _leap(state.fits[move], here, noise, may_hurry, rng)
            y, gain_there = charting.back(chart, there)
            log_hastings += gain_there - gain_here
            if not (charting.covers(chart, x) and charting.covers(chart, y)):
                y, there, log_hastings = x, here, -math.inf
        proposed = target.at(y)
        if warming:
            state.last.move, state.last.jump = move, there - here
            paraboloid.add(state.survey, proposed)
        return proposed, log_hastings

    def adapt(self, point: Point, acceptance: float, state: State, progress: float) -> None:
        if state.finished:
            return
        walk, move = state.walk, state.last.move
        # After a leap the walk learns from the point, and keeps its step.
        _WALK.adapt(point, acceptance if move == WALK else walk.tuner.goal, walk, progress)
        if move != WALK:
            fit = state.fits[move]
            fit.step = min(fit.step * stepping.correction(fit.tuner, acceptance, progress), 1.0)
        steps = walk.tuner.total
        state.recent_mean += (point.x - state.recent_mean) * 3 / (steps + 2)
        paraboloid.add(state.visited, point)
        _score(state, acceptance)
        walk_is_shaped = walk.window_end == math.inf
        is_due = steps >= state.next_fit and progress < SPARE_FITS_FROM
        if not state.fitted_last and (is_due or walk_is_shaped):
            proved = _paraboloid_leaps_well(state) and charting.is_plain(state.chart)
            _refit(state, steps)
            may_finish = LEAST_WARMUP <= steps <= progress * (state.usual_warmup + 1)
            is_normal = proved and state.near_normal and charting.is_plain(state.chart)
            state.finished = may_finish and is_normal
            state.fitted_last = walk_is_shaped
        walk.probes.due = walk.probes.climb = _must_climb(state, steps, progress)
        if state.finished:
            walk.factor, walk.step = state.fits.factor[PARABOLOID], walk.best_step
            state.shares[MOMENTS], state.shares[PARABOLOID] = 0.0, MOST_LEAPS[PARABOLOID]
        elif state.fitted:
            _share_out(state, trials=TRIALS if progress < 1 else 0.0)


def _leap(
    fit: State, x: np.ndarray, noise: np.ndarray, may_hurry: bool, rng: Any
) -> tuple[np.ndarray, float]:
    """Draw the t law's hidden variance given x, then make a Crank-Nicolson move with it."""
    u, freedom = times(fit.inverse, x - fit.mean), FREEDOM + len(x)
    before = FREEDOM + u @ u
    variance = before / rng.chisquare(freedom)
    v = math.sqrt(1 - fit.step**2) * u + fit.step * math.sqrt(variance) * noise
    log_hastings = freedom / 2 * math.log((FREEDOM + v @ v) / before)
    if may_hurry and before > FAR * freedom:  # Newton's step, which isn't reversible
        v[:], log_hastings = noise, 0.0
    return fit.mean + times(fit.factor, v), log_hastings


def _must_climb(state: State, steps: int, progress: float) -> bool:
    """The walk's climb takes many evaluations a step, so a paraboloid gets its chance first."""
    fit_is_near = not state.fitted and state.next_fit * progress < steps * CLIMB_UNTIL / 2
    waiting = fit_is_near and steps > FIRST_CLIMBS
    leaping = state.near_normal and state.fits.step[PARABOLOID] > 0.5
    return state.walk.probes.far and progress < 0.9 * CLIMB_UNTIL and not (waiting or leaping)


def _score(state: State, acceptance: float) -> None:
    """Squared jumps, in the chain's own standard deviations. No single one counts for much."""
    jump, score = times(state.fits.inverse[MOMENTS], state.last.jump), state.scores[state.last.move]
    score.tries += 1
    score.accepted += acceptance
    score.travelled += acceptance * min(4.0, jump @ jump / len(jump))


def _share_out(state: State, trials: float) -> None:
    speeds = state.scores.travelled / (state.scores.tries + 1)
    best = PARABOLOID if speeds[PARABOLOID] > speeds[MOMENTS] else MOMENTS
    earned = 1 - speeds[WALK] / speeds[best] if speeds[best] > speeds[WALK] else 0.0
    state.shares[MOMENTS], state.shares[PARABOLOID] = trials, trials * state.near_normal
    score = state.scores[best]
    is_good = score.accepted > (GOAL if best == PARABOLOID else GOOD_ACCEPTANCE) * score.tries
    state.shares[best] = max(min(earned, MOST_LEAPS[best] if is_good else MOST_POOR_LEAPS), trials)


def _paraboloid_leaps_well(state: State) -> bool:
    """Walls can spoil one that fits perfectly."""
    score = state.scores[PARABOLOID]
    often = score.tries > PROOF_STEPS / 3 and score.accepted > GOAL * score.tries
    return often and state.fits.step[PARABOLOID] > 0.9


def _refit(state: State, steps: int) -> None:
    """Fit both laws afresh. The next time is after as many steps again, or sooner for a proof."""
    chart, fits, scores, was_near_normal = state.chart, state.fits, state.scores, state.near_normal
    survey, visited = state.survey, state.visited
    like = chart.bends, 0, chart.squeeze, False, chart.low, chart.high
    found = from_interpreter(
        charting.redrawn,
        chart.bends[: 0 if chart.is_squeezed else chart.used],
        state.recent_mean,
        state.walk.factor,
        (survey.x, survey.heights),
        (visited.x, visited.heights),
        like=(*like, fits.mean, fits.factor, fits.inverse, False),
    )
    chart.bends, chart.used, chart.squeeze, chart.is_squeezed, chart.low, chart.high = found[:6]
    fits.mean, fits.factor, fits.inverse, state.near_normal = found[6:]
    fits.step[PARABOLOID], fits.tuner.steps = 1.0, 0
    scores.tries, scores.accepted, scores.travelled = 0, 0.0, 0.0
    wait = steps
    if state.near_normal and (steps < LEAST_WARMUP or not was_near_normal):
        wait = max(PROOF_STEPS, LEAST_WARMUP - steps)
    state.fitted, state.next_fit = True, steps + wait
    survey.stride = visited.stride = max(wait // len(survey.heights), 1)
