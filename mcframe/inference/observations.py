"""A series of observations, from whatever holds it."""

from __future__ import annotations

import datetime
import numbers
from typing import Any, NamedTuple

import numpy as np

_DAY = 86_400.0
_SECONDS_IN = {
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
    "day": _DAY,
    "week": 7 * _DAY,
    "month": 365.25 * _DAY / 12,
    "year": 365.25 * _DAY,
}
_SHORT_UNITS = dict(zip(("s", "min", "h", "D", "W", "M", "Y"), _SECONDS_IN, strict=True))
_SECOND = np.timedelta64(1, "s")


class Observations(NamedTuple):
    t: np.ndarray  # (time,), increasing
    x: np.ndarray  # (time, dim), with NaN where a value is missing


def observations(t: Any, x: Any, *, time_unit: Any = None) -> Observations:
    """Times and values as new float arrays. With `t=None` the times are the index of `x`.

    Dates become the time since the first of them. They and durations are counted in `time_unit`:
    a word from "second" to "year" (365.25 days), or a duration.
    """
    if t is None:
        if not hasattr(x, "iloc"):
            raise TypeError("t may be None only if x is a pandas Series or frame, indexed by time.")
        t = x.index
    times, values = _times(t, time_unit), _floats("x", x)
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"x must have a number or a row of numbers for each time, not the shape {values.shape}."
        )
    if len(times) != len(values):
        hint = " Transpose x." if values.shape[1:] == times.shape else ""
        raise ValueError(
            f"t has {len(times)} times but x has {len(values)} rows. Give one row for each time."
            + hint
        )
    values = values.reshape(len(times), -1)
    if (infinite := np.isinf(values).any(axis=1)).any():
        raise ValueError(
            f"x is infinite in row {infinite.argmax()}. Mark a missing observation with NaN."
        )
    _check_order(times, t)
    return Observations(times, values)


def _check_order(times: np.ndarray, given: Any) -> None:
    if not (known := np.isfinite(times)).all():
        raise ValueError(f"t is missing or infinite in row {known.argmin()}. Leave that row out.")
    if (forward := np.diff(times) > 0).all():
        return
    row = forward.argmin() + 1
    before, now = np.asarray(given).ravel()[row - 1 : row + 1]
    if times[row] == times[row - 1]:
        raise ValueError(
            f"t repeats in row {row}: {now} is the time of row {row - 1} too. "
            "Keep one row for each time."
        )
    raise ValueError(f"t goes back in row {row}, from {before} to {now}. Sort the rows by time.")


def _times(t: Any, unit: Any) -> np.ndarray:
    if hasattr(getattr(t, "dtype", None), "tz"):  # pandas' dates in a time zone, as UTC
        t = t.to_numpy("datetime64[ns]")
    given = np.asarray(t)
    if given.shape[1:] == (1,):
        given = given[:, 0]
    if given.ndim != 1 or not given.size:
        raise ValueError(
            f"t must be a sequence of times, one for each row of x, not of the shape {given.shape}."
            " For even gaps, pass t=gap * np.arange(len(x))."
        )
    if given.dtype.kind in "OUS" and not any(isinstance(v, numbers.Number) for v in given[:1]):
        given = np.array([_date_or_duration(value, row) for row, value in enumerate(given)])
    if given.dtype.kind not in "Mm":
        if unit is not None:
            raise ValueError(
                "time_unit is for dates and durations, but t holds numbers. "
                "If the dates are a column of x, pass that column as t. Otherwise leave time_unit "
                "out, and give t in the time unit of the SDE."
            )
        return _floats("t", t).ravel()
    if unit is None:
        raise ValueError(
            "t holds dates or durations, so say what one unit of the SDE's time is: "
            "time_unit='day', 'year', or a timedelta."
        )
    if given.dtype.kind == "M":
        given = given.astype(np.promote_types(given.dtype, "datetime64[s]"))
        given = given - given[np.isnat(given).argmin()]
    return given / _SECOND / _seconds_in(unit)


def _date_or_duration(value: Any, row: int) -> Any:
    if _is_gap(value):
        raise ValueError(f"t is missing in row {row}. Leave that row out.")
    value = getattr(value, "start_time", value)  # a pandas Period
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    try:
        if not isinstance(value, str) or "-" in value[1:]:  # NumPy would read "7" as a year
            return np.datetime64(value)
    except ValueError:
        pass
    raise TypeError(f"t must hold numbers or dates such as 2020-01-31, but row {row} is {value!r}.")


def _seconds_in(unit: Any) -> float:
    if isinstance(unit, datetime.timedelta | np.timedelta64):
        if (seconds := float(np.timedelta64(unit).astype("timedelta64[ns]") / _SECOND)) > 0:
            return seconds
    elif isinstance(unit, str):
        word = _SHORT_UNITS.get(unit, unit.lower().removesuffix("s"))
        if word in _SECONDS_IN:
            return _SECONDS_IN[word]
    raise ValueError(
        f"time_unit must be one of {', '.join(_SECONDS_IN)}, or a positive timedelta, not {unit!r}."
    )


def _floats(name: str, values: Any) -> np.ndarray:
    """A new array, with NaN for None, NA and masked entries."""
    try:
        array = np.asarray(values)
    except ValueError:  # ragged, perhaps only because a whole row is written as one None
        array = _with_full_rows(name, values)
    if array.dtype.kind in "fiub":
        array = np.array(array, float, order="C")
    else:
        entries = [_number(name, value, index) for index, value in np.ndenumerate(array)]
        array = np.array(entries, float).reshape(array.shape)
    if np.ma.isMaskedArray(values):
        array[np.ma.getmaskarray(values)] = np.nan
    return array


def _with_full_rows(name: str, rows: Any) -> np.ndarray:
    shape = next(np.shape(row) for row in rows if not _is_gap(row))
    for index, row in enumerate(rows):
        if not _is_gap(row) and np.shape(row) != shape:
            raise ValueError(
                f"Row {index} of {name} has {np.size(row)} values, unlike the rows before it. "
                "Mark a missing value with NaN."
            )
    return np.array([np.full(shape, None) if _is_gap(row) else row for row in rows], object)


def _number(name: str, value: Any, index: tuple[int, ...]) -> float:
    if _is_gap(value):
        return np.nan
    try:
        if not isinstance(value, np.datetime64 | np.timedelta64 | np.complexfloating):
            return float(value)
    except (TypeError, ValueError):
        pass
    where = f"row {index[0]} has" if index else "it is"
    raise TypeError(
        f"{name} must hold numbers, but {where} {str(value)!r}. Mark a missing value with NaN."
    )


def _is_gap(value: Any) -> bool:
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")
