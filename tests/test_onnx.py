import gzip
import pickle
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
from conftest import quick
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from stored_cases import cases, cases_2, histories_2

from skcasper import CasperClassifier, CasperRegressor, CompositeCasperRegressor
from skcasper._data.targets import Classes, Quantities
from skcasper._encoding.calendar import CYCLES
from skcasper._encoding.operations import Operation
from skcasper._encoding.text import TfIdf, Tokens
from skcasper._engine.activations import ACTIVATIONS
from skcasper._engine.ensemble import Ensemble, Member
from skcasper._engine.losses import INVERSE_LINKS
from skcasper._engine.network import Network
from skcasper.onnx import _dates, _features, _networks, to_onnx


def evaluate(graph, columns):
    """Run a graph in onnxruntime or, on a Python that it has no build for, in NumPy."""
    onnx.checker.check_model(graph, full_check=True)
    feed = dict(zip([given.name for given in graph.graph.input], columns, strict=True))
    if find_spec("onnxruntime"):
        import onnxruntime

        return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, feed)
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(graph).run(None, feed)


def run(model, X, convert=to_onnx, **options):
    columns = [X[[name]].to_numpy() for name in X] if hasattr(X, "columns") else [X]
    return evaluate(convert(model, X[:1], **options), columns)


def assert_exports(model, X, given=None, **options):
    """Hold the graph, fed with X or with X ``given`` another way, against the model."""
    expected = getattr(model, "predict_proba", model.predict)(X)
    found = run(model, X if given is None else given, **options)[-1]
    assert_allclose(found.reshape(expected.shape), expected, rtol=1e-4, atol=1e-4)


def fit(X, y, **params):
    return quick("Regressor", "auto", **params).fit(X, y)


def steps_of(model):
    return model._model.encoder.only(model._model.stages[-1].designs).steps


def categorical(values, **params):
    """Return a model in which each of these values has an effect of its own."""
    column = pd.concat([pd.Series(values)] * 12, ignore_index=True)
    effect = np.tile(np.random.default_rng(0).permutation(len(values)), 12)
    return fit(column.to_frame("c"), effect, **params)


def seconds(dates):
    epoch = pd.Timestamp(0, tz="UTC" if dates.dt.tz else None)
    return (dates - epoch).dt.total_seconds()


def test_each_operation_has_a_converter():
    assert set(Operation.__subclasses__()) - {TfIdf, Tokens} == set(
        _features.convert.registry
    ) - {object}
    assert set(CYCLES) == set(_dates.CYCLES)


def test_each_kind_of_block_and_link_has_a_converter():
    assert set(ACTIVATIONS) == set(_networks.ACTIVATIONS)
    assert set(INVERSE_LINKS) == {*_networks.INVERSE_LINKS, "logit", "softmax"}
    # Add a field here only once onnx/_networks.py honours it.
    for cls, names in {
        Ensemble: "members offset",
        Member: "name design network share n_trunk",
        Network: "weights links blocks vectors fields",
        Quantities: "centre scale link flat ceiling",
        Classes: "classes learnt link multilabel",
    }.items():
        assert [field.name for field in fields(cls)] == names.split()


def holed(X):
    """Return X with values missing in one column, and new rows with more and wild ones."""
    train = X.copy()
    train[::7, 1] = np.nan
    new = np.r_[train, X[:5] * 1e4]
    new[::5, 0] = np.nan
    return train, new


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_regression(regressor, X, y, dtype):
    train, new = holed(X.astype(dtype))
    model = regressor().fit(train, np.c_[y, y**2])
    [found] = run(model, new)
    assert found.dtype == dtype
    assert_allclose(found, model.predict(new), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", ["binary", "text", "multilabel", "unlearnt"])
def test_classification(classifier, X, y, kind):
    train, new = holed(X)
    three = np.digitize(y, [-0.5, 0.5])
    labels = {
        "binary": (y > 0) * 5,
        "text": np.array(["a", "b", "ç"])[three],
        "multilabel": (X > 0) * 1,
    }
    model = classifier().fit(
        train, labels.get(kind, three), three != 1 if kind == "unlearnt" else None
    )
    predicted, proba = run(model, new)
    assert_array_equal(predicted, model.predict(new))
    assert_allclose(proba, model.predict_proba(new), atol=1e-6)


def test_other_settings(X, y):
    trunk = FrozenEstimator(
        MLPRegressor(hidden_layer_sizes=(4, 3), activation="logistic", tol=1).fit(X, y)
    )
    for model, inputs in [
        (CasperRegressor(loss="poisson", max_hidden=8), X),
        (CasperRegressor(scale=False, activation="leaky_relu", max_hidden=8), X),
        (CasperRegressor(), X * 0),
        (CompositeCasperRegressor(trunk, "ma", max_hidden=2), X),
    ]:
        model.set_params(random_state=0).fit(inputs, abs(y))
        assert_allclose(run(model, X)[0][:, 0], model.predict(X), rtol=1e-5, atol=1e-5)


def test_a_log_link_keeps_its_ceiling(X):
    model = fit(X, np.exp(X[:, 0]), loss="poisson", scale=False, max_hidden=0)
    assert np.ptp(model.predict([[50, 0, 0], [60, 0, 0]])) == 0
    assert_exports(model, X * 50)


@pytest.mark.parametrize("method", ["sigmoid", "temperature"])
@pytest.mark.parametrize("wrapper", [None, "search", "frozen"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_calibrator_gets_the_scores_that_it_was_fitted_on(
    X, y, n_classes, wrapper, method
):
    labels = np.digitize(y, [-0.5, 0.5][: n_classes - 1])
    model = quick("Classifier", "auto")
    if wrapper == "search" and method == "sigmoid":  # skl2onnx refuses the other there
        model = GridSearchCV(make_pipeline(StandardScaler(), model), {}, cv=2)
    elif wrapper == "frozen":
        model = FrozenEstimator(model.fit(X, labels))
    model = CalibratedClassifierCV(model, cv=2, method=method).fit(X, labels)
    options = {id(model): {"zipmap": False}}
    assert_exports(model, X.astype("f"), convert=skl2onnx.to_onnx, options=options)


@pytest.mark.parametrize("kind", ["binary", "multilabel", "unlearnt", "one unlearnt"])
def test_raw_scores_are_the_decision_function(X, y, kind):
    four = np.digitize(y, [-0.5, 0, 0.5])
    labels = {"binary": y > 0, "multilabel": (X > 0) * 1}.get(kind, four)
    weight = {"unlearnt": four % 2, "one unlearnt": four != 1}.get(kind)
    model = quick("Classifier", "auto").fit(X, labels, weight)
    expected = model.decision_function(X)
    expected = np.c_[-expected, expected] if kind == "binary" else expected
    assert_allclose(run(model, X, raw_scores=True)[1], expected, atol=1e-4)


def test_the_graph_grows_in_proportion_to_the_blocks(X, y):
    model = CasperRegressor("s_casper", training_length=1, early_stopping=False)
    sizes = [
        len(to_onnx(model.set_params(max_hidden=n).fit(X, y), X[:1]).graph.node)
        for n in (10, 20, 30)
    ]
    assert sizes[2] - sizes[1] <= 1.1 * (sizes[1] - sizes[0])
    assert_exports(model, X)


def test_a_frame_of_every_kind_of_column():
    rng, n = np.random.default_rng(0), 600
    shop, code = rng.integers(40, size=n), rng.integers(15, size=n)
    frame = pd.DataFrame(
        {
            "floor area": rng.lognormal(size=n).astype("float32"),
            "label": rng.random(n) < 0.4,
            "shop": [f"shop-{i}" for i in shop],
            "variable": rng.choice(["red", "green", ""], n),
            "code": code,
            "id": [f"id-{i}" for i in range(n)],
            "constant": "1 kg",
        }
    )
    frame["twin"] = (frame["floor area"] + rng.normal(0, 0.1, n)).mask(shop < 4)
    y = rng.normal(size=40)[shop] + rng.normal(size=15)[code] + frame["label"]
    model = fit(frame, y + np.log(frame["floor area"]))
    assert {"category codes", "number codes"} <= set(steps_of(model))
    frame.loc[:20, ["shop", "variable", "code"]] = "new", "blue", 99
    frame.loc[21:40, ["shop", "floor area"]] = "", np.nan
    assert_exports(model, frame)
    assert_exports(
        model, frame.assign(code=frame["code"].mask(shop > 30) + shop % 2 / 2)
    )
    # Inputs are matched by name, and those that are not read may be left out.
    assert_exports(model, frame, frame.drop(columns=["id", "constant"]).iloc[:, ::-1])
    with pytest.raises(ValueError, match="reads column 'shop', but no input"):
        run(model, frame.drop(columns="shop"))


@pytest.mark.filterwarnings("ignore:Column 'c' has none")
@pytest.mark.parametrize(
    ("seen", "new"),
    [
        (
            ["red", " New  York", "Écru", "a", "A", "Bc", "m²\xa0", "7", None],
            ["rEd", "  RED ", "new york", "New York City", "New", "ÉCRU", "écru", " A"]
            + ["bC", "m2", "7.0", "", "  ", "?", "N/A", "nan", "blue", "日本"],
        ),
        (["None", "NA", "some", ""], ["none", "na", "null", "x"]),
        (["yes", "no"], ["Y", "False", "1", "0.0", "maybe"]),
        (["casper_0_", "'\"<b>\\", ".*", "a\nb"], ["casper_1_", "anything"]),
        (["02134", "10001", "7", "8", None], ["2134", " 10001", "555", "-3.5", "x"]),
        (["<1", "1", "2", "4", ">4", "never"], ["3", " >4", "NEVER", ""]),
    ],
)
def test_strings_find_the_level_that_predict_finds(seen, new):
    if not find_spec("onnxruntime"):  # the other runtime strips accents
        new = [text for text in new if text.lower() != "écru"]
    model, frame = categorical(seen), pd.DataFrame({"c": seen + new}, dtype=object)
    assert np.ptp(model.predict(frame)) > 0.5
    assert_exports(model, frame, frame.fillna(""))


def test_an_old_opset_knows_the_spellings_of_fit_in_any_case():
    frame = pd.DataFrame({"c": [" red", "New  York", "green", "GREEN", "blue"]})
    assert_exports(categorical(frame["c"][:3]), frame, target_opset=13)


@pytest.mark.parametrize(
    ("seen", "new"),
    [
        ([3, -1, 2**60, 2**60 + 1], [3, -1, 2**60, 2**60 + 1, 0, 4]),
        ([3, -1, 2**24 + 1, None], [3, -1, 2**24 + 1, 2**24, np.nan, 3.5]),
        ([0.1, 0.25, 2], np.array([0.1, 0.25, 2, 0.3, np.nan], "float32")),
        ([True, False, None], [1, 0, np.nan]),
        (["yes", "no"], [True, False]),
    ],
)
def test_numbers_find_the_level_that_predict_finds(seen, new):
    model, frame = (
        categorical(seen, categorical_features=["c"]),
        pd.DataFrame({"c": new}),
    )
    assert np.ptp(model.predict(frame)) > 0.5
    assert_exports(model, frame)


def test_an_array_with_a_categorical_column(X, y):
    X[:, 2] = np.digitize(y, [-1, 0, 1])
    model = fit(X, y, categorical_features=[2])
    assert_exports(model, X)
    with pytest.raises(ValueError, match="2 columns, but the model was fitted on 3"):
        run(model, X[:, :2])


@pytest.mark.parametrize("zone", [None, "Australia/Lord_Howe", "-03:30"])
def test_dates_are_seconds(zone):
    def frame(utc):
        dates = pd.Series(pd.to_datetime(utc, unit="s", utc=True))
        return dates.dt.tz_convert(zone).to_frame("when")

    rng = np.random.default_rng(0)
    train = frame(rng.integers(1.5e9, 1.7e9, 300))
    dates = train["when"].dt
    model = fit(
        train, dates.hour / 6 + dates.month / 3 + dates.day / 8 + dates.day_of_week
    )
    unused = set(CYCLES) - set(steps_of(model)["calendar"].operation.cycles)
    assert unused == {"day of year"}  # which models of format 2 have
    # Around a change of clocks, the end of a leap year's February, and 1970.
    edges = np.add.outer([1696087800, 951868800, 0], [-1, 0, 1]).ravel()
    new = frame(np.r_[rng.integers(-2e9, 7e9, 2000), edges, np.nan])
    assert_exports(model, new, new.apply(seconds))


def test_dates_spelt_as_text_and_durations_are_seconds_too():
    days = pd.Series(pd.date_range("2020-01-01", periods=100))
    waits = pd.Series(pd.to_timedelta(np.arange(100) % 9, unit="h"))
    frame = pd.DataFrame({"day": days.dt.strftime("%d %b %Y"), "wait": waits})
    model = fit(frame, days.dt.day_of_week + np.arange(100) % 9)
    given = pd.DataFrame({"day": seconds(days), "wait": waits.dt.total_seconds()})
    assert_exports(model, frame, given.astype({"day": int}))
    with pytest.raises(NotImplementedError, match="'day'.* as seconds"):
        run(model, given.assign(day=frame["day"]))
    with pytest.raises(NotImplementedError, match="'day'.* float64"):
        run(model, given.astype("float32"))


def test_numbers_spelt_as_text_are_fed_as_numbers(y):
    frame = pd.DataFrame({"price": [f"${value:.2f}" for value in y + 5]})
    model = fit(frame, y)
    assert_exports(model, frame, pd.DataFrame({"price": (y + 5).round(2)}))
    with pytest.raises(NotImplementedError, match="'price'.* holds strings"):
        run(model, frame)


@pytest.mark.parametrize(
    ("spell", "as_numbers", "cause"),
    [
        (
            lambda i: f"{chr(97 + i % 26) * 4} and {chr(97 + i // 26) * 5}",
            False,
            "text",
        ),
        (lambda i: f"{i % 50} kg" if i % 9 else "heavy", False, "holds strings"),
        (lambda i: f"{i % 5} kg" if i % 9 else "heavy", False, "holds strings"),
        (lambda i: ["red", "green"][i % 2], True, "such as 'green'"),
        (lambda i: f"2020-01-{1 + i % 28:02} 10:00+0{i % 2}:00", True, "offsets"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(X, y, spell, as_numbers, cause):
    frame = pd.DataFrame({"x": X[:, 0], "odd one": list(map(spell, range(len(X))))})
    given = frame.assign(**{"odd one": 1.0}) if as_numbers else frame
    with pytest.raises(NotImplementedError, match=f"'odd one'.*{cause}"):
        run(fit(frame, y), given)


def test_a_sparse_table_is_fed_dense(X, c):
    words = sparse.eye(120, 600).tolil()
    words[3, 7] = np.nan
    wide = sparse.hstack([words, X], "csr")
    model = CasperClassifier(max_hidden=0, random_state=0).fit(wide, c)
    assert_exports(model, wide * 5, wide.toarray() * 5)


def test_every_kind_of_format_1_model():
    stored = Path(__file__).parent / "data" / "format_1_kinds.pkl.gz"
    models = pickle.loads(gzip.decompress(stored.read_bytes()))
    for name, (_, X, _) in cases().items():
        given = X.toarray() if sparse.issparse(X) else X
        if name == "frame":
            X.loc[:3, "grade"] = [" a", "B", "1", "new"]
            given = X.fillna({"grade": ""})
        assert_exports(models[name][0], X, given)


def test_a_column_of_phrases_exports_once_it_is_named_a_category():
    codes = np.arange(400) % 40
    X = pd.DataFrame({"suburb": [f"north {'abcde'[i % 5]}ville {i}x" for i in codes]})
    model = quick("Regressor", "auto").fit(X, codes % 5)
    with pytest.raises(NotImplementedError, match="'suburb'.*categorical_features"):
        run(model, X)
    model.set_params(categorical_features=["suburb"])
    assert_exports(model.fit(X, codes % 5), X)


def mixed_frame():
    k = np.arange(60)
    days = pd.Series(pd.date_range("2024", periods=60))
    X = pd.DataFrame({"label": k % 3 == 0, "a town": ["Ayr", "Bath"] * 30, "day": days})
    X = X.assign(shop=pd.Categorical(k % 5), id=[f"id-{i}" for i in k])
    return X, X["label"] + k % 2 + k % 5 + days.dt.day_of_week


def test_without_rows_the_inputs_are_strings_and_float64(X, y):
    model = fit(X, y)
    assert_allclose(evaluate(to_onnx(model), [X])[0][:, 0], model.predict(X), atol=1e-6)
    frame, y = mixed_frame()
    model = quick("Classifier", "auto").fit(frame, y > 5)
    given = frame.assign(day=seconds(frame["day"])).astype(
        {"label": float, "shop": float}
    )
    graph = to_onnx(model)
    assert [tensor.name for tensor in graph.graph.input] == list(frame)
    _, proba = evaluate(graph, [given[[name]].to_numpy() for name in given])
    assert_allclose(proba, model.predict_proba(frame), atol=1e-6)


def test_booleans_may_be_strings():
    X = pd.DataFrame({"member": [True, False, None] * 20})
    given = pd.DataFrame({"member": ["true", "NO", ""] * 20})
    assert_exports(fit(X, np.arange(60) % 3), X, given)


@pytest.mark.parametrize(
    "convert",
    [to_onnx, skl2onnx.to_onnx],
)
def test_odd_types_an_empty_batch_and_an_old_opset(convert):
    types = ["int8", "int16", "uint16", "uint32", "uint64", "float16"]
    X = pd.DataFrame({name: (np.arange(60) % 7).astype(name) for name in types})
    X["a town"] = ["Ayr", "Bath", "Cork"] * 20
    model = fit(X, np.arange(60) % 21)
    assert_exports(model, X, convert=convert)
    assert_exports(model, X, convert=convert, target_opset=12)
    empty = [X[[name]].to_numpy()[:0] for name in X]
    assert evaluate(convert(model, X[:1]), empty)[0].shape == (0, 1)
    with pytest.raises(ValueError, match="opset 12"):
        convert(model, X[:1], target_opset=11)


def test_skl2onnx_converts_a_pipeline(X, y):
    model = make_pipeline(StandardScaler(), quick("Regressor", "auto")).fit(X, y)
    assert_exports(model, X, convert=skl2onnx.to_onnx)
    kind = skl2onnx.common.data_types.DoubleTensorType([None, None])
    assert_exports(model[-1], X, convert=skl2onnx.to_onnx, initial_types=[("X", kind)])
    with pytest.raises(TypeError, match="Pipeline with skl2onnx"):
        to_onnx(model)


@pytest.mark.parametrize("name", ["imputed tails", "splits", "codes", "sparse gaps"])
def test_format_2_models(name):
    file, kinds = "format_2.pkl.gz", cases_2()
    if name not in kinds:
        file, kinds = "format_2_histories.pkl.gz", histories_2()
    stored = gzip.decompress((Path(__file__).parent / "data" / file).read_bytes())
    model, X = pickle.loads(pickle.loads(stored)[name][0]), kinds[name][1]
    assert_exports(model, X, X.toarray() if sparse.issparse(X) else X)


@pytest.mark.parametrize(
    "spell",
    [
        "RM {0:,}".format,
        "{0}/{1}".format,
        "({2:.2f}, {1})".format,
        lambda a, b, c: f"ab {a:,}_{b} Stück".replace(",", ".").replace("_", ","),
        lambda a, b, c: (
            f"{a} x" + "-y" * (b % 2) + f" #{b}" if b % 9 else f"note {'z' * b}"
        ),
    ],
)
def test_the_numbers_in_templates_are_read(spell):
    a, b = np.random.default_rng(0).integers([10_000, 10], [9_000_000, 99], (200, 2)).T
    cells = list(
        map(spell, a.tolist(), b.tolist(), (a / 1e4 - 400).tolist(), strict=False)
    )
    if not cells[
        0
    ].isascii():  # the reference evaluator strips accents, unlike the standard
        pytest.importorskip("onnxruntime")
    X = pd.DataFrame({"c": [*cells[:-2], "", "?"]})
    model = fit(X[:150], a[:150] / 1e6)
    assert "numbers in" in model.column_types_["c"]
    assert_exports(model, X)
    assert evaluate(to_onnx(model), [X[:0].to_numpy()])[0].shape == (0, 1)


def test_an_ordered_category_is_fed_as_strings():
    grades = pd.Categorical.from_codes(np.arange(60) % 5, list("ECABDF"), ordered=True)
    model = fit(pd.DataFrame({"c": grades}), grades.codes)
    assert_exports(model, pd.DataFrame({"c": [*"ABCDEF", "new", ""]}))


def test_a_slip_among_numbers_does_not_keep_them_from_being_fed_as_numbers(y):
    X = pd.DataFrame({"price": ["oops", *(f"${value:.2f}" for value in y[1:] + 5)]})
    assert_exports(fit(X, y), X[1:], pd.DataFrame({"price": (y[1:] + 5).round(2)}))


def test_rare_numerals_beside_a_category_are_parsed():
    cells = [str(i % 40) if i % 9 else "never" for i in range(200)] + [">45", "1,050"]
    X = pd.DataFrame({"c": cells})
    assert_exports(fit(X, np.arange(202) % 40), X)


def test_tags_are_exported_by_their_levels():
    X = pd.DataFrame({"c": [f"t{i % 7}|u{i % 11}" for i in range(400)]})
    model = fit(X, np.arange(400) % 7)
    with pytest.warns(UserWarning, match="words in column 'c' only for its 77 levels"):
        assert_exports(model, X)
