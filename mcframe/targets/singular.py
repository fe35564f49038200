"""Lets a chain go on where a factorisation fails."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from mcframe.core.compiler import name_of
from mcframe.core.staging import compiles_as


@attrs.frozen
class NanIfSingular:
    """A method that gives NaN for LinAlgError in the interpreter, as it does when compiled."""

    method: Callable[[Any], Any]
    is_pair: bool = False

    def __call__(self, x: Any) -> Any:
        return _guarded(self.method, x, self.is_pair)

    def __getattr__(self, name: str) -> Any:
        if name != "__qualname__":  # messages name the user's method
            raise AttributeError(name)
        return name_of(self.method)


def _guarded(method: Callable[[Any], Any], x: Any, is_pair: bool) -> Any:
    try:
        return method(x)
    except ValueError as error:  # SciPy refuses a matrix with NaN before it tries to factorise it
        if not isinstance(error, np.linalg.LinAlgError) and "infs or NaNs" not in str(error):
            raise
        return (math.nan, math.nan) if is_pair else math.nan


@compiles_as(_guarded)
def _compiled(method: Callable[[Any], Any], x: Any, is_pair: bool) -> Any:
    return method(x)
