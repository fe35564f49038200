"""What Gaussian proposals share: a step and a covariance, each given or learned in warm-up."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from mcframe.core.arguments import finite_array, positive_number
from mcframe.core.state import State
from mcframe.mcmc.density import Density, Point
from mcframe.mcmc.proposal import Proposal
from mcframe.mcmc.tuning import covariance, stepping
from mcframe.mcmc.tuning.probing import new_probes, probe

# Fractions of the warm-up. Short windows find the shape, and one long one measures it.
CLIMB_UNTIL, SHORT_UNTIL, LONG_UNTIL = 0.1, 0.45, stepping.SETTLE_FROM
WINDOW_GROWTH = 1.12


class GaussianProposal(Proposal):
    """A proposal with a `state.step` and a `state.factor`, whose square is the covariance.

    The factor is a matrix, or a vector that stands for a diagonal one.
    """

    __slots__ = ()
    covariance: Any
    discrete = False

    @property
    @abstractmethod
    def given_step(self) -> Any: ...

    @abstractmethod
    def best_step(self, dim: int) -> float:
        """For a normal target whose covariance is the proposal's."""

    @abstractmethod
    def best_acceptance(self, dim: int) -> float: ...

    @abstractmethod
    def autocorrelation_time(self, dim: int) -> float:
        """Roughly, when all is tuned."""

    @property
    def learns_covariance(self) -> bool:
        return self.given_step is None and self.covariance is None

    def default_warmup(self, dim: int) -> int:
        draws = covariance.draws_needed(dim) if self.learns_covariance else 0
        return 1000 + round(self.autocorrelation_time(dim) * draws)

    def start(self, target: Density, x: np.ndarray) -> State:
        super().start(target, x)
        dim = len(x)
        factor = factor_of(1.0 if self.covariance is None else self.covariance)
        require_length("covariance", factor, dim)
        factor = factor if factor.ndim else np.full(dim, factor)
        if self.given_step is not None:
            require_length("scale", self.given_step, dim)
            return State(step=self.given_step, factor=factor)
        tuning = {
            "step": self.best_step(dim),
            "tuner": stepping.new_tuner(self.best_acceptance(dim)),
        }
        if not self.learns_covariance:
            return State(factor=factor, **tuning)
        window = covariance.new_window(
            dim, self.autocorrelation_time(dim), self.best_acceptance(dim)
        )
        return State(
            factor=np.eye(dim) if window.squares.ndim == 2 else factor,
            window=window,
            window_end=CLIMB_UNTIL * WINDOW_GROWTH,
            best_step=self.best_step(dim),
            probes=new_probes(x),
            **tuning,
        )

    def departure(self, target: Density, point: Point, state: State) -> Point:
        """The point to move from. Before the first move, it measures each coordinate's scale.

        A start that is far out in the tails is also carried uphill, early in the warm-up.
        """
        if not self.learns_covariance or not state.probes.due:
            return point
        point = probe(target, point, state.factor, state.probes)
        state.step, state.tuner.steps = state.best_step, 0
        return point

    def adapt(self, point: Point, acceptance: float, state: State, progress: float) -> None:
        if self.given_step is not None:
            return
        state.step *= stepping.correction(state.tuner, acceptance, progress)
        if self.learns_covariance:
            self._learn_covariance(point.x, state, progress)

    def _learn_covariance(self, x: np.ndarray, state: State, progress: float) -> None:
        if progress <= CLIMB_UNTIL:
            state.probes.due = state.probes.climb = state.probes.far and progress < CLIMB_UNTIL / 2
            return
        covariance.add(state.window, x)
        if progress >= state.window_end and covariance.is_informative(state.window):
            last = state.window_end >= LONG_UNTIL
            # The step says how far off the factor's overall size was.
            previous = state.factor * self.relative_size(state.step / state.best_step)
            state.factor = covariance.updated_factor(state.window, previous, last)
            state.step, state.tuner.steps = state.best_step, 0
            end = progress * WINDOW_GROWTH
            state.window_end = math.inf if last else end if end < SHORT_UNTIL else LONG_UNTIL

    def relative_size(self, step_ratio: float) -> float:
        """By how much the moves grow when the step does."""
        return step_ratio


def times(factor: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return factor @ vector if np.ndim(factor) == 2 else factor * vector


def as_step(value: Any) -> float | None:
    return None if value is None else positive_number("step", value)


def as_covariance(values: Any) -> np.ndarray | None:
    """A matrix, or the variances on its diagonal, checked."""
    if values is None:
        return None
    matrix = finite_array("covariance", values)
    if matrix.ndim > 2 or matrix.shape[:1] != matrix.shape[-1:]:
        raise ValueError(f"covariance must be a square matrix or variances, not {matrix.shape}.")
    variances = np.diag(matrix) if matrix.ndim == 2 else matrix
    if not (variances > 0).all():
        raise ValueError(f"covariance must have positive variances, but they are {variances}.")
    if matrix.ndim == 2:
        correlation = matrix / np.outer(np.sqrt(variances), np.sqrt(variances))
        if not np.allclose(correlation, correlation.T, atol=1e-6):
            raise ValueError("covariance must be symmetric. For a factor L, pass L @ L.T.")
        if np.linalg.eigvalsh(correlation)[0] <= 0:
            raise ValueError("covariance must be positive definite, and this one is not.")
    return matrix


def factor_of(matrix: Any) -> np.ndarray:
    return np.linalg.cholesky(matrix) if np.ndim(matrix) == 2 else np.asarray(np.sqrt(matrix))


def require_length(name: str, values: Any, dim: int) -> None:
    """One number stands for any length."""
    if np.ndim(values) and len(values) != dim:
        raise ValueError(f"{name} has the shape {values.shape}, but the target's dim is {dim}.")
