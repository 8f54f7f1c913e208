"""Scores as labels and probabilities."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError
from ._library import (
    FLOATS,
    Array,
    CData,
    Matrix,
    c_strings,
    check,
    describe,
    describe_all,
    ffi,
    lib,
    text,
)

Rule = Literal["none", "largest", "threshold", "multilabel"]

RULES = {
    "none": lib.FFNN_RULE_NONE,
    "largest": lib.FFNN_RULE_LARGEST,
    "threshold": lib.FFNN_RULE_THRESHOLD,
    "multilabel": lib.FFNN_RULE_MULTILABEL,
}

_PARSERS: dict[int, Callable[[str], object]] = {
    lib.FFNN_LABELS_INTEGER: int,
    lib.FFNN_LABELS_STRING: str,
    lib.FFNN_LABELS_REAL: float,
    lib.FFNN_LABELS_BOOLEAN: "True".__eq__,
}

# The most by which rounding takes a probability, or a row's sum, out of range.
_SLACK = 1e-3

_INDICES = ffi.typeof("int32_t[]")
_INT32 = np.dtype(np.int32)

# Bound once: a look-up costs a noticeable share of a one-row call.
_address = ffi.from_buffer
_classify = lib.ffnn_classify


def c_labels(labels: Iterable[Any] | None) -> tuple[CData, int, int]:
    """The labels, count and type that C takes."""
    if labels is None:
        return ffi.NULL, 0, lib.FFNN_LABELS_INTEGER
    if isinstance(labels, str):
        raise TypeError(f"expected a list of labels, not the single string {labels!r}")
    values = [label.item() if hasattr(label, "item") else label for label in labels]
    if all(isinstance(value, bool) for value in values):
        label_type = lib.FFNN_LABELS_BOOLEAN
    elif all(isinstance(value, str) for value in values):
        label_type = lib.FFNN_LABELS_STRING
    elif all(type(value) is int for value in values):
        label_type = lib.FFNN_LABELS_INTEGER
    elif all(type(value) in (int, float) for value in values):
        label_type = lib.FFNN_LABELS_REAL
    else:
        raise ArgumentError("labels must be all strings, all numbers or all booleans")
    return c_strings(values), len(values), label_type


class Classifier:
    """One output whose columns stand for classes."""

    def __init__(self, handle: CData, index: int, port: CData) -> None:
        self._handle = handle
        self.index = index
        self._rule: int = port.rule
        self._width: int = port.width
        self._per_row: int = port.classes_per_row
        self._operation = text(describe("value", handle, port.value).operation)
        self.columns = slice(port.offset, port.offset + port.width)
        self.threshold: float | None = None if math.isnan(port.threshold) else port.threshold
        self.is_multilabel: bool = port.rule == lib.FFNN_RULE_MULTILABEL
        self.labels: Array = np.arange(2 if port.rule == lib.FFNN_RULE_THRESHOLD else port.width)
        if port.label_count:
            labels = (lib.ffnn_model_label(handle, index, i) for i in range(port.label_count))
            self.labels = np.array([_PARSERS[port.label_type](text(label)) for label in labels])
        self.labels.flags.writeable = False

    @staticmethod
    def first_of(handle: CData) -> "Classifier | None":
        for index, port in enumerate(describe_all("output", handle)):
            if port.rule != lib.FFNN_RULE_NONE:
                return Classifier(handle, index, port)
        return None

    def classify(self, scores: Matrix) -> NDArray[np.int32]:
        """For the whole output matrix, a class index for each row or, if multilabel, a row of 0
        and 1; -1 in a NaN row."""
        rows = len(scores)
        classes = np.empty((rows, self._per_row) if self.is_multilabel else rows, _INT32)
        source, target = _address(FLOATS, scores), _address(_INDICES, classes)
        if status := _classify(self._handle, self.index, source, rows, target):
            check(status)
        return classes

    def rank(self, scores: Matrix, top: int) -> NDArray[np.int32]:
        """Each row's best columns of this output, as indices; -1 in a NaN row."""
        classes = np.empty((len(scores), top), np.int32)
        source, target = _address(FLOATS, scores), _address(_INDICES, classes)
        check(lib.ffnn_top_classes(self._handle, self.index, source, len(scores), top, target))
        return classes

    def predict(self, scores: Matrix) -> Array:
        classes = self.classify(scores)
        return classes.astype(np.int64) if self.is_multilabel else self.labels.take(classes)

    def probabilities(self, scores: Matrix) -> Matrix:
        if scores.shape[1] != self._width:
            scores = scores[:, self.columns]
        if self._operation == "log_softmax":
            return np.exp(scores)
        if self._operation not in ("softmax", "sigmoid") and not self._are_probabilities(scores):
            raise ArgumentError(
                "this model's scores are not probabilities, as it has no closing softmax or "
                "sigmoid; call the model itself to get them"
            )
        if self._rule == lib.FFNN_RULE_THRESHOLD:
            return np.concatenate([1 - scores, scores], axis=1)
        return scores

    def _are_probabilities(self, scores: Matrix) -> bool:
        if not scores.size:
            return True
        if self._rule == lib.FFNN_RULE_LARGEST:
            # sum() is slow along short rows.
            low, high = _extremes(np.einsum("ij->i", scores))
            if low < 1 - _SLACK or high > 1 + _SLACK:
                return False
        low, high = _extremes(scores)
        return low >= -_SLACK and high <= 1 + _SLACK


def _extremes(values: Array) -> tuple[float, float]:
    """min() and max() take several times as long over a few numbers."""
    return values.item(values.argmin()), values.item(values.argmax())
