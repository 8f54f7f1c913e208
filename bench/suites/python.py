"""The Python package beside its peers and beside C; and the cost of denormals."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import ffnn

from . import report
from .cache import Array
from .networks import GRID, Network, chain
from .peer_job import session_for
from .race import judge_worst
from .report import Options, duration
from .turns import Contestant, batches, take_turns

Pointer = ctypes.c_void_p


@contextmanager
def bare_run(path: Path, threads: int, inputs: Sequence[Array]) -> Iterator[Contestant]:
    """ffnn_run with its pointers ready: C's time, plus well under a microsecond."""
    library = ctypes.CDLL("libffnn.so")

    def check(status: int) -> None:
        if status:
            library.ffnn_last_error.restype = ctypes.c_char_p
            raise RuntimeError(library.ffnn_last_error().decode())

    model, session = Pointer(), Pointer()
    options = (ctypes.c_int32 * 3)(12, threads, 0)  # An ffnn_session_options.
    check(library.ffnn_model_load(bytes(path), None, ctypes.byref(model)))
    check(library.ffnn_session_create(model, options, ctypes.byref(session)))
    output = np.empty((len(inputs[0]), library.ffnn_model_output_width(model)), np.float32)
    rows, to = ctypes.c_size_t(len(output)), Pointer(output.ctypes.data)

    def call(source: Pointer) -> Array:
        check(library.ffnn_run(session, source, rows, to))
        return output

    try:
        yield call, [Pointer(x.ctypes.data) for x in inputs]
    finally:
        library.ffnn_session_free(session)
        library.ffnn_model_free(model)


def in_sklearn(network: Network) -> Any:
    from sklearn.neural_network import MLPClassifier

    estimator = MLPClassifier(network.widths[1:-1], network.activation.lower())
    estimator.partial_fit(
        np.zeros((10, network.widths[0]), np.float32), range(10), classes=range(10)
    )
    estimator.coefs_, estimator.intercepts_ = map(list, zip(*network.layers(), strict=True))
    return estimator.predict_proba


def torch_module(network: Network) -> Any:
    import torch

    torch.set_num_threads(1)
    modules = []
    for weights, bias in network.layers():
        linear = torch.nn.Linear(*weights.shape)
        linear.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
        modules += [
            linear,
            torch.nn.Tanh() if network.activation == "Tanh" else torch.nn.ReLU(True),
        ]
    return torch.nn.Sequential(*modules[:-1], torch.nn.Softmax(-1)).eval().requires_grad_(False)


def in_torch(network: Network) -> Any:
    import torch

    module = torch_module(network)
    return lambda x: module(torch.from_numpy(x)).numpy()


def python(options: Options) -> None:
    from threadpoolctl import threadpool_limits

    body, one_row, overheads = [], {}, {}
    for name in filter(options.wants, ("tiny", "tabular", "ranker")):
        network = GRID[name]
        run = session_for(str(network.model())).run
        calls = {
            "ffnn": ffnn.load(network.model(), threads=1),
            "onnxruntime": lambda x, run=run: run(None, {"input": x}),
            "scikit-learn": in_sklearn(network),
            "PyTorch": in_torch(network),
        }
        for rows in options.row_counts(1, 4096):
            inputs = batches(np.load(network.inputs()), rows)
            with threadpool_limits(1), bare_run(network.model(), 1, inputs) as bare:
                lanes = {key: (call, inputs) for key, call in calls.items()}
                cell = take_turns({**lanes, "ffnn-c": bare}, 1.5 * options.scale)
            gain, over_c = cell.speedup("ffnn", "onnxruntime"), cell.speedup("ffnn", "ffnn-c")
            if rows == 1 and name != "ranker":
                one_row[name] = gain
            if rows == 4096:
                overheads[name] = over_c
            times = [duration(cell.time(key)) for key in calls]
            extra = f"{1 / over_c - 1:+.1%}" if rows >= 1000 else ""
            body.append([name, rows, *times, report.ratio(gain), extra])
    report.heading("From Python, one thread")
    peers = ["ONNX Runtime", "scikit-learn", "PyTorch"]
    report.table(["Network", "Rows", "ffnn", *peers, "ONNX Runtime ÷ ffnn", "Time over C"], body)
    judge_worst("One row of tiny and of tabular against ONNX Runtime", one_row, 2.5)
    judge_worst("C's time ÷ Python's at 4096 rows", overheads)


def denormals(options: Options) -> None:
    """A quarter of the inputs or weights become denormal, or else small but normal."""

    def shrink(values: Array, to: float) -> Array:
        chosen = np.random.default_rng(0).random(values.shape) < 0.25
        return np.where(chosen, np.float32(to), values)

    def contestant(network: Network, route: Any, what: str, size: float, rows: int) -> Contestant:
        layers, pool = network.layers(), np.load(network.inputs())
        if what == "weights":
            layers = [(shrink(weights, size), bias) for weights, bias in layers]
        else:
            pool = shrink(pool, size)
        model = chain(layers, network.activation, "Softmax")
        return ffnn.load(model.SerializeToString(), threads=1, route=route), batches(pool, rows)

    cases = [(what, rows) for what in ("inputs", "weights") for rows in options.row_counts(1, 256)]
    body, worst = [], 0.0
    for name in filter(options.wants, ("tabular", "dense")):
        for route in ("automatic", "blas"):
            body.append([name, route])
            for what, rows in cases:
                sizes = {"normal": 1e-10, "denormal": 1e-40}
                lanes = {k: contestant(GRID[name], route, what, v, rows) for k, v in sizes.items()}
                extra = take_turns(lanes, 0.2 * options.scale).speedup("normal", "denormal") - 1
                body[-1].append(f"{extra:+.1%}")
                worst = max(worst, extra)
    report.heading("Extra time when a quarter of the inputs or weights are denormal")
    columns = [f"{what.capitalize()}, {report.rows(rows)}" for what, rows in cases]
    report.table(["Network", "Route", *columns], body)
    report.judge("Denormals cost under 10%", f"at most {worst:.1%}", worst < 0.1)
