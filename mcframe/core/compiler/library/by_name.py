"""Staged functions that are found by name, since importing SciPy to find them takes too long."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from mcframe.core.compiler.library.special import SCIPY_SPECIAL
from mcframe.core.compiler.table import F

_implementations: dict[str, Callable[..., Any]] = {}


def implements_named(*names: str) -> Callable[[F], F]:
    """`implements`, for public names such as "scipy.special.logsumexp"."""

    def register(implementation: F) -> F:
        _implementations.update(dict.fromkeys(names, implementation))
        return implementation

    return register


def named_implementation(function: Any) -> Any:
    special = {f"scipy.special.{name}": staged for name, staged in SCIPY_SPECIAL.items()}
    for path, implementation in (special | _implementations).items():
        module, _, name = path.rpartition(".")
        if getattr(sys.modules.get(module), name, None) is function:
            return implementation
    return None
