import io
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skcasper._table.frames import MAX_TEXT_LENGTH, as_table_like
from skcasper._table.schema import Schema

N = 200
ROWS = range(N)


@pytest.fixture
def orders():
    rng = np.random.default_rng(0)
    when = pd.date_range("2024-03-01", periods=N, freq="7h", tz="Europe/Paris")
    frame = pd.DataFrame(
        {
            "price": rng.integers(400, size=N) / 4,
            "town": rng.choice(["Ayr", "Bath", "Cork"], N),
            "when": when,
            "day": when.date,
            "wait": pd.to_timedelta(rng.integers(10**6, size=N), unit="s"),
            "mass": [f"{i % 17} kg" for i in ROWS],
            "job": [f"clerk, grade {i % 40}" for i in ROWS],
        }
    ).mask(rng.random((N, 7)) < 0.05)
    return frame.assign(count=rng.integers(9, size=N), paid=rng.random(N) < 0.5)


def assert_same(table, other):
    assert_array_equal(table.numbers, other.numbers)
    assert_array_equal(table.codes, other.codes)
    assert_array_equal(table.texts, other.texts)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_every_kind_of_frame_gives_the_same_table(orders):
    schema = Schema.fit(orders)
    expected = schema.read(orders)
    assert expected.numbers.shape == (N, 7) and expected.codes.shape == (N, 2)
    arrow, polars = pa.Table.from_pandas(orders), pl.from_pandas(orders)
    for other in [
        orders.convert_dtypes(),
        orders.astype(object),
        orders.to_numpy(),
        orders.astype({"town": pd.CategoricalDtype(["Cork", "Derry", "Ayr", "Bath"])}),
        pd.read_csv(io.StringIO(orders.to_csv(index=False))),
        arrow,
        arrow.set_column(1, "town", arrow["town"].dictionary_encode()),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        polars,
        polars.cast({"town": pl.Categorical, "price": pl.Decimal(9, 2)}),
    ]:
        assert_same(schema.read(other), expected)
        assert_same(Schema.fit(other).read(other), expected)
        parts = [part.numbers for part in schema.chunks(as_table_like(other), 95)]
        assert_array_equal(np.vstack(parts), expected.numbers)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([i % 9 if i % 7 else "?" for i in ROWS], "number (from text)"),
        ([f"{i},5 €" for i in ROWS], "number (from text, €, decimal comma)"),
        ([f"{i % 3:03}" for i in ROWS], "number (from text) and category of 3 levels"),
        ([i % 4 or ">20" for i in ROWS], "number (from text) and category of 4 levels"),
        (
            [i / 8 if i % 5 else "too low" for i in ROWS],
            "number (from text) and category of 1 frequent levels",
        ),
        (pd.Categorical([i % 3 for i in ROWS]), "category of 3 levels"),
        ([f"z{i % 50}" for i in ROWS], "category of 50 levels"),
        ([f"bus driver {i % 50}" for i in ROWS], "category of 50 levels and text"),
        ([f"{'ab'[i % 2]} street {i}" for i in ROWS], "text"),
        ([f"id-{i}" for i in ROWS], "IDs, not used"),
        ([uuid.uuid5(uuid.NAMESPACE_OID, str(i)) for i in ROWS], "IDs, not used"),
        ([f"{13 + i % 9}/01/2024" for i in ROWS], "date (d/m/y)"),
        ([f"{2005 + i % 12}-{6 + i % 12:02}" for i in ROWS], "category of 12 levels"),
        ([f"t{i % 7}-t{i % 11 + 7}" for i in ROWS], "category of 77 levels and text"),
        ([["a", "b"][: i % 3] for i in ROWS], "category of 2 levels and text"),
        (
            [*map("{} kg".format, range(199)), "?!"],
            "number (from text, kg) and a flag for other cells",
        ),
        ([None] * N, "empty"),
        ([4] * N, "constant number"),
    ],
)
def test_readings(cells, expected):
    assert Schema.fit(pd.DataFrame({"c": cells})).describe() == {"c": expected}


def test_order_and_weights_act_as_rows_do(orders):
    rng = np.random.default_rng(0)
    orders["code"] = [f"k{i}" for i in ROWS]
    weight = rng.integers(4, size=N)
    orders.loc[weight == 0, ["town", "mass"]] = "Zug"
    copies = Schema.fit(orders.loc[rng.permutation(orders.index.repeat(weight))])
    for scale in (1.0, 1e-3):
        weighted = Schema.fit(orders, weight=weight * scale)
        assert weighted.describe() == copies.describe()
        assert weighted.categories == copies.categories
        assert_array_equal(weighted.ranges, copies.ranges)
    assert copies.categories[0].levels == ("Ayr", "Bath", "Cork")


@pytest.mark.parametrize("idle", [np.nan, None, 3.0, "3 kg", "01/02/2024"])
def test_a_column_without_influence_accepts_anything(idle):
    X = pd.DataFrame({"x": [1.0, 2.0], "idle": idle})
    schema = Schema.fit(X)
    for late in ("note", pd.Timestamp(0), "03/04/2024", True, [[1], [2]]):
        assert schema.read(X.assign(idle=late)).numbers[:, 0].tolist() == [1, 2]


def test_extending_keeps_codes_and_indices():
    first = pd.DataFrame({"a": None, "b": ["x", "z"], "c": np.nan, "d": 1})
    late = pd.DataFrame(
        {"a": ["u", "v"], "b": ["Y", "Z"], "c": ["2024-01-01", "2024-01-02"], "d": 2}
    )
    schema = Schema.fit(pd.concat([first] * 3))
    extended, _ = schema.extended(pd.concat([late] * 3))
    assert [c.levels for c in extended.categories] == [("x", "z", "Y"), ("u", "v")]
    assert schema.categories[0].levels == ("x", "z")
    assert_array_equal(extended.number_columns, schema.number_columns)
    assert extended.time_kinds == {1: "date"}
    assert extended.read(late).codes.tolist() == [[3, 1], [2, 2]]
    with pytest.raises(ValueError, match="'d' should hold numbers"):
        extended.read(late.assign(d="note"))


@pytest.mark.parametrize(
    "labels", [[0, 1, 2], [7, 5, 3], [("a", 1), ("a", 2), ("b", 1)], list("abc")]
)
def test_columns_in_another_order_are_refused(labels):
    X = pd.DataFrame([[1.0, 2, "u"], [3.0, 4, "v"]], columns=pd.Index(labels))
    schema = Schema.fit(X)
    assert schema.read(X).numbers.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="same order"):
        schema.read(X.iloc[:, [1, 0, 2]])


def test_labels_must_differ():
    with pytest.raises(ValueError, match="unique column names"):
        Schema.fit(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_a_plain_array_is_not_copied():
    X = np.ones((3, 2), np.float32)
    assert Schema.fit(X).read(X).numbers is X


def test_sparse_columns_stay_sparse():
    dense = pd.DataFrame(
        {"a": [0, 2.0, np.nan], "b": ["1 m", "0 m", "3 m"], "c": [0, 0, 5], "d": 7.0}
    )
    X = dense.astype({"a": pd.SparseDtype(float, 0), "c": pd.SparseDtype(int, 0)})
    numbers = Schema.fit(X).read(X).numbers
    assert numbers.format == "csr" and numbers.nnz == 8
    assert_array_equal(numbers.toarray(), Schema.fit(dense).read(dense).numbers)
    gaps = dense.astype({"a": pd.SparseDtype(float, np.nan)})
    assert_same(Schema.fit(gaps).read(gaps), Schema.fit(dense).read(dense))


def test_stored_zeros_are_dropped_from_a_copy():
    X = sparse.csr_array(([0.0, 1.0], ([0, 1], [0, 1])))
    assert Schema.fit(X).read(X).numbers.nnz == 1 and X.nnz == 2


def test_long_text_is_refused(orders):
    long = orders.assign(job="x" * (MAX_TEXT_LENGTH + 1))
    for call in (Schema.fit, Schema.fit(orders).read):
        with pytest.raises(ValueError, match="'job' has a text of 10,001 characters"):
            call(long)


def test_without_categorical_features_every_column_is_a_number(orders):
    X = orders[["mass", "paid"]]
    assert Schema.fit(X, categorical=None).read(X).numbers.shape == (N, 2)
    with pytest.raises(ValueError, match="'town' should hold numbers"):
        Schema.fit(orders, categorical=None)
