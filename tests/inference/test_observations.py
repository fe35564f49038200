import datetime

import numpy as np
import pandas as pd
import pytest

from mcframe.inference.observations import observations

DAYS = ["2020-02-28", "2020-03-01", "2020-03-04"]


@pytest.mark.parametrize(
    "x",
    [
        [1, None, 3],
        (1.0, np.nan, 3.0),
        np.ma.array([1, 2, 3], mask=[False, True, False]),
        np.array([[1], [np.nan], [3]], np.float32),
        pd.Series([1, pd.NA, 3], dtype="Int64"),
        pd.DataFrame({"a": [1, pd.NA, 3]}),
    ],
)
def test_values_held_in_any_way_are_floats_with_nan_for_gaps(x):
    t, clean = observations(range(3), x)
    assert t.dtype == clean.dtype == float
    np.testing.assert_array_equal(t, [0, 1, 2])
    np.testing.assert_array_equal(clean, [[1], [np.nan], [3]])


def test_one_none_stands_for_a_whole_row():
    x = observations([0, 1, 2], [None, (1, 2), (None, 4)]).x
    np.testing.assert_array_equal(x, [[np.nan, np.nan], [1, 2], [np.nan, 4]])


@pytest.mark.parametrize(
    "t",
    [
        DAYS,
        np.array(DAYS, "datetime64[D]"),
        [datetime.date.fromisoformat(day) for day in DAYS],
        pd.to_datetime(DAYS),
        pd.Series(pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")),
        list(pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")),
        pd.PeriodIndex(DAYS, freq="D"),
        pd.to_timedelta([0, 2, 5], "D"),
        [datetime.timedelta(days) for days in (0, 2, 5)],
    ],
)
def test_dates_are_counted_in_the_time_unit(t):
    for unit, days in [("day", 1), ("Y", 365.25), ("weeks", 7), (pd.Timedelta(hours=12), 0.5)]:
        times = observations(t, [1, 2, 3], time_unit=unit).t
        np.testing.assert_allclose(times * days, [0, 2, 5])


def test_the_index_gives_the_times_and_a_change_of_clocks_is_respected():
    noons = pd.to_datetime(["2021-03-27 12:00", "2021-03-28 12:00"]).tz_localize("Europe/Paris")
    for t in (None, list(noons)):
        assert observations(t, pd.Series([1, 2], noons), time_unit="hour").t.tolist() == [0, 23]


@pytest.mark.parametrize(
    ("t", "x", "unit", "message"),
    [
        ([0, 1, 2], [1, 2], None, "3 times but x has 2 rows"),
        ([0, 1, 2], np.ones((2, 3)), None, "Transpose"),
        ([0, 1, 1], [1, 2, 3], None, "repeats in row 2"),
        ([0, 2, 1], [1, 2, 3], None, "goes back in row 2, from 2 to 1"),
        ([0, None, 1], [1, 2, 3], None, "missing or infinite in row 1"),
        (pd.to_datetime([None, *DAYS[1:]]), [1, 2, 3], "day", "missing or infinite in row 0"),
        ([0, 1, 2], [1, np.inf, 3], None, "infinite in row 1"),
        ([0, 1, 2], [1, 2, "."], None, r"row 2 has '\.'"),
        ([0, 1, 2], [(1, 2), (1, 2), (1,)], None, "Row 2 of x has 1 values"),
        (0.1, [1, 2, 3], None, "even gaps"),
        (None, [1, 2, 3], None, "only if x is a pandas"),
        (DAYS, [1, 2, 3], None, "time_unit='day'"),
        (DAYS, [1, 2, 3], "fortnight", "time_unit must be one of"),
        (["1", "2", "3"], [1, 2, 3], "day", "numbers or dates"),
        ([0, 1, 2], [1, 2, 3], "day", "t holds numbers"),
    ],
)
def test_bad_input_is_named(t, x, unit, message):
    with pytest.raises((TypeError, ValueError), match=message):
        observations(t, x, time_unit=unit)
