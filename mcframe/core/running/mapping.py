"""A user's function of one row, applied to many rows at compiled speed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import Program, as_numbers, call_user, name_of
from mcframe.core.memory import require_memory
from mcframe.core.running.chunks import run_each
from mcframe.core.state import State


def example_result(f: Callable[..., Any], *args: Any) -> Any:
    """What `f` gives in the interpreter, as floats."""
    if not callable(f):
        raise TypeError(f"A function is needed, such as `lambda x: x[0]`, not {f!r}.")
    with np.errstate(all="ignore"):
        result = f(*(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args))
    return as_numbers(result, name_of(f)).astype(float)[()]


def mapped(f: Callable[[Any], Any], rows: np.ndarray, threads: int | None = None) -> np.ndarray:
    like = example_result(f, rows[0])
    require_memory(len(rows) * like.nbytes, "The function's values", "Estimate fewer at a time.")
    out = np.empty((len(rows), *like.shape))
    table = State.wrapping({"row": np.ascontiguousarray(rows), "value": out}, free_axes=1)
    interpret = ""
    while True:
        program = Program(_map, table, f, interpret, counters=3)
        program(0, 0, 1)
        if interpret or np.allclose(out[0], like, rtol=1e-7, atol=0, equal_nan=True):
            break
        interpret = f"it gives {out[0]} compiled, and {like} in Python"
    run_each(program, len(rows), threads)
    return out


def _map(table: State, f: Any, interpret: str, _worker: int, start: int, stop: int) -> None:
    for i in range(start, stop):
        entry = table[i]
        entry.value = call_user(f, entry.row, like=entry.value, interpret=interpret)
