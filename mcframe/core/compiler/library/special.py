"""The functions of `scipy.special` that compile, and the counting functions of `math`.

SciPy's go by name, since it is slow to import.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import calls, ir
from mcframe.core.compiler.elementary import apply
from mcframe.core.compiler.elementary.arithmetic import define, maximum, minimum, polynomial
from mcframe.core.compiler.elementary.statistical import bell, digamma, scaled_erfc
from mcframe.core.compiler.library.pointwise import as_ufunc, binary, is_nan, unary
from mcframe.core.compiler.scalars import dtype_of, equal, not_equal, proved, select
from mcframe.core.compiler.table import implements


@define
def expit(x: Any) -> Any:
    return 1.0 / (1.0 + apply("exp", -x))


@define
def logit(p: Any) -> Any:
    # Near 1/2 the odds are near 1, and their logarithm would have few correct digits.
    small = apply("log", p / (1.0 - p))
    return select(p < 0.25, small, apply("log1p", (2.0 * p - 1.0) / (1.0 - p)))


@define
def softplus(x: Any) -> Any:
    return maximum(x, 0.0) + apply("log1p", apply("exp", -abs(x)))


@define
def ndtr(x: Any) -> Any:
    return 0.5 * apply("erfc", -x * math.sqrt(0.5))


@define
def log_ndtr(x: Any) -> Any:
    """One logarithm serves both sides. On the right, what rounding took from it is put back."""
    scaled = 0.5 * scaled_erfc(abs(x) * math.sqrt(0.5))
    tail = scaled * bell(x, 0.5)
    mass = 1.0 - tail
    rest = select(x > 0, (1.0 - mass) - tail, -0.5 * x * x)
    return apply("log", select(x > 0, mass, scaled)) + rest


@define
def ndtri(p: Any) -> Any:
    """Abramowitz and Stegun's (1964) 26.2.23, then two of Halley's steps on the log of the tail."""
    tail = minimum(p, 1.0 - p)
    log_tail = apply("log", tail)
    t = apply("sqrt", -2.0 * log_tail)
    top = polynomial(t, (2.515517, 0.802853, 0.010328))
    x = t - top / polynomial(t, (1.0, 1.432788, 0.189269, 0.001308))
    for _ in range(2):
        scaled = 0.5 * scaled_erfc(x * math.sqrt(0.5))
        mills = scaled * math.sqrt(2 * math.pi)
        step = (apply("log", scaled) - 0.5 * x * x - log_tail) * mills
        x += step / (1.0 + 0.5 * step * (1.0 / mills - x))
    x = select(equal(tail, 0), math.inf, x)
    s = (p - 0.5) * math.sqrt(2 * math.pi)  # near the middle those logarithms cancel, so a series
    central = s * polynomial(s * s, (1.0, 1 / 6, 7 / 120, 127 / 5040, 4369 / 362880))
    return select(abs(s) < 0.05, central, select(p < 0.5, -x, x))


def _times_log(name: str) -> Callable[[Any, Any], Any]:
    return lambda x, y: select(not_equal(x, 0) | is_nan(y), x * apply(name, y), 0.0)


def _beta(a: Any, b: Any) -> Any:
    def is_negative(x: Any) -> Any:  # the gamma function there
        return (x < 0) & (0.5 * x - apply("floor", 0.5 * x) > 0.5)

    size = apply("exp", apply("betaln", a, b))
    return select(is_negative(a) ^ is_negative(b) ^ is_negative(a + b), -size, size)


def _comb(n: Any, k: Any) -> Any:
    ways = apply("exp", -apply("betaln", n - k + 1, k + 1) - apply("log1p", n))
    whole = equal(apply("rint", n), n) & equal(apply("rint", k), k)
    return select((k >= 0) & (k <= n), select(whole, apply("rint", ways), ways), 0.0)


def _digamma(value: Any) -> Any:
    x = apply("copy", value)  # so that a constant 0 divides as the machine does
    is_pole = (x < 0) & equal(apply("rint", x), x)
    usual = select(equal(x, 0), -1.0 / x, digamma(x))  # the sign of a zero counts
    return select(is_pole, math.nan, select(x < math.inf, usual, x))


def _exprel(x: Any) -> Any:
    ratio = apply("expm1", x) / select(x < math.inf, x, 1.0)
    return select(abs(x) < 1e-8, 1.0 + 0.5 * x, ratio)


_FACTORIALS = np.array([float(math.factorial(n)) for n in range(171)])  # all that are floats


def _factorial(n: Any) -> Any:
    return calls.constant(_FACTORIALS)[n]


def _counted(function: Callable[..., Any], most: int, *counts: Any) -> Any:
    """One of Python's exact counts as a float, where that is sure to be in range."""
    if float in map(dtype_of, counts):
        raise TypeError("an integer is needed")
    if not proved(operator.le, counts[0], most):
        raise ir.Unsupported(f"this compiles for data up to {most}; use math.lgamma")
    for count in counts:
        ir.guard(count >= 0, ValueError, "a count is negative")
    return function(*counts)


implements(math.factorial)(functools.partial(_counted, _factorial, len(_FACTORIALS) - 1))
implements(math.comb)(functools.partial(_counted, _comb, 1000))

_OF_ONE = {
    **{name: unary(name) for name in ("expit", "logit", "softplus", "ndtr", "log_ndtr")},
    **{name: unary(name) for name in ("erf", "erfc", "expm1", "log1p", "exp2", "cbrt")},
    "ndtri": unary("ndtri"),
    "digamma": _digamma,
    "gamma": unary("tgamma"),
    "gammaln": unary("lgamma"),
    "loggamma": lambda x: select(x < 0, math.nan, apply("lgamma", x)),
    "factorial": lambda n: select(n < 0, 0.0, apply("tgamma", n + 1)),
    "exprel": _exprel,
    "log_expit": lambda x: -apply("softplus", -x),
}
_OF_TWO = {"betaln": binary("betaln"), "xlogy": _times_log("log"), "xlog1py": _times_log("log1p")}
_OF_TWO |= {"beta": _beta, "comb": _comb}

SCIPY_SPECIAL: dict[str, Callable[..., Any]] = {
    name: as_ufunc(function, inputs)
    for inputs, table in ((1, _OF_ONE), (2, _OF_TWO))
    for name, function in table.items()
}
