"""A file's own version, description, keys and values."""

import json
import pickle
import struct

import numpy as np
import onnx
import pytest
from onnx_tools import Graph
from safetensors.numpy import save

import ffnn

TEXTS = {"owner": "Zoë", "": "", "007": "1e5", "lines": 'a\n"b"\\', "long": "é" * 100_000}
WEIGHT = {"weight": np.eye(2, dtype=np.float32)}


def onnx_file(entries, **fields):
    g = Graph()
    g.Relu(g.input("rows", 2))
    model = g.model()
    model.MergeFrom(onnx.ModelProto(**fields))
    for key, value in entries:
        model.metadata_props.add(key=key, value=value)
    return model.SerializeToString()


def safetensors_file(metadata):
    """The library itself writes only strings."""
    weight = {"dtype": "F32", "shape": [1, 1], "data_offsets": [0, 4]}
    header = json.dumps({"__metadata__": metadata, "weight": weight}).encode()
    return struct.pack("<Q", len(header)) + header + struct.pack("<f", 1)


@pytest.mark.parametrize("version", [1, -(1 << 63), (1 << 63) - 1])
def test_onnx_metadata_survives_deriving_saving_and_pickling(version):
    loaded = ffnn.load(onnx_file(TEXTS.items(), model_version=version, doc_string="Churn"))
    derived = loaded.with_columns(["a", "b"]).select("v0")
    for model in loaded, derived, ffnn.load(derived.to_bytes()), pickle.loads(pickle.dumps(loaded)):
        assert (model.version, model.description) == (version, "Churn")
        assert list(model.metadata.items()) == list(TEXTS.items())


def test_a_model_may_have_none():
    built = ffnn.Builder().input(1).build()
    bare = [ffnn.load(file, layers="weight") for file in (save(WEIGHT), safetensors_file(None))]
    for model in built, ffnn.load(built.to_bytes()), *bare:
        assert (model.version, model.description, model.metadata) == (0, "", {})


def test_safetensors_metadata_is_read_and_goes_into_a_saved_file():
    model = ffnn.load(save(WEIGHT, metadata=TEXTS | {"ffnn": "reserved"}), layers="weight")
    assert model.metadata == TEXTS == ffnn.load(model.to_bytes()).metadata
    saved = onnx.load_from_string(model.to_bytes())
    onnx.checker.check_model(saved)
    assert {e.key: e.value for e in saved.metadata_props if e.key != "ffnn"} == TEXTS


def test_a_safetensors_value_that_is_no_string_reads_as_its_json():
    values = {"epoch": 12, "rate": 0.1, "best": True, "none": None, "sizes": [1, {"a": "é"}]}
    metadata = ffnn.load(safetensors_file(values), layers="weight").metadata
    assert {key: json.loads(text) for key, text in metadata.items()} == values


def test_a_repeated_key_has_its_last_value():
    model = ffnn.load(onnx_file([("a", "1"), ("b", "2"), ("a", "3")]))
    saved = onnx.load_from_string(model.to_bytes()).metadata_props[1:]
    assert [(entry.key, entry.value) for entry in saved] == [("a", "3"), ("b", "2")]


def test_nothing_is_cut_at_a_nul_or_a_byte_that_is_not_utf8():
    entries = {"ffnn\0x": "a\0b", "latin": "caf?"}
    expected = {"ffnn\ufffdx": "a\ufffdb", "latin": "caf\ufffd"}
    model = ffnn.load(onnx_file(entries.items(), doc_string="\0x").replace(b"caf?", b"caf\xe9"))
    assert (model.metadata, model.description) == (expected, "\ufffdx")
    model = ffnn.load(save(WEIGHT, metadata=entries), layers="weight")
    assert model.metadata == expected | {"latin": "caf?"}
