"""Sums, products and extremes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.scalars import Scalar, Variable
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import Items


def folded(combine: Callable[[Any, Any], Any], items: Items, start: Any) -> Any:
    """`functools.reduce`, staged."""
    if items.mixed or (not isinstance(items.length, Scalar) and items.length <= scalars.UNROLLED):
        return functools.reduce(combine, items, start)
    with ir.setting(body=[]):  # a dry run gives the type
        dtype = scalars.dtype_of(combine(start, items.item(scalars.loop_index(items.length))))
    total = Variable(scalars.cast(start, dtype))
    for i in scalars.loop(items.length):
        term = items.item(i)
        total.value = combine(total.value, term)
    return total.value


def reduced(combine: Any, start: Any, values: Any, axis: Any = None) -> Any:
    array = arrays.as_array(values)

    def whole(part: Any, start: Any) -> Any:
        if scalars.is_number(part) or not part.ndim:
            return combine(start, arrays.as_operand(part))
        return folded(lambda total, row: whole(row, total), Items(part.shape[0], part.row), start)

    if axis is None or array.ndim == 1:
        return whole(array, start)
    axis = range(array.ndim)[axis]
    shape = array.shape[:axis] + array.shape[axis + 1 :]

    def entry(*index: Any) -> Any:
        items = Items(array.shape[axis], lambda i: array.at(*index[:axis], i, *index[axis:]))
        return folded(combine, items, start)

    return arrays.tabulate(shape, entry)


implements(np.sum)(functools.partial(reduced, scalars.add, 0))
implements(np.prod)(functools.partial(reduced, scalars.multiply, 1))
implements(np.all)(functools.partial(reduced, lambda a, b: a & scalars.cast(b, bool), True))
implements(np.any)(functools.partial(reduced, lambda a, b: a | scalars.cast(b, bool), False))
