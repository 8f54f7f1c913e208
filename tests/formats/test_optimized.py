"""Files that ONNX Runtime's optimiser saved, and the operators that it makes."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_tools import (
    Graph,
    assert_saves_faithfully,
    numbers,
    optimize_in_onnx_runtime,
    run_in_onnx_runtime,
)

import ffnn

W, B, GAIN = numbers(4, 4, seed=1), numbers(4, seed=2), numbers(4, seed=3)
MICROSOFT = {"domain": "com.microsoft"}


def biased(g, x):
    return g.Add(g.MatMul(x, W), B)


def gelu(g, x):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)


def rms_norm(g, x):
    squares = g.ReduceMean(g.Pow(x, 2.0), axes=[-1])
    return g.Mul(g.Div(x, g.Sqrt(g.Add(squares, 1e-3))), GAIN)


def after_gemm(activation, **attributes):
    return "FusedGemm", lambda g, x: getattr(g, activation)(
        g.Gemm(g.Flatten(x), numbers(12, 5), numbers(5), alpha=0.5), **attributes
    )


FUSIONS = {
    **{name: after_gemm(name) for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")},
    **{name: after_gemm(name, alpha=0.3) for name in ("LeakyRelu", "Elu", "ThresholdedRelu")},
    "Selu": after_gemm("Selu", alpha=0.3, gamma=2.0),
    "HardSigmoid": after_gemm("HardSigmoid", alpha=0.3, beta=0.1),
    "scaled": ("FusedMatMul", lambda g, x: g.Mul(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])), 0.3)),
    "gelu": ("Gelu", gelu),
    "biased gelu": ("BiasGelu", lambda g, x: gelu(g, g.Add(g.Tanh(x), B))),
    "silu": ("QuickGelu", lambda g, x: g.Mul(x, g.Sigmoid(g.Mul(x, 1.5)))),
    "rms": ("SimplifiedLayerNormalization", rms_norm),
    "residual": (
        "SkipLayerNormalization",
        lambda g, x: g.LayerNormalization(g.Add(biased(g, x), x), GAIN, B, epsilon=0.01),
    ),
}


def assert_agrees(data, expected_from):
    x = numbers(7, 3, 4)
    expected = np.hstack([y.reshape(7, -1) for y in run_in_onnx_runtime(expected_from, x)])
    model = ffnn.load(data)
    np.testing.assert_allclose(model(x.reshape(7, -1)), expected, 2e-5, 2e-5)
    assert_saves_faithfully(model, x.reshape(7, -1))


@pytest.mark.parametrize("name", FUSIONS)
def test_a_fusion_gives_the_original_answer(name, tmp_path):
    fused, build = FUSIONS[name]
    g = Graph(17)
    data = g.model(g.Neg(build(g, g.input("rows", 3, 4)))).SerializeToString()
    optimized = optimize_in_onnx_runtime(data, "ALL", tmp_path)
    assert fused in [node.op_type for node in onnx.load_from_string(optimized).graph.node]
    assert_agrees(optimized, data)


def moved(g, x):
    return g.Transpose(x, perm=[1, 0, 2])


OPERATORS = {
    "fast gelu": lambda g, x: [g.FastGelu(x, B, **MICROSOFT), g.FastGelu(x, **MICROSOFT)],
    "quick gelu": lambda g, x: [g.QuickGelu(x, **MICROSOFT)],
    "the sum before a normalisation": lambda g, x: g.SkipSimplifiedLayerNormalization(
        x, g.Tanh(x), GAIN, B, epsilon=0.1, outputs=4, **MICROSOFT
    )[::3],
    "a moved batch": lambda g, x: [
        g.FusedMatMul(moved(g, x), moved(g, x), transBatchA=1, transBatchB=1, **flags, **MICROSOFT)
        for flags in ({"transA": 1}, {"transB": 1, "alpha": 0.5})
    ],
    "a convolution": lambda g, x: [
        g.FusedConv(
            x, numbers(2, 3, 4), B[:2], activation="Clip", activation_params=[0.0, 2.0], **MICROSOFT
        )
    ],
}


@pytest.mark.parametrize("name", OPERATORS)
def test_a_fused_operator(name):
    g = Graph()
    data = g.model(*OPERATORS[name](g, g.input("rows", 3, 4))).SerializeToString()
    assert_agrees(data, data)


def test_a_fused_product_across_the_batch_is_refused():
    g = Graph()
    x = g.Tanh(g.input("rows", 4))
    g.FusedMatMul(x, x, transA=1, **MICROSOFT)
    with pytest.raises(ffnn.UnsupportedError, match=r"FusedMatMul.*mix rows"):
        g.load()


CORPUS = [
    path
    for path in sorted((Path(__file__).parents[1] / "models").glob("*/model.onnx"))
    if not path.parent.name.startswith("refuse") and not path.with_suffix(".onnx.data").exists()
]
assert CORPUS


@pytest.mark.parametrize("level", ["BASIC", "EXTENDED", "ALL"])
@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.parent.name)
def test_the_corpus_at_each_level(path, level, tmp_path):
    model = ffnn.load(optimize_in_onnx_runtime(path.read_bytes(), level, tmp_path))
    scores = model(np.load(path.with_name("input.npy")))
    np.testing.assert_allclose(scores, np.load(path.with_name("expected.npy")), 1e-4, 1e-4)
