import datetime
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcasper._table.schema import Schema

DAYS = pd.date_range("2023-11-20", periods=200)
MOMENTS = pd.date_range("2024-03-20", periods=200, freq="187min")


def frame(cells):
    return pd.DataFrame({"when": cells})


def read(fitted, given=None, kind="date"):
    schema = Schema.fit(frame(fitted))
    assert schema.time_kinds == {0: kind} and not schema.categories
    return schema.read(frame(fitted if given is None else given)).numbers[:, 0]


def seconds(dates):
    return (pd.DatetimeIndex(dates) - pd.Timestamp(0)).total_seconds()


@pytest.mark.parametrize(
    ("dates", "spelling"),
    [
        *[
            (DAYS, spelling)
            for spelling in [
                *(
                    "%Y-%m-%d",
                    "%Y/%m/%d",
                    "%d/%m/%Y",
                    "%m/%d/%Y",
                    "%d.%m.%Y",
                    "%d-%m-%y",
                ),
                *(
                    "%m/%d/%y",
                    "%y-%m-%d",
                    "%b %d, %Y",
                    "%d %B %Y",
                    "%d-%b-%y",
                    "%d%b%Y",
                ),
                *("%A, %B %dth, %Y", "%Y%m%d", "%Y年%m月%d日"),
            ]
        ],
        *[
            (MOMENTS, spelling)
            for spelling in [
                *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y%m%dT%H%M%S"),
                *(
                    "%Y-%m-%d %H:%M EST",
                    "%a %b %d %H:%M:%S CEST %Y",
                    "%d/%b/%Y:%H:%M:%S",
                ),
                *("%d.%m.%Y %H.%M", "%Y%m%d_%H%M%S", "%H:%M %d %b %Y"),
                *("%Y-%m-%d %H:%M:%S +0000 UTC", "%Y-%m-%d %H:%M Europe/Paris"),
                *("%m/%d/%Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%d.%m.%Y, %H:%M"),
            ]
        ],
        *[
            (pd.date_range("2020", periods=30, freq="MS"), spelling)
            for spelling in ("%Y-%m", "%m/%Y", "%B %Y", "%b-%y")
        ],
    ],
)
def test_spelt_and_typed_dates_stand_in_for_each_other(dates, spelling):
    spelt = dates.strftime(spelling)
    for given in (spelt, dates):
        assert_array_equal(read(spelt, given), seconds(dates))
    if re.match("%[dmy].%[dm].%[dYy]", spelling):  # typed dates show no order
        with pytest.raises(ValueError, match="'when'.*cannot be told apart"):
            read(dates, spelt)
    else:
        assert_array_equal(read(dates, spelt), seconds(dates))


def test_dates_of_every_type():
    quarters = pd.period_range("2020", periods=9, freq="Q")
    for column in (quarters, quarters.astype(str), quarters.to_timestamp().date):
        assert_array_equal(read(column), seconds(quarters.to_timestamp()))
    array = DAYS.to_numpy("M8[D]")[:, None]
    assert_array_equal(Schema.fit(array).read(array).numbers[:, 0], seconds(DAYS))
    assert_array_equal(read(DAYS, [20240131]), seconds(["2024-01-31"]))


def test_gaps_are_missing():
    assert_array_equal(np.isnan(read(DAYS, ["2024-02-29", "?", None])), [0, 1, 1])
    assert np.isnan(read(DAYS, [np.nan])).all()


def test_the_order_of_day_and_month_is_kept():
    for spelling, expected in [("%d/%m/%Y", "2024-02-01"), ("%m/%d/%Y", "2024-01-02")]:
        assert read(DAYS.strftime(spelling), ["1/2/2024"]) == seconds([expected])


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (["01/02/2024", "03/04/2024"], None, "cannot be told apart.*dayfirst"),
        (DAYS, ["01/02/2024"], "cannot be told apart"),
        (
            ["13/02/2024", "14/02/2024", "02/15/2024"],
            None,
            "'02/15/2024' is in another",
        ),
        (DAYS.strftime("%d/%m/%Y"), DAYS.strftime("%m/%d/%Y"), "is in another"),
        (DAYS, ["2023-02-29"], "should hold dates"),
        (DAYS, ["2024-02-28 10:00:61"], "should hold dates"),
        (DAYS, [1.5, 2.5], "should hold dates"),
        (DAYS, DAYS - DAYS[0], "should hold dates"),
    ],
)
def test_dates_are_not_guessed(fitted, given, message):
    with pytest.raises(ValueError, match=f"'when'.*{message}"):
        read(fitted, given)


def test_zones_are_converted_to_that_of_fit():
    local = MOMENTS.tz_localize("UTC").tz_convert("Europe/Berlin")  # summer time starts
    wall = local.tz_localize(None)
    tokyo = local.tz_convert("Asia/Tokyo")
    for given in (local, wall, tokyo, tokyo.astype(str), tokyo.astype(object)):
        assert_array_equal(read(local, given), seconds(wall))
    for given in (local, local.astype(str)):
        assert_array_equal(read(local.astype(str), given), seconds(wall))
    fixed = local.tz_convert(datetime.timezone(datetime.timedelta(hours=9)))
    for fitted in (tokyo.astype(str), fixed):
        assert_array_equal(read(fitted, local), read(tokyo))
    assert read(local, ["9999-12-31T23:00Z"]) > 2e11


def test_times_of_day():
    for cells in (
        ["00:30", "13:05:30", None],
        ["12:30 AM", "1:05:30 p.m.", ""],
        [datetime.time(0, 30), datetime.time(13, 5, 30), None],
    ):
        assert_array_equal(read(cells, kind="time"), [1800, 47130, np.nan])


def test_durations():
    expected = [5400, 93600.5, -3600]
    typed = pd.to_timedelta(expected, unit="s")
    for cells in (
        typed,
        typed.astype(str),
        typed.astype(object),
        [str(datetime.timedelta(seconds=value)) for value in expected],
        ["1:30:00", "26:00:00.5", "-1:00:00"],
        ["1h 30m", "1d 2h 0.5s", "-1 hour"],
        ["PT1H30M", "P1DT2H0.5S", "-PT1H"],
    ):
        assert_allclose(read(cells, kind="duration"), expected)
        assert_allclose(read(typed, cells, kind="duration"), expected)


def test_dates_are_read_however_many_rows_a_word_fills():
    X = frame([*DAYS.strftime("%d/%m/%Y"), *["never"] * 300])
    schema = Schema.fit(X)
    assert_array_equal(schema.read(X).numbers[:200, 0], seconds(DAYS))
    assert schema.categories[0].levels == ("never", "(other)")


def test_a_month_is_no_minute():
    assert_array_equal(
        read(["P1M", "PT1M", "P1Y"], kind="duration"), [2629800, 60, 31557600]
    )


def test_summer_time_that_begins_after_fit_stays_on_the_wall_clock():
    local = pd.date_range("2024-01-01", periods=600, freq="5h", tz="Europe/Paris")
    spelt = [time.isoformat() for time in local]
    assert_array_equal(read(spelt[:400], spelt), seconds(local.tz_localize(None)))
