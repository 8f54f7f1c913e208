"""The recipes in docs/models.md, and fresh exports of varied networks from each framework."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
import torch
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.nn import functional

import ffnn

MANUAL = Path(__file__).parents[2] / "docs" / "models.md"
WIDTH = 8
ROWS = np.random.default_rng(0).normal(size=(13, WIDTH)).astype(np.float32)

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_gives(path, expected, **options):
    if isinstance(expected, tuple | list):
        expected = np.hstack([np.reshape(part, (len(ROWS), -1)) for part in expected])
    model = ffnn.load(path, **options)
    expected = np.reshape(expected, (len(ROWS), -1))
    np.testing.assert_allclose(model(ROWS), expected, rtol=2e-5, atol=2e-5)
    np.testing.assert_array_equal(ffnn.load(model.to_bytes())(ROWS), model(ROWS))


# ---- The manual's recipes ----


@pytest.fixture
def follow_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def follow(heading, model):
        found = re.search(rf"### {heading}\n.*?```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        exec(found[1], {"model": model, "x": ROWS})

    return follow


def small_torch_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(WIDTH, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 3))


def test_pytorch_recipe(follow_recipe):
    model = small_torch_network()
    follow_recipe("PyTorch", model)
    assert_gives("model.onnx", model(torch.from_numpy(ROWS)).detach())


def test_safetensors_recipe(follow_recipe):
    model = small_torch_network().eval()
    follow_recipe("PyTorch weights alone", model)
    expected = model(torch.from_numpy(ROWS)).detach()
    assert_gives("model.safetensors", expected, layers="0,1,relu,3")


def test_scikit_learn_recipe(follow_recipe):
    labels = np.where(ROWS[:, 0] > 0, "yes", "no")
    model = make_pipeline(StandardScaler(), MLPClassifier(random_state=0)).fit(ROWS, labels)
    follow_recipe("scikit-learn", model)
    assert_gives("model.onnx", model.predict_proba(ROWS))
    np.testing.assert_array_equal(ffnn.load("model.onnx").predict(ROWS), model.predict(ROWS))


def test_keras_recipe(follow_recipe):
    model = keras_network(KERAS_NETWORKS["batch_norm"])
    follow_recipe("Keras", model)
    assert_gives("model.onnx", model(ROWS))


def test_tensorflow_recipe(follow_recipe):
    model = keras_network(lambda x: L.Dense(2, "gelu")(L.Normalization(mean=1, variance=4)(x)))
    follow_recipe("TensorFlow", model)
    assert_gives("model.onnx", model(ROWS))


# ---- PyTorch ----


class Network(nn.Module):
    """Two square layers, any further modules, and a forward pass given as a function."""

    def __init__(self, forward, *modules):
        super().__init__()
        self.a, self.b = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.more = nn.Sequential(*modules)
        self.p = nn.Parameter(torch.randn(WIDTH))
        self.function = forward

    def forward(self, x):
        return self.function(self, x)


def layers(*modules):
    return Network(lambda m, x: m.b(m.more(m.a(x))), *modules)


def categories(x):
    return (x.abs() * 2).long().clamp(0, 4)


TORCH_NETWORKS = {
    "activations": lambda: layers(
        nn.CELU(0.5), nn.Tanhshrink(), nn.Softsign(), nn.Hardsigmoid(), nn.LogSigmoid()
    ),
    "shrinks": lambda: layers(nn.Softshrink(0.1), nn.Hardshrink(0.2), nn.Softplus(2, 5)),
    "softmin": lambda: layers(nn.Mish(), nn.AlphaDropout(), nn.Hardswish(), nn.Softmin(1)),
    "norms": lambda: layers(
        nn.LayerNorm(WIDTH, elementwise_affine=False),
        nn.PReLU(),
        nn.GroupNorm(2, WIDTH),
        nn.BatchNorm1d(WIDTH, affine=False),
    ),
    "glu": lambda: layers(nn.GLU(), nn.Linear(4, WIDTH)),
    "weight_norm": lambda: layers(nn.utils.parametrizations.weight_norm(nn.Linear(WIDTH, WIDTH))),
    "spectral_norm": lambda: layers(nn.utils.spectral_norm(nn.Linear(WIDTH, WIDTH))),
    "tied_weights": lambda: Network(lambda m, x: functional.linear(m.a(x).relu(), m.a.weight.t())),
    "columns": lambda: Network(lambda m, x: (m.a.weight @ x.T + m.p[:, None]).T),
    "dueling": lambda: Network(lambda m, x: m.b(x)[:, :1] + m.a(x) - m.a(x).mean(1, keepdim=True)),
    "gaussian_policy": lambda: Network(lambda m, x: (m.a(x).tanh(), m.p.exp().expand_as(x))),
    "observation_clip": lambda: Network(lambda m, x: m.a(x.nan_to_num().clamp(-m.p.abs(), m.p))),
    "variance": lambda: Network(lambda m, x: (x - x.mean(-1, True)) / x.std(-1, keepdim=True)),
    "cosine": lambda: Network(lambda m, x: functional.cosine_similarity(m.a(x), m.b(x))),
    "dot_product": lambda: Network(lambda m, x: m.a(x)[:, None] @ m.b(x)[:, :, None]),
    "maxout": lambda: Network(lambda m, x: m.a(x).view(-1, 4, 2).amax(2)),
    "ensemble": lambda: Network(lambda m, x: torch.stack([m.a(x), m.b(x), x]).mean(0)),
    "experts": lambda: Network(
        lambda m, x: (torch.stack([m.a(x), m.b(x)], 1) * x[:, :2].softmax(1)[..., None]).sum(1)
    ),
    "indexing": lambda: Network(
        lambda m, x: m.a(torch.cat([x[:, [5, 0]], x[..., 1::2], x.flip(1)[:, -2:]], -1))
    ),
    "unbind": lambda: Network(lambda m, x: torch.stack(m.a(x).unbind(1)[::-1], 1)),
    "split": lambda: Network(lambda m, x: torch.cat(m.a(x).split([3, 5], 1)[::-1], 1)),
    "bias_column": lambda: Network(
        lambda m, x: m.a(torch.cat([x[:, 1:], torch.ones(x.shape[0], 1)], 1))
    ),
    "repeat": lambda: Network(lambda m, x: m.a(x[:, :4].repeat(1, 2)) + m.p.repeat(x.shape[0], 1)),
    "pad": lambda: Network(lambda m, x: m.a(functional.pad(x[:, :5], (1, 2)))),
    "mask": lambda: Network(lambda m, x: m.a(x).masked_fill((x > 1) & ~(x > 2), -1e9).softmax(-1)),
    "log_sum_exp": lambda: Network(lambda m, x: m.a(x) - m.a(x).logsumexp(1, keepdim=True)),
    "squeeze": lambda: Network(lambda m, x: m.a(x.unsqueeze(1))[..., :1].squeeze(-1).squeeze(1)),
    "symlog": lambda: Network(lambda m, x: m.a(x.sign() * x.abs().log1p())),
    "einsum": lambda: Network(lambda m, x: torch.einsum("bi,oi->bo", x, m.a.weight)),
    "embedding": lambda: Network(
        lambda m, x: m.a(m.more(categories(x)).mean(1)), nn.Embedding(5, WIDTH)
    ),
    **{
        f"embedding_bag_{mode}": lambda mode=mode: Network(
            lambda m, x: m.a(m.more(categories(x))), nn.EmbeddingBag(5, WIDTH, mode=mode)
        )
        for mode in ("sum", "mean", "max")
    },
    "weighted_bags": lambda: Network(
        lambda m, x: m.more[0](categories(x).view(-1, 4), None, x.view(-1, 4)).view(-1, 6),
        nn.EmbeddingBag(5, 3, mode="sum"),
    ),
    "pairs_of_indices": lambda: Network(lambda m, x: x.view(-1, 4, 2)[:, [3, 1, 1], [0, 0, 1]]),
    "trigonometric": lambda: Network(
        lambda m, x: (
            torch.atan2(m.a(x), x) + x.sigmoid().tan() + x.sigmoid().asin() * x.cos().atan()
        )
    ),
    "one_hot": lambda: Network(
        lambda m, x: m.a(functional.one_hot(categories(x[:, 0]), WIDTH).float())
    ),
}

TORCH_EXPORTS = {
    "dynamo": {"dynamic_shapes": ({0: "rows"},)},
    "dynamo_square_batch": {},
    "script": {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}},
    "script_square_batch_opset_12": {"dynamo": False, "opset_version": 12},
}


@pytest.mark.parametrize("export", TORCH_EXPORTS)
@pytest.mark.parametrize("name", TORCH_NETWORKS)
def test_pytorch_export(name, export, tmp_path):
    torch.manual_seed(0)
    model = TORCH_NETWORKS[name]().eval()
    x = torch.from_numpy(ROWS)
    torch.onnx.export(model, (x[:WIDTH],), tmp_path / "model.onnx", **TORCH_EXPORTS[export])
    with torch.no_grad():
        assert_gives(tmp_path / "model.onnx", model(x))


# ---- Keras and tf2onnx ----

L = keras.layers


def through(x, *steps):
    for step in steps:
        x = step(x)
    return x


KERAS_NETWORKS = {
    "batch_norm": lambda x: through(
        x, L.Dense(6), L.BatchNormalization(), L.ReLU(6), L.Dropout(0.2), L.Dense(3, "softmax")
    ),
    "layer_norm": lambda x: through(x, L.Dense(6, "gelu"), L.LayerNormalization(), L.Dense(2)),
    "activations": lambda x: through(
        x,
        *(L.Dense(6, name) for name in ("selu", "swish", "mish", "elu", "softplus", "softsign")),
        *(L.Dense(6, name) for name in ("hard_sigmoid", "hard_silu", "exponential", "log_softmax")),
    ),
    "activation_layers": lambda x: through(
        x, L.Dense(6), L.PReLU(), L.LeakyReLU(0.1), L.ReLU(3, 0.1, 0.05), L.ELU(0.4), L.Softmax()
    ),
    "preprocessing": lambda x: through(x, L.Rescaling(2, -1), L.GaussianNoise(1), L.Dense(2)),
    "other_norms": lambda x: through(
        x, L.Dense(6), L.RMSNormalization(), L.GroupNormalization(2), L.UnitNormalization()
    ),
    "image": lambda x: through(x, L.Reshape((2, 4)), L.Permute((2, 1)), L.Flatten(), L.Dense(3)),
    "merges": lambda x: L.Concatenate()(
        [
            merge([L.Dense(WIDTH)(x), x])
            for merge in (L.Add(), L.Multiply(), L.Average(), L.Maximum(), L.Dot(1, True))
        ]
    ),
    "trigonometric": lambda x: through(
        x,
        L.Dense(6),
        *(
            getattr(keras.ops, name)
            for name in ("sinh", "arctan", "arcsinh", "cosh", "cos", "arccos")
        ),
    ),
    "two_heads": lambda x: [L.Dense(1, "sigmoid")(x), L.EinsumDense("ab,bc->ac", 3, None, "c")(x)],
    "embedding": lambda x: through(
        keras.ops.clip(keras.ops.abs(x), 0, 4),
        L.Embedding(5, 3),
        L.GlobalAveragePooling1D(),
        L.Dense(2),
    ),
}


def keras_network(body):
    keras.utils.set_random_seed(0)
    x = keras.Input((WIDTH,))
    model = keras.Model(x, body(x))
    generator = np.random.default_rng(0)
    model.set_weights([w + generator.uniform(0, 0.2, w.shape) for w in model.get_weights()])
    model(ROWS)
    return model


@pytest.mark.parametrize("name", KERAS_NETWORKS)
def test_keras_export(name, tmp_path):
    model = keras_network(KERAS_NETWORKS[name])
    model.export(str(tmp_path / "model.onnx"), format="onnx")
    assert_gives(tmp_path / "model.onnx", model(ROWS))


@pytest.mark.parametrize(("opset", "batch"), [(9, None), (13, WIDTH), (18, None)])
@pytest.mark.parametrize("name", KERAS_NETWORKS)
def test_tf2onnx_export(name, opset, batch, tmp_path):
    model = keras_network(KERAS_NETWORKS[name])
    tf2onnx.convert.from_function(
        tf.function(model),
        [tf.TensorSpec((batch, WIDTH))],
        opset=opset,
        output_path=str(tmp_path / "model.onnx"),
    )
    assert_gives(tmp_path / "model.onnx", model(ROWS))
