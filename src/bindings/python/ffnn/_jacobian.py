"""Which output columns a caller wants derivatives of."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._library import CData, lib
from ._results import result_columns

Outputs = int | str | Iterable[int | str] | None


def as_choice(outputs: Any) -> tuple[int | str, ...] | None:
    """As a key: positions and names, or None for all."""
    if outputs is None:
        return None
    is_one = isinstance(outputs, int | str | np.generic) or not np.iterable(outputs)
    return tuple(map(_as_output, [outputs] if is_one else outputs))


def _as_output(output: Any) -> int | str:
    if type(output) is int or isinstance(output, str):
        return output
    # A mask would otherwise pass for the positions 0 and 1.
    if isinstance(output, bool) or not isinstance(output, int | np.integer):
        raise ArgumentError(f"outputs holds {output!r}; give positions or names of output columns")
    return operator.index(output)


def find_outputs(handle: CData, choice: tuple[int | str, ...]) -> list[int]:
    width: int = lib.ffnn_model_output_width(handle)
    columns = result_columns(handle) if any(isinstance(item, str) for item in choice) else []
    by_name = {name: index for name, kind, _, index in columns if kind == lib.FFNN_RESULT_SCORE}

    def find(output: int | str) -> int:
        if isinstance(output, str):
            if output in by_name:
                return by_name[output]
            example = next(iter(by_name))
            raise ArgumentError(f"no output column is {output!r}; the first is {example!r}")
        if not -width <= output < width:
            raise ArgumentError(f"outputs holds {output}, but the model has {width} output columns")
        return output % width

    return [find(output) for output in choice]
