"""Arithmetic on pandas Series, for as long as pandas would have no labels to align."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import arrays
from mcframe.core.compiler.arrays import Array
from mcframe.core.compiler.inputs import package_of
from mcframe.core.compiler.ir import Unsupported, builder, kind_name
from mcframe.core.compiler.table import implementation_of
from mcframe.core.compiler.values import is_pandas

_MEND = "; use its .to_numpy()"
_SKIPPING_NAN = {"sum": np.nansum, "mean": np.nanmean}
_DISPATCHING = ("numpy", "scipy")
_CONVERTING = (np.asarray, np.array, np.dot, np.where, np.interp, np.shape)  # which drop the labels


@attrs.frozen(eq=False)
class Series:
    values: Array
    labels: int | None  # the slot of the object that has the same index; None for 0, 1, 2...

    def as_array(self) -> Array:
        return self.values

    def __bool__(self) -> bool:
        raise Unsupported("a Series has no truth value")


def is_labelled(value: Any) -> bool:
    return isinstance(value, Series) or is_pandas(value)


def _as_series(value: Any) -> Series:
    if isinstance(value, Series):
        return value
    inputs, values = builder().inputs, value.as_array()
    if values.ndim != 1:
        raise Unsupported(f"arithmetic on {kind_name(value)} is not compiled{_MEND}")
    if inputs.read(value.slot, "is numbered", _is_numbered):
        return Series(values, None)
    parent = inputs.recipe.reads[value.slot - 1][0]
    is_column = hasattr(type(inputs.values[parent]), "iloc") and inputs.values[parent].ndim == 2
    return Series(values, parent if is_column else value.slot)


def _is_numbered(series: Any) -> bool:
    index = series.index
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


def mapped(function: Callable[..., Any], *args: Any) -> Series:
    """A function that works entry by entry, some of whose arguments are Series."""
    args = tuple(_as_series(arg) if is_labelled(arg) else arg for arg in args)
    indices = {(arg.labels, arg.values.shape) for arg in args if isinstance(arg, Series)}
    if len(indices) > 1:
        raise Unsupported(f"a Series may need aligning with another{_MEND}")
    ((labels, shape),) = indices
    result = function(*(arg.values if isinstance(arg, Series) else arg for arg in args))
    if not isinstance(result, Array) or result.ndim != 1:
        raise Unsupported(f"this use of a Series is not compiled{_MEND}")
    arrays.same_length(*shape, result.size)
    return Series(result, labels)


def is_dispatched(function: Any, *args: Any) -> bool:
    """Whether this call may leave its work to pandas."""
    if not any(map(is_labelled, args)) or any(function is f for f in _CONVERTING):
        return False
    is_ufunc = isinstance(getattr(function, "__self__", function), np.ufunc)
    return is_ufunc or function is abs or function is pow or package_of(function) in _DISPATCHING


def dispatched(call: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    name = getattr(function, "__name__", "")
    if not kwargs:
        is_ufunc = isinstance(function, np.ufunc) and not function.signature
        if (is_ufunc and len(args) == function.nin) or function is abs:
            return mapped(functools.partial(call, function), *args)
        if function in (np.sum, np.mean) and len(args) == 1:
            return attribute(args[0], name)()
    raise Unsupported(f"{name} of a Series is not compiled{_MEND}")


def attribute(owner: Any, name: str) -> Any:
    values = _as_series(owner).values
    if name in _SKIPPING_NAN:
        return functools.partial(_reduced, _SKIPPING_NAN[name], values)
    if name == "to_numpy":
        return functools.partial(implementation_of(np.asarray), values)
    if name != "values":
        raise Unsupported(f".{name} of a Series is not compiled{_MEND}")
    return values


def _reduced(function: Any, values: Array) -> Any:
    return implementation_of(function)(values)
