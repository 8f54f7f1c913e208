"""The check of a converted model against the original."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._classes import Classifier
from .._compare import TOLERANCE, agreement
from .._errors import Error, UnsupportedError
from .._library import Array, describe
from .._model import Model
from . import probes
from .columns import is_null, is_ordinary, is_pandas_na
from .export import Export, Output
from .graph import DOUBLE, TEXT

# The original shows that it raises only one row at a time, at milliseconds for each. Rows past
# this many, in which the model gives NaN and so no wrong answer, are taken on trust.
_MOST_BAD_ROWS = 32
# Bounds the original's dense one-hot blocks, and the rows made up for a wide table.
_ROWS_AT_ONCE = 4096
# How far rounding in the layers can amount to moving a row, as shares of a column's spread.
_ROUNDINGS = np.geomspace(1e-6, TOLERANCE, 64)
# Rounding tips a vote or a steep calibration now and then. More often, it is a fault.
_MOST_DIFFERING_SHARE = 0.1


class Check:
    def __init__(self, estimator: Any, export: Export, model: Model) -> None:
        self._estimator, self._export, self._model = estimator, export, model
        self._features, self._used = export.features, export.used

    def run(self, example: Any) -> None:
        try:
            self._on_made_up_rows()
            if example is not None:
                self._on_example(example)
        except (Error, MemoryError):
            raise
        except Exception as error:
            raise self._failure(f"they cannot be compared ({error!r})") from error

    def _on_made_up_rows(self) -> None:
        features = self._features
        rows = np.concatenate([probes.typical_rows(features), probes.landmark_rows(features)])
        is_scored = _is_finite(self._score(rows))
        if not is_scored.any():
            self._on_rows(rows)
            raise self._failure("it gives no finite output for any row that was tried")
        cells = [(p, value) for p in self._used for value in probes.edge_values(features[p])]
        # One value that the original raises on hides the others in its row, so try each alone.
        hidden = [(p, row[p]) for row in rows[~is_scored] for p in self._used]
        cells += list(dict.fromkeys(hidden))[:_ROWS_AT_ONCE]
        base = rows[is_scored.argmax()]
        self._on_rows(np.concatenate([rows, probes.variations(base, cells)]))

    def _on_example(self, example: Any) -> None:
        is_table = hasattr(example, "columns")
        if not is_table and not hasattr(example, "tocsr"):
            example = _as_array(example)
            if self._export.has_names:
                return self._on_rows(example)
        x = self._model(example)
        cells = _cells_of(example, self._export)
        is_other, is_mixed = self._other_nulls(cells)
        # Nulls of two kinds must score alike, unless the original raises on one.
        if (
            is_mixed
            and self._expected_or_none(_take(example, np.flatnonzero(is_other))) is not None
        ):
            is_other[:] = False
        kept = np.flatnonzero(~is_other)
        if not _is_finite(x).any():
            raise self._failure("it gives no finite output for the example")
        return self._compare(x[kept], cells[kept], lambda rows: _take(example, kept[rows]))

    def _other_nulls(self, cells: Array) -> tuple[Array, bool]:
        """The rows with None where a null stands for NaN, or the reverse; and whether one column
        has both."""
        found, is_mixed = np.zeros(len(cells), bool), False
        for position in self._used:
            feature = self._features[position]
            if probes.training_dtype(feature) == TEXT:
                others = [
                    is_pandas_na(x) or (is_null(x) and (x is None) != (feature.null is None))
                    for x in cells[:, position]
                ]
                found |= others
                is_mixed |= 0 < sum(others) < sum(map(is_null, cells[:, position]))
        return found, is_mixed

    def _table(self, rows: Array) -> Any:
        names = [feature.name for feature in self._features] if self._export.has_names else None
        return probes.as_table(rows, names, list(map(probes.training_dtype, self._features)))

    def _score(self, rows: Array) -> Array:
        return self._model(rows[:, self._used])

    def _on_rows(self, rows: Array) -> None:
        self._compare(self._score(rows), rows, lambda picked: self._table(rows[picked]))

    def _compare(self, scores: Array, cells: Array, take: Callable[[Array], Any]) -> None:
        """`take` gives some of the rows as the original reads them."""
        is_scored = _is_finite(scores)
        good, bad = np.flatnonzero(is_scored), np.flatnonzero(~is_scored)
        for start in range(0, len(good), _ROWS_AT_ONCE):
            rows = good[start : start + _ROWS_AT_ONCE]
            try:
                self._compare_scored(scores[rows], cells[rows], take(rows))
            except _OriginalRaises as error:
                while len(rows) > 1:
                    first, second = np.array_split(rows, 2)
                    rows = first if self._expected_or_none(take(first)) is None else second
                raise self._failure(f"the original raises {error}", cells[rows[0]]) from None
        for row in bad[:: -(-len(bad) // _MOST_BAD_ROWS) or 1]:
            expected = self._expected_or_none(take(np.array([row])))
            if expected is not None and is_ordinary(expected).all():
                raise self._failure("it gives NaN, and the original does not", cells[row])

    def _compare_scored(self, scores: Array, cells: Array, x: Any) -> None:
        expected = self._expected(x, scores)
        agree = agreement(scores, expected)
        differing = np.flatnonzero(~agree.all(axis=1))
        for row in differing.tolist():
            is_rare = len(differing) <= max(1, _MOST_DIFFERING_SHARE * len(scores))
            if not (is_rare and self._is_rounding(scores[row], cells, row)):
                column = agree[row].argmin()
                raise self._failure(
                    f"output {column} is {scores[row, column]:.7g} and should be "
                    f"{expected[row, column]:.7g}",
                    cells[row],
                )
        if any(output.labels is not None for output in self._export.outputs):
            self._compare_labels(scores, cells, x, np.all(agree, axis=1))

    def _is_rounding(self, scores: Array, cells: Array, row: int) -> bool:
        """Whether the original moves that far when a row moves by float32's rounding.

        A value on an edge stays where it is: there the model must be exact.
        """
        random = np.random.default_rng(0)
        rows = np.tile(cells[row].astype(object), (len(_ROUNDINGS), 1))
        for position, feature in enumerate(self._features):
            if not feature.is_used:
                rows[:, position] = 0
            elif probes.training_dtype(feature).kind == "f" and not feature.categories:
                try:
                    column = cells[:, position].astype(DOUBLE)
                except (TypeError, ValueError):
                    return False
                if column[row] not in probes.landmarks(feature):
                    noise = random.uniform(-_ROUNDINGS, _ROUNDINGS)
                    rows[:, position] = column[row] + noise * np.nanstd(column)
        nearby = self._expected_or_none(self._table(rows))
        if nearby is None:
            return False
        nearest = scores.clip(nearby.min(axis=0), nearby.max(axis=0))
        return bool(agreement(scores[None], nearest[None]).all())

    def _call(self, method: str, x: Any) -> Any:
        try:
            # A step with copy=False overwrites its input.
            return getattr(self._estimator, method)(x.copy() if hasattr(x, "copy") else x)
        except Exception as error:
            raise _OriginalRaises(f"{type(error).__name__}: {error}") from None

    def _expected(self, x: Any, scores: Array | None = None) -> Array:
        """The original's output matrix. What it has no method for is taken from `scores`."""
        outputs = self._export.outputs
        methods = {o.method for o in outputs if o.method and hasattr(self._estimator, o.method)}
        results = {method: self._call(method, x) for method in methods or ["predict"]}
        rows = x.shape[0]
        expected = np.zeros((rows, self._model.output_width)) if scores is None else scores
        expected = expected.astype(DOUBLE)
        for output, port in zip(outputs, self._model.outputs, strict=True):
            if output.method in methods:
                values = _laid_out(results[output.method], output)
                if values.shape != (rows, port.width):
                    raise self._failure(f"it has {port.width} outputs, not {values.shape[1]}")
                # Older releases divide 0 by 0 for probabilities, and still give a label.
                is_given = ~np.isnan(values) | (output.method != "predict_proba")
                np.copyto(expected[:, port.columns], values, where=is_given)
        return expected

    def _expected_or_none(self, x: Any) -> Array | None:
        try:
            return self._expected(x)
        except _OriginalRaises:
            return None

    def _compare_labels(self, scores: Array, cells: Array, x: Any, is_compared: Array) -> None:
        predicted = self._call("predict", x)
        predicted = predicted.toarray() if hasattr(predicted, "toarray") else np.asarray(predicted)
        for index, output in enumerate(self._export.outputs):
            if output.labels is None:
                continue
            is_clear = _is_clear(scores[:, self._model.outputs[index].columns], output)
            if output.follows_margins and hasattr(self._estimator, "decision_function"):
                margins = _laid_out(self._call("decision_function", x), output)
                is_clear |= _is_clear(margins, output)
            expected = predicted if output.target is None else predicted[:, output.target]
            actual = _labels(self._model, index, scores)
            differs = (actual != expected.reshape(actual.shape)).reshape(len(scores), -1)
            for row in np.flatnonzero(differs.any(axis=1) & is_clear & is_compared):
                message = f"the label is {actual[row]} and should be {expected[row]}"
                raise self._failure(message, cells[row])

    def _failure(self, reason: str, row: Array | None = None) -> UnsupportedError:
        if row is not None:
            shown = {self._features[p].name: row[p : p + 1].tolist()[0] for p in self._used}
            reason += f", for the row {shown!r:.400}"
        kind = type(self._estimator).__name__
        return UnsupportedError(f"the converted model differs from the original {kind}: {reason}")


class _OriginalRaises(Exception):
    pass


def _is_finite(scores: Array) -> Array:
    return np.asarray(np.isfinite(scores).all(axis=1))


def _as_array(rows: Any) -> Array:
    array = np.asarray(rows)
    return np.array(rows, object) if array.dtype.kind == "U" else array


def _cells_of(example: Any, export: Export) -> Array:
    """An example as a matrix with the columns of training, to show rows and to move them."""
    if not hasattr(example, "columns"):
        return np.asarray(example.toarray() if hasattr(example, "toarray") else example)
    import narwhals.stable.v2 as nw

    frame = nw.from_native(example, eager_only=True)
    cells = np.zeros((len(frame), len(export.features)), object)
    for position in export.used:
        name = export.features[position].name if export.has_names else frame.columns[position]
        cells[:, position] = frame.get_column(name).to_list()
    return cells


def _take(example: Any, rows: Array) -> Any:
    if hasattr(example, "columns"):
        return example.take(rows) if hasattr(example, "take") else example[rows]
    return example.tocsr()[rows] if hasattr(example, "tocsr") else example[rows]


def _laid_out(result: Any, output: Output) -> Array:
    """A method's result in the columns of an output."""
    if isinstance(result, list):
        is_merged = output.target is None
        result = np.stack([p[:, 1] for p in result], 1) if is_merged else result[output.target or 0]
    elif output.target is not None:
        result = result[:, output.target]
        if output.method == "predict_proba":
            return np.asarray(np.c_[1 - result, result])
    values = probes.as_matrix(result)
    is_one_margin = values.shape[1] == 1 and output.value.width == 2
    return np.hstack([-values, values]) if is_one_margin else values


def _is_clear(scores: Array, output: Output) -> Array:
    """The rows in which float32's rounding cannot tip the label."""
    sizes = abs(scores).max(axis=1)
    slack = 0.1 * TOLERANCE * (sizes + np.median(sizes))
    if output.rule == "multilabel" or output.threshold is not None:
        deciding = scores if output.rule == "multilabel" else scores[:, 1:]
        cut = 0.5 if output.threshold is None else output.threshold
        return np.asarray(abs(deciding - cut).min(axis=1) > slack)
    ranked = np.sort(scores, axis=1)
    return np.asarray(ranked[:, -1] - ranked[:, -min(2, scores.shape[1])] > slack)


def _labels(model: Model, output: int, scores: Array) -> Array:
    classifier = Classifier(model._handle, output, describe("output", model._handle, output))
    classes = classifier.classify(np.ascontiguousarray(scores))
    return classes if classifier.is_multilabel else classifier.labels[classes.ravel()]
