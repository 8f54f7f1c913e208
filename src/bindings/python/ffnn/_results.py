"""Model.score(): scores as named columns, in a table of the caller's kind."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from ._arrow import Stream, is_arrow_data
from ._classes import Classifier
from ._errors import ArgumentError
from ._library import Array, CData, Matrix, c_strings, check, describe, ffi, lib, text
from ._records import as_mapping
from ._schema import Header
from ._tables import as_native, reader_for
from ._writers import Labels, Results, writer_for

if TYPE_CHECKING:
    from ._model import Model

OnBadRow = Literal["stop", "skip", "blank"]


def result_columns(
    handle: CData, top: int = 0, kept: Iterable[object] = ()
) -> list[tuple[str, int, int, int]]:
    """The fields of each ffnn_result_column: name, kind, output and index."""
    names, columns, count = c_strings(kept), ffi.new("ffnn_result_column **"), ffi.new("size_t *")
    check(lib.ffnn_result_columns(handle, top, names, len(names), columns, count))
    with ffi.gc(columns[0], lib.ffnn_buffer_free) as array:
        return [(text(c.name), c.kind, c.output, c.index) for c in array[0 : count[0]]]


class Scorer:
    """Scores tables that have one header."""

    def __init__(
        self, model: "Model", header: Header, keep: list[object], top: int, on_bad_row: OnBadRow
    ) -> None:
        self._model, self._on_bad_row = model, on_bad_row
        self._kept = _find_kept(header, keep)
        self._inputs = None
        if keep and not model._inputs.schema.has_names:
            self._inputs = sorted(set(range(len(header))) - set(self._kept))

        self._columns = result_columns(model._handle, top, keep)
        self._top = sum(kind == lib.FFNN_RESULT_TOP_LABEL for _, kind, _, _ in self._columns)
        self._classifiers = {
            output: Classifier(model._handle, output, describe("output", model._handle, output))
            for _, kind, output, _ in self._columns
            if kind != lib.FFNN_RESULT_SCORE
        }

    def score(self, table: Any, rows_before: int | None = 0) -> Any:
        """`rows_before` is for the message about a bad row; None if it is not known."""
        kind: type = type(table)
        reader, x = reader_for(kind), table
        if reader is not None and self._inputs is not None:
            x = reader.take(table, self._inputs)
        scores, bad = self._model._score_and_flag(x)
        if bad is not None and self._on_bad_row == "stop":
            error = (
                f"a row has no score: {bad.reason}"
                if rows_before is None
                else bad.error(rows_before)
            )
            raise ArgumentError(f"{error}; on_bad_row='skip' or 'blank' carries on")

        rows = is_blank = None
        if self._on_bad_row == "blank":
            is_blank = np.zeros(len(scores), bool) if bad is None else bad.mask
            scores[is_blank] = np.nan
        elif bad is not None:
            rows = np.flatnonzero(~bad.mask)
            scores = scores[rows]
        return writer_for(reader)(table, self._kept, rows, self._results(scores), is_blank)

    def _results(self, scores: Matrix) -> Results:
        results: Results = {}
        ranking = None
        for name, kind, output, index in self._columns:
            if kind == lib.FFNN_RESULT_SCORE:
                results[name] = np.ascontiguousarray(scores[:, index])
                continue
            classifier = self._classifiers[output]
            if kind == lib.FFNN_RESULT_LABEL:
                results[name] = _labels(classifier, classifier.classify(scores))
                continue
            ranking = classifier.rank(scores, self._top) if ranking is None else ranking
            if kind == lib.FFNN_RESULT_TOP_LABEL:
                results[name] = Labels(classifier.labels, ranking[:, index])
            else:
                results[name] = scores[:, classifier.columns][
                    np.arange(len(scores)), ranking[:, index]
                ]
        return results


def _labels(classifier: Classifier, classes: Array) -> Labels:
    if not classifier.is_multilabel:
        return Labels(classifier.labels, classes)
    packed = np.packbits(classes > 0, axis=1)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, firsts, indices = np.unique(keys, return_index=True, return_inverse=True)
    texts = [";".join(map(str, classifier.labels[classes[row] > 0].tolist())) for row in firsts]
    return Labels(np.array(texts, str), indices)


def _find_kept(header: Header, keep: list[object]) -> list[int]:
    places: dict[object, list[int]] = {}
    for position, name in enumerate(header):
        places.setdefault(name, []).append(position)
    for name in keep:
        if len(found := places.get(name, [])) != 1:
            raise ArgumentError(
                f"the table has {len(found) or 'no'} columns named {name!r} to keep"
            )
    return [places[name][0] for name in keep]


def score_table(
    model: "Model", table: Any, keep: str | Iterable[object], top: int | None, on_bad_row: OnBadRow
) -> Any:
    if on_bad_row not in get_args(OnBadRow):
        choices = ", ".join(get_args(OnBadRow))
        raise ArgumentError(f"on_bad_row is {on_bad_row!r}; choose from {choices}")
    if top is not None and operator.index(top) < 1:
        raise ArgumentError(f"top is {top}; give 1 or more")
    names: list[object] = [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))

    def scorer_for(header: Sequence[object]) -> Scorer:
        return Scorer(model, header, names, min(top or 0, model.output_width), on_bad_row)

    kind: type = type(table)
    if hasattr(kind, "to_native"):
        import narwhals

        return narwhals.from_native(score_table(model, table.to_native(), names, top, on_bad_row))
    if (polars := sys.modules.get("polars")) and isinstance(table, polars.LazyFrame):
        return _score_lazily(table, scorer_for, polars)
    if (duckdb := sys.modules.get("duckdb")) and isinstance(table, duckdb.DuckDBPyRelation):
        return _score_relation(table, scorer_for, names, duckdb)
    table = as_native(table)
    kind = type(table)
    if (reader := reader_for(kind)) is not None:
        return scorer_for(reader.header(table)).score(table)
    # What has a length can be opened twice, and may be a single column.
    if is_arrow_data(table) and (not hasattr(kind, "__len__") or Stream(table).is_table):
        source = _open_stream(table)
        return _score_stream(source.schema, source, scorer_for(source.schema.names))
    if isinstance(table, list) and table and all(isinstance(row, dict) for row in table):
        return scorer_for(tuple(table[0])).score(table)
    return scorer_for(tuple(as_mapping(table) or ())).score(table)


def _open_stream(source: Any) -> Any:
    try:
        import pyarrow
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "score() gives a stream through pyarrow: pip install pyarrow", name="pyarrow"
        ) from None
    if isinstance(source, pyarrow.RecordBatchReader):
        return source
    try:
        if not hasattr(source, "__arrow_c_stream__"):
            source = pyarrow.record_batch(source)
        return pyarrow.RecordBatchReader.from_stream(source)
    except (TypeError, pyarrow.ArrowException) as error:
        raise ArgumentError(f"the {type(source).__name__} cannot be read: {error}") from error


def _score_stream(schema: Any, batches: Iterable[Any], scorer: Scorer) -> Any:
    import pyarrow

    def scored() -> Iterator[Any]:
        rows = 0
        for batch in batches:
            yield scorer.score(batch, rows)
            rows += len(batch)

    empty = pyarrow.record_batch([pyarrow.nulls(0, field.type) for field in schema], schema=schema)
    return pyarrow.RecordBatchReader.from_batches(scorer.score(empty).schema, scored())


def _score_lazily(frame: Any, scorer_for: Callable[[Header], Scorer], polars: Any) -> Any:
    schema = frame.collect_schema()
    scorer = scorer_for(schema.names())
    return frame.map_batches(
        lambda batch: scorer.score(batch, None),
        schema=scorer.score(polars.DataFrame(schema=schema)).schema,
        streamable=True,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )


def _score_relation(
    relation: Any, scorer_for: Callable[[Header], Scorer], keep: list[object], duckdb: Any
) -> Any:
    schema = _open_stream(relation.limit(0)).read_all().schema
    scorer = scorer_for(schema.names)

    def batches() -> Iterator[Any]:
        yield from _open_stream(relation)

    class Scored:
        """Runs the query afresh for each reading, as a relation does."""

        def __arrow_c_stream__(self, requested_schema: object = None) -> object:
            return _score_stream(schema, batches(), scorer).__arrow_c_stream__(requested_schema)

    _score_stream(schema, (), scorer)  # Names a missing column now, in ffnn's own exception.
    # A connection runs one query at a time, and the relation's own is busy feeding this one.
    result = duckdb.connect().from_arrow(Scored())
    # Arrow lacks some of DuckDB's types, such as ENUM and HUGEINT.
    types = {n: t for n, t in zip(relation.columns, relation.types, strict=True) if n in keep}
    columns = []
    for name in result.columns:
        column = duckdb.SQLExpression('"{}"'.format(name.replace('"', '""')))
        columns.append((column.cast(types[name]) if name in types else column).alias(name))
    return result.project(*columns)
