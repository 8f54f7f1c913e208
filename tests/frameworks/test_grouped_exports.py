"""Fresh exports of networks that work on part of a row, from both PyTorch exporters and tf2onnx."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
import torch
from torch import nn
from torch.nn import functional

import ffnn

ITEMS, WIDTH, MEMBERS = 5, 6, 3
# As many rows as items, so that a mistaken axis would still fit.
SETS = np.random.default_rng(0).normal(size=(ITEMS, ITEMS, WIDTH)).astype(np.float32)

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_gives(path, expected):
    model, rows = ffnn.load(path), SETS.reshape(len(SETS), -1)
    np.testing.assert_allclose(model(rows), np.reshape(expected, (len(rows), -1)), 3e-5, 3e-5)
    np.testing.assert_array_equal(ffnn.load(model.to_bytes())(rows), model(rows))


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32) / 2


def w(*shape):
    return torch.from_numpy(weights(*shape))


def linear(x, outputs):
    return functional.linear(x, w(outputs, x.shape[-1]), w(outputs))


def attention_pool(x):
    h = torch.tanh(functional.layer_norm(linear(x, 20), (20,), w(20), w(20) + 1))
    mask = x[..., :1] > -1.5
    scores = linear(h, 1).masked_fill(~mask, -1e4)
    pooled = (scores.softmax(1) * h).sum(1)
    return torch.cat([pooled, h.amax(1), (h * mask).sum(1) / mask.sum(1).clamp(min=1)], -1)


def equivariant_sets(x):
    h = functional.gelu(linear(x, 8) - linear(x.mean(1, keepdim=True), 8))
    h = torch.cat([h, h.max(1, keepdim=True).values.expand(-1, ITEMS, -1)], -1)
    h = functional.glu(linear(functional.normalize(h, dim=-1), 12))
    flat = linear(h.reshape(-1, 6), 4).relu()
    return linear(flat, 1).view(-1, ITEMS).log_softmax(-1)


def mixer(x):
    h = x + linear(functional.silu(linear(x.transpose(1, 2), 7)), ITEMS).transpose(1, 2)
    h = functional.batch_norm(h, w(ITEMS), w(ITEMS) ** 2 + 1, w(ITEMS), w(ITEMS))
    return linear(w(2, ITEMS) @ h, 3).logsumexp(1)


def members_first(x):
    h = x.flatten(1).expand(MEMBERS, -1, -1)
    h = torch.baddbmm(w(MEMBERS, 1, 9), h, w(MEMBERS, ITEMS * WIDTH, 9)).relu()
    h = functional.layer_norm(linear(h, 9), (9,))
    h = (h @ w(MEMBERS, 9, 4)).softmax(-1)
    return torch.cat([h.mean(0), h.var(0), h.permute(1, 0, 2).flatten(1)], 1)


def members_in_the_batch(x):
    """BatchEnsemble, as its authors stack it."""
    rows = x.shape[0]
    h = x.flatten(1).repeat(MEMBERS, 1)
    scales = w(MEMBERS, ITEMS * WIDTH).repeat(1, rows).view(-1, ITEMS * WIDTH)
    h = linear(linear(h * scales, 7).relu(), 2)
    return h.view(MEMBERS, -1, 2).mean(0)


def stacked_members(x):
    """Gives [members, rows, outputs]."""
    return torch.einsum("bi,kio->kbo", x.flatten(1), w(MEMBERS, ITEMS * WIDTH, 2)).tanh()


def experts_for_each_item(x):
    gates = linear(x, MEMBERS).softmax(-1)
    h = torch.einsum("btc,ech->bteh", x, w(MEMBERS, WIDTH, 7)).relu()
    h = torch.einsum("bteh,eoh->bteo", h, w(MEMBERS, 4, 7))
    return torch.einsum("...e,...eo->...o", gates, h)


def interactions(x):
    h = linear(x, 4)
    pairs = torch.bmm(h, h.transpose(1, 2))
    crossed = torch.einsum("bid,bjd->bijd", h, h).flatten(1, 2)
    compressed = torch.einsum("bkd,mk->bmd", crossed, w(2, ITEMS * ITEMS)).sum(-1)
    attended = (pairs / 2).softmax(-1) @ h
    scores = (h @ h.mean(1).unsqueeze(-1)).squeeze(-1)
    return torch.cat([attended.flatten(1), compressed / 10, scores], 1)


def one_network_for_each_feature(x):
    """A neural additive model."""
    h = (x.flatten(1).unsqueeze(-1) * w(ITEMS * WIDTH, 8) + w(ITEMS * WIDTH, 8)).relu()
    h = (h.unsqueeze(2) @ w(ITEMS * WIDTH, 8, 3)).squeeze(2).tanh()
    return torch.einsum("bfh,fh->b", h, w(ITEMS * WIDTH, 3))


def best_item(x):
    return linear(x[torch.arange(x.shape[0]), linear(x, 1).squeeze(-1).argmax(1)], 3)


def assigned_columns(x):
    y = torch.zeros_like(x[..., 0])
    for k in range(ITEMS):
        y[:, k] = linear(x[:, k], k + 1).sum(1)
    return y


def ordered_pairs(x):
    scores = linear(x, 1)
    return torch.triu((scores - scores.transpose(1, 2)).sigmoid(), 1).sum(-1)


def pooling_windows(x):
    h = linear(x, 8).transpose(1, 2)
    pools = [functional.max_pool1d(h, ITEMS), functional.avg_pool1d(h, ITEMS)]
    return torch.cat([*pools, functional.adaptive_avg_pool1d(h, 1)], 1)


def joined_members(x):
    members = [linear(x[:, k], 4) for k in range(MEMBERS)]
    return torch.cat(members).view(MEMBERS, -1, 4).softmax(-1).mean(0)


TORCH = [
    best_item,
    assigned_columns,
    pooling_windows,
    joined_members,
    ordered_pairs,
    attention_pool,
    equivariant_sets,
    mixer,
    members_first,
    members_in_the_batch,
    stacked_members,
    experts_for_each_item,
    interactions,
    one_network_for_each_feature,
]


class Network(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize("way", ["dynamo", "legacy", "legacy-fixed", "legacy-opset-13"])
@pytest.mark.parametrize("function", TORCH)
def test_torch(function, way, tmp_path, monkeypatch):
    if function is ordered_pairs and way == "legacy-opset-13":
        pytest.skip("Trilu came in opset 14")
    x, made = torch.from_numpy(SETS), {}

    def remembered(*shape):
        """Made before the export, in which shapes and NumPy are traced."""
        shape = tuple(map(int, shape))
        if shape not in made:
            made[shape] = torch.from_numpy(weights(*shape))
        return made[shape]

    monkeypatch.setitem(globals(), "w", remembered)
    expected = function(x)
    options = {
        "dynamo": {"dynamic_shapes": ({0: torch.export.Dim("rows")},), "verbose": False},
        "legacy": {"dynamic_axes": {"x": [0]}},
        "legacy-fixed": {},
        "legacy-opset-13": {"dynamic_axes": {"x": [0]}, "opset_version": 13},
    }[way]
    path = tmp_path / "model.onnx"
    network = Network(function).eval()
    torch.onnx.export(network, (x,), path, dynamo=way == "dynamo", input_names=["x"], **options)
    assert_gives(path, expected.transpose(0, 1) if function is stacked_members else expected)


@pytest.mark.parametrize("is_fixed", [False, True], ids=["free", "fixed"])
@pytest.mark.parametrize(("mode", "length"), [("sum", 4), ("mean", 4), ("max", 4), ("mean", 100)])
def test_bags_with_padding(mode, length, is_fixed, tmp_path):
    """The legacy exporter cannot write these."""
    table = w(7, 3)
    bag = nn.EmbeddingBag.from_pretrained(table, mode=mode, padding_idx=2).eval()
    rows = np.random.default_rng(0).integers(0, 7, (40, length))
    rows[0], rows[1, 1:], rows[2, :-1] = 2, 2, 2
    x, path = torch.from_numpy(rows), tmp_path / "model.onnx"
    shapes = None if is_fixed else ({0: torch.export.Dim("rows")},)
    torch.onnx.export(bag, (x[:3],), path, dynamic_shapes=shapes, optimize=False, verbose=False)
    model = ffnn.load(path)
    np.testing.assert_allclose(model(rows), bag(x), 3e-5, 3e-5)
    np.testing.assert_array_equal(ffnn.load(model.to_bytes())(rows), model(rows))


def keras_sets(x):
    layers = keras.layers
    h = layers.LayerNormalization()(layers.Dense(9, "gelu")(x))
    h = layers.BatchNormalization()(layers.TimeDistributed(layers.Dense(7, "relu"))(h))
    pools = [layers.GlobalAveragePooling1D()(h), layers.GlobalMaxPooling1D()(h)]
    scores = layers.Flatten()(layers.Softmax(axis=1)(layers.Dense(1)(h)))
    return layers.Concatenate()([*pools, scores])


def keras_members(x):
    layers = keras.layers
    h = layers.EinsumDense("btc,tcd->btd", (ITEMS, 8), "relu", "td")(x)
    h = layers.EinsumDense("btd,dkh->btkh", (ITEMS, MEMBERS, 4), "tanh", "kh")(h)
    return layers.EinsumDense("btkh,kho->bto", (ITEMS, 2))(h)


def keras_dots(x):
    layers = keras.layers
    h = layers.Dense(4)(x)
    query = layers.Dense(4)(layers.Flatten()(x))
    dots = [layers.Dot(2)([h, h]), layers.Dot((2, 1), normalize=True)([h, query])]
    return layers.Concatenate()([layers.Flatten()(dot) for dot in dots])


def tensor_dots(x):
    h = tf.nn.relu(tf.tensordot(x, weights(WIDTH, 7), 1) + weights(7))
    h = tf.tensordot(tf.transpose(h, [1, 0, 2]), weights(7, 4), 1)
    h = tf.nn.softmax(tf.matmul(h, weights(ITEMS, 4, 3)), axis=0)
    return tf.reduce_sum(h * weights(ITEMS, 1, 3), 0)


def tensor_einsums(x):
    h = tf.einsum("bi,kih->kbh", tf.reshape(x, [-1, ITEMS * WIDTH]), weights(MEMBERS, 30, 4))
    h = tf.einsum("kbh,kho->bko", tf.nn.relu(h), weights(MEMBERS, 4, 7))
    pairs = tf.matmul(h, h, transpose_b=True) / 10
    return tf.einsum("bk,bko->bo", tf.nn.softmax(pairs[:, 0]), h)


def dot_interaction(x):
    """As in TensorFlow Recommenders."""
    pairs = tf.matmul(x, x, transpose_b=True)
    ones = tf.ones_like(pairs)
    lower = tf.boolean_mask(pairs, ones - tf.linalg.band_part(ones, 0, -1))
    return tf.reshape(lower, (tf.shape(x)[0], ITEMS * (ITEMS - 1) // 2))


def top_experts(x):
    gates, chosen = tf.math.top_k(x[:, 0] @ weights(WIDTH, 4), 2)
    experts = tf.einsum("btc,eco->beo", x, weights(4, WIDTH, 3))
    return tf.reduce_sum(tf.gather(experts, chosen, batch_dims=1) * gates[..., None], 1)


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize("rows", [None, len(SETS)], ids=["free", "fixed"])
@pytest.mark.parametrize(
    "function",
    [
        keras_sets,
        keras_members,
        keras_dots,
        tensor_dots,
        tensor_einsums,
        dot_interaction,
        top_experts,
    ],
)
def test_tf2onnx(function, rows, opset, tmp_path):
    network = function
    if function.__name__.startswith("keras"):
        keras.utils.set_random_seed(0)
        x = keras.Input(SETS.shape[1:])
        network = keras.Model(x, function(x))
    signature = [tf.TensorSpec((rows, *SETS.shape[1:]), tf.float32)]
    path = tmp_path / "model.onnx"
    traced = tf.function(lambda x: network(x))
    tf2onnx.convert.from_function(traced, signature, opset, output_path=path)
    assert_gives(path, network(tf.constant(SETS)))
