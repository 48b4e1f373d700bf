"""Containers and dtypes that hold the same values give the same model."""

import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcasper import CasperClassifier, CasperRegressor
from skcasper._table.schema import Schema

ROWS = np.arange(60)


def numbers(X):
    table = Schema.fit(X).read(X).numbers
    return table.toarray() if hasattr(table, "toarray") else table


@pytest.mark.parametrize("dtype", ["int64[pyarrow]", "Int64", "UInt64", object])
def test_integers_of_19_digits(dtype):
    X = pd.DataFrame({"id": 10**18 + 7919 * ROWS})
    assert_array_equal(numbers(X.astype(dtype)), X.to_numpy(float))


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_arrow])
def test_decimals_are_exact(convert):
    cells = [decimal.Decimal(1000 + i) / 4 for i in range(60)]
    X = convert(pa.table({"shop": pa.array(cells, pa.decimal128(38, 9))}))
    assert_array_equal(numbers(X)[:, 0], (1000 + ROWS) / 4)


def test_a_record_batch_is_a_table():
    batch = pa.record_batch({"x": ROWS / 2, "day": pd.date_range("2024", periods=60)})
    model = CasperRegressor(max_hidden=0).fit(batch, ROWS)
    assert_array_equal(model.predict(batch), model.predict(pa.table(batch)))


def test_a_lazy_frame_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match="collect"):
        CasperRegressor().fit(pl.LazyFrame({"x": ROWS}), ROWS)


def test_sparse_dummies_beside_sparse_numbers():
    X = pd.get_dummies(pd.DataFrame({"town": list("abc") * 20}), sparse=True)
    X["count"] = pd.arrays.SparseArray(ROWS % 4 / 2, fill_value=0)
    assert_array_equal(numbers(X), X.sparse.to_dense().to_numpy(float))


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.DataFrame, pa.table]
    + [
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: pd.DataFrame(X).astype(str),
    ],
)
@pytest.mark.parametrize("last", [True, None])
def test_booleans_are_numbers(convert, last):
    X = convert({"member": [True, False, last], "x": [0.5, 1, 2]})
    assert_array_equal(numbers(X), np.array([[1, 0.5], [0, 1], [last, 2]], float))


def test_a_boolean_can_be_constrained():
    X = pd.DataFrame({"smoker": ROWS % 3 == 0})
    rising, falling = (
        CasperRegressor(monotonic_cst={"smoker": sign}).fit(X, X["smoker"])
        for sign in (1, -1)
    )
    assert rising.score(X, X["smoker"]) > 0.95
    assert_allclose(np.ptp(falling.predict(X)), 0, atol=1e-6)


@pytest.mark.parametrize("dtype", [None, object])
@pytest.mark.parametrize("zone", ["Europe/Paris", "dateutil/Europe/Paris"])
def test_the_two_hours_of_a_clock_change(zone, dtype):
    utc = pd.Series(pd.date_range("2024-10-26 23:30", periods=4, freq="h", tz="UTC"))
    schema = Schema.fit(utc.to_frame("t"))
    local = utc.dt.tz_convert(zone)
    if dtype:
        local = pd.Series([time.to_pydatetime() for time in local], dtype=object)
    assert_array_equal(np.diff(schema.read(local.to_frame("t")).numbers[:, 0]), 3600)


def test_a_zone_of_dateutil_is_known_by_name():
    X = pd.DataFrame({"t": pd.date_range("2024", periods=3, tz="dateutil/Asia/Tokyo")})
    assert Schema.fit(X).describe() == {"t": "date (Asia/Tokyo)"}


def test_one_long_note_does_not_widen_every_cell_of_a_list():
    rows = [[float(i % 7), "ok"] for i in range(2000)]
    rows[5][1] = "word " * 1900
    tracemalloc.start()
    Schema.fit(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2000 * len(rows[5][1])


@pytest.mark.parametrize("method", ["predict", "predict_contributions", "partial_fit"])
def test_errors_name_the_estimator(X, c, method):
    model = CasperClassifier(max_hidden=0).fit(X, c)
    with pytest.raises(ValueError, match="but CasperClassifier is expecting 3"):
        getattr(model, method)(X[:, :2], *[c] * (method == "partial_fit"))
