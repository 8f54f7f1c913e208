"""Steps that adjust a classifier's probabilities, or where it cuts them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..columns import Columns, columns_of
from ..conversion import RELEASE, Conversion
from ..functions import log_sigmoid
from ..graph import Value
from ..piecewise import Pieces, evaluate, locate
from ..predictions import TINY, Classes, both_classes, both_signs, by_probabilities, shares
from .composition import wrapped
from .ensembles import average, in_all_classes

# From release 1.10, probabilities come before margins, and all methods but the isotonic one take
# their logits.
_CALIBRATES_LOGITS = RELEASE >= (1, 10)
_CLIPPED_LOGIT = -np.log(np.finfo(float).eps)
# What earlier temperature scaling adds to a probability before it takes the logarithm.
_TEMPERATURE_EPSILON = 1e-12
# Past this, the log-odds of a double's probability are infinite.
_LARGEST_ODDS = 800.0
# Up to here, a float32 probability tells its logit to within 4e-6, and can hold its threshold.
_STEEP_SIGMOID = 4


def _isotonic_of_odds(conversion: Conversion, calibrators: Any, odds: Value) -> Value:
    """Straight lines between probabilities, found from their log-odds.

    A confident classifier's knots lie closer to 0 and 1 than float32 can tell. So each line is
    taken as a function of the distance to the nearer of those, relative to its own far end.
    """
    edges, tables = [], []
    for calibrator in calibrators:
        x = np.unique(np.r_[0, calibrator.X_thresholds_, 0.5, 1])
        y = np.interp(x, calibrator.X_thresholds_, calibrator.y_thresholds_)
        is_low, tails = x[1:] <= 0.5, np.minimum(x, 1 - x)
        near, far = (np.arange(len(x) - 1) + side for side in (~is_low, is_low))
        ratios = tails[near] / tails[far]
        edges.append(logit(x[1:-1]))
        tables.append([np.log(tails[far]), ratios, 1 - ratios, y[near], y[far] - y[near]])
    odds = odds.clip(-_LARGEST_ODDS, _LARGEST_ODDS)
    intervals = locate(conversion, columns_of(odds), edges)
    log_far, ratio, span, start, rise = map(intervals.select, zip(*tables, strict=True))
    fraction = ((log_sigmoid(-abs(odds)) - log_far).apply("Exp") - ratio) / span
    return start + rise * fraction.clip(0, 1)


def _temperature_logits(inner: Classes, margins: Value | None) -> Value:
    if margins is not None:
        return both_signs(margins) if margins.width == 1 else margins
    logs = log_sigmoid(inner.odds())
    if _CALIBRATES_LOGITS:
        return logs.clip(-_CLIPPED_LOGIT)
    return (logs.apply("Exp") + _TEMPERATURE_EPSILON).apply("Log")


def _calibrate(conversion: Conversion, fold: Any, columns: Columns) -> Value:
    inner = conversion.classify(fold.estimator, columns, "estimator")
    count, calibrators = len(fold.classes), fold.calibrators
    margins = None if _CALIBRATES_LOGITS and inner.probabilities else inner.margins
    if fold.method == "temperature":
        logits = _temperature_logits(inner, margins)
        return (logits * float(calibrators[0].beta_)).apply("Softmax", axis=1)

    scores = margins or inner.response("predict_proba")
    odds = None if margins else inner.odds()[-scores.width :]
    if fold.method == "sigmoid":
        if odds and _CALIBRATES_LOGITS:
            scores = odds.clip(-_CLIPPED_LOGIT, _CLIPPED_LOGIT)
        slopes, offsets = np.transpose([(each.a_, each.b_) for each in calibrators])
        result = (scores * -slopes - offsets).apply("Sigmoid")
    elif odds:
        result = _isotonic_of_odds(conversion, calibrators, odds)
    else:
        pieces = [Pieces.through(each.X_thresholds_, each.y_thresholds_) for each in calibrators]
        result = evaluate(conversion, columns_of(scores), pieces)
    if count == 2:
        return both_classes(result)
    positions = np.searchsorted(fold.classes, inner.labels)[: result.width]
    return shares(in_all_classes(result, positions, count), 1 / count)


def calibrated(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    folds = [_calibrate(conversion, fold, columns) for fold in step.calibrated_classifiers_]
    return by_probabilities(step.classes_, average(folds))


def _with_threshold(
    conversion: Conversion, step: Any, columns: Columns, threshold: Any, positive: Any
) -> Classes:
    classes = conversion.classify(wrapped(step), columns, "estimator")
    on_margins = step.response_method == "decision_function" or classes.probabilities is None
    if isinstance(threshold, str):
        threshold = 0 if on_margins else 0.5
    is_logistic = classes.logit is not None and classes.logit is classes.margins
    if on_margins and is_logistic and abs(threshold) <= _STEEP_SIGMOID:
        on_margins, threshold = False, expit(threshold)
    if positive is not None and positive == classes.labels[0]:
        # The first class is chosen at or above the threshold, so the second only past its mirror.
        mirror = np.float32(-threshold if on_margins else 1 - threshold)
        threshold = np.nextafter(mirror, np.float32(np.inf)) if mirror else TINY
    classes = replace(classes, threshold=float(threshold), follows_margins=False)
    if classes.probabilities is not None and not on_margins:
        return replace(classes, decision=classes.probabilities, decides_apart=False)
    decision = both_signs(classes.response("decision_function"))
    return replace(classes, decision=decision, decides_apart=classes.probabilities is not None)


def fixed_threshold(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    return _with_threshold(conversion, step, columns, step.threshold, step.pos_label)


def tuned_threshold(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    positive = step._curve_scorer._get_pos_label()
    return _with_threshold(conversion, step, columns, step.best_threshold_, positive)
