"""Score a Spark DataFrame. Every executor needs ffnn and pyarrow installed."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import types

from ._errors import ArgumentError
from ._library import Array, Matrix
from ._model import Model
from ._numbers import as_numbers

__all__ = ["score"]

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

    columns: the model's input, as numeric columns in order or as one array column. By default
        they are found by the model's column names.
    prediction: the name for a column of what `Model.predict` gives; None leaves it out.
    scores: the name for an array column of all the model's outputs; None leaves it out.
    on_bad_row: whether a row that scores NaN fails the job or gets null results.
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, as from ffnn.load(), not a {type(model).__name__}")
    if on_bad_row not in ("fail", "null"):
        raise ArgumentError(f"on_bad_row is {on_bad_row!r}; choose from fail, null")
    positions, is_array = _find_input(dataframe.schema, model, columns)
    schema = _result_schema(dataframe.schema, model, prediction, scores)
    aliases = [f"column{index}" for index in range(len(schema))]
    input_names = [schema.names[position] for position in positions]
    model_names = model.feature_names_in_
    # A worker unpickles a broadcast value once, and keeps it from task to task.
    broadcast = dataframe.sparkSession.sparkContext.broadcast(model)

    def score_batches(batches: Iterator[Any]) -> Iterator[Any]:
        task_model = broadcast.value.with_threads(TaskContext.get().cpus())
        for batch in batches:
            x = batch.select(positions)
            if is_array:
                x = _unpack(x.column(0), input_names[0], task_model.input_width)
            elif model_names is not None:
                x = x.rename_columns(list(model_names))
            elif columns is not None:
                x = x.rename_columns(list(map(str, range(len(positions)))))
            outputs, flags = task_model._score_and_flag(x)
            is_bad = np.isnan(outputs).any(axis=1) | (False if flags is None else flags)
            if on_bad_row == "fail" and is_bad.any():
                row = [batch.column(p)[int(is_bad.argmax())].as_py() for p in positions]
                raise _bad_row(dict(zip(input_names, row, strict=True)))
            results = [] if prediction is None else [_predictions(task_model, outputs, is_bad)]
            results += [] if scores is None else [_pack(outputs, is_bad)]
            yield pa.RecordBatch.from_arrays([*batch.columns, *results], names=aliases)

    # mapInArrow() takes a dot in a name for a nested field, and cannot tell two namesakes apart.
    plain = dataframe.toDF(*aliases[: len(dataframe.columns)])
    fields = [
        types.StructField(alias, field.dataType, field.nullable, field.metadata)
        for alias, field in zip(aliases, schema.fields, strict=True)
    ]
    return plain.mapInArrow(score_batches, types.StructType(fields)).toDF(*schema.names)


def _find_input(
    schema: Any, model: Model, columns: str | Sequence[str] | None
) -> tuple[list[int], bool]:
    """The positions of the input columns, and whether they are a single array column."""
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
    for field in fields:
        kind = field.dataType.elementType if is_array else field.dataType
        if not isinstance(kind, (types.NumericType, types.BooleanType, types.NullType)):
            is_vector = kind.simpleString() == "vector"
            advice = "; convert it with pyspark.ml.functions.vector_to_array" if is_vector else ""
            raise ArgumentError(
                f"column {field.name!r} holds {kind.simpleString()} values, not numbers{advice}"
            )
    return positions, is_array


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


def _bad_row(row: dict[str, Any]) -> ArgumentError:
    """Shows the row, since its position within a batch would mean nothing to the user."""
    missing = [name for name, value in row.items() if value is None or value != value]
    cause = f"it lacks {missing}" if missing else f"{row!r:.300}"
    return ArgumentError(
        f"a row has no score: {cause}. To go on past such rows, pass on_bad_row='null'"
    )


def _predictions(model: Model, outputs: Matrix, is_bad: Array) -> Any:
    classifier = model._classifier
    if classifier is None:
        is_single = outputs.shape[1] == 1
        return pa.array(outputs[:, 0], mask=is_bad) if is_single else _pack(outputs, is_bad)
    classes = classifier.classify(outputs)
    if classifier.is_multilabel:
        return _pack(classifier.name(classes), is_bad)
    return pa.array(classifier.labels).take(pa.array(classes[:, 0], mask=is_bad))


def _pack(matrix: Array, is_null: Array) -> Any:
    """A matrix as an array column."""
    offsets = pa.array(np.arange(0, matrix.size + 1, matrix.shape[1]), pa.int32())
    return pa.ListArray.from_arrays(offsets, matrix.ravel(), mask=pa.array(is_null))


def _unpack(column: Any, name: str, width: int) -> Array:
    """An array column as a matrix, with a row of NaN for a null."""
    for length in pc.unique(pc.list_value_length(column)).drop_null().to_pylist():
        if length != width:
            raise ArgumentError(
                f"an array in {name!r} has {length} numbers, not the model's {width}"
            )
    values = column.flatten().to_numpy(zero_copy_only=False)
    present = as_numbers(values, f"column {name!r}").reshape(-1, width)
    if not column.null_count:
        return present
    matrix = np.full((len(column), width), np.nan)
    matrix[column.is_valid().to_numpy(zero_copy_only=False)] = present
    return matrix
