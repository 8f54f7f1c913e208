"""An estimator as ONNX, and what must be said about its inputs and outputs afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, groupby
from typing import Any

from .._classes import Rule
from .._library import Array
from .columns import Column, Feature, Refusal
from .conversion import Conversion, refusal
from .graph import DOUBLE, FLOAT, TEXT, Value, serialize
from .predictions import TINY, Classes, Prediction, both_signs
from .steps import STEPS


@dataclass(frozen=True)
class Output:
    name: str
    value: Value
    # The estimator's method that gives the same numbers, if it has one.
    method: str | None
    # Which of a classifier's targets this is for, if each has outputs of its own.
    target: int | None = None
    # The rest is for the output that gives the labels.
    rule: Rule = "none"
    labels: Array | None = None
    threshold: float | None = None
    # If the label is the largest of something that the output merely rises with, that.
    decision: Value | None = None
    follows_margins: bool = False


@dataclass(frozen=True)
class Export:
    onnx: bytes
    features: list[Feature]
    has_names: bool
    outputs: list[Output]

    @property
    def used(self) -> list[int]:
        return [position for position, feature in enumerate(self.features) if feature.is_used]


def export(estimator: Any, example: Any = None) -> Export:
    names, width = _training_columns(estimator)
    labels = range(width) if names is None else names
    # Without names, a column that is dropped still takes its place in each row.
    features = [Feature(str(label), is_used=names is None) for label in labels]
    _find_used_columns(estimator, features)
    used = [feature for feature in features if feature.is_used]

    if _is_float32(example, used if names is not None else []):
        for feature in used:
            feature.precision = DOUBLE if feature.categories else FLOAT
    taken = {text for feature in used for text in (*feature.categories, *feature.markers)}
    missing_text = next(text for n in count() if (text := "nan" + "_" * n) not in taken)
    if all(feature.dtype == DOUBLE for feature in used):
        inputs = {"input": Value("", [], len(used), DOUBLE)}
    elif names is None:
        # The loader would take an input for each column as naming the columns.
        runs = [list(run) for _, run in groupby(used, lambda feature: feature.dtype)]
        inputs = {run[0].name: Value("", [], len(run), run[0].dtype) for run in runs}
    else:
        inputs = {feature.name or " ": Value("", [], 1, feature.dtype) for feature in used}
    conversion, outputs = _walk(estimator, features, inputs, used, missing_text)

    values = {}
    for output in outputs:
        values[_unused(output.name, inputs)] = conversion.guarded(output.value).cast(FLOAT)
        if output.decision is not None:
            values[_unused(f"label_of_{output.name}", inputs)] = output.decision.argmax()
    has_text = any(feature.dtype == TEXT for feature in used)
    metadata = {"ffnn.missing_text": missing_text} if has_text else {}
    return Export(serialize(inputs, values, metadata), features, names is not None, outputs)


def _is_float32(example: Any, named: list[Feature]) -> bool:
    """Whether all its numbers are. With any wider column, scikit-learn may widen the others."""
    if not hasattr(example, "columns"):
        return getattr(example, "dtype", None) == FLOAT
    import narwhals.stable.v2 as nw

    schema = nw.from_native(example, eager_only=True).schema
    names = [feature.name for feature in named if not feature.categories] if named else schema
    return {schema.get(name) for name in names} == {nw.Float32()}


def _unused(name: str, inputs: dict[str, Value]) -> str:
    return _unused(name + "_", inputs) if name in inputs else name


def _training_columns(estimator: Any) -> tuple[Any, int]:
    for step in _first_steps(estimator):
        if hasattr(step, "n_features_in_"):
            return getattr(step, "feature_names_in_", None), step.n_features_in_
    if hasattr(estimator, "X_thresholds_"):
        return None, 1
    # A walk names the step that is unknown or not fitted, if there is one.
    _find_used_columns(estimator, [Feature("0")])
    raise refusal("", estimator, Refusal("it is not fitted, so its columns are unknown"))


def _first_steps(step: Any) -> Iterator[Any]:
    """The steps that may have seen the input as it came. Not all wrappers record it."""
    members = getattr(step, "steps", None) or getattr(step, "transformer_list", None)
    if isinstance(members, list):
        yield from _first_steps(
            next((s for _, s in members if not isinstance(s, str | None)), None)
        )
    elif step is not None:
        for name in ("best_estimator_", "regressor_"):
            yield from _first_steps(getattr(step, name, None))
        yield step
        yield from _first_steps(getattr(step, "estimator_", getattr(step, "estimator", None)))


def _find_used_columns(estimator: Any, features: list[Feature]) -> None:
    _walk(estimator, features, {"": Value("", [], len(features), DOUBLE)}, features, None)


def _walk(
    estimator: Any,
    features: list[Feature],
    inputs: dict[str, Value],
    present: list[Feature],
    missing_text: str | None,
) -> tuple[Conversion, list[Output]]:
    """`inputs` hold the `present` features, side by side."""
    slots = [(value, index) for value in inputs.values() for index in range(value.width)]
    places = dict(zip(present, slots, strict=True))
    absent = (Value("", [], 1, DOUBLE), 0)
    columns = [Column(*places.get(feature, absent), feature) for feature in features]

    conversion = Conversion(STEPS, missing_text)
    if hasattr(estimator, "predict") or not hasattr(estimator, "transform"):
        return conversion, _outputs(conversion.predict(estimator, columns))
    transformed = conversion.transform(estimator, columns)
    try:
        return conversion, [Output("variable", conversion.matrix(transformed), "transform")]
    except Refusal as error:
        raise refusal("", estimator, error) from None


def _outputs(prediction: Prediction) -> list[Output]:
    if isinstance(prediction, Value):
        return [Output("variable", prediction, "predict")]
    if isinstance(prediction, Classes):
        return _class_outputs(prediction, None)
    return [o for target, each in enumerate(prediction) for o in _class_outputs(each, target)]


def _class_outputs(classes: Classes, target: int | None) -> list[Output]:
    suffix = "" if target is None else f"_{target}"
    scores, method = classes.decision, None
    if classes.probabilities is not None:
        scores, method = classes.probabilities, "predict_proba"
    elif (margins := classes.margins) is not None:
        is_binary = margins.width < scores.width
        scores, method = both_signs(margins) if is_binary else margins, "decision_function"

    def labelled(name: str, value: Value, method: str | None, **rule: Any) -> Output:
        rule = {"rule": "largest", "threshold": classes.threshold, **rule}
        return Output(name + suffix, value, method, target, labels=classes.labels, **rule)

    if classes.is_multilabel:
        cut = None if method == "predict_proba" else TINY
        return [labelled("probabilities", scores, method, rule="multilabel", threshold=cut)]
    if not classes.decides_apart:
        is_derived = classes.threshold is None and classes.probabilities is not None
        decision = classes.decision if is_derived else None
        follows = classes.follows_margins
        return [
            labelled("probabilities", scores, method, decision=decision, follows_margins=follows)
        ]
    plain = Output("probabilities" + suffix, scores, method, target)
    return [plain, labelled("decision", classes.decision, None)]
