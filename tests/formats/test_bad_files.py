"""Foreign, damaged and oversized files, and external data that is not where it should be."""

import gzip
import io
import os
import pickle
import threading
import zipfile

import numpy as np
import onnx
import pytest
from onnx_tools import Graph, numbers

import ffnn

W = numbers(4, 3)


def dense_model():
    g = Graph()
    g.Relu(g.MatMul(g.input("rows", 4), W))
    return g.model()


def zipped():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("archive/data.pkl", "")
    return data.getvalue()


FOREIGN = {
    "empty": b"",
    "pickle.*skl2onnx": pickle.dumps(W),
    r"zip archive.*torch\.onnx\.export": zipped(),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(100),
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(100),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "web page": b"<!DOCTYPE html>",
    "gzip": gzip.compress(dense_model().SerializeToString()),
    "not ONNX or safetensors": b"age,income\n1,2\n",
}


@pytest.mark.parametrize("message", FOREIGN)
def test_a_foreign_file_is_named(message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(FOREIGN[message])
    with pytest.raises(ffnn.FormatError, match=message):
        ffnn.load(tmp_path / "model.onnx")


def test_only_a_regular_file_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, reason in [("", "a directory"), ("pipe", "not a regular"), ("no", "No such file")]:
        with pytest.raises(OSError, match=reason):
            ffnn.load(tmp_path / name)


def test_a_file_cut_short_anywhere_is_refused():
    model = dense_model()
    del model.opset_import[1:]
    data = model.SerializeToString()
    for length in range(len(data)):
        with pytest.raises(ffnn.FormatError):
            ffnn.load(data[:length])


def set_item(items, value):
    items[0] = value


DAMAGE = {
    "tensor 'c0': it holds 48 bytes": lambda m: set_item(m.graph.initializer[0].dims, 5),
    "negative length": lambda m: set_item(m.graph.initializer[0].dims, -4),
    "no earlier node makes its input 'lost'": lambda m: set_item(m.graph.node[0].input, "lost"),
    "no earlier node makes its input 'v0'": lambda m: set_item(m.graph.node[0].input, "v1"),
    "two values are named 'v0'": lambda m: set_item(m.graph.node[1].output, "v0"),
    "no node makes the output 'v1'": lambda m: m.graph.node.pop(),
    "cannot take 1 inputs": lambda m: m.graph.node[0].input.pop(),
    "has no output": lambda m: m.graph.output.pop(),
    "opset 99 is newer": lambda m: setattr(m.opset_import[0], "version", 99),
    "opset 0 is too old": lambda m: setattr(m.opset_import[0], "version", 0),
    "its input 'x0' holds strings": lambda m: setattr(
        m.graph.input[0].type.tensor_type, "elem_type", onnx.TensorProto.STRING
    ),
    "metadata entry 'ffnn' is not valid JSON": lambda m: m.metadata_props.add(
        key="ffnn", value="{"
    ),
    "1 column names given": lambda m: m.metadata_props.add(key="ffnn", value='{"columns": ["a"]}'),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named(message):
    model = dense_model()
    DAMAGE[message](model)
    with pytest.raises((ffnn.FormatError, ffnn.UnsupportedError), match=message):
        ffnn.load(model.SerializeToString())


def nested_branches(g, x):
    output = [onnx.ValueInfoProto(name="inner")]
    node = onnx.helper.make_node("Relu", [x], ["inner"])
    condition = g.constant(True)
    for _ in range(25):
        body = onnx.helper.make_graph([node], "body", [], output)
        node = onnx.helper.make_node("If", [condition], ["inner"], then_branch=body)
    g.If(condition, then_branch=body)


def doubled(g, x):
    for _ in range(30):
        x = g.Concat(x, x, axis=1)


GREEDY = {
    "limit on memory": lambda g, x: g.Add(x, g.ConstantOfShape([2**30, 1])),
    r"limit of 2\^32 elements": lambda g, x: g.ConstantOfShape([2**40, 2**40]),
    r"limit of 2\^24 in a value": doubled,
    "limit of 8 axes": lambda g, x: g.Reshape(x, [1] * 9),
    "limit of 24 levels": nested_branches,
    "8 times the size": lambda g, x: [g.Range(0, 2**20, 1) for _ in range(100)],
}


@pytest.mark.parametrize("message", GREEDY)
def test_a_small_file_cannot_ask_for_much(message):
    g = Graph()
    GREEDY[message](g, g.input("rows", 4))
    with pytest.raises(ffnn.UnsupportedError, match=message):
        g.load()


# ---- External data ----


def external_model(**entries):
    model = dense_model()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return model.SerializeToString()


def assert_has_the_weights(model):
    np.testing.assert_array_equal(model(np.eye(4)), np.maximum(W, 0))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model" / "parts").mkdir(parents=True)
    (tmp_path / "model" / "parts" / "w.bin").write_bytes(b"abc" + W.tobytes())
    (tmp_path / "model-other").mkdir()
    (tmp_path / "model-other" / "w.bin").write_bytes(W.tobytes())
    (tmp_path / "model" / "link.bin").symlink_to("../model-other/w.bin")
    (tmp_path / "model" / "linked").symlink_to("../model-other")
    return tmp_path / "model"


def test_external_data_is_found_beside_the_model(folder, monkeypatch):
    (folder / "m.onnx").write_bytes(external_model(location="parts/w.bin", offset=3))
    assert_has_the_weights(ffnn.load(folder / "m.onnx"))
    monkeypatch.chdir(folder)
    assert_has_the_weights(ffnn.load("m.onnx"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../model-other/w.bin"}, "outside the model's folder"),
        ({"location": "{folder}/parts/w.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder; put a copy"),
        ({"location": "linked/w.bin"}, "outside the model's folder"),
        ({"location": "lost.bin"}, "lost.bin.*keep that file beside the model"),
        ({"location": "parts"}, "directory"),
        ({"location": "parts/w.bin", "offset": 4}, "past the end"),
        ({"location": "parts/w.bin", "offset": 2**64 - 1}, "past the end"),
        ({"location": "parts/w.bin", "offset": -1}, "not a number"),
        ({"location": "parts/w.bin", "length": 4}, "its shape needs 48"),
        ({}, "no location"),
    ],
)
def test_misplaced_external_data_is_refused(entries, message, folder):
    entries = {key: str(value).format(folder=folder) for key, value in entries.items()}
    (folder / "m.onnx").write_bytes(external_model(**entries))
    with pytest.raises(ffnn.Error, match=f"tensor 'c0': .*{message}"):
        ffnn.load(folder / "m.onnx")


def test_a_hugging_face_cache_works(tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    files = {"model.onnx": external_model(location="model.onnx.data"), "model.onnx.data": W}
    for index, (name, contents) in enumerate(files.items()):
        (tmp_path / "blobs" / str(index)).write_bytes(contents)
        (snapshot / name).symlink_to(f"../../blobs/{index}")
    assert_has_the_weights(ffnn.load(snapshot / "model.onnx"))


def test_a_model_in_memory_takes_its_external_data_from_the_caller(folder, monkeypatch):
    monkeypatch.chdir(folder)
    data = external_model(location="parts/w.bin")
    assert_has_the_weights(ffnn.load(data, external_files={"parts/w.bin": W.tobytes()}))
    with pytest.raises(ffnn.ArgumentError, match=r"'parts/w\.bin' was not supplied"):
        ffnn.load(data)


def test_a_file_that_shrinks_while_it_is_read_gives_an_error(tmp_path):
    g = Graph()
    g.MatMul(g.input("rows", 1024), np.zeros((1024, 4096), np.float32))
    data = g.model().SerializeToString()
    path = tmp_path / "model.onnx"
    for attempt in range(20):
        path.write_bytes(data)
        shortener = threading.Timer(attempt / 5000, os.truncate, (path, 100))
        shortener.start()
        try:
            assert ffnn.load(path).output_width == 4096
        except (ffnn.FileError, ffnn.FormatError) as error:
            assert "got shorter" in str(error) or "cut short" in str(error)
        shortener.join()
