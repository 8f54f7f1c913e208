"""Quantised files, as ONNX Runtime's quantiser and optimiser write them, against ONNX Runtime."""

import itertools
import logging

import numpy as np
import onnx
import pytest
from instruction_sets import INTEGER_SETS
from onnx import TensorProto, helper, numpy_helper
from onnx_tools import (
    Graph,
    assert_saves_faithfully,
    numbers,
    optimize_in_onnx_runtime,
    run_in_onnx_runtime,
)
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import ffnn
from ffnn._library import check, ffi, lib, new_struct

logging.getLogger().setLevel(logging.ERROR)  # the quantiser advises on every model


def dense(g, x, inputs, outputs):
    weights = numbers(inputs, outputs, seed=len(g.nodes)) / np.float32(inputs**0.5)
    bias = numbers(outputs, seed=1) / 2
    is_matrix = len(g.inputs[0].type.tensor_type.shape.dim) == 2
    return g.Gemm(x, weights.T, bias, transB=1) if is_matrix else g.Add(g.MatMul(x, weights), bias)


def classifier(g):
    hidden = g.Relu(dense(g, g.input("rows", 100), 100, 128))
    return g.Softmax(dense(g, g.Relu(dense(g, hidden, 128, 90)), 90, 5))


def gated(g):
    x = g.input("rows", 12)
    gate, value = g.Sigmoid(dense(g, x, 12, 12)), g.LeakyRelu(dense(g, x, 12, 12), alpha=0.2)
    return dense(g, g.Concat(g.Add(g.Mul(gate, value), x), g.Tanh(x), axis=1), 24, 1)


def items(g):
    hidden = g.Relu(dense(g, g.input("rows", 3, 70), 70, 128))
    return dense(g, g.Transpose(hidden, perm=[0, 2, 1]), 3, 2)


def convolution(g):
    x = g.Reshape(g.input("rows", 12), [-1, 3, 2, 2])
    return g.Flatten(g.Relu(g.Conv(x, numbers(5, 3, 2, 2), numbers(5))))


def float_model(build):
    g = Graph()
    model = onnx.shape_inference.infer_shapes(g.model(build(g)))
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim[1:]]
    return model, numbers(40, *shape, seed=5)


class Rows(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.batches = [{"x0": x}]

    def get_next(self):
        return self.batches.pop() if self.batches else None


UNSIGNED = {"activation_type": QuantType.QUInt8}
OPERATORS = {"quant_format": QuantFormat.QOperator}
STATIC = {
    "qdq": {},
    "qdq_per_channel": {**UNSIGNED, "per_channel": True},
    "qdq_unsigned": {**UNSIGNED, "weight_type": QuantType.QUInt8, "per_channel": True},
    "qdq_symmetric": {"extra_options": {"ActivationSymmetric": True, "AddQDQPairToWeight": True}},
    "qdq_16_bits": {"activation_type": QuantType.QUInt16, "weight_type": QuantType.QInt16},
    "qdq_4_bits": {"weight_type": QuantType.QInt4, "per_channel": True},
    "operators": {**OPERATORS, **UNSIGNED},
    "operators_signed": {**OPERATORS, "per_channel": True},
    "operators_unsigned": {**OPERATORS, **UNSIGNED, "weight_type": QuantType.QUInt8},
}
DYNAMIC = {
    "dynamic": {},
    "dynamic_unsigned": {"weight_type": QuantType.QUInt8, "per_channel": True},
}


def quantized(build, kind, folder):
    model, x = float_model(build)
    path = folder / "model.onnx"
    if kind in STATIC:
        quantization.quantize_static(model, path, Rows(x), **STATIC[kind])
    else:
        quantization.quantize_dynamic(model, path, **DYNAMIC[kind])
    return path.read_bytes(), x


# Where each integer product has its weights, their zero point and the rows' zero point.
PRODUCTS = {
    "MatMulInteger": (1, 3, 2),
    "ConvInteger": (1, 3, 2),
    "MatMulIntegerToFloat": (1, 5, 4),
    "DynamicQuantizeMatMul": (1, 3, None),
    **dict.fromkeys(["QLinearMatMul", "QLinearConv", "QGemm"], (3, 5, 2)),
}


def with_unsigned_weights(data):
    """The same function, with 128 added to signed weights and to their zero points.

    On x86 without VNNI, ONNX Runtime's sums of unsigned times signed bytes saturate at 16 bits.
    """
    model = onnx.load_from_string(data)
    graph = model.graph
    signed = {t.name: t for t in graph.initializer if t.data_type == TensorProto.INT8}
    for number, node in enumerate(graph.node):
        if node.op_type not in PRODUCTS:
            continue
        weights, zero, rows_zero = PRODUCTS[node.op_type]
        if node.input[weights] not in signed or (rows_zero and node.input[rows_zero] in signed):
            continue
        for at in weights, zero:
            shifted = numpy_helper.to_array(signed[node.input[at]]).astype(int) + 128
            node.input[at] = name = f"unsigned_{number}_{at}"
            graph.initializer.append(numpy_helper.from_array(np.array(shifted, np.uint8), name))
    return model.SerializeToString()


def row_by_row(data, x):
    data = with_unsigned_weights(data)
    return np.array([run_in_onnx_runtime(data, row[None])[0].ravel() for row in x])


def last_step(data):
    graph = onnx.load_from_string(data).graph
    scale = [node for node in graph.node if node.op_type == "DequantizeLinear"][-1].input[1]
    return next(numpy_helper.to_array(t).max() for t in graph.initializer if t.name == scale)


@pytest.mark.parametrize("is_optimized", [False, True], ids=["plain", "optimized"])
@pytest.mark.parametrize("kind", [*STATIC, *DYNAMIC])
@pytest.mark.parametrize("build", [classifier, gated, items, convolution])
def test_a_quantized_file_gives_onnx_runtimes_answer(build, kind, is_optimized, tmp_path):
    data, x = quantized(build, kind, tmp_path)
    if is_optimized:
        data = optimize_in_onnx_runtime(data, "EXTENDED", tmp_path)
    model, rows = ffnn.load(data, threads=1), x.reshape(len(x), -1)
    errors = abs(model(rows) - row_by_row(data, x))
    # A sum's last digit can move a hidden value by a step, but seldom does.
    step = last_step(data) if kind in STATIC else 5e-3
    assert errors.max() <= 2.01 * step
    assert np.mean(errors > 1e-5) < (0.5 if "16" in kind else 0.05)
    assert_saves_faithfully(model, rows, 2.01 * step)


def routes_of(model, x):
    """For each layer, the routes that it took."""
    made = ffi.new("ffnn_session **")
    check(lib.ffnn_session_create(model._handle, new_struct("ffnn_session_options"), made))
    session, y = ffi.gc(made[0], lib.ffnn_session_free), np.empty_like(model(x))
    check(
        lib.ffnn_run(session, ffi.from_buffer("float[]", x), len(x), ffi.from_buffer("float[]", y))
    )
    layers = range(lib.ffnn_model_layer_count(model._handle))
    return [lib.ffnn_session_layer_routes(session, layer) for layer in layers]


IN_BYTES = [kind for kind in [*STATIC, *DYNAMIC] if "16" not in kind]


@pytest.mark.parametrize("kind", IN_BYTES)
@pytest.mark.parametrize(("build", "wide_layers"), [(classifier, 2), (items, 1)])
def test_wide_layers_run_in_int8(build, wide_layers, kind, tmp_path):
    plain, x = float_model(classifier)
    if (
        routes_of(ffnn.load(plain.SerializeToString()).with_precision("int8"), x)[0]
        != lib.FFNN_DENSE_INT8
    ):
        pytest.skip("this CPU has no int8 instructions")
    data, x = quantized(build, kind, tmp_path)
    files = [data, optimize_in_onnx_runtime(data, "EXTENDED", tmp_path), ffnn.load(data).to_bytes()]
    for file, rows in itertools.product(files, [1, len(x)]):
        routes = routes_of(ffnn.load(file), x[:rows].reshape(rows, -1))
        assert routes[:wide_layers] == [lib.FFNN_DENSE_INT8] * wide_layers


@pytest.mark.parametrize("kind", IN_BYTES)
@pytest.mark.parametrize("isa", INTEGER_SETS)
def test_every_route_and_instruction_set_agrees(kind, isa, tmp_path, monkeypatch):
    data, x = quantized(classifier, kind, tmp_path)
    x[1], x[2, 7], x[3] = 0, np.nan, x[3] * (np.arange(100) == 4)
    expected = row_by_row(data, x)
    expected[2] = np.nan
    monkeypatch.setenv("FFNN_ISA", isa)
    for route in "automatic", "blas", "reproducible":
        np.testing.assert_allclose(ffnn.load(data, route=route)(x), expected, atol=8e-3)


@pytest.mark.parametrize("levels", [(0, 17), (-1, 2), (-7, 8), (-3, 100), (-510, 1)])
def test_a_rows_ties_round_as_in_onnx_runtime(levels, tmp_path):
    model, x = float_model(lambda g: dense(g, g.input("rows", 100), 100, 128))
    quantization.quantize_dynamic(model, tmp_path / "model.onnx")
    data = (tmp_path / "model.onnx").read_bytes()
    x = np.random.default_rng(0).integers(*levels, x.shape).astype(np.float32)
    expected = row_by_row(data, x)
    np.testing.assert_allclose(ffnn.load(data)(x), expected, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("kind", ["qdq", "operators", "dynamic"])
def test_a_quantized_classifier_keeps_its_classes_and_its_size(kind, tmp_path):
    data, x = quantized(classifier, kind, tmp_path)
    model = ffnn.load(data)
    np.testing.assert_array_equal(model.predict(x), row_by_row(data, x).argmax(1))
    assert len(model.to_bytes()) < 1.5 * len(data)


@pytest.mark.parametrize("kind", ["qdq", "operators"])
def test_quantising_is_a_jump_with_no_derivative(kind, tmp_path):
    def build(g):
        return dense(g, g.Relu(dense(g, g.input("rows", 100), 100, 128)), 128, 1)

    data, x = quantized(build, kind, tmp_path)
    assert not ffnn.load(data).jacobian(x).any()


def four_bits(g, number):
    g.initializers.append(helper.make_tensor("short", TensorProto.INT4, [], [number]))
    return "short"


def round_trip(g, x, *parameters, **attributes):
    return g.DequantizeLinear(
        g.QuantizeLinear(x, *parameters, **attributes), *parameters, **attributes
    )


BYTES = np.random.default_rng(0).integers(0, 256, (8, 5)).astype(np.uint8)
SCALES = abs(numbers(8, 5)) / 50 + 0.01
MICROSOFT = {"domain": "com.microsoft"}
U8, I8 = np.uint8, np.int8
SPELLINGS = {
    "an integer output": lambda g, x: g.QuantizeLinear(x, 0.02, I8(-3)),
    "no zero point": lambda g, x: round_trip(g, x, 0.25),
    "a scale for each column": lambda g, x: round_trip(g, x, SCALES[:, 0], BYTES[:, 0]),
    "blocks": lambda g, x: g.MatMul(x, g.DequantizeLinear(BYTES, SCALES[:3], axis=0, block_size=3)),
    "4 bits": lambda g, x: round_trip(g, x, 0.25, four_bits(g, -2)),
    "a scale for each input": lambda g, x: g.MatMul(
        round_trip(g, x, 0.03, U8(128)), g.DequantizeLinear(BYTES, SCALES[:, 0], axis=0)
    ),
    "transposed weights": lambda g, x: g.MatMul(
        x, g.Transpose(g.DequantizeLinear(BYTES.T, SCALES[0], axis=0))
    ),
    "another zero point": lambda g, x: g.DequantizeLinear(
        g.QuantizeLinear(x, 0.1, U8(9)), 0.3, U8(7)
    ),
    "a narrower range": lambda g, x: round_trip(g, round_trip(g, x, 0.01, U8(128)), 0.01, U8(250)),
    "a negative scale": lambda g, x: round_trip(g, g.Relu(x), -0.05, I8(0)),
    "a cast that wraps": lambda g, x: g.Cast(
        g.QuantizeLinear(x, 0.02, I8(0)), to=TensorProto.UINT8
    ),
    "integer sums": lambda g, x: g.Mod(
        g.MatMulInteger(g.QuantizeLinear(x, 0.02, U8(100)), BYTES, U8(100), BYTES[0]), np.int32(7)
    ),
    "a dynamic bias, as from tf2onnx": lambda g, x: g.Add(
        *(
            g.DequantizeLinear(*g.DynamicQuantizeLinear(y, outputs=3))
            for y in (x, numbers(8, seed=3))
        )
    ),
    "a table": lambda g, x: g.DequantizeLinear(
        g.Gather(BYTES, g.Cast(g.Abs(x), to=TensorProto.INT64)), 0.5, U8(3)
    ),
    "a choice": lambda g, x: g.QLinearWhere(
        g.Less(x, 0.0),
        *(g.QuantizeLinear(x, 0.02, U8(128)), 0.02, U8(128)),
        *(BYTES[:, 0], 0.013, U8(5)),
        *(0.031, U8(90)),
        **MICROSOFT,
    ),
    "a real result": lambda g, x: g.QGemm(
        *(g.QuantizeLinear(x, 0.02, U8(128)), 0.02, U8(128)),
        *(BYTES.view(I8), SCALES[0], np.zeros(5, I8)),
        np.int32([900, -5, 0, 7, 4000]),
        alpha=0.5,
        **MICROSOFT,
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_other_spellings(name):
    g, x = Graph(21), numbers(30, 8)
    data = g.model(SPELLINGS[name](g, g.input("rows", 8))).SerializeToString()
    model = ffnn.load(data)
    np.testing.assert_allclose(model(x), row_by_row(data, x), 1e-5, 1e-5)
    assert_saves_faithfully(model, x)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_weights_of_a_few_bits_in_blocks(bits, has_zero_points):
    random = np.random.default_rng(0)
    weights = random.integers(0, 256, (5, 3, 16 * bits // 8)).astype(U8)
    zero_points = random.integers(0, 256, (5, -(-3 * bits // 8))).astype(U8)
    g, x = Graph(), numbers(6, 40)
    operands = [g.input("rows", 40), weights, SCALES[:3].T, *[zero_points] * has_zero_points]
    g.MatMulNBits(*operands, K=40, N=5, bits=bits, block_size=16, **MICROSOFT)
    np.testing.assert_allclose(
        g.load()(x), row_by_row(g.model().SerializeToString(), x), 1e-4, 1e-4
    )


def test_weights_that_the_optimiser_puts_in_blocks(tmp_path):
    g, x, weights = Graph(21), numbers(6, 40), (30 * numbers(40, 5, seed=1)).astype(np.int8)
    g.MatMul(g.input("rows", 40), g.DequantizeLinear(weights, 0.01))
    data = optimize_in_onnx_runtime(g.model().SerializeToString(), "ALL", tmp_path)
    assert b"MatMulNBits" in data
    np.testing.assert_allclose(ffnn.load(data)(x), x @ (0.01 * weights), 1e-5, 1e-5)


def test_weights_packed_for_a_gpu_are_refused():
    g = Graph()
    operands = g.input("rows", 16), np.ones((1, 1, 8), U8), [0.5]
    g.MatMulNBits(*operands, K=16, N=1, block_size=16, weight_prepacked=1, **MICROSOFT)
    with pytest.raises(ffnn.UnsupportedError, match="packed for a GPU"):
        g.load()


def test_a_scale_for_each_row_of_the_batch_is_refused():
    g = Graph()
    round_trip(g, g.input(8, 3), SCALES[:, 0], axis=0)
    with pytest.raises(ffnn.UnsupportedError, match=r"QuantizeLinear.*differs from row to row"):
        g.load()
