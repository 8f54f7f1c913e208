"""Models from NumPy weights."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._errors import ArgumentError
from ._library import CData, c_string, c_strings, check, choose, ffi, lib, new_model
from ._model import Model
from ._numbers import as_numbers
from ._runner import Route, SessionOptions

Layout = Literal["inputs_by_outputs", "outputs_by_inputs"]

_LAYOUTS = {
    "inputs_by_outputs": lib.FFNN_INPUTS_BY_OUTPUTS,
    "outputs_by_inputs": lib.FFNN_OUTPUTS_BY_INPUTS,
}


class Builder:
    """A network under construction. Each method adds one value and returns the builder.

    `name` names the new value. `source` names the value that it reads; the default is the latest.
    """

    def __init__(self) -> None:
        result = ffi.new("ffnn_builder **")
        check(lib.ffnn_builder_create(result))
        self._handle = ffi.gc(result[0], lib.ffnn_builder_free)
        self._lock = threading.Lock()

    def input(self, width: int, *, name: str | None = None) -> "Builder":
        """Append `width` columns to the input matrix."""
        if width < 0:
            raise ArgumentError(f"the width is {width}")
        return self._add(lib.ffnn_builder_input, name, width)

    def dense(
        self,
        weights: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        layout: Layout = "inputs_by_outputs",
        name: str | None = None,
        source: str | None = None,
    ) -> "Builder":
        """Keras and scikit-learn store inputs by outputs; PyTorch stores outputs by inputs."""
        code = choose("layout", layout, _LAYOUTS)
        matrix = np.require(as_numbers(weights, "weights"), np.float32, ("C", "A"))
        if matrix.ndim != 2:
            raise ArgumentError(f"weights has shape {matrix.shape}, but must be a matrix")
        inputs, outputs = matrix.shape if layout == "inputs_by_outputs" else matrix.T.shape
        _, (biases,) = _vectors("float", outputs, bias=bias)
        arguments = (inputs, outputs, ffi.from_buffer("float[]", matrix), code, biases)
        return self._add(lib.ffnn_builder_dense, name, c_string(source), *arguments)

    def activation(
        self, activation: str, *, name: str | None = None, source: str | None = None
    ) -> "Builder":
        """Such as "relu", "softmax" or "leaky_relu:0.2". The error for an unknown one lists all."""
        return self._add(lib.ffnn_builder_activation, name, c_string(source), c_string(activation))

    def affine(
        self,
        *,
        mean: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        name: str | None = None,
        source: str | None = None,
    ) -> "Builder":
        """(x - mean) * scale + bias, column by column."""
        width, arrays = _vectors("double", None, mean=mean, scale=scale, bias=bias)
        return self._add(lib.ffnn_builder_affine, name, c_string(source), width, *arrays)

    def layer_norm(
        self,
        width: int,
        *,
        scale: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        epsilon: float = 1e-5,
        name: str | None = None,
        source: str | None = None,
    ) -> "Builder":
        """Layer normalisation, then * scale + bias."""
        _, arrays = _vectors("float", width, scale=scale, bias=bias)
        function = lib.ffnn_builder_layer_norm
        return self._add(function, name, c_string(source), width, *arrays, epsilon)

    def add(self, left: str, right: str, *, name: str | None = None) -> "Builder":
        return self._add(lib.ffnn_builder_add, name, c_string(left), c_string(right))

    def concatenate(self, parts: Iterable[str], *, name: str | None = None) -> "Builder":
        names = c_strings(parts)
        return self._add(lib.ffnn_builder_concatenate, name, names, len(names))

    def output(self, source: str | None = None) -> "Builder":
        """Append a value to the output matrix. Without this call, the output is the last value."""
        return self._add(lib.ffnn_builder_output, source)

    def build(
        self,
        *,
        threads: int | None = None,
        route: Route = "automatic",
        max_tile_rows: int | None = None,
    ) -> Model:
        """A model of what has been added so far. The builder stays usable."""
        with self._lock:
            handle = new_model(lib.ffnn_builder_build, self._handle)
        return Model(handle, SessionOptions(threads, route, max_tile_rows))

    def _add(self, function: Any, name: str | None, *arguments: object) -> "Builder":
        # The GIL is released during the call, and C allows a builder one caller at a time.
        with self._lock:
            check(function(self._handle, c_string(name), *arguments))
        return self


def _vectors(
    c_type: str, width: int | None, **vectors: ArrayLike | None
) -> tuple[int, list[CData]]:
    """Optional vectors of one width, which C has no way to check."""
    pointers = []
    for what, values in vectors.items():
        if values is None:
            pointers.append(ffi.NULL)
            continue
        array = np.require(
            as_numbers(values, what), "f4" if c_type == "float" else "f8", ("C", "A")
        )
        width = array.size if width is None else width
        if array.size != width or array.squeeze().ndim > 1:
            raise ArgumentError(f"{what} has shape {array.shape}, but must be {width} numbers")
        pointers.append(ffi.from_buffer(f"{c_type}[]", array))
    if width is None:
        raise ArgumentError(f"give at least one of {', '.join(vectors)}")
    return width, pointers


def from_weights(
    weights: Sequence[ArrayLike],
    biases: Sequence[ArrayLike | None],
    activations: Sequence[str],
    *,
    layout: Layout = "inputs_by_outputs",
    threads: int | None = None,
    route: Route = "automatic",
    max_tile_rows: int | None = None,
) -> Model:
    """A stack of dense layers, from one matrix, bias and activation ("identity" for none) each."""
    if not len(weights) == len(biases) == len(activations) > 0:
        raise ArgumentError(
            "each layer needs a matrix, a bias and an activation, but there are "
            f"{len(weights)}, {len(biases)} and {len(activations)}"
        )
    shape = np.shape(weights[0]) or (1,)
    builder = Builder().input(shape[0 if layout == "inputs_by_outputs" else -1], name="input")
    for number, (matrix, bias, activation) in enumerate(
        zip(weights, biases, activations, strict=True), start=1
    ):
        try:
            builder.dense(matrix, bias, layout=layout).activation(activation)
        except ArgumentError as error:
            raise ArgumentError(f"layer {number}: {error}") from None
    return builder.build(threads=threads, route=route, max_tile_rows=max_tile_rows)
