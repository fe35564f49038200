"""Functions that work entry by entry: `math`, and NumPy's ufuncs."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from mcframe.core.compiler import scalars
from mcframe.core.compiler.arrays import elementwise
from mcframe.core.compiler.elementary import apply
from mcframe.core.compiler.table import implements


def pointwise(*functions: Any) -> Any:
    """Register a function of scalars, for arrays too."""

    def register(on_scalars: Any) -> Any:
        implements(*functions)(functools.partial(elementwise, on_scalars))
        return on_scalars

    return register


for _name in ("sqrt", "exp", "log", "log1p", "expm1", "sin", "cos", "tan", "tanh", "copysign"):
    pointwise(getattr(math, _name), getattr(np, _name))(functools.partial(apply, _name))

pointwise(abs, np.abs)(scalars.absolute)
pointwise(np.where)(scalars.select)
pointwise(math.isnan, np.isnan)(lambda x: scalars.not_equal(x, x))
pointwise(math.isfinite, np.isfinite)(lambda x: scalars.less(abs(x), math.inf))


@pointwise(np.maximum)
def maximum(a: Any, b: Any) -> Any:
    return scalars.select(scalars.not_equal(b, b), b, scalars.larger(a, b))


@pointwise(np.minimum)
def minimum(a: Any, b: Any) -> Any:
    return scalars.select(scalars.not_equal(b, b), b, scalars.smaller(a, b))


pointwise(np.logaddexp)(functools.partial(apply, "logaddexp"))
