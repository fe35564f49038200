"""Complex numbers and arrays, staged as their two real parts.

No later stage meets one, so they vectorise and have derivatives as real code does. The functions
of them are in `library/complex_functions.py`; any other refuses them, as it would a string.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import arrays, scalars
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.table import ARRAY_METHODS

IMPLEMENTATIONS: dict[int, Callable[..., Any]] = {}  # by the id of the function
_OPERATORS = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide},
    **{"**": np.power, "@": np.matmul, "==": np.equal, "!=": np.not_equal},
}


@attrs.frozen(eq=False)
class Complex:
    """Two floats, or two arrays of floats that share memory only with views of this one."""

    real: Any
    imag: Any

    __iter__ = None  # or Python would try one index after another

    @property
    def shape(self) -> arrays.Shape:
        return arrays.shape_of(self.real)

    def row(self, i: Any) -> Complex:
        return Complex(self.real.row(i), self.imag.row(i))

    def __bool__(self) -> bool:
        raise Unsupported("the truth of a complex number is not compiled")

    def __getitem__(self, key: Any) -> Complex:
        return Complex(self.real[key], self.imag[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        value = as_complex(value)
        self.real[key], self.imag[key] = value.real, value.imag


def is_complex(value: Any) -> bool:
    """A literal stays Python's own `complex`, which has the same two attributes."""
    return isinstance(value, Complex | complex)


def as_complex(value: Any) -> Complex:
    """From a number, an array or nested sequences. Only a `Complex` is not copied."""
    if is_complex(value):
        return value if isinstance(value, Complex) else Complex(value.real, value.imag)
    if holds_complex(value):
        rows = [as_complex(row) for row in _members(value)]
        return Complex(*map(arrays.as_array, ([z.real for z in rows], [z.imag for z in rows])))
    real = arrays.elementwise(lambda x: scalars.cast(x, float), value)
    return Complex(real, arrays.elementwise(lambda _: 0.0, real))


def holds_complex(value: Any) -> bool:
    return is_complex(value) or any(map(holds_complex, _members(value)))


def _members(value: Any) -> Any:
    """Of a tuple or a staged list; there are none for any other value."""
    members = getattr(value, "items", None) if hasattr(type(value), "as_array") else value
    return members if isinstance(members, tuple | list) else ()


def is_complex_type(value: Any) -> bool:
    cls = value.type if isinstance(value, np.dtype) else value
    return cls is complex or cls is np.complex128


def implementation_for(function: Any, *args: Any) -> Any:
    """What stages the function, if these arguments make its work complex."""
    found = IMPLEMENTATIONS.get(id(function))
    return found if found and any(holds_complex(a) or is_complex_type(a) for a in args) else None


def binary(symbol: str, a: Any, b: Any) -> Any:
    if symbol not in _OPERATORS:
        raise Unsupported(f"{symbol} on complex numbers is not compiled")
    return IMPLEMENTATIONS[id(_OPERATORS[symbol])](a, b)


def attribute(owner: Any, name: str) -> Any:
    z = as_complex(owner)
    plain = {"real": z.real, "imag": z.imag, "dtype": np.dtype(complex)}
    plain |= {"shape": z.shape, "ndim": len(z.shape)}
    if name in plain:
        return plain[name]
    if name == "size":
        return math.prod(z.shape)
    if name == "T":
        return Complex(z.real.T, z.imag.T) if z.shape else z
    if name in ("reshape", "flatten", "transpose"):  # which differ from NumPy's functions
        return functools.partial(_on_both_parts, ARRAY_METHODS[name], z)
    if found := implementation_for(np.array if name == "astype" else vars(np).get(name), z):
        return functools.partial(found, z)
    raise Unsupported(f".{name} of a complex value is not compiled")


def _on_both_parts(method: Callable[..., Any], z: Complex, *args: Any) -> Complex:
    return Complex(method(z.real, *args), method(z.imag, *args))


def joined(real: Any, imag: Any) -> Any:
    """The interpreter's value for these parts."""
    return np.stack([real, imag], axis=-1).view(complex)[..., 0][()]
