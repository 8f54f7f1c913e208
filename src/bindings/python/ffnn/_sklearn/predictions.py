"""What a classifier gives, in the forms that the steps around it need."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._library import Array
from .functions import log_sigmoid
from .graph import DOUBLE, Value, join, where

# The least float32 that no floating-point mode takes for zero.
TINY = float(np.finfo(np.float32).tiny)
# Below this, scikit-learn's sigmoid is 0.
_SIGMOID_UNDERFLOW = -float(np.log(np.finfo(float).max))
# Four float32 steps at 1.
_TIE_BREAK = 2.0**-21


@dataclass(frozen=True)
class Classes:
    labels: Array
    # The largest column gives the label. If multilabel, each column above zero gives one.
    decision: Value
    # As predict_proba and decision_function give them, where the classifier has those.
    probabilities: Value | None = None
    margins: Value | None = None
    # Whether the label follows from the margins, and the probabilities rise with them.
    follows_margins: bool = False
    # Of the probabilities. Unlike those, they stay exact in float32 close to 0 and 1.
    log_odds: Value | None = None
    # Set if the second of two classes' probability is the sigmoid of this.
    logit: Value | None = None
    # If set, the second class is chosen when the decision's second column is this or more.
    threshold: float | None = None
    # Whether the label cannot be read from the probabilities or, without those, the margins.
    decides_apart: bool = False
    is_multilabel: bool = False

    def votes(self) -> Value:
        """1 for the chosen class, and 0 for the others."""
        if self.is_multilabel:
            votes = (self.decision > 0).cast(DOUBLE)
        elif self.threshold is not None:
            votes = both_classes((self.decision[1] >= self.threshold).cast(DOUBLE))
        else:
            votes = self.decision.argmax().equals(np.arange(len(self.labels))).cast(DOUBLE)
        # A comparison does not pass NaN on.
        return votes + self.decision.clip(0, 0)

    def odds(self) -> Value:
        """`log_odds`, or as much of them as the probabilities hold."""
        if self.log_odds is not None:
            return self.log_odds
        assert self.probabilities is not None
        return (self.probabilities + TINY).apply("Log") - _log_of_others(self.probabilities)

    def response(self, method: str) -> Value:
        """What a method returns, but of two classes' probabilities only the second."""
        if method == "predict":
            return self.votes() if self.is_multilabel else self.votes() @ self.labels
        result = self.margins if method == "decision_function" else self.probabilities
        assert result is not None
        return result[-1] if len(self.labels) == 2 and not self.is_multilabel else result


# A regressor's values; a classifier's classes; or those of each target.
Prediction = Value | Classes | list[Classes]


def both_classes(probability: Value) -> Value:
    return join([1 - probability, probability])


def both_signs(margin: Value) -> Value:
    return join([-margin, margin])


def _log_of_others(probabilities: Value) -> Value:
    """log(1 - p), without the cancellation."""
    return (probabilities @ (1 - np.eye(probabilities.width)) + TINY).apply("Log")


def by_margins(labels: Any, margins: Value) -> Classes:
    decision = both_signs(margins) if margins.width == 1 and len(labels) == 2 else margins
    return Classes(labels, decision, margins=margins, follows_margins=True)


def by_probabilities(labels: Any, probabilities: Value) -> Classes:
    return Classes(labels, probabilities, probabilities)


def by_logits(labels: Any, logits: Value) -> Classes:
    """A softmax, or a sigmoid for the one logit of two classes."""
    if logits.width == 1 and len(labels) == 2:
        decision, probabilities = both_signs(logits), both_classes(logits.apply("Sigmoid"))
        return Classes(labels, decision, probabilities, log_odds=decision, logit=logits)
    probabilities = logits.apply("Softmax", axis=1)
    log_odds = logits.apply("LogSoftmax", axis=1) - _log_of_others(probabilities)
    return Classes(labels, logits, probabilities, log_odds=log_odds)


def with_margins(classes: Classes, margins: Value) -> Classes:
    return replace(classes, margins=margins, follows_margins=True)


def shares(weights: Value, if_all_zero: float) -> Value:
    """Each row over its sum."""
    row_sum = weights.sum()
    is_empty = row_sum < TINY
    return where(is_empty, if_all_zero, weights / where(is_empty, 1, row_sum))


def sigmoid_shares(logits: Value, if_all_zero: float) -> Value:
    """`shares` of the sigmoids, also where those are too small for float32."""
    is_empty = logits.reduce("ReduceMax") < _SIGMOID_UNDERFLOW
    return where(is_empty, if_all_zero, log_sigmoid(logits).apply("Softmax", axis=1))


def with_probabilities(classes: Classes, probabilities: Value) -> Classes:
    """For probabilities that rise with the decision but level off, so that classes can tie.

    The chosen class gets a few float32 steps more, and the label can be read from them alone.
    """
    untied = probabilities * (1 - _TIE_BREAK) + classes.votes() * _TIE_BREAK
    odds = by_probabilities(classes.labels, probabilities).odds()
    return replace(classes, decision=untied, probabilities=untied, log_odds=odds)
