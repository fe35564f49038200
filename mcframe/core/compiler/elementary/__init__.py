"""exp, log and their relatives, written without branches or tables so that loops vectorise.

Each definition is staged once, on scalars, and its arithmetic is kept exactly as written. An
operation that has no definition here is a call of the C library's function of that name.

All but `logaddexp` are within 2 ulp everywhere. Each reduces its argument to a short interval, as
in Cody and Waite (1980), "Software Manual for the Elementary Functions", and evaluates a
polynomial there. The coefficients, lowest degree first, are those of `mpmath.chebyfit` at 80
digits, for the function and the interval that are named above them.
"""

from mcframe.core.compiler.elementary import (  # noqa: F401
    exponential,
    inverse,
    logarithm,
    remainder,
    statistical,
    trigonometry,
)
from mcframe.core.compiler.elementary.arithmetic import DEFINITIONS, apply, bits, from_bits

__all__ = ["DEFINITIONS", "apply", "bits", "from_bits"]
