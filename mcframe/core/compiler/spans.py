"""The least and the greatest value that an integer can have, as a function of the inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

Span = Callable[[list[Any]], tuple[int, int]]
_LEAST, _MOST = -(2**63), 2**63 - 1
_DEAREST = 100  # operations; spans are worked out again for new inputs


def combined(
    combine: Callable[[int, int], int], left: Span | None, right: Span | None
) -> Span | None:
    """Of an operation that takes its extremes at the corners."""
    if left is None or right is None:
        return None
    cost = 1 + getattr(left, "cost", 0) + getattr(right, "cost", 0)
    return _Corners(combine, left, right, cost) if cost <= _DEAREST else None


def below(count: Span | None) -> Span | None:
    """Of the integers in `range(count)`."""
    return None if count is None else _Below(count, 1 + getattr(count, "cost", 0))


@attrs.frozen
class _Corners:
    combine: Callable[[int, int], int]
    left: Span
    right: Span
    cost: int

    def __call__(self, values: list[Any]) -> tuple[int, int]:
        combine, (a, b), (c, d) = self.combine, self.left(values), self.right(values)
        corners = combine(a, c), combine(a, d), combine(b, c), combine(b, d)
        least, most = min(corners), max(corners)
        return (least, most) if least >= _LEAST and most <= _MOST else (_LEAST, _MOST)  # it wraps


@attrs.frozen
class _Below:
    count: Span
    cost: int

    def __call__(self, values: list[Any]) -> tuple[int, int]:
        return 0, max(self.count(values)[1] - 1, 0)
