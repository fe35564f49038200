"""One value from several, where branches join or a loop comes round again."""

from __future__ import annotations

import math
from typing import Any

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.ir import Buffer, Unsupported, builder
from mcframe.core.compiler.scalars import is_number
from mcframe.core.compiler.values import List, Maybe

UNBOUND: Any = object()


class Slot:
    """Where each path leaves its value. This base serves a value that all paths share."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def fits(self, value: Any) -> bool:
        return _identical(value, self.value)

    def assign(self, value: Any) -> None:
        pass

    def read(self) -> Any:
        return self.value


class NumberSlot(Slot):
    def __init__(self, values: list[Any]) -> None:
        self.buffer = Buffer(arrays.common_dtype(*values), 1)

    def fits(self, value: Any) -> bool:
        dtype = self.buffer.dtype
        return is_number(value) and scalars.widest(scalars.dtype_of(value), dtype) is dtype

    def assign(self, value: Any) -> None:
        scalars.store(self.buffer, 0, value)

    def read(self) -> Any:
        return scalars.load(self.buffer)


class ArraySlot(Slot):
    """Holds a copy. A zero, as in `total = 0.0` before `total += array`, stands for zeros."""

    def __init__(self, values: list[Array], changing: bool, escapes: bool) -> None:
        if len({value.ndim for value in values}) > 1:
            raise Unsupported("a variable holds arrays with different numbers of axes")
        self.lengths = [
            slot_for(list(axis), escapes and not scalars.is_invariant(axis[0]))
            for axis in zip(*(value.shape for value in values), strict=True)
        ]
        self.fixed = all(type(n) is Slot and scalars.is_invariant(n.value) for n in self.lengths)
        dtype = arrays.common_dtype(*values)
        self.buffer = Buffer(dtype)
        if self.fixed:
            self.buffer = arrays.new_buffer(dtype, math.prod(n.value for n in self.lengths))
        self.buffer.stale = any(value.buffer.stale for value in values) and not changing
        self.buffer.origins = frozenset().union(*({v.buffer} | v.buffer.origins for v in values))
        builder().copies.append(self.buffer)

    def fits(self, value: Any) -> bool:
        return (
            isinstance(value, Array)
            and value.ndim == len(self.lengths)
            and scalars.widest(value.dtype, self.buffer.dtype) is self.buffer.dtype
            and all(slot.fits(n) for slot, n in zip(self.lengths, value.shape, strict=True))
        )

    def assign(self, value: Any) -> None:
        if is_number(value):
            if not self.fixed:
                raise Unsupported("a variable holds a number or an array")
            value = arrays.broadcast_to(arrays.as_array(value), self.read().shape)
        for slot, length in zip(self.lengths, value.shape, strict=True):
            slot.assign(length)
        if not self.fixed:
            ir.emit("allocate", self.buffer, value.size)
        copy = arrays.contiguous(self.buffer, value.shape)
        for index in arrays.indices(value.shape):
            copy.put(index, value.at(*index))

    def read(self) -> Any:
        return arrays.contiguous(self.buffer, tuple(slot.read() for slot in self.lengths))


class TupleSlot(Slot):
    def __init__(self, values: list[Any], changing: bool, escapes: bool) -> None:
        self.cls = type(values[0])
        columns = zip(*map(_parts, values), strict=True)
        self.slots = [slot_for(list(column), changing, escapes) for column in columns]

    def fits(self, value: Any) -> bool:
        return (
            type(value) is self.cls
            and len(_parts(value)) == len(self.slots)
            and all(slot.fits(part) for slot, part in zip(self.slots, _parts(value), strict=True))
        )

    def assign(self, value: Any) -> None:
        for slot, part in zip(self.slots, _parts(value), strict=True):
            slot.assign(part)

    def read(self) -> Any:
        return _assembled(self.cls, [slot.read() for slot in self.slots])


class MaybeSlot(Slot):
    def __init__(self, values: list[Any]) -> None:
        present = [_present(value) for value in values if value is not UNBOUND]
        self.assigned = NumberSlot([True])
        self.slot = slot_for(present, changing=True, escapes=True)

    def fits(self, value: Any) -> bool:
        return value is UNBOUND or self.slot.fits(_present(value))

    def assign(self, value: Any) -> None:
        self.assigned.assign(value.assigned if isinstance(value, Maybe) else value is not UNBOUND)
        if value is not UNBOUND:
            self.slot.assign(_present(value))

    def read(self) -> Any:
        return Maybe(self.assigned.read(), self.slot.read())


def slot_for(values: list[Any], changing: bool = False, escapes: bool = False) -> Slot:
    """A slot that each of the values fits.

    Numbers that are `changing` get memory even if they are equal. So do arrays that `escape`
    from the branch or loop that made them.
    """
    first = values[0]
    same = all(_identical(value, first) for value in values)
    if all(map(is_number, values)):
        return Slot(first) if same and not changing else NumberSlot(values)
    if any(value is UNBOUND or isinstance(value, Maybe) for value in values):
        plain = same and (first is UNBOUND or not changing)
        return Slot(first) if plain else MaybeSlot(values)
    if same and not isinstance(first, tuple | Array if escapes else tuple if changing else ()):
        return Slot(first)
    parts = [_parts(value) for value in values]
    if all(p is not None and len(p) == len(parts[0]) for p in parts) and _one_type(values):
        return TupleSlot(values, changing, escapes)
    real = [value for value in values if not (is_number(value) and value == 0)]
    if real and all(isinstance(value, Array) for value in real):
        return ArraySlot(real, changing, escapes)
    kinds = " or ".join(sorted({_describe(value) for value in values}))
    raise Unsupported(f"a value is {kinds}, depending on a branch or a loop")


def assign_together(slots: dict[str, Slot], values: dict[str, Any], own: range) -> None:
    """Assign as `a, b = b, a` does. `own` holds the serial numbers of the slots' buffers."""
    copies = {name: _detached(value, own) for name, value in values.items()}
    for name, value in copies.items():
        if type(slots[name]) is not Slot:
            slots[name].assign(value)


def _detached(value: Any, own: range) -> Any:
    if isinstance(value, Array):
        return value.copy() if arrays.fresh(value).buffer.serial in own else value
    if isinstance(value, Maybe):
        return Maybe(value.assigned, _detached(value.value, own))
    parts = _parts(value)
    return value if parts is None else _assembled(type(value), [_detached(p, own) for p in parts])


def _assembled(cls: type, parts: list[Any]) -> Any:
    return List.frozen(parts) if cls is List else tuple(parts) if cls is tuple else cls(*parts)


def _identical(a: Any, b: Any) -> bool:
    return a is b or (
        type(a) is type(b) and isinstance(a, int | float | str) and repr(a) == repr(b)
    )


def _parts(value: Any) -> Any:
    if isinstance(value, List) and value.buffer is None:
        return value.items
    return value if isinstance(value, tuple) else None


def _present(value: Any) -> Any:
    return value.value if isinstance(value, Maybe) else value


def _one_type(values: list[Any]) -> bool:
    return len(set(map(type, values))) == 1


def _describe(value: Any) -> str:
    return "a number" if is_number(value) else "None" if value is None else type(value).__name__
