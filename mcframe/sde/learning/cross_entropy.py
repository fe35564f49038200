"""Learns a control by the cross-entropy method, with annealed noise.

The noise is raised until the event is common, so that f need not say how near a miss was. Each
round then fits the routes to the weighted paths that reached the event, and lowers the noise. See
Rubinstein and Kroese (2004), "The cross-entropy method". A poor fit costs variance, never bias.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from mcframe.core.errors import warn
from mcframe.core.running.mapping import example_result
from mcframe.sde.learning.grouping import FEWEST_PATHS, effective_count, regrouped
from mcframe.sde.learning.pilots import STRETCHES, Pilot, cut, fly
from mcframe.sde.learning.regression import fitted_route
from mcframe.sde.learning.routes import Route, Routes
from mcframe.sde.runs import Run
from mcframe.sde.starts import PerPath, starts_from

PILOT_PATHS = 2**13
FOUND, FIRST_HITS = 150, 2000  # to stop heating; and for the first fit, which finds the routes
ENOUGH_HITS = 400  # by effective count, for a fit
ENOUGH_EXITS = 150  # the same in a long run, whose stretches are fitted together
COOLING = 2 ** (1 / 3)  # the ratio of one scale of the noise to the next
HOTTEST = 24  # as a power of that
LAST_ROUNDS = range(1, 7)  # at the true noise: the fewest, and more while the weights are uneven
BROAD = 0.3  # the share of the route that is fitted to all the paths
EXIT_SCALE = 0.8  # so that a component's usual spread is not mistaken for two exits
SOME_PARTS, MOST_PARTS = 16, 32  # of a stretch; the latter times the size of the state
FLATTERY = 2  # how far a pilot that misses the heavy, early paths overrates a timetable
RESTARTS = 8  # pilots that start at the event
FIRST_BRANCH = 100


class _Fit(NamedTuple):
    routes: list[Route]
    pilot: Pilot  # the last one, which followed them
    quality: float  # its effective count
    is_partial: bool = False  # whether some ways to the event are known to have no route


@attrs.frozen
class _Learner:
    """Flies pilots, each with fresh noise. Their stretches are cut into `parts`."""

    run: Run
    branches: Iterator[int] = attrs.Factory(lambda: itertools.count(FIRST_BRANCH))

    def flown(self, routes: list[Route], heat: int, parts: int = 1) -> Pilot:
        stopping, marks = cut(self.run, parts)
        return fly(stopping.branch(next(self.branches), PILOT_PATHS), marks, routes, COOLING**heat)

    def heated(self) -> tuple[int, Pilot, bool]:
        """The least heat that finds the event, its pilot, and whether the event is rare.

        The least heat keeps the routes the most distinct.
        """
        heat, found = 0, self.flown([], 0)
        is_rare = len(found.size) < PILOT_PATHS / 10
        for hotter in range(1, HOTTEST + 1):
            if len(found.size) >= FOUND:
                break
            if len((pilot := self.flown([], hotter)).size) > len(found.size):
                heat, found = hotter, pilot
        return heat, found, is_rare

    def parts_to_wait(self, heat: int, most: int) -> int:
        """Feedback can be learned only from states that are seen before the paths forget them."""
        stretch, parts = np.ptp(self.run.grid.stops) / STRETCHES, min(SOME_PARTS, most)
        if (memory := self.flown([], heat, parts).memory) >= 3 * stretch:
            return 1
        return most if memory < 3 * stretch / parts else parts

    def cooled(self, heat: int, hits: int, parts: int) -> _Fit:
        """From a heat at which a pilot has that many hits."""
        flights = 1 + FIRST_HITS // max(hits, FOUND)
        pilot = Pilot.joined([self.flown([], heat, parts) for _ in range(flights)])
        routes: list[Route] = []
        quality = 0.0
        for cooled in range(1 - heat, LAST_ROUNDS.stop):
            if len(pilot.size) < FEWEST_PATHS:
                break
            routes = _fitted(pilot)
            pilot = self.flown(routes, max(-cooled, 0), parts)
            before, quality = quality, effective_count(pilot.size * pilot.ratio)
            if cooled in LAST_ROUNDS and quality > ENOUGH_HITS and 0.8 < before / quality < 1.25:
                break
        return _Fit(routes, pilot, quality)

    def recurs(self, pilot: Pilot) -> bool:
        """Whether paths that start at the event end there more often than others do.

        Then a well lies beyond it, and waiting feedback would miss the paths that come from there.
        """
        ends = PerPath(pilot.x[:, -1].reshape(-1, *self.run.x.shape))
        run = self.run.with_job(starts=starts_from(ends, None, self.run.seed)[0])
        hits = sum(len(_Learner(run, self.branches).flown([], 0).size) for _ in range(RESTARTS))
        return hits > 2 * RESTARTS * pilot.ratio.sum() + 4  # beyond what chance explains


def learned_control(run: Run) -> Routes | None:
    """None if the event wasn't found, or if no sound control beats plain sampling."""
    routes, pilot, quality, is_partial = _best_fit(run)
    if quality < FEWEST_PATHS or len(pilot.size) < FEWEST_PATHS:
        if routes:  # such a control has usually lost most of the event, which no error bar shows
            warn(
                'control="auto" saw the event, but found no control that reaches it evenly, so the '
                "paths are left unsteered. If the event is a level being reached, use Hits and not "
                "Maximum or Minimum. Otherwise give the control as a function u(t, x)."
            )
        return None
    # These estimate the second moment with the control, and without.
    plain = (pilot.size / pilot.size.max(initial=0)) ** 2 * pilot.ratio
    if np.sum(plain * pilot.ratio) >= np.sum(plain):
        return None
    control = Routes.of(pilot.knots, routes, run.x, run.job.sde.noise_shape(run.x), pilot.is_long)
    # The heaviest paths are then those that are hardly ever drawn, so any tail gives them away.
    return attrs.evolve(control, heaviest_tail=0.0) if is_partial else control


def _best_fit(run: Run) -> _Fit:
    """Routes that keep to a timetable, or feedback that waits for what may come at any time."""
    learner = _Learner(run)
    heat, found, is_rare = learner.heated()
    hits, most = len(found.size), min(MOST_PARTS // run.x.size, run.grid.length // STRETCHES)
    may_wait = most > 1 and is_rare
    if may_wait and _may_come_early(run, found):
        return learner.cooled(heat, hits, learner.parts_to_wait(heat, most))
    timed = learner.cooled(heat, hits, 1)
    may_wait &= not run.job.follows_path
    if not (may_wait and _keeps_no_time(timed)):
        return timed
    if learner.recurs(timed.pilot):
        return timed._replace(is_partial=True)
    # Hot paths may seem not to forget, because they hop between wells and stay there.
    parts = max(learner.parts_to_wait(heat, most), min(SOME_PARTS, most))
    waiting = learner.cooled(heat, hits, parts)
    return waiting if waiting.quality > max(timed.quality / FLATTERY, ENOUGH_HITS) else timed


def _keeps_no_time(fit: _Fit) -> bool:
    """Whether a long run's routes differ in timing, as when a slow climb may begin at any time."""
    pilot = fit.pilot
    if fit.quality < FEWEST_PATHS or not pilot.forgets:
        return False
    leads = [pilot.lead(group) for group in _by_route(pilot, pilot.size * pilot.ratio)]
    return max(leads) > 2 * min(leads)


def _may_come_early(run: Run, pilot: Pilot) -> bool:
    """Whether paths stop, or many are in the set that they end in by the middle of the run."""
    if run.job.follows_path:
        return run.job.stops and pilot.forgets
    states = pilot.x[:FOUND, STRETCHES // 2].reshape(-1, *run.x.shape)
    return sum(1 for x in states if example_result(run.job.tracker.f, x).any()) > len(states) / 5


def _fitted(pilot: Pilot) -> list[Route]:
    """A step of expectation-maximisation.

    Several routes are followed by a broad one, fitted to all the paths. It fills the gaps between
    the others, where the ways to the event make a continuum.
    """
    weights = pilot.size * pilot.ratio
    weights /= weights.max()
    groups = (_by_exit if pilot.is_long else _by_route)(pilot, weights)
    masses = np.array([group.sum() for group in groups])
    # A route that is minor under raised noise may yet prove to be the main one.
    even = 0.5 if pilot.is_long else 0.2
    shares = (1 - even) * masses / masses.sum() + even / len(groups)
    if len(groups) == 1:
        return [fitted_route(pilot, groups[0], 1.0)]
    routes = [fitted_route(pilot, *pair) for pair in zip(groups, (1 - BROAD) * shares, strict=True)]
    everyone = _tempered(np.ones_like(weights), weights)
    return [*routes, fitted_route(pilot, everyone, BROAD, broad=True)]


def _by_route(pilot: Pilot, weights: np.ndarray) -> list[np.ndarray]:
    """A path belongs to the routes that it is likely to have followed."""
    log_odds = pilot.log_odds[:, : max(pilot.log_odds.shape[1] - 1, 1)]
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    groups = [_tempered(members, weights) for members in odds.T / odds.sum(axis=1)]
    groups = [g for g in groups if effective_count(g) >= FEWEST_PATHS] or [np.sum(groups, axis=0)]
    return regrouped(pilot.noise(), groups)


def _by_exit(pilot: Pilot, weights: np.ndarray) -> list[np.ndarray]:
    """Over a long time one feedback serves an exit whenever it happens, so only its way counts.

    The paths are sorted without their weights. Otherwise a few heavy ones from the main exit would
    draw a minor exit's route away from it.
    """
    groups = regrouped(EXIT_SCALE * pilot.exits(), [np.ones_like(weights)])
    return [_tempered(members, weights, ENOUGH_EXITS) for members in groups]


def _tempered(members: np.ndarray, weights: np.ndarray, most: float = ENOUGH_HITS) -> np.ndarray:
    """A group, flattened until enough paths count, so that a round takes a step and not a leap."""
    mass, enough = np.sum(members * weights), min(members.sum() / 4, most)
    for power in 0.8 ** np.arange(30):
        if effective_count(group := members * weights**power) >= enough:
            break
    return group * (max(mass, 1e-30) / group.sum()) if group.any() else group
