"""Exact derivatives of users' functions, in compiled code and in plain Python alike.

A function is staged into the compiler's scalar language, and its statements are transformed. So
whatever the compiler writes as loops, such as `@` or a Cholesky factor, needs no rule of its own.
"""

from mcframe.autodiff import staged  # noqa: F401 - gives the functions their compiled forms
from mcframe.autodiff.functions import directional, is_differentiable, jacobian, value_and_gradient

__all__ = ["directional", "is_differentiable", "jacobian", "value_and_gradient"]
