"""The functions of `scipy.special` that compile. They go by name, since it is slow to import."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

SCIPY_SPECIAL: dict[str, Callable[..., Any]] = {}
