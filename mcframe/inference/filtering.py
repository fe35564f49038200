"""Particle filters, for an SDE that is observed with noise or in part."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core import arguments
from mcframe.core.components import cleaned
from mcframe.inference.particle_runs import Filters, Series, checked_system, longest_step
from mcframe.inference.particle_states import Filtered
from mcframe.sde.equation import SDE
from mcframe.sde.integrator import Integrator
from mcframe.sde.integrators.euler import EulerMaruyama
from mcframe.sde.starts import PerPath, starts_from

_EULER = EulerMaruyama()


class ParticleFilter:
    """Follows the hidden state of an SDE through observations, in steps no longer than `dt`.

    `observation(t, x, y)` is the log density of the row y where the state is x: a number, or a
    term for each column. It is a function, or an object that has `__call__`.
    """

    def __init__(
        self,
        sde: SDE,
        observation: Callable[[float, Any, Any], Any],
        integrator: Integrator = _EULER,
        *,
        dt: float | None = None,
    ) -> None:
        arguments.instance_of("sde", sde, SDE)
        if not callable(observation) or isinstance(observation, type):
            raise TypeError(
                "observation must be a function that gives a log density, such as "
                f"`lambda t, x, y: mc.logpdf.normal(y, x, 0.1)`, not {observation!r}."
            )
        longest_step(dt, integrator)
        self.sde, self.observation, self.integrator, self.dt = sde, observation, integrator, dt

    def __repr__(self) -> str:
        parts = f"{self.sde!r}, {self.observation!r}, {self.integrator!r}"
        return f"ParticleFilter({parts}, dt={self.dt!r})"

    def run(
        self,
        t: Any,
        y: Any,
        x0: Any,
        *,
        particles: int = 10_000,
        t0: float | None = None,
        time_unit: Any = None,
        seed: int | None = None,
        progress: bool | None = None,
    ) -> Filtered:
        """Filter a series, on one thread.

        Args:
            t: Increasing times or dates; or None, for the index of a pandas `y`.
            y: A number or a row of numbers for each time, with NaN where one is missing.
            x0: The state at `t0`; or `PerPath(function of rng, or array of states to draw from)`.
            particles: How many.
            t0: By default, the first time of `t`. The first date is the time 0.
            time_unit: For dates, one unit of the SDE's time: "day", "year", or a timedelta.
            seed: Fixes the result. `Filtered.seed` records a fresh one.
            progress: Whether to show a bar. By default, long runs do.
        """
        return self._prepared(t, y, x0, t0, time_unit).run(particles, seed, progress)

    def log_likelihoods(
        self,
        t: Any,
        y: Any,
        x0: Any,
        *,
        repeats: int = 100,
        particles: int = 10_000,
        t0: float | None = None,
        time_unit: Any = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> np.ndarray:
        """`log_likelihood` from independent filters, of which the first is that of `run`."""
        filters = self._prepared(t, y, x0, t0, time_unit)
        return filters.log_likelihoods(particles, repeats, seed, threads, progress)

    def _prepared(self, t: Any, y: Any, x0: Any, t0: Any, time_unit: Any) -> Filters:
        series = Series.of(t, y, t0, longest_step(self.dt, self.integrator), time_unit)
        starts, x, rows = starts_from(x0, None, seed=0)
        is_drawn = isinstance(x0, PerPath) and callable(x0.starts)
        start = x0.starts if is_drawn else _AnyRow(starts, rows or 1)
        parts = self.sde, self.integrator, start, cleaned(self.observation)
        system = checked_system(*parts, (), x, series)
        return Filters(system, system, series)


@attrs.frozen(eq=False)
class _AnyRow:
    starts: Any
    rows: int

    def __call__(self, rng: Any) -> Any:
        return self.starts.of(rng.integers(self.rows) if self.rows > 1 else 0, None)
