"""Layer lists, and damaged safetensors files."""

import json
import struct

import numpy as np
import pytest
from onnx_tools import Graph, assert_saves_faithfully, numbers
from safetensors.numpy import save

import ffnn

X = numbers(5, 4)
W = numbers(4, 4, seed=1)
A, B, MEAN = numbers(3, 4, seed=2)
VARIANCE = A * A
CENTRED = X - X.mean(1, keepdims=True)
FLAX_BATCH_NORM = {
    "params/BatchNorm_0/scale": A,
    "params/BatchNorm_0/bias": B,
    "batch_stats/BatchNorm_0/mean": MEAN,
    "batch_stats/BatchNorm_0/var": VARIANCE,
}

LISTS = {
    "weight": ({"weight": W, "bias": B}, X @ W.T + B),
    "net.fc": ({"net.fc.kernel": W.astype(np.float64)}, X @ W),
    " relu , fc,leaky_relu:0.5, fc": (
        {"fc.weight": W},
        np.maximum(X.clip(0) @ W.T, X.clip(0) @ W.T / 2) @ W.T,
    ),
    "bn:0.25": (
        {"bn.running_mean": MEAN, "bn.running_var": VARIANCE, "bn.steps": np.array(3)},
        (X - MEAN) / np.sqrt(VARIANCE + 0.25),
    ),
    "ln": (
        {"ln.weight": A, "ln.bias": B},
        CENTRED / np.sqrt(X.var(1, keepdims=True) + 1e-5) * A + B,
    ),
    "n=rms_norm:0.5": ({"n.weight": A}, X / np.sqrt((X * X).mean(1, keepdims=True) + 0.5) * A),
    "Dense_0": ({"Dense_0/kernel": W, "Dense_0/bias": B}, X @ W + B),
    "params/mlp/Dense_0": ({"params/mlp/Dense_0/kernel": W}, X @ W),
    "Dense_0,LayerNorm_0": (
        {
            "params.Dense_0.kernel": np.eye(4, dtype=np.float32) / 512,
            "params.LayerNorm_0.scale": A,
            "params.LayerNorm_0.bias": B,
        },
        CENTRED / np.sqrt(X.var(1, keepdims=True) + 1e-6 * 512**2) * A + B,
    ),
    "params/BatchNorm_0": (FLAX_BATCH_NORM, (X - MEAN) / np.sqrt(VARIANCE + 1e-5) * A + B),
    "fc,act=prelu": (
        {"fc.weight": np.eye(4, dtype=np.float16), "act.weight": A[:1]},
        np.where(X > 0, X, X * A[0]),
    ),
}


@pytest.mark.parametrize("layers", LISTS)
def test_a_layer_list_gives_the_network(layers):
    tensors, expected = LISTS[layers]
    model = ffnn.load(save(tensors), layers=layers)
    np.testing.assert_allclose(model(X), expected, 1e-5, 1e-5)
    assert_saves_faithfully(model, X)


FILE = save({"10.weight": W[:2].copy(), "2.weight": W, "2.bias": B, "3.weight": A})


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (None, r'2 \(dense, 4 to 4\), 3 \(unknown, 4\), 10 \(dense, 4 to 2\).*"2,3,10"'),
        ("2,relu,10", r"leaves tensors unused: '3\.weight'"),
        ("2,3,10", "layer '3': say what it is"),
        ("2,3=rms_norm,10", "give its epsilon"),
        ("2,3=norm,10", "the kinds are"),
        ("2,3=batch_norm,10", "no running_mean"),
        ("2,3=dense,10", "not a matrix"),
        ("10,2", "layer '2': the weights take 4 inputs, but are given 2"),
        ("2,rleu", "'rleu' is neither an activation nor a layer.*Its layers are"),
        ("2:0.1", "too many parameters"),
        ("2,,10", "empty item"),
        ("relu", "names no layer"),
    ],
)
def test_a_wrong_list_is_explained(layers, message):
    with pytest.raises(ffnn.ArgumentError, match=message):
        ffnn.load(FILE, layers=layers)


def test_flax_layers_are_each_listed_once():
    with pytest.raises(ffnn.ArgumentError, match='list "params/BatchNorm_0,params/Dense_0"'):
        ffnn.load(save({**FLAX_BATCH_NORM, "params/Dense_0/kernel": W, "params/Dense_0/bias": B}))


def test_metadata_may_hold_any_character():
    file = save({r"\u0000.weight": W}, metadata={"a\0b": "\0\\\0", "\U0001f600": "\\"})
    np.testing.assert_allclose(ffnn.load(file, layers=r"\u0000")(X), X @ W.T, 1e-5, 1e-5)


def test_a_layer_is_selected_by_its_prefix():
    model = ffnn.load(FILE, layers="2,3=prelu,10")
    np.testing.assert_allclose(model.select("2")(X), X @ W.T + B, atol=1e-6)


def test_a_layer_list_is_not_for_onnx():
    g = Graph()
    g.Relu(g.input("rows", 4))
    with pytest.raises(ffnn.ArgumentError, match="for safetensors"):
        ffnn.load(g.model().SerializeToString(), layers="relu")


def with_header(header, data):
    return struct.pack("<Q", len(header)) + header.encode() + data


def described(data=bytes(16), **changes):
    entry = {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16], **changes}
    return with_header(json.dumps({"weight": entry}), data)


DAMAGED = {
    "header runs past the end": described()[:20],
    "'weight' runs past the end": described()[:-1],
    "1 bytes follow": described(bytes(17)),
    "follows a gap": described(bytes(20), data_offsets=[4, 20]),
    "do not match its shape": described(shape=[2, 3]),
    "impossible shape": described(shape=[2**40, 2**40]),
    "needs a dtype": described(data_offsets=[16, 0]),
    "duplicate": with_header('{"a": 1, "a": 2}', b""),
    "holds I32": described(dtype="I32"),
    "holds F8_E4M3": described(dtype="F8_E4M3"),
    "4 axes, as a convolution": described(shape=[1, 1, 2, 2]),
    "layer 'weight': weight .0, 0. is NaN": described(b"\xff" * 16),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_file_is_explained(message):
    with pytest.raises(ffnn.Error, match=message):
        ffnn.load(DAMAGED[message], layers="weight")
