"""Score a Spark DataFrame. Every executor needs ffnn and pyarrow installed."""

import pickle
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import types

from ._arrow import Stream
from ._errors import ArgumentError
from ._library import Array, Matrix
from ._model import Model
from ._writers import Labels, arrow_column

__all__ = ["score"]

_INPUT_TYPES = {
    "numbers": (types.NumericType, types.BooleanType),
    "text": (types.StringType, types.VarcharType, types.CharType, types.BinaryType),
}
_LABEL_TYPES = {
    "b": types.BooleanType(),
    "i": types.LongType(),
    "f": types.DoubleType(),
    "U": types.StringType(),
}


def score(
    dataframe: Any,
    model: Model,
    *,
    columns: str | Sequence[str] | None = None,
    prediction: str | None = "prediction",
    scores: str | None = "scores",
    on_bad_row: Literal["fail", "null"] = "fail",
) -> Any:
    """`dataframe`, with all of its columns, and the model's results appended.

    model: it runs at its own precision; see `Model.with_precision`.
    columns: the model's input, as columns in order or as one array column. By default they are
        found by the model's column names.
    prediction: the name for a column of what `Model.predict` gives; None leaves it out.
    scores: the name for an array column of all the model's outputs; None leaves it out.
    on_bad_row: whether a bad row fails the job or gets null results.
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, as from ffnn.load(), not a {type(model).__name__}")
    if on_bad_row not in ("fail", "null"):
        raise ArgumentError(f"on_bad_row is {on_bad_row!r}; choose from fail, null")
    positions = _find_input(dataframe.schema, model, columns)
    schema = _result_schema(dataframe.schema, model, prediction, scores)
    aliases = _plain_names(schema.names)
    input_names = [schema.names[position] for position in positions]
    broadcast = _broadcast(dataframe.sparkSession, model)

    def score_batches(batches: Iterator[Any]) -> Iterator[Any]:
        task_model = broadcast.value.with_threads(TaskContext.get().cpus())
        for batch in batches:
            x = Stream(batch.select(positions).rename_columns(input_names))
            chunks = x.chunks(list(range(len(positions))))
            outputs, bad = task_model._runner.run_and_flag((len(batch), chunks))
            if bad is not None and on_bad_row == "fail":
                # The row's position within a batch would mean nothing to the user.
                raise ArgumentError(
                    f"a row has no score: {bad.reason}. To go on past such rows, pass "
                    "on_bad_row='null'"
                )
            is_bad = None if bad is None else bad.mask
            results = [] if prediction is None else [_predictions(task_model, outputs, is_bad)]
            results += [] if scores is None else [_pack(outputs, is_bad)]
            yield pa.RecordBatch.from_arrays([*batch.columns, *results], names=aliases)

    # An Arrow UDF would send only the input columns, but is slower unless most others are dropped.
    plain = _renamed(dataframe, aliases[: len(dataframe.columns)])
    fields = [
        types.StructField(alias, field.dataType, field.nullable, field.metadata)
        for alias, field in zip(aliases, schema.fields, strict=True)
    ]
    return _renamed(plain.mapInArrow(score_batches, types.StructType(fields)), schema.names)


def _plain_names(names: list[str]) -> list[str]:
    """mapInArrow() takes a dot in a name for a nested field, and cannot tell namesakes apart."""
    if all(map(str.isidentifier, names)) and len(set(map(str.lower, names))) == len(names):
        return names
    return [f"column{index}" for index in range(len(names))]


def _renamed(dataframe: Any, names: list[str]) -> Any:
    """Planning the projection takes a twentieth of a small job, so it is made only if needed."""
    return dataframe if dataframe.columns == names else dataframe.toDF(*names)


def _broadcast(session: Any, model: Model) -> Any:
    """Something whose `value` is the model, which a worker loads once and keeps between tasks."""
    try:
        context = session.sparkContext
    except (AttributeError, NotImplementedError):
        return _Pickled(model)
    return context.broadcast(model)


class _Pickled:
    """Spark Connect has no broadcast, so the model travels with the query."""

    def __init__(self, model: Model) -> None:
        self._data = pickle.dumps(model)

    @property
    def value(self) -> Model:
        return _unpickle(self._data)


@lru_cache(maxsize=4)
def _unpickle(data: bytes) -> Model:
    model: Model = pickle.loads(data)
    return model


def _find_input(schema: Any, model: Model, columns: str | Sequence[str] | None) -> list[int]:
    """The positions of the input columns, or that of a single array column."""
    header = tuple(schema.names)
    if columns is None:
        if model.feature_names_in_ is None and len(header) != model.input_width:
            raise ArgumentError("the model has no column names, so name its input with columns=")
        positions = model._inputs.bind(header) or list(range(len(header)))
    else:
        wanted = [columns] if isinstance(columns, str) else list(columns)
        if unclear := [name for name in wanted if header.count(name) != 1]:
            raise ArgumentError(f"the DataFrame has none, or several, of the columns {unclear}")
        positions = [header.index(name) for name in wanted]

    fields = [schema.fields[position] for position in positions]
    is_array = len(fields) == 1 and isinstance(fields[0].dataType, types.ArrayType)
    if not is_array and len(fields) != model.input_width:
        raise ArgumentError(f"the model takes {model.input_width} columns, not {len(fields)}")
    for index, wanted_kind in enumerate(model._inputs.schema.kinds):
        field = fields[0 if is_array else index]
        kind = field.dataType.elementType if is_array else field.dataType
        takes = "text" if wanted_kind == "text" else "numbers"
        if not isinstance(kind, (*_INPUT_TYPES[takes], types.NullType)):
            is_vector = kind.simpleString() == "vector"
            advice = "; convert it with pyspark.ml.functions.vector_to_array" if is_vector else ""
            raise ArgumentError(
                f"column {field.name!r} holds {kind.simpleString()} values, not {takes}{advice}"
            )
    return positions


def _result_schema(schema: Any, model: Model, prediction: str | None, scores: str | None) -> Any:
    floats = types.ArrayType(types.FloatType())
    classifier = model._classifier
    if classifier is None:
        predicted = types.FloatType() if model.output_width == 1 else floats
    elif classifier.is_multilabel:
        predicted = types.ArrayType(types.LongType())
    else:
        predicted = _LABEL_TYPES[classifier.labels.dtype.kind]

    result = types.StructType(list(schema.fields))
    for option, name, kind in (("prediction", prediction, predicted), ("scores", scores, floats)):
        if name is not None:
            # Spark tells column names apart without regard to case.
            if name.lower() in map(str.lower, result.names):
                raise ArgumentError(f"a column is already named {name!r}; change {option}=")
            result.add(name, kind)
    return result


def _predictions(model: Model, outputs: Matrix, is_bad: Array | None) -> Any:
    classifier = model._classifier
    if classifier is None:
        is_single = outputs.shape[1] == 1
        return pa.array(outputs[:, 0], mask=is_bad) if is_single else _pack(outputs, is_bad)
    if classifier.is_multilabel:
        return _pack(classifier.predict(outputs), is_bad)
    return arrow_column(Labels(classifier.labels, classifier.classify(outputs)), is_bad)


def _pack(matrix: Array, is_null: Array | None) -> Any:
    """A matrix as an array column."""
    offsets = pa.array(np.arange(0, matrix.size + 1, matrix.shape[1]), pa.int32())
    mask = None if is_null is None else pa.array(is_null)
    return pa.ListArray.from_arrays(offsets, matrix.ravel(), mask=mask)
