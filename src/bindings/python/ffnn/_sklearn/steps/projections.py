"""Steps that project a row onto fitted directions, or measure it against fitted rows."""

from typing import Any

import numpy as np

from ..._library import Array
from .. import functions
from ..columns import Columns, Refusal, columns_of, note_ranges
from ..conversion import Conversion
from ..graph import Value, combine, join
from ..predictions import Classes, by_margins
from ..probes import as_matrix


def centred(conversion: Conversion, columns: Columns, mean: Array) -> Value:
    note_ranges(columns, mean - 1, mean + 1)
    return combine("Sub", conversion.finite_matrix(columns), mean)


def components(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    return columns_of(conversion.finite_matrix(columns) @ step.components_.T)


def _whitening(step: Any) -> Any:
    scale = np.sqrt(step.explained_variance_)
    return scale.clip(np.finfo(scale.dtype).eps) if step.whiten else 1


def pca(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    weights = step.components_.T / _whitening(step)
    return columns_of(centred(conversion, columns, step.mean_) @ weights)


def inverse_pca(conversion: Conversion, step: Any, y: Value) -> Value:
    result: Value = y @ (step.components_.T * _whitening(step)).T + step.mean_
    return result


def ica(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    mean = step.mean_ if step.whiten else np.zeros(len(columns))
    return columns_of(centred(conversion, columns, mean) @ step.components_.T)


def factor_analysis(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    weighted = step.components_ / step.noise_variance_
    covariance = np.linalg.inv(np.eye(len(weighted)) + weighted @ step.components_.T)
    return columns_of(centred(conversion, columns, step.mean_) @ (weighted.T @ covariance))


def discriminants(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    mean = step.xbar_ if step.solver == "svd" else np.zeros(len(columns))
    weights = step.scalings_[:, : step._max_components]
    return columns_of(centred(conversion, columns, mean) @ weights)


def pls_scores(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    weights = step.x_rotations_ / step._x_std[:, None]
    return columns_of(centred(conversion, columns, step._x_mean) @ weights)


def pls(conversion: Conversion, step: Any, columns: Columns) -> Value:
    # Whether coef_ includes the scaling depends on the release.
    weights = step.x_rotations_ @ step.y_loadings_.T * step._y_std / step._x_std[:, None]
    result: Value = centred(conversion, columns, step._x_mean) @ weights + step.intercept_
    return result


def _distances(conversion: Conversion, columns: Columns, centres: Array) -> Value:
    note_ranges(columns, centres.min(axis=0), centres.max(axis=0))
    x = conversion.finite_matrix(columns)
    # Not as |x|² - 2x·c + |c|², which cancels close to a centre.
    return join((x - centre).reduce("ReduceL2") for centre in centres)


def cluster_distances(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    return columns_of(_distances(conversion, columns, step.cluster_centers_))


def nearest_cluster(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    distances = _distances(conversion, columns, step.cluster_centers_)
    return by_margins(np.arange(distances.width), -distances)


def _pairwise(
    x: Value, rows: Array, kind: Any, gamma: float, degree: float, offset: float
) -> Value:
    if kind == "precomputed":
        return x
    if kind == "linear":
        return x @ rows.T
    if kind == "cosine":
        lengths = np.linalg.norm(rows, axis=1)
        directions: Array = rows.T / np.where(lengths > 0, lengths, 1)
        return functions.normalize(x, "l2") @ directions
    if kind in ("poly", "polynomial", "sigmoid"):
        inner: Value = x @ (rows.T * gamma) + offset
        return inner.apply("Tanh") if kind == "sigmoid" else inner**degree
    raise Refusal(f"its kernel {kind!r} is not supported")


def _centre_kernel(step: Any, kernel: Value) -> Value:
    result: Value = kernel - step.K_fit_rows_ - kernel.sum() / kernel.width + step.K_fit_all_
    return result


def kernel_centerer(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    return columns_of(_centre_kernel(step, conversion.finite_matrix(columns)))


def kernel_pca(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    rows = as_matrix(step.X_fit_)
    note_ranges(columns, rows.min(axis=0), rows.max(axis=0))
    roots = np.sqrt(np.where(step.eigenvalues_ == 0, np.inf, step.eigenvalues_))
    weights = step.eigenvectors_ / roots
    if step.kernel == "linear":
        mean = rows.mean(axis=0)
        return columns_of(centred(conversion, columns, mean) @ ((rows - mean).T @ weights))
    x = conversion.finite_matrix(columns)
    kernel = _pairwise(x, rows, step.kernel, step.gamma_, step.degree, step.coef0)
    return columns_of(_centre_kernel(step._centerer, kernel) @ weights)


def _process_kernel(kernel: Any, x: Value, rows: Array) -> Any:
    """A value, or a number where the kernel is constant."""
    kind = type(kernel).__name__
    if kind in ("Sum", "Product"):
        left, right = (_process_kernel(part, x, rows) for part in (kernel.k1, kernel.k2))
        return left + right if kind == "Sum" else left * right
    if kind == "Exponentiation":
        return _process_kernel(kernel.kernel, x, rows) ** kernel.exponent
    if kind in ("ConstantKernel", "WhiteKernel"):
        return getattr(kernel, "constant_value", 0)
    if kind == "DotProduct":
        return x @ rows.T + kernel.sigma_0**2
    if kind == "PairwiseKernel":
        options = {"degree": 3, "coef0": 1, **(kernel.pairwise_kernels_kwargs or {})}
        return _pairwise(x, rows, kernel.metric, kernel.gamma, options["degree"], options["coef0"])
    raise Refusal(f"its kernel {kind} is not supported")


def gaussian_process(conversion: Conversion, step: Any, columns: Columns) -> Value:
    x, rows = conversion.finite_matrix(columns), np.asarray(step.X_train_)
    note_ranges(columns, rows.min(axis=0), rows.max(axis=0))
    kernel = _process_kernel(step.kernel_, x, rows)
    if not isinstance(kernel, Value):
        kernel = x @ np.zeros_like(rows.T) + kernel
    result: Value = kernel @ (step.alpha_ * step._y_train_std) + step._y_train_mean
    return result
