"""A target's density at many points at once: here, or shared among an executor's workers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import attrs
import numpy as np

from mcframe.mcmc.density import Density
from mcframe.mcmc.starting import Evaluator
from mcframe.targets.target import Target

if TYPE_CHECKING:
    from mcframe.core.running.workers import Workers

LEAST_EFFICIENCY = 0.9


def are_worth_spreading(chains: int, workers: Workers | None) -> bool:
    """Whether whole ensembles would leave workers idle."""
    if workers is None:
        return False
    count = workers.count()
    return chains == 1 or chains < LEAST_EFFICIENCY * count * math.ceil(chains / count)


@attrs.frozen(eq=False)
class Evaluations:
    density: Density
    workers: Workers | None = None

    def log_densities(self, points: np.ndarray) -> np.ndarray:
        """NaN is left as it is, for the caller to report."""
        target, interpret = self.density.target, self.density.interpret
        if self.workers is None:
            return _log_densities(target, interpret, points)
        shares = np.array_split(points, min(self.workers.count(), len(points)))
        calls = [(interpret, share) for share in shares]
        return np.concatenate(self.workers.map(_log_densities, target, calls))


def _log_densities(target: Target, interpret: str, points: np.ndarray) -> np.ndarray:
    log = Density.new_log(points[0])
    evaluate = Evaluator(Density(target, log, interpret=interpret), points[0])
    values = np.empty(len(points))
    for i, x in enumerate(points):
        log.count = 0
        value = evaluate(x[None]).log_density[0]
        values[i] = math.nan if log.count else value
    return values
