"""Functions of a model's parameters, evaluated at every draw at compiled speed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.arguments import require_memory
from mcframe.core.chunks import Runner
from mcframe.core.compiler import Program, as_numbers, call_user, name_of
from mcframe.core.random import Stream, stream_key
from mcframe.core.state import State
from mcframe.targets.layout import Layout
from mcframe.targets.model import Model

PREDICTION = 0x70726564  # the purpose of the random streams, which keeps them from the chains'


def constrained(model: Model, draws: np.ndarray) -> dict[str, np.ndarray]:
    """Each parameter's values, for unconstrained draws shaped (..., dim)."""
    names = model.parameter_layout.constraints
    return dict(zip(names, per_draw(model, _as_tuple, draws), strict=True))


def per_draw(model: Model, f: Callable[..., Any], draws: np.ndarray, seed: Any = None) -> Any:
    """`f(p)`, or with a seed `f(p, rng)`, for unconstrained draws shaped (..., dim).

    `f` returns a number, an array, or a dict or tuple of them; so does this, with more axes.
    """
    layout, rows = model.parameter_layout, np.ascontiguousarray(draws).reshape(-1, draws.shape[-1])
    extra = () if seed is None else (np.random.default_rng(0),)
    with np.errstate(all="ignore"):
        example = f(layout.constrain(rows[0].copy())[0], *extra)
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
    program = Program(_fill, table, Stream.unseeded(16), layout, f, names, key, counters=3)
    with Runner(program, len(rows), threads=None, progress=None) as runner:
        runner.run(range(len(rows)), 1)
    results = [column.reshape(draws.shape[:-1] + column.shape[1:]) for column in out]
    if isinstance(names, tuple):
        return dict(zip(names, results, strict=True))
    return tuple(results) if names else results[0]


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
        args = (layout.constrain(row.x.copy())[0],) + (() if key is None else (rng,))
        like = tuple([column.value for column in row.columns])
        values = call_user(quantities_of, f, names, *args, like=like)
        for column, value in zip(row.columns, values, strict=True):
            column.value = value
