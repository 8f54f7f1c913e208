"""PyTorch modules, through torch.onnx."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._compare import TOLERANCE, compare, require
from ._errors import ArgumentError, UnsupportedError
from ._library import Array
from ._model import Model, load
from ._numbers import as_numbers
from ._runner import Route
from ._tables import as_native, reader_for

# A tensor for each of a module's arguments.
Batch = Sequence[Any]

# The fewest rows on which a module is tried for rows that depend on each other.
_PROBE_ROWS = 16


def from_torch(
    module: Any,
    example: Any,
    *,
    feature_names: Iterable[object] | None = None,
    classes: Iterable[Any] | None = None,
    threads: int | None = None,
    route: Route = "automatic",
    max_tile_rows: int | None = None,
) -> Model:
    """Convert a module as it runs in eval mode, and check the result against it on `example`.

    `example` is a batch: a tensor or array, a tuple of them for several arguments, or a data
    frame, whose column names the model keeps. `classes` labels the first output.
    """
    require("torch", "torch", "onnx", "onnxscript")
    import torch

    _check_is_module(module)
    example = as_native(example)
    kind: type = type(example)
    reader = reader_for(kind)
    if reader is not None:
        feature_names = reader.header(example) if feature_names is None else feature_names
        named = zip(reader.header(example), reader.columns(example), strict=True)
        columns = [as_numbers(column, f"column {name!r}") for name, column in named]
        example = np.column_stack(columns)
        if example.dtype.kind != "i" or not _takes_integers(module, example):
            example = example.astype(np.float64)
    parts = example if isinstance(example, tuple) else (example,)
    arguments = [_as_tensor(part, module) for part in parts]

    with _in_eval_mode(module):
        try:
            scores = _scores(module, arguments)
        except Exception as error:
            raise ArgumentError(f"the module fails on the example: {error}") from error
        count = sum(argument.numel() for argument in arguments)
        if not count or not scores:
            raise ArgumentError(
                "the example must have a row, and the module a floating-point output"
            )
        model = load(
            _export(module, arguments), threads=threads, route=route, max_tile_rows=max_tile_rows
        )
        rows = count // model.input_width
        if not rows or any(tensor.numel() % rows for tensor in (*arguments, *scores)):
            raise UnsupportedError("the module does not take and give one row for each sample")
        # A half-precision original rounds at every step, and ffnn does not.
        tolerance = max(TOLERANCE, *(32 * torch.finfo(score.dtype).eps for score in scores))
        inputs = [argument.reshape(rows, -1) for argument in arguments]
        actual = model(inputs if len(inputs) > 1 else inputs[0])
        compare(actual, _side_by_side(scores, rows), tolerance)
        if all(argument.ndim and len(argument) == rows for argument in arguments):
            _check_rows_are_independent(module, arguments, tolerance)

    if feature_names is not None:
        model = model.with_columns(feature_names)
    return model if classes is None else model.with_classes(classes)


def _check_is_module(module: Any) -> None:
    import torch

    if isinstance(module, Mapping):
        raise ArgumentError(
            "this is a state dict, which holds the weights but not the layers: load it into its "
            "module with load_state_dict(), and pass the module"
        )
    if not isinstance(module, torch.nn.Module):
        raise ArgumentError(f"expected a torch.nn.Module, not a {type(module).__name__}")
    if isinstance(module, torch.jit.ScriptModule):
        raise UnsupportedError("PyTorch cannot export TorchScript: pass the original module")


def _takes_integers(module: Any, matrix: Array) -> bool:
    """A table of whole numbers may hold ids, or measurements: a module that takes floats wins."""
    with _in_eval_mode(module):
        try:
            _scores(module, [_as_tensor(matrix.astype(np.float64), module)])
        except Exception:
            return True
    return False


@contextmanager
def _in_eval_mode(module: Any) -> Iterator[None]:
    modes = [(child, child.training) for child in module.modules()]
    try:
        module.eval()
    except NotImplementedError as error:
        raise UnsupportedError(f"the module has no eval mode: {error}") from error
    try:
        yield
    finally:
        for child, training in modes:
            child.training = training


def _export(module: Any, arguments: Batch) -> bytes:
    import torch

    from ._torch_rounding import made_exact

    def export(source: Any) -> Any:
        copies = tuple(argument.clone() for argument in arguments)
        # The exporter's optimiser takes `+ 1e-8` and `* 1.00001` for doing nothing, and drops them.
        return torch.onnx.export(source, copies, dynamo=True, optimize=False, verbose=False)

    try:
        program = export(module)
        exact = made_exact(program.exported_program)
        if exact is not None:
            program = export(exact)
        return bytes(program.model_proto.SerializeToString())
    except Exception as error:
        # PyTorch's own message opens with a page of advice on filing a report.
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise UnsupportedError(f"PyTorch cannot export the module: {cause}") from error


def _scores(module: Any, arguments: Batch) -> list[Any]:
    """The module's floating-point outputs."""
    import torch

    with torch.no_grad():
        # On copies, since a module may work in place.
        result = module(*(argument.clone() for argument in arguments))
    return [tensor for tensor in _tensors(result) if tensor.is_floating_point()]


def _check_rows_are_independent(module: Any, example: Batch, tolerance: float) -> None:
    """The export fixes the batch size, and with it anything that a module computes across rows.

    So the module must give a row the same scores in a batch of the example's size, in a larger
    one, and alone.
    """
    import torch

    rows = len(example[0])
    for pieces in _probes(example):
        try:
            apart = np.vstack([_side_by_side(_scores(module, piece), rows) for piece in pieces])
        except Exception:
            continue  # Made-up rows need not be valid ones.
        joined = [torch.cat(tensors) for tensors in zip(*pieces, strict=True)]
        for size in (len(apart), 1):
            try:
                scores = _scores(module, [tensor[:size] for tensor in joined])
            except Exception:
                continue  # A module that takes one batch size has no other answer.
            if np.isfinite(apart[:size]).any() and not _agree(scores, apart[:size], tolerance):
                raise UnsupportedError(
                    f"the module mixes rows: it scores a row differently in a batch of {size} "
                    f"than in one of {rows}, and in ffnn no row depends on another"
                )


def _probes(example: Batch) -> Iterator[list[Batch]]:
    """Lists of batches like the example: copies, then rows nearer zero, then rows with noise."""
    import torch

    generator = torch.Generator().manual_seed(0)

    def varied(tensor: Any, shrink: float, noise: float) -> Any:
        first, second = torch.rand((2, *tensor.shape), generator=generator).to(tensor.device)
        values = tensor * (1 - shrink * first) + noise * second
        return (values if tensor.is_floating_point() else values.floor()).to(tensor.dtype)

    count = max(1, _PROBE_ROWS // len(example[0]))
    yield [example] * (count + 1)
    for shrink, noise in ((1, 0), (0, 2)):
        yield [example, *([varied(t, shrink, noise) for t in example] for _ in range(count))]


def _agree(scores: list[Any], expected: Array, tolerance: float) -> bool:
    if not scores or any(score.numel() % len(expected) for score in scores):
        return False
    try:
        compare(_side_by_side(scores, len(expected)), expected, tolerance)
    except UnsupportedError:
        return False
    return True


def _as_tensor(values: Any, module: Any) -> Any:
    import torch

    if isinstance(values, torch.Tensor):
        return values.detach()
    numbers = as_numbers(values, "the example")
    tensor = torch.tensor(np.ascontiguousarray(numbers, numbers.dtype.newbyteorder("=")))
    like = next((p for p in module.parameters() if p.is_floating_point()), torch.empty(0))
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)


def _tensors(result: Any) -> Iterator[Any]:
    if isinstance(result, (tuple, list, Mapping)):
        for item in result.values() if isinstance(result, Mapping) else result:
            yield from _tensors(item)
    elif hasattr(result, "is_floating_point"):
        yield result


def _side_by_side(tensors: Iterable[Any], rows: int) -> Array:
    return np.hstack([tensor.cpu().double().numpy().reshape(rows, -1) for tensor in tensors])
