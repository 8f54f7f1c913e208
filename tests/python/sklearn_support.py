"""Compares a converted model with scikit-learn, apart from the converter's own check."""

import numpy as np
import pytest
import sklearn
from sklearn.utils.fixes import parse_version

import ffnn

# Fitting is brief, and the odd cases are meant.
quietly = pytest.mark.filterwarnings("ignore")


def is_at_least(release):
    return parse_version(sklearn.__version__).release >= parse_version(release).release


def needs(release):
    if not is_at_least(release):
        pytest.skip(f"needs scikit-learn {release}")


def dense(result):
    return result.toarray() if hasattr(result, "toarray") else np.asarray(result)


def assert_same(model, original, x, tolerance=2e-5):
    if not hasattr(original, "predict") or not hasattr(original, "classes_"):
        method = original.predict if hasattr(original, "predict") else original.transform
        expected = dense(method(x.copy())).astype(float).reshape(x.shape[0], -1)
        np.testing.assert_allclose(model(x), expected, rtol=tolerance, atol=tolerance)
        return
    assert repr(model.classes_.tolist()) == repr(original.classes_.tolist())
    assert model.predict(x).tolist() == original.predict(x).tolist()
    if hasattr(original, "predict_proba"):
        expected = original.predict_proba(x)
        np.testing.assert_allclose(model.predict_proba(x), expected, atol=tolerance)
    elif hasattr(original, "decision_function"):
        margins = original.decision_function(x)
        expected = np.c_[-margins, margins] if margins.ndim == 1 else margins
        actual = model(x)[:, : expected.shape[1]]
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_converts(original, x, tolerance=2e-5):
    """Without an example, so that `x` is new to the converter."""
    model = ffnn.from_sklearn(original)
    assert_same(model, original, x, tolerance)
    return model


def assert_bad_row(model, original, row):
    with pytest.raises(ValueError):
        (original.predict if hasattr(original, "predict") else original.transform)(row)
    assert np.isnan(model(row)).all()
