"""Pairs and other selections from `itertools`."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any

from mcframe.core.compiler import arrays, scalars
from mcframe.core.compiler.scalars import Variable, loop
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import Items, OneShot, items_of


def _listed(selections: Any) -> OneShot:
    return OneShot.of(items_of(tuple(selections)))


def _snapshot(values: Any) -> Items:
    """`product` and `combinations` read their arguments at once, and miss later changes."""
    items = items_of(values)
    has_views = isinstance(values, arrays.Array) and values.ndim > 1
    if items.mixed or has_views or type(values) is Items:  # the last, such as a range, can't change
        return items
    return items_of(items.as_array())


@implements(itertools.product)
def _product(*sequences: Any, repeat: Any = 1) -> OneShot:
    axes = [_snapshot(sequence) for sequence in sequences] * operator.index(repeat)
    if any(axis.mixed for axis in axes):
        return _listed(itertools.product(*axes))

    def item(i: Any) -> tuple[Any, ...]:
        parts = []
        for axis in reversed(axes):
            parts.append(axis.item(i % axis.length))
            i = i // axis.length
        return tuple(reversed(parts))

    return OneShot.of(Items(arrays.as_length(math.prod(axis.length for axis in axes)), item))


@implements(itertools.combinations)
def _combinations(iterable: Any, r: Any) -> OneShot:
    items, size = _snapshot(iterable), operator.index(r)
    if items.mixed or size < 1:
        return _listed(itertools.combinations(items, size))
    count = 1
    for k in range(size):
        count = count * scalars.larger(items.length - k, 0) // (k + 1)
    places, filled = arrays.empty((arrays.as_length(count), size), int), Variable(0)

    def fill(chosen: tuple[Any, ...], start: Any) -> None:
        if len(chosen) < size:
            for i in loop(arrays.range_length(start, items.length, 1)):
                fill((*chosen, start + i), start + i + 1)
            return
        for k, place in enumerate(chosen):
            places.put((filled.value, k), place)
        filled.value += 1

    def item(i: Any) -> tuple[Any, ...]:
        return tuple(items.item(places.at(i, k)) for k in range(size))

    fill((), 0)
    return OneShot.of(Items(places.shape[0], item))
