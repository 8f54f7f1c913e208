"""Saved models: standard ONNX, the same bits again, and files that appear whole or not at all."""

import json
import os
import re
import resource
import signal
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_tools import Graph, assert_saves_faithfully, numbers, run_in_onnx_runtime

import ffnn

MODELS = Path(__file__).parents[1] / "models"
X = numbers(9, 4)


def activations():
    with pytest.raises(ffnn.ArgumentError) as error:
        ffnn.Builder().input(1).activation("?")
    return re.findall(r"\w+", str(error.value).split("choose from")[1])


def network(activation="relu"):
    builder = ffnn.Builder().input(4, name="x").dense(numbers(4, 19), numbers(19), name="hidden")
    if activation in ("sqrt", "log", "log1p", "reciprocal"):
        builder.activation("softplus").activation("clip:0.5:9")
    builder.activation(activation, name="active")
    return builder.dense(numbers(3, 19) / 4, layout="outputs_by_inputs", name="out").build()


@pytest.mark.parametrize(
    "activation",
    [*activations(), "selu:2:3", "silu:1.7", "hard_sigmoid:0.1:0.3", "l2_norm:9", "l1_norm:0"],
)
def test_every_activation_is_saved(activation):
    assert_saves_faithfully(network(activation), X)


@pytest.mark.parametrize(
    "case",
    [case for case in sorted(MODELS.glob("*/case.json")) if "refuse" not in case.parent.name],
    ids=lambda case: case.parent.name,
)
def test_every_corpus_model_is_saved(case):
    layers = json.loads(case.read_text()).get("layer_list")
    model = ffnn.load(case.with_name(f"model.{'safetensors' if layers else 'onnx'}"), layers=layers)
    x = np.load(case.with_name("input.npy"))
    copy = assert_saves_faithfully(model, x)
    assert copy.parameter_count == model.parameter_count


@pytest.mark.parametrize("alpha", [1, 1.702, -2, 0])
@pytest.mark.parametrize("width", [1, 19])
def test_silu_is_saved_in_the_oldest_opset(alpha, width):
    builder = ffnn.Builder().input(4).dense(numbers(4, width), numbers(width))
    builder.affine(scale=[0.5] * width).activation(f"silu:{alpha}").affine(scale=[3] * width)
    model = builder.activation("silu").build()
    copy = assert_saves_faithfully(model, X)
    assert onnx.load_from_string(model.to_bytes()).opset_import[0].version == 18
    np.testing.assert_equal(copy.trace(X), model.trace(X))


SWISH_OPERANDS = {
    "input": lambda g, x: x,
    "scaled_input": lambda g, x: g.Div(g.Sub(x, X[0]), 3.0),
    "constant": lambda g, x: g.constant(numbers(4, seed=3)),
    "unfolded_constant": lambda g, x: g.Elu(numbers(4, seed=3)),
    "one_column": lambda g, x: g.ReduceSum(x, [1]),
    "widened_column": lambda g, x: g.Expand(g.ReduceSum(x, [1]), g.Shape(x)),
    "product": lambda g, x: g.Mul(x, g.Sigmoid(g.Exp(x))),
    "sigmoid": lambda g, x: g.Sigmoid(x),
}


@pytest.mark.parametrize("alpha", [1.0, 0.5])
@pytest.mark.parametrize("name", SWISH_OPERANDS)
def test_swish_of_anything_is_saved(name, alpha):
    g = Graph(24)
    x = g.input("rows", 4)
    g.Mul(g.Swish(SWISH_OPERANDS[name](g, x), alpha=alpha), x)
    (expected,) = run_in_onnx_runtime(g.model().SerializeToString(), X)
    np.testing.assert_allclose(assert_saves_faithfully(g.load(), X)(X), expected, 2e-6, 1e-6)


def test_a_named_float64_constant_is_saved():
    g = Graph()
    x = g.input("rows", 4, dtype=np.float64)
    thirds = g.Expand(np.arange(4) / 3, g.Shape(x))
    model = g.load(g.Concat(g.Sub(x, thirds), thirds, axis=1))
    expected = np.tile(np.arange(4) / 3, (len(X), 1))
    copy = assert_saves_faithfully(model, X)
    np.testing.assert_allclose(copy(X), np.c_[X - expected, expected], atol=1e-6)


def test_selected_outputs_may_repeat_or_be_the_input():
    model = network().select("z1", "active", "x", "a1", "active")
    copy = assert_saves_faithfully(model, X)
    np.testing.assert_array_equal(copy.select("out")(X), network()(X))


def test_float64_constants_are_kept():
    mean = 1e9 + np.arange(4) / 3
    model = ffnn.Builder().input(4).affine(mean=mean, scale=[1 / 3] * 4, bias=[0.1] * 4).build()
    expected = X / 3 + 0.1
    np.testing.assert_allclose(ffnn.load(model.to_bytes())(mean + X), expected, atol=1e-6)
    near = (mean + X).astype(np.float32)
    (theirs,) = run_in_onnx_runtime(model.to_bytes(), near)
    np.testing.assert_allclose(theirs, (near - mean) / 3 + 0.1, 1e-6)


def test_an_index_that_is_not_whole_still_gives_nan():
    g = Graph()
    g.Gather(numbers(3, 2), g.input("rows", 1, dtype=np.int64))
    result = ffnn.load(g.load().to_bytes())(np.float32([[1], [1.5]]))
    np.testing.assert_array_equal(result, [numbers(3, 2)[1], [np.nan] * 2])


@pytest.mark.parametrize(
    "labels", [['a "b"', "é,\n", "007"], [3, -1, 2**62], [0.5, -1e-7, 2.0]], ids=repr
)
def test_columns_and_labels_are_kept(labels):
    columns = ["âge", 'say "x"', "a,b", " "]
    model = network().with_columns(columns).with_classes(labels)
    copy = assert_saves_faithfully(model, X)
    assert copy.feature_names_in_.tolist() == columns
    assert copy.classes_.tolist() == labels
    np.testing.assert_array_equal(copy.predict(X), model.predict(X))


def test_a_rule_that_was_removed_stays_removed():
    model = ffnn.Builder().input(4).activation("softmax").build().with_classes(None, rule="none")
    assert ffnn.load(model.to_bytes()).classes_ is None


def test_replacing_a_file_keeps_its_permissions_and_links(tmp_path):
    target, link = tmp_path / "model.onnx", tmp_path / "latest.onnx"
    target.write_bytes(b"old")
    target.chmod(0o640)
    link.symlink_to(target)
    network().save(link)
    assert target.read_bytes() == network().to_bytes()
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(tmp_path):
    target = tmp_path / "model.onnx"
    target.write_bytes(b"old")
    model = network()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(ffnn.FileError, match="too large"):
            model.save(target)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_bytes() == b"old"


def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, reason in [("", "a directory"), ("pipe", "not a regular"), ("no/x", "No such file")]:
        with pytest.raises(ffnn.FileError, match=reason):
            network().save(tmp_path / name)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_table_that_many_look_ups_share_is_held_saved_and_counted_once(dtype):
    g = Graph()
    entries = numbers(1 << 16, 16).astype(dtype)
    table = g.constant(entries)
    found = [g.Gather(table, g.input("N", dtype=np.int64)) for _ in range(60)]
    model = g.load(g.Concat(*found, axis=1))
    x = np.random.default_rng(0).integers(len(entries), size=(3, 60))
    np.testing.assert_array_equal(model(x.astype(np.float32)), entries[x].reshape(3, -1))
    assert model.parameter_count == entries.size
    assert len(model.to_bytes()) < 5 * entries.size
    assert_saves_faithfully(model, x.astype(np.float32))


@pytest.mark.parametrize("width", [4, 64])
def test_tied_weights_are_saved_and_counted_once(width):
    g = Graph()
    weights = g.constant(numbers(width, width) / 8)
    hidden = g.Tanh(g.MatMul(g.input("N", width), weights))
    model = g.load(g.Gemm(g.Tanh(g.MatMul(hidden, weights)), weights, transB=1))
    assert model.parameter_count == width * width
    assert assert_saves_faithfully(model, numbers(3, width)).parameter_count == width * width
