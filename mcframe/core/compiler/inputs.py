"""Everything that staging read from the caller's objects, so that it can be read again.

Numbers and arrays become the program's data, wherever they were found: in a field, a global, a
closure cell or a default. All else is code, and a program is reused only if every read finds
the same code again. That is why a result is never stale, and a new value compiles nothing.
"""

from __future__ import annotations

import functools
import operator
import struct
import weakref
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.complexes import Complex
from mcframe.core.compiler.ir import Buffer, builder
from mcframe.core.compiler.scalars import Scalar
from mcframe.core.compiler.values import BY_IDENTITY, Held, Items, List, Partial, is_constant
from mcframe.core.state import FixedState, State

Getter = Callable[[list[Any]], Any]
LONGEST_UNPACKED = 16  # a longer list or tuple of numbers is passed as an array
LIBRARIES = {"builtins", "math", "cmath", "operator", "_operator", "numpy", "scipy", "mcframe"}
_DTYPES = {"f": float, "i": int, "u": int, "b": bool}
_ALL: Any = slice(None)  # as a parent, all that has been read so far
_HEAP_TYPE = 1 << 9  # the flag of a class that Python code made


def package_of(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if name == "builtins" and isinstance(value, type) and value.__flags__ & _HEAP_TYPE:
        return ""  # `exec` made it, in a namespace that has no name
    return name.partition(".")[0] if isinstance(name, str) else ""


def _is_library_function(function: FunctionType) -> bool:
    package = function.__globals__.get("__name__", "").partition(".")[0]
    return package in LIBRARIES and (package != "mcframe" or function.__closure__ is None)


def kind_of(value: Any) -> Any:
    """The part of a value that is compiled in."""
    return _kind_rule(type(value))(value)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _kind_rule(cls: type) -> Callable[[Any], Any]:
    """Every run asks for the kind of all that it reads, so the tests are made once for a class."""
    if issubclass(cls, float | np.floating):
        return lambda _: float
    if cls is np.ndarray:
        return lambda value: (cls, value.dtype.kind, value.ndim)
    if cls is FunctionType:
        return lambda value: value if _is_library_function(value) else value.__code__
    if issubclass(cls, BY_IDENTITY):
        return lambda value: ("itself", value)
    if issubclass(cls, bool | np.bool_ | str | np.dtype | slice | range):
        return lambda value: (cls, value)
    if issubclass(cls, int | np.integer):
        return lambda value: int if abs(int(value)) < 2**63 else float
    if _is_sequence(cls):
        return lambda value: (cls, "numbers" if _is_long_run_of_numbers(value) else len(value))
    if issubclass(cls, State):
        return lambda value: (cls, value.layout)
    return lambda value: (cls, *value) if cls is dict else cls


def _is_sequence(cls: type) -> bool:
    return cls in (tuple, list) or (issubclass(cls, tuple) and hasattr(cls, "_fields"))


def _is_long_run_of_numbers(value: Any) -> bool:
    if len(value) <= LONGEST_UNPACKED or hasattr(value, "_fields"):
        return False
    return all(issubclass(cls, int | float | np.number) for cls in set(map(type, value)))


def _packed(array: np.ndarray) -> np.ndarray:
    packed = np.asarray(array, _DTYPES[array.dtype.kind], "C")
    return packed if packed.flags.aligned else packed.copy()


def _extremes(array: np.ndarray) -> tuple[int, int]:
    return (int(array.min()), int(array.max())) if array.size else (0, 0)


@attrs.define
class Recipe:
    """How to turn arguments into the words that a program takes."""

    reads: list[tuple[int, Callable[[Any], Any], Any]] = attrs.Factory(list)
    observations: list[tuple[Getter, Any]] = attrs.Factory(list)
    words: list[Getter] = attrs.Factory(list)
    formats: str = ""
    observed: list[int] = attrs.Factory(list)  # the slots whose integers or shapes they depend on
    _passed: list[list[Any]] = attrs.Factory(list)  # the last few of those that bore them out

    def follow(self, args: tuple[Any, ...]) -> tuple[list[Any], bytes] | None:
        """All that was read and the words; or None, if these arguments need another program."""
        values = [args]
        try:
            for parent, getter, kind in self.reads:
                value = getter(values[parent])
                if not (kind is None or kind is type(value) is not int or kind_of(value) == kind):
                    return None
                values.append(value)
        except Exception:  # it is no longer there, or the user's code fails to give it
            return None
        sizes = [getattr(values[slot], "shape", ()) or values[slot] for slot in self.observed]
        if sizes not in self._passed:
            if any(getter(values) != seen for getter, seen in self.observations):
                return None
            self._passed = [sizes, *self._passed[:3]]
        return values, struct.pack(self.formats, *[word(values) for word in self.words])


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

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.recipe = Recipe()
        self.values: list[Any] = [args]
        self.data: dict[Buffer, tuple[int, arrays.Array]] = {}  # read-only arrays, with their slots
        self._lifted: dict[Any, Any] = {}
        self._facts: dict[Any, Any] = {}
        self._fixed_lengths = {0, 1}
        self._has_fixed_state = False
        self._lengths: list[tuple[Getter, Scalar]] = []

    def arguments(self) -> list[Any]:
        # States come first, since they decide which lengths are fixed.
        args = self.values[0]
        order = sorted(range(len(args)), key=lambda i: not isinstance(args[i], State))
        lifted = {i: self.item(0, i) for i in order}
        return [lifted[i] for i in range(len(args))]

    def read(self, parent: int, key: Any, getter: Callable[[Any], Any], fixed: bool = False) -> Any:
        """`getter(values[parent])` as a staged value. A `fixed` integer is compiled in."""
        if (parent, key) not in self._lifted:
            slot = self.record(parent, getter)
            if fixed and self.recipe.reads[-1][2] is int:
                self._lifted[parent, key] = self.observe(lambda values: int(values[slot]))
            else:
                self._lifted[parent, key] = self._lift(slot)
        return self._lifted[parent, key]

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
        self.recipe.reads.append((parent, getter, kind_of(value) if checked else None))
        self.values.append(value)
        return len(self.values) - 1

    def observe(self, getter: Getter, key: Any = None) -> Any:
        """A fact about integers and shapes. The program then serves only inputs that share it.

        A `key` names the fact, so that it is checked only once.
        """
        if key is None or key not in self._facts:
            noted: Any = _Noted(self.values, self.recipe.observed)
            self._facts[key] = getter(noted)
            self.recipe.observations.append((getter, self._facts[key]))
        return self._facts[key]

    def word(self, getter: Getter, result: Any) -> Any:
        """Pass a number, or the address of an array object, to the program."""
        builder().prologue.append(ir.Op("input", (len(self.recipe.words),), result))
        self.recipe.words.append(getter)
        self.recipe.formats += "d" if isinstance(result, Scalar) and result.dtype is float else "q"
        return result

    def length(self, getter: Getter, scalar: Scalar | None = None) -> Any:
        """The length of an axis: a constant if a state has it, and else one scalar per value."""
        fixed, earlier = frozenset(self._fixed_lengths), [get for get, _ in self._lengths]
        if self._has_fixed_state and builder().handler:  # in a user's method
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
        return self.word(getter, Scalar(int, True, lambda values: (getter(values),) * 2))

    def item(self, parent: int, key: Any) -> Any:
        return self.read(parent, ("item", key), operator.itemgetter(key))

    def _lift(self, slot: int) -> Any:
        value, kind = self.values[slot], self.recipe.reads[slot - 1][2]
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
        if _is_sequence(type(value)):
            return self._sequence(slot, kind[1])
        if type(value) is dict:
            return {key: self.item(slot, key) for key in value}
        if isinstance(value, MethodType):
            return Partial(self.attribute(slot, "__func__"), (self._receiver(slot),))
        if type(value) is functools.partial:
            return Partial(*(self.attribute(slot, name) for name in ("func", "args", "keywords")))
        if package_of(type(value)) == "numba" and hasattr(value, "py_func"):
            return self.attribute(slot, "py_func")
        return Held(value, slot)

    def _receiver(self, slot: int) -> Any:
        """A method's `self`. If that is where it was found, its fields are not read twice."""
        parent, getter, _ = self.recipe.reads[slot - 1]
        owner = self.values[parent]
        if parent and self.recipe.reads[parent - 1][2] is type(owner):
            is_own = self.read(
                parent, ("owns", slot), lambda found: getter(found).__self__ is found
            )
            if is_own:
                return Held(owner, parent)
        return self.attribute(slot, "__self__")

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
        self.word(lambda values: id(values[slot]), buffer)  # far cheaper than asking for its data

        def length(axis: int) -> Any:
            def getter(values: list[Any]) -> int:
                return values[slot].shape[axis]

            if axis < free_axes:
                return self.word(getter, Scalar(int, True))
            if isinstance(state, FixedState):
                return self.observe(getter)
            # A loop over the few columns of a user's table would stop its rows vectorising.
            fixes = writable or (array.ndim > 1 and builder().handler)
            if fixes and array.shape[axis] <= scalars.UNROLLED:
                self._fixed_lengths.add(array.shape[axis])
            elif fixes:
                self.observe(lambda values: getter(values) <= scalars.UNROLLED)
            return self.length(getter)

        return arrays.contiguous(buffer, tuple(map(length, range(array.ndim))))

    def _state(self, slot: int) -> State:
        """A state's arrays are the only memory of the caller's that a program may write."""
        state = self.values[slot]
        self._has_fixed_state |= isinstance(state, FixedState)
        leaves = self.record(slot, State.leaves, checked=False)
        lifted = (
            self._array(self.record(leaves, operator.itemgetter(i), False), state, free_axes)
            for i, free_axes in enumerate(state.free_axes())
        )
        return state.map(lambda _: next(lifted))
