"""Python's operators on staged values."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, scalars
from mcframe.core.compiler.arrays import Array, elementwise
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.scalars import Scalar, is_number
from mcframe.core.compiler.table import implementation_of
from mcframe.core.compiler.values import Dict, Held, Items, List, constant_key, items_of
from mcframe.core.state import State

_NAMES = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"},
    **{"**": "pow", "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift"},
    **{"<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
}
_ON_NUMBERS = {symbol: scalars.BINARY[name] for symbol, name in _NAMES.items()}
_ON_NUMBERS |= {"==": scalars.equal, "!=": scalars.not_equal}


def binary(symbol: str, a: Any, b: Any) -> Any:
    if symbol == "@":
        return implementation_of(np.matmul)(a, b)
    numeric = [is_number(value) or isinstance(value, Array) for value in (a, b)]
    if symbol in ("==", "!=") and not all(numeric) and Array not in (type(a), type(b)):
        return _equal(a, b) if symbol == "==" else scalars.invert(_equal(a, b))
    if symbol == "+" and not any(numeric) and type(a) is type(b) is not Held:
        return List.joined(a, b) if isinstance(a, List) else operator.add(a, b)
    if symbol == "*" and numeric.count(True) == 1:
        count, sequence = (a, b) if numeric[0] else (b, a)
        if is_number(count) and scalars.dtype_of(count) is int:
            return _repeated(sequence, count)
    if not any(numeric):
        raise Unsupported(f"{symbol} between {type(a).__name__} and {type(b).__name__}")
    return elementwise(_ON_NUMBERS[symbol], a, b)


def in_place(symbol: str, a: Any, b: Any) -> Any:
    if isinstance(a, List) and symbol == "+":
        a.extend(b)
        return a
    result = binary(symbol, a, b)
    if not isinstance(a, Array):
        return result
    if scalars.widest(a.dtype, arrays.common_dtype(result)) is not a.dtype:
        raise Unsupported(f"{symbol}= would put floats into an array of integers")
    a[...] = result
    return a


def _equal(a: Any, b: Any) -> Any:
    if is_number(a) and is_number(b):
        return scalars.equal(a, b)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return functools.reduce(scalars.bit_and, map(_equal, a, b), len(a) == len(b))
    if any(isinstance(value, Held | List | Items | Array | dict) for value in (a, b)):
        raise Unsupported("== on these objects is not compiled")
    return a == b


def _repeated(sequence: Any, count: Any) -> Any:
    if isinstance(sequence, tuple):
        return sequence * count
    if not isinstance(sequence, List):
        raise Unsupported(f"* on a {type(sequence).__name__} is not compiled")
    items, count = items_of(sequence), arrays.range_length(0, count, 1)
    if not isinstance(count, Scalar):
        return List(tuple(items) * count)
    table = items.as_array()
    return List(Items(count * items.length, lambda i: table[i % items.length]))


def truth(value: Any) -> Any:
    if is_number(value):
        return scalars.cast(value, bool)
    if isinstance(value, Array):
        if value.size != 1:
            raise Unsupported("the truth of an array is ambiguous")
        return truth(value.at(*[0] * value.ndim))
    if isinstance(value, List | Items):
        return scalars.greater(items_of(value).length, 0)
    if isinstance(value, Held):
        if hasattr(value.value, "__bool__") or hasattr(value.value, "__len__"):
            raise Unsupported(f"the truth of a {type(value.value).__name__} is not compiled")
        return True
    return bool(value)


def identical(a: Any, b: Any) -> bool:
    if a is None or b is None:
        return a is b
    if any(isinstance(value, Held | Scalar | Array) for value in (a, b)) and a is not b:
        raise Unsupported("`is` compiles only with None and with constants")
    return a is b


def contains(container: Any, value: Any) -> Any:
    if isinstance(container, dict | str):
        return constant_key(value) in container
    matches = (_equal(item, value) for item in items_of(container))
    return functools.reduce(scalars.bit_or, matches, False)


def get_item(container: Any, key: Any) -> Any:
    if isinstance(container, List):
        part = get_item(container.contents(), key)
        return List(part) if isinstance(key, slice) else part
    if isinstance(container, Items):
        if is_number(key) and not container.mixed:
            return container.item(arrays.checked_index(key, container.length))
        container = tuple(container) if container.mixed else container.as_array()
    if isinstance(container, tuple) and isinstance(key, Scalar):
        numbers = all(map(is_number, container))
        if numbers or scalars.known_value(key) is None:
            return arrays.as_array(container)[key]
    if isinstance(container, dict):
        return container[constant_key(key)]
    if not isinstance(container, Array | State | tuple | str):
        raise Unsupported(f"indexing a {_type_name(container)} is not compiled")
    return container[key]


def set_item(container: Any, key: Any, value: Any) -> None:
    if not isinstance(container, Array | State | List | Dict):
        raise Unsupported(f"it changes a {_type_name(container)} that it did not make")
    container[key] = value


def _type_name(value: Any) -> str:
    return type(value.value if isinstance(value, Held) else value).__name__
