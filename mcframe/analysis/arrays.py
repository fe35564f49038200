"""Reading users' arrays: their type, their layout and their bad values."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike


def real_array(values: ArrayLike, name: str) -> np.ndarray:
    """A non-empty array of booleans, integers or floats, copied only if it has to be."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be numbers, with none missing and in rows of one length: {error}"
        ) from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be real numbers, not {array.dtype}.")
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"{name} must be an array of draws, but has shape {array.shape}.")
    return array


def require(good: np.ndarray, array: np.ndarray, name: str, mend: str) -> None:
    """Name the first element of `array` that isn't `good`."""
    if not good.all():
        index = [int(i) for i in np.unravel_index(np.argmin(good), good.shape)]
        count = good.size - np.count_nonzero(good)
        raise ValueError(
            f"{name}{index} is {array[tuple(index)]} ({count:,} of {good.size:,} are bad). {mend}"
        )


def finite_array(values: ArrayLike) -> np.ndarray:
    array = real_array(values, "values")
    require(np.isfinite(array), array, "values", "Every value must be finite: mend its source.")
    return array


def as_chains(values: ArrayLike) -> np.ndarray:
    """Values shaped (chain, draw, ...), from whichever layout they plainly have."""
    array = finite_array(values)
    if array.ndim == 1 or hasattr(values, "columns"):  # a data frame has a row for each draw
        return array[np.newaxis]
    if array.ndim == 2 and array.shape[0] > array.shape[1]:
        rows, columns = array.shape
        raise ValueError(
            f"An array of shape {array.shape} would be read as {rows:,} chains of {columns:,} "
            f"draws. For one chain of {columns:,} quantities pass values[None]; for a chain in "
            f"each column, values.T; for {rows:,} chains, values[..., None]."
        )
    return array


def components(array: np.ndarray, leading: int) -> Iterator[np.ndarray]:
    """Each component, in C order, as contiguous floats over the `leading` axes."""
    for index in np.ndindex(array.shape[leading:]):
        yield np.ascontiguousarray(array[(..., *index)], dtype=float)
