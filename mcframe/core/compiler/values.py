"""What a variable can hold during staging, beside scalars, arrays, tuples and constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from enum import Enum
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.complexes import Complex
from mcframe.core.compiler.ir import Buffer, Unsupported, builder
from mcframe.core.compiler.scalars import Scalar

LONGEST_LIST = 64  # a longer run of numbers goes into a buffer
IDLE_CONTEXT = nullcontext()  # the only thing that a `with` may enter
BY_IDENTITY = (Enum, type, ModuleType, BuiltinFunctionType, np.ufunc, type(np.sum))
_ROWS, _WRITTEN_OUT = "rows", "written out"  # in the keys of the builder's `growable`
_CONSTANTS = (int, float, str, np.dtype, *BY_IDENTITY)


class Restage(BaseException):
    """Staging learned something that changes what came before, and must start again."""


class GrowsByArrays(Unsupported):
    """A loop adds arrays to a list. It can be written out, or else they become rows of a table."""

    def __init__(self, birthplace: Any) -> None:
        super().__init__("a list that a branch changes can hold only numbers")
        self.birthplace = birthplace
        self.statements = len(ir.walk(builder().body))  # of the turn so far

    def restage_with_rows(self, is_forced: bool) -> None:
        growable, key = builder().growable, (self.birthplace, _ROWS)
        if key not in growable and (is_forced or _WRITTEN_OUT not in growable):
            growable[key] = float
            raise Restage


def gives_up_rows(growable: dict[Any, type]) -> bool:
    """After a failure, go back once to writing out those loops that can be."""
    has_rows = any(isinstance(key, tuple) and key[-1] is _ROWS for key in growable)
    if _WRITTEN_OUT in growable or not has_rows:
        return False
    growable.clear()
    growable[_WRITTEN_OUT] = bool
    return True


@attrs.frozen(eq=False)
class Held:
    """An object of the caller's, which is the `slot`-th thing read from the inputs."""

    value: Any
    slot: int
    changes: dict[str, Any] = attrs.Factory(dict)  # staged values that stand in for its fields

    def as_array(self) -> Array:
        values = builder().inputs.attribute(self.slot, "values") if is_pandas(self) else None
        if not isinstance(values, Array):
            raise Unsupported(f"a number or an array is needed, not {ir.kind_name(self)}")
        return values


@attrs.frozen(eq=False)
class Partial:
    """A function with some of its arguments, such as a bound method."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = attrs.Factory(dict)


@attrs.define(eq=False)
class Closure:
    """A function defined in staged code. It reads its free variables from the `parent` frame."""

    code: CodeType
    parent: Any
    defaults: tuple[Any, ...] = ()
    keyword_defaults: dict[str, Any] = attrs.Factory(dict)

    def complete(self, flag: int, value: Any) -> None:
        """Take one of the parts that the instruction MAKE_FUNCTION numbers."""
        if flag == 1:
            self.defaults = value
        elif flag == 2:
            self.keyword_defaults = value


@attrs.frozen(eq=False)
class Maybe:
    """A variable that only some paths assign."""

    assigned: Any
    value: Any


@attrs.frozen(eq=False)
class Items:
    """Something to iterate over. If it is `mixed`, `item` needs a constant index."""

    length: Any
    item: Callable[[Any], Any]
    mixed: bool = False

    def __iter__(self) -> Iterator[Any]:
        return map(self.item, range(scalars.specialise(self.length)))

    def as_array(self) -> Array:
        if self.mixed:
            return arrays.as_array(tuple(self))
        return arrays.tabulate((self.length,), self.item)


@attrs.frozen(eq=False)
class OneShot(Items):
    """An iterator, such as a `zip`. Python would find it empty the second time."""

    unused_in: list[object] = attrs.Factory(lambda: [builder().region])

    @classmethod
    def of(cls, items: Items) -> OneShot:
        return cls(items.length, items.item, items.mixed)

    def use(self) -> Items:
        if not self.unused_in or self.unused_in.pop() is not builder().region:
            raise Unsupported("an iterator is used again, or in a branch or a loop; make it a list")
        return Items(self.length, self.item, self.mixed)


def generator(yielded: List) -> OneShot:
    """A generator that has been run to its end at once."""
    token = Buffer(bool)
    builder().generators.append(token)
    problem = "something is changed before a generator has ended; make the generator a list"
    return OneShot.of(_watched(items_of(yielded.contents()), token, problem))


def _watched(items: Items, token: Buffer, problem: str) -> Items:
    def item(i: Any) -> Any:
        if token in builder().stale:
            raise Unsupported(problem)
        return items.item(i)

    return Items(items.length, item, items.mixed)


def items_of(value: Any) -> Items:
    if isinstance(value, List):
        return value.iterated()
    if isinstance(value, Items):
        return value.use() if isinstance(value, OneShot) else value
    if is_pandas(value) and value.value.ndim == 1:
        return items_of(value.as_array())
    if isinstance(value, Array | Complex) and value.shape:
        return Items(value.shape[0], value.row)
    if isinstance(value, tuple | list | dict | str | frozenset):
        items = tuple(value)
        return Items(len(items), items.__getitem__, mixed=True)
    raise Unsupported(f"iterating over {ir.kind_name(value)} is not compiled")


class Dict(dict[Any, Any]):
    """A dict made in staged code. Its keys are constants."""

    def __init__(self, pairs: Any = ()) -> None:
        pairs = pairs.items() if isinstance(pairs, dict) else pairs
        super().__init__((constant_key(key), value) for key, value in pairs)
        self.region = builder().region

    def __setitem__(self, key: Any, value: Any) -> None:
        if builder().region is not self.region:
            raise Unsupported("a dict can't be changed inside a branch or a loop")
        super().__setitem__(constant_key(key), value)


def constant_key(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(constant_key, key))
    if isinstance(key, Scalar):
        return scalars.specialise(key)
    if not is_constant(key):
        raise Unsupported(f"{ir.kind_name(key)} as a key is not compiled")
    return key


def is_constant(value: Any) -> bool:
    """Whether a staged value is the very object that Python would have."""
    return value is None or value is ... or isinstance(value, _CONSTANTS)


def is_pandas(value: Any) -> bool:
    """Whether a staged value is a Series or a DataFrame, whose columns can be read as data."""
    return isinstance(value, Held) and hasattr(type(value.value), "iloc")


def may_hold_closure(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(may_hold_closure, value))
    return not (isinstance(value, Scalar | Array) or is_constant(value))


class List:
    """A list. It is kept as Python's own unless a branch or a loop changes it.

    In that case staging starts again, and the lists born at the same place are then numbers
    in a buffer that grows, or arrays of one shape.
    """

    def __init__(self, items: Any = ()) -> None:
        program = builder()
        birthplace: Any = program.instruction
        self.birthplace, self.region = birthplace, program.region
        self.items: list[Any] = []
        self.buffer: Buffer | None = None
        self.readers: list[Buffer] = []  # a token for each iteration over the list
        self.row_shape: Any = None if (birthplace, _ROWS) in program.growable else ()
        if birthplace in program.growable:
            self.buffer, self.length = Buffer(program.growable[birthplace]), scalars.Variable(0)
        self.extend(items)

    def _prepare_for(self, value: Any) -> None:
        program = builder()
        if self.birthplace is None:
            raise Unsupported(
                "it changes a list that is a field or a global, or that a branch chose"
            )
        if self.buffer is None and program.region is self.region:
            return
        if isinstance(value, Array) and self.row_shape == ():
            raise GrowsByArrays(self.birthplace)
        if not (scalars.is_number(value) or isinstance(value, Array)):
            raise Unsupported("a list that a branch or a loop changes holds numbers or arrays")
        dtype = arrays.common_dtype(value, *filter(scalars.is_number, self.items))
        dtype = scalars.widest(dtype, program.growable.get(self.birthplace, bool))
        if self.buffer is None or dtype is not self.buffer.dtype:
            program.growable[self.birthplace] = dtype
            raise Restage

    def append(self, value: Any) -> None:
        self._prepare_for(value)
        builder().stale |= set(self.readers)
        if self.buffer is None:
            self.items.append(value)
            return
        position = self.length.value
        self.length.value = position + 1
        if self.row_shape == ():
            ir.emit("allocate", self.buffer, position + 1)
            scalars.store(self.buffer, position, value)
        else:
            self._add_row(self.buffer, position, arrays.as_array(value))

    def _add_row(self, buffer: Buffer, position: Any, row: Array) -> None:
        """Python would keep the array itself, so it must be one that never changes."""
        if any(other.writes for other in row.buffer.aliases | {row.buffer}):
            raise Unsupported("a long loop adds to a list an array that is written to; use .copy()")
        shape = self.row_shape = self.row_shape or row.shape
        if not (shape and shape == row.shape and all(map(scalars.is_invariant, shape))):
            raise Unsupported("the arrays that a long loop adds to a list must have one shape")
        ir.emit("allocate", buffer, (position + 1) * row.size)
        place = arrays.contiguous(buffer, shape, position * row.size)
        for index in arrays.indices(shape):
            place.put(index, row.at(*index))
        arrays.stands_for(place, row)

    def extend(self, values: Any) -> None:
        source = items_of(values)
        if source.mixed or not (isinstance(source.length, Scalar) or source.length > LONGEST_LIST):
            for value in source:
                self.append(value)
            return
        with ir.setting(region=object()):
            for i in scalars.loop(source.length):
                self.append(source.item(i))

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.row_shape != ():
            raise Unsupported("it assigns to a list that a long loop fills with arrays")
        if not scalars.is_number(key):
            raise Unsupported("assigning to a slice of a list is not compiled")
        with ir.setting(region=object() if isinstance(key, Scalar) else builder().region):
            self._prepare_for(value)
        (self.items if self.buffer is None else self.contents())[key] = value

    def contents(self) -> Any:
        if self.buffer is None:
            return tuple(self.items)
        return arrays.contiguous(self.buffer, (self.length.value, *self.row_shape))

    def iterated(self) -> Items:
        self.readers.append(Buffer(bool))
        live = Items(len(self.items), self.items.__getitem__, mixed=True)
        items = live if self.buffer is None else items_of(self.contents())
        return _watched(items, self.readers[-1], "a list grows while it is being read")

    def as_array(self) -> Array:
        array = arrays.as_array(self.contents())
        return array if self.buffer is None else array.copy()

    @classmethod
    def frozen(cls, items: Any) -> List:
        """A list that must not be changed, since it stands for one that others may hold."""
        with ir.setting(instruction=None):
            result = cls()
        result.items = list(items)
        return result

    @classmethod
    def joined(cls, first: List, second: List) -> List:
        result = cls(first)
        result.extend(second)
        return result
