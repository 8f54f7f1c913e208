"""skl2onnx's exports of varied pipelines, in float32 and float64, against scikit-learn itself."""

import numpy as np
import pytest
from onnx_tools import assert_saves_faithfully
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, neural_network, preprocessing
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import ffnn

pytestmark = pytest.mark.filterwarnings("ignore")

X = np.random.default_rng(0).normal(1, 2, (90, 5))
X[:, 3:] = np.random.default_rng(1).integers(0, 3, (90, 2)) * 5
NAMES = np.array(["ash", "beech", "cedar"])[(X[:, 0] > 0) * 1 + (X[:, 1] > 1)]
BINARY = (X[:, 0] > 1) * 7
TARGETS = X[:, :2] @ [[1, 2], [-1, 0.5]]

MLP = neural_network.MLPClassifier((6,), max_iter=30, learning_rate_init=0.03, random_state=0)
REGRESSOR = neural_network.MLPRegressor(hidden_layer_sizes=(6,), max_iter=30, random_state=0)
LOGISTIC = linear_model.LogisticRegression()


def encoded(encoder):
    columns = make_column_transformer((preprocessing.StandardScaler(), [2, 0]), (encoder, [3, 4]))
    return make_pipeline(columns, REGRESSOR), TARGETS


ESTIMATORS = {
    "mlp_multilabel": (MLP, (X[:, :3] > 1) * 1),
    "logistic": (LOGISTIC, NAMES),
    "logistic_binary": (LOGISTIC, BINARY),
    "one_vs_rest": (OneVsRestClassifier(LOGISTIC), NAMES),
    "one_vs_rest_mlp": (OneVsRestClassifier(MLP), NAMES),
    "one_vs_rest_mlp_binary": (OneVsRestClassifier(MLP), BINARY),
    "one_vs_rest_multilabel": (OneVsRestClassifier(LOGISTIC), (X[:, :3] > 1) * 1),
    "sgd": (linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0), NAMES),
    "calibrated": (CalibratedClassifierCV(LOGISTIC, cv=2), BINARY),
    "bagging": (ensemble.BaggingClassifier(MLP, 2, random_state=0), NAMES),
    "linear": (linear_model.LinearRegression(), TARGETS),
    "poisson": (linear_model.PoissonRegressor(), abs(TARGETS[:, 0])),
    "one_hot": encoded(preprocessing.OneHotEncoder(sparse_output=False, drop="first")),
    "ordinal": encoded(preprocessing.OrdinalEncoder()),
    **{
        type(step).__name__: (make_pipeline(step, REGRESSOR), TARGETS)
        for step in (
            preprocessing.RobustScaler(),
            preprocessing.MaxAbsScaler(),
            preprocessing.MinMaxScaler(clip=True),
            preprocessing.Normalizer(),
            preprocessing.PolynomialFeatures(),
            PCA(3, whiten=True),
        )
    },
}


def exported(estimator, x, **options):
    return ffnn.load(to_onnx(estimator, x, options=options or None).SerializeToString())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_export_gives_the_estimators_answer(name, dtype):
    estimator, y = ESTIMATORS[name]
    x = X.astype(dtype)
    estimator = clone(estimator).fit(x, y)
    model = exported(estimator, x)
    expected = estimator.predict_proba(x) if is_classifier(estimator) else estimator.predict(x)
    np.testing.assert_allclose(model(x), expected.reshape(len(x), -1), 2e-5, 2e-5)
    if is_classifier(estimator):
        np.testing.assert_array_equal(model.predict(x), estimator.predict(x))
    assert_saves_faithfully(model, X.astype(np.float32))


@pytest.mark.parametrize(
    "options", [{"zipmap": "columns"}, {"zipmap": False, "output_class_labels": True}]
)
@pytest.mark.parametrize("y", [NAMES, BINARY], ids=["names", "binary"])
@pytest.mark.parametrize("estimator", [MLP, LOGISTIC], ids=["mlp", "logistic"])
def test_export_options_change_neither_columns_nor_labels(estimator, y, options):
    x = X.astype(np.float32)
    estimator = clone(estimator).fit(x, y)
    model = exported(estimator, x, **options)
    np.testing.assert_allclose(model(x), estimator.predict_proba(x), 2e-5, 2e-5)
    np.testing.assert_array_equal(model.predict(x), estimator.predict(x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("marker", [-999.9, 0.7, 999_999_999.0, 0.0])
def test_an_imputer_finds_a_marker_that_float32_cannot_hold(marker, dtype):
    x = np.array([[marker, 2], [4, marker], [1e-60, 6]], dtype)
    imputer = SimpleImputer(missing_values=marker).fit(x)
    model = exported(imputer, x)
    np.testing.assert_allclose(model(x), imputer.transform(x), 1e-6, 1e-30)
    assert_saves_faithfully(model, x)


def test_each_target_of_a_multi_output_classifier_is_an_output():
    x = X.astype(np.float32)
    estimator = MultiOutputClassifier(MLP).fit(x, np.c_[BINARY, X[:, 3].astype(int)])
    model = exported(estimator, x)
    np.testing.assert_allclose(model(x), np.hstack(estimator.predict_proba(x)), 2e-5, 2e-5)
    for port, labels in zip(model.outputs, estimator.predict(x).T, strict=True):
        np.testing.assert_array_equal(model.select(port.name).predict(x), labels)


def test_a_binary_margin_keeps_its_labels():
    x = X.astype(np.float32)
    estimator = LinearSVC().fit(x, BINARY)
    model = exported(estimator, x)
    np.testing.assert_allclose(model(x)[:, 0], estimator.decision_function(x), 2e-5, 2e-5)
    np.testing.assert_array_equal(model.predict(x), estimator.predict(x))


def test_a_float64_scaler_keeps_a_huge_mean():
    x = X + 1e9
    estimator = make_pipeline(preprocessing.StandardScaler(), clone(REGRESSOR)).fit(x, TARGETS)
    np.testing.assert_allclose(exported(estimator, x)(x), estimator.predict(x), 2e-5, 2e-5)
