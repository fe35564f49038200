"""Exact observations of one path or many, as pairs of neighbours."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mcframe.core.errors import McframeWarning, warn
from mcframe.core.running.mapping import example_result
from mcframe.inference.observations import Observations, observations
from mcframe.sde.equation import SDE


@attrs.frozen(eq=False)
class Transitions:
    """From x at the time t to y, dt later."""

    t: np.ndarray
    x: np.ndarray
    dt: np.ndarray
    y: np.ndarray
    places: np.ndarray  # for messages: the path, the row of x and the row of y

    @classmethod
    def of(cls, sde: SDE, t: Any, x: Any, time_unit: Any = None) -> Transitions:
        paths = _paths(t, x, time_unit)
        if len(dims := {path.x.shape[1] for path in paths}) > 1:
            raise ValueError(f"The paths must have one number of components, not {sorted(dims)}.")
        warn_of_partial_rows(paths)
        columns = zip(*(_pairs(path, number) for number, path in enumerate(paths)), strict=True)
        t, x, dt, y, places = map(np.concatenate, columns)
        if not len(t):
            raise ValueError(
                "There are no two complete rows in x, so no transition to learn from. "
                "For a component that is never observed, use ParticleFilter."
            )
        if dims == {1} and _takes_a_number(sde, t[0], x[0]):
            x, y = x[:, 0], y[:, 0]
        return cls(t, x, dt, y, places)

    def __len__(self) -> int:
        return len(self.t)

    def describe(self, i: int) -> str:
        path, start, end = self.places[i]
        of_path = f" of path {path}" if self.places[-1, 0] else ""
        return f"from row {start} (x = {self.x[i]}) to row {end} (x = {self.y[i]}){of_path}"


def _paths(t: Any, x: Any, unit: Any) -> list[Observations]:
    if _is_one_for_each_path(t, x):
        times = [None] * len(x) if t is None else t
        if len(times) != len(x):
            raise ValueError(f"t has the times of {len(times)} paths, but x has {len(x)} paths.")
    elif _share_times(t, x):
        times = [t] * len(x)
    else:
        return [observations(t, x, time_unit=unit)]
    paths = []
    for number, path in enumerate(zip(times, x, strict=True)):
        try:
            paths.append(observations(*path, time_unit=unit))
        except (TypeError, ValueError) as error:
            raise type(error)(f"In path {number}: {error}") from None
    return paths


def _is_one_for_each_path(t: Any, x: Any) -> bool:
    if t is None:
        return isinstance(x, list | tuple)
    return _is_plain(t) and np.size(t[0]) > 1


def _share_times(t: Any, x: Any) -> bool:
    """Whether x is shaped (path, time, ...), as a simulator's is."""
    if not (_is_plain(x) and hasattr(t, "__len__") and hasattr(x[0], "__len__")):
        return False
    if isinstance(x[0], str) or len(x[0]) != len(t):
        return False
    if len(x) == len(t) and np.ndim(x[0]) == 1:
        raise ValueError(
            f"x is {len(t)} by {len(t)}, so its times could run along either axis. Pass [x] if it "
            "is one path with many components, and x[:, :, None] if each row is a path."
        )
    return True


def _is_plain(values: Any) -> bool:
    """Whether it is a sequence, not empty, that is indexed by position."""
    is_array = isinstance(values, np.ndarray) and values.ndim > 0
    return (is_array or isinstance(values, list | tuple)) and len(values) > 0


def _pairs(path: Observations, number: int) -> tuple[np.ndarray, ...]:
    rows = np.flatnonzero(~np.isnan(path.x).any(axis=1))
    t, x = path.t.take(rows), path.x.take(rows, axis=0)
    places = np.column_stack([np.full(len(rows[1:]), number), rows[:-1], rows[1:]])
    return t[:-1], x[:-1], np.diff(t), x[1:], places


def warn_of_partial_rows(paths: list[Observations]) -> None:
    gaps = [np.isnan(path.x) for path in paths]
    partial = np.concatenate([gap.any(axis=1) & ~gap.all(axis=1) for gap in gaps])
    if partial.any() and not all(gap.any(axis=1).all() for gap in gaps):
        warn(
            f"Some components are missing in {partial.sum()} of the rows, so those rows are left "
            "out. That widens the error bars, and biases nothing. ParticleFilter can use them.",
            McframeWarning,
        )


def _takes_a_number(sde: SDE, t: float, x: np.ndarray) -> bool:
    """Whether an equation of one component is written for a float, and not for a vector."""
    try:
        sde.check(x[0])
        example_result(sde.drift, t, x[0])
        example_result(sde.diffusion, t, x[0])
    except (TypeError, IndexError):
        return False
    except (ValueError, ArithmeticError):  # whatever is wrong, a later call will raise it
        pass
    return True
