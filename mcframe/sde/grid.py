"""The times that a path steps through."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_array, finite_number
from mcframe.core.state import State

ROUNDING = 1e-9  # a step may exceed dt by this fraction
MOST_STEPS = 2**53


@attrs.frozen(eq=False)
class Grid:
    """Stops from t0 to t_end. The stretch between two is cut into the fewest equal steps."""

    stops: np.ndarray
    steps: np.ndarray  # taken by each stop

    @classmethod
    def through(cls, stops: np.ndarray, dt: float) -> Grid:
        # Far from 0, the times' own rounding is the larger.
        slack = 2 * np.spacing(np.maximum(stops[1:], -stops[:-1]))
        counts = np.maximum(np.ceil((stops[1:] - stops[:-1] - slack) / dt * (1 - ROUNDING)), 1)
        if not counts.sum() < MOST_STEPS:
            raise ValueError(f"dt = {dt:g} would take {counts.sum():.3g} steps. Make it longer.")
        return cls(stops, np.append(0, np.cumsum(counts, dtype=int)))

    @property
    def length(self) -> int:
        return int(self.steps[-1])

    def refined(self, factor: int) -> Grid:
        return Grid(self.stops, self.steps * factor)

    def as_state(self) -> State:
        return State.wrapping({"times": self.stops, "steps": self.steps}, free_axes=1)


def interval(t0: Any, t_end: Any) -> np.ndarray:
    start, end = finite_number("t0", t0), finite_number("t_end", t_end)
    if end <= start:
        raise ValueError(f"t_end must be after t0, but they are {t_end!r} and {t0!r}.")
    return np.array([start, end])


def save_times(save_at: Any, t0: float, t_end: float) -> np.ndarray:
    """The times, checked. Those that miss an end only by rounding are moved onto it."""
    times = np.atleast_1d(finite_array("save_at", save_at))
    if times.ndim > 1 or not times.size:
        raise ValueError(f"save_at must be one time or a list of times, not {save_at!r}.")
    for end in (t0, t_end):
        near = 1e-12 * (t_end - t0) + 4 * np.spacing(abs(end))
        times[(end - near <= times) & (times <= end + near)] = end
    if (outside := (times < t0) | (times > t_end)).any():
        i = outside.argmax()
        raise ValueError(f"save_at[{i}] is {times[i]}, outside t0 = {t0} to t_end = {t_end}.")
    if (backwards := times[1:] <= times[:-1]).any():
        i = backwards.argmax() + 1
        raise ValueError(
            f"save_at must increase, but save_at[{i}] is {times[i]}, after {times[i - 1]}. "
            "np.unique sorts times and drops repeats."
        )
    return times
