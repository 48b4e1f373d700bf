"""What differs on Windows, simulated."""

import datetime
import io
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from skcasper import CasperRegressor
from skcasper._table import dates


def test_zoned_dates_before_1970(monkeypatch):
    class Strict(datetime.datetime):
        @classmethod
        def fromtimestamp(cls, time, tz=None):
            raise OSError(22, "Invalid argument")

    module = SimpleNamespace(**vars(datetime) | {"datetime": Strict})
    monkeypatch.setattr(dates, "datetime", module)
    utc = np.array(["1950-01-01", "1950-07-01"], "M8[s]").astype(float)
    assert_array_equal(dates.Times.at(utc, "Europe/London").offsets, [0, 3600])


def test_verbose_output_in_a_narrow_encoding(monkeypatch, X, y):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252"))
    frame = pd.DataFrame(X, columns=["größe", "面積", "c"])
    CasperRegressor(max_hidden=0, verbose=1).fit(frame, y)
    sys.stdout.flush()
    assert "größe: number" in written.getvalue().decode("cp1252")
