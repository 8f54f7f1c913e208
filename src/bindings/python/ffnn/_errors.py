"""The exceptions that ffnn raises. Each is also the built-in exception that fits."""

import sys
import warnings


class Error(Exception):
    """The base of ffnn's exceptions."""


class ArgumentError(Error, ValueError):
    """A wrong width, a missing column, a value that is not a number, an unknown name..."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class FormatError(Error, ValueError):
    """The file is damaged, or is not a model."""


class UnsupportedError(Error, ValueError):
    """A valid model that ffnn cannot run, or one past a documented limit."""


def warn(message: str) -> None:
    """Issue a UserWarning that points at the caller of the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
