"""The models of the other suites as one list, for checks that must hold on all of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from . import grid, offgrid
from .cache import cached_rows
from .networks import GRID
from .sweep_models import MODELS, SCALER, Model


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    model: Callable[[], Path]
    peer_model: Callable[[], Path]
    inputs: Callable[[], Path]
    rows: Sequence[int]


def as_doubles(model: Model) -> Path:
    return cached_rows(f"doubles-{model.name}", lambda: np.load(model.inputs()), "<f8")


def every_case() -> Iterator[Case]:
    for name, network in GRID.items():
        yield Case("The grid", name, network.model, network.model, network.inputs, grid.ROWS)
    for name, shape in offgrid.SHAPES.items():
        rows = list(filter(shape.takes, offgrid.ROWS))
        yield Case("Off the grid", name, shape.model, shape.model, shape.inputs, rows)
    preprocessed = {
        "scaler": SCALER,
        "imputer and scaler": MODELS["pipeline"],
        "embeddings": MODELS["embeddings"],
    }
    for name, model in preprocessed.items():
        for kind, inputs in (("float", model.inputs), ("double", partial(as_doubles, model))):
            group, files = f"Preprocessing, from {kind}", (model.file, model.peer_file, inputs)
            yield Case(group, f"{name} from {kind}", *files, grid.ROWS)
