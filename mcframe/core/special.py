"""What log densities need and NumPy lacks, in forms that both run as they are and compile."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, calls, implements
from mcframe.core.compiler.library.pointwise import as_ufunc, binary, unary
from mcframe.core.compiler.library.special import SCIPY_SPECIAL
from mcframe.core.compiler.table import F, implementation_of


def log_gamma(x: Any) -> Any:
    """Compiled, it is right only for x >= 0, and so is `log_beta`."""
    from scipy.special import gammaln

    return gammaln(x)


def log_beta(a: Any, b: Any) -> Any:
    from scipy.special import betaln

    return betaln(a, b)


def log_normal_cdf(x: Any) -> Any:
    from scipy.special import log_ndtr

    return log_ndtr(x)


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor, or NaN if there is none."""
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise
        return np.full(matrix.shape, np.nan)


implements(log_gamma)(as_ufunc(unary("log_gamma"), 1))
implements(log_beta)(as_ufunc(binary("log_beta"), 2))
implements(log_normal_cdf)(SCIPY_SPECIAL["log_ndtr"])
implements(cholesky)(implementation_of(np.linalg.cholesky))


def on_arrays(formula: F) -> F:
    """Let a formula take numbers held in any way, and meet inf and NaN without a warning."""

    @functools.wraps(formula)
    def function(*args: Any, **kwargs: Any) -> Any:
        return _applied(formula, args, kwargs)

    # Reached through a module, a function is a constant, and its closure is not read.
    implements(function)(lambda *args, **kwargs: _staged_applied(formula, args, kwargs))
    return function  # type: ignore[return-value]


def _applied(formula: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    named = {name: np.asarray(value, float) for name, value in kwargs.items()}
    with np.errstate(all="ignore"):
        return np.asarray(formula(*(np.asarray(value, float) for value in args), **named))[()]


@implements(_applied)
def _staged_applied(formula: Any, args: Any, kwargs: Any) -> Any:
    named = {name: arrays.as_operand(value) for name, value in kwargs.items()}
    return calls.call(formula, *map(arrays.as_operand, args), **named)
