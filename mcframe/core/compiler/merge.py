"""One value from several, where branches join or a loop comes round again."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from mcframe.core.compiler import arrays, ir, scalars
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.complexes import Complex, is_complex
from mcframe.core.compiler.ir import Buffer, Unsupported
from mcframe.core.compiler.scalars import is_number
from mcframe.core.compiler.values import Closure, Dict, Held, List, Maybe, Partial, is_constant

UNBOUND: Any = object()
Link = tuple[Buffer, Buffer]


class Slot:
    """Where each path leaves its value. This base serves a value that all paths share."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def fits(self, value: Any) -> bool:
        return _identical(value, self.value)

    def assign(self, value: Any) -> None:
        pass

    def clear(self) -> None:
        """Make the slot safe to copy, on a path that has no value for it."""

    def read(self) -> Any:
        return self.value

    def copies(self, value: Any) -> Iterator[Link]:
        """Each array's buffer in the slot, with the one in the value that it is copied from."""
        return iter(())


class NumberSlot(Slot):
    def __init__(self, values: Sequence[Any]) -> None:
        self.buffer = Buffer(arrays.common_dtype(*values), 1)

    def fits(self, value: Any) -> bool:
        dtype = self.buffer.dtype
        return is_number(value) and scalars.widest(scalars.dtype_of(value), dtype) is dtype

    def assign(self, value: Any) -> None:
        scalars.store(self.buffer, 0, value)

    def clear(self) -> None:
        self.assign(0)

    def read(self) -> Any:
        return scalars.load(self.buffer)


class ArraySlot(Slot):
    """Holds a copy."""

    def __init__(self, values: Sequence[Array], escapes: bool) -> None:
        if len({value.ndim for value in values}) > 1:
            raise Unsupported("a variable holds arrays with different numbers of axes")
        if len({value.dtype is bool for value in values}) > 1:
            raise Unsupported("a variable holds a mask or an array of numbers")
        self.lengths = [
            _slot(axis, escapes and not scalars.is_invariant(axis[0]), False)
            for axis in zip(*(value.shape for value in values), strict=True)
        ]
        self.fixed = all(type(n) is Slot and scalars.is_invariant(n.value) for n in self.lengths)
        dtype = arrays.common_dtype(*values)
        self.buffer = Buffer(dtype)
        if self.fixed:
            self.buffer = arrays.new_buffer(dtype, math.prod(n.value for n in self.lengths))

    def fits(self, value: Any) -> bool:
        dtype = self.buffer.dtype
        return (
            isinstance(value, Array)
            and value.ndim == len(self.lengths)
            and (value.dtype is dtype or (value.dtype, dtype) == (int, float))
            and all(slot.fits(n) for slot, n in zip(self.lengths, value.shape, strict=True))
        )

    def assign(self, value: Array) -> None:
        for slot, length in zip(self.lengths, value.shape, strict=True):
            slot.assign(length)
        if not self.fixed:
            ir.emit("allocate", self.buffer, value.size)
        copy = arrays.contiguous(self.buffer, value.shape)
        for index in arrays.indices(value.shape):
            copy.put(index, value.at(*index))

    def clear(self) -> None:
        for slot in self.lengths:
            slot.clear()

    def read(self) -> Any:
        return arrays.contiguous(self.buffer, tuple(slot.read() for slot in self.lengths))

    def copies(self, value: Array) -> Iterator[Link]:
        yield self.buffer, value.buffer


class PartsSlot(Slot):
    """For complex values, and for tuples, lists and dicts of one form."""

    def __init__(self, values: Sequence[Any], changing: bool, escapes: bool) -> None:
        self.model = values[0]
        columns = zip(*map(_parts, values), strict=True)
        self.slots = [_slot(column, changing, escapes) for column in columns]

    def _pairs(self, value: Any) -> Iterator[tuple[Slot, Any]]:
        return zip(self.slots, _parts(value), strict=True)

    def fits(self, value: Any) -> bool:
        same_form = _form(value) == _form(self.model)
        return same_form and all(slot.fits(part) for slot, part in self._pairs(value))

    def assign(self, value: Any) -> None:
        _freeze(value)
        for slot, part in self._pairs(value):
            slot.assign(part)

    def clear(self) -> None:
        for slot in self.slots:
            slot.clear()

    def read(self) -> Any:
        return _assembled(self.model, [slot.read() for slot in self.slots])

    def copies(self, value: Any) -> Iterator[Link]:
        for slot, part in self._pairs(value):
            yield from slot.copies(part)


class MaybeSlot(Slot):
    def __init__(self, values: Sequence[Any]) -> None:
        present = [_present(value) for value in values if value is not UNBOUND]
        self.assigned = NumberSlot([True])
        self.slot = _slot(present, changing=True, escapes=True)

    def fits(self, value: Any) -> bool:
        return value is UNBOUND or self.slot.fits(_present(value))

    def assign(self, value: Any) -> None:
        if value is UNBOUND:
            self.clear()
        else:
            self.assigned.assign(value.assigned if isinstance(value, Maybe) else True)
            self.slot.assign(_present(value))

    def clear(self) -> None:
        self.assigned.clear()
        self.slot.clear()

    def read(self) -> Any:
        return Maybe(self.assigned.read(), self.slot.read())

    def copies(self, value: Any) -> Iterator[Link]:
        return iter(()) if value is UNBOUND else self.slot.copies(_present(value))


def slot_for(values: Sequence[Any], changing: bool = False) -> Slot:
    """A slot that each of the values fits. `changing` numbers get memory even if they are equal."""
    slot = _slot(values, changing, escapes=False)
    for first, second in [link for value in values for link in _links(slot, value)]:
        arrays.link(first, second)
    return slot


def serves(slot: Slot, value: Any, older_than: int) -> bool:
    """Whether the value fits, and brings no new aliases among the slot and older buffers."""
    return slot.fits(value) and all(b in a.aliases for a, b in _links(slot, value, older_than))


def with_other_arrays(value: Any) -> Any:
    """A value that a slot can't share with this one, if it is an array or a tuple that has any."""
    if isinstance(value, tuple):
        parts = [with_other_arrays(part) for part in value]
        return value if all(map(operator.is_, parts, value)) else _assembled(value, parts)
    return attrs.evolve(value) if isinstance(value, Array) else value


def is_kept(slot: Slot, value: Any) -> bool:
    """Whether any array of the slot's is still in its place in the value, or a view of it is."""
    return slot.fits(value) and any(copy is source for copy, source in slot.copies(value))


def _links(slot: Slot, value: Any, older_than: float = math.inf) -> Iterator[Link]:
    """The pairs of buffers that Python may share, once the slot has been given this value."""
    copies = list(slot.copies(value))
    for copy, source in copies:
        shared = source.aliases | {source}
        yield from ((copy, other) for other in shared if other.serial < older_than)
        yield from ((copy, other) for other, its in copies if its in shared and other is not copy)


def _slot(values: Sequence[Any], changing: bool, escapes: bool) -> Slot:
    """A value that `escapes` from the branch or loop that made it must be kept in memory."""
    first = values[0]
    same = all(_identical(value, first) for value in values)
    if all(map(is_number, values)):
        return Slot(first) if same and not changing else NumberSlot(values)
    if any(value is UNBOUND or isinstance(value, Maybe) for value in values):
        plain = same and (first is UNBOUND or not changing)
        return Slot(first) if plain else MaybeSlot(values)
    has_numbers = isinstance(first, tuple) and changing
    if same and (_is_timeless(first) or not (escapes or has_numbers)):
        return Slot(first)
    if _form(first) and all(_form(value) == _form(first) for value in values):
        return PartsSlot(values, changing, escapes)
    if all(isinstance(value, Array) for value in values):
        return ArraySlot(values, escapes)
    kinds = sorted(set(map(ir.kind_name, values)))
    what = f"is {' or '.join(kinds)}" if len(kinds) > 1 else f"is {kinds[0]} that differs"
    raise Unsupported(f"a value {what}, depending on a branch or a loop")


def chosen(position: Any, options: Sequence[Any]) -> Any:
    """`options[position]`, for a position that is in range but is not known before the run."""
    slot = slot_for(options)
    for i, option in enumerate(options):
        with ir.when(scalars.equal(position, i)):
            slot.assign(option)
    return slot.read()


def reassign(slot: Slot, value: Any) -> None:
    """Assign a value that may refer to the slot itself, as in `a, b = b, a`."""
    before = slot.read()
    own = {copy for copy, _ in slot.copies(before)}
    if any(source in own for _, source in slot.copies(value)):
        spare = _slot([before, value], changing=False, escapes=False)
        spare.assign(value)
        value = spare.read()
    slot.assign(value)


def _form(value: Any) -> Any:
    """What two containers must share to be merged part by part; None for other values."""
    if isinstance(value, dict):
        return dict, *value
    if is_complex(value):
        return Complex
    if isinstance(value, tuple) or (isinstance(value, List) and value.buffer is None):
        return type(value), len(_parts(value))
    return None


def _parts(value: Any) -> Sequence[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if is_complex(value):
        return value.real, value.imag
    return value.items if isinstance(value, List) else value


def _assembled(model: Any, parts: list[Any]) -> Any:
    if isinstance(model, dict):
        return dict(zip(model, parts, strict=True))
    if is_complex(model):
        return Complex(*parts)
    return List.frozen(parts) if isinstance(model, List) else tuple.__new__(type(model), parts)


def _freeze(value: Any) -> None:
    """Refuse changes to a list or a dict from now on, since its copy would miss them."""
    if isinstance(value, List):
        value.birthplace = None
    elif isinstance(value, Dict):
        value.region = object()


def _is_timeless(value: Any) -> bool:
    """Whether a value holds nothing that is computed during the run."""
    if isinstance(value, Partial):
        return all(map(_is_timeless, (value.function, *value.args, *value.kwargs.values())))
    if isinstance(value, Closure):
        return all(map(_is_timeless, (*value.defaults, *value.keyword_defaults.values())))
    if isinstance(value, Held):
        return all(map(_is_timeless, value.changes.values()))
    return is_constant(value)


def _identical(a: Any, b: Any) -> bool:
    return a is b or (
        type(a) is type(b) and isinstance(a, int | float | str) and repr(a) == repr(b)
    )


def _present(value: Any) -> Any:
    return value.value if isinstance(value, Maybe) else value
