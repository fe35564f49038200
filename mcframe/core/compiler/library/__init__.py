"""Staged implementations of the functions that users call. Importing a module registers it."""

from mcframe.core.compiler.library import (  # noqa: F401
    accumulating,
    arranging,
    builtin,
    complex_functions,
    composites,
    creation,
    curves,
    foreign,
    integrating,
    iterating,
    linear_algebra,
    objects,
    pairs,
    pointwise,
    products,
    reductions,
    special,
    views,
    windows,
)
