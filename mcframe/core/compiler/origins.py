"""How a matrix was made, so that a product with it can be had without it.

`np.diag(v) @ x` is `v * x`, and `(v[:, None] * a) @ x` is `v * (a @ x)`. The matrix is staged
all the same, and is dropped later if nothing else reads it. Its zeros are never multiplied, so
an infinite entry of `x` spreads no NaN.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from mcframe.core.compiler.ir import builder


class Origin(NamedTuple):
    kind: str  # "copy", "product" (entry by entry) or "diagonal"
    parts: tuple[Any, ...]  # numbers and arrays
    made: Any
    moment: Any


def _moment(values: tuple[Any, ...]) -> Any:
    """Equal at two places if the code between them has changed none of the arrays."""
    buffers = [value.buffer for value in values if hasattr(value, "buffer")]
    program = builder()
    return program.region, [(buffer.version, buffer in program.stale) for buffer in buffers]


def noted(made: Any, kind: str, *parts: Any) -> Any:
    """A new array, which remembers its origin if it is a matrix of floats."""
    if made.ndim == 2 and made.dtype is float:
        made.buffer.origin = Origin(kind, parts, made, _moment((made, *parts)))
    return made


def origin_of(matrix: Any) -> tuple[str, tuple[Any, ...]]:
    """The kind and the parts, if they still hold what they did; and else no kind."""
    origin = matrix.buffer.origin
    if origin and origin.moment == _moment((origin.made, *origin.parts)):
        turned = tuple(getattr(part, "T", part) for part in origin.parts)
        for whole, parts in (origin.made, origin.parts), (origin.made.T, turned):
            if (matrix.shape, matrix.strides, matrix.offset) == (whole.shape, whole.strides, 0):
                return origin.kind, parts
    return "", ()
