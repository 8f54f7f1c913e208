"""A label is decided on the value that the file decides it on, whatever the output rounds to."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_tools import Graph, run_in_onnx_runtime

import ffnn

LOGITS = np.float32(
    [
        [20, 30, 1],
        [30, 20, 40],
        [-200, -150, -300],
        [1e-9, 3e-9, 2e-9],
        [5, 5, 1],
        [1, 2, 3],
        [95, 99, 97],
    ]
)


def assert_labels(g, x, label, scores):
    """Also once saved, selected and relabelled. The scores move by a rounding at most."""
    labels, expected = run_in_onnx_runtime(g.model(label, scores).SerializeToString(), x)
    model = g.load(label, scores)
    copy = ffnn.load(model.to_bytes())
    for each in model, copy, model.select(scores), copy.with_classes(model.classes_):
        np.testing.assert_array_equal(each.predict(x).ravel(), labels.ravel())
        got = each(x)[:, each.outputs[0].columns]
        np.testing.assert_allclose(
            got, expected.clip(max=3.4028234e38).astype(np.float32), 3e-7, 2e-7
        )
    assert copy(x).tobytes() == model(x).tobytes()
    return model


def test_a_label_survives_a_second_reader_of_its_scores():
    g = Graph()
    z = g.MatMul(g.input("x", 1), np.ones((1, 1), np.float32))
    p = g.Sigmoid(z)
    scores = g.Concat(g.Sub(1.0, p), p, axis=1)
    outputs = g.ArgMax(g.Concat(g.Neg(z), z, axis=1), axis=1), scores, g.Exp(scores)
    x = np.float32([[1e-9], [-1e-9], [3]])
    labels = run_in_onnx_runtime(g.model(*outputs).SerializeToString(), x)[0]
    np.testing.assert_array_equal(g.load(*outputs).predict(x), labels.ravel())


SCORES = {
    "sigmoid": lambda g, z: g.Sigmoid(z),
    "softmax": lambda g, z: g.Softmax(z),
    "log_softmax": lambda g, z: g.LogSoftmax(z),
    "shifted": lambda g, z: g.Add(z, 1e9),
    "float16": lambda g, z: g.Cast(g.Sigmoid(z), to=TensorProto.FLOAT16),
    "normalised": lambda g, z: g.Normalizer(g.Sigmoid(g.Div(z, 99.0)), norm="L1"),
}


@pytest.mark.parametrize("after_dense", [False, True])
@pytest.mark.parametrize("name", SCORES)
def test_a_label_of_logits_survives_tied_scores(name, after_dense):
    g = Graph()
    z = g.input("rows", 3)
    z = g.MatMul(z, np.eye(3, dtype=np.float32)) if after_dense else z
    model = assert_labels(g, LOGITS, g.ArgMax(z, axis=1), SCORES[name](g, z))
    assert model.output_width == 3


def test_a_label_of_sigmoids_keeps_their_ties():
    g = Graph()
    z = g.MatMul(g.input("rows", 3), np.eye(3, dtype=np.float32))
    model = g.load(g.ArgMax(g.Sigmoid(z), axis=1), z)
    assert model.predict(LOGITS[:2]).tolist() == [0, 0]
    np.testing.assert_array_equal(model(LOGITS)[:, :3], LOGITS)


def test_a_label_of_two_classes_follows_the_margin():
    g = Graph()
    z = g.MatMul(g.input("rows", 1), np.float32([[1]]))
    p = g.Sigmoid(z)
    label, both = (
        g.ArgMax(g.Concat(g.Neg(z), z, axis=1), axis=1),
        g.Concat(g.Sub(1.0, p), p, axis=1),
    )
    assert assert_labels(g, np.float32([[1e-9], [-1e-9], [0], [3]]), label, both).output_width == 2


@pytest.mark.parametrize("after_dense", [False, True])
def test_doubles_that_round_to_one_float_keep_their_order(after_dense):
    g = Graph()
    x = g.input("rows", 2, dtype=np.float64)
    x = g.MatMul(x, np.eye(2)) if after_dense else g.Identity(x)
    assert_labels(g, np.array([[1.7e9, 1.7e9 + 1], [1.7e9 + 1, 1.7e9]]), g.ArgMax(x, axis=1), x)


def test_a_double_just_above_a_half_passes_the_threshold():
    g = Graph()
    x = g.Abs(g.input("rows", 2, dtype=np.float64))
    label = g.Cast(g.Greater(x, np.array(0.5)), to=TensorProto.INT64)
    assert_labels(g, np.array([[0.5 + 1e-12, 0.5], [0.5 - 1e-12, 0.7]]), label, x)


def test_large_integers_are_ranked_exactly():
    g = Graph()
    g.ArgMax(g.input("rows", 2, dtype=np.int64), axis=1)
    assert g.load().predict(np.array([[2.0**40, 2**40 + 1], [2**40 + 1, 2**40]])).tolist() == [1, 0]


def test_a_nan_logit_leaves_the_row_undecided():
    g = Graph()
    z = g.input("rows", 2)
    assert np.isnan(g.load(g.ArgMax(z, axis=1), g.Sigmoid(z))([[np.nan, 1]])).all()


def test_classes_counted_from_one_are_named():
    """As ML.NET writes it."""
    g = Graph()
    scores = g.Softmax(g.input("rows", 3))
    key = g.Cast(g.Add(g.ArgMax(scores, axis=1), 1), to=TensorProto.UINT32)
    label = g.LabelEncoder(
        g.Cast(key, to=TensorProto.INT64), keys_int64s=[3, 1, 2], values_strings=["c", "a", "b"]
    )
    assert assert_labels(g, LOGITS[[0, 1, 4]], label, scores).classes_.tolist() == ["a", "b", "c"]


def test_a_label_of_other_scores_is_not_the_softmaxs():
    g = Graph()
    p = g.Softmax(g.input("rows", 3))
    model = g.load(g.ArgMax(g.Mul(p, [9.0, 1.0, 1.0]), axis=1), p)
    for each in model, ffnn.load(model.to_bytes()):
        assert each.predict([[1, 2, 3], [-5, 2, 3]]).tolist() == [0, 2]


TESTS = {
    "logit above zero": lambda g, z, p: g.Greater(z, 0.0),
    "logit from zero": lambda g, z, p: g.GreaterOrEqual(z, 0.0),
    "large logit": lambda g, z, p: g.Greater(z, 20.0),
    "probability above": lambda g, z, p: g.Cast(g.Greater(p, 0.3), to=TensorProto.INT64),
    "probability from": lambda g, z, p: g.GreaterOrEqual(p, 0.5),
}


@pytest.mark.parametrize("name", TESTS)
def test_a_sigmoids_class_changes_where_the_files_own_test_does(name):
    g = Graph()
    z = g.MatMul(g.input("rows", 1), np.float32([[1]]))
    p = g.Sigmoid(z)
    test = TESTS[name](g, z, p)
    x = np.float32([[-1], [-0.5], [0], [1e-4], [19], [21]] + [[1e-9], [-1e-9]] * ("logit" in name))
    expected, labels = run_in_onnx_runtime(g.model(p, test).SerializeToString(), x)
    model = g.load(p, test)
    for each in model, ffnn.load(model.to_bytes()):
        assert each.predict(x).tolist() == labels.ravel().tolist()
        np.testing.assert_allclose(each(x), np.c_[expected, labels], atol=2e-7)


def test_a_softmaxs_class_changes_where_the_files_own_test_does():
    g = Graph()
    p = g.Softmax(g.input("rows", 2))
    model = g.load(p, g.Greater(g.Gather(p, 1, axis=1), 0.2))
    assert model.predict([[1, 0], [2, 0]]).tolist() == [1, 0]
