"""The paths of a run."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import inference_data


@attrs.frozen(eq=False, repr=False)
class Paths:
    """What `Simulator.run` returns.

    Attributes:
        x: Shaped (path, time), or (path, time, dim) where the state is a vector. A path that
            failed is NaN from then on.
        failure_time: When each path stopped being finite; NaN if it never did.
        seed: Repeats the run.
        dt: The longest step.
        dw: With `keep_increments`, the Brownian increments, shaped (path, step, ...).
        dh: Likewise the space-time Lévy areas, if the integrator uses them.
    """

    x: np.ndarray
    failure_time: np.ndarray
    seed: int
    dt: float
    _times: Callable[[], np.ndarray]
    dw: np.ndarray | None = None
    dh: np.ndarray | None = None

    @functools.cached_property
    def t(self) -> np.ndarray:
        """The times that were saved."""
        return self._times()

    @property
    def failed(self) -> np.ndarray:
        return ~np.isnan(self.failure_time)

    @property
    def status(self) -> np.ndarray:
        """For each path, "ok" or "failed"."""
        return np.where(self.failed, "failed", "ok")

    def __repr__(self) -> str:
        dim = f", dim {self.x.shape[2]}" if self.x.ndim == 3 else ""
        failed = f", {self.failed.sum():,} failed" if self.failed.any() else ""
        shape = f"{len(self.x):,} paths at {self.x.shape[1]:,} times"
        return f"Paths({shape}{dim}{failed}, dt {self.dt:g}, seed {self.seed})"

    def to_inference_data(self) -> Any:
        """The paths as the draws of one chain: "x" has the dimensions (chain, draw, time, ...)."""
        stats = {"failed": self.failed[None], "failure_time": self.failure_time[None]}
        return inference_data(
            {"posterior": {"x": self.x[None]}, "sample_stats": stats},
            dims={"x": ["time"]},
            coords={"time": self.t},
            attrs={"seed": str(self.seed), "dt": self.dt},
        )
