"""Writing small ONNX files, and loading them in a process with a memory cap."""

import os
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

BIN = Path(os.environ["FFNN_BUILD_DIR"]) / "bin"
OK, MEMORY, IO, FORMAT, UNSUPPORTED, LIMIT = 0, 2, 3, 4, 5, 6
MIB = 1 << 20
GIGABYTE = 10**9
node = helper.make_node


@dataclass
class Outcome:
    status: int
    peak_bytes: int
    first_output: float
    message: str


def run_capped(command, cap=GIGABYTE):
    """Run as under `ulimit -v`."""
    return subprocess.run(
        [str(word) for word in command],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


def read_outcome(process):
    assert process.returncode == 0, process.stderr
    assert process.stderr == "", "the library never prints"
    status, kib, first, message = process.stdout.split(" ", 3)
    return Outcome(int(status), int(kib) * 1024, float(first), message)


def probe_command(path, layers="", rows=1, route=0, threads=1):
    return [BIN / "safety_probe", path, layers, rows, route, threads]


def probe(path, **options):
    return read_outcome(run_capped(probe_command(path, **options)))


def tensor(name, values, dtype=None):
    return numpy_helper.from_array(np.asarray(values, dtype), name)


def rows_of(name, width, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, ["rows", width])


def write_model(path, nodes, constants=(), width=4, inputs=None, outputs=("y",)):
    """The input is `x`, unless `inputs` says otherwise."""
    graph = helper.make_graph(
        nodes,
        "graph",
        inputs or [rows_of("x", width)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())
    return path


def chain(length, link, first="x", last="y"):
    """Nodes from `link(source, target, index)`, each reading the one before."""
    names = [first, *(f"{last}{i}" for i in range(1, length)), last]
    return [link(names[i], names[i + 1], i) for i in range(length)]


def external(name, shape, location, **fields):
    stored = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT)
    stored.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **fields}.items():
        stored.external_data.add(key=key, value=str(value))
    return stored
