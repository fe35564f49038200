"""Everything that staging read from the caller's objects, so that it can be read again.

Numbers and arrays become the program's data, wherever they were found: in a field, a global, a
closure cell or a default. All else is code, and a program is reused only if every read finds
the same code again. That is why a result is never stale, and a new value compiles nothing.
"""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.complexes import Complex
from mcframe.core.compiler.ir import Buffer, builder
from mcframe.core.compiler.recipe import (
    ANY,
    SEVERAL,
    Getter,
    Read,
    Recipe,
    is_sequence,
    kind_of,
    package_of,
)
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.values import Held, Items, List, Partial, is_constant
from mcframe.core.state import FixedState, State

_DTYPES = {"f": float, "i": int, "u": int, "b": bool}
_ALL: Any = slice(None)  # as a parent, all that has been read so far


def _packed(array: np.ndarray) -> np.ndarray:
    packed = np.asarray(array, _DTYPES[array.dtype.kind], "C")
    return packed if packed.flags.aligned else packed.copy()


def _own_function(getter: Callable[[Any], Any], owner: Any) -> Any:
    method = getter(owner)
    return method.__func__ if method.__self__ is owner else None


def _extremes(array: np.ndarray) -> tuple[int, int]:
    return (int(array.min()), int(array.max())) if array.size else (0, 0)


@attrs.frozen
class _Noted:
    """The values, as an observation sees them at first. It notes the slots that it asks for."""

    values: list[Any]
    slots: list[int]

    def __getitem__(self, slot: int) -> Any:
        if slot not in self.slots:
            self.slots.append(slot)
        return self.values[slot]


class Inputs:
    """Reads the caller's objects during staging, and writes the recipe as it goes."""

    def __init__(self, args: tuple[Any, ...], is_general: bool = False) -> None:
        """A general program knows of lengths only which are 0, 1, or equal within an argument."""
        self._is_general = is_general
        self.recipe = Recipe()
        self.values: list[Any] = [args]
        self.sources: dict[int, Read] = {}  # by slot
        self.data: dict[Buffer, tuple[int, arrays.Array]] = {}  # read-only arrays, with their slots
        self._lifted: dict[Any, Any] = {}
        self._facts: dict[Any, Any] = {}
        self._fixed_lengths = {0, 1}
        self.has_fixed_state = False
        self._lengths: list[tuple[Getter, Scalar]] = []

    def arguments(self) -> list[Any]:
        # States come first, since they decide which lengths are fixed.
        args = self.values[0]
        order = sorted(range(len(args)), key=lambda i: not isinstance(args[i], State))
        lifted = {}
        for i in order:
            lifted[i] = self.item(0, i)
            if self._is_general:
                self._lengths.clear()
        return [lifted[i] for i in range(len(args))]

    def read(self, parent: int, key: Any, getter: Callable[[Any], Any], fixed: bool = False) -> Any:
        """`getter(values[parent])` as a staged value. A `fixed` integer is compiled in."""
        if (parent, key) not in self._lifted:
            self._lifted[parent, key] = self._first_read(parent, getter, fixed)
        return self._lifted[parent, key]

    def _first_read(self, parent: int, getter: Callable[[Any], Any], fixed: bool) -> Any:
        value = getter(owner := self.values[parent])
        is_own_method = type(value) is MethodType and value.__self__ is owner
        if is_own_method and self.sources[parent].kind is type(owner):  # its fields are read once
            function = self._lift(self.record(parent, functools.partial(_own_function, getter)))
            return Partial(function, (Held(owner, parent),))
        slot = self._keep(Read(parent, getter, kind_of(value)), value)
        if fixed and self.sources[slot].kind is int:
            return self.observe(lambda values: int(values[slot]))
        return self._lift(slot)

    def attribute(self, parent: int, name: str, fixed: bool = False) -> Any:
        return self.read(parent, name, operator.attrgetter(name), fixed)

    def computed(self, getter: Getter) -> Any:
        """`getter(values)` as a staged value."""
        if (None, getter) not in self._lifted:
            self._lifted[None, getter] = self._lift(self.record(_ALL, getter))
        return self._lifted[None, getter]

    def slot_of(self, value: Any) -> int:
        """A slot for an object that is itself part of the code, such as a class or a module."""
        if id(value) not in self._lifted:
            self._lifted[id(value)] = self.record(0, lambda _: value, checked=False)
        return self._lifted[id(value)]

    def record(self, parent: int, getter: Callable[[Any], Any], checked: bool = True) -> int:
        value = getter(self.values[parent])
        return self._keep(Read(parent, getter, kind_of(value) if checked else ANY), value)

    def _keep(self, read: Read, *values: Any) -> int:
        """The first of their slots."""
        self.recipe.reads.append(read)
        self.sources[slot := len(self.values)] = read
        self.values += values
        return slot

    def observe(self, getter: Getter, key: Any = None) -> Any:
        """A fact about integers and shapes. The program then serves only inputs that share it.

        A `key` names the fact, so that it is checked only once.
        """
        if key is None or key not in self._facts:
            noted: Any = _Noted(self.values, self.recipe.observed)
            self._facts[key] = getter(noted)
            self.recipe.observations.append((getter, self._facts[key]))
        return self._facts[key]

    def word(self, getter: Getter | int, result: Any) -> Any:
        """Pass a number, or the array in a slot, to the program."""
        builder().prologue.append(ir.Op("input", (len(self.recipe.words),), result))
        self.recipe.words.append(getter)
        self.recipe.formats += "d" if isinstance(result, Scalar) and result.dtype is float else "q"
        return result

    def length(self, getter: Getter, scalar: Scalar | None = None) -> Any:
        """The length of an axis: a constant if a state has it, and else one scalar per value."""
        fixed, earlier = frozenset(self._fixed_lengths), [get for get, _ in self._lengths]
        if self.has_fixed_state and builder().handler:  # in a user's method
            fixed |= set(range(scalars.UNROLLED + 1))  # an inner loop would stop lanes vectorising

        def pattern(values: list[Any]) -> tuple[str, int]:
            length = getter(values)
            if length in fixed:
                return "fixed", length
            return "like", next((i for i, g in enumerate(earlier) if g(values) == length), -1)

        for _, known in self._lengths:
            if known is scalar:
                return known
        kind, number = self.observe(pattern)
        if kind == "fixed":
            return number
        if number < 0:
            self._lengths.append((getter, self._integer(getter) if scalar is None else scalar))
        return self._lengths[number][1]

    def _integer(self, getter: Getter) -> Scalar:
        span = None if self._is_general else lambda values: (getter(values),) * 2
        return self.word(getter, Scalar(int, True, span))

    def item(self, parent: int, key: Any) -> Any:
        return self.read(parent, ("item", key), operator.itemgetter(key))

    def _lift(self, slot: int) -> Any:
        value, kind = self.values[slot], self.sources[slot].kind
        if kind is float:
            return self.word(lambda values: float(values[slot]), Scalar(float, True))
        if kind is int:
            return self._integer(lambda values: int(values[slot]))
        if isinstance(value, np.bool_):
            return bool(value)
        if kind is value or is_constant(value) or isinstance(value, slice):
            return value
        if isinstance(value, range):
            return Items(len(value), lambda i: value.start + i * value.step)
        if type(value) is np.ndarray and value.dtype.kind in _DTYPES:
            array = self._array(self.record(slot, _packed, checked=False))
            self.data[array.buffer] = slot, array
            return arrays.as_operand(array)
        if type(value) in (complex, np.complex128, np.ndarray) and np.iscomplexobj(value):
            return Complex(self.attribute(slot, "real"), self.attribute(slot, "imag"))
        if isinstance(value, State):
            return self._state(slot)
        if is_sequence(type(value)):
            return self._sequence(slot, kind[1])
        if type(value) is dict:
            return {key: self.item(slot, key) for key in value}
        if isinstance(value, MethodType):
            return Partial(self.attribute(slot, "__func__"), (self.attribute(slot, "__self__"),))
        if type(value) is functools.partial:
            return Partial(*(self.attribute(slot, name) for name in ("func", "args", "keywords")))
        if package_of(type(value)) == "numba" and hasattr(value, "py_func"):
            return self.attribute(slot, "py_func")
        return Held(value, slot)

    def _sequence(self, slot: int, length: Any) -> Any:
        value = self.values[slot]
        if length == "numbers":
            array = self.read(slot, "array", np.array)
            return Items(array.shape[0], array.row)
        items = [self.item(slot, i) for i in range(length)]
        if isinstance(value, list):
            return List.frozen(items)
        return tuple.__new__(type(value), items)

    def _array(self, slot: int, state: State | None = None, free_axes: int = 0) -> arrays.Array:
        array, writable = self.values[slot], state is not None
        buffer = Buffer(_DTYPES[array.dtype.kind], is_input=True, writable=writable)
        if buffer.dtype is int and not writable:
            inputs = weakref.proxy(self)  # or the recipe would keep the first run's arrays alive
            extremes = functools.cache(lambda: inputs.record(slot, _extremes, checked=False))
            buffer.span = lambda values: values[extremes()]  # read once, and only if it is needed
        self.word(slot, buffer)

        def length(axis: int) -> Any:
            def getter(values: list[Any]) -> int:
                return values[slot].shape[axis]

            if axis < free_axes:
                return self.word(getter, Scalar(int, True))
            if isinstance(state, FixedState):
                return self.observe(getter)
            # A loop over the few columns of a user's table would stop its rows vectorising.
            fixes = not self._is_general and (writable or (array.ndim > 1 and builder().handler))
            most = scalars.COMPILED_IN if writable else scalars.UNROLLED
            if fixes and array.shape[axis] <= most:
                self._fixed_lengths.add(array.shape[axis])
            elif fixes:
                self.observe(lambda values: getter(values) <= most)
            return self.length(getter)

        return arrays.contiguous(buffer, tuple(map(length, range(array.ndim))))

    def _state(self, slot: int) -> State:
        """A state's arrays are the only memory of the caller's that a program may write."""
        state = self.values[slot]
        self.has_fixed_state |= isinstance(state, FixedState)
        first = self._keep(Read(slot, State.leaves, SEVERAL), *state.leaves())
        lifted = (self._array(i, state, axes) for i, axes in enumerate(state.free_axes(), first))
        return state.map(lambda _: next(lifted))
