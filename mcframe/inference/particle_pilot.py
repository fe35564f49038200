"""Short runs that find a posterior's bulk, and the number of particles that suits it there.

Far from the bulk a filter is so noisy that a chain sticks at its first lucky estimate. Within it, a
chain does most for its cost when the log estimate has a variance a little above 1: Doucet, Pitt,
Deligiannidis and Kohn (2015), "Efficient implementation of Markov chain Monte Carlo when using an
unbiased likelihood estimator".
"""

from __future__ import annotations

import contextlib
import math
import warnings
from typing import Any, NamedTuple

import attrs
import numpy as np

from mcframe.core.components import replaced
from mcframe.core.errors import ReliabilityWarning, warn
from mcframe.inference.particle_runs import Filters
from mcframe.mcmc.kernels.metropolis import MetropolisHastings
from mcframe.mcmc.proposals.random_walk import RandomWalk
from mcframe.mcmc.sampler import Sampler
from mcframe.targets.noisy import NoisyTarget

VARIANCE, TOLERANCE = 1.2, 1.15  # the goal, and the factor by which it may be missed
FEWEST, FIRST, MOST = 32, 128, 50_000  # particles
ROUGH_REPEATS, REPEATS = 30, 200
GUESSES, CHAINS, MOST_ROUNDS = 400, 4, 8
GROWTH = 4  # the most by which the particles may fall short in the last round
CLOSE = 4.0  # log densities that differ by less are both in the bulk
REMEMBERED = 32


class Pilot(NamedTuple):
    particles: int
    points: np.ndarray  # unconstrained, from the bulk


_pilots: dict[Any, Pilot] = {}


def remembered(model: Any, filters: Filters) -> Pilot:
    """One pilot for all copies of a model. An edit shows in the key, through the estimate."""
    series, given = filters.series, model.particles or 0
    prior = model.log_prior(model.parameter_layout.constrain(filters.parameters)[0])
    estimate = filters.log_likelihoods(FEWEST, 1, seed=0, threads=1)
    numbers = np.concatenate([series.t, series.y, series.steps, given, prior, estimate], axis=None)
    if (key := (type(model), numbers.tobytes())) not in _pilots:
        if len(_pilots) >= REMEMBERED:
            del _pilots[next(iter(_pilots))]
        _pilots[key] = pilot(model, filters, None)
    return _pilots[key]


def pilot(model: Any, filters: Filters, x: np.ndarray | None) -> Pilot:
    """Rounds of short chains, each from the best of the last. No seed of the user's enters."""
    count, height = min(model.particles or FIRST, FIRST), -math.inf
    starts = _best_guesses(model, filters) if x is None else x
    for _ in range(MOST_ROUNDS):
        target = _Unnamed(replaced(model, particles=count), 1.0)
        draws, heights = _short_chains(target, starts, thin=1)
        points = draws[heights > heights.max() - CLOSE].reshape(-1, model.dim)
        starts, centre = points[:: len(points) // CHAINS], _most_central(points)
        risen, height = heights.max() - height, heights.max()
        settled = risen < CLOSE or len(points) == draws[..., 0].size
        wanted, variance = model.particles, 0.0
        if wanted is None:
            wanted, variance = _count_at(attrs.evolve(filters, parameters=centre), count)
        if settled and wanted <= GROWTH * count:
            break
        count = min(wanted, GROWTH * count)
    if wanted == MOST and not variance < 3 * VARIANCE:
        warn(
            f"Even with {MOST:,} particles the log likelihood's estimate has a variance of "
            f"{variance:.3g} at {model.parameter_layout.constrain(centre)[0]}, so chains will "
            "stick. Look for outliers, or an observation density that is too narrow."
        )
    return Pilot(wanted, points)


@attrs.frozen(eq=False)
class _Unnamed(NoisyTarget):
    """A model's posterior, or with a `power` of 0 its prior, on the unconstrained vector."""

    model: Any
    power: float

    @property
    def dim(self) -> int:
        return self.model.dim

    def log_estimate(self, x: np.ndarray, rng: Any) -> float:
        return self.model.log_estimate(x, rng) if self.power else self.model.log_prior_at(x)


def _short_chains(target: _Unnamed, starts: Any, thin: int) -> tuple[np.ndarray, np.ndarray]:
    """Their draws, and each one's mean log density."""
    sampler, warmup = Sampler(target, MetropolisHastings(RandomWalk())), 50 + 30 * target.dim
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ReliabilityWarning)
        trace = sampler.run(
            48, chains=CHAINS, warmup=thin * warmup, thin=thin, init=starts, seed=0, threads=1
        )
    return trace.draws, trace.stats["lp"].mean(axis=1)


def _best_guesses(model: Any, filters: Filters) -> np.ndarray:
    """The highest of many points: some of all sizes, and some from the prior, if it is proper."""
    model, rng = replaced(model, particles=FEWEST), np.random.default_rng(0)
    sizes = rng.choice([1.0, 1.0, 3.0, 3.0, 10.0, 100.0], (GUESSES // 2, model.dim))
    guesses = [filters.parameters[None], sizes * rng.uniform(-2, 2, sizes.shape)]
    if model.proper_prior:
        with contextlib.suppress(ValueError):  # which says that it is flat somewhere after all
            prior = _short_chains(_Unnamed(model, 0.0), filters.parameters, thin=20)[0]
            guesses.append(prior.reshape(-1, model.dim))
    points, estimator = np.concatenate(guesses), model.estimator
    with np.errstate(all="ignore"):
        heights = np.array([model.log_prior_at(x) for x in points])
    for i in np.flatnonzero(heights > -math.inf):
        heights[i] += estimator(points[i], i)
    best = [i for i in np.argsort(-heights)[:CHAINS] if heights[i] > -math.inf]
    if not best:
        raise ValueError(
            f"{type(model).__name__}'s likelihood was estimated as zero at all {len(points)} "
            "points that were tried. Call filter at likely values, to see where the particles are "
            "lost. If they aren't, sample model.tuned(values) with init=values."
        )
    return points[np.resize(best, CHAINS)]


def _most_central(points: np.ndarray) -> np.ndarray:
    """One of the points, since their mean may be where the density is zero."""
    spread = points.std(axis=0) + np.finfo(float).tiny
    return points[np.sum(((points - points.mean(axis=0)) / spread) ** 2, axis=1).argmin()]


def _count_at(filters: Filters, count: int) -> tuple[int, float]:
    """The count that meets the goal, and the last variance. That falls as 1 / count, or slower."""
    repeats = ROUGH_REPEATS
    for attempt in range(10):
        variance = _variance(filters.log_likelihoods(count, repeats, seed=attempt, threads=1))
        factor, before = min(max(variance / VARIANCE, 1 / 8), 8), count
        count = min(max(round(count * factor), FEWEST), MOST)
        if count == before or (repeats == REPEATS and 1 / TOLERANCE < factor < TOLERANCE):
            break
        repeats = REPEATS if 1 / 2 < factor < 2 else ROUGH_REPEATS
    return count, variance


def _variance(logs: np.ndarray) -> float:
    """An estimate of zero has no log. It only wastes a step, so a few of them do no harm."""
    finite = logs[np.isfinite(logs)]
    return finite.var(ddof=1) + 4 * (len(logs) / len(finite) - 1) if len(finite) > 1 else math.inf
