"""Spellings, shapes and label tails that the random graphs do not reach."""

import math
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_tools import Graph, assert_saves_faithfully, numbers, run_in_onnx_runtime, side_by_side

import ffnn

ROOT = Path(__file__).parents[2]
X = numbers(5, 4)
W = numbers(4, 3, seed=1)


def assert_matches_onnx_runtime(g, x, *outputs):
    expected = run_in_onnx_runtime(g.model(*outputs).SerializeToString(), x)
    model = g.load(*outputs)
    rows = side_by_side([x], len(x))
    np.testing.assert_allclose(model(rows), side_by_side(expected, len(x)), 2e-5, 2e-5)
    assert_saves_faithfully(model, rows)


def branch(op_type, x, name):
    return helper.make_graph(
        [helper.make_node(op_type, [x], [name])], name, [], [onnx.ValueInfoProto(name=name)]
    )


def whole(g, x):
    return g.Cast(g.Mul(x, 2.0), to=TensorProto.INT64)


def real(g, x):
    return g.Cast(x, to=TensorProto.FLOAT)


SPELLINGS = {
    "argmax_as_a_number": lambda g, x: real(g, g.ArgMax(x, axis=1)),
    "argmin_last_of_ties": lambda g, x: g.ArgMin(g.Round(x), axis=1, select_last_index=1),
    "cast_to_bool": lambda g, x: real(g, g.Cast(g.Relu(x), to=TensorProto.BOOL)),
    "cast_like": lambda g, x: g.CastLike(whole(g, x), 1.0),
    "rounding": lambda g, x: g.Concat(g.Floor(x), g.Ceil(x), g.Round(x), g.Sign(x), axis=1),
    "running_total": lambda g, x: g.CumSum(x, -1),
    "total_before": lambda g, x: g.CumSum(x, -1, exclusive=1),
    "total_from_the_end": lambda g, x: g.CumSum(x, -1, reverse=1),
    "total_after": lambda g, x: g.CumSum(x, -1, exclusive=1, reverse=1),
    "counting": lambda g, x: g.MatMul(x, g.CumSum(np.ones_like(W), 0, exclusive=1)),
    "waves": lambda g, x: g.MatMul(g.Add(g.Sin(x), g.Cos(x)), g.Add(g.Sin(W), g.Cos(W))),
    "fmod": lambda g, x: g.Mod(whole(g, x), -3, fmod=1),
    "infinity": lambda g, x: g.Or(g.IsInf(g.Log(g.Relu(x))), g.IsNaN(g.Sqrt(g.Neg(x)))),
    "clip_to_computed_limits": lambda g, x: g.Clip(x, g.Neg(g.Relu(0.5)), g.Tanh(0.5)),
    "function_of_a_constant": lambda g, x: g.Add(x, g.Softmax(g.Elu(numbers(4)))),
    "product_of_constants": lambda g, x: g.MatMul(x, g.MatMul(W, numbers(3, 2))),
    "vector_of_weights": lambda g, x: g.MatMul(x, W[:, 0]),
    "einsum": lambda g, x: g.Einsum(x, W.T, equation="...i, oi -> ...o"),
    "matlab_convolution": lambda g, x: g.Conv(
        g.Reshape(x, [0, 1, 2, 2]), numbers(3, 1, 2, 2), numbers(3), kernel_shape=[2, 2]
    ),
    "group_norm": lambda g, x: g.GroupNormalization(x, numbers(4), numbers(4), num_groups=2),
    "lp_norm": lambda g, x: g.Add(g.LpNormalization(x, p=1), g.LpNormalization(x)),
    "one_hot": lambda g, x: g.OneHot(whole(g, x), 3, [0.5, 2.0], axis=1),
    "sequence": lambda g, x: g.SequenceAt(g.SplitToSequence(x, axis=1, keepdims=0), -1),
    "range": lambda g, x: g.Mul(x, real(g, g.Range(9, 1, -2))),
    "size": lambda g, x: g.Reshape(x, g.Unsqueeze(g.Size(x), [0])),
    "constant_output": lambda g, x: g.ConstantOfShape(g.Shape(x)),
    "branch_on_a_shape": lambda g, x: g.If(
        g.Equal(g.Gather(g.Shape(x), 1), 4),
        then_branch=branch("Relu", x, "taken"),
        else_branch=branch("Det", x, "skipped"),
    ),
    "imputer_of_a_number": lambda g, x: g.Imputer(
        g.Relu(x), imputed_value_floats=[7.0], replaced_value_float=0.0
    ),
    "normalizer_max": lambda g, x: g.Normalizer(g.Relu(x), norm="MAX"),
    "one_hot_encoder": lambda g, x: g.OneHotEncoder(g.Mul(x, 2.0), cats_int64s=[2, -1, 0]),
    "label_encoder": lambda g, x: g.LabelEncoder(
        whole(g, x), keys_int64s=[1, -1], values_floats=[5.0, -6.0], default_float=9.0
    ),
    "gather_elements": lambda g, x: g.GatherElements(
        x, g.Slice(whole(g, g.Tanh(x)), [1], [4], [1]), axis=1
    ),
    "gather_the_largest": lambda g, x: g.GatherElements(g.Exp(x), g.ArgMax(x, axis=1), axis=-1),
    "scatter_elements": lambda g, x: g.ScatterElements(
        x, g.ArgMin(x, axis=1), g.ReduceSum(x, [1]), axis=1
    ),
    "assignment_to_columns": lambda g, x: g.Transpose(
        g.ScatterND(g.Transpose(x), [[-1], [1]], g.Transpose(g.MatMul(x, W[:, :2])))
    ),
    "clip_to_limits_that_are_not_folded": lambda g, x: g.Clip(
        x, g.Squeeze(g.Neg(g.Elu([0.5]))), g.Squeeze(g.Softsign([1.0]))
    ),
    "cropping_pad": lambda g, x: g.Concat(
        g.Pad(x, [0, -1, 0, 2], 7.0), g.Pad(x, [0, 1, 0, -3]), g.Pad(x, [0, -1, 0, -1]), axis=1
    ),
    "gather_nd_of_columns": lambda g, x: g.Transpose(g.GatherND(g.Transpose(x), [[3], [-4]])),
    "gather_nd_from_a_table": lambda g, x: g.GatherND(W, g.ArgMax(x, axis=1)),
    "mean_of_integers": lambda g, x: real(g, g.ReduceMean(whole(g, x), [1])),
    "reshaped_transposed_weights": lambda g, x: g.MatMul(x, g.Reshape(g.Transpose(W), [4, 3])),
    "slice_of_the_whole_batch": lambda g, x: g.Slice(x, [0, 1], [2**63 - 1, 3]),
    "linear_regressor": lambda g, x: g.LinearRegressor(x, coefficients=W.ravel(), targets=3),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling_matches_onnx_runtime(name):
    g = Graph(21)
    assert_matches_onnx_runtime(g, X, SPELLINGS[name](g, g.input("rows", 4)))


def test_the_newest_operators_follow_their_definitions():
    g = Graph(29)
    x = g.input("rows", 4)
    size = g.Abs(x)
    model = g.load(g.SwiGLU(x, size, alpha=2.0), g.GeGLU(x, size), g.Log1p(size), g.Expm1(x))
    gelu = ffnn.Builder().input(4).activation("gelu").build()(X)
    expected = [X / (1 + np.exp(-2 * X)) * abs(X), gelu * abs(X), np.log1p(abs(X)), np.expm1(X)]
    np.testing.assert_allclose(model(X), np.hstack(expected), 1e-6, 1e-6)


def test_erfc_follows_its_definition():
    g = Graph()
    g.Erfc(g.input("rows", 4))
    np.testing.assert_allclose(g.load()(X), np.vectorize(math.erfc)(X), atol=3e-7)


def test_an_old_gemm_flattens_its_operand():
    g = Graph(9)
    g.Gemm(g.input("rows", 2, 2), W, W[0])
    np.testing.assert_allclose(g.load()(X), np.float64(X) @ W + W[0], atol=1e-6)


@pytest.mark.parametrize("kind", [TensorProto.UINT32, TensorProto.UINT64])
def test_unsigned_constants_are_read_from_their_own_field(kind):
    g = Graph()
    g.Add(g.input("rows", 2), real(g, [0, 0]))
    g.initializers[0] = helper.make_tensor("c0", kind, [2], [3, 2**31])
    np.testing.assert_array_equal(g.load()([0, 0]), [[3, 2**31]])


def test_the_manual_lists_every_operator():
    sources = [ROOT / "src/base/functions.h", *(ROOT / "src/formats/onnx/operators").glob("*.c")]
    text = "".join(path.read_text() for path in sources)
    known = set(re.findall(r'(?:\{|X\(\w+, +\w+, +)"([A-Z]\w+)"(?:, lower_|, +\d|\))', text))
    table = (ROOT / "docs/models.md").read_text().split("## Operators")[1].split("###")[0]
    assert len(known) > 100
    assert known - set(re.findall(r"\w+", table)) == set()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64, np.float32])
@pytest.mark.parametrize("is_raw", [True, False])
def test_weights_of_each_type_are_read_exactly(dtype, is_raw):
    weights = np.array([[1.5, -3e-6, 0], [6e4, -0.1, 1e-7]]).astype(dtype)
    g = Graph()
    g.MatMul(g.input("rows", 2, dtype=dtype), weights)
    if not is_raw:
        kind = g.initializers[0].data_type
        g.initializers[0] = helper.make_tensor("c0", kind, weights.shape, weights.ravel())
    np.testing.assert_array_equal(g.load()(np.eye(2)), weights.astype(np.float32))


def test_a_constant_is_rounded_by_a_cast():
    values = np.float32([0.1, 3e-8, 2049, 7e4])
    g = Graph()
    g.Add(g.input("rows", 4), real(g, g.Cast(values, to=TensorProto.FLOAT16)))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(g.load()(np.zeros((1, 4)))[0], values.astype(np.float16))


def test_assignment_to_elements_of_a_batch_of_one():
    g = Graph()
    g.ScatterND(g.input(1, 4), [[[0, 3], [0, 1]]], [[7.0, 8.0]])
    assert_matches_onnx_runtime(g, X[:1])


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("k", [1, 3])
def test_top_k_takes_ties_and_infinities_in_order(k, largest):
    g = Graph()
    outputs = g.TopK(g.input("rows", 4), [k], largest=largest, outputs=2)
    x = np.vstack([X, X.round(), np.where(X > 1, X, -np.inf), np.where(X > 1, X, np.inf)])
    assert_matches_onnx_runtime(g, x, *outputs)
    assert np.isnan(g.load(*outputs)([[1, np.nan, 2, 3]])).all()


def test_an_element_outside_its_row_is_nan():
    g = Graph()
    g.GatherElements(g.input("rows", 2), g.input("rows", 1, dtype=np.int64), axis=1)
    np.testing.assert_array_equal(g.load()([[5, 6, -1], [5, 6, 2]]), [[6], [np.nan]])


# ---- The batch axis ----


@pytest.mark.parametrize("is_scaled", [False, True])
def test_a_free_width_is_the_one_that_the_layers_need(is_scaled):
    g = Graph()
    x = g.input(None, None)
    g.MatMul(g.Sub(x, X[0]) if is_scaled else x, W)
    assert_matches_onnx_runtime(g, X)


def test_a_free_width_that_nothing_settles_is_refused():
    g = Graph()
    g.MatMul(g.ReduceSum(g.input(None, None), [1]), W[:1])
    with pytest.raises(ffnn.UnsupportedError, match="input 'x0': axis 1 has no fixed length"):
        g.load()


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_a_vector_that_a_dense_layer_takes_whole_is_one_row(shape):
    g = Graph()
    g.MatMul(W.T, g.Sub(g.input(*shape), X[0].reshape(shape)))
    np.testing.assert_allclose(g.load()(X), (X - X[0]) @ W, atol=1e-6)


def test_any_other_vector_is_a_batch():
    g = Graph()
    g.MatMul(g.Unsqueeze(g.input(4), [1]), W[:1])
    np.testing.assert_allclose(g.load()(X[:, :1]), X[:, :1] @ W[:1])


def test_a_constant_repeated_for_a_fixed_batch_is_one_row():
    g = Graph()
    g.Concat(g.Add(g.input(4, 4), np.tile(X[0], (4, 1))), np.ones((4, 1), np.float32), axis=1)
    np.testing.assert_array_equal(g.load()(X), np.c_[X + X[0], np.ones(5)])


MIXERS = {
    "Gemm": lambda g, x: g.Gemm(x, W, transA=1),
    "MatMul": lambda g, x: g.MatMul(W.T, x),
    "Add": lambda g, x: g.Add(x, numbers(4, 4)),
    "Mul": lambda g, x: g.Mul(x, g.Transpose(x)),
    "Sub": lambda g, x: g.Sub(x, g.ReduceSum(x, [1], keepdims=0)),
    "Softmax": lambda g, x: g.Softmax(x, axis=0),
    "ReduceMean": lambda g, x: g.ReduceMean(x),
    "Concat": lambda g, x: g.Concat(x, X[:1], axis=0),
    "Trilu": lambda g, x: g.Trilu(x),
    "EyeLike": lambda g, x: g.EyeLike(x),
    "Gather": lambda g, x: g.Gather(x, 0),
    "Slice": lambda g, x: g.Slice(x, [0], [2]),
    "Reshape": lambda g, x: g.Reshape(x, [2, -1]),
    "Flatten": lambda g, x: g.Flatten(g.Transpose(x), axis=0),
    "ArgMax": lambda g, x: g.ArgMax(x),
    "GatherElements": lambda g, x: g.GatherElements(x, whole(g, x)),
    "CumSum": lambda g, x: g.CumSum(x, 0),
    "TopK": lambda g, x: g.TopK(x, [1], axis=0, outputs=2),
    "ScatterND": lambda g, x: g.ScatterND(x, [[0]], X[:1]),
}


@pytest.mark.parametrize("batch", ["rows", 4])
@pytest.mark.parametrize("op_type", MIXERS)
def test_mixing_rows_is_refused(op_type, batch):
    g = Graph()
    MIXERS[op_type](g, g.input(batch, 4))
    with pytest.raises(ffnn.UnsupportedError, match=rf"node 'n\d' \({op_type}\): .*(batch|mix)"):
        g.load()


REFUSALS = {
    "depends on the batch size": lambda g, x: g.Div(x, real(g, g.Size(x))),
    "does not begin with the batch": lambda g, x: g.Transpose(x),
    "attribute 'leak' is not supported": lambda g, x: g.Relu(x, leak=0.5),
    "approximate 'fast'": lambda g, x: g.Gelu(x, approximate="fast"),
    "domain 'com.example'": lambda g, x: g.Relu(x, domain="com.example"),
    "training mode; call eval": lambda g, x: g.Dropout(x, 0.5, True),
    "training mode": lambda g, x: g.BatchNormalization(x, *X[:4], training_mode=1),
    r"'c0', weight \[0, 0\] is NaN": lambda g, x: g.MatMul(x, W * np.nan),
    "strings": lambda g, x: g.Cast(x, to=TensorProto.STRING),
    "element type 17": lambda g, x: g.Cast(x, to=TensorProto.FLOAT8E4M3FN),
    "output 2, 'v0_1', is not supported": lambda g, x: g.Dropout(x, outputs=2)[1],
    "draws random numbers": lambda g, x: g.Add(x, g.RandomNormalLike(x)),
    "overflows its integer type": lambda g, x: g.Add(x, real(g, whole(g, g.constant(1e19)))),
    "divided by zero": lambda g, x: g.Add(x, real(g, g.Mod(7, 0))),
    "stored in the file, not an input": lambda g, x: g.MatMul(x, g.input(4, 3)),
    "weights must be constants": lambda g, x: g.Gemm(x, g.input(3, 4), transB=1),
    "not supported on integers": lambda g, x: g.ReduceL2(whole(g, x), [1]),
    "GatherND.*would mix rows": lambda g, x: g.GatherND(x, [[0, 1]]),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_gives_its_reason(reason):
    g = Graph(21)
    output = REFUSALS[reason](g, g.input("rows", 4))
    with pytest.raises(ffnn.UnsupportedError, match=reason):
        g.load(output)


MISTAKES = {
    "a step is 0": lambda g, x: g.Slice(x, [0], [2], [1], [0]),
    "differ in length": lambda g, x: g.Slice(x, [0, 0], [2], [1]),
    "do not add up to 4": lambda g, x: g.Split(x, [1, 5], axis=1, outputs=2),
    "two pads for each axis": lambda g, x: g.Pad(x, [1, 1]),
    "one positive depth": lambda g, x: g.OneHot(whole(g, x), 0, [0.0, 1.0]),
    "perm must list all 2 axes": lambda g, x: g.Transpose(x, perm=[0]),
    "repeats for each axis": lambda g, x: g.Tile(x, [2]),
    "it needs an axis": lambda g, x: g.Concat(x, x),
    "cannot be joined": lambda g, x: g.Concat(x, g.Unsqueeze(x, [1]), axis=1),
    "does not have length 1": lambda g, x: g.Squeeze(x, [1]),
    "no axis 2 among 2": lambda g, x: g.Softmax(x, axis=2),
    "axis 1 is listed twice": lambda g, x: g.ReduceSum(x, [1, -1]),
    "index 4 is outside": lambda g, x: g.Gather(x, 4, axis=1),
    "'alpha' has the wrong type": lambda g, x: g.Elu(x, alpha="one"),
    "must be a matrix": lambda g, x: g.Gemm(x, W[:, 0]),
    "cannot take a scalar": lambda g, x: g.MatMul(x, 2.0),
    "does not fit": lambda g, x: g.PRelu(g.ReduceSum(x, [1]), W[0]),
    "one k from 1 to 4": lambda g, x: g.TopK(x, [5], outputs=2),
    "p must be 1 or 2": lambda g, x: g.LpNormalization(x, p=3),
    "no such groups": lambda g, x: g.GroupNormalization(x, X[0], X[1], num_groups=3),
    "its step is 0": lambda g, x: g.Add(x, g.Range(0.0, 4.0, 0.0)),
    "a value for each key": lambda g, x: g.LabelEncoder(
        x, keys_floats=[1.0, 2.0], values_floats=[1.0]
    ),
    "do not make 5 outputs": lambda g, x: g.LinearRegressor(x, coefficients=W.ravel(), targets=5),
}


@pytest.mark.parametrize("reason", MISTAKES)
def test_an_invalid_node_is_named_with_its_mistake(reason):
    g = Graph(21)
    MISTAKES[reason](g, g.input("rows", 4))
    with pytest.raises(ffnn.FormatError, match=rf"node 'n\d' .*{reason}"):
        g.load()


def test_only_what_the_outputs_need_must_be_supported():
    g = Graph()
    x = g.input("rows", 4)
    g.Det(x)
    g.Neg(x)
    np.testing.assert_array_equal(g.load()(X), -X)


def test_nodes_may_come_in_any_order():
    g = Graph()
    output = g.Relu(g.Neg(g.MatMul(g.input("rows", 4), W)))
    g.nodes.reverse()
    np.testing.assert_allclose(g.load(output)(X), np.maximum(-X @ W, 0), atol=1e-6)


def test_every_name_of_a_value_can_be_selected():
    g = Graph()
    x = g.input("rows", 4)
    alias = g.Identity(x)
    total = g.ReduceSum(alias, [1])
    spread = g.Expand(total, g.Shape(x))
    unused = g.Neg(x)
    model = g.load(g.Div(x, spread)).select(alias, spread, unused)
    np.testing.assert_allclose(model(X), np.c_[X, np.tile(X.sum(1), (4, 1)).T, -X], 1e-6, 1e-6)


# ---- Labels ----


def test_a_label_from_the_logits_goes_to_their_probabilities():
    g = Graph()
    x = g.input("rows", 4)
    logits = g.MatMul(x, W)
    labels = np.array([2**60 + 1, -5, 7])
    model = g.load(g.Gather(labels, g.ArgMax(logits, axis=1)), g.Sigmoid(logits))
    assert model.output_width == 3
    np.testing.assert_array_equal(model.predict(X), labels[(X @ W).argmax(1)])


def test_a_label_goes_to_scores_that_were_shifted_and_scaled():
    g = Graph()
    logits = g.MatMul(g.input("rows", 4), W)
    scaled = g.Mul(g.Div(g.Sub(logits, g.ReduceLogSumExp(logits, [1])), 2.0), 3.0)
    model = g.load(g.ArgMax(logits, axis=1), g.Log(g.Softmax(scaled)))
    assert model.output_width == 3
    np.testing.assert_array_equal(model.predict(X), (X @ W).argmax(1))


def test_a_label_does_not_go_to_scores_in_another_order():
    g = Graph()
    logits = g.MatMul(g.input("rows", 4), W)
    signed_shares = g.Div(logits, g.ReduceSum(logits, [1]))
    model = g.load(g.ArgMax(logits, axis=1), signed_shares)
    assert [port.width for port in model.outputs] == [3, 3]
    np.testing.assert_array_equal(model.predict(X), (X @ W).argmax(1))


def test_a_policy_that_gives_only_its_action_gives_scores_and_a_rule():
    g = Graph()
    g.ArgMax(g.MatMul(g.input("rows", 4), W), axis=1, keepdims=0)
    model = g.load()
    np.testing.assert_allclose(model(X), X @ W, atol=1e-6)
    np.testing.assert_array_equal(model.predict(X), (X @ W).argmax(1))


def test_a_threshold_on_one_column_is_a_rule():
    g = Graph()
    score = g.MatMul(g.input("rows", 4), W[:, :1])
    model = g.load(score, g.Greater(score, 0.5))
    assert model.output_width == 1
    np.testing.assert_array_equal(model.predict(X), X @ W[:, 0] > 0.5)


def test_labels_without_scores_stay_columns_in_the_files_order():
    g = Graph()
    x = g.input("rows", 4)
    actions = g.Concat(g.ArgMax(x, axis=1), g.ArgMax(g.MatMul(x, W), axis=1), axis=1)
    assert_matches_onnx_runtime(g, X, actions, g.Greater(g.Abs(x), 0.5), g.Neg(x))
