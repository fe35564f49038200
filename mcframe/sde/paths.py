"""The paths of a run."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.analysis import inference_data, netcdf
from mcframe.analysis.export import Contents
from mcframe.core.printing import Table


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

    def _repr_html_(self) -> str:
        arrays = {"t": self.t, "x": self.x} | self._increments
        rows = [[name, str(array.shape)] for name, array in arrays.items()]
        span = f"t runs from {self.t[0]:g} to {self.t[-1]:g}"
        return Table(repr(self), [["", "shape"], *rows], [span]).html()

    def to_inference_data(self) -> Any:
        """The paths as the draws of one chain: "x" has the dimensions (chain, draw, time, ...)."""
        return inference_data(**self._contents()._asdict())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF file for `mcframe.load` or `arviz.from_netcdf`: whole, or not at all."""
        about = {"kind": "paths", "seed": int(self.seed), "dt": float(self.dt)}
        netcdf.write(path, self._contents(), self._increments, about)

    @property
    def _increments(self) -> dict[str, np.ndarray]:
        return {name: kept for name, kept in (("dw", self.dw), ("dh", self.dh)) if kept is not None}

    def _contents(self) -> Contents:
        stats = {"failed": self.failed[None], "failure_time": self.failure_time[None]}
        return Contents(
            {"posterior": {"x": self.x[None]}, "sample_stats": stats},
            dims={"x": ["time"]},
            coords={"time": self.t},
            attrs={"seed": str(self.seed), "dt": self.dt},
        )


def stored_paths(saved: netcdf.Saved) -> Paths:
    x, failure_time = saved.groups["posterior"]["x"], saved.groups["sample_stats"]["failure_time"]
    seed, dt, times = saved.about["seed"], saved.about["dt"], saved.coords["time"]
    return Paths(x[0], failure_time[0], seed, dt, times.view, **saved.own)
