"""The adjoints of scalars, from where they are used to where they are made.

`rules.chained` tests each product for NaN, which doubles the cost of a regression's loop. But if
a sum is finite, so is every factor of every term, and if it isn't, either it is unused and all its
adjoints are zero, or there is no gradient to get right. So what flows from one sum through plain
arithmetic goes untested until it leaves the loop or meets something else.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from mcframe.autodiff.rules import without_nan


class Adjoint(NamedTuple):
    value: Any
    untested_from: Any = None  # the sum

    def tested(self) -> Any:
        return self.value if self.untested_from is None else without_nan(self.value)

    def plus(self, other: Adjoint) -> Adjoint:
        if self.untested_from is other.untested_from:
            return Adjoint(self.value + other.value, self.untested_from)
        return Adjoint(self.tested() + other.tested())
