import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skcasper._encoding.calendar import fit_calendar
from skcasper._table.frames import as_table_like
from skcasper._table.schema import Schema


def calendar_of(dates):
    X = as_table_like(pd.DataFrame({"when": dates}))
    schema = Schema.fit(X, np.ones(len(dates)), "from_dtype")
    table = schema.read(X)
    return fit_calendar(table.numbers, [0], np.arange(len(dates))), table


def test_the_cycles_are_those_of_the_calendar():
    dates = pd.date_range("1967-02-27", periods=900, freq="61h").insert(5, pd.NaT)
    calendar, table = calendar_of(dates)
    expected = [
        dates.hour,
        dates.day_of_week,
        dates.day - 1,
        dates.days_in_month - dates.day,
        dates.month - 1,
        31 * (dates.month - 1) + dates.day - 1,
    ]
    assert_array_equal(calendar(table.numbers), np.transpose(expected))


@pytest.mark.parametrize(
    ("step", "n_steps", "cycles"),
    [
        ("1h", 72, ("hour",)),
        ("1D", 300, ("weekday", "day", "days left in month")),
        ("7D", 5, ()),
    ],
)
def test_a_cycle_must_vary_and_come_round(step, n_steps, cycles):
    assert (
        calendar_of(pd.date_range("2024-01-01", periods=n_steps, freq=step))[0].cycles
        == cycles
    )


@pytest.mark.parametrize("placeholder", ["1970-01-01 01:00", "2200-12-31"])
def test_a_placeholder_changes_no_cycle(placeholder):
    dates = pd.date_range("2024-01-01", periods=300)
    with_placeholders = dates.append(pd.DatetimeIndex([placeholder] * 20))
    assert calendar_of(with_placeholders)[0].cycles == calendar_of(dates)[0].cycles
