"""Staged implementations of the functions that users call. Importing a module registers it."""

from mcframe.core.compiler.library import (  # noqa: F401
    builtin,
    creation,
    foreign,
    linear_algebra,
    pointwise,
    reductions,
)
