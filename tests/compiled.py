"""Runs a function through the compiler, so that tests can compare it with the interpreter."""

import numpy as np

from mcframe.core.compiler import Program
from mcframe.core.state import State


def _keep(out, function, args):
    out.value = function(*args)


def compiled(function, *args, like=None):
    """`function(*args)`, compiled. Raises CompileError where it can't be."""
    if like is None:
        with np.errstate(all="ignore"):
            like = function(*(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args))
    out = State(value=np.zeros_like(like))
    Program(_keep, out, function, args)()
    return out.value


def assert_same(function, *args):
    """Compiled, the function gives what Python gives."""
    with np.errstate(all="ignore"):
        expected = function(*(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args))
    np.testing.assert_allclose(compiled(function, *args, like=expected), expected, 1e-12, 1e-14)
