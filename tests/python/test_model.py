import copy
import json
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from networks import CORPUS, Network, assert_close, corpus_case

import ffnn

NET = Network(6, 20, 3)
CLASSIFIERS = sorted(path.parent.name for path in CORPUS.glob("sklearn-*/expected_labels.txt"))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_an_exported_classifier_gives_scikit_learns_results(name):
    model, x, expected = corpus_case(name)
    assert_close(model.predict_proba(x), expected)
    labels = [",".join(map(str, np.atleast_1d(row))) for row in model.predict(x)]
    assert labels == (CORPUS / name / "expected_labels.txt").read_text("utf-8").splitlines()
    case = json.loads((CORPUS / name / "case.json").read_text("utf-8"))
    assert model.classes_.tolist() == case["classes"]


@pytest.mark.parametrize("convert", [bytes, bytearray, memoryview])
def test_loading_from_memory_with_external_data(convert):
    _, x, expected = corpus_case("torch-all-defaults-batch1")
    files = {
        p.name: convert(p.read_bytes()) for p in (CORPUS / "torch-all-defaults-batch1").iterdir()
    }
    assert_close(ffnn.load(files.pop("model.onnx"), external_files=files)(x), expected)


def test_safetensors_needs_its_layers():
    model, x, expected = corpus_case("safetensors-sequential")
    assert_close(model(x), expected)
    with pytest.raises(ffnn.Error, match="layers"):
        ffnn.load(CORPUS / "safetensors-sequential" / "model.safetensors")


@pytest.mark.parametrize(
    ("source", "options", "exception", "message"),
    [
        ("nowhere.onnx", {}, FileNotFoundError, "nowhere.onnx"),
        (CORPUS, {}, OSError, "models"),
        (b"not a model", {}, ffnn.FormatError, "."),
        (b"", {}, ffnn.FormatError, "."),
        (CORPUS / "refuse-cnn/model.onnx", {}, ffnn.UnsupportedError, "Conv"),
        (f"{CORPUS}/two-path-relu/model.onnx\0", {}, ffnn.ArgumentError, "NUL"),
        (CORPUS / "two-path-relu/model.onnx", {"threads": 0}, ffnn.ArgumentError, "threads is 0"),
        (CORPUS / "two-path-relu/model.onnx", {"route": "x"}, ffnn.ArgumentError, "reproducible"),
        (3, {}, TypeError, "int"),
    ],
)
def test_a_failure_to_load_names_its_cause(source, options, exception, message):
    with pytest.raises(exception, match=message):
        ffnn.load(source, **options)


@pytest.mark.parametrize(
    "labels", [[10, -20, 2**40], ["é", "", "1"], [0.1, 2.0, 1e300], np.array([3, 2, 1], np.uint8)]
)
def test_labels_keep_their_type_through_a_pickle(labels):
    model = pickle.loads(pickle.dumps(NET.model.with_classes(labels)))
    x = NET.rows(50)
    expected = np.array(labels)[NET.expected(x).argmax(axis=1)].tolist()
    assert repr(model.predict(x).tolist()) == repr(expected)


def test_a_single_sigmoid_has_two_classes():
    net = Network(3, 8, 1, last="sigmoid")
    x = net.rows(40)
    p = net.expected(x)
    assert net.model.classes_.tolist() == [0, 1]
    assert_close(net.model.predict_proba(x), np.hstack([1 - p, p]))
    predicted = net.model.with_classes([False, True]).predict(x)
    np.testing.assert_array_equal(predicted, p[:, 0] > 0.5, strict=True)


def test_log_probabilities_come_back_as_probabilities():
    net = Network(3, 4, last="log_softmax")
    assert_close(net.model.predict_proba(net.rows(5)), np.exp(net.expected(net.rows(5))))


def test_logits_give_labels_but_not_probabilities():
    net = Network(3, 4, last="identity")
    model, x = net.model.with_classes(list("abcd")), net.rows(9)
    assert model.predict(x).tolist() == ["abcd"[i] for i in net.expected(x).argmax(axis=1)]
    for unfit in (model, net.model):
        with pytest.raises(ffnn.ArgumentError, match="softmax"):
            unfit.predict_proba(x)


def test_a_single_logit_is_not_silently_cut_at_one_half():
    with pytest.raises(ffnn.ArgumentError, match="not a sigmoid"):
        Network(3, 1, last="identity").model.with_classes(["no", "yes"])


def test_a_regressor_predicts_in_scikit_learns_shapes():
    for outputs in (1, 2):
        net = Network(3, outputs, last="identity")
        assert net.model.classes_ is None
        assert_close(net.model.predict(net.rows(5)), net.expected(net.rows(5)).squeeze())


def test_the_output_with_classes_decides():
    model, x, expected = corpus_case("torch-actor-critic")
    swapped = model.select("value", "policy")
    assert swapped.outputs == (("value", 0, 1), ("policy", 1, 3))
    assert_close(swapped.predict_proba(x), expected[:, :3])
    assert swapped.predict(x).tolist() == expected[:, :3].argmax(axis=1).tolist()


def test_zero_rows_give_empty_results():
    assert NET.model.predict(NET.rows(0)).shape == (0,)
    assert NET.model.predict_proba(NET.rows(0)).shape == (0, 3)


@pytest.mark.parametrize(
    "method", [NET.model.predict, NET.model.predict_proba, Network(6, 1, last="relu").model.predict]
)
def test_predicting_names_a_nan_row(method):
    x = NET.rows(9)
    x[[4, 7], 1] = np.nan
    with pytest.raises(ffnn.ArgumentError, match=r"row 4 \(and 1 more\)"):
        method(x)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x.astype(">f8"),
        pd.DataFrame,
        lambda x: pl.DataFrame(x, orient="row"),
        lambda x: scipy.sparse.csr_matrix(x.astype(float)),
    ],
)
@pytest.mark.parametrize("value", [np.float32("inf"), np.float16("-inf"), np.inf, 1e39, -1e300])
@pytest.mark.parametrize("labels", [None, ["no", "yes"]])
def test_infinity_does_not_saturate_into_an_answer(labels, value, convert):
    model = ffnn.from_weights([[[1], [1]]], [None], ["sigmoid" if labels else "tanh"])
    x = np.array([[1, 2], [3, 4], [0, value]], type(value))
    for method in [model.predict] + [model.predict_proba] * bool(labels):
        assert len(method(convert(x[:2]))) == 2
        with pytest.raises(ffnn.ArgumentError, match=r"row 2\b.*(inf|too large)"):
            method(convert(x))


def test_the_largest_float32_is_a_number():
    model = ffnn.from_weights([[[1]]], [None], ["sigmoid"])
    assert model.predict(np.finfo(np.float32).max * np.float32([1, -1])).tolist() == [1, 0]


def test_trace_and_select_give_inner_values():
    x = NET.rows(4)
    actual, expected = NET.model.trace(x), NET.trace(x)
    assert list(actual) == list(expected)
    for name, values in expected.items():
        assert_close(actual[name], values)
    assert_close(NET.model.select("z2", "a1")(x), np.hstack([expected["z2"], expected["a1"]]))
    with pytest.raises(ffnn.ArgumentError, match="z3"):
        NET.model.select("z3")


def test_a_saved_model_runs_in_onnx_runtime_and_keeps_its_names(tmp_path):
    path, x = tmp_path / "modèle.onnx", NET.rows(4, np.float32)
    NET.model.with_columns(list("abcdef")).with_classes(["x", "y", "z"]).save(path)
    assert_close(onnxruntime.InferenceSession(path).run(None, {"input": x})[0], NET.expected(x))
    model = ffnn.load(path)
    assert model.feature_names_in_.tolist() == list("abcdef")
    assert model.classes_.tolist() == ["x", "y", "z"]
    with pytest.raises(OSError, match="missing"):
        model.save(tmp_path / "missing" / "model.onnx")


def test_a_pickle_keeps_the_bits_the_options_and_the_layer_names():
    net = Network(6, 20, 3, threads=2, route="reproducible")
    model, x = pickle.loads(pickle.dumps(net.model)), net.rows(50)
    assert (model.threads, model.route) == (2, "reproducible")
    np.testing.assert_array_equal(model(x), net.model(x))
    np.testing.assert_array_equal(model.trace(x)["z1"], net.model.trace(x)["z1"])
    np.testing.assert_array_equal(copy.deepcopy(model)(x), model(x))


def test_the_pickle_of_version_0_1_still_opens():
    # (t - 1.7e9, x) through a dense layer and a softmax. Never regenerate it.
    model = pickle.loads(Path(__file__).with_name("model-0.1.pickle").read_bytes())
    row = {"x": 2.0, "t": 1_700_000_001.5}
    logits = np.array([[1.5, 2.0]]) @ [[1, -1], [0.5, 2]] + [0.25, 0]
    assert_close(model(row), np.exp(logits) / np.exp(logits).sum())
    assert model.predict(row).tolist() == ["naïve"]


def test_the_reproducible_route_gives_a_row_the_same_bits_in_any_batch():
    net = Network(300, 300, 10, route="reproducible")
    x = net.rows(2000, np.float32)
    np.testing.assert_array_equal(net.model(x)[1234], net.model(x[1234])[0])


def test_repr_shows_the_layers():
    expected = "<ffnn.Model 6 -> 3: layers [20 relu, 3 softmax], 203 parameters, 3 classes>"
    assert repr(NET.model) == expected


@pytest.mark.parametrize(("outputs", "last"), [(1, "sigmoid"), (2, "softmax")])
def test_a_threshold_decides_the_label_and_is_kept(outputs, last):
    net = Network(3, outputs, last=last)
    plain, x = net.model.with_classes(["no", "yes"]), net.rows(200)
    model = pickle.loads(pickle.dumps(plain.with_threshold(0.3).with_columns(list("abc"))))
    assert (plain.threshold, model.threshold) == (None, 0.3)
    expected = np.where(net.expected(x)[:, -1] >= 0.3, "yes", "no").tolist()
    assert model.predict(x).tolist() == model.score(x)["label"].tolist() == expected
    assert expected != plain.predict(x).tolist()


def test_a_threshold_needs_two_classes_and_a_number():
    with pytest.raises(ffnn.ArgumentError):
        NET.model.with_threshold(0.3)
    with pytest.raises(ffnn.ArgumentError):
        Network(3, 1, last="sigmoid").model.with_threshold(np.nan)


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("unfit", [[0.2, 0.7], [0.4, 0.7], [-0.5, 1.5]])
def test_scores_pass_as_probabilities_only_if_every_row_is(unfit, rows):
    model = ffnn.Builder().input(2).activation("identity").build().with_classes(["a", "b"])
    x = np.float32([[0.25, 0.75]] * rows)
    assert_close(model.predict_proba(x), x)
    x[-1] = unfit
    with pytest.raises(ffnn.ArgumentError, match="not probabilities"):
        model.predict_proba(x)


def test_a_lean_model_scores_any_number_of_rows_in_little_memory():
    tall, x, expected = corpus_case("sklearn-dataframe-columns")
    loaded = ffnn.load(tall.to_bytes(), threads=1, max_tile_rows=1)
    lean = pickle.loads(pickle.dumps(loaded.with_threads(2).select(loaded.outputs[0].name)))
    assert (lean.max_tile_rows, tall.max_tile_rows, lean.session_nbytes) == (1, None, 0)
    assert_close(lean(x), expected)
    assert_close(lean(pd.DataFrame(x, columns=tall.feature_names_in_)), expected)
    tall(x)
    assert 0 < lean.session_nbytes == lean.session_nbytes < 8000 < tall.session_nbytes
    assert tall.nbytes > 4 * tall.parameter_count


@pytest.mark.parametrize("rows", [0, -1, 1 << 32])
def test_a_tile_has_at_least_one_row(rows):
    with pytest.raises(ffnn.ArgumentError, match="max_tile_rows"):
        ffnn.from_weights([[[1.0]]], [None], ["relu"], max_tile_rows=rows)
