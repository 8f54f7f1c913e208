"""int16 and int8 on trained networks and awkward rows, against scikit-learn's float64."""

import warnings
from functools import cache

import numpy as np
import pytest
from instruction_sets import parameter
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import ffnn

# The most that a probability may change.
TOLERANCES = {"int16": 2e-3, "int8": 6e-2}
ROWS, WIDTH = 1000, 64

X, Y = make_classification(ROWS, WIDTH, n_informative=24, n_classes=4, random_state=0)
RANDOM = np.random.default_rng(0)
SCALES = 10 ** RANDOM.uniform(-3, 4, WIDTH)
MEANS = np.where(np.arange(WIDTH) % 5, 0, 10 ** RANDOM.uniform(1, 4, WIDTH))
ONE_HOT = np.eye(30)[RANDOM.zipf(1.5, (ROWS, 8)) % 30].reshape(ROWS, -1)
# Halfway between two rows, a trained network is unsure, so a probability moves most.
UNSURE = (X + X[::-1]) / 2


@pytest.fixture(params=[None, parameter("avx2"), "baseline"], autouse=True)
def instruction_set(request, monkeypatch):
    if request.param:
        monkeypatch.setenv("FFNN_ISA", request.param)


@pytest.fixture(params=TOLERANCES)
def precision(request):
    return request.param


DATA = {
    "plain": (X, Y),
    "unscaled": ((X + MEANS) * SCALES, Y),
    "one-hot": (ONE_HOT, ONE_HOT @ RANDOM.normal(size=ONE_HOT.shape[1]) > 0),
}


@cache
def trained(data, activation="relu", scaler=None):
    """The estimator and its file. Its layers are large enough to be worth rounding."""
    network = MLPClassifier((256, 128), activation, max_iter=15, random_state=0)
    estimator = make_pipeline(scaler(), network) if scaler else network
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        estimator.fit(*DATA[data])
    return estimator, ffnn.from_sklearn(estimator).to_bytes()


def assert_within_tolerance(model, precision, x, expected):
    """In a batch, and a row at a time."""
    for tile_rows in (None, 1):
        shorter = ffnn.load(model, threads=1, max_tile_rows=tile_rows).with_precision(precision)
        assert abs(shorter(x) - expected).max() <= TOLERANCES[precision]


def check(precision, x, *network):
    estimator, model = trained(*network)
    assert_within_tolerance(model, precision, x, estimator.predict_proba(x))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_ordinary_rows(precision, activation):
    check(precision, np.concatenate([X, UNSURE]), "plain", activation, StandardScaler)


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
def test_unscaled_columns_behind_a_scaler(precision, scaler):
    check(precision, (UNSURE + MEANS) * SCALES, "unscaled", "relu", scaler)


def test_a_network_trained_on_unscaled_columns(precision):
    check(precision, (UNSURE + MEANS) * SCALES, "unscaled", "tanh")


@pytest.mark.parametrize("hidden_unit", [1, 0.01, 100])
@pytest.mark.parametrize("means", [0, 3, 30, 1000, MEANS], ids=["0", "3", "30", "1000", "mixed"])
def test_unscaled_columns_with_the_scaler_folded_into_the_weights(precision, means, hidden_unit):
    """ReLU allows hidden values in any unit, so all of these are the same function."""
    estimator, _ = trained("plain")
    (w1, w2, w3), (b1, b2, b3) = estimator.coefs_, estimator.intercepts_
    weights = [w1 / SCALES[:, None] * hidden_unit, w2, w3 / hidden_unit]
    biases = [(b1 - np.broadcast_to(means, WIDTH) @ w1) * hidden_unit, b2 * hidden_unit, b3]
    model = ffnn.from_weights(weights, biases, ["relu", "relu", "softmax"]).to_bytes()
    assert_within_tolerance(model, precision, (X + means) * SCALES, estimator.predict_proba(X))


@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_large_mean_before_a_layer_normalisation(precision, unit):
    """The normalisation undoes the weights' unit, and magnifies any rounding as it does so."""
    random = np.random.default_rng(2)
    w1, w2 = random.normal(size=(WIDTH, 256)) / 8 * unit, random.normal(size=(256, 4)) / 8
    x = random.normal(size=(ROWS, WIDTH))
    z = x @ w1
    normal = (z - z.mean(axis=1, keepdims=True)) / np.sqrt(z.var(axis=1, keepdims=True) + 1e-5)
    odds = np.exp(normal @ w2)
    hidden = ffnn.Builder().input(WIDTH).dense(w1, -100 * w1.sum(axis=0)).layer_norm(256)
    model = hidden.dense(w2).activation("softmax").build().to_bytes()
    assert_within_tolerance(model, precision, x + 100, odds / odds.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("deviations", [5, 10, 30, 100, 1e4])
def test_an_outlier_in_each_row(precision, deviations, activation):
    x, columns = X.copy(), np.arange(ROWS) % WIDTH
    x[np.arange(ROWS), columns] = deviations * X.std(axis=0)[columns]
    check(precision, x, "plain", activation, StandardScaler)


@pytest.mark.parametrize("scaler", [None, StandardScaler])
def test_one_hot_rows(precision, scaler):
    estimator, model = trained("one-hot", "relu", scaler)
    x = np.concatenate([ONE_HOT, np.eye(ONE_HOT.shape[1])])
    expected = estimator.predict_proba(x)
    width = ffnn.load(model).output_width
    assert_within_tolerance(model, precision, x, expected[:, -width:])


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_rows_of_zeros_or_next_to_nothing(precision, activation):
    x = X[:90] * np.resize([0, 1, 0, 1e-10, 1e-25, 1e-42], 90)[:, None]
    check(precision, x, "plain", activation)
    check(precision, np.zeros((40, WIDTH)), "plain", activation)


@pytest.mark.parametrize("route", ["automatic", "reproducible"])
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("rows", [2, 5, 17, 600])
def test_nan_and_infinity_stay_in_their_own_row(precision, poison, rows, route):
    estimator, file = trained("plain")
    model = ffnn.load(file, route=route, threads=2)
    x, is_poisoned = np.float32(X[:rows]), np.arange(rows) % 7 == 1
    clean = model.with_precision(precision)(x)
    x[is_poisoned, np.flatnonzero(is_poisoned) % WIDTH] = poison
    scores = model.with_precision(precision)(x)
    assert np.isnan(scores[is_poisoned]).all()
    expected = estimator.predict_proba(X[:rows])
    assert abs(scores - expected)[~is_poisoned].max() <= TOLERANCES[precision]
    if route == "reproducible":
        np.testing.assert_array_equal(scores[~is_poisoned], clean[~is_poisoned])


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_row_has_the_same_bits_in_any_batch_on_the_reproducible_route(precision, activation):
    file = trained("plain", activation)[1]
    model = ffnn.load(file, route="reproducible", threads=1).with_precision(precision)
    sizes = np.resize([1, 0, 1, 1e4, 1, 1, 1e-30, 30], 300)[:, None]
    is_kept = np.random.default_rng(1).random((300, WIDTH)) < np.linspace(1, 0, 300)[:, None]
    x = np.float32(X[:300] * sizes * is_kept)
    expected = model(x)
    np.testing.assert_array_equal(model.with_threads(2)(x[::-1])[::-1], expected)
    for rows in (1, 2, 3, 7, 16, 33):
        parts = [model(x[start : start + rows]) for start in range(0, len(x), rows)]
        np.testing.assert_array_equal(np.concatenate(parts), expected)
