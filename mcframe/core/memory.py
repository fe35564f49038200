"""Room for a run's output."""

from __future__ import annotations

import math
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

SLAB_BYTES = 2**25


def require_memory(size: int, what: str, mend: str) -> None:
    """Refuse at once an output of `size` bytes that would not fit."""
    if not fits(size):
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and {free() / 1e9:,.1f} GB is free. {mend}"
        )


def fits(size: int) -> bool:
    return size < 2**27 or size <= free()


def free() -> int:
    import psutil

    return psutil.virtual_memory().available


def slabs(array: np.ndarray, axis: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
    """An array in slices along an axis, so that one on disk is never in memory all at once."""
    length, size = array.shape[axis], array.nbytes
    if is_mapped(array):  # a few columns bring the pages of whole rows with them
        size = max(size, math.prod(array.shape[: axis + 1]) * array.strides[axis])
    width = max(SLAB_BYTES * length // max(size, 1), 1)
    for first in range(0, length, width):
        part = slice(first, min(first + width, length))
        yield part, array[(slice(None),) * axis + (part,)]
        release(array)


def release(array: np.ndarray) -> None:
    """Forget the pages of a read-only array on disk. They are read again when they are needed."""
    if is_mapped(array) and hasattr(mmap, "MADV_DONTNEED"):
        _owner(array).madvise(mmap.MADV_DONTNEED)


def is_mapped(array: np.ndarray) -> bool:
    return not array.flags.writeable and isinstance(_owner(array), mmap.mmap)


def _owner(array: Any) -> Any:
    while isinstance(array, np.ndarray):
        array = array.base
    return array
