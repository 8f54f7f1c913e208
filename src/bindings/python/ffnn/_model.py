"""The model that users hold, and how it is loaded."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ._arrow import Slabs
from ._bench import PRECISIONS, Bench, Precision, bench
from ._classes import RULES, Classifier, Rule, c_labels
from ._errors import ArgumentError
from ._inputs import Inputs
from ._jacobian import Outputs, as_choice, find_outputs
from ._library import (
    Array,
    CData,
    Matrix,
    Port,
    bytes_held,
    c_string,
    c_strings,
    check,
    choose,
    describe_all,
    ffi,
    lib,
    new_model,
    new_struct,
    ports,
    text,
)
from ._numbers import TimeTypes, as_rows
from ._results import OnBadRow, score_table
from ._runner import FLOAT32, BadRows, Route, Runner, SessionOptions, has_plain_rows
from ._schema import Column

Bytes = bytes | bytearray | memoryview
Path = str | os.PathLike[str]

_ndarray = np.ndarray
_LAYERS_IN_REPR = 12
_JACOBIANS_KEPT = 16


class Model:
    """A trained network. It is immutable, and any number of threads may share it.

    Get one from `load`, `from_sklearn`, `from_torch`, `from_weights` or a `Builder`.
    """

    def __init__(
        self, handle: CData, options: SessionOptions, time_types: TimeTypes | None = None
    ) -> None:
        self._handle = handle
        self._runner = Runner(handle, options)
        self._inputs = Inputs(handle, time_types or {})
        self._width = self._inputs.width
        self._classifier = Classifier.first_of(handle)
        # The arrays that need no closer look. A number is never taken for a text's code, and
        # neither uint64 nor long double goes through float64 if the model has integers.
        schema = self._inputs.schema
        self._plain_types = "" if schema.texts else "?bBhHiIlqefd" + "LQg" * (not schema.integers)
        self._packed_width = -1 if schema.texts else self._width

    def __call__(self, x: Any, out: Matrix | None = None) -> Matrix:
        """The output matrix: float32, one row for each row of `x`. A NaN stays in its row.

        `x` is an array, a single row, a table, an Arrow stream, or a dict of inputs or of columns.
        `out`, if given, is filled and returned.
        """
        # A one-row call takes under a microsecond, so every look-up here counts.
        if type(x) is _ndarray:
            if x.dtype is FLOAT32 and out is None:
                shape, flags = x.shape, x.flags
                if flags.c_contiguous and flags.aligned:
                    if len(shape) == 2 and shape[1] == self._packed_width:
                        return self._runner.run_packed(x, shape[0])
                    if shape == (self._packed_width,):
                        return self._runner.run_packed(x, 1)
            if x.dtype.char in self._plain_types:
                x = as_rows(x, self._width)
                return self._runner.run_matrix(x) if out is None else self._run_into(x, out)
        data = self._inputs.read(x)
        if isinstance(data, tuple):
            return self._run_slabs(data, out)
        return self._runner.run_matrix(data) if out is None else self._run_into(data, out)

    def _run_into(self, x: Array, out: Matrix) -> Matrix:
        self._check_out(out, len(x))
        if not has_plain_rows(out) or np.may_share_memory(x, out):
            out[...] = self._runner.run_matrix(x)
            return out
        self._runner.run(x, out)
        return out

    def _run_slabs(self, slabs: Slabs, out: Matrix | None) -> Matrix:
        # Never straight into `out`, which a slab that is yet to be read may share memory with.
        result = self._runner.run_slabs(slabs)
        if out is None:
            return result
        self._check_out(out, len(result))
        out[...] = result
        return out

    def _check_out(self, out: Matrix, rows: int) -> None:
        shape = (rows, self._runner.output_width)
        if not isinstance(out, _ndarray) or out.dtype != FLOAT32 or out.shape != shape:
            raise ArgumentError(f"out must be a float32 array of shape {shape}")
        if not out.flags.writeable:
            raise ArgumentError("out is read-only")

    def predict(self, x: Any) -> Array:
        """As in scikit-learn: a label for each row, a 0/1 matrix if the model is multilabel, or a
        regressor's values. Of several outputs, the first that has classes decides.

        Raises ArgumentError, naming the row, column and value, if a row is bad.
        """
        scores, bad = self._score_and_flag(x)
        if bad is not None:
            raise bad.error()
        if self._classifier is None:
            return scores[:, 0] if scores.shape[1] == 1 else scores
        return self._classifier.predict(scores)

    def predict_proba(self, x: Any) -> Matrix:
        """A column of probabilities for each of `classes_`; two for a single sigmoid."""
        if self._classifier is None:
            raise ArgumentError(
                "this model has no classes, as it does not end in a softmax or one sigmoid; "
                "call the model itself to get its outputs"
            )
        scores, bad = self._score_and_flag(x)
        if bad is not None:
            raise bad.error()
        return self._classifier.probabilities(scores)

    def score(
        self,
        table: Any,
        *,
        keep: str | Iterable[object] = (),
        top: int | None = None,
        on_bad_row: OnBadRow = "stop",
    ) -> Any:
        """A table of the caller's kind: the kept columns, the label, and a column for each score.

        A stream or a lazy table gives one that scores as it is read. Input that is not a table
        gives a dict of arrays.

        keep: the names of columns to copy through.
        top: give "label", "score", "label_2", "score_2"... in place of all the classes' scores.
        on_bad_row: raise ArgumentError, leave the row out, or give it null results.
        """
        return score_table(self, table, keep, top, on_bad_row)

    def _score_and_flag(self, x: Any) -> tuple[Matrix, BadRows | None]:
        is_plain = type(x) is _ndarray and x.dtype.char in self._plain_types
        data = as_rows(x, self._width) if is_plain else self._inputs.read(x)
        return self._runner.run_and_flag(data)

    def trace(self, x: Any) -> dict[str, Matrix]:
        """Each dense layer before and after its activation: "z1", "a1", "z2"..."""
        values = self._tracer(x)
        return {port.name: values[:, port.columns] for port in self._tracer.outputs}

    @cached_property
    def _tracer(self) -> "Model":
        layers = range(1, lib.ffnn_model_layer_count(self._handle) + 1)
        if not layers:
            raise ArgumentError("this model has no dense layer to trace")
        return self.select([f"{side}{layer}" for layer in layers for side in "za"])

    def jacobian(self, x: Any, outputs: Outputs = None) -> Array:
        """The derivative of each output column by each input column: rows x outputs x inputs.

        `x` is anything that calling the model takes. Text and integer columns give 0.
        outputs: the columns of the output matrix, by position or by the names that `score` gives.
        """
        choice, kept = as_choice(outputs), self._jacobians
        model = kept.get(choice)
        if model is None:
            if len(kept) >= _JACOBIANS_KEPT:
                kept.clear()
            model = kept[choice] = self.with_jacobian(choice)
        both = model(x)
        count = both.shape[1] // (1 + self._width)
        return both[:, count:].reshape(len(both), count, self._width)

    @cached_property
    def _jacobians(self) -> dict[object, "Model"]:
        return {}

    def with_jacobian(self, outputs: Outputs = None) -> "Model":
        """A model that gives those output columns, and then the rows of their `jacobian`."""
        choice = as_choice(outputs)
        if choice is None:
            return self._derive(lib.ffnn_model_jacobian, ffi.NULL, 0)
        places = find_outputs(self._handle, choice)
        return self._derive(lib.ffnn_model_jacobian, ffi.new("size_t[]", places), len(places))

    def select(self, *names: str | Iterable[str]) -> "Model":
        """A model whose outputs are the named values, side by side. It shares the weights.

        A name is one from the file or builder, or one that `trace` gives.
        """
        flat = _flatten(names)
        return self._derive(lib.ffnn_model_select, c_strings(flat), len(flat))

    def with_columns(self, names: Iterable[object]) -> "Model":
        """The same model with a name for each input column, so that tables bind by name."""
        strings = c_strings(names)
        return self._derive(lib.ffnn_model_with_columns, strings, len(strings))

    def with_classes(
        self, labels: Iterable[Any] | None, *, rule: Rule | None = None, output: int = 0
    ) -> "Model":
        """The same model with class labels on one output.

        Unless `rule` is given, the output keeps its own; if it has none, the largest column wins.
        """
        self._check_output(output)
        code = lib.FFNN_RULE_AUTOMATIC if rule is None else choose("rule", rule, RULES)
        return self._derive(lib.ffnn_model_with_classes, output, code, *c_labels(labels))

    def with_threshold(self, threshold: float, *, output: int | None = None) -> "Model":
        """The same model, choosing class 1 where its score is at or above `threshold`.

        The output has two classes or is multilabel. By default it is the one that `predict` reads.
        """
        if output is None:
            output = 0 if self._classifier is None else self._classifier.index
        self._check_output(output)
        return self._derive(lib.ffnn_model_with_threshold, output, float(threshold))

    def with_precision(self, precision: Precision) -> "Model":
        """The same model, whose dense layers may multiply in "int16" or "int8", or in "float32".

        A shorter precision is faster, and changes the outputs a little: `bench` says by how much.
        """
        code = choose("precision", precision, PRECISIONS)
        return self._derive(lib.ffnn_model_with_precision, code)

    def bench(self, x: Any) -> Bench:
        """For each precision: its speed, the largest change in an output, and the share of labels
        that change, on these rows. The result prints as a table.

        `x` is anything that the model takes, and is read once. Bad rows are counted and left out.
        """
        return bench(self, x)

    def _check_output(self, output: int) -> None:
        if not 0 <= output < len(self.outputs):
            raise ArgumentError(f"output is {output}, but the model has {len(self.outputs)}")

    def with_threads(self, threads: int | None) -> "Model":
        """The same model on that many threads, or on all allowed CPUs for None."""
        options = self._runner.options._replace(threads=threads)
        return Model(self._handle, options, self._inputs.time_types)

    def _derive(self, function: Any, *arguments: object) -> "Model":
        handle = new_model(function, self._handle, *arguments)
        return Model(handle, self._runner.options, self._inputs.time_types)

    def save(self, path: Path) -> None:
        """Write standard ONNX, with names, labels, threshold and precision, whole or not at all."""
        check(lib.ffnn_model_save(self._handle, _c_path(path)))

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        data, length = ffi.new("void **"), ffi.new("size_t *")
        check(lib.ffnn_model_save_memory(self._handle, data, length))
        with ffi.gc(data[0], lib.ffnn_buffer_free) as buffer:
            return bytes(ffi.buffer(buffer, length[0]))

    # Saved pickles hold this class's public name and this state: keep both readable.
    __module__ = "ffnn"

    def __getstate__(self) -> dict[str, Any]:
        state = {"onnx": self.to_bytes(), **self._runner.options._asdict()}
        return state | {"time_types": self._inputs.time_types}

    def __setstate__(self, state: dict[str, Any]) -> None:
        handle = load(state["onnx"])._handle
        options = SessionOptions(state["threads"], state["route"], state.get("max_tile_rows"))
        Model.__init__(self, handle, options, state.get("time_types"))

    def __copy__(self) -> "Model":
        return self

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    @property
    def threads(self) -> int | None:
        """The most threads that one call uses; None for all allowed CPUs."""
        return self._runner.options.threads

    @property
    def route(self) -> Route:
        return self._runner.options.route

    @property
    def max_tile_rows(self) -> int | None:
        return self._runner.options.max_tile_rows

    @property
    def nbytes(self) -> int:
        """The memory that the library holds for the model, weights that it shares included."""
        return bytes_held(lib.ffnn_model_bytes, self._handle)

    @property
    def session_nbytes(self) -> int:
        """The scratch memory that finished calls have left for later ones."""
        return self._runner.idle_bytes()

    @property
    def precision(self) -> Precision:
        return list(PRECISIONS)[int(lib.ffnn_model_precision(self._handle))]

    @property
    def input_width(self) -> int:
        return self._width

    n_features_in_ = input_width

    @property
    def output_width(self) -> int:
        return self._runner.output_width

    @cached_property
    def inputs(self) -> tuple[Port, ...]:
        return ports("input", self._handle)

    @cached_property
    def outputs(self) -> tuple[Port, ...]:
        return ports("output", self._handle)

    @property
    def parameter_count(self) -> int:
        return int(lib.ffnn_model_parameter_count(self._handle))

    @property
    def version(self) -> int:
        """The ONNX file's model_version; 0 if it has none."""
        return int(lib.ffnn_model_version(self._handle))

    @property
    def description(self) -> str:
        """The ONNX file's doc_string."""
        return text(lib.ffnn_model_description(self._handle))

    @property
    def metadata(self) -> dict[str, str]:
        """A copy of the file's own keys and values."""
        key, value = lib.ffnn_model_metadata_key, lib.ffnn_model_metadata_value
        indices = range(lib.ffnn_model_metadata_count(self._handle))
        return {text(key(self._handle, i)): text(value(self._handle, i)) for i in indices}

    @property
    def classes_(self) -> Array | None:
        """The labels in the order of `predict_proba`'s columns; None if there are no classes."""
        return None if self._classifier is None else self._classifier.labels

    @property
    def feature_names_in_(self) -> Array | None:
        """The names of the input columns; None if the model has none."""
        schema = self._inputs.schema
        return np.array(schema.names, dtype=object) if schema.has_names else None

    @property
    def columns(self) -> tuple[Column, ...]:
        """Each input column's name, kind and categories."""
        return self._inputs.schema.columns

    @property
    def threshold(self) -> float | None:
        """Of the output that `predict` reads; None unless the model holds one of its own."""
        return None if self._classifier is None else self._classifier.threshold

    def __repr__(self) -> str:
        layers = describe_all("layer", self._handle)
        shown = [
            f"{layer.groups}x" * (layer.groups > 1) + f"{layer.outputs} {text(layer.activation)}"
            for layer in layers[:_LAYERS_IN_REPR]
        ]
        if len(layers) > _LAYERS_IN_REPR:
            shown.append(f"{len(layers) - _LAYERS_IN_REPR} more")
        classes = "" if self.classes_ is None else f", {len(self.classes_)} classes"
        precision = "" if self.precision == "float32" else f", {self.precision}"
        return (
            f"<ffnn.Model {self.input_width} -> {self.output_width}: "
            f"layers [{', '.join(shown)}], {self.parameter_count:,} parameters{classes}{precision}>"
        )


def load(
    source: Path | Bytes,
    *,
    threads: int | None = None,
    route: Route = "automatic",
    max_tile_rows: int | None = None,
    layers: str | None = None,
    external_files: Mapping[str, Bytes] | None = None,
    select: str | Iterable[str] | None = None,
) -> Model:
    """Load an ONNX or safetensors model from a path, or from the file's bytes.

    threads: the most that one call uses; None for all allowed CPUs.
    route: "reproducible" gives a row the same bits at any batch size and thread count.
    max_tile_rows: the most rows that a thread works on at once; 1 takes the least memory.
    layers: for safetensors, tensor prefixes and activations in order: "fc1,relu,fc2,softmax".
    external_files: the contents of an ONNX model's external data files, by name.
    select: as for `Model.select`, but only what these values need must be supported.
    """
    # The structs do not keep what they point at alive; these variables do.
    layer_list = c_string(layers)
    files = [(c_string(k), ffi.from_buffer(v)) for k, v in (external_files or {}).items()]
    file_array = ffi.new("ffnn_external_file[]", [(name, data, len(data)) for name, data in files])
    options = new_struct("ffnn_load_options")
    options.layers = layer_list
    options.external_files = file_array
    options.external_file_count = len(files)
    chosen = c_strings([] if select is None else _flatten([select]))
    options.select = chosen_array = ffi.new("const char *[]", chosen)
    options.select_count = len(chosen_array)

    return Model(_load_handle(source, options), SessionOptions(threads, route, max_tile_rows))


def _load_handle(source: Path | Bytes, options: CData) -> CData:
    if isinstance(source, Bytes):
        data = ffi.from_buffer(source)
        return new_model(lib.ffnn_model_load_memory, data, len(data), options)
    path = _c_path(source)
    os.stat(source)  # For the FileNotFoundError that callers expect.
    return new_model(lib.ffnn_model_load, path, options)


def _flatten(names: Iterable[str | Iterable[str]]) -> list[str]:
    return [name for item in names for name in ([item] if isinstance(item, str) else item)]


def _c_path(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ArgumentError(f"the path {path!r} holds a NUL character")
    return encoded
