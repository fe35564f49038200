"""Functions of a model's parameters, evaluated at every draw at compiled speed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import Program, as_numbers, call_user, name_of
from mcframe.core.memory import require_memory
from mcframe.core.random import Stream, stream_key
from mcframe.core.running.chunks import run_each
from mcframe.core.state import State
from mcframe.targets.layout import Layout
from mcframe.targets.model import Model

PREDICTION = 0x70726564  # the purpose of the random streams, which keeps them from the chains'


def constrained(model: Model, draws: np.ndarray) -> dict[str, np.ndarray]:
    """Each parameter's values, for unconstrained draws shaped (..., dim)."""
    names = model.parameter_layout.constraints
    return dict(zip(names, per_draw(model, _as_tuple, draws), strict=True))


def per_draw(
    model: Model, f: Callable[..., Any], draws: np.ndarray, seed: Any = None, *, free: bool = True
) -> Any:
    """`f(p)`, or with a seed `f(p, rng)`, for unconstrained vectors or else rows of a trace.

    `f` returns a number, an array, or a dict or tuple of them; so does this, with more axes.
    """
    layout, rows = model.parameter_layout, np.ascontiguousarray(draws).reshape(-1, draws.shape[-1])
    extra = () if seed is None else (np.random.default_rng(0),)
    if not callable(f):
        raise TypeError(f"A function is needed, such as `lambda p: p.mu`, not {f!r}.")
    with np.errstate(all="ignore"):
        example = f(_record(layout, rows[0].copy(), free), *extra)
    names = tuple(example) if isinstance(example, dict) else type(example) is tuple
    like = [as_numbers(part, name_of(f)) for part in _parts(example, names)]
    if not like:
        return example
    size = 8 * len(rows) * sum(part.size for part in like)
    require_memory(size, f"The values of {name_of(f)}", "Keep fewer draws, with thin=.")
    # Python's `0 if ... else 0.5` may be an integer at the first draw alone.
    types = [float if seed is None or part.dtype.kind == "f" else int for part in like]
    out = [np.empty((len(rows), *part.shape), t) for part, t in zip(like, types, strict=True)]
    columns = tuple(State.wrapping({"value": column}, free_axes=1) for column in out)
    key = None if seed is None else stream_key(seed, PREDICTION)
    table = State.wrapping({"x": rows, "columns": columns}, free_axes=1)
    program = Program(_fill, table, Stream.unseeded(16), layout, free, f, names, key, counters=3)
    run_each(program, len(rows))
    results = [column.reshape(draws.shape[:-1] + column.shape[1:]) for column in out]
    if isinstance(names, tuple):
        return dict(zip(names, results, strict=True))
    return tuple(results) if names else results[0]


def constrained_rows(model: Model, points: np.ndarray) -> np.ndarray:
    """Unconstrained vectors as rows of a trace."""
    values = constrained(model, points).values()
    return np.concatenate([value.reshape(*points.shape[:-1], -1) for value in values], axis=-1)


def _record(layout: Layout, row: np.ndarray, free: bool) -> Any:
    return layout.constrain(row)[0] if free else layout.of_row(row)


def _as_tuple(p: Any) -> tuple[Any, ...]:
    return tuple(p)


def _parts(result: Any, names: Any) -> tuple[Any, ...]:
    if isinstance(names, tuple):
        return tuple([result[name] for name in names])
    return result if names else (result,)


def quantities_of(f: Any, names: Any, *args: Any) -> tuple[Any, ...]:
    return _parts(f(*args), names)


def _fill(
    table: State,
    stream: Stream,
    layout: Layout,
    free: bool,
    f: Any,
    names: Any,
    key: Any,
    _worker: int,
    start: int,
    stop: int,
) -> None:
    rng = stream.copy()
    for i in range(start, stop):
        row = table[i]
        if key is not None:
            rng.restart(key, i)
        args = (_record(layout, row.x.copy(), free),) + (() if key is None else (rng,))
        like = tuple([column.value for column in row.columns])
        values = call_user(quantities_of, f, names, *args, like=like)
        for column, value in zip(row.columns, values, strict=True):
            column.value = value
