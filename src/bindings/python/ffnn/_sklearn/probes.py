"""Rows made up to check a conversion on, and how scikit-learn is given them."""

import importlib.util
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._library import Array
from .columns import Feature, is_ordinary
from .graph import DOUBLE, FLOAT, INTEGER, TEXT
from .predictions import TINY

_TYPICAL_ROWS = 64


def as_table(rows: Array, names: Any, dtypes: Sequence[Any]) -> Any:
    """An estimator that was fitted on named columns may need to pick them by name."""
    if names is None:
        return rows.astype(FLOAT) if FLOAT in dtypes and rows.dtype == DOUBLE else rows
    if importlib.util.find_spec("pandas") is None:
        import polars

        columns = dict(zip(names, rows.T.tolist(), strict=True))
        singles = {n: polars.Float32 for n, t in zip(names, dtypes, strict=True) if t == FLOAT}
        return polars.DataFrame(columns, schema_overrides=singles, strict=False)
    import pandas

    if set(dtypes) == {DOUBLE}:
        return pandas.DataFrame(rows.astype(DOUBLE), columns=names)
    each = zip(names, rows.T, dtypes, strict=True)
    return pandas.DataFrame({name: pandas.Series(x, dtype=dtype) for name, x, dtype in each})


def as_matrix(result: Any) -> Array:
    array = np.asarray(result.toarray() if hasattr(result, "toarray") else result, DOUBLE)
    return array.reshape(len(array), -1)


def transform_of(step: Any, rows: Array) -> Array:
    names = getattr(step, "feature_names_in_", None)
    return as_matrix(step.transform(as_table(rows, names, [DOUBLE] * rows.shape[1])))


def training_dtype(feature: Feature) -> np.dtype[Any]:
    if feature.holds_objects:
        return TEXT
    return feature.precision if feature.dtype == DOUBLE else feature.dtype


def typical_rows(features: Sequence[Feature], count: int = _TYPICAL_ROWS) -> Array:
    """Seeded rows on the scale of the training data, as far as the steps record it."""
    random = np.random.default_rng(0)
    is_numeric = all(training_dtype(feature).kind == "f" for feature in features)
    rows = np.empty((count, len(features)), DOUBLE if is_numeric else object)
    for position, feature in enumerate(features):
        if feature.categories or feature.dtype == TEXT:
            choices = np.array(list(feature.categories) or [feature.null], object)
            rows[:, position] = random.choice(choices, count)
        else:
            low, high = feature.typical_range or (feature.centre, feature.centre + 1)
            rows[:, position] = (low + (high - low) * random.random(count)).astype(
                feature.precision
            )
    return rows


def landmarks(feature: Feature) -> list[Any]:
    """Every category, and every edge with the numbers on each side of it."""
    if feature.dtype != DOUBLE:
        return list(feature.categories)
    edges = np.array(feature.edges)
    edges = edges[is_ordinary(edges)].astype(feature.precision)
    around = np.r_[np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)]
    # Zero's neighbours are the nearest that a float32 layer can tell from it.
    around = np.sign(around) * abs(around).clip(TINY)
    return [*feature.categories, *np.unique(around).tolist()]


def edge_values(feature: Feature) -> list[Any]:
    """What scikit-learn may raise on: missing values, and unknown categories."""
    if feature.dtype == TEXT:
        unknown = "?" + max(map(str, feature.categories), key=len, default="")
        return [feature.null, *feature.markers, unknown, "nan", ""]
    if feature.dtype == INTEGER:
        return [next(n - 1 for n in sorted(feature.categories) if n - 1 not in feature.categories)]
    if feature.categories:
        return [feature.null, max(feature.categories) + 1, min(feature.categories) + 0.5]
    return [feature.null]


def landmark_rows(features: Sequence[Feature]) -> Array:
    """The columns share rows, since there can be thousands of landmarks in each."""
    each = [landmarks(feature) for feature in features]
    rows = typical_rows(features, max(map(len, each)))
    random = np.random.default_rng(1)
    for position, values in enumerate(each):
        rows[random.permutation(len(rows))[: len(values)], position] = np.array(values, rows.dtype)
    return rows


def variations(base: Array, cells: Sequence[tuple[int, Any]]) -> Array:
    """For each position and value, a copy of one row with that changed."""
    rows = np.tile(base, (len(cells), 1))
    for row, (position, value) in zip(rows, cells, strict=True):
        row[position] = value
    return rows
