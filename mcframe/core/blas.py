"""Keeps NumPy's BLAS to one thread. Its threads fight ours, and their number changes last bits."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_NAMES = ("scipy_openblas_{}_num_threads64_", "openblas_{}_num_threads")  # in wheels; elsewhere
_lock = threading.Lock()


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """It does nothing where the BLAS is not an OpenBLAS that can be reached."""
    get_threads, set_threads = _controls()
    with _lock:
        before = get_threads()
        set_threads(1)
        try:
            yield
        finally:
            set_threads(before)


@functools.cache
def _controls() -> tuple[Any, Any]:
    for name in _NAMES:
        with contextlib.suppress(AttributeError, OSError):
            library = ctypes.CDLL(np.linalg._umath_linalg.__file__)
            return library[name.format("get")], library[name.format("set")]
    return lambda: 1, lambda count: None
