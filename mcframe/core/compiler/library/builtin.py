"""Python's built-in functions."""

from __future__ import annotations

import functools
from typing import Any

from mcframe.core.compiler import arrays, calls, operators, scalars
from mcframe.core.compiler.library.reductions import folded
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import Items, List, items_of


@implements(len)
def _len(value: Any) -> Any:
    return items_of(value).length


@implements(range)
def _range(*args: Any) -> Items:
    if float in map(scalars.dtype_of, args):
        raise TypeError("range needs integers")
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    return Items(arrays.range_length(start, stop, step), lambda i: start + i * step)


@implements(enumerate)
def _enumerate(values: Any, start: Any = 0) -> Items:
    items = items_of(values)
    return Items(items.length, lambda i: (start + i, items.item(i)), items.mixed)


@implements(zip)
def _zip(*sequences: Any, strict: bool = False) -> Items:
    columns = [items_of(sequence) for sequence in sequences]
    lengths = dict.fromkeys(column.length for column in columns)
    length = arrays.same_length(*lengths) if strict else functools.reduce(scalars.smaller, lengths)
    mixed = any(column.mixed for column in columns)
    length = scalars.specialise(length) if mixed else arrays.as_length(length)
    return Items(length, lambda i: tuple(column.item(i) for column in columns), mixed)


@implements(reversed)
def _reversed(values: Any) -> Items:
    items = items_of(values)
    return Items(items.length, lambda i: items.item(items.length - 1 - i), items.mixed)


@implements(tuple)
def _tuple(values: Any = ()) -> tuple[Any, ...]:
    return tuple(items_of(values))


implements(list)(List)


@implements(sum)
def _sum(values: Any, start: Any = 0) -> Any:
    return folded(functools.partial(operators.binary, "+"), items_of(values), start)


def _extreme(choose: Any, *args: Any) -> Any:
    items = items_of(args if len(args) > 1 else args[0])
    return folded(choose, items, items.item(arrays.checked_index(0, items.length)))


implements(max)(functools.partial(_extreme, scalars.larger))
implements(min)(functools.partial(_extreme, scalars.smaller))


@implements(isinstance)
def _isinstance(value: Any, cls: Any) -> bool:
    return issubclass(calls.type_of(value), cls)


def _converted(dtype: type, value: Any) -> Any:
    return float(value) if isinstance(value, str) else scalars.cast(value, dtype)


implements(float)(functools.partial(_converted, float))
implements(int)(functools.partial(_converted, int))
implements(bool)(operators.truth)
implements(divmod)(scalars.divide_with_remainder)
