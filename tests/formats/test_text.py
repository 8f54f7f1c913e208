"""String inputs, and the encoders that read them, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_tools import Graph, run_in_onnx_runtime, side_by_side

import ffnn

KEYS = ["007", "7", "NA", "São Paulo", "a", "A", " a", "x" * 16, "x" * 8 + "y" + "x" * 8, "x" * 17]
TEXTS = np.array([*KEYS, "Rome", "07", "x" * 8 + "z" + "x" * 8, "x" * 18], object)
ROWS = np.c_[TEXTS, TEXTS[::-1]]
NUMBERS = list(range(10, 10 + len(KEYS)))


def column(g, x, index):
    return g.ArrayFeatureExtractor(x, [index])


def coded(g, x):
    return g.LabelEncoder(x, keys_strings=KEYS, values_int64s=NUMBERS)


def imputed(g, x):
    """As skl2onnx writes SimpleImputer(missing_values="NA")."""
    fill = g.LabelEncoder([0], keys_int64s=[0], values_strings=["a"], default_string="a")
    mask = g.LabelEncoder(x, keys_strings=["NA"], values_int64s=[1], default_int64=0)
    return g.Where(g.Cast(mask, to=TensorProto.BOOL), fill, x)


def as_ml_net(g, x):
    keys = g.LabelEncoder(x, keys_strings=KEYS, values_int64s=range(1, 11), default_int64=0)
    keys = g.Cast(g.Cast(keys, to=TensorProto.UINT32), to=TensorProto.INT64)
    return g.ReduceSum(g.OneHotEncoder(keys, cats_int64s=range(1, 11), zeros=1), [1], keepdims=0)


CHAINS = {
    "one-hot": lambda g, x: g.OneHotEncoder(x, cats_strings=KEYS),
    "codes": coded,
    "codes of codes": lambda g, x: g.LabelEncoder(
        coded(g, x), keys_int64s=[10, 12, 1 << 40], values_floats=[1.5, -2, 3], default_float=9.0
    ),
    "codes too large for a float": lambda g, x: g.Mod(
        g.LabelEncoder(x, keys_strings=KEYS, values_int64s=[(1 << 40) + n for n in NUMBERS]), 7
    ),
    "reals": lambda g, x: g.LabelEncoder(
        x, keys_strings=KEYS[:2], values_floats=[0.5, 2], default_float=-3.0
    ),
    "tensors": lambda g, x: g.LabelEncoder(
        x,
        keys_tensor=numpy_helper.from_array(TEXTS[:2]),
        values_tensor=numpy_helper.from_array(np.array([0.1, 0.2])),
        default_tensor=numpy_helper.from_array(np.array([0.3])),
    ),
    "category mapper": lambda g, x: g.CategoryMapper(
        x, cats_strings=KEYS, cats_int64s=NUMBERS, default_int64=-2
    ),
    "text to text": lambda g, x: coded(
        g, g.LabelEncoder(x, keys_strings=["Rome", "7"], values_strings=["a", "007"])
    ),
    "number to text": lambda g, x: coded(
        g, g.CategoryMapper(coded(g, x), cats_strings=KEYS[::-1], cats_int64s=NUMBERS)
    ),
    "imputed": lambda g, x: g.OneHotEncoder(imputed(g, column(g, x, 1)), cats_strings=KEYS),
    "moved": lambda g, x: coded(g, g.Concat(g.Slice(x, [1], [2], [1]), g.Identity(x), axis=1)),
    "compared": lambda g, x: g.Equal(x, np.array("NA", object)),
    "ML.NET": as_ml_net,
    "integers as text": lambda g, x: g.LabelEncoder(
        g.Cast(g.Sub(coded(g, x), 11), to=TensorProto.STRING),
        keys_strings=["-1", "0", "3"],
        values_int64s=[5, 6, 7],
    ),
    "vectorized": lambda g, x: g.FeatureVectorizer(
        coded(g, x), coded(g, column(g, x, 0)), coded(g, x), inputdimensions=[2, 3, 1]
    ),
}


def text_graph():
    g = Graph(21, ml_opset=4)
    return g, g.input("rows", 2, dtype=object)


@pytest.mark.parametrize("name", CHAINS)
def test_text_gives_onnx_runtimes_answer_and_is_saved(name):
    g, x = text_graph()
    CHAINS[name](g, x)
    expected = side_by_side(run_in_onnx_runtime(g.model().SerializeToString(), ROWS), len(ROWS))
    saved = g.load().to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    np.testing.assert_array_equal(g.load()(ROWS), expected)
    np.testing.assert_array_equal(ffnn.load(saved)(ROWS), expected)
    np.testing.assert_array_equal(
        side_by_side(run_in_onnx_runtime(saved, ROWS), len(ROWS)), expected
    )


def test_an_unknown_text_is_nan_where_onnx_runtime_stops():
    g, x = text_graph()
    g.OneHotEncoder(x, cats_strings=["a", "b"], zeros=0)
    scores = g.load()(np.array([["a", "b"], ["a", "c"], [None, "a"]], object))
    assert np.isnan(scores).any(axis=1).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("keys", "stand_in", "of_null", "of_nan_text"),
    [
        (["a", "nan"], None, 1, 1),
        (["", "a"], None, 0, -1),
        (["a", "None"], None, 1, -1),
        (["None", "Stone"], None, -1, -1),
        (["a", "nan"], "nan", 1, -1),
        (["?", "nan"], "?", 0, 1),
    ],
)
def test_the_key_that_a_missing_text_takes(keys, stand_in, of_null, of_nan_text):
    g, x = text_graph()
    g.LabelEncoder(x, keys_strings=keys, values_int64s=[0, 1])
    file = g.model()
    helper.set_model_props(file, {"ffnn.missing_text": stand_in} if stand_in else {})
    model = ffnn.load(file.SerializeToString())
    for each in model, ffnn.load(model.to_bytes()):
        assert each(np.array([[None, "nan"]], object)).tolist() == [[of_null, of_nan_text]]


def test_a_nan_key_takes_a_missing_number():
    g = Graph()
    g.LabelEncoder(g.input("rows", 1), keys_floats=[1, np.nan, 0], values_floats=[5.0, 6.0, 7.0])
    assert g.load().predict([[1], [np.nan], [-0.0]]).tolist() == [5, 6, 7]


def test_a_position_past_the_table_that_follows_is_nan():
    g = Graph(21, ml_opset=4)
    pairs = {"keys_floats": [0.5, 7, 9], "values_int64s": [0, 1, 2], "default_int64": 3}
    g.Gather(np.array([4, 5], np.float32), g.LabelEncoder(g.input("rows", 1), **pairs))
    scores = g.load()([[7], [0.5], [9], [1], [np.nan]])
    np.testing.assert_array_equal(scores.ravel(), [5, 4, np.nan, np.nan, np.nan])


def test_a_large_vocabulary_is_searched():
    keys = [f"item-{i}" for i in range(100_000)]
    g, x = text_graph()
    g.LabelEncoder(x, keys_strings=keys, values_int64s=range(1, len(keys) + 1))
    model = ffnn.load(g.load().to_bytes())
    rows = np.array(keys, object).reshape(-1, 2)
    np.testing.assert_array_equal(model(rows).ravel(), np.arange(1, len(keys) + 1))


def test_a_text_input_that_is_handed_back_is_no_output():
    g, x = text_graph()
    codes = coded(g, x)
    assert [port.name for port in g.load(g.Identity(x), codes).outputs] == [codes]


REFUSALS = {
    "it is text, and is not the label of a class": imputed,
    "compared with one constant only": lambda g, x: g.Equal(column(g, x, 0), column(g, x, 1)),
    "two computed texts": lambda g, x: coded(g, g.Where(g.Less(coded(g, x), 0), x, imputed(g, x))),
    "casts to and from strings": lambda g, x: g.Cast(x, to=TensorProto.FLOAT),
    "holds strings": lambda g, x: g.Relu(x),
    "NUL": lambda g, x: g.OneHotEncoder(x, cats_strings=["a\0b"]),
    "not how an integer is written": lambda g, x: coded(
        g, g.Cast(coded(g, x), to=TensorProto.STRING)
    ),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_gives_its_reason(reason):
    g, x = text_graph()
    REFUSALS[reason](g, x)
    with pytest.raises(ffnn.UnsupportedError, match=reason):
        g.load()
