"""Self-normalised importance sampling, from draws and their weights."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from mcframe.analysis.arrays import components, real_array, require
from mcframe.analysis.findings import MIN_ESS, Finding, report
from mcframe.analysis.moments import constant_finding, independent_finding
from mcframe.analysis.pareto import pareto_k
from mcframe.analysis.quantiles import as_levels, quantile_finding
from mcframe.analysis.result import Estimate

# Above ½ the weights have no variance. The margin is for the noise in the fitted shape.
HEAVY_TAIL = 0.6

MEND = "Use a proposal that is closer to the target and has heavier tails than it."


class WeightedDraws:
    """Independent draws from a proposal, weighted to stand for a target.

    `draws` is shaped (draw, ...), and `log_weights` is log target - log proposal at each, up to a
    constant. The estimates are about `values`, shaped (draw, ...) too, or else about the draws.
    Standard errors are by the delta method (Owen 2013, "Monte Carlo theory, methods and
    examples", chapter 9).

    Attributes:
        weights: The weights, scaled to sum to 1.
        ess: The weights' effective sample size, 1/Σw².
    """

    def __init__(self, draws: ArrayLike, log_weights: ArrayLike) -> None:
        self.draws = real_array(draws, "draws")
        self.log_weights = real_array(log_weights, "log_weights").astype(float)
        if self.log_weights.shape != self.draws.shape[:1] or len(self.draws) < 2:
            raise ValueError(
                f"Need two draws or more, and one log weight for each; got draws shaped "
                f"{self.draws.shape} and log_weights shaped {self.log_weights.shape}."
            )
        mend = "A log weight must be finite, or -inf where the target is zero."
        require(self.log_weights < np.inf, self.log_weights, "log_weights", mend)
        peak = float(self.log_weights.max())
        if peak == -math.inf:
            raise ValueError(f"Every weight is zero: no draw is in the target's support. {MEND}")

        relative = np.exp(self.log_weights - peak)
        self.weights = relative / relative.sum()
        self.ess = float(1 / np.sum(self.weights**2))
        self._log_mean_weight = peak + math.log(relative.mean())
        self._live = self.weights > 0
        self._live_weights = self.weights[self._live]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.draws):,} draws, ESS {self.ess:,.0f})"

    @cached_property
    def pareto_k(self) -> float:
        """The shape of the weights' tail. Above ½ their variance is infinite."""
        return pareto_k(self.weights)

    def mean(self, values: ArrayLike | None = None) -> Estimate:
        return self._estimate(values, [self._mean])

    def variance(self, values: ArrayLike | None = None) -> Estimate:
        return self._estimate(values, [self._variance])

    def cdf(self, points: ArrayLike, values: ArrayLike | None = None) -> Estimate:
        """The probability of being at most each point. Several points add a first axis."""
        at = np.asarray(points, dtype=float)
        if at.size == 0 or np.isnan(at).any():
            raise ValueError(f"points must be one number or more; got {at}.")
        return self._estimate(values, [partial(self._cdf, point=p) for p in at.flat], at.shape)

    def quantile(self, levels: ArrayLike, values: ArrayLike | None = None) -> Estimate:
        """The smallest value whose cumulative weight reaches each level."""
        at = as_levels(levels)
        return self._estimate(values, [partial(self._quantile, level=p) for p in at.flat], at.shape)

    def log_normalising_constant(self) -> Estimate:
        """The log of the target's integral, provided the proposal's density was normalised."""
        return self._report([self._log_constant()], ())

    def normalising_constant(self) -> Estimate:
        """The target's integral, provided the proposal's density was normalised."""
        log = self._log_constant()
        if abs(log.value) > 700:
            raise OverflowError(
                f"exp({log.value:.6g}) doesn't fit in a float. Use log_normalising_constant()."
            )
        value = math.exp(log.value)
        return self._report([log._replace(value=value, stderr=value * log.stderr)], ())

    def _estimate(
        self,
        values: ArrayLike | None,
        analyses: Sequence[Callable[[np.ndarray], Finding]],
        shape: tuple[int, ...] = (),
    ) -> Estimate:
        array = self.draws if values is None else real_array(values, "values")
        if len(array) != len(self.draws):
            raise ValueError(
                f"values must have a row for each of the {len(self.draws):,} draws, but is shaped "
                f"{array.shape}."
            )
        good = np.isfinite(array)
        good[~self._live] = True  # a function needn't be defined outside the target's support
        require(good, array, "values", "A value must be finite wherever its weight isn't zero.")
        live = array[self._live]
        findings = [analyse(column) for analyse in analyses for column in components(live, 1)]
        return self._report(findings, (*shape, *array.shape[1:]))

    def _report(self, findings: list[Finding], shape: tuple[int, ...]) -> Estimate:
        doubt = self._doubt()
        findings = [found._replace(doubt=doubt or found.doubt) for found in findings]
        return report(findings, shape, quiet=False)

    def _doubt(self) -> str | None:
        # Among weights that are all close to their mean, the shape of the tail is harmless.
        if self.weights.max() * len(self.weights) > 2 and self.pareto_k > HEAVY_TAIL:
            return (
                f"The weights are heavy-tailed (Pareto k = {self.pareto_k:.2f}), so the error bar "
                f"can't be trusted. {MEND}"
            )
        if self.ess < MIN_ESS:
            return (
                f"The weights' ESS of {self.ess:.0f} is too small for a sound error bar. {MEND} "
                "Or take more draws."
            )
        return None

    def _from_errors(self, value: float, errors: np.ndarray) -> Finding:
        """An estimate whose error is, to first order, the sum of a term for each draw."""
        count = len(self.weights)
        squares = (count * errors) ** 2
        return independent_finding(count, value, float(squares.sum()), float(np.sum(squares**2)))

    def _log_constant(self) -> Finding:
        errors = self.weights - 1 / len(self.weights)
        return self._from_errors(self._log_mean_weight, errors)._replace(ess=self.ess)

    def _mean(self, values: np.ndarray) -> Finding:
        unit = float(np.ptp(values))
        if unit == 0:
            return constant_finding(float(values[0]), self.ess)
        weights = self._live_weights
        mean = float(np.sum(weights * values))
        deviations = (values - mean) / unit  # of order one, so that their powers stay in range
        found = self._from_errors(mean, weights * deviations)
        variance, noise = float(np.sum(weights * deviations**2)), found.stderr**2
        return found._replace(
            stderr=found.stderr * unit,
            ess=variance / noise if noise else self.ess,
            event=bool(((values == 0) | (values == 1)).all()),
        )

    def _variance(self, values: np.ndarray) -> Finding:
        squares = (values - np.sum(self._live_weights * values)) ** 2
        return self._mean(squares)._replace(event=False)

    def _cdf(self, values: np.ndarray, point: float) -> Finding:
        return self._mean((values <= point).astype(float))

    def _quantile(self, values: np.ndarray, level: float) -> Finding:
        order = np.argsort(values)
        cumulative = np.cumsum(self._live_weights[order])

        def inverse(share: float) -> float:
            # The slack keeps rounding in the running sum from skipping an exact tie.
            reached = np.searchsorted(cumulative, share * cumulative[-1] * (1 - 1e-12))
            return float(values[order[reached]])

        return quantile_finding(values, level, inverse, lambda hit: self._mean(hit.astype(float)))
