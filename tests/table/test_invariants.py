"""What holds for any column, tried on generated spellings."""

import hashlib
import io
import pickle
import uuid
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal

from skcasper import CasperRegressor
from skcasper._table.schema import Schema

N = 240
BEFORE = ["", "$", "RM ", "approx. ", "No ", "≈", "size="]
AFTER = ["", " kg", " mi", "%", " per box", " x 40 x 25 cm", "/65", " (net)", " 円"]
STRAYS = ["n.d.", "5 furlongs", "12-14", "££", "1.2.3.4", "10²", "2024-01-31", "seven"]


def spelling(rng, marks):
    """Return a function that spells a quantity, in a way drawn at random."""
    before, after = rng.choice(BEFORE), rng.choice(AFTER)
    digits = rng.choice(["{:.0f}", "{:,.0f}", "{:.2f}", "{:,.1f}"][2 * bool(marks) :])
    return lambda value: f"{before}{digits.format(value).translate(marks)}{after}"


def quantities(seed):
    """Return cells in one or two spellings, perhaps with strays, and their values."""
    rng = default_rng(seed)
    values = rng.uniform(200, 90_000, N)
    marks = str.maketrans(",.", ".,") if rng.random() < 0.3 else {}
    first, second = spelling(rng, marks), spelling(rng, marks)
    cells = list(map(first, values))
    if seed % 3 == 1:
        cells[::4] = map(second, values[::4])
    if seed % 2:
        cells[1:4], values[1:4] = rng.choice(STRAYS, 3).tolist(), np.nan
    return cells, values


def frame(cells):
    return pd.DataFrame({"c": cells})


def fitted(cells, values):
    return Schema.fit(frame(cells), y=np.nan_to_num(values))


def rows_of(schema, X):
    """Return a text for each row that says all that the model gets from it."""
    table = schema.read(X)
    return [str([part[i].tolist() for part in table]) for i in range(table.n_rows)]


def alone(schema, cell):
    try:
        return rows_of(schema, frame([cell]))[0]
    except ValueError as error:
        assert "'c'" in str(error)
        return None


@pytest.mark.parametrize("seed", range(36))
def test_nothing_is_lost_in_silence(seed):
    cells, values = quantities(seed)
    schema = fitted(cells, values)
    numbers = schema.read(frame(cells)).numbers
    assert np.isclose(numbers, values[:, None], atol=0.5).any(axis=1).mean() > 0.95
    gap = alone(schema, None)
    assert alone(schema, "?") == alone(schema, "N/A") == gap
    assert gap not in rows_of(schema, frame(cells))
    assert gap not in [alone(schema, cell) for cell in STRAYS]


@pytest.mark.parametrize("seed", range(12))
def test_a_row_is_read_alone_as_in_any_batch(seed):
    cells, values = quantities(seed)
    schema = fitted(cells if seed % 4 else values / 100, values)
    others = [*quantities(seed + 99)[0][:8], "1,250", "1.250", "12.5", "1.2K", "500 g"]
    found = {cell: alone(schema, cell) for cell in [*cells[:8], *others, *STRAYS]}
    found = {cell: row for cell, row in found.items() if row}
    assert len(found) > 2
    assert rows_of(schema, frame(list(found))) == list(found.values())


@pytest.mark.parametrize("seed", range(6))
def test_one_file_is_read_alike_by_pandas_polars_and_arrow(seed):
    rng, (cells, values) = default_rng(seed), quantities(seed)
    times = pd.date_range("2024-02-01", periods=N, freq="13h", tz="Europe/Paris")
    zones = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%Y-%m-%dT%H:%M:%SZ"]
    X = pd.DataFrame(
        {
            "amount": cells,
            "time": times.strftime(zones[seed % 3]),
            "paid": rng.choice(["true", "false", ""], N),
            "town": rng.choice(["Ayr", "Bath", "NA"], N),
            "count": rng.choice(["1", "2", "30", "NA"], N),
        }
    )
    text = X.to_csv(index=False).encode()
    readers = pd.read_csv, pl.read_csv, pyarrow.csv.read_csv
    tables = [read(io.BytesIO(text)) for read in readers]
    schemas = [Schema.fit(table, y=np.nan_to_num(values)) for table in tables]
    expected = rows_of(schemas[0], tables[0])
    assert all(rows_of(s, table) == expected for s in schemas for table in tables)


@pytest.mark.parametrize("seed", range(4))
def test_declared_levels_stay_apart_and_in_their_order(seed):
    rng = default_rng(seed)
    pool = ["2.1", "2.10", "2.100", "07", "7", "4.2.10", "4.3.11", "3G", "1 kg", "low"]
    levels, rank = rng.permutation(pool).tolist(), rng.integers(10, size=N)
    plain = pd.Categorical.from_codes(rank, levels)
    for X, named in [(frame(plain), "from_dtype"), (frame(plain).astype(str), ["c"])]:
        codes = Schema.fit(X, categorical=named).read(X).codes[:, 0]
        assert len(set(codes)) == len(set(zip(codes, rank, strict=True))) == 10
    X = frame(plain.as_ordered())
    assert_array_equal(Schema.fit(X).read(X.astype(str)).numbers[:, 0], rank + 1)
    model = CasperRegressor(max_hidden=4, monotonic_cst={"c": 1}, random_state=0)
    predicted = model.fit(X, rank + 3.0 * (rank == 4)).predict(frame(levels))
    assert np.diff(predicted).min() > -1e-6 and np.ptp(predicted) > 6


def secrets(rng):
    """Return columns of IDs and notes, of which a few come twice."""
    names = np.array(list(map("".join, rng.choice(list("abcdefghijklmnop"), (N, 7)))))
    X = pd.DataFrame(
        {
            "number": [
                "{}-{}-{}".format(*own) for own in rng.integers(100, 9999, (N, 3))
            ],
            "key": [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(N)],
            "mail": [f"{name}@example.org" for name in names],
            "note": [f"Called {name} about her bill" for name in names[::-1]],
            "seldom": [f"Ask {n}" if i % 9 == 0 else "ok" for i, n in enumerate(names)],
            "mass": [f"{i} kg" if i % 20 else f"see {n}" for i, n in enumerate(names)],
        }
    )
    X.iloc[-20:, :4] = X.iloc[:20, :4].to_numpy()
    hidden = X[20:-20].to_numpy().ravel()
    return X, [cell for cell in hidden if cell != "ok" and not cell.endswith("kg")]


@pytest.mark.parametrize(
    "history", ["weights", "copies", "category", "warm start", "stream", "passes"]
)
def test_no_identifier_or_free_text_is_stored(history):
    rng = default_rng(len(history))
    X, hidden = secrets(rng)
    X["age"] = y = rng.integers(18, 80, N)
    model = CasperRegressor(
        max_hidden=2, training_length=2, n_networks=1, warm_start=True, random_state=0
    )
    if history == "weights":
        model.fit(X, y, rng.integers(1, 9, N))
    elif history == "copies":
        model.fit(pd.concat([X, X]), np.r_[y, y])
    elif history == "category":
        model.fit(X.astype(dict.fromkeys(["number", "mail", "note"], "category")), y)
    elif history == "warm start":
        model.fit(X[:120], y[:120]).fit(X[120:], y[120:])
    else:
        for rows in (
            np.split(np.arange(N), [25, 100]) if history == "stream" else [X.index] * 3
        ):
            model.partial_fit(X.iloc[rows], y[rows])
    stored = pickle.dumps(model)
    assert len(stored) < 500_000
    for cell in map(str.encode, hidden):
        hashes = zlib.crc32(cell).to_bytes(4, "little"), hashlib.sha256(cell).digest()
        assert not any(form in stored for form in (cell, *hashes)), cell


@pytest.mark.parametrize(
    "spell",
    [
        lambda v: f"{v:.1f} km" if int(10 * v) % 3 else f"{v / 1.609344:.1f} mi",
        lambda v: f"${v:.1f} million" if v < 1000 else f"${v / 1000:.2f} billion",
        lambda v: f"{v / 1000:.3f} kg" if v >= 1000 else f"{v:.0f} g",
        lambda v: f"{v:.0f} m" if int(v) % 50 else f"{v:.0f}",
        lambda v: f"{v:,.0f} €".replace(",", "."),
        lambda v: f"{v // 900:.0f}:{v // 15 % 60:02.0f}:00".removeprefix("0:"),
    ],
    ids=["miles", "billions", "grams", "metres", "euros", "minutes"],
)
def test_a_quantity_is_learnt_in_each_of_its_units(spell):
    values = default_rng(0).uniform(100, 3000, 500)
    X = frame(list(map(spell, values)))
    model = CasperRegressor(max_hidden=0, random_state=0).fit(X[:400], values[:400])
    assert_allclose(model.predict(X[400:]), values[400:], atol=150)


def test_a_rare_template_is_read_if_the_common_one_holds_quantities():
    seconds = np.r_[default_rng(0).integers(60, 3600, 200), 3601 + 1700 * np.arange(8)]
    spelt = [f"{v // 3600}:{v // 60 % 60:02}:{v % 60:02}" for v in seconds]
    X = frame([text.removeprefix("0:") for text in spelt])
    [way] = Schema.fit(X, y=1.0 * seconds).describe().values()
    assert "'#:#'" in way and "'#:#:#'" in way


def test_labels_that_look_like_dates_or_numbers_are_levels():
    versions = frame(["4.2.10", "4.3.11", "5.1.22"] * 9)
    assert Schema.fit(versions).describe() == {"c": "category of 3 levels"}
    assert alone(Schema.fit(frame(["3G", "4G", "5G"] * 9)), "WiFi")
