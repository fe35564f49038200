"""Checks of the arguments that many calls share."""

from __future__ import annotations

import math
import numbers
import secrets
from typing import Any

import numpy as np


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """An int, from an int or from a whole float such as 1e6."""
    if type(value) is int and least <= value < 2**63:  # a Model asks this for each shape, often
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not (least <= value < 2**63 and value % 1 == 0):  # type: ignore[operator]
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)  # type: ignore[call-overload]


def finite_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value!r}.")
    return float(value)


def positive_number(name: str, value: Any) -> float:
    if finite_number(name, value) <= 0:
        raise ValueError(f"{name} must be positive, not {value!r}.")
    return float(value)


def interval_level(level: Any) -> float:
    if not 0 < finite_number("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def finite_array(name: str, values: Any) -> np.ndarray:
    """A new float array, from numbers held in any way."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "fiubO":
            raise TypeError
        array = np.array(array, float, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be numbers, in rows of one length, not {values!r}.") from None
    bad = ~np.isfinite(array) | np.ma.getmask(values)
    if bad.any():
        index = np.argwhere(bad)[0].tolist()
        found = f"{name}{index or ''} is {np.ma.asarray(values)[tuple(index)]}"
        raise ValueError(f"{name} must be finite, but {found}.")
    return array


def chosen_seed(seed: Any) -> int:
    """The seed given, or a fresh one that the result records."""
    if seed is None:
        return secrets.randbits(63)
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or seed < 0:
        raise ValueError(
            f"seed must be an integer, 0 or more, or None, not {seed!r}. "
            "From a NumPy Generator, pass seed=rng.integers(2**63)."
        )
    return int(seed)


def instance_of(name: str, value: Any, cls: type) -> None:
    if isinstance(value, type) and issubclass(value, cls):
        raise TypeError(f"{name} must be an instance, not a class. Write {value.__name__}(...).")
    if not isinstance(value, cls):
        raise TypeError(f"{name} must be an instance of a subclass of {cls.__name__}: {value!r}.")
