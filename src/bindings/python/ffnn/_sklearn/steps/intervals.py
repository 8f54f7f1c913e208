"""Steps that first find which interval a number is in."""

from functools import partial
from typing import Any

import numpy as np

from ..._library import Array
from .. import functions
from ..columns import (
    Columns,
    columns_of,
    first_reaching,
    note_edges,
    note_ranges,
    precision_of,
    rising_from,
)
from ..conversion import Conversion
from ..graph import DOUBLE, FLOAT, Value, join, where
from ..piecewise import Pieces, after, evaluate, locate
from ..probes import transform_of
from .scaling import rounded_to

# Across more doubles than this, a line's error is a small part of one quantile's step.
_CROWDED = 64


def exceeds(conversion: Conversion, columns: Columns, threshold: float) -> Value:
    conversion.finite_matrix(columns)
    edges = [after(np.array([threshold], precision_of(column))) for column in columns]
    return locate(conversion, columns, edges).numbers().cast(FLOAT)


def binarizer(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    return columns_of(exceeds(conversion, columns, step.threshold))


def bins(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    columns = rounded_to(conversion, columns, step.dtype or DOUBLE)
    conversion.finite_matrix(columns)
    note_ranges(columns, *zip(*(edges[[0, -1]] for edges in step.bin_edges_), strict=True))
    numbers = locate(conversion, columns, [edges[1:-1] for edges in step.bin_edges_]).numbers()
    if step.encode != "ordinal":
        owners = np.repeat(np.arange(len(columns)), step.n_bins_)
        numbers = numbers[owners].equals(np.concatenate([np.arange(n) for n in step.n_bins_]))
    return columns_of(numbers.cast(FLOAT))


def _rank_pieces(quantiles: Array, ranks: Array, margin: float) -> Pieces:
    """A value that several quantiles share has the middle of their ranks. Within `margin` of
    the ends, the rank is 0 or 1.
    """
    lines = Pieces.through(quantiles, ranks)
    values, counts = np.unique(quantiles, return_counts=True)
    low, high = after(values[:1]), values[-1:]
    if margin:
        low = first_reaching(lambda x: x - margin, values[:1])
        high = first_reaching(lambda x: x + margin, after(values[-1:]))
    # Quantiles a few doubles apart make lines so steep that an earlier step's last bit shows.
    # There each double gets an interval of its own, as a shared value does.
    doubles = np.diff(values) / np.spacing(abs(values[:-1]))
    crowded = [
        np.linspace(values[i], values[i + 1], int(doubles[i]) + 1)
        for i in np.flatnonzero(doubles <= _CROWDED)
    ]
    points = np.concatenate([values[counts > 1], *crowded])
    edges = np.unique(np.r_[values, points, after(points), low, high])
    edges = edges[(edges >= low) & (edges <= np.maximum(low, high))]

    starts = np.r_[-np.inf, edges]
    line = np.searchsorted(lines.edges, starts, "right")
    coefficients = lines.coefficients[line]
    is_point = np.isin(starts, points)
    highest = np.interp(starts[is_point], quantiles, ranks)
    lowest = np.interp(-starts[is_point], -quantiles[::-1], ranks[::-1])
    coefficients[is_point] = np.outer((lowest + highest) / 2, [1, 0])
    coefficients[[0, -1]] = [[0, 0], [1 if margin else ranks[-1], 0]]
    return Pieces(edges, lines.origins[line], coefficients)


def quantiles(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    is_normal = step.output_distribution == "normal"
    conversion.reject(conversion.matrix(columns).test("IsInf"))
    note_ranges(columns, step.quantiles_[0], step.quantiles_[-1])
    margin = functions.NORMAL_TAIL if is_normal else 0
    each = step.quantiles_.T.astype(DOUBLE)
    y = evaluate(conversion, columns, [_rank_pieces(q, step.references_, margin) for q in each])
    y = functions.normal_quantile(y) if is_normal else y
    return rising_from(columns, y, (partial(_rank, step, q) for q in each))


def _rank(step: Any, column_quantiles: Array, x: Array) -> Array:
    return np.asarray(step._transform_col(x.copy(), column_quantiles, False))


def inverse_quantiles(conversion: Conversion, step: Any, y: Value) -> Value:
    ranks = functions.normal_cdf(y) if step.output_distribution == "normal" else y
    pieces = [Pieces.through(step.references_, q) for q in step.quantiles_.T]
    return evaluate(conversion, columns_of(ranks), pieces)


def splines(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    knots = np.array([s.t[step.degree : len(s.t) - step.degree] for s in step.bsplines_])
    first, last = knots[:, 0], knots[:, -1]
    note_ranges(columns, first, last)
    x = conversion.matrix(columns)
    takes_missing = getattr(step, "handle_missing", "error") == "zeros"
    if not takes_missing:
        conversion.require_finite(x)
    if step.extrapolation == "error":
        conversion.reject(join([x < first, x > last]))
    if step.extrapolation == "periodic":
        for column, own in zip(columns, knots, strict=True):
            note_edges(column, own[1:-1])
        periods = np.where(last > first, last - first, 1)
        columns = columns_of(x - ((x - first) / periods).apply("Floor") * periods)
    y = evaluate(conversion, columns, _spline_pieces(step, knots))
    if takes_missing:
        y = where(x.test("IsNaN")[np.repeat(np.arange(x.width), y.width // x.width)], 0, y)
    return columns_of(y)


def _spline_pieces(step: Any, knots: Array) -> list[Pieces]:
    """Polynomials through samples of the step's own results. How it extrapolates at low degrees,
    and treats repeated knots, follows no formula and differs between releases.
    """
    degree, first, last = max(step.degree, 1), knots[:, :1], knots[:, -1:]
    reach = np.where(last > first, last - first, 1) / knots.shape[1]
    # The last knot is an interval of its own, as it still counts as inside.
    bounds = np.hstack([first - reach, knots, after(last), last + reach])
    fractions = (np.arange(degree + 1) + 0.5) / (degree + 1)
    samples = bounds[:, :-1, None] + np.diff(bounds)[..., None] * fractions
    samples[:, -2] = last
    outer_degree = {"continue": degree, "linear": 1}.get(step.extrapolation, 0)
    if step.extrapolation in ("error", "periodic"):
        samples = samples.clip(first[..., None], last[..., None])
    results = transform_of(step, samples.reshape(len(knots), -1).T)
    results = results.reshape(*samples.shape[1:], len(knots), -1)

    pieces = []
    for index, (own, points) in enumerate(zip(bounds, samples, strict=True)):
        origins = np.r_[own[1], own[1:-1]]
        coefficients = np.zeros((len(points), degree + 1, results.shape[-1]))
        for interval, x in enumerate(points):
            limit = degree if 0 < interval < len(points) - 1 else outer_degree
            y, order = results[interval, :, index], min(limit, len(set(x)) - 1)
            fit = np.polynomial.polynomial.polyfit(x - origins[interval], y, order)
            coefficients[interval, : order + 1] = fit
        pieces.append(Pieces(own[1:-1], origins, coefficients))
    return pieces


def isotonic(conversion: Conversion, step: Any, columns: Columns) -> Value:
    x = conversion.finite_matrix(columns)
    note_ranges(columns, [step.X_min_], [step.X_max_])
    if step.out_of_bounds != "clip" and len(step.X_thresholds_) > 1:
        conversion.reject(join([x < step.X_min_, x > step.X_max_]))
    return evaluate(conversion, columns, [Pieces.through(step.X_thresholds_, step.y_thresholds_)])
