"""Networks, linear models, and the classifiers that compare likelihoods."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..columns import Columns, note_ranges
from ..conversion import Conversion
from ..graph import DOUBLE, FLOAT, Value, join
from ..predictions import (
    Classes,
    both_classes,
    by_logits,
    by_margins,
    shares,
    sigmoid_shares,
    with_margins,
    with_probabilities,
)
from .intervals import exceeds

_ACTIVATIONS = {"logistic": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "exp": "Exp"}


def _activate(name: str, x: Value) -> Value:
    return x if name == "identity" else x.apply(_ACTIVATIONS[name])


def _passes_infinity_on(step: Any) -> bool:
    """Whether an infinite input leaves no unit of the last layer finite, where it costs least to
    notice. A softmax then gives NaN by itself.
    """
    if step.activation != "relu":
        return bool(step.activation == "identity")
    # An infinity of either sign must come out of each layer as a positive one.
    layers = [-step.coefs_[0], *step.coefs_[:-1]]
    return all((weights >= 0).any(axis=1).all() for weights in layers)


def _last_layer(conversion: Conversion, step: Any, columns: Columns) -> Value:
    """Before its activation."""
    x = conversion.dense(columns, step.coefs_[0], step.intercepts_[0], FLOAT)
    is_guarded = not _passes_infinity_on(step)
    if is_guarded:
        conversion.require_finite(x[0])
    for weights, bias in zip(step.coefs_[1:], step.intercepts_[1:], strict=True):
        x = _activate(step.activation, x) @ weights + bias
    if not is_guarded and step.out_activation_ != "softmax":
        conversion.require_finite(x[0])
    return x


def mlp_regressor(conversion: Conversion, step: Any, columns: Columns) -> Value:
    return _activate(step.out_activation_, _last_layer(conversion, step, columns))


def mlp_classifier(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    logits = _last_layer(conversion, step, columns)
    if step.out_activation_ == "logistic" and logits.width > 1:
        return Classes(step.classes_, logits, logits.apply("Sigmoid"), is_multilabel=True)
    return by_logits(step.classes_, logits)


def linear(conversion: Conversion, step: Any, columns: Columns) -> Value:
    result = conversion.dense(columns, step.coef_.T, step.intercept_, DOUBLE)
    # An infinite input leaves no column finite.
    conversion.require_finite(result[0])
    return result


def generalized_linear(conversion: Conversion, step: Any, columns: Columns) -> Value:
    inverse_link = {"IdentityLink": "identity", "LogLink": "exp"}
    link = type(step._base_loss.link).__name__
    return _activate(inverse_link[link], linear(conversion, step, columns))


def linear_classifier(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    return by_margins(step.classes_, linear(conversion, step, columns))


def ridge_classifier(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    margins = linear(conversion, step, columns)
    if step._label_binarizer.y_type_.startswith("multilabel"):
        return Classes(step.classes_, margins, margins=margins, is_multilabel=True)
    return by_margins(step.classes_, margins)


def softmax_classifier(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    margins = linear(conversion, step, columns)
    return with_margins(by_logits(step.classes_, margins), margins)


def _sigmoid_for_each_class(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    if len(step.classes_) == 2:
        return softmax_classifier(conversion, step, columns)
    classes = linear_classifier(conversion, step, columns)
    return with_probabilities(classes, sigmoid_shares(classes.decision, 1 / len(step.classes_)))


def logistic(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    # Only releases before 1.8 have a choice here.
    scheme = getattr(step, "multi_class", None)
    binary_solvers = ("liblinear", "newton-cholesky") if scheme == "auto" else ("liblinear",)
    if scheme == "multinomial" and len(step.classes_) == 2:
        margins = linear(conversion, step, columns)
        return with_margins(by_logits(step.classes_, margins * 2), margins)
    if scheme == "ovr" or (scheme in ("auto", "deprecated") and step.solver in binary_solvers):
        return _sigmoid_for_each_class(conversion, step, columns)
    return softmax_classifier(conversion, step, columns)


def sgd_classifier(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    if step.loss == "log_loss":
        return _sigmoid_for_each_class(conversion, step, columns)
    classes = linear_classifier(conversion, step, columns)
    if step.loss != "modified_huber":
        return classes
    ramps = (classes.response("decision_function").clip(-1, 1) + 1) * 0.5
    if ramps.width == 1:
        return with_probabilities(classes, both_classes(ramps))
    return with_probabilities(classes, shares(ramps, 1 / ramps.width))


def quadratic_discriminant(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    note_ranges(columns, step.means_.min(axis=0), step.means_.max(axis=0))
    x = conversion.finite_matrix(columns)
    each = zip(step.means_, step.rotations_, step.scalings_, strict=True)
    squares = join(((x - m) @ (r / np.sqrt(s))).reduce("ReduceSumSquare") for m, r, s in each)
    volumes = np.array([np.log(scalings).sum() for scalings in step.scalings_])
    logits = squares * -0.5 + (np.log(step.priors_) - volumes / 2)
    margins = logits[1] - logits[0] if logits.width == 2 else logits
    return with_margins(by_logits(step.classes_, margins), margins)


def gaussian_bayes(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    spreads = np.sqrt(step.var_)
    note_ranges(columns, (step.theta_ - spreads).min(axis=0), (step.theta_ + spreads).max(axis=0))
    x = conversion.finite_matrix(columns)
    # A column that was constant in training adds the same huge term to each class.
    differs = (np.ptp(step.theta_, axis=0) > 0) | (np.ptp(spreads, axis=0) > 0)
    differs[0] |= not differs.any()
    each = zip(step.theta_[:, differs], spreads[:, differs], strict=True)
    squares = join(
        ((x[differs] - mean) / spread).reduce("ReduceSumSquare") for mean, spread in each
    )
    volumes = np.log(spreads[:, differs]).sum(axis=1)
    return by_logits(step.classes_, squares * -0.5 + (np.log(step.class_prior_) - volumes))


def _by_likelihoods(step: Any, x: Value, weights: Any, bias: Any) -> Classes:
    """Only the differences between classes count, and they are far smaller than the sums."""
    return by_logits(step.classes_, x @ (weights - weights.mean(axis=0)).T + (bias - bias.max()))


def multinomial_bayes(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    x = conversion.finite_matrix(columns)
    return _by_likelihoods(step, x, step.feature_log_prob_, step.class_log_prior_)


def complement_bayes(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    x = conversion.finite_matrix(columns)
    return _by_likelihoods(step, x, step.feature_log_prob_, np.zeros(len(step.classes_)))


def bernoulli_bayes(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    x = conversion.finite_matrix(columns)
    if step.binarize is not None:
        x = exceeds(conversion, columns, step.binarize).cast(DOUBLE)
    absent = np.log(1 - np.exp(step.feature_log_prob_))
    bias = step.class_log_prior_ + absent.sum(axis=1)
    return _by_likelihoods(step, x, step.feature_log_prob_ - absent, bias)


def constant_predictor(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    """What one-vs-rest fits for a label that was always or never there."""
    constant = (conversion.matrix(columns[:1]) > np.inf).cast(DOUBLE) + float(step.y_[0])
    classes = by_margins(np.arange(2), constant)
    return replace(classes, probabilities=both_classes(constant), follows_margins=False)
