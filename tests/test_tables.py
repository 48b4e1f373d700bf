"""Missing values, categories, frames and sparse input."""

import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from skcasper import CasperClassifier, CasperRegressor


def net(**params):
    return CasperRegressor(
        **{"max_hidden": 16, "n_networks": 2, "random_state": 0} | params
    )


@pytest.fixture
def shop():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=200),
            "town": rng.choice(["Ayr", "Bath", "Cork"], 200),
            "open": rng.random(200) < 0.5,
        }
    )
    effect = frame["town"].map({"Ayr": 0.0, "Bath": 3.0, "Cork": 1.0})
    return frame, (frame["size"] + effect + frame["open"]).to_numpy()


def test_every_spelling_of_a_table_gives_the_same_model(shop):
    frame, y = shop
    model = net().fit(frame, y)
    assert model.score(frame, y) > 0.99
    polars = pl.DataFrame(frame.to_dict("list"))
    for other in [
        frame.convert_dtypes(),
        frame.astype(object),
        frame.astype({"town": pd.CategoricalDtype(["Cork", "Derry", "Ayr", "Bath"])}),
        frame.assign(town=" " + frame["town"] + " ").set_axis(range(400, 0, -2)),
        pd.read_csv(io.StringIO(frame.to_csv(index=False))),
        polars,
        polars.cast({"town": pl.Categorical}),
    ]:
        assert_allclose(model.predict(other), model.predict(frame))
        assert_allclose(
            net().fit(other, y).predict(other), model.predict(frame), atol=1e-4
        )


@pytest.mark.parametrize("named", [["town"], [1], [False, True, False]])
def test_named_categories_match_by_value(shop, named):
    frame, y = shop
    frame["town"] = frame["town"].map({"Ayr": 7, "Bath": -2, "Cork": 100})
    model = net(categorical_features=named).fit(frame, y)
    assert model.score(frame, y) > 0.99
    for dtype in (float, str):
        assert_allclose(
            model.predict(frame.astype({"town": dtype})), model.predict(frame)
        )


def test_rows_of_text_and_numbers(shop):
    frame, y = shop
    rows = frame.to_numpy().tolist()
    assert net().fit(rows, y).score(rows, y) > 0.99


def test_text_in_a_numeric_column_at_predict(shop):
    frame, y = shop
    model = net().fit(frame, y)
    assert_array_equal(
        model.predict(frame.assign(size="1,5")), model.predict(frame.assign(size=1.5))
    )
    with pytest.raises(ValueError, match="'size' should hold numbers.*large"):
        model.predict(frame.assign(size="large"))


def test_unseen_categories_are_missing_and_average_out(shop):
    frame, y = shop
    model = net().fit(frame, y)
    unseen = model.predict(frame.assign(town="Zug"))
    for missing in (None, np.nan, pd.NA, ""):
        assert_array_equal(model.predict(frame.assign(town=missing)), unseen)
    assert unseen.mean() == pytest.approx(y.mean(), abs=0.1)


def test_a_column_spelt_another_way_gets_a_warning(shop):
    frame, y = shop
    with pytest.warns(UserWarning, match="'town' has none of the categories"):
        net().fit(frame, y).predict(frame.assign(town=frame["town"].str[:2]))


def test_validation_rows_spelt_another_way_get_one_warning(shop):
    frame, y = shop
    short = frame.assign(town=frame["town"].str[:2])
    with pytest.warns(UserWarning, match="'town' has none") as caught:
        net().fit(frame, y, X_val=short, y_val=y)
    assert len(caught) == 1


@pytest.mark.parametrize("kind", ["pandas", "polars", "array"])
def test_a_long_table_is_predicted_in_bounded_memory(shop, kind):
    frame, y = shop
    frame = frame.set_axis(np.arange(200) / 7)  # labels that a slice must not look up
    convert = {
        "pandas": lambda rows: rows,
        "polars": lambda rows: pl.DataFrame(rows.to_dict("list")),
        "array": lambda rows: rows[["size", "open"]].to_numpy(np.float32),
    }[kind]
    model = net().fit(convert(frame), y)
    expected, extra = model.predict(convert(frame)), []
    for n_rows in (20_001, 200_001):
        rows = np.arange(n_rows) % 200
        X = convert(frame.iloc[rows])
        tracemalloc.start()
        predicted = model.predict(X)
        extra.append(tracemalloc.get_traced_memory()[1] - predicted.nbytes)
        tracemalloc.stop()
        assert_allclose(
            predicted, expected[rows], atol=1e-5 if kind == "array" else 1e-10
        )
    assert extra[1] < 1.2 * extra[0]


def test_a_bad_value_far_down_a_long_table_is_named(X, y):
    long = np.tile(X, (100, 1))
    long[-1, 2] = np.inf
    with pytest.raises(ValueError, match="infinity, in column 'x2'"):
        net().fit(X, y).predict(long)


def test_missingness_carries_signal(classifier, X):
    gone = X[:, 2] > 0
    X[gone, 0] = np.nan
    assert classifier().fit(X[:, :2], gone).score(X[:, :2], gone) > 0.95
    frame = pd.DataFrame({"a": X[:, 1], "b": np.where(gone, None, "x")})
    assert classifier().fit(frame, gone).score(frame, gone) > 0.95


def test_every_kind_of_missing_number_first_seen_at_predict(X, y):
    model, gone = net().fit(X, y), X > 1
    expected = model.predict(np.where(gone, X.mean(axis=0), X))
    for holed in (
        np.where(gone, np.nan, X),
        np.where(gone, None, X),
        np.where(gone, pd.NA, X),
        np.ma.masked_array(X, gone),
        pd.DataFrame(X).mask(gone).astype("Float64"),
    ):
        assert_allclose(model.predict(holed), expected)


def test_thousands_of_categories_keep_the_width_bounded():
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.2, (8000, 3)) % 5000
    frame = pd.DataFrame(codes).astype("category")
    y = (codes[:, 0] == 2) * 1.0
    model = net(training_length=6).fit(frame, y)
    assert frame.nunique().min() > 1000
    assert model._model.stages[-1].members[0].network.n_inputs <= 1 + 3 * 36
    assert model.score(frame, y) > 0.9


def test_a_discrete_table_is_learnt():
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=(1500, 1))
    labels = rng.random(1500) < np.where(codes[:, 0] % 2, 0.85, 0.15)
    model = CasperClassifier(categorical_features=[0], random_state=0).fit(
        codes, labels
    )
    assert_array_equal(model.predict(np.arange(12)[:, None]), np.arange(12) % 2)


def test_ids_change_nothing_and_are_not_stored(shop):
    frame, y = shop
    with_ids = frame.assign(note=[f"id-{i}" for i in range(200)])
    model = net().fit(with_ids, y)
    assert_array_equal(model.predict(with_ids), net().fit(frame, y).predict(frame))
    assert b"id-1" not in pickle.dumps(model)


def test_spellings_are_stored_and_reported(shop, capsys):
    frame, y = shop
    days = pd.date_range("2020-01-01", periods=200).strftime("%d/%m/%Y")
    frame = frame.assign(day=days, size=frame["size"].map("{:.3f} kg".format))
    model = net(verbose=1).fit(frame, y)
    assert "day: date (d/m/y)\n" in capsys.readouterr().out
    assert model.score(frame, y) > 0.95
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict(frame[:3]), model.predict(frame[:3]))


@pytest.mark.parametrize(
    "kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
def test_a_narrow_sparse_table_is_its_dense_twin(regressor, X, y, kind):
    X = X.clip(0)
    assert_allclose(
        regressor().fit(kind(X), y).predict(kind(X)), regressor().fit(X, y).predict(X)
    )


def test_a_wide_sparse_table_stays_sparse():
    rng = np.random.default_rng(0)
    n_rows, n_columns = 4000, 20_000
    words = np.c_[
        rng.integers(20, size=n_rows), rng.integers(20, n_columns, (n_rows, 3))
    ]
    year = 2000 + rng.normal(size=n_rows)
    cells = np.ones(words.size), (np.arange(n_rows).repeat(4), words.ravel())
    X = sparse.hstack([sparse.csr_array(cells), year[:, None]], "csr")
    y = words[:, 0] % 2 * 2 + year
    tracemalloc.start()
    model = net(max_hidden=4).fit(X[:3500], y[:3500])
    score = model.score(X[3500:], y[3500:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.15 * n_rows * n_columns * 4
    assert score > 0.95
    assert_allclose(model.predict(X[:5].toarray()), model.predict(X[:5]))


def test_column_types_are_shown_with_the_users_text_escaped(shop):
    frame, y = shop
    frame = frame.rename(columns={"town": "<b>town</b>"})
    frame["size"] = frame["size"].map("<i>{:.3f}".format)
    model = net(max_hidden=0)
    assert "Column types" not in estimator_html_repr(model)
    assert model.fit(frame, y).column_types_ == {
        "size": "numbers in '<i>#' and numbers in '<i>-#'",
        "<b>town</b>": "category of 3 levels",
        "open": "number",
    }
    for shown in (model._repr_html_(), estimator_html_repr(make_pipeline(model))):
        assert "&lt;b&gt;town&lt;/b&gt;</td><td>category of 3 levels" in shown
        assert "<b>town" not in shown and "<i>#" not in shown
