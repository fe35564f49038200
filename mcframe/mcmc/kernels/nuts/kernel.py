"""The kernel, which joins trajectories to their tuning."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from mcframe.core import arguments
from mcframe.core.compiler import apart
from mcframe.core.hints import rolled, seldom
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.kernel import Kernel
from mcframe.mcmc.kernels.nuts import metric, momentum, step_size, trajectory, warping, windows
from mcframe.mcmc.proposals.gaussian import as_covariance

SEARCHES = 3  # for a first step size; the scales are improved between them
DEEPEST = 30
AIMS = {0: 0.8, 1: 0.87, 4: 0.92, 6: 0.95}  # acceptance rates, after so many late divergences
SMALL_STEP, POOR_ACCURACY = 0.47, 0.3  # together they make a stumble, at the first aim
STUMBLES = 3  # late in the warm-up, that call for the highest aim
TOLERATED_DIVERGENCE = 0.001  # the share of draws that passes without a warning
SETTLED = 0.15  # of the warm-up; until then, chains may be far from the bulk
HALVED_FROM = 0.04  # of the warm-up
ONE_FULL_IN = 8  # trajectories, while the metric is learned
TOLERATED_SATURATION = 0.05  # likewise, at max_depth
LEAST_BFMI, DRAWS_FOR_BFMI = 0.44, 500  # it is about 1.3 for a normal, and 0.4 for a funnel


def _checked_step(value: Any) -> float | None:
    return None if value is None else arguments.positive_number("step_size", value)


def _checked_depth(value: Any) -> int:
    if arguments.whole_number("max_depth", value) > DEEPEST:
        raise ValueError(f"max_depth counts doublings, and must be {DEEPEST} or less, not {value}.")
    return int(value)


def _checked_acceptance(value: Any) -> float | None:
    if value is None:
        return None
    if not 0 < arguments.finite_number("target_acceptance", value) < 1:
        raise ValueError(f"target_acceptance must be between 0 and 1, not {value!r}.")
    return float(value)


@attrs.frozen(eq=False)
class NUTS(Kernel):
    """The No-U-Turn Sampler of Hoffman and Gelman (2014), with multinomial draws.

    Its metric minimises a Fisher divergence, as in Seyboldt, Carlson and Carpenter
    (arXiv:2603.18845). It is diagonal, plus the directions that prove to be worth their cost.
    Skewed coordinates are warped first. Momenta are overrelaxed: each tends to be fast where the
    last one ended slow.

    Args:
        step_size: Of the leapfrog, in units of the metric. By default it is learned.
        covariance: The inverse mass: a matrix, variances or one variance. By default it is learned,
            and so is a warp.
        max_depth: A trajectory is doubled at most so many times.
        target_acceptance: What a learned step aims at. By default it is 0.8, and rises
            towards 0.95 if the warm-up meets narrow places. Raise it against divergences.
        diagonal: Learn no correlations.
    """

    step_size: float | None = attrs.field(default=None, converter=_checked_step)
    covariance: Any = attrs.field(default=None, converter=as_covariance)
    max_depth: int = attrs.field(default=10, converter=_checked_depth, kw_only=True)
    target_acceptance: float | None = attrs.field(
        default=None, converter=_checked_acceptance, kw_only=True
    )
    diagonal: bool = attrs.field(default=False, converter=bool, kw_only=True)
    uses_gradient = True
    needs_exact_density = True

    def start(self, target: Density, x: np.ndarray) -> State:
        """`gradients` counts those of the whole run, and `metric.rank` is the rank learned."""
        if target.discrete:
            raise TypeError(
                "NUTS follows gradients, so it can't sample a discrete target. "
                "Use MetropolisHastings(IntegerWalk(1))."
            )
        dim, learns = len(x), self.covariance is None
        return State(
            step=self.step_size or 1.0,
            metric=metric.identity(dim, 1 if self.diagonal else windows.most_rank(dim))
            if learns
            else metric.from_covariance(np.asarray(self.covariance), dim),
            window=windows.new_window(dim) if learns else State(),
            searches=SEARCHES * (self.step_size is None),
            search=step_size.new_search(),
            averaging=step_size.new_averaging(),
            report=trajectory.new_report(),
            warp=warping.no_warp(dim, learns),
            ending=momentum.new_ending(dim),
            aim=self.target_acceptance or AIMS[0],
            divergences=0,  # late in the warm-up
            stumbles=0,  # likewise
            accuracy=0.0,
            full_depth=DEEPEST,
            is_fresh=False,  # whether `adapt` has yet to see the last trajectory
            gradients=0,
        )

    def transition(self, target: Density, point: Point, state: State, rng: Any) -> Point:
        learns = self.covariance is None
        if learns and state.searches == SEARCHES:
            seldom(_guess_scales, state.metric, point.gradient)
        if target.progress == 0 and state.averaging.count:  # the warm-up is over
            state.step, state.averaging.count = math.exp(state.averaging.log_mean), 0
            state.searches = int(state.averaging.averaged < step_size.FEWEST_AVERAGED)
        while True:  # a trial step is a short trajectory, so that the target is compiled in once
            if learns and state.window.is_closed:
                apart(windows.update, state.window, state.metric, state.warp, self.diagonal)
                state.averaging.averaged = 0
            depth = 1 if state.searches else self._depth(state, target.progress)
            new, state.accuracy = trajectory.sample(target, point, depth, state, rng)
            state.gradients += state.report.n_steps
            if learns:  # here, since inside another kernel `adapt` may get some other point
                windows.offer(state.window, new)
            if not state.searches:
                state.is_fresh = True
                return new
            self._learn_from_trial(state)

    def _depth(self, state: State, progress: float) -> int:
        """The limit on the next trajectory. Half of one is enough to learn variances from."""
        if self.covariance is not None or not HALVED_FROM < progress < windows.LAST_END:
            return self.max_depth
        turn = state.window.draws % ONE_FULL_IN
        if turn == 1:
            state.full_depth = state.report.tree_depth
        return min(max(state.full_depth - 1, 2), self.max_depth) if turn else self.max_depth

    def _learn_from_trial(self, state: State) -> None:
        state.step = step_size.searched(state.search, state.step, state.accuracy)
        ends = step_size.search_ends(state.search)
        state.searches -= int(ends)
        if self.covariance is None and state.searches:
            windows.keep(state.window)
            state.window.is_closed = ends
        if ends and state.searches:
            state.step = 1.0

    def adapt(self, point: Point, state: State, progress: float) -> None:
        report, averaging = state.report, state.averaging
        if state.is_fresh and self.step_size is None:
            is_late = progress > 0.5
            if self.target_acceptance is None and is_late:
                self._raise_aim(state)
            # In an early fall from the tails, a loss of energy is no reason to slow down.
            acceptance = state.accuracy if is_late else report.acceptance_rate
            state.step = step_size.tuned(averaging, state.step, state.aim - acceptance)
        if state.is_fresh and self.covariance is None:
            moved = report.energy_error != 0 or report.acceptance_rate == 1
            state.window.edges += int(report.at_edge and progress > SETTLED)
            windows.advance(state.window, moved, report.n_steps, progress)
        state.is_fresh = False

    def _raise_aim(self, state: State) -> None:
        """Divergences are rare in warm-up, since the step shrinks as a chain nears a stiff place.

        Stumbles give such places away. Where the metric fits, a small step is never inaccurate.
        """
        state.divergences += int(state.report.diverging)
        if self.covariance is None and state.accuracy < POOR_ACCURACY and not state.report.at_edge:
            small = SMALL_STEP * math.sqrt((1 - state.aim) / (1 - AIMS[0]))
            state.stumbles += int(math.exp(state.averaging.log_mean) < small)
        for count, aim in AIMS.items():
            is_due = state.divergences >= count or state.stumbles >= STUMBLES
            state.aim = aim if is_due else state.aim

    def statistics(self, state: State) -> dict[str, Any]:
        report = state.report
        return {
            "acceptance_rate": report.acceptance_rate,
            "step_size": state.step,
            "tree_depth": report.tree_depth,
            "n_steps": report.n_steps,
            "diverging": report.diverging,
            "at_edge": report.at_edge,
            "energy": report.energy,
            "energy_error": report.energy_error,
        }

    def warnings(self, stats: dict[str, np.ndarray]) -> list[str]:
        """What the statistics of a run say against it."""
        found, total = [], stats["diverging"].size
        if (diverged := np.count_nonzero(stats["diverging"])) > TOLERATED_DIVERGENCE * total:
            higher = f"a target_acceptance above {self.target_acceptance or max(AIMS.values())}"
            mend = "a smaller step_size" if self.step_size else higher
            found.append(
                f"{diverged:,} of {total:,} trajectories diverged, so the draws may miss a narrow "
                f"part of the target. Give NUTS {mend}, or change variables: write a "
                "hierarchical model non-centred, and transform bounded parameters."
            )
        elif (bfmi := _bfmi(stats["energy"])) < LEAST_BFMI:
            found.append(
                f"The energy changes slowly (BFMI {bfmi:.2f}), so the draws may miss the neck of a "
                "funnel or a heavy tail, by more than their error bars show. Change variables: "
                "write a hierarchical model non-centred."
            )
        deep = np.count_nonzero(stats["tree_depth"] >= self.max_depth)
        if deep > 0.9 * total and self.step_size is None and stats["acceptance_rate"].min() > 0.999:
            found.append(
                "Trajectories never turn back, however long the step, so the target looks "
                "improper: its density has no finite integral. Give every parameter a proper prior."
            )
        elif deep > TOLERATED_SATURATION * total:
            found.append(
                f"{deep:,} of {total:,} trajectories reached max_depth={self.max_depth}, so "
                "the chains explore slowly. Lengthen the warm-up or raise max_depth, and check "
                "that the target isn't improper, with a parameter that nothing holds in place."
            )
        return found


def _guess_scales(guessed: State, gradient: np.ndarray) -> None:
    """As if each coordinate were 1 from a mode."""
    metric.rescale(guessed, 1 / np.sqrt(np.abs(rolled(gradient))))


def _bfmi(energy: np.ndarray) -> float:
    """Betancourt's (arXiv:1604.00695) fraction of missing information, or NaN if it is unknown."""
    if energy.shape[1] < DRAWS_FOR_BFMI:
        return math.nan
    energy = energy[:64, :4096]
    with np.errstate(all="ignore"):
        jumps, swings = energy[:, 1:] - energy[:, :-1], energy - energy.mean(axis=1, keepdims=True)
        return float(np.mean(np.vecdot(jumps, jumps) / np.vecdot(swings, swings)))
