"""What the writer and the reader agree on."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

VERSION, VERSION_ATTRIBUTE = 1, "mcframe_format"
OWN_GROUP, MANIFEST = "mcframe", "manifest"  # for what ArviZ has no group for
_TIME_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


def is_numeric(array: np.ndarray) -> bool:
    return array.dtype.kind in "fiub"


def stored_type(dtype: np.dtype) -> np.dtype:
    """netCDF has neither booleans nor half precision."""
    return np.dtype({"b1": "i1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:])).newbyteorder("<")


class Checksum:
    """The CRC-32 of the chains' own CRC-32s, so that they can all grow at once."""

    def __init__(self, chains: int) -> None:
        self._sums = [0] * chains

    def add(self, piece: np.ndarray) -> None:
        """The next part of each chain."""
        for chain, rows in enumerate(piece):
            self._sums[chain] = zlib.crc32(np.ascontiguousarray(rows).data, self._sums[chain])

    @property
    def value(self) -> int:
        return zlib.crc32(np.array(self._sums, "<u4").data)


def listed(array: np.ndarray) -> list[Any]:
    """Text, times or objects, for JSON. An object that is no number or string becomes text."""
    items = (array.astype(np.int64) if array.dtype.kind in "mM" else array).ravel().tolist()
    return [_plain(item) for item in items]


def _plain(item: Any) -> Any:
    item = item.item() if isinstance(item, np.number | np.bool_) else item
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return item if item is None or isinstance(item, int | float | str) else str(item)


def encoded(array: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    """Text, times or objects as netCDF holds them, with the attributes that xarray decodes."""
    if array.dtype.kind not in "mM":
        items = listed(array)
        if not all(isinstance(item, int | float) for item in items) or not items:
            return np.array(list(map(str, items)), object).reshape(array.shape), {}
        return np.array(items).reshape(array.shape) + 0, {}
    unit = np.datetime_data(array.dtype)[0]
    unit = unit if unit in _TIME_UNITS else "s"
    array = array.astype(f"{array.dtype.kind}8[{unit}]")
    if array.dtype.kind == "m":
        return array.astype(np.int64), {"units": _TIME_UNITS[unit], "dtype": str(array.dtype)}
    since = {"units": f"{_TIME_UNITS[unit]} since 1970-01-01", "calendar": "proleptic_gregorian"}
    return array.astype(np.int64), since
