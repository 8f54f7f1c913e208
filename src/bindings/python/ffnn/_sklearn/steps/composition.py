"""Steps that hold other steps, or only pick columns."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..columns import Column, Columns, Refusal
from ..conversion import Conversion
from ..graph import Value
from ..predictions import Prediction
from ..probes import transform_of
from .scaling import rescale


def _through(conversion: Conversion, steps: Any, columns: Columns) -> Columns:
    for name, inner in steps:
        columns = conversion.transform(inner, columns, name)
    return columns


def pipeline_transform(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    return _through(conversion, step.steps, columns)


def pipeline_predict(conversion: Conversion, step: Any, columns: Columns) -> Prediction:
    *before, (name, last) = step.steps
    return conversion.predict(last, _through(conversion, before, columns), name)


def pipeline_inverse(conversion: Conversion, step: Any, y: Value) -> Value:
    for name, inner in reversed(step.steps):
        y = conversion.invert(inner, y, name)
    return y


def _side_by_side(
    conversion: Conversion, step: Any, branches: list[tuple[str, Any, Columns]]
) -> Columns:
    result: list[Column] = []
    for name, inner, columns in branches:
        if columns and not (isinstance(inner, str) and inner == "drop"):
            part = conversion.transform(inner, columns, name)
            weight = (step.transformer_weights or {}).get(name)
            result += part if weight is None else _weighted(conversion, part, weight)
    return result


def _weighted(conversion: Conversion, columns: Columns, weight: Any) -> Columns:
    result = rescale(conversion, columns, [("*", weight)]) if columns else columns
    return result if np.all(weight > 0) else [replace(column, parent=None) for column in result]


def column_transformer(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    # This has every kind of selector as positions, as it was resolved in training.
    positions = step._transformer_to_input_indices
    branches: list[tuple[str, Any, Columns]] = [
        (name, inner, [columns[position] for position in positions[name]])
        for name, inner, _ in step.transformers_
    ]
    return _side_by_side(conversion, step, branches)


def feature_union(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    branches = [(name, inner, columns) for name, inner in step.transformer_list]
    return _side_by_side(conversion, step, branches)


def selector(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    conversion.keep(columns)
    try:
        transform_of(step, np.full((1, len(columns)), np.nan))
    except ValueError:
        conversion.finite_matrix(columns)
    return [columns[index] for index in step.get_support(indices=True)]


def select_and_predict(conversion: Conversion, step: Any, columns: Columns) -> Prediction:
    return conversion.predict(step.estimator_, selector(conversion, step, columns), "estimator")


def wrapped(step: Any) -> Any:
    """The fitted estimator that does a wrapper's work."""
    if type(step).__name__ == "FrozenEstimator":
        return step.estimator
    if not getattr(step, "refit", True):
        raise Refusal("it has refit=False, so it holds no fitted estimator")
    if hasattr(step, "cv_results_") and hasattr(step, "best_estimator_"):
        return step.best_estimator_
    name = next((n for n in ("estimator_", "base_estimator_") if hasattr(step, n)), "estimator")
    return getattr(step, name)


def wrapper_transform(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    return conversion.transform(wrapped(step), columns, "estimator")


def wrapper_predict(conversion: Conversion, step: Any, columns: Columns) -> Prediction:
    return conversion.predict(wrapped(step), columns, "estimator")


def wrapper_inverse(conversion: Conversion, step: Any, y: Value) -> Value:
    return conversion.invert(wrapped(step), y, "estimator")


def transformed_target(conversion: Conversion, step: Any, columns: Columns) -> Value:
    y = conversion.regress(step.regressor_, columns, "regressor")
    return conversion.invert(step.transformer_, y, "transformer")
