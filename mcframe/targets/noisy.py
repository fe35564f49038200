"""A distribution whose density can only be estimated."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from mcframe.targets.target import Target


class NoisyTarget(Target):
    """A target for pseudo-marginal sampling. Set `dim` and write `log_estimate`.

    A chain keeps the estimate at its point until it moves, so its draws have the exact law
    however noisy the estimates are. From Andrieu and Roberts (2009), "The pseudo-marginal
    approach for efficient Monte Carlo computations".
    """

    __slots__ = ()

    @abstractmethod
    def log_estimate(self, x: np.ndarray, rng: Any) -> float:
        """The log of an unbiased estimate of π(x), up to a constant factor; -inf where it is 0."""

    def log_density(self, x: np.ndarray) -> float:
        raise TypeError(
            f"{type(self).__name__} is a NoisyTarget, and this needs the exact density. "
            "Sample it with MetropolisHastings, by a proposal that uses no gradient."
        )
