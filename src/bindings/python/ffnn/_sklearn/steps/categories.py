"""Imputers and encoders: the steps that take text and missing values."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..columns import Column, Columns, Refusal, columns_of, is_null, matches, note_edges
from ..conversion import Conversion
from ..graph import DOUBLE, FLOAT, INTEGER, TEXT, Value, join

# Past this, doubles skip integers.
_EXACT_INTEGERS = 2**53


def _learn_from_categories(column: Column, categories: Any) -> None:
    """Record what an encoder's categories show about the input column behind them."""
    fills = [fill for _, fill in column.fills]
    known = [item for item in categories.tolist() if not is_null(item)]
    own = [item for item in known if not any(matches(fill, item) for fill in fills)] or known
    for item in own:
        if categories.dtype.kind in "mM" or not isinstance(item, (str, Real, np.bool_)):
            kind = categories.dtype if categories.dtype != object else type(item).__name__
            raise Refusal(f"its categories are {kind} values, and not text or numbers")
    if (feature := column.feature) is None:
        note_edges(column, own)
        return
    feature.holds_objects |= categories.dtype == object
    feature.has_float32_categories |= categories.dtype == FLOAT
    if any(isinstance(item, str) for item in own) or (not own and feature.holds_objects):
        feature.dtype = TEXT
    elif any(isinstance(item, Integral) and abs(int(item)) >= _EXACT_INTEGERS for item in own):
        feature.dtype = INTEGER
    feature.categories |= dict.fromkeys(item for item in known if _fits(item, feature.dtype))


def _fits(item: Any, dtype: np.dtype[Any]) -> bool:
    return not is_null(item) and isinstance(item, str) == (dtype == TEXT)


def _look_up(
    conversion: Conversion, column: Column, items: Iterable[Any], result_for: Callable[[Any], float]
) -> Value:
    """`result_for` each item, after imputing. All that is not in `items` has one result."""
    conversion.keep([column])
    x = column.value[column.index]
    # Such a category is 0.1, say, to whoever writes it in a file.
    if column.feature is not None and column.feature.has_float32_categories:
        x = x.cast(FLOAT)
    x = x.cast(DOUBLE) if x.dtype == FLOAT else x
    markers = (marker for marker, _ in column.fills)
    keys = list(dict.fromkeys(item for item in (*items, *markers) if _fits(item, x.dtype)))
    results = [result_for(column.filled(key)) for key in keys]
    for_null, for_unknown = result_for(column.filled(column.null)), result_for(object())
    # A key for nulls tells the model's users that a gap is no error.
    if x.dtype != INTEGER and not (keys and np.isnan([for_null, for_unknown]).all()):
        keys.append(conversion.missing_text if x.dtype == TEXT else np.nan)
        results.append(for_null)
    if x.dtype == DOUBLE:
        # scikit-learn raises on infinity, even where it ignores what is unknown.
        conversion.reject(x.test("IsInf"))
    attributes = {
        "keys_tensor": np.array(keys, x.dtype),
        "values_tensor": np.array(results, DOUBLE),
        "default_tensor": np.array([for_unknown], DOUBLE),
    }
    return Value("LabelEncoder", [x], 1, DOUBLE, attributes)


def _encode(
    conversion: Conversion, step: Any, index: int, column: Column, codes: Any, unknown: float
) -> Value:
    """A code for each category of one of an encoder's columns."""

    def key(item: Any) -> Any:
        return np.nan if item is not None and is_null(item) else item

    categories = step.categories_[index]
    _learn_from_categories(column, categories)
    table = dict(zip(map(key, categories.tolist()), codes, strict=True))
    if column.feature is not None and categories.dtype == object:
        is_learned = isinstance(step.categories, str)
        if np.nan in table and is_learned and not matches(np.nan, column.filled(np.nan)):
            # A NaN behind an imputer of NaN was None, until the imputer made a pandas frame.
            table.setdefault(None, table.pop(np.nan))
        if None in table and table.get(np.nan, table[None]) != table[None]:
            raise Refusal(
                f"it tells None from NaN in column {column.feature.name!r}, and a table has one "
                "kind of gap; make them the same, and fit again"
            )
        if None in table and np.nan not in table:
            column.feature.null = None
    return _look_up(conversion, column, table, lambda item: table.get(key(item), unknown))


def _groups(step: Any, index: int) -> list[int]:
    """Each category's number, where the infrequent ones share the last."""
    mapping = step._default_to_infrequent_mappings[index] if step._infrequent_enabled else None
    return list(range(len(step.categories_[index])) if mapping is None else mapping.tolist())


def one_hot(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    result: list[Column] = []
    for index, column in enumerate(columns):
        groups = _groups(step, index)
        unknown = np.nan if step.handle_unknown == "error" else -1
        if step.handle_unknown in ("infrequent_if_exist", "warn") and step._infrequent_enabled:
            unknown = -1 if step.infrequent_categories_[index] is None else max(groups)
        codes = _encode(conversion, step, index, column, groups, unknown)
        if step.handle_unknown == "error":
            conversion.require_finite(codes)
        drops = step._drop_idx_after_grouping
        if kept := [n for n in range(max(groups) + 1) if drops is None or n != drops[index]]:
            flags = Value("OneHotEncoder", [codes], len(kept), FLOAT, {"cats_int64s": kept})
            block = flags.apply("Flatten", axis=1)
            result += [Column(block, i, flags=(codes, number)) for i, number in enumerate(kept)]
    return result


def ordinal(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    parts = []
    for index, (column, categories) in enumerate(zip(columns, step.categories_, strict=True)):
        # A missing value is the last category, and is in no group.
        codes = [*_groups(step, index), -1][: len(categories)]
        if index in step._missing_indices:
            codes[step._missing_indices[index]] = step.encoded_missing_value
        is_strict = step.handle_unknown == "error"
        unknown = np.nan if is_strict else step.unknown_value
        parts.append(_encode(conversion, step, index, column, codes, unknown))
        if is_strict:
            # A code of NaN is no error yet: an imputer may follow.
            conversion.require_finite(
                _encode(conversion, step, index, column, [0] * len(codes), np.nan)
                if np.isnan(codes).any()
                else parts[-1]
            )
    return columns_of(join(parts))


def target(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    means = np.atleast_1d(step.target_mean_)
    parts = []
    for number, encodings in enumerate(step.encodings_):
        index, label = divmod(number, len(means))
        parts.append(_encode(conversion, step, index, columns[index], encodings, means[label]))
    return columns_of(join(parts))


def _learn_from_marker(conversion: Conversion, marker: Any, columns: Columns) -> None:
    conversion.keep(columns)
    for column in columns:
        if marker is None or isinstance(marker, str):
            if column.feature is not None:
                column.feature.holds_objects = True
                column.feature.null = None if marker is None else column.feature.null
                column.feature.markers |= {} if marker is None else {marker: None}
        elif not is_null(marker):
            note_edges(column, [marker])
    if not is_null(marker):
        conversion.reject(_are_missing(conversion, np.nan, columns) > 0)


def _are_missing(conversion: Conversion, marker: Any, columns: Columns) -> Value:
    if isinstance(marker, str) or any(c.value.dtype == TEXT or c.null is None for c in columns):
        flag = lambda item: matches(marker, item)  # noqa: E731
        return join(_look_up(conversion, c, [marker], flag) for c in columns).cast(FLOAT)
    x = conversion.matrix(columns)
    return (x.test("IsNaN") if is_null(marker) else x.equals(marker)).cast(FLOAT)


def _flags(conversion: Conversion, indicator: Any, columns: Columns) -> Columns:
    flagged = [columns[index] for index in indicator.features_]
    return flagged and columns_of(_are_missing(conversion, indicator.missing_values, flagged))


def missing_indicator(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    _learn_from_marker(conversion, step.missing_values, columns)
    others = [column for index, column in enumerate(columns) if index not in step.features_]
    if step.error_on_new and others:
        conversion.reject(_are_missing(conversion, step.missing_values, others) > 0)
    return _flags(conversion, step, columns)


def imputer(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    marker = step.missing_values
    _learn_from_marker(conversion, marker, columns)
    result = []
    fill_dtype = getattr(step, "_fill_dtype", step.statistics_.dtype)
    keeps_all = len(step.get_feature_names_out()) == len(columns) + (
        len(step.indicator_.features_) if step.add_indicator else 0
    )
    for column, fill in zip(columns, step.statistics_, strict=True):
        # A column that was empty in training is dropped.
        if keeps_all or not matches(np.nan, fill):
            fill = np.array(fill, object).astype(fill_dtype).item()
            result.append(replace(column, fills=(*column.fills, (marker, fill))))
        if column.feature is not None and step.strategy != "constant":
            if isinstance(fill, str):
                column.feature.dtype = TEXT
                column.feature.categories[fill] = None
            elif not is_null(fill):
                column.feature.centre = float(fill)
    return [*result, *(_flags(conversion, step.indicator_, columns) if step.add_indicator else ())]
