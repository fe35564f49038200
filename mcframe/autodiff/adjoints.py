"""The adjoints of scalars, from where they are used to where they are made.

`rules.chained` tests each product for NaN, which doubles the cost of a regression's loop. But if
a sum is finite, so is every factor of every term, and if it isn't, either it is unused and all its
adjoints are zero, or there is no gradient to get right. So what flows from one sum through plain
arithmetic goes untested until it leaves the loop or meets something else. The same holds
of what flows from one addition or product, but only within a turn.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from mcframe.autodiff.rules import without_nan


class Adjoint(NamedTuple):
    value: Any
    untested_from: Any = None  # the store of a sum, or an operation
    is_exact: bool = False  # no slope but 1 or -1 has met it since it was tested

    def tested(self) -> Any:
        is_safe = self.untested_from is None or self.is_exact
        return self.value if is_safe else without_nan(self.value)

    def for_all_turns(self) -> Adjoint:
        """Fit to be added to those of other turns, which one turn's NaN must not spoil."""
        is_from_sum = self.untested_from is not None and self.untested_from.name == "store"
        return self if is_from_sum else Adjoint(self.tested())

    def plus(self, other: Adjoint) -> Adjoint:
        if self.untested_from is other.untested_from:
            return Adjoint(self.value + other.value, self.untested_from)
        return Adjoint(self.tested() + other.tested())
