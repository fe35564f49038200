"""A learned control as named arrays, so that a checkpoint can hold it."""

from __future__ import annotations

import numpy as np

from mcframe.core.running import Arrays
from mcframe.sde.learning.routes import Route, Routes

_TABLES = Route._fields[1:]


def as_arrays(routes: Routes | None) -> Arrays:
    if routes is None:
        return {"count": np.array(0)}
    named = dict(zip(_TABLES, routes.tables, strict=True))
    named |= {name: getattr(routes, name) for name in ("knots", "count", "shares", "heaviest_tail")}
    return {name: np.asarray(value) for name, value in named.items() if value is not None}


def from_arrays(arrays: Arrays) -> Routes | None:
    if not (count := int(arrays["count"])):
        return None
    tables = tuple(map(arrays.get, _TABLES))
    return Routes(arrays["knots"], count, arrays["shares"], tables, float(arrays["heaviest_tail"]))
