"""A test that a kernel leaves its target invariant."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import attrs
import numpy as np

from mcframe.core import arguments
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel, family
from mcframe.mcmc.kernels.metropolis import MetropolisHastings
from mcframe.mcmc.proposal import Proposal
from mcframe.mcmc.sampler import Sampler
from mcframe.targets.model import Model
from mcframe.targets.target import Target

CHAINS, FEWEST_CHAINS = 20_000, 500
FEWEST_MOVED = 0.01  # as a share of the chains
NEIGHBOURS = 8  # how many later coordinates each one is paired with


@attrs.frozen(repr=False)
class KernelCheck:
    """What `check_kernel` found.

    Attributes:
        moved: The share of chains that ended away from their start.
        feature: What changed most between the starts and the ends.
        z: Its change, in standard errors.
        p_value: A bound on the chance that an invariant kernel changes any feature so much.
        seed: Repeats the check.
    """

    chains: int
    steps: int
    moved: float
    feature: str
    z: float
    p_value: float
    seed: int

    def __repr__(self) -> str:
        return (
            f"In {self.steps} steps, {self.moved:.0%} of {self.chains:,} chains moved. The largest "
            f"change, in {self.feature}, was {self.z:+.1f} standard errors "
            f"(p = {self.p_value:.2g}, seed {self.seed})."
        )


def check_kernel(
    kernel: Kernel | Proposal,
    target: Target | None = None,
    exact: Any = None,
    *,
    chains: int | None = None,
    steps: int = 25,
    warmup: int | None = None,
    false_alarm: float = 1e-4,
    seed: int | None = None,
) -> KernelCheck:
    """Raise an AssertionError unless chains that start from the target keep its law, and move.

    Each chain's end is compared with its start, in the location, spread, skew and tails of each
    coordinate and in the dependence of pairs. These are taken of normal scores, so that the
    target needs no moments. Invariance is all that is tested: not that a chain gets everywhere.

    Tuning that depended on a chain's start would break invariance, so one separate chain is
    warmed up and all the others get a copy of its State. If the State holds part of the chain
    itself, such as other temperatures' points, that part doesn't start in equilibrium, and nor
    does a noisy estimate. Then give enough `steps` for the chains to forget it.

    Args:
        kernel: A kernel, or a proposal to try under Metropolis-Hastings.
        target: By default, a skewed law of two dependent coordinates: integers for a proposal
            that sets `discrete = True`, and else real numbers.
        exact: Independent draws from the target, in an array with a row for each; or a function
            that makes one from a NumPy Generator; or a frozen `scipy.stats` distribution. A
            Model's are its constrained values, end to end, as in `Trace.draws`.
        chains: By default 20,000, or as many as an array of draws allows.
        steps: How many each chain takes.
        warmup: The steps of the chain that tunes the kernel. The kernel chooses by default.
        false_alarm: The chance, at most, that a correct kernel fails.
        seed: Fixes the result.
    """
    kernel = MetropolisHastings(kernel) if isinstance(kernel, Proposal) else kernel
    arguments.instance_of("kernel", kernel, Kernel)
    steps, seed = arguments.whole_number("steps", steps), arguments.chosen_seed(seed)
    if not 0 < arguments.finite_number("false_alarm", false_alarm) < 1:
        raise ValueError(f"false_alarm must lie between 0 and 1, not {false_alarm!r}.")
    if (target is None) != (exact is None):
        raise TypeError("Give both a target and exact draws from it, or neither.")
    if target is None:
        proposals = [getattr(part, "proposal", None) for part in family(kernel)]
        discrete = any(getattr(proposal, "discrete", False) for proposal in proposals)
        target = exact = _Counts() if discrete else _Skewed()

    draws = _exact_draws(exact, chains, np.random.default_rng(seed))
    width = target.parameter_layout.width if isinstance(target, Model) else target.dim
    if draws.shape[1] != width:
        raise ValueError(f"The exact draws have length {draws.shape[1]}; they must have {width}.")
    pilot = Sampler(target, kernel).run(1, chains=1, warmup=warmup, init=draws[:1], seed=seed + 1)
    starts = draws[1:]
    trace = Sampler(target, _Tuned(pilot.kernel, pilot.tuning[0])).run(
        1, chains=len(starts), warmup=0, init=starts, thin=steps, seed=seed
    )
    ends = trace.draws[:, 0]

    changes = dict(_changes(starts, ends))
    feature = max(changes, key=lambda name: abs(changes[name]))
    p_value = min(len(changes) * math.erfc(abs(changes[feature]) / math.sqrt(2)), 1.0)  # Bonferroni
    moved = float((starts != ends).any(axis=1).mean())
    found = KernelCheck(len(starts), steps, moved, feature, changes[feature], p_value, seed)
    if moved < FEWEST_MOVED:
        raise AssertionError(
            f"{kernel!r} hardly moves: {moved:.2%} of the chains left their start in {steps} "
            "steps. Check that it returns the new point, and that its steps fit the target."
        )
    if p_value < false_alarm:
        raise AssertionError(
            f"{kernel!r} doesn't leave the target invariant. {found} Check that the Hastings "
            "factor is q(y, x) / q(x, y), with any Jacobian, and that the exact draws are right."
        )
    return found


def _exact_draws(exact: Any, chains: int | None, rng: np.random.Generator) -> np.ndarray:
    """A row for the chain that tunes, then one for each chain that is tested."""
    count = 1 + arguments.whole_number(
        "chains", CHAINS if chains is None else chains, FEWEST_CHAINS
    )
    if hasattr(exact, "rvs"):
        exact = exact.rvs(size=count, random_state=rng)
    elif callable(exact):
        exact = [exact(rng) for _ in range(count)]
    draws = np.atleast_1d(arguments.finite_array("exact", exact))
    if len(draws) < (needed := chains or FEWEST_CHAINS):
        raise ValueError(f"exact must have a row for each of {needed:,} chains, not {len(draws)}.")
    return draws.reshape(len(draws), -1)[: count if chains else None]


def _changes(starts: np.ndarray, ends: np.ndarray) -> Iterator[tuple[str, float]]:
    """Each feature's mean change in standard errors. Pairing cancels the noise of the starts."""
    both = np.stack([starts, ends])
    scores = [_normal_scores(both[:, :, i]) for i in range(both.shape[2])]
    for name, (before, after) in _features(scores):
        change = after - before
        yield name, float(change.sum() / (math.sqrt(np.sum(change**2)) or 1.0))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Van der Waerden's (1952) scores, of mid-ranks where values tie."""
    _, level, ties = np.unique(values, return_inverse=True, return_counts=True)
    shares = (np.cumsum(ties) - ties / 2) / values.size
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())))[level].reshape(values.shape)


def _features(scores: list[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Hermite polynomials of the scores, alone and in products."""
    spreads = [z * z - 1 for z in scores]
    for i, (z, spread) in enumerate(zip(scores, spreads, strict=True)):
        yield f"the location of x[{i}]", z
        yield f"the spread of x[{i}]", spread
        yield f"the skew of x[{i}]", z * (spread - 2)
        yield f"the tails of x[{i}]", spread * (spread - 4) - 2
        for j in range(i + 1, min(i + 1 + NEIGHBOURS, len(scores))):
            terms = [[(f"x[{k}]", scores[k]), (f"x[{k}]²", spreads[k])] for k in (i, j)]
            for (one, first), (other, second) in itertools.product(*terms):
                yield f"the dependence of {one} and {other}", first * second
    if len(scores) > 1:  # a fault that is slight in each coordinate adds up
        yield "the spread of all coordinates", np.sum(spreads, axis=0)


@attrs.frozen
class _Tuned(Kernel):
    """A kernel whose chains all start from one State."""

    kernel: Kernel
    state: State

    @property
    def uses_gradient(self) -> bool:
        return self.kernel.uses_gradient

    def start(self, target: Density, x: np.ndarray) -> State:
        return self.state.copy()

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        return self.kernel.transition(target, point, state, rng)


class _Skewed(Target):
    """x₀ is the log of a Gamma(2) variable, and x₁ is normal about it."""

    dim = 2

    def log_density(self, x: np.ndarray) -> float:
        return 2 * x[0] - np.exp(x[0]) - (x[1] - x[0]) ** 2 / 2

    def gradient(self, x: np.ndarray) -> np.ndarray:
        return np.array([2 - np.exp(x[0]) + x[1] - x[0], x[0] - x[1]])

    def rvs(self, size: int, random_state: np.random.Generator) -> np.ndarray:
        first = np.log(random_state.gamma(2, size=size))
        return np.column_stack([first, random_state.normal(first)])


class _Counts(Target):
    """x₀ and x₁ - x₀ are independent Poisson counts with mean e."""

    dim = 2
    discrete = True

    def log_density(self, x: np.ndarray) -> float:
        if not 0 <= x[0] <= x[1]:
            return -math.inf
        return x[1] - math.lgamma(x[0] + 1) - math.lgamma(x[1] - x[0] + 1)

    def rvs(self, size: int, random_state: np.random.Generator) -> np.ndarray:
        return random_state.poisson(math.e, (size, 2)).cumsum(axis=1)
