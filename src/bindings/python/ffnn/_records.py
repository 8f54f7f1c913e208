"""Rows and collections of columns that carry names which NumPy would drop."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._schema import Binder, Header, warn_of_unused

# Names, and a value or a column of values for each.
Named = tuple[Header, Sequence[Any]]

# NumPy allows no more, and a list may hold itself.
_MOST_DIMENSIONS = 64


def as_mapping(x: Any) -> Mapping[Any, Any] | None:
    """A dict as it is, or the fields of a structured array or record."""
    if isinstance(x, Mapping):
        return x
    if isinstance(x, (np.ndarray, np.void)) and x.dtype.names:
        return {name: x[name] for name in x.dtype.names}
    return None


def labelled_row(x: Any, binder: Binder) -> Named | None:
    """Of a named tuple, a row from Spark or a database, or a pandas Series indexed by names."""
    if hasattr(x, "iloc"):
        return _series_row(x, binder)
    names = getattr(x, "_fields", None) or getattr(x, "__fields__", None)
    if names is None and callable(getattr(x, "keys", None)):
        names = x.keys()
    if not names or not hasattr(x, "__getitem__"):
        return None
    if not binder.has_names:
        warn_of_unused(tuple(names))
        return None
    return tuple(names), list(x)


def _series_row(x: Any, binder: Binder) -> Named | None:
    is_text = x.index.inferred_type in ("string", "mixed", "mixed-integer", "categorical")
    if binder.width == 1 and not (is_text and binder.has_names):
        return None
    header = tuple(map(str, x.index.tolist()))
    if not binder.has_names:
        if is_text:
            warn_of_unused(header)
        return None
    try:
        binder.bind(header)
    except ArgumentError:
        if binder.width > 1 and is_text:
            raise
        return None
    return header, x.tolist()


def holds_labels_or_masks(items: Sequence[Any]) -> bool:
    """Whether NumPy would drop something in making an array of a list."""
    if any(map(_has_labels_or_mask, set(map(type, items)))):
        return True
    for _ in range(_MOST_DIMENSIONS):
        if not items or type(items[0]) is not list:
            break
        items = items[0]
    return any(map(_has_labels_or_mask, map(type, islice(items, 1))))


@lru_cache(maxsize=64)
def _has_labels_or_mask(kind: type) -> bool:
    is_record = issubclass(kind, (np.void, tuple)) and kind is not tuple
    has_labels = any(hasattr(kind, name) for name in ("keys", "_fields", "columns", "to_native"))
    return is_record or has_labels or kind.__name__ == "MaskedArray"
