"""Keeps NumPy's BLAS to one thread. Its threads fight ours, and their number changes last bits."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock = threading.RLock()  # the limit is the whole process's


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
