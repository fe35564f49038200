"""What a fit found."""

from __future__ import annotations

import functools
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import attrs
import numpy as np

from mcframe.analysis.result import to_the_error
from mcframe.core.arguments import interval_level
from mcframe.core.printing import Table, Tabulated


@attrs.frozen(eq=False, repr=False)
class Fit(Tabulated):
    """What `fit` returns.

    Attributes:
        sde: The equation with the fitted values, ready to simulate.
        parameters: The estimates, by field name.
        stderr: Their standard errors; NaN for one that is held at a bound.
        covariance: Of the estimates, with a row and a column for each of the `labels`.
        log_likelihood: Given the first observation of each path.
        method: The one that was used.
        transitions: How many there were, from one complete row to the next.
    """

    sde: Any
    parameters: dict[str, Any]
    stderr: dict[str, Any]
    covariance: np.ndarray
    labels: list[str]
    log_likelihood: float
    method: str
    transitions: int
    _residuals: Callable[[], np.ndarray]

    @property
    def aic(self) -> float:
        return 2 * len(self.labels) - 2 * self.log_likelihood

    @functools.cached_property
    def residuals(self) -> np.ndarray:
        """For each transition. If the model is right: uncorrelated, of mean 0 and variance 1."""
        return self._residuals()

    def interval(self, level: float = 0.95) -> dict[str, tuple[Any, Any]]:
        """The normal confidence interval of each parameter."""
        z = NormalDist().inv_cdf((1 + interval_level(level)) / 2)
        return {
            name: (value - z * self.stderr[name], value + z * self.stderr[name])
            for name, value in self.parameters.items()
        }

    def _table(self) -> Table:
        values, errors = (
            np.concatenate([*d.values()], None) for d in (self.parameters, self.stderr)
        )
        rows = [
            [label, f"{value:.6g}", "at its bound"]
            if np.isnan(error)
            else [label, *to_the_error(value, error)]
            for label, value, error in zip(self.labels, values, errors, strict=True)
        ]
        title = f"{type(self.sde).__name__}, fitted to {self.transitions:,} transitions"
        quality = f"log-likelihood {self.log_likelihood:.4f}, AIC {self.aic:.4f}"
        heading = ["", "estimate", "stderr"]
        return Table(f"{title} by method {self.method!r}", [heading, *rows], [quality])
