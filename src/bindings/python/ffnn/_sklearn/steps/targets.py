"""Steps that fit an estimator for each class, pair of classes or target."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ..columns import Columns, columns_of
from ..conversion import Conversion
from ..graph import Value, join
from ..predictions import (
    Classes,
    Prediction,
    both_classes,
    both_signs,
    by_margins,
    shares,
    sigmoid_shares,
    with_probabilities,
)


def _confidence(member: Prediction) -> Value:
    """What the multiclass wrappers compare: a margin if there is one, else a probability."""
    if isinstance(member, Value):
        return member
    assert isinstance(member, Classes)
    return member.margins or member.response("predict_proba")


def _gathered(members: Sequence[Any], method: str) -> Value | None:
    """Each two-class member's column, if all of them have the method."""
    field = "margins" if method == "decision_function" else "probabilities"
    if all(getattr(member, field, None) for member in members):
        return join(member.response(method) for member in members)
    return None


def one_vs_rest(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    members: list[Any] = [conversion.predict(e, columns, "estimator") for e in step.estimators_]
    margins = _gathered(members, "decision_function")
    probabilities = _gathered(members, "predict_proba")
    scores = join(map(_confidence, members))
    fitted = [m for m, e in zip(members, step.estimators_, strict=True) if not hasattr(e, "y_")]
    # Members may rank by margins that their probabilities do not follow.
    agree = all(getattr(m, "margins", None) is None or m.follows_margins for m in fitted)
    above_cut = scores if getattr(members[0], "margins", None) else scores - 0.5
    if step.multilabel_:
        return Classes(step.classes_, above_cut, probabilities, margins, is_multilabel=True)

    classes = by_margins(step.classes_, above_cut if len(members) == 1 else scores)
    classes = replace(classes, margins=margins, follows_margins=agree and margins is not None)
    if probabilities is None:
        return classes
    if len(members) == 1:
        probabilities = both_classes(probabilities)
    elif all(member.log_odds for member in members):
        odds = join(member.log_odds[1] for member in members)
        probabilities = sigmoid_shares(odds, 0)
        classes = replace(classes, decision=margins or odds)
    else:
        probabilities = shares(probabilities, 0)
    if agree:
        return with_probabilities(classes, probabilities)
    return replace(classes, probabilities=probabilities, decides_apart=True)


def one_vs_one(conversion: Conversion, step: Any, columns: Columns) -> Classes:
    members = [conversion.classify(inner, columns, "estimator") for inner in step.estimators_]
    count = len(step.classes_)
    first, second = np.eye(count)[np.transpose(list(combinations(range(count), 2)))]
    wins = join(member.votes()[1] for member in members)
    votes = wins @ (second - first) + first.sum(axis=0)
    confidences = join(map(_confidence, members)) @ (second - first)
    scores = votes + confidences / ((abs(confidences) + 1) * 3)
    if count > 2:
        return by_margins(step.classes_, scores)
    if members[0].margins:
        return by_margins(step.classes_, scores[1])
    decision = both_signs(scores[1] - 0.5)
    return Classes(step.classes_, decision, margins=scores[1], decides_apart=True)


def multi_output_regressor(conversion: Conversion, step: Any, columns: Columns) -> Value:
    return join(conversion.regress(inner, columns, "estimator") for inner in step.estimators_)


def _as_targets(targets: list[Classes]) -> Prediction:
    """One multilabel output if each target is 0 or 1 at the usual cut."""
    if len(targets) == 1 or any(
        each.labels.tolist() != [0, 1] or each.threshold is not None or each.decides_apart
        for each in targets
    ):
        return targets
    decision = join(target.decision[1] - target.decision[0] for target in targets)
    probabilities = _gathered(targets, "predict_proba")
    margins = _gathered(targets, "decision_function")
    return Classes(np.arange(len(targets)), decision, probabilities, margins, is_multilabel=True)


def multi_output_classifier(conversion: Conversion, step: Any, columns: Columns) -> Prediction:
    return _as_targets([conversion.classify(e, columns, "estimator") for e in step.estimators_])


def chain(conversion: Conversion, step: Any, columns: Columns) -> Prediction:
    conversion.finite_matrix(columns)
    links: list[Any] = []
    for inner in step.estimators_:
        if hasattr(step, "classes_"):
            links.append(conversion.classify(inner, columns, "estimator"))
            method = getattr(step, "chain_method_", "predict")
            passed = links[-1].response(method.replace("log_", ""))
            passed = passed.apply("Log") if "log_" in method else passed
        else:
            links.append(passed := conversion.regress(inner, columns, "estimator"))
        columns = [*columns, *columns_of(passed)]
    links = [links[index] for index in np.argsort(step.order_)]
    return _as_targets(links) if hasattr(step, "classes_") else join(links)
