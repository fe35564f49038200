"""Learns a control by the cross-entropy method, with annealed noise.

The noise is raised until the event is common, so that f need not say how near a miss was. Each
round then fits the routes to the weighted paths that reached the event, and lowers the noise. See
Rubinstein and Kroese (2004), "The cross-entropy method". A poor fit costs variance, never bias.
"""

from __future__ import annotations

import itertools

import numpy as np

from mcframe.core.errors import warn
from mcframe.core.running.mapping import example_result
from mcframe.sde.learning.grouping import FEWEST_PATHS, effective_count, regrouped
from mcframe.sde.learning.pilots import STRETCHES, Pilot, cut, fly, knots_of
from mcframe.sde.learning.regression import fitted_route
from mcframe.sde.learning.routes import Route, Routes
from mcframe.sde.runs import Run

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
FIRST_BRANCH = 100


def learned_control(run: Run) -> Routes | None:
    """None if the event wasn't found, or if no sound control beats plain sampling."""
    branches = itertools.count(FIRST_BRANCH)
    stopping, marks = cut(run, 1)

    def flown(routes: list[Route], heat: int) -> Pilot:
        return fly(stopping.branch(next(branches), PILOT_PATHS), marks, routes, COOLING**heat)

    # The least heat that finds the event keeps its routes the most distinct.
    heat, found = 0, flown([], 0)
    is_rare = len(found.size) < PILOT_PATHS / 10
    for hotter in range(1, HOTTEST + 1):
        if len(found.size) >= FOUND:
            break
        if len((pilot := flown([], hotter)).size) > len(found.size):
            heat, found = hotter, pilot

    # A rare stop, or a rare transition, may come at any time. Feedback for that can be learned
    # only from states that are seen before the paths forget them.
    stretch, most = np.ptp(run.grid.stops) / STRETCHES, MOST_PARTS // run.x.size
    most = min(most, run.grid.length // STRETCHES)
    if most > 1 and is_rare and _may_come_early(run, found):
        stopping, marks = cut(run, parts := min(SOME_PARTS, most))
        if (memory := flown([], heat).memory) >= 3 * stretch:
            stopping, marks = cut(run, 1)
        elif memory < 3 * stretch / parts:
            stopping, marks = cut(run, most)
    flights = 1 + FIRST_HITS // max(len(found.size), FOUND)
    pilot = Pilot.joined([flown([], heat) for _ in range(flights)])

    routes: list[Route] = []
    quality = 0.0
    for cooled in range(1 - heat, LAST_ROUNDS.stop):
        if len(pilot.size) < FEWEST_PATHS:
            break
        routes = _fitted(pilot)
        pilot = flown(routes, max(-cooled, 0))
        before, quality = quality, effective_count(pilot.size * pilot.ratio)
        if cooled in LAST_ROUNDS and quality > ENOUGH_HITS and 0.8 < before / quality < 1.25:
            break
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
    return Routes.of(
        knots_of(stopping, marks), routes, run.x, run.job.sde.noise_shape(run.x), pilot.is_long
    )


def _may_come_early(run: Run, pilot: Pilot) -> bool:
    """Whether paths stop, or many are in the set that they end in by the middle of the run."""
    if run.job.follows_path:
        return run.job.stops and pilot.memory < 3 * np.ptp(pilot.knots) / STRETCHES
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
