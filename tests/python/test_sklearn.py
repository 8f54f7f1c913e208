"""Whole pipelines on tables: names, text, gaps, times, and what is refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn import linear_model as linear
from sklearn import preprocessing as pre
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn_pipelines import PIPELINES, regressor, table
from sklearn_pipelines import mlp as classifier
from sklearn_support import assert_bad_row, assert_converts, assert_same, needs, quietly

import ffnn
from ffnn._sklearn.export import export

pytestmark = quietly

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 5)) * [1, 2, 3, 1, 1] + [0, 5, -3, 0, 1]
SIGNAL = X[:, 0] + X[:, 1] / 2 - 2.5
THREE = np.digitize(SIGNAL, [-0.7, 0.7])
FRAME = pd.DataFrame(
    {
        "id": [f"c{index}" for index in range(200)],
        # Float32 has steps of 128 here, and this column spreads over a few seconds.
        "seen at": 1.7e9 + X[:, 0],
        "size (m²)": X[:, 1],
        "gaps": np.where(X[:, 3] > 1, np.nan, 1.7e9 + X[:, 2]),
        "region": RANDOM.choice([3, 10, 200], 200),
        "member": X[:, 4] > 1,
    }
)
NUMBERS = ["seen at", "size (m²)"]
CUSTOMERS, LABELS, AMOUNTS = table(400, 0)
NEW_CUSTOMERS = table(400, 1)[0]


def fitted(name):
    estimator, columns = PIPELINES[name]
    y = LABELS if is_classifier(estimator) else AMOUNTS
    y = CUSTOMERS["end"] - CUSTOMERS["start"] if name == "raw-timestamps" else y
    return clone(estimator).fit(CUSTOMERS[columns], y), columns


@pytest.mark.parametrize("name", PIPELINES)
def test_an_everyday_pipeline_gives_its_own_results(name):
    pipeline, columns = fitted(name)
    rows = pd.concat([CUSTOMERS, NEW_CUSTOMERS])[columns]
    model = assert_converts(pipeline, rows, 2e-4)
    assert model.feature_names_in_.tolist() == columns
    assert_same(pickle.loads(pickle.dumps(model)), pipeline, rows, 2e-4)
    assert_same(ffnn.from_sklearn(pipeline, CUSTOMERS[columns]), pipeline, rows, 2e-4)


@pytest.mark.parametrize("name", PIPELINES)
def test_what_the_converter_writes_is_standard_onnx(name):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    pipeline, columns = fitted(name)
    rows, data = NEW_CUSTOMERS[columns], export(pipeline).onnx
    onnx.checker.check_model(data, full_check=True)
    session = runtime.InferenceSession(data)
    types = {"tensor(double)": float, "tensor(string)": object}
    feed = {
        port.name: (rows[[port.name]] if port.name in rows else rows).to_numpy(types[port.type])
        for port in session.get_inputs()
    }
    expected = getattr(pipeline, "predict_proba", pipeline.predict)(rows).reshape(len(rows), -1)
    is_given = ~np.isnan(expected)
    actual = session.run(None, feed)[0]
    np.testing.assert_allclose(actual[is_given], expected[is_given], rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize(
    "step",
    [pre.StandardScaler(), pre.MinMaxScaler(), pre.RobustScaler(), PCA(svd_solver="full")],
    ids=repr,
)
def test_a_timestamp_column_keeps_its_precision(step):
    pipeline = make_pipeline(step, classifier()).fit(FRAME[NUMBERS], THREE)
    model = ffnn.from_sklearn(pipeline)
    assert model.feature_names_in_.tolist() == NUMBERS
    assert_same(model, pipeline, FRAME[NUMBERS])
    assert_same(pickle.loads(pickle.dumps(model)), pipeline, FRAME[NUMBERS])


def imputed(**options):
    return make_pipeline(SimpleImputer(**options), pre.StandardScaler())


COLUMN_TRANSFORMERS = {
    "the usual": make_column_transformer(
        (imputed(strategy="median"), ["gaps", *NUMBERS]),
        (pre.OneHotEncoder(handle_unknown="ignore"), ["region"]),
        ("passthrough", ["member"]),
    ),
    "encoder first, scaler after": make_pipeline(
        make_column_transformer(
            (pre.OneHotEncoder(drop="first", sparse_output=False), ["region", "member"]),
            ("drop", ["id", "gaps"]),
            remainder="passthrough",
        ),
        pre.StandardScaler(),
    ),
    "indicator": make_column_transformer((imputed(add_indicator=True), ["size (m²)", "gaps"])),
    "imputed categories": make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder()), ["region"]),
        (pre.StandardScaler(), NUMBERS),
    ),
    "selector": make_column_transformer((imputed(), make_column_selector(dtype_include=float))),
    "slice of names": make_column_transformer((imputed(), slice("seen at", "gaps"))),
    "remainder": make_column_transformer(("drop", ["id"]), remainder=imputed()),
    "weights": ColumnTransformer(
        [("a", imputed(), NUMBERS), ("b", "passthrough", ["member"])],
        transformer_weights={"a": 0.5, "b": 3},
    ),
    "nested, by name": make_pipeline(
        make_column_transformer(
            (imputed(), ["gaps"]), remainder="passthrough", verbose_feature_names_out=False
        ),
        make_column_transformer(
            (pre.SplineTransformer(), ["gaps"]),
            (pre.OneHotEncoder(sparse_output=False), ["region"]),
        ),
        SelectKBest(k=6),
    ).set_output(transform="pandas"),
    "mask": make_column_transformer((imputed(), [False, True, False, True, True, False])),
}


@pytest.mark.parametrize("example", [None, FRAME[:20]], ids=["made-up rows", "real rows"])
@pytest.mark.parametrize("name", COLUMN_TRANSFORMERS)
def test_a_column_transformer_gives_its_own_results(name, example):
    pipeline = make_pipeline(COLUMN_TRANSFORMERS[name], classifier()).fit(FRAME, THREE)
    before = pipeline.predict_proba(FRAME)
    model = ffnn.from_sklearn(pipeline, example)
    assert "id" not in model.feature_names_in_
    assert_same(model, pipeline, FRAME[FRAME.columns[::-1]])
    assert_same(pickle.loads(pickle.dumps(model)), pipeline, FRAME)
    np.testing.assert_array_equal(pipeline.predict_proba(FRAME), before)


@pytest.mark.parametrize("marker", [np.nan, -1])
def test_an_imputer_drops_a_column_that_was_empty_in_training(marker):
    x = np.where(X > 2, marker, X)
    x[:, 1] = marker
    pipeline = make_pipeline(SimpleImputer(missing_values=marker), regressor()).fit(x, SIGNAL)
    assert_same(ffnn.from_sklearn(pipeline), pipeline, x)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_column_that_the_pipeline_drops_may_hold_anything(value):
    columns = make_column_transformer((pre.StandardScaler(), [0, 2]))
    pipeline = make_pipeline(columns, linear.Ridge()).fit(X, SIGNAL)
    model, x = ffnn.from_sklearn(pipeline), X.copy()
    x[:, 1] = value
    np.testing.assert_allclose(model.predict(x), pipeline.predict(X), atol=1e-5)
    x[3, 2] = value
    with pytest.raises(ffnn.ArgumentError, match="row 3"):
        model.predict(x)


@pytest.mark.parametrize("shops", [5, 50])
def test_collinear_flags_with_huge_weights_cancel(shops):
    frame = pd.DataFrame({"shop": [f"s{i % shops}" for i in range(len(X))], "x": X[:, 0]})
    columns = make_column_transformer(
        (pre.OneHotEncoder(sparse_output=False), ["shop"]), (pre.StandardScaler(), ["x"])
    )
    pipeline = make_pipeline(columns, linear.LinearRegression()).fit(frame, SIGNAL)
    pipeline[-1].coef_[:shops] += 1e9
    pipeline[-1].intercept_ -= 1e9
    assert_converts(pipeline, frame)


def test_categories_may_be_fractions_or_nan():
    x = np.array([[0.5, 1], [0.1, np.nan], [0.5, 2]] * 9)
    encoder = pre.OneHotEncoder(drop="if_binary", sparse_output=False).fit(x)
    assert_same(ffnn.from_sklearn(encoder), encoder, x)


@pytest.mark.parametrize("region", [4, 3.5, np.nan])
def test_an_unknown_category_does_what_the_encoder_says(region):
    known, unknown = FRAME[["region"]], pd.DataFrame({"region": [3, region]})
    lenient = make_pipeline(pre.OneHotEncoder(handle_unknown="ignore"), classifier())
    assert_same(ffnn.from_sklearn(lenient.fit(known, THREE)), lenient, unknown)
    strict = make_pipeline(pre.OneHotEncoder(), classifier()).fit(known, THREE)
    with pytest.raises(ffnn.ArgumentError, match="row 1"):
        ffnn.from_sklearn(strict).predict(unknown)


def test_a_conversion_that_differs_from_the_original_is_refused():
    estimator = linear.LinearRegression().fit(X, SIGNAL)
    estimator.predict = lambda x: linear.LinearRegression.predict(estimator, x) * 1.01
    with pytest.raises(ffnn.UnsupportedError, match="differs from the original"):
        ffnn.from_sklearn(estimator)


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_datetime_columns_are_counted_in_the_unit_of_training(unit, zone):
    elapsed = pd.to_timedelta((X[:, 0] * 100).astype(int), "s").as_unit(unit)
    times = (pd.Timestamp("2024-01-01", tz=zone) + elapsed).as_unit(unit)
    frame = pd.DataFrame({"id": FRAME["id"], "size": X[:, 1], "at": times, "for": elapsed[::-1]})
    scalers = [(pre.StandardScaler(), [name]) for name in ("at", "size", "for")]
    pipeline = make_pipeline(make_column_transformer(*scalers), classifier()).fit(frame, THREE)
    model = pickle.loads(pickle.dumps(ffnn.from_sklearn(pipeline, frame[:5]))).with_threads(1)
    assert_same(model, pipeline, frame)

    expected = pipeline.predict_proba(frame)
    other = frame.assign(at=times.as_unit("ms")).iloc[:, ::-1]
    tables = (other, pl.from_pandas(other), pa.record_batch(other), dict(other.items()))
    for x in (*tables, other.to_dict("records"), [row for _, row in other.iterrows()]):
        np.testing.assert_allclose(model(x), expected, atol=2e-5)
    with pytest.raises(ffnn.ArgumentError, match="row 1 "):
        model.predict(frame.assign(at=times.where(frame.index != 1)))
    with pytest.raises(ffnn.ArgumentError, match="column 'size' holds"):
        model(frame.assign(size=times))
    with pytest.raises(ffnn.ArgumentError, match="an example, which shows its unit"):
        ffnn.from_sklearn(pipeline)(frame)


@pytest.mark.parametrize("scaler", [pre.MaxAbsScaler, pre.MinMaxScaler])
def test_a_scaler_clips_what_is_past_its_range(scaler):
    needs("1.8" if scaler is pre.MaxAbsScaler else "1.4")
    pipeline = make_pipeline(scaler(clip=True), regressor()).fit(X, SIGNAL)
    model = ffnn.from_sklearn(pipeline, X)
    assert_same(model, pipeline, 5 * X)
    assert np.isnan(model([np.nan, 0, 0, 0, 0])).all()


ENCODERS = [
    pre.OneHotEncoder(),
    pre.OneHotEncoder(handle_unknown="ignore", drop="first"),
    pre.OneHotEncoder(handle_unknown="ignore", min_frequency=20),
    pre.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3, drop="first"),
    pre.OneHotEncoder(handle_unknown="infrequent_if_exist", drop="if_binary", dtype=int),
    pre.OrdinalEncoder(encoded_missing_value=-2),
    pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, max_categories=3),
    make_pipeline(pre.OrdinalEncoder(), SimpleImputer(add_indicator=True)),
    make_pipeline(
        pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
        SimpleImputer(),
    ),
    pre.TargetEncoder(),
    make_pipeline(SimpleImputer(strategy="most_frequent", add_indicator=True), pre.OneHotEncoder()),
    make_pipeline(SimpleImputer(strategy="constant"), pre.OneHotEncoder(handle_unknown="ignore")),
    make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        SimpleImputer(missing_values="Bex", strategy="most_frequent"),
        pre.OrdinalEncoder(),
    ),
]


@pytest.mark.parametrize("encoder", ENCODERS, ids=lambda step: " ".join(repr(step).split()))
def test_an_encoder_treats_known_unknown_and_missing_values_as_the_original_does(encoder):
    known = CUSTOMERS[["city", "plan", "tier", "member", "day"]]
    model = assert_converts(encoder.fit(known, CUSTOMERS["rooms"]), known)
    odd = {"city": ["Rome", "oslo", "Oslo ", "nan", np.nan], "plan": ["nan"], "day": [20240104]}
    for name, value in ((name, value) for name, values in odd.items() for value in values):
        row = known[:1].assign(**{name: pd.Series([value], dtype=int if name == "day" else object)})
        try:
            encoder.transform(row)
        except ValueError:
            assert np.isnan(model(row)).all()
        else:
            assert_same(model, encoder, row)


@pytest.mark.parametrize("null", [None, np.nan])
def test_a_null_is_the_missing_value_of_training_and_no_text_is(null):
    known = pd.DataFrame({"word": ["nan", "None", "", "007", "7", null]}, dtype=object)
    encoder = pre.OneHotEncoder().fit(known)
    model = assert_converts(encoder, known)
    nulls = pd.DataFrame({"word": [None, np.nan]}, dtype=object)
    np.testing.assert_array_equal(model(nulls), np.eye(6)[[5, 5]])
    ffnn.from_sklearn(encoder, pd.concat([known, nulls]))


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("strategy", ["constant", "most_frequent"])
def test_none_stays_a_category_behind_an_imputer_of_nan(strategy, output):
    known = pd.DataFrame({"word": ["a", "b", None, None]}, dtype=object)
    steps = [SimpleImputer(strategy=strategy), pre.OneHotEncoder(sparse_output=False)]
    assert_converts(make_pipeline(*steps).set_output(transform=output).fit(known), known)


def test_a_pipeline_that_tells_none_from_nan_is_refused():
    known = pd.DataFrame({"word": ["a", "a", "b", None, np.nan]}, dtype=object)
    with pytest.raises(ffnn.UnsupportedError, match="None from NaN in column 'word'"):
        ffnn.from_sklearn(pre.OneHotEncoder().fit(known))
    imputer = SimpleImputer(strategy="constant", fill_value="a")
    with pytest.raises(ffnn.UnsupportedError, match="differs from the original"):
        ffnn.from_sklearn(make_pipeline(imputer, pre.OneHotEncoder()).fit(known), known)


def test_an_imputer_may_look_for_a_text():
    known = pd.DataFrame({"word": ["a", "b", "b", "?"]}, dtype=object)
    imputer = SimpleImputer(missing_values="?", strategy="most_frequent", add_indicator=True)
    pipeline = make_pipeline(imputer, pre.OneHotEncoder(handle_unknown="ignore")).fit(known)
    gap = pd.DataFrame({"word": [np.nan]}, dtype=object)
    assert_bad_row(assert_converts(pipeline, known), pipeline, gap)


@pytest.mark.parametrize("marker", [None, pd.NA])
def test_an_imputer_may_look_for_another_null(marker):
    known = pd.DataFrame({"word": ["a", "b", "b", marker]}, dtype=object)
    imputer = SimpleImputer(missing_values=marker, strategy="most_frequent", add_indicator=True)
    assert_converts(make_pipeline(imputer, pre.OrdinalEncoder()).fit(known), known)


@pytest.mark.parametrize("first", [2**24, 2**53, -(2**62)])
def test_large_codes_are_told_apart(first):
    codes = pd.DataFrame({"code": first + np.arange(3), "size": [0.5, 1, 2]})
    encoder = pre.OneHotEncoder().fit(codes)
    assert_bad_row(assert_converts(encoder, codes), encoder, codes[2:].assign(code=first + 3))


@pytest.mark.parametrize("head", [classifier(), linear.LogisticRegression()], ids=["mlp", "linear"])
@pytest.mark.parametrize("unknown", ["error", "ignore"])
@pytest.mark.parametrize("numbers", [[], ["rate"]])
def test_a_column_may_have_many_categories(head, unknown, numbers):
    rows = CUSTOMERS.assign(shop=[f"shop {index % 150}" for index in range(400)])
    encoder = pre.OneHotEncoder(drop="first", handle_unknown=unknown)
    columns = make_column_transformer((encoder, ["shop"]), ("passthrough", numbers))
    pipeline = make_pipeline(columns, SelectKBest(k=100), head).fit(rows, LABELS)
    model, new = assert_converts(pipeline, rows), rows[:1].assign(shop="new")
    (assert_same if unknown == "ignore" else assert_bad_row)(model, pipeline, new)


def test_arrays_without_names_keep_all_their_columns():
    rows = CUSTOMERS[["age", "rate", "city", "plan"]].to_numpy(object)
    columns = make_column_transformer((pre.OneHotEncoder(), [2, 3]), (pre.StandardScaler(), [0]))
    pipeline = make_pipeline(columns, classifier()).fit(rows, LABELS)
    model = ffnn.from_sklearn(pipeline, rows)
    assert (model.input_width, model.feature_names_in_) == (4, None)
    assert_same(model, pipeline, rows)


def test_an_example_may_be_sparse_a_list_or_any_table():
    pipeline = make_pipeline(pre.MaxAbsScaler(), classifier()).fit(FRAME[NUMBERS], THREE)
    rows = FRAME[NUMBERS].to_numpy()
    for example in (
        rows,
        rows.tolist(),
        scipy.sparse.coo_matrix(rows),
        pl.DataFrame(FRAME[NUMBERS]),
    ):
        assert_same(ffnn.from_sklearn(pipeline, example), pipeline, FRAME[NUMBERS])


def test_members_of_an_ensemble_may_read_different_columns():
    def member(step, name):
        return name, make_pipeline(make_column_transformer((step, [name])), classifier())

    members = [member(pre.OneHotEncoder(), "city"), member(pre.StandardScaler(), "age")]
    model = assert_converts(
        VotingClassifier(members, voting="soft").fit(CUSTOMERS, LABELS), CUSTOMERS
    )
    assert model.feature_names_in_.tolist() == ["age", "city"]


@pytest.mark.parametrize(
    ("steps", "value"),
    [
        ([pre.Binarizer()], np.nan),
        ([pre.KBinsDiscretizer()], np.nan),
        ([pre.KBinsDiscretizer()], np.inf),
        ([pre.QuantileTransformer()], np.nan),
        ([pre.MinMaxScaler(clip=True)], np.inf),
        ([pre.StandardScaler()], -np.inf),
        ([SelectKBest(k=1)], np.nan),
        ([PCA(2), SimpleImputer()], np.nan),
        ([pre.PowerTransformer("box-cox"), SimpleImputer()], -1),
        ([pre.FunctionTransformer(np.log)], 0),
        ([pre.SplineTransformer(extrapolation="error")], 100),
        ([MissingIndicator(features="all"), pre.OneHotEncoder()], np.nan),
    ],
    ids=repr,
)
def test_a_row_that_the_original_raises_on_scores_nan(steps, value):
    rows = abs(X) + 1
    pipeline = make_pipeline(*steps, classifier().set_params(activation="tanh")).fit(rows, THREE)
    assert_bad_row(ffnn.from_sklearn(pipeline), pipeline, np.array([[2, 2, 2, 2, value]]))


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
@pytest.mark.parametrize("y", [THREE, THREE > 0], ids=["three classes", "two classes"])
@pytest.mark.parametrize(
    "estimator",
    [
        *(classifier().set_params(hidden_layer_sizes=sizes) for sizes in [(1,), (30,), (30, 20)]),
        regressor(),
        linear.LogisticRegression(),
        linear.Ridge(),
        VotingClassifier([("a", classifier()), ("b", classifier(1))]),
    ],
)
def test_an_infinite_input_scores_nan(estimator, y, infinity):
    model = ffnn.from_sklearn(estimator.fit(X, y))
    assert_bad_row(model, estimator, np.where(np.eye(5), infinity, X[:5]))


def test_a_spline_may_take_missing_values():
    needs("1.8")
    rows = CUSTOMERS[["age", "gap"]]
    assert_converts(pre.SplineTransformer(handle_missing="zeros").fit(rows), rows)


@pytest.mark.parametrize(
    ("step", "wrong"),
    [
        (pre.Binarizer(threshold=0.3), lambda step, x: np.asarray(x) >= 0.3),
        (
            pre.KBinsDiscretizer(encode="ordinal"),
            lambda step, x: type(step).transform(step, np.nextafter(x, -np.inf)),
        ),
        (
            pre.OneHotEncoder(handle_unknown="ignore"),
            lambda step, x: type(step).transform(step, np.where(np.isin(x, X), x, X[0])),
        ),
        (SimpleImputer(), lambda step, x: np.nan_to_num(x)),
    ],
    ids=["threshold", "bin edge", "unknown", "missing"],
)
def test_the_check_finds_a_difference_that_no_example_shows(step, wrong):
    step.fit(X).transform = lambda x: wrong(step, x)
    with pytest.raises(ffnn.UnsupportedError, match="differs from the original"):
        ffnn.from_sklearn(step, X[:3])


def test_the_check_finds_a_wrong_label():
    estimator = linear.LogisticRegression().fit(X, THREE)
    estimator.predict = lambda x: np.zeros(len(x), int)
    with pytest.raises(ffnn.UnsupportedError, match=r"the label is \d and should be 0"):
        ffnn.from_sklearn(estimator, X)


class Doubling(pre.StandardScaler):
    def transform(self, x):
        return 2 * super().transform(x)


class Renamed(pre.StandardScaler):
    def fit(self, x, y=None):
        return super().fit(x)


def test_a_subclass_that_only_fits_differently_converts():
    assert_converts(Renamed().fit(X), X)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Doubling(), r"'doubling' \(Doubling\): it overrides StandardScaler.transform"),
        (KNNImputer(), r"'knnimputer' \(KNNImputer\): this kind of step is not supported"),
        (pre.FunctionTransformer(lambda x: x), "FunctionTransformer.: its function <lambda>"),
        (ColumnTransformer([("near", KNNImputer(), [0])]), "'columntransformer__near'"),
    ],
)
def test_a_step_that_cannot_be_converted_is_named(step, message):
    with pytest.raises(ffnn.UnsupportedError, match=message):
        ffnn.from_sklearn(make_pipeline(step, linear.Ridge()).fit(X, SIGNAL))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (None, "NoneType"),
        ("model.pickle", "cannot convert str"),
        (linear.Ridge, "cannot convert"),
        (classifier(), "MLPClassifier: it is not fitted"),
        (make_pipeline(pre.StandardScaler(), classifier()), "'standardscaler'.*not fitted"),
        (make_pipeline(pre.StandardScaler().fit(X), classifier()), "'mlpclassifier'.*not fitted"),
        (GridSearchCV(linear.Ridge(), {}), "not fitted"),
        (GridSearchCV(linear.Ridge(), {}, refit=False).fit(X, SIGNAL), "refit=False"),
        (RandomForestClassifier(2).fit(X, THREE), "RandomForestClassifier"),
        (BaggingClassifier(n_estimators=2).fit(X, THREE), "DecisionTreeClassifier"),
        (SimpleImputer(strategy="most_frequent").fit(FRAME[["id"]]), "column 'id' holds text"),
        (pre.OneHotEncoder().fit(np.array([["2024"]], "M8[D]")), "OneHotEncoder: its categories"),
    ],
)
def test_anything_else_is_refused_by_name(estimator, message):
    with pytest.raises(ffnn.UnsupportedError, match=message):
        ffnn.from_sklearn(estimator)
