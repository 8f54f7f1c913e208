"""The few ONNX messages that a converted model needs, with the field numbers of onnx.proto.

This stands in for the onnx package. That would bring in protobuf, whose version other packages
pin, only to write five kinds of message that are never read back here.
"""

import struct
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._library import Array

_IR_VERSION = 9
_ML_DOMAIN = "ai.onnx.ml"
_ML_OPERATORS = ("LabelEncoder", "OneHotEncoder")
_OPSETS = {"": 18, _ML_DOMAIN: 4}
_ELEMENT_TYPES = {"float32": 1, "int64": 7, "object": 8, "bool": 9, "float64": 11}


def element_type(dtype: Any) -> int:
    """Text is held in arrays of objects."""
    return _ELEMENT_TYPES[np.dtype(dtype).name]


def _varint(number: int) -> bytes:
    number %= 1 << 64
    result = bytearray()
    while number > 0x7F:
        result.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*result, number])


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _repeated(number: int, values: Iterable[int | str | bytes]) -> bytes:
    return b"".join(_field(number, value) for value in values)


def tensor(name: str, array: Array) -> bytes:
    head = _repeated(1, array.shape) + _field(2, element_type(array.dtype)) + _field(8, name)
    if array.dtype == object:
        return head + _repeated(6, array.flat)
    return head + _field(9, array.astype(array.dtype.newbyteorder("<")).tobytes())


def _attribute(name: str, value: int | list[int] | Array) -> bytes:
    if isinstance(value, int):
        kind, content = 2, _field(3, value)
    elif isinstance(value, list):
        kind, content = 7, _repeated(8, value)
    else:
        kind, content = 4, _field(5, tensor("", value))
    return _field(1, name) + content + _field(20, kind)


def node(operator: str, inputs: Iterable[str], output: str, attributes: Mapping[str, Any]) -> bytes:
    return (
        _repeated(1, inputs)
        + _field(2, output)
        + _field(4, operator)
        + _repeated(5, (_attribute(*item) for item in attributes.items()))
        + _field(7, _ML_DOMAIN if operator in _ML_OPERATORS else "")
    )


def port(name: str, dtype: Any, width: int) -> bytes:
    """An input or output of any number of rows."""
    shape = _repeated(1, [_field(2, "rows"), _field(1, width)])
    return _field(1, name) + _field(2, _field(1, _field(1, element_type(dtype)) + _field(2, shape)))


def model(
    nodes: Iterable[bytes],
    constants: Iterable[bytes],
    inputs: Iterable[bytes],
    outputs: Iterable[bytes],
    metadata: Mapping[str, str],
) -> bytes:
    graph = _repeated(1, nodes) + _field(2, "scikit-learn") + _repeated(5, constants)
    graph += _repeated(11, inputs) + _repeated(12, outputs)
    return (
        _field(1, _IR_VERSION)
        + _field(2, "ffnn")
        + _field(7, graph)
        + _repeated(8, (_field(1, name) + _field(2, version) for name, version in _OPSETS.items()))
        + _repeated(14, (_field(1, key) + _field(2, value) for key, value in metadata.items()))
    )
