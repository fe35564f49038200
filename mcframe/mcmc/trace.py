"""The draws of a run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import Estimate, estimate_chains, inference_data
from mcframe.core.mapping import mapped


@attrs.frozen(eq=False, repr=False)
class Trace:
    """What `Sampler.run` returns.

    Attributes:
        draws: Shaped (chain, draw, dim).
        stats: Arrays shaped (chain, draw), under ArviZ's names: "lp" and the kernel's own.
        seed: Repeats the run.
        warmup: The steps that came before the draws.
        thin: The steps for each draw.
    """

    draws: np.ndarray
    stats: dict[str, np.ndarray]
    seed: int
    warmup: int
    thin: int
    run: Any  # what `Sampler.extend` carries on from

    def __getitem__(self, name: str) -> np.ndarray:
        if name != "x":
            raise KeyError(f"The trace has 'x', not {name!r}. For arrays, index trace.draws.")
        return self.draws

    def __repr__(self) -> str:
        chains, draws, dim = self.draws.shape
        return f"Trace({chains:,} chains of {draws:,} draws, dim {dim}, seed {self.seed})"

    @property
    def acceptance_rate(self) -> np.ndarray:
        """For each chain. Where the kernel reports none, it is the share of draws that moved."""
        if "acceptance_rate" in self.stats:
            return self.stats["acceptance_rate"].mean(axis=1)
        return (self.draws[:, 1:] != self.draws[:, :-1]).any(axis=2).mean(axis=1)

    @property
    def tuning(self) -> Any:
        """The kernel's State at the end of the run, with the chain as its first axis."""
        return self.run.states.kernel.copy()

    def estimate(self, f: Callable[[Any], Any] | None = None, **options: Any) -> Estimate:
        """The mean of `f(x)`, or of x itself, with an error bar that allows for autocorrelation.

        `f` takes one draw and returns a number or an array. The options are those of
        `mcframe.estimate`, for variances, quantiles and each chain's own estimate.
        """
        if f is None:
            return estimate_chains(self.draws, **options)
        chains, draws, dim = self.draws.shape
        values = mapped(f, self.draws.reshape(-1, dim))
        return estimate_chains(values.reshape(chains, draws, *values.shape[1:]), **options)

    def to_inference_data(self) -> Any:
        """The draws, as "x", and the statistics, for ArviZ."""
        groups = {"posterior": {"x": self.draws}, "sample_stats": self.stats}
        return inference_data(groups, attrs={"seed": str(self.seed), "tuning_steps": self.warmup})
