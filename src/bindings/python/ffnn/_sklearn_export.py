"""skl2onnx, held to float64 throughout and to one input matrix.

Three steps get converters of our own. skl2onnx's round an imputer's fill values to float32, which
moves a timestamp by a minute; take 3.5 for the category 3; and pick columns only at the start.
It also leaves out a MaxAbsScaler's clipping and does not know a Poisson MLP's closing exp, so those
are added as steps.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import DoubleTensorType
from skl2onnx.proto import onnx_proto
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder
from sklearn.svm import LinearSVC

from ._errors import UnsupportedError
from ._sklearn_pipelines import branches, is_passthrough, last_step, winner

_DOUBLE = onnx_proto.TensorProto.DOUBLE
_INT64 = onnx_proto.TensorProto.INT64


def to_onnx(estimator: Any, used: list[int]) -> bytes:
    """A model whose input is the estimator's `used` columns."""
    adapted = _adapt(estimator, {position: index for index, position in enumerate(used)})
    last = last_step(adapted)
    options = {}
    if isinstance(last, (LinearSVC, RidgeClassifier, RidgeClassifierCV)):
        options[id(last)] = {"raw_scores": True}
    elif hasattr(last, "predict_proba"):
        options[id(last)] = {"zipmap": False}
    inputs = [("input", DoubleTensorType([None, len(used)]))]
    try:
        model = convert_sklearn(adapted, initial_types=inputs, options=options)
    except UnsupportedError:
        raise
    except (RuntimeError, TypeError, ValueError, LookupError, NameError, AssertionError) as error:
        raise UnsupportedError(f"skl2onnx cannot export this estimator: {error}") from error
    return bytes(model.SerializeToString())


def _adapt(step: Any, renumber: dict[int, int] | None = None) -> Any:
    """A shallow copy with our steps in place. `renumber` maps the first step's columns."""
    step = winner(step)
    # skl2onnx would export it with the usual threshold, and few rows show the difference.
    if hasattr(step, "best_threshold_"):
        raise UnsupportedError(
            f"a {type(step).__name__} has a threshold of its own, which a model cannot hold: "
            "convert its estimator_, and compare the scores with its best_threshold_"
        )
    if isinstance(step, (SimpleImputer, OneHotEncoder)):
        write = _impute if isinstance(step, SimpleImputer) else _one_hot
        return _OwnStep(lambda nodes, x: write(nodes, x, step), len(step.get_feature_names_out()))
    if isinstance(step, MaxAbsScaler) and getattr(step, "clip", False):
        return Pipeline([("scale", step), ("clip", _OwnStep(_clip, step.n_features_in_))])
    if getattr(step, "out_activation_", None) == "exp":
        step = copy.copy(step)
        step.out_activation_ = "identity"
        exp = _OwnStep(lambda nodes, x: nodes.add("Exp", x), step.n_outputs_)
        return Pipeline([("layers", step), ("exp", exp)])
    if isinstance(step, Pipeline):
        steps = [
            (name, _adapt(inner, None if index else renumber))
            for index, (name, inner) in enumerate(step.steps)
            if not is_passthrough(inner)
        ]
        return Pipeline(steps) if steps else step
    if isinstance(step, FeatureUnion):
        step = copy.copy(step)
        step.transformer_list = [(name, _adapt(inner)) for name, inner in step.transformer_list]
    elif isinstance(step, ColumnTransformer):
        parts = []
        for name, inner, positions in branches(step):
            pick = _picker([renumber[p] for p in positions] if renumber else positions)
            parts.append((name, _adapt(Pipeline([("pick", pick), ("then", inner)]))))
        return FeatureUnion(parts, transformer_weights=step.transformer_weights)
    return step


class _Nodes:
    """Adds to the graph that skl2onnx is writing."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def add(self, op_type: str, *inputs: str, **attributes: int) -> str:
        output: str = self._scope.get_unique_variable_name(op_type.lower())
        name = self._scope.get_unique_operator_name(op_type)
        self._container.add_node(op_type, list(inputs), output, name=name, **attributes)
        return output

    def constant(self, values: Any, data_type: int = _DOUBLE) -> str:
        name: str = self._scope.get_unique_variable_name("constant")
        self._container.add_initializer(name, data_type, [len(values)], values)
        return name

    def pick(self, x: str, columns: Any) -> str:
        return self.add("Gather", x, self.constant(columns, _INT64), axis=1)

    def is_equal(self, x: str, values: Any) -> str:
        """Where NaN, which can only be the last value, equals itself."""
        if not np.isnan(values[-1]):
            return self.add("Equal", x, self.constant(values))
        is_nan = self.add("IsNaN", x)
        if len(values) == 1:
            return is_nan
        return self.add("Concat", self.is_equal(x, values[:-1]), is_nan, axis=1)


class _OwnStep(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A step that writes its own nodes, from the name of its input to that of its output."""

    def __init__(self, write: Callable[[_Nodes, str], str], width: int) -> None:
        self.write, self.width = write, width


def _shape_own_step(operator: Any) -> None:
    operator.outputs[0].type = DoubleTensorType([None, operator.raw_operator.width])


def _convert_own_step(scope: Any, operator: Any, container: Any) -> None:
    result = operator.raw_operator.write(_Nodes(scope, container), operator.inputs[0].full_name)
    container.add_node("Identity", result, operator.outputs[0].full_name)


update_registered_converter(_OwnStep, "FfnnStep", _shape_own_step, _convert_own_step)


def _picker(columns: list[int]) -> _OwnStep:
    return _OwnStep(lambda nodes, x: nodes.pick(x, columns), len(columns))


def _clip(nodes: _Nodes, x: str) -> str:
    return nodes.add("Min", nodes.add("Max", x, nodes.constant([-1])), nodes.constant([1]))


def _impute(nodes: _Nodes, x: str, imputer: Any) -> str:
    fill = np.array(_numbers(imputer.statistics_, "a SimpleImputer's fill value"))
    marker = imputer.missing_values
    is_missing = nodes.is_equal(
        x, [marker if isinstance(marker, (int, float, np.number)) else np.nan]
    )
    result = nodes.add("Where", is_missing, nodes.constant(np.nan_to_num(fill)), x)
    if np.isnan(fill).any():  # Columns that were empty in training.
        result = nodes.pick(result, np.flatnonzero(~np.isnan(fill)))
    if imputer.add_indicator and len(imputer.indicator_.features_):
        flags = nodes.pick(nodes.add("Cast", is_missing, to=_DOUBLE), imputer.indicator_.features_)
        result = nodes.add("Concat", result, flags, axis=1)
    return result


def _one_hot(nodes: _Nodes, x: str, encoder: Any) -> str:
    if any(rare is not None for rare in getattr(encoder, "infrequent_categories_", ())):
        raise UnsupportedError("a OneHotEncoder groups infrequent categories")
    parts = []
    for index, found in enumerate(encoder.categories_):
        categories = _numbers(found, "a OneHotEncoder's category")
        rounded = np.array(categories, np.float32)
        if (abs(rounded) >= 2**24).any() or len(np.unique(rounded)) < len(rounded):
            raise UnsupportedError(f"float32 cannot tell categories such as {found[-1]} apart")
        # Testing for NaN says that the model deals with a missing value.
        ignores_nan = encoder.handle_unknown != "error" and not np.isnan(categories[-1])
        tested = categories + [np.nan] * ignores_nan
        flags = nodes.add("Cast", nodes.is_equal(nodes.pick(x, [index]), tested), to=_DOUBLE)
        if encoder.handle_unknown == "error":
            # 0 / 0 makes the row NaN, which predict() reports.
            flags = nodes.add(
                "Div", flags, nodes.add("ReduceSum", flags, nodes.constant([1], _INT64))
            )
        dropped = None if encoder.drop_idx_ is None else encoder.drop_idx_[index]
        if kept := [column for column in range(len(categories)) if column != dropped]:
            parts.append(nodes.pick(flags, kept))
    return nodes.add("Concat", *parts, axis=1)


def _numbers(values: Any, what: str) -> list[float]:
    for value in values:
        if isinstance(value, str):
            raise UnsupportedError(
                f"{what} is the text {str(value)!r}, but ffnn takes numbers only: give the "
                "categories integer codes before the pipeline"
            )
    return [
        float(value) if isinstance(value, (int, float, np.number, np.bool_)) else np.nan
        for value in values
    ]
