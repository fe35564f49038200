"""Functions given by a table or by coefficients."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array, as_array, elementwise
from mcframe.core.compiler.elementary import bits
from mcframe.core.compiler.library import views
from mcframe.core.compiler.library.arranging import concatenate, diff
from mcframe.core.compiler.library.by_name import implements_named
from mcframe.core.compiler.library.reductions import folded, total
from mcframe.core.compiler.scalars import Variable, cast, equal, is_short, not_equal, select
from mcframe.core.compiler.table import implementation_of, implements
from mcframe.core.compiler.values import items_of


def _vector(a: Any) -> Array:
    array = as_array(a)
    if array.ndim != 1:
        raise ValueError("a vector is needed")
    return array


def _place(table: Array, x: Any, side: str) -> Any:
    """How many entries of a sorted table come before x. NaN sorts last."""

    def precedes(entry: Any) -> Any:
        if side == "left":
            return (entry < x) | (not_equal(x, x) & equal(entry, entry))
        return (entry <= x) | not_equal(x, x)

    if is_short(table.size):
        return sum(map(precedes, table), 0)
    low, high = Variable(0), Variable(table.size)
    halvings = (bits(cast(table.size, float)) >> 52) - 1022  # the exponent is the bit length
    for _ in scalars.loop(halvings):
        start, stop = low.value, high.value
        middle = (start + stop - 1) >> 1
        after = precedes(table.at(scalars.larger(middle, 0)))
        low.value = select(after & (start < stop), middle + 1, start)
        high.value = select(after | (start >= stop), stop, middle)
    return low.value


@implements(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if side not in ("left", "right"):
        raise ValueError("side must be 'left' or 'right'")
    table = _vector(a)
    return elementwise(lambda x: _place(table, x, side), v)


@implements(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    knots, heights = _vector(xp), _vector(fp)
    last = arrays.same_length(knots.size, heights.size) - 1
    views.require(operator.le, 0, last, "there are no points to interpolate between")
    below, above = heights[0] if left is None else left, heights[-1] if right is None else right

    def interpolated(x: Any, i: Any) -> Any:
        j = scalars.smaller(i + 1, last)
        x0, x1, y0, y1 = (cast(row.at(k), float) for row in (knots, heights) for k in (i, j))
        slope = scalars.divide(y1 - y0, x1 - x0)
        y = slope * (x - x0) + y0
        # Beside an infinite height, the other end may still give an answer.
        y = select(equal(y, y), y, select(equal(y0, y1), y0, slope * (x - x1) + y1))
        y = select(equal(x, x0), y0, select(not_equal(x, x) & (last > 0), x, y))
        return select(x < x0, below, select(x > x1, above, y))

    # The search has a loop of its own: the rest then vectorises, and data are looked up only once.
    cells = elementwise(lambda at: scalars.larger(_place(knots, at, "right") - 1, 0), x)
    return elementwise(interpolated, x, cells)


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    terms = items_of(_vector(p))
    return elementwise(lambda at: folded(lambda y, c: y * at + c, terms, 0), x)


@implements_named("numpy.polynomial.polynomial.polyval")
def _polyval_rising(x: Any, c: Any) -> Any:
    return _polyval(views.flip(c), x)


@implements(np.trapezoid)
@implements_named("scipy.integrate.trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    if x is not None and as_array(x).ndim != 1:
        raise ir.Unsupported("trapezoid compiles with a vector of points")
    heights, widths = views.moveaxis(y, axis, -1), dx if x is None else diff(x)
    return total(widths * (heights[..., 1:] + heights[..., :-1]) / 2.0, -1)


@implements(np.gradient)
def _gradient(f: Any, spacing: Any = 1.0, /) -> Array:
    if as_array(f).ndim != 1 or not scalars.is_number(spacing):
        raise ir.Unsupported("gradient compiles for a vector at even spacing")
    y = as_array(f)
    views.require(operator.le, 2, y.size, "a gradient needs two points")

    def slope(later: Any, earlier: Any, width: Any) -> Any:
        return elementwise(lambda b, a: scalars.divide(b - a, width), later, earlier)

    inner = slope(y[2:], y[:-2], 2.0 * spacing)
    return concatenate((slope(y[1:2], y[:1], spacing), inner, slope(y[-1:], y[-2:-1], spacing)))


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    cases = list(zip(items_of(condlist), items_of(choicelist), strict=True))
    for condition, choice in reversed(cases):
        if arrays.common_dtype(arrays.as_operand(condition)) is not bool:
            raise TypeError("select needs conditions that are booleans")
        default = implementation_of(np.where)(condition, choice, default)
    return default
