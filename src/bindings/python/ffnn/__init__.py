"""Fast CPU inference for trained feed-forward networks. Start with `load`."""

from ._bench import Bench, Trial
from ._builder import Builder, from_weights
from ._errors import ArgumentError, Error, FileError, FormatError, UnsupportedError
from ._library import Port, version
from ._model import Model, load
from ._schema import Column
from ._sklearn import from_sklearn
from ._torch import from_torch

__version__ = version()

__all__ = [
    "ArgumentError",
    "Bench",
    "Builder",
    "Column",
    "Error",
    "FileError",
    "FormatError",
    "Model",
    "Port",
    "Trial",
    "UnsupportedError",
    "from_sklearn",
    "from_torch",
    "from_weights",
    "load",
]
