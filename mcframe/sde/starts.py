"""Where paths begin."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.arguments import finite_array, whole_number
from mcframe.core.compiler import call_user
from mcframe.core.random import Stream, stream_key
from mcframe.core.running.mapping import example_result
from mcframe.core.state import State

_STARTS = 1  # the purpose of the streams that draw starts


@attrs.frozen(eq=False)
class PerPath:
    """A start for each path: an array with a row for each, or a function that draws from `rng`."""

    starts: Any


def is_listed(x0: Any) -> bool:
    return isinstance(x0, PerPath) and not callable(x0.starts)


def refuse_listed(x0: Any, what: str) -> None:
    if is_listed(x0):
        raise ValueError(
            f"{what} chooses the number of paths, which an array of starts fixes. "
            "Draw the starts instead, with PerPath(function of rng)."
        )


@attrs.frozen(eq=False)
class _Listed:
    table: State
    stride: int  # 0 where all paths share the first row

    def of(self, path: int, like: Any) -> Any:
        return self.table.x[path * self.stride]

    def reseeded(self, seed: int, paths: int) -> _Listed:
        if not self.stride:
            return self
        rows = np.random.default_rng(seed).choice(self.table.x, paths)
        return _Listed(State.wrapping({"x": rows}, free_axes=1), 1)


@attrs.frozen(eq=False)
class _Drawn:
    draw: Callable[[Any], Any]
    key: tuple[int, ...]
    stream: State

    def of(self, path: int, like: Any) -> Any:
        rng = self.stream.copy()
        rng.restart(self.key, path)
        return call_user(self.draw, rng, like=like)

    def reseeded(self, seed: int, paths: int) -> _Drawn:
        return attrs.evolve(self, key=stream_key(seed, _STARTS))


Starts = _Listed | _Drawn


def starts_from(x0: Any, paths: Any, seed: int) -> tuple[Starts, Any, int | None]:
    """What gives each path's start, one such start, and the number of paths if it is known."""
    paths = None if paths is None else whole_number("paths", paths)
    if isinstance(x0, PerPath) and callable(x0.starts):
        example = example_result(x0.starts, np.random.default_rng(seed))
        starts: Starts = _Drawn(x0.starts, stream_key(seed, _STARTS), Stream.unseeded(16))
    else:
        listed = isinstance(x0, PerPath)
        if callable(x0):
            raise TypeError("x0 is a function. To draw each path's start, pass PerPath(function).")
        table = finite_array("x0", x0.starts) if listed else finite_array("x0", x0)[None]
        if listed and (not table.ndim or not len(table) or paths not in (None, len(table))):
            wanted = "each path" if paths is None else f"each of the {paths:,} paths"
            raise ValueError(f"PerPath needs a row for {wanted}, but its shape is {table.shape}.")
        paths, example = len(table) if listed else paths, table[0]
        starts = _Listed(State.wrapping({"x": table}, free_axes=1), int(listed))
    if example.ndim > 1 or not example.size:
        raise ValueError(
            f"A state must be a number or a vector, but x0 gives the shape {example.shape}. "
            "For a start for each path, pass PerPath(array)."
        )
    return starts, example, paths
