"""Steps that combine several estimators' predictions for the same target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..columns import Columns, Refusal, columns_of
from ..conversion import Conversion
from ..functions import log_sigmoid
from ..graph import DOUBLE, Value, join, total, where
from ..predictions import Classes, Prediction, by_logits, by_probabilities, with_margins


def average(values: Sequence[Value], weights: Any = None) -> Value:
    if weights is None:
        return total(values) / len(values)
    return total(value * w for value, w in zip(values, weights, strict=True)) / float(
        np.sum(weights)
    )


def in_all_classes(values: Value, positions: Any, count: int) -> Value:
    """From an estimator that saw only some of the classes; the others get zero."""
    return values if len(positions) == count else values @ np.eye(count)[positions]


def _members(step: Any) -> list[tuple[str, Any]]:
    names = [name for name, inner in step.estimators if inner != "drop"]
    return list(zip(names, step.estimators_, strict=True))


def _member_classes(conversion: Conversion, step: Any, columns: Columns) -> list[Classes]:
    return [conversion.classify(inner, columns, name) for name, inner in _members(step)]


def _probabilities(classes: Classes) -> Value:
    if classes.probabilities is None:
        raise Refusal("one of its estimators gives no probabilities")
    return classes.probabilities


def voting_classifier(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    members, weights = _member_classes(conversion, step, columns), step._weights_not_none
    if step.voting == "hard":
        return Classes(step.classes_, average([each.votes() for each in members], weights))
    return by_probabilities(step.classes_, average(list(map(_probabilities, members)), weights))


def voting_regressor(conversion: Conversion, step: Any, columns: Columns) -> Value:
    values = [conversion.regress(inner, columns, name) for name, inner in _members(step)]
    return average(values, step._weights_not_none)


def voting_transform(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    if getattr(step, "voting", None) == "soft":
        return columns_of(join(map(_probabilities, _member_classes(conversion, step, columns))))
    return columns_of(join(conversion.regress(e, columns, name) for name, e in _members(step)))


def _bags(conversion: Conversion, step: Any, columns: Columns) -> list[tuple[Any, Columns]]:
    conversion.keep(columns)
    pairs = zip(step.estimators_, step.estimators_features_, strict=True)
    return [(inner, [columns[index] for index in picked]) for inner, picked in pairs]


def bagging_classifier(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    bags = [conversion.classify(*bag, "estimator") for bag in _bags(conversion, step, columns)]
    count = len(step.classes_)
    parts = [in_all_classes(bag.probabilities or bag.votes(), bag.labels, count) for bag in bags]
    margins = [bag.margins for bag in bags if bag.margins and len(bag.labels) == count]
    classes = by_probabilities(step.classes_, average(parts))
    return replace(classes, margins=average(margins) if len(margins) == len(bags) else None)


def bagging_regressor(conversion: Conversion, step: Any, columns: Columns) -> Value:
    bags = _bags(conversion, step, columns)
    return average([conversion.regress(*bag, "estimator") for bag in bags])


def stacking_transform(conversion: Conversion, step: Any, columns: Columns) -> Columns:
    methods = [method for method in step.stack_method_ if method != "drop"]
    parts = []
    for (name, inner), method in zip(_members(step), methods, strict=True):
        if method == "predict":
            parts.append(conversion.regress(inner, columns, name))
        else:
            parts.append(conversion.classify(inner, columns, name).response(method))
    return [*columns_of(join(parts)), *(columns if step.passthrough else ())]


def stacking(conversion: Conversion, step: Any, columns: Columns) -> Prediction:
    stacked = stacking_transform(conversion, step, columns)
    if not hasattr(step, "classes_"):
        return conversion.regress(step.final_estimator_, stacked, "final_estimator")
    classes = conversion.classify(step.final_estimator_, stacked, "final_estimator")
    # The final estimator was fitted on the labels' numbers.
    return replace(classes, labels=step.classes_)


def boosted_classifier(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    conversion.finite_matrix(columns)
    rounds = [conversion.classify(inner, columns, "estimator") for inner in step.estimators_]
    count, weights = len(step.classes_), step.estimator_weights_
    if getattr(step, "algorithm", None) == "SAMME.R":  # The default before release 1.6.
        logs = total(log_sigmoid(r.odds()).clip(np.log(np.finfo(float).eps)) for r in rounds)
        scores = (logs - logs.sum() / count) * ((count - 1) / weights.sum())
    else:
        votes = average([each.votes() for each in rounds], weights[: len(rounds)])
        scores = (votes * count - 1) / (count - 1)
    margins = scores[1] - scores[0] if count == 2 else scores
    return with_margins(by_logits(step.classes_, margins / (count - 1)), margins)


def boosted_regressor(conversion: Conversion, step: Any, columns: Columns) -> Value:
    """The weighted median: the least prediction with half of the weight at or below it."""
    conversion.finite_matrix(columns)
    values = join(conversion.regress(inner, columns, "estimator") for inner in step.estimators_)
    weights = step.estimator_weights_[: values.width]
    below = join(((values <= values[i]).cast(DOUBLE) * weights).sum() for i in range(values.width))
    largest = values.reduce("ReduceMax")
    return where(below >= weights.sum() / 2, values, largest).reduce("ReduceMin")
