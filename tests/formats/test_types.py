"""Values have the types that their file declares, and a row without a right answer is NaN."""

import instruction_sets
import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import TensorProto
from onnx_tools import Graph, assert_saves_faithfully, element_type, numbers, run_in_onnx_runtime

import ffnn

NAN = np.nan
START = 1.7e9 + np.random.default_rng(0).integers(0, 10**7, 200)
TIMES = np.c_[START, START + np.arange(200) + 0.25]


@pytest.fixture(autouse=True, params=instruction_sets.FLOAT_SETS)
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("FFNN_ISA", request.param)


def real(g, x):
    return g.Cast(x, to=TensorProto.FLOAT)


def whole(g, x):
    return g.Cast(x, to=TensorProto.INT64)


def assert_scores(g, x, expected, *outputs, **tolerances):
    """Also once saved, and a row at a time."""
    model, x = g.load(*outputs), np.asarray(x, np.float64).reshape(len(x), -1)
    scores = model(x)
    np.testing.assert_allclose(
        scores, np.reshape(expected, scores.shape), **({"rtol": 0} | tolerances)
    )
    np.testing.assert_array_equal(ffnn.load(model.to_bytes())(x), scores)
    np.testing.assert_allclose(model(x[-1]), scores[-1:], **({"rtol": 0} | tolerances))


@pytest.mark.parametrize("spacing", [1, 1000], ids=["close", "far apart"])
@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_keys_are_found_whatever_their_spacing(dtype, spacing):
    keys = [spacing * key for key in (4, -3, 0, 7, 4, -1)]
    values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]
    x = [spacing * key for key in range(-5, 10)] + [2**40, -(2**40)]
    if dtype is np.float32:
        x += [-0.0, 0.5, -0.5, 7 * spacing + 0.25, 2.0**70, np.inf, -np.inf]
    g = Graph()
    listed = (
        {"keys_int64s": keys} if dtype is np.int64 else {"keys_floats": np.float32(keys).tolist()}
    )
    g.LabelEncoder(
        g.input("rows", 1, dtype=dtype), **listed, values_floats=values, default_float=9.0
    )
    wanted = dict(zip(keys, values, strict=True))
    assert_scores(g, x, [wanted.get(key, 9) for key in x])


# ---- Rows that have no right answer ----

WITHOUT_AN_ANSWER = {
    "division by zero": (lambda g, x: g.Div(12, x), [4, 0], [3, NAN]),
    "remainder by zero": (lambda g, x: g.Mod(7, x), [4, 0], [3, NAN]),
    "zero to a negative power": (lambda g, x: g.Pow(x, -1), [-1, 2, 0], [-1, 0, NAN]),
    "a fraction": (lambda g, x: g.Mod(x, 5), [7, 7.5, 7 + 1e-9], [2, NAN, NAN]),
    "a number past int64": (lambda g, x: g.Mod(x, 5), [-(2.0**63), 2.0**63], [2, NAN]),
    "a missing value": (lambda g, x: g.Mul(x, 0), [1, NAN, np.inf], [0, NAN, NAN]),
    "compared": (lambda g, x: g.Less(x, 5), [1, NAN], [1, NAN]),
    "compared with a large number": (lambda g, x: g.Less(x, 2**40), [1, NAN], [1, NAN]),
    "choosing": (lambda g, x: g.Where(g.Equal(x, 5), 1.0, 2.0), [5, NAN], [1, NAN]),
    "one-hot": (lambda g, x: g.OneHot(x, 2, [0.0, 1.0]), [1, NAN], [[0, 1], [NAN, NAN]]),
    "a key": (
        lambda g, x: g.LabelEncoder(x, keys_int64s=[3], values_floats=[1.0]),
        [3, 4, NAN],
        [1, 0, NAN],
    ),
    "an index that rounds into range": (
        lambda g, x: g.Gather([1.0, 2.0], x),
        [-2, 2**32, -(2**32)],
        [1, NAN, NAN],
    ),
    "an output that no float holds": (
        lambda g, x: g.Add(x, 1),
        [2**24 - 1, 2**24, 2**30 - 1],
        [2**24, NAN, 2**30],
    ),
}


@pytest.mark.parametrize("name", WITHOUT_AN_ANSWER)
def test_an_integer_without_a_right_value_is_nan(name):
    build, x, expected = WITHOUT_AN_ANSWER[name]
    g = Graph()
    build(g, g.input("rows", 1, dtype=np.int64))
    assert_scores(g, x, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.uint32])
def test_a_number_outside_its_type_is_nan(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = [least, most, least - 1, most + 1]
    expected = [least % 7, most % 7, NAN, NAN]
    given, cast = Graph(), Graph()
    given.Mod(whole(given, given.input("rows", 1, dtype=dtype)), 7)
    short = cast.Cast(cast.input("rows", 1, dtype=np.float64), to=element_type(dtype))
    cast.Mod(whole(cast, short), 7)
    assert_scores(given, x, expected)
    assert_scores(cast, x, expected)


def test_a_nan_that_is_not_chosen_does_no_harm():
    g = Graph()
    x = g.input("rows", 1)
    g.Gather([10.0, 20.0, 30.0], g.Where(g.IsNaN(x), 2, whole(g, x)))
    assert_scores(g, [1.9, NAN], [20, 30])


def test_an_integer_input_that_is_only_cast_takes_any_number():
    g = Graph()
    x = real(g, g.input("rows", 1, dtype=np.int64))
    g.Imputer(x, imputed_value_floats=[7.0], replaced_value_float=NAN)
    assert_scores(g, [35.5, NAN], [35.5, 7])


def test_a_float64_on_a_binarizers_threshold_is_not_above_it():
    g = Graph()
    g.Binarizer(g.input("rows", 1, dtype=np.float64), threshold=0.7)
    assert g.load()(np.array([[0.69], [0.7], [0.71]])).ravel().tolist() == [0, 0, 1]


def test_no_integer_is_minus_zero():
    g = Graph()
    x = g.input("rows", 1, dtype=np.int8)
    zeros = g.Concat(g.Neg(x), g.Mul(x, np.int8(-1)), g.Div(x, np.int8(-3)), axis=1)
    g.Reciprocal(real(g, zeros))
    assert_scores(g, [0], [np.inf] * 3)


def test_large_constants_are_folded_exactly():
    g = Graph()
    big = g.Add(g.Mul(2**31 + 1, 2**31 + 3), g.ReduceMax(g.Range(2**60, 2**60 + 4, 1), keepdims=0))
    g.Mod(g.Add(g.input("rows", 1, dtype=np.int64), big), 1000)
    assert_scores(g, [5], [(5 + (2**31 + 1) * (2**31 + 3) + 2**60 + 3) % 1000])


def test_a_mean_of_integers_rounds_toward_zero_and_does_not_wrap():
    g = Graph()
    g.Mod(g.ReduceMean(g.input("rows", 2, dtype=np.int32), [1]), np.int32(1000))
    assert_scores(g, [[2**31 - 1, 2**31 - 4], [-3, 0]], [(2**31 - 3) % 1000, 999])


def test_the_last_of_two_equal_categories_wins():
    g = Graph()
    g.OneHotEncoder(g.input("rows", 1, dtype=np.int64), cats_int64s=[5, 2, 5])
    x = np.array([[5], [2], [3]])
    assert_scores(g, x, run_in_onnx_runtime(g.model().SerializeToString(), x)[0])


# ---- Reals on the way to a discontinuity ----


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_prices_land_in_the_buckets_of_their_declared_type(dtype):
    g = Graph(21)
    cents = g.Mul(g.input("rows", 1, dtype=dtype), np.array(100, dtype))
    whole(g, g.Add(cents, np.array(0.1, dtype)))
    prices = np.arange(300) / 100
    expected = prices.astype(dtype) * dtype(100) + dtype(0.1)
    assert_scores(g, prices, expected.astype(np.float64).astype(np.int64))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_cast_to_16_bits_rounds(dtype):
    g = Graph(21)
    real(g, g.Cast(g.input("rows", 1), to=element_type(dtype)))
    x = np.float32([*numbers(200) * 10.0 ** np.linspace(-9, 6, 200), 65519.9, 65520, np.inf, NAN])
    with np.errstate(over="ignore"):
        assert_scores(g, x, x.astype(dtype).astype(np.float32))


def test_a_logarithm_before_a_rounding_is_the_nearest_float():
    g = Graph()
    g.Floor(g.Div(g.Log(g.input("rows", 1)), float(np.log(2))))
    x = np.float32(2.0 ** np.arange(-40, 40))
    expected = np.floor(np.log(x.astype(np.float64)).astype(np.float32) / np.float32(np.log(2)))
    assert_scores(g, x, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_denormal_is_not_zero_to_a_comparison(dtype):
    g = Graph()
    x = g.input("rows", 1, dtype=dtype)
    g.Concat(g.Cast(g.Greater(x, np.zeros((), dtype)), to=element_type(dtype)), g.Ceil(x), axis=1)
    assert_scores(g, [np.finfo(dtype).smallest_subnormal, 0], [[1, 1], [0, 0]])


def test_one_column_is_rounded_for_a_comparison_and_kept_for_a_scaler():
    g = Graph()
    x = g.Slice(g.input("rows", 2), [0], [1], [1])
    g.Concat(real(g, g.Greater(x, 1.7e9)), g.Sub(x, 1.7e9), axis=1)
    assert_scores(g, [[1.7e9 + 3, 0], [1.7e9 + 128, 0]], [[0, 3], [1, 128]])


@pytest.mark.parametrize("fmod", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_remainder_of_reals_is_exact(dtype, fmod):
    g = Graph()
    g.Mod(g.input("rows", 1, dtype=dtype), np.array(0.1, dtype), fmod=fmod)
    x = (np.arange(-50, 50) / 10).astype(dtype)
    assert_scores(g, x, (np.fmod if fmod else np.mod)(x, dtype(0.1)).astype(np.float32))


def test_a_built_scaler_keeps_its_digits_before_a_rounding():
    model = ffnn.Builder().input(1).affine(mean=[1.7e9]).activation("floor").build()
    for each in model, ffnn.load(model.to_bytes()):
        assert each([[1.7e9 + 3.5]]).tolist() == [[3]]


# ---- Large means ----

BEFORE_A_DENSE_LAYER = {
    "difference": (
        lambda g, x, c: g.Sub(g.Gather(x, [1], axis=1), g.Gather(x, [0], axis=1)),
        TIMES[:, 1] - START,
    ),
    "clipped": (lambda g, x, c: g.Sub(g.Clip(x, c(1.7e9), c(1.8e9)), c(1.7e9)), TIMES - 1.7e9),
    "centred by row": (
        lambda g, x, c: g.Sub(x, g.ReduceMean(x, [1])),
        TIMES - TIMES.mean(1, keepdims=True),
    ),
    "chosen": (lambda g, x, c: g.Sub(g.Where(g.Less(x, c(0)), c(0), x), c(1.7e9)), TIMES - 1.7e9),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BEFORE_A_DENSE_LAYER)
def test_arithmetic_before_the_first_dense_layer_is_in_double(name, dtype):
    build, expected = BEFORE_A_DENSE_LAYER[name]
    g = Graph()
    build(g, g.input("rows", 2, dtype=dtype), lambda number: np.array(number, dtype))
    assert_scores(g, TIMES, expected, rtol=1e-7)


def test_a_float64_model_takes_functions_of_its_input_in_double():
    g = Graph()
    x = g.input("rows", 2, dtype=np.float64)
    hour = g.Sin(g.Mul(x, np.array(2 * np.pi / 3600)))
    g.Concat(hour, g.LayerNormalization(x, np.ones(2)), g.Softmax(x), axis=1)
    centred = TIMES - TIMES.mean(1, keepdims=True)
    normal = centred / np.sqrt(TIMES.var(1, keepdims=True) + 1e-5)
    powers = np.exp(TIMES - TIMES.max(1, keepdims=True))
    expected = np.c_[np.sin(TIMES * (2 * np.pi / 3600)), normal, powers / powers.sum(1)[:, None]]
    assert_scores(g, TIMES, expected, atol=2e-7)


@pytest.mark.parametrize(
    "op_type", ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]
)
def test_trigonometric_and_hyperbolic_functions_in_double(op_type):
    x = np.array([[-0.9, 0.3, 1 - 1e-12, 1 + 1e-12, 40.1, 1e9 + 0.5]])
    g = Graph()
    getattr(g, op_type)(g.input("rows", x.size, dtype=np.float64))
    with np.errstate(all="ignore"):
        expected = getattr(np, op_type.replace("A", "arc").lower())(x)
    model = g.load()
    np.testing.assert_allclose(model(x), expected, 1e-7)
    assert ffnn.load(model.to_bytes())(x).tobytes() == model(x).tobytes()


@pytest.mark.parametrize("route", ["automatic", "blas", "reproducible"])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(("inputs", "outputs"), [(2, 1), (6, 13), (70, 67)])
def test_a_float64_layer_on_raw_timestamps_is_in_double(inputs, outputs, is_transposed, route):
    random = np.random.default_rng(1)
    x = 1.7e9 + random.normal(size=(150, inputs))
    weights, last = random.normal(size=(inputs, outputs)), random.normal(size=(outputs, 2))
    bias = -1.7e9 * weights.sum(0)
    g = Graph()
    stored = weights.T.copy() if is_transposed else weights
    hidden = g.Gemm(g.input("rows", inputs, dtype=np.float64), stored, bias, transB=is_transposed)
    g.MatMul(g.Tanh(hidden), last)
    model = ffnn.load(g.model().SerializeToString(), route=route)
    np.testing.assert_allclose(model(x), np.tanh(x @ weights + bias) @ last, atol=2e-4)
    copy = ffnn.load(model.to_bytes(), route=route)
    assert copy(x).tobytes() == model(x).tobytes()
    if route == "reproducible":
        assert np.vstack([model(row) for row in x]).tobytes() == model(x).tobytes()


@pytest.mark.parametrize("spread", [1, 3e6])
def test_a_float64_layer_whose_terms_cancel_is_in_double_after_a_scaler(spread):
    g = Graph()
    scaled = g.Div(
        g.Sub(g.input("rows", 2, dtype=np.float64), np.array(1.7e9)), np.array(spread, float)
    )
    g.MatMul(scaled, np.array([-spread, spread], float))
    assert_scores(g, TIMES, TIMES[:, 1] - START, rtol=2e-7)


def test_float64_safetensors_on_raw_timestamps_are_in_double():
    data = safetensors.numpy.save({"weight": np.array([[-1.0, 1.0]]), "bias": np.array([0.5])})
    model = ffnn.load(data, layers="weight")
    np.testing.assert_array_equal(model(TIMES)[:, 0], TIMES[:, 1] - START + 0.5)
    assert_saves_faithfully(model, TIMES)


# ---- Functions that keep small digits ----


@pytest.mark.parametrize("name", ["Log1p", "Expm1"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_small_arguments_keep_their_digits_in_a_saved_file_too(name, dtype):
    g = Graph()
    getattr(g, name)(g.input("rows", 1, dtype=dtype))
    x = np.array([0, 1e-30, 1e-8, -1e-7, 1e-3, -0.5, 2, 80], dtype)[:, None]
    expected = getattr(np, name.lower())(x.astype(np.float64))
    assert_scores(g, x, expected, rtol=3e-7)
    np.testing.assert_allclose(run_in_onnx_runtime(g.load().to_bytes(), x)[0], expected, 1e-6)


def test_the_tail_of_erfc_keeps_its_digits():
    g = Graph()
    g.Erfc(g.input("rows", 1))
    assert_scores(g, [4], [1.541725790028002e-08], rtol=2e-7)


@pytest.mark.parametrize("name", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("width", [2, 5, 40])
def test_the_sign_of_an_extreme_zero_does_not_depend_on_the_batch(name, width):
    g = Graph()
    getattr(g, name)(g.input("rows", width), [1])
    model = ffnn.load(g.model().SerializeToString(), route="reproducible")
    x = np.copysign(np.float32(0), numbers(50, width))
    assert np.vstack([model(row) for row in x]).tobytes() == model(x).tobytes()


@pytest.mark.parametrize("pads", [(-5, 3), (4, -6), (-1, 1), (-1, -1)])
def test_a_negative_pad_may_reach_into_the_other_side(pads):
    g = Graph()
    g.Pad(g.input("rows", 3), [0, pads[0], 0, pads[1]], 9.0)
    padded = np.pad([1, 2, 3], np.maximum(pads, 0), constant_values=9)
    assert_scores(g, [[1, 2, 3]], padded[max(-pads[0], 0) : len(padded) + min(pads[1], 0)])


def test_scikit_learns_max_norm_divides_by_the_largest_magnitude():
    g = Graph()
    g.Normalizer(g.input("rows", 2), norm="MAX")
    model = g.model()
    assert ffnn.load(model.SerializeToString())([1, -4]).tolist() == [[1, -4]]
    model.producer_name = "skl2onnx"
    assert ffnn.load(model.SerializeToString())([1, -4]).tolist() == [[0.25, -1]]


# ---- Files ----


def test_an_unused_sparse_initializer_does_no_harm():
    g = Graph()
    g.Relu(g.input("rows", 2))
    model = g.model()
    parts = [onnx.numpy_helper.from_array(np.array(a), "s") for a in (np.float32([1]), [0])]
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [2]))
    assert ffnn.load(model.SerializeToString())([1, -1]).tolist() == [[1, 0]]
    model.graph.node[0].input[0] = "s"
    with pytest.raises(ffnn.UnsupportedError, match="tensor 's': sparse"):
        ffnn.load(model.SerializeToString())


def test_a_files_own_metadata_is_saved_again():
    g = Graph()
    g.Relu(g.input("rows", 2))
    model = g.model()
    model.model_version, model.doc_string = 42, "Churn"
    onnx.helper.set_model_props(model, {"owner": "risk", "empty": ""})
    once = ffnn.load(model.SerializeToString()).with_columns(["a", "b"]).to_bytes()
    twice = onnx.load_from_string(ffnn.load(once).select("v0").to_bytes())
    assert (twice.model_version, twice.doc_string) == (42, "Churn")
    entries = [(entry.key, entry.value) for entry in twice.metadata_props if entry.key != "ffnn"]
    assert entries == [("owner", "risk"), ("empty", "")]
    assert len(twice.metadata_props) == 3


def test_a_file_from_a_newer_ffnn_is_refused():
    saved = ffnn.Builder().input(1).build().to_bytes()
    with pytest.raises(ffnn.UnsupportedError, match="newer ffnn"):
        ffnn.load(saved.replace(b'"version": 2', b'"version": 9'))
