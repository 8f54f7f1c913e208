import numpy as np
import pandas as pd
import pytest
import torch
from networks import assert_close
from torch import nn

import ffnn


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_a_module_converts_as_in_eval_mode_and_is_left_as_it_was():
    layers = [nn.Linear(5, 16), nn.BatchNorm1d(16), nn.GELU(), nn.Dropout(), nn.Linear(16, 3)]
    module = nn.Sequential(nn.ReLU(inplace=True), *layers)
    module(torch.randn(64, 5) * 3)
    layers[0].eval()
    example = torch.randn(1, 5)
    example_before, modes = example.clone(), [child.training for child in module.modules()]

    model = ffnn.from_torch(module, example)
    assert [child.training for child in module.modules()] == modes
    assert torch.equal(example, example_before)
    x = torch.randn(100, 5)
    assert_close(model(x), module.eval()(x.clone()).detach().numpy())


def test_a_data_frame_gives_names_and_classes_give_labels():
    module = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2), nn.LogSoftmax(1))
    frame = pd.DataFrame(torch.randn(50, 3).double().numpy(), columns=["a", "b", "c"])
    model = ffnn.from_torch(module, frame[:3], classes=["no", "yes"])
    expected = module(torch.tensor(frame.to_numpy()).float()).detach().exp().numpy()
    assert_close(model.predict_proba(frame[["c", "a", "b"]]), expected)
    assert model.predict(frame).tolist() == np.array(["no", "yes"])[expected.argmax(1)].tolist()


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, 4)
        self.policy, self.value = nn.Linear(14, 3), nn.Linear(14, 1)

    def forward(self, categories, image):
        x = torch.cat([self.embedding(categories).flatten(1), image.flatten(1)], 1)
        return self.policy(x).softmax(1), self.value(x)


def test_several_arguments_and_results_keep_their_names_and_order():
    module = TwoHeads()
    categories, image = torch.randint(10, (40, 2)), torch.randn(40, 2, 3)
    model = ffnn.from_torch(module, (categories[:4], image[:4].numpy()))
    expected = torch.cat(module(categories, image), 1).detach().numpy()
    assert_close(model({"image": image, "categories": categories}), expected)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_any_precision_converts(dtype):
    module = nn.Sequential(nn.Linear(5, 32), nn.ReLU(), nn.Linear(32, 2)).to(dtype)
    x = torch.randn(20, 5)
    model = ffnn.from_torch(module, x.numpy())
    assert_close(model(x), module.float()(x).detach().numpy())


class Hashed(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(1000, 2)

    def forward(self, ids, x=0):
        return self.embedding(ids % 1000).flatten(1) + x


IDS = torch.tensor([[2**63 - 1], [123456789], [-(2**53) - 1]])


def test_ids_keep_every_digit_beside_floats():
    module, x = Hashed(), torch.randn(3, 2)
    model = ffnn.from_torch(module, (IDS, x))
    expected = module(IDS, x).detach().numpy()
    for given in ((IDS, x), {"x": x, "ids": IDS}, [[*i, *r] for i, r in zip(IDS, x, strict=True)]):
        assert_close(model(given), expected)


@pytest.mark.parametrize("example", [IDS, IDS.numpy(), IDS.tolist(), pd.DataFrame(IDS.numpy())])
def test_an_example_of_ids_keeps_every_digit(example):
    module = Hashed()
    assert_close(ffnn.from_torch(module, example)(IDS), module(IDS).detach().numpy())


class ExportsDifferently(nn.Linear):
    def forward(self, x):
        return super().forward(x) + (0.1 if torch.onnx.is_in_onnx_export() else 0)


def test_a_conversion_that_differs_from_the_original_is_refused():
    with pytest.raises(ffnn.UnsupportedError, match="differs from the original"):
        ffnn.from_torch(ExportsDifferently(3, 2), torch.randn(4, 3))


def test_a_convolution_is_refused_by_name():
    with pytest.raises(ffnn.UnsupportedError, match="Conv"):
        ffnn.from_torch(nn.Conv1d(2, 2, 3), torch.randn(4, 2, 8))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_a_tensor_with_a_gradient_is_scored(dtype):
    echo = ffnn.Builder().input(2).activation("identity").build()
    assert echo(torch.tensor([[1.5, -2]], dtype=dtype, requires_grad=True)).tolist() == [[1.5, -2]]


class Head(nn.Module):
    """A dense layer, and then any function."""

    def __init__(self, function, first=None):
        super().__init__()
        self.first, self.function = first or nn.Linear(3, 4), function

    def forward(self, x):
        return self.function(self.first(x))


MIXERS = {
    "mean": lambda z: z - z.mean(0),
    "largest of all": lambda z: z / z.abs().max(),
    "softmax": lambda z: z.softmax(0),
    "pooling": lambda z: z.sum(0, keepdim=True),
    "flip": lambda z: z + z.flip(0),
    "roll": lambda z: z - z.roll(1, 0),
    "first row": lambda z: z + z[:1],
    "attention": lambda z: (z @ z.T).softmax(1) @ z,
    "batch size": lambda z: z / len(z),
    "branch on the batch size": lambda z: z if len(z) == 1 else -z,
    "position": lambda z: z + torch.arange(len(z))[:, None],
}


@pytest.mark.parametrize("function", MIXERS.values(), ids=MIXERS)
def test_a_module_that_mixes_rows_is_refused_though_one_row_hides_it(function):
    with pytest.raises(ffnn.UnsupportedError):
        ffnn.from_torch(Head(function), torch.randn(1, 3))


@pytest.mark.parametrize(
    ("module", "example"),
    [
        (Head(MIXERS["mean"]), torch.zeros(1, 3)),
        (Head(MIXERS["mean"], nn.Embedding(5, 2)), torch.tensor([[4, 2]])),
        (Head(MIXERS["mean"], nn.Embedding(5, 2)), torch.tensor([[0, 0]])),
        (Head(MIXERS["batch size"]), torch.ones(20, 3)),
        (Head(MIXERS["branch on the batch size"]), torch.ones(4, 3)),
    ],
)
def test_mixing_is_found_whatever_the_example(module, example):
    with pytest.raises(ffnn.UnsupportedError, match="mixes rows"):
        ffnn.from_torch(module, example)


def test_a_module_written_for_one_row_scores_each_row_of_a_batch():
    module = Head(nn.Linear(4, 2), Head(lambda z: z.view(1, -1)))
    x = torch.randn(5, 3)
    expected = torch.cat([module(row[None]) for row in x]).detach().numpy()
    assert_close(ffnn.from_torch(module, x[:1])(x), expected)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Linear(3, 2).state_dict(), "state dict"),
        ("model.pt", "not a str"),
        (torch.relu, "expected a torch.nn.Module"),
        (nn.Linear(4, 2), "fails on the example"),
        (Head(lambda z: z if z.sum() > 0 else -z), "cannot export"),
        (Head(lambda z: z.sum().item()), "floating-point output"),
    ],
)
def test_what_cannot_be_converted_gets_an_error_that_names_the_cause(module, message):
    with pytest.raises(ffnn.Error, match=message):
        ffnn.from_torch(module, torch.randn(2, 3))


def test_a_sparse_tensor_is_its_dense_self_and_one_without_data_is_refused():
    echo = ffnn.Builder().input(2).activation("identity").build()
    assert echo(torch.tensor([[0, 1.5]]).to_sparse()).tolist() == [[0, 1.5]]
    with pytest.raises(ffnn.ArgumentError, match="meta"):
        echo(torch.empty(1, 2, device="meta"))


class Buckets(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return torch.cat(self.function(x), 1).float()


def buckets_of_ids(x):
    modes = [(7, "trunc"), (-7, "trunc"), (1000, "floor")]
    return [x // 1000 % 1000, *(torch.div(x, n, rounding_mode=mode) % 1000 for n, mode in modes)]


def buckets_of_prices(x):
    return [x // 0.1, x // -0.1, torch.div(x, 0.3, rounding_mode="floor"), x % 0.1, x % -0.3]


def edges_of_doubles(x):
    return [x > 0.12, x == 0.53, (x * 0.1 - 0.3).floor(), ((0.7 + x) / 0.01).floor()]


def nearly_nothing(x):
    return [(x + 1e-9).log().floor(), x / (x.abs() + 1e-8), (x * 1.000005).floor()]


def buckets_of_counts(x):
    return [x.log2().floor(), x.log10().floor()]


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (buckets_of_ids, [5, 0, -1, -14, 123456789, -123456789, 2**53 + 1, 2**63 - 1]),
        (buckets_of_prices, [0.05, *(cents / 100 for cents in range(-1000, 1000))]),
        (buckets_of_prices, np.arange(-1000, 1000) / 100),
        (edges_of_doubles, np.arange(-1000, 1000) / 100),
        (nearly_nothing, [2.0, 0.0, 1e6]),
        (buckets_of_counts, [3.0, *(2.0**n for n in range(40)), *(10.0**n for n in range(11))]),
    ],
)
def test_what_the_exporter_would_round_falls_in_the_module_s_own_buckets(function, values):
    module, x = Buckets(function), torch.tensor(values)[:, None]
    model = ffnn.from_torch(module, x[:1])
    np.testing.assert_array_equal(model(x), module(x).numpy())
