"""One walk through an estimator: finds each step's function, and reads columns for it."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, groupby
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._errors import UnsupportedError
from .columns import Column, Columns, Refusal, is_null, matches
from .graph import DOUBLE, INTEGER, TEXT, Value, join, total, where
from .predictions import Classes, Prediction

# For each class's name, a function for each of its methods that converts.
Table = Mapping[str, Mapping[str, Callable[..., Any]]]

# For the few changes of behaviour that leave no trace in a fitted step.
RELEASE = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))

_WIDEST_ONE_HOT = 32
_LIBRARIES = ("sklearn", "skl2onnx")
# What a subclass may replace without changing the results of a fitted estimator.
_OVERRIDABLE = re.compile(
    r"__(?!getattr).*__|_?(partial_)?fit(_.*)?|score|[gs]et_.*(params|request|names_out)|.*_tags"
)


class Conversion:
    def __init__(self, table: Table, missing_text: str | None) -> None:
        self._table = table
        self._path: list[str] = []
        self._matrices: dict[tuple[object, ...], Value] = {}
        self._must_be_finite: dict[Value, None] = {}
        # The key that stands for a null in a look-up of text.
        self.missing_text = missing_text
        # A first walk only finds out which columns are used and what they hold.
        self.is_first_pass = missing_text is None

    def transform(self, step: Any, columns: Columns, name: str = "") -> Columns:
        if step is None or (isinstance(step, str) and step == "passthrough"):
            return columns
        result: Columns = self._convert("transform", step, columns, name)
        return result

    def invert(self, step: Any, values: Value, name: str = "") -> Value:
        if step is None or isinstance(step, str):
            return values
        result: Value = self._convert("inverse_transform", step, values, name)
        return result

    def predict(self, step: Any, columns: Columns, name: str = "") -> Prediction:
        result: Prediction = self._convert("predict", step, columns, name)
        return result

    def regress(self, step: Any, columns: Columns, name: str = "") -> Value:
        """The numbers that `predict` gives, which may be a classifier's labels."""
        result = self.predict(step, columns, name)
        targets = result if isinstance(result, list) else [result]
        return join(t if isinstance(t, Value) else t.response("predict") for t in targets)

    def classify(self, step: Any, columns: Columns, name: str = "") -> Classes:
        result = self.predict(step, columns, name)
        if not isinstance(result, Classes) or result.is_multilabel:
            raise Refusal(f"its {type(step).__name__} is not a classifier of one target")
        return result

    def _convert(self, method: str, step: Any, x: Any, name: str) -> Any:
        self._path.append(name)
        try:
            function = self.functions_of(step).get(method)
            if function is None:
                raise Refusal(f"its {method}() is not supported")
            return function(self, step, x)
        except UnsupportedError:
            raise
        except Exception as error:
            raise refusal("__".join(filter(None, self._path)), step, error) from error
        finally:
            self._path.pop()

    def functions_of(self, step: Any) -> Mapping[str, Callable[..., Any]]:
        ancestry = type(step).__mro__
        for depth, base in enumerate(ancestry):
            if base.__module__.partition(".")[0] in _LIBRARIES and base.__name__ in self._table:
                for name in (name for subclass in ancestry[:depth] for name in vars(subclass)):
                    if _is_behaviour(base, name):
                        raise Refusal(f"it overrides {base.__name__}.{name}")
                return self._table[base.__name__]
        raise Refusal("this kind of step is not supported")

    def keep(self, columns: Columns) -> None:
        """Make these inputs of the model, even if nothing is computed from them."""
        for column in columns:
            if column.feature is not None:
                column.feature.is_used = True

    def matrix(self, columns: Columns, dtype: np.dtype[Any] = DOUBLE) -> Value:
        """The columns as numbers, side by side."""
        if not columns:
            raise Refusal("no column reaches it")
        self.keep(columns)
        key = (dtype, *((column.value, column.index, column.fills) for column in columns))
        if key not in self._matrices:
            runs = groupby(columns, lambda column: (column.value.dtype, bool(column.fills)))
            self._matrices[key] = join(_numbers(list(run)).cast(dtype) for _, run in runs)
        return self._matrices[key]

    def finite_matrix(self, columns: Columns, dtype: np.dtype[Any] = DOUBLE) -> Value:
        """For a step that raises on NaN and infinity."""
        return self.require_finite(self.matrix(columns, dtype))

    def dense(self, columns: Columns, weights: Any, bias: Any, dtype: np.dtype[Any]) -> Value:
        """columns × weights + bias.

        A wide one-hot block is never made: its one row of the weights is looked up.
        """
        if not columns:
            raise Refusal("no column reaches it")
        weights = weights.toarray() if hasattr(weights, "toarray") else weights
        weights = np.reshape(weights, (len(columns), -1))
        blocks: dict[Value, list[tuple[int, int]]] = {}
        for row, column in enumerate(columns):
            if column.flags is not None and not column.fills:
                blocks.setdefault(column.flags[0], []).append((row, column.flags[1]))
        is_multiplied = np.ones(len(columns), bool)
        terms = []
        for codes, members in blocks.items():
            if len(members) > _WIDEST_ONE_HOT:
                rows, numbers = np.transpose(members)
                is_multiplied[rows] = False
                table = np.zeros((numbers.max() + 2, weights.shape[1]), dtype)
                np.add.at(table, numbers, weights[rows])
                # Collinear flags get weights with a huge common part, which the bias cancels.
                common = np.median(table, axis=0)
                table, bias = table - common, bias + common
                last = len(table) - 1
                indices = where(codes >= 0, codes.clip(high=last), last).cast(INTEGER)
                terms.append(indices.look_up(table))
        if others := list(compress(columns, is_multiplied)):
            terms.insert(0, self.matrix(others, dtype) @ weights[is_multiplied])
        return total([terms[0] + bias, *terms[1:]])

    def require_finite(self, value: Value) -> Value:
        """Make the row's result NaN unless all of `value` is finite, whatever later steps do."""
        self._must_be_finite[value] = None
        return value

    def reject(self, condition: Value) -> None:
        """Make the row's result NaN if any of the conditions holds."""
        self.require_finite(where(condition, np.nan, 0))

    def guarded(self, output: Value) -> Value:
        """An output, with NaN in the rows that scikit-learn raises on."""
        if not self._must_be_finite:
            return output
        return output + total((x.sum() * 0).cast(output.dtype) for x in self._must_be_finite)


def refusal(name: str, step: Any, error: Exception) -> UnsupportedError:
    if isinstance(error, Refusal):
        reason = str(error)
    elif not _is_fitted(step):
        reason = "it is not fitted"
    else:
        reason = f"its fitted state cannot be read ({type(error).__name__}: {error})"
    kind = type(step).__name__
    what = f"step {name!r} ({kind})" if name else kind
    return UnsupportedError(f"cannot convert {what}: {reason}")


def _is_fitted(step: Any) -> bool:
    try:
        check_is_fitted(step)
    except (NotFittedError, TypeError):
        return False
    return True


def _is_behaviour(base: type, name: str) -> bool:
    found = next((vars(owner)[name] for owner in base.__mro__ if name in vars(owner)), None)
    return hasattr(found, "__get__") and not _OVERRIDABLE.fullmatch(name)


def _numbers(columns: Columns) -> Value:
    for column in columns:
        if column.feature is not None and column.value.dtype == TEXT:
            raise Refusal(f"column {column.feature.name!r} holds text, and is not encoded first")
    runs = groupby(columns, lambda column: column.value)
    x = join(value[[column.index for column in run]] for value, run in runs)
    for depth in range(max(len(column.fills) for column in columns)):
        x = _fill(x.cast(DOUBLE), [_numeric_fill(column, depth) for column in columns])
    return x


def _numeric_fill(column: Column, depth: int) -> tuple[float | None, float]:
    """A marker that is NaN for a null and None if no number matches it, and the fill value."""
    if depth >= len(column.fills):
        return None, np.nan
    marker, fill = column.fills[depth]
    # Text in a column of numbers is an error in whichever step reads it.
    fill = np.nan if isinstance(fill, str) or is_null(fill) else float(fill)
    if matches(marker, column.null):
        return np.nan, fill
    return None if isinstance(marker, str) or is_null(marker) else float(marker), fill


def _fill(x: Value, pairs: Sequence[tuple[float | None, float]]) -> Value:
    for_nulls = [fill if m is not None and np.isnan(m) else np.nan for m, fill in pairs]
    markers = np.array([marker for marker, _ in pairs], DOUBLE)
    result = x if np.isnan(for_nulls).all() else where(x.test("IsNaN"), for_nulls, x)
    if np.isnan(markers).all():
        return result
    return where(x.equals(markers), [fill for _, fill in pairs], result)
