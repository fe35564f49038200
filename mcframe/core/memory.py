"""Room for a run's output."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy._core.multiarray import _set_madvise_hugepage


def require_memory(size: int, what: str, mend: str) -> None:
    """Refuse at once an output of `size` bytes that would not fit."""
    if size < 2**27:
        return
    import psutil

    if size > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {mend}"
        )


def new_output(shape: tuple[int, ...], dtype: Any = float) -> np.ndarray:
    """`np.empty` without huge pages, whose first use in a virtual machine can outlast the run."""
    before = _set_madvise_hugepage(False)
    try:
        return np.empty(shape, dtype)
    finally:
        _set_madvise_hugepage(before)
