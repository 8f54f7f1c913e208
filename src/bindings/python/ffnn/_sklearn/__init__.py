"""scikit-learn estimators and pipelines, converted from their fitted attributes."""

import warnings
from typing import Any

import numpy as np

from .._compare import require
from .._errors import FormatError, UnsupportedError
from .._model import Model, load
from .._runner import Route
from .._tables import reader_for


def from_sklearn(
    estimator: Any,
    example: Any = None,
    *,
    threads: int | None = None,
    route: Route = "automatic",
    max_tile_rows: int | None = None,
) -> Model:
    """Convert a fitted estimator or pipeline, keeping its feature names, labels and threshold.

    The result is checked against the original on every category, threshold and bin edge, on unknown
    and missing values, and on `example`, some rows of real input. A pipeline that was fitted on
    datetime or timedelta columns needs the example, as it does not record their units.

    Raises UnsupportedError, naming the step, for what cannot be converted.
    """
    require("sklearn", "sklearn")
    from .check import Check
    from .export import export

    # Odd values are tried on purpose, and scikit-learn warns of each.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        exported = export(estimator, example)
        try:
            model = load(exported.onnx, threads=threads, route=route, max_tile_rows=max_tile_rows)
        except (FormatError, UnsupportedError) as error:
            raise UnsupportedError(f"cannot convert {type(estimator).__name__}: {error}") from None
        if exported.has_names:
            model = model.with_columns(exported.features[p].name for p in exported.used)
        for index, output in enumerate(exported.outputs):
            model = model.with_classes(output.labels, rule=output.rule, output=index)
            if output.threshold is not None:
                model = model.with_threshold(output.threshold, output=index)
        if example is not None:
            model = _with_time_types(model, example)
        Check(estimator, exported, model).run(example)
    return model


def _with_time_types(model: Model, example: Any) -> Model:
    kind: type = type(example)
    if (reader := reader_for(kind)) is None:
        return model
    order = model._inputs.bind(reader.header(example))
    time_types = reader.time_types(example if order is None else reader.take(example, order))
    return Model(model._handle, model._runner.options, time_types)
