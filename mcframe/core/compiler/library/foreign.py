"""Library functions that have no staged implementation."""

from __future__ import annotations

from typing import Any

from mcframe.core.compiler import calls
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.table import implements


@implements(calls.call)
def _foreign_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    raise Unsupported(f"{getattr(function, '__qualname__', function)} is not compiled")
