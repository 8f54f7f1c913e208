"""Layers on part of a row, and products within one, against NumPy in float64."""

import json
import re
import subprocess

import numpy as np
import pytest
from onnx_tools import COMMAND, Graph, assert_saves_faithfully, numbers, run_in_onnx_runtime

import ffnn

ROWS = 3
LENGTHS = {"n": ROWS, "i": 4, "j": 4, "k": 3, "o": 18, "t": 2, "u": 1, "K": 5}


def flat(arrays):
    return np.hstack([np.reshape(array, (ROWS, -1)) for array in arrays])


def inspect(graph, folder):
    (path := folder / "model.onnx").write_bytes(graph.model().SerializeToString())
    return json.loads(subprocess.check_output([COMMAND, "inspect", "--json", path]))


def einsum_graph(equation, batch, dtype):
    """Operands that have the batch label are inputs, which a Transpose gives their order."""
    g, inputs, names, arrays = Graph(), [], [], []
    for seed, term in enumerate(equation.split("->")[0].replace("...", "nt").split(",")):
        array = (3 * numbers(*(LENGTHS[label] for label in term), seed=seed)).astype(dtype)
        arrays.append(array)
        if "n" not in term:
            names.append(g.constant(array))
            continue
        inputs.append(np.moveaxis(array, term.index("n"), 0))
        order = list(range(1, len(term)))
        order.insert(term.index("n"), 0)
        names.append(g.Transpose(g.input(batch, *inputs[-1].shape[1:], dtype=dtype), perm=order))
    g.Einsum(*names, equation=equation)
    return g, flat(inputs), arrays


EQUATIONS = """
    ni,io->no ni,oi->no io,ni->no nti,io->nto nti,tio->nto nti,toi->not tni,tio->nto ni,kio->nko
    ntki,kio->ntko ntki,kio->no nki,ki->nk nk,ko->nko nkt,ku->nktu nku,kut->nkt nki,i->nk
    nk,nko->no nki,nji->nkj nki,nio->nko ntki,ntji->ntkj nko,no->nk ni,ni->n ni,nj->nij ni,nk->n
    ikn,jnk->nij nii,io->no nii->n nij->nji nij->ni nij,->ni ni,oij,nj->no nk,nki,io,o->n
    ...i,io->...o ...i,...i->... ...i,io ...k,kK
"""


@pytest.mark.parametrize("batch", ["N", ROWS])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("equation", EQUATIONS.split())
def test_einsum_matches_numpy(equation, dtype, batch):
    g, x, arrays = einsum_graph(equation, batch, dtype)
    expected = flat([np.einsum(equation, *(array.astype(np.float64) for array in arrays))])
    model, scale = g.load(), np.abs(expected).max()
    tolerance = 0 if dtype == np.int64 else 1e-6 * scale
    np.testing.assert_allclose(model(x), expected, 0, tolerance)
    assert ffnn.load(model.to_bytes())(x).tobytes() == model(x).tobytes()
    if dtype == np.float32:
        assert_saves_faithfully(model, x, 2e-6 * scale)


SAME_ROWS = np.tile([2, 0], (ROWS, 1))
ELEMENTS = {
    "gates": lambda g, x, top, at: g.ScatterElements(np.zeros((ROWS, 4), "f"), at, top, axis=1),
    "mask": lambda g, x, top, at: g.ScatterElements(x, at, np.ones((ROWS, 2), "f"), axis=1),
    "places": lambda g, x, top, at: g.ScatterElements(x, SAME_ROWS, top, axis=1),
    "columns": lambda g, x, top, at: g.GatherElements(x, SAME_ROWS, axis=1),
    "table": lambda g, x, top, at: g.GatherElements(np.tile(numbers(4), (ROWS, 1)), at, axis=1),
}


@pytest.mark.parametrize("name", ELEMENTS)
def test_elements_meet_a_constant_written_for_each_row_of_a_fixed_batch(name):
    g, x = Graph(), numbers(ROWS, 4)
    scores = g.input(ROWS, 4)
    ELEMENTS[name](g, scores, *g.TopK(scores, [2], outputs=2))
    (expected,) = run_in_onnx_runtime(g.model().SerializeToString(), x)
    np.testing.assert_array_equal(g.load()(x), expected)


def test_indices_that_differ_between_the_rows_of_a_fixed_batch_are_refused():
    g = Graph()
    g.GatherElements(g.input(ROWS, 4), [[0], [1], [2]], axis=1)
    with pytest.raises(ffnn.UnsupportedError, match="differs from row to row"):
        g.load()


def test_a_product_of_integers_is_exact_beyond_a_double():
    g = Graph()
    x = g.input("N", 2, 2, dtype=np.int64)
    g.Mod(g.MatMul(x, x), 1000)
    rows = np.array([[2**29 + 1, 2**30 + 3, 2**28 + 5, 7]])
    np.testing.assert_array_equal(
        g.load()(rows)[0], (rows.reshape(2, 2) @ rows.reshape(2, 2)).ravel() % 1000
    )


@pytest.mark.parametrize("batch", ["N", ROWS])
@pytest.mark.parametrize(
    "equation", ["ni,ni->i", "ni,nk->ik", "ni,io->o", "ni->i", "nki,nk->i", "ni,i->"]
)
def test_einsum_over_the_batch_is_refused(equation, batch):
    with pytest.raises(ffnn.UnsupportedError, match=r"\(Einsum\).*mix rows"):
        einsum_graph(equation, batch, np.float32)[0].load()


def stacked(g, x):
    return g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [-1, 4])


MIXING = {
    "Einsum": lambda g, x: g.Einsum(x, g.Relu(x), equation="nti,mti->nm"),
    "MatMul": lambda g, x: g.MatMul(g.Flatten(x), g.Transpose(g.Flatten(x))),
    "Softmax": lambda g, x: g.Softmax(g.Transpose(x, perm=[1, 0, 2]), axis=1),
    "ReduceMean": lambda g, x: g.ReduceMean(g.Transpose(x, perm=[1, 0, 2]), [1]),
    "LayerNormalization": lambda g, x: g.LayerNormalization(
        g.Transpose(x, perm=[1, 0, 2]), numbers(4), axis=1
    ),
    "Add": lambda g, x: g.Add(stacked(g, x), g.Reshape(x, [-1, 4])),
    "Reshape": lambda g, x: g.Reshape(g.Relu(stacked(g, x)), [-1, 2, 4]),
}


@pytest.mark.parametrize("batch", ["N", ROWS])
@pytest.mark.parametrize("name", MIXING)
def test_mixing_rows_is_refused_by_name(name, batch):
    g = Graph()
    MIXING[name](g, g.input(batch, 2, 4))
    with pytest.raises(ffnn.UnsupportedError, match=rf"\({name}\).*mix rows"):
        g.load()


@pytest.mark.parametrize(
    "equation", ["ni,io->nz", "ni,io->nn", "n,io->no", "ni;io", "ni,io-no", "ni"]
)
def test_a_malformed_equation_is_an_error(equation):
    g = Graph()
    g.Einsum(g.input("N", 4), numbers(4, 3), equation=equation)
    with pytest.raises(ffnn.FormatError, match="does not fit its operands"):
        g.load()


def test_a_weight_of_one_group_must_be_finite():
    g, weights = Graph(), numbers(3, 4, 5)
    weights[2, 1, 3] = np.nan
    g.Einsum(g.input("N", 3, 4), weights, equation="nki,kio->nko")
    with pytest.raises(ffnn.Error, match="must be finite"):
        g.load()


def test_a_softmax_for_each_group_is_no_classifier():
    g = Graph()
    g.Softmax(g.MatMul(g.input("N", 3, 4), numbers(4, 2)))
    assert g.load().classes_ is None


def members(count, weights, constants):
    g = Graph()
    x = g.Einsum(
        g.input("N", count, 6),
        weights,
        equation="nki,kio->nko" if weights.ndim > 2 else "nki,io->nko",
    )
    g.Tanh(g.Add(g.Mul(x, numbers(*constants, seed=1)), numbers(*constants, seed=2)))
    return g


@pytest.mark.parametrize("constants", ["o", "ko", "ku"])
@pytest.mark.parametrize("weights", [(6, 20), (4, 6, 20), (6, 2), (4, 6, 2)])
def test_scale_bias_and_activation_fuse(weights, constants, tmp_path):
    constants = [{"k": 4, "o": weights[-1], "u": 1}[label] for label in constants]
    g, x = members(4, numbers(*weights), constants), numbers(ROWS, 4, 6, seed=3)
    facts = inspect(g, tmp_path)
    assert facts["steps"] == ["dense+tanh"]
    (layer,) = facts["layers"]
    assert (layer["groups"], layer["inputs"], layer["outputs"]) == (4, 6, weights[-1])
    assert layer["routes"]["one_row"] == ["direct"]
    z = (x[:, :, None].astype(float) @ numbers(*weights))[:, :, 0] * numbers(*constants, seed=1)
    z += numbers(*constants, seed=2)
    np.testing.assert_allclose(
        g.load().select(["z1", "a1"])(flat([x])), flat([z, np.tanh(z)]), 0, 1e-5
    )


@pytest.mark.parametrize("batch", ["N", ROWS])
def test_a_bias_repeats_along_an_axis_before_the_batch(batch):
    g, x, bias = Graph(), numbers(ROWS, 2, 4, 5), numbers(4, 1, 1, seed=1)
    y = g.Add(g.Transpose(g.input(batch, 2, 4, 5), perm=[1, 2, 0, 3]), bias)
    g.Transpose(y, perm=[2, 0, 1, 3])
    np.testing.assert_array_equal(g.load()(flat([x])), flat([x + bias[:, 0]]))
    assert_saves_faithfully(g.load(), flat([x]))


def test_batch_normalisation_fuses_through_its_transposes(tmp_path):
    g, x, weights = Graph(), numbers(ROWS, 5, 6), numbers(6, 7)
    scale, bias, mean, deviation = numbers(4, 7, seed=1)
    y = g.Transpose(g.MatMul(g.input("N", 5, 6), weights), perm=[0, 2, 1])
    y = g.Relu(g.BatchNormalization(y, scale, bias, mean, deviation**2 + 1, epsilon=0.0))
    g.Transpose(y, perm=[0, 2, 1])
    assert inspect(g, tmp_path)["steps"] == ["dense+relu"]
    z = (x.astype(float) @ weights - mean) * scale / np.sqrt(deviation**2 + 1) + bias
    np.testing.assert_allclose(g.load()(flat([x])), flat([np.maximum(z, 0)]), 0, 1e-5)
    np.testing.assert_allclose(g.load().select(y)(flat([x])), flat([z.clip(0).mT]), 0, 1e-5)


@pytest.mark.parametrize("items", [3, 300])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_scaler_on_every_item_keeps_the_inputs_digits(dtype, items):
    g, weights, spread = Graph(), numbers(9, 20), numbers(9, seed=1) ** 2 + 1
    mean = np.float32(1e6 if dtype == np.float32 else 1e9)
    first = g.input("N", 2)
    y = g.MatMul(g.Div(g.Sub(g.input("N", items, 9), np.full(9, mean)), spread), weights)
    x = (3 * numbers(70, 2 + 9 * items).astype(float) + mean).astype(dtype)
    expected = (x[:, 2:].reshape(70, items, 9).astype(float) - mean) / spread @ weights
    actual = g.load(y, g.Neg(first))(x)
    np.testing.assert_allclose(actual[:, :-2], expected.reshape(70, -1), 0, 2e-5)


@pytest.mark.parametrize("precision", ["int16", "int8"])
@pytest.mark.parametrize("weights", [(96, 128), (40, 96, 128)])
def test_groups_run_in_short_arithmetic(weights, precision):
    g, x = Graph(), numbers(50, 40, 1, 96)
    w, bias = numbers(*weights, seed=1) / 10, numbers(40, 1, 128, seed=2)
    g.Relu(g.Add(g.MatMul(g.input("N", 40, 1, 96), w), bias))
    expected = np.maximum(x.astype(float) @ w + bias, 0).reshape(50, -1)
    actual = g.load().with_precision(precision)(x.reshape(50, -1))
    np.testing.assert_allclose(actual, expected, 0, 2e-3 if precision == "int16" else 0.1)


def deep_sets(items):
    g = Graph()
    x = g.input("N", items, 4)
    for seed, shape in enumerate([(4, 256), (256, 256)]):
        x = g.Add(g.MatMul(x, numbers(*shape, seed=seed) / 16), numbers(256, seed=seed))
        x = g.PRelu(g.LayerNormalization(x, numbers(256), numbers(256)), numbers(256))
    g.ReduceMax(g.MatMul(x, numbers(256, 8)), [1])
    return g


def test_the_model_does_not_grow_with_the_items(tmp_path):
    """Only the pool's list of columns does, by 4 bytes for each number that it reads."""
    few, many = deep_sets(10), deep_sets(50_000)
    small, large = inspect(few, tmp_path), inspect(many, tmp_path)
    for fact in "steps", "parameters":
        assert small[fact] == large[fact]
    assert len(many.load().to_bytes()) < len(few.load().to_bytes()) + 50_000 * 8 * 4 + 1000
    # The largest of repeated items is that of the items.
    items = numbers(1, 40)
    np.testing.assert_allclose(many.load()(np.tile(items, 5000)), few.load()(items), 1e-5)


def run_command(folder, graph, command, text, *options):
    (folder / "model.onnx").write_bytes(graph.model().SerializeToString())
    (folder / "rows.csv").write_text(text)
    words = [COMMAND, command, folder / "model.onnx", folder / "rows.csv", *options]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def test_a_bad_row_is_blamed_on_a_column_that_reaches_the_result(tmp_path):
    g = Graph()
    layer = g.MatMul(g.Reshape(g.Log(g.input("N", 6)), [-1, 3, 2]), numbers(2, 3))
    pairs = g.MatMul(layer, g.Transpose(layer, perm=[0, 2, 1]))
    g.Gather(g.Flatten(pairs), [5], axis=1)  # Of the second group and the third.
    assert run_command(tmp_path, g, "score", "a,b,c,d,e,f\n-1,1,1,1,1,2\n").returncode == 0
    assert (
        "column 5 (e)" in run_command(tmp_path, g, "score", "a,b,c,d,e,f\n-1,1,1,1,-1,2\n").stderr
    )


def test_trace_shows_every_group(tmp_path):
    g, weights = Graph(), np.float32([[[1, 2], [3, 4], [0, 0]], [[5, 6], [7, 8], [0, 0]]])
    g.Einsum(g.input("N", 2, 3), weights, equation="nki,kio->nko")
    text = run_command(tmp_path, g, "trace", "1,0,0,0,1,0\n", "--row", "1").stdout
    assert "2 groups of 3 -> 2" in text
    assert re.search(r"z1\s+1\s+2\s+7\s+8\n", text)
    picture = run_command(tmp_path, g, "trace", "1,0,0,0,1,0\n", "--row", "1", "--dot").stdout
    edges = re.findall(r'_(\d) -> n\d+_(\d) \[color.*tooltip="(\d)"', picture)
    assert {(int(i), int(o)): int(w) for i, o, w in edges} == {
        (3 * k + i, 2 * k + o): w for (k, i, o), w in np.ndenumerate(weights)
    }


def test_a_fixed_batch_of_one_feature_is_not_taken_for_a_row():
    g = Graph()
    hidden = g.MatMul(g.input(ROWS, 1), numbers(1, 8))
    g.MatMul(g.Sub(hidden, g.ReduceMean(hidden, [0])), numbers(8, 2))
    with pytest.raises(ffnn.UnsupportedError, match="mix rows"):
        g.load()
