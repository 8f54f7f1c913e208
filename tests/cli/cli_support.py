"""Run the built command, and make small networks whose answers NumPy knows."""

import csv
import io
import itertools
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT / "tests" / "models"
FFNN = Path(os.environ.get("FFNN_BUILD_DIR", ROOT / "build" / "release")).resolve() / "bin" / "ffnn"
# If the build has a sanitizer, its shared library, without which Python cannot load the build.
SANITIZER = os.environ.get("FFNN_SANITIZER")
# Python itself leaks at exit, and the symbolizer can hang if it inherits the preload.
PRELOAD = ("env", f"LD_PRELOAD={SANITIZER}", "LSAN_OPTIONS=detect_leaks=0:symbolize=0")
PYTHON = (*PRELOAD, sys.executable) if SANITIZER else (sys.executable,)
# The command as pip installs it, on the package that ./dev stages.
LAUNCHER = (*PYTHON, FFNN.parents[1] / "python" / "launcher.py")
OK, BAD_DATA, USAGE, BAD_MODEL, IO_ERROR = range(5)


@dataclass
class Result:
    out: bytes
    err: str

    @property
    def text(self):
        return self.out.decode(errors="surrogateescape")

    @property
    def rows(self):
        return parse_csv(self.text)

    def column(self, name):
        header, *rows = self.rows
        return [row[header.index(name)] for row in rows]

    def numbers(self, first=0):
        return np.array([row[first:] for row in self.rows[1:]], dtype=np.float64)

    @property
    def array(self):
        return np.load(io.BytesIO(self.out))


def parse_csv(text):
    csv.field_size_limit(1 << 30)
    return list(csv.reader(io.StringIO(text, newline="")))


def command(*arguments, program=(FFNN,)):
    return list(map(str, [*program, *arguments]))


def ffnn(*arguments, stdin=b"", code=OK, program=(FFNN,), **options):
    if isinstance(stdin, str):
        stdin = stdin.encode()
    line = command(*arguments, program=program)
    done = subprocess.run(
        line, input=stdin, capture_output=True, timeout=300, check=False, **options
    )
    result = Result(done.stdout, done.stderr.decode())
    assert done.returncode == code, result.err
    return result


def pip_ffnn(*arguments, **options):
    return ffnn(*arguments, program=LAUNCHER, **options)


def peak_megabytes(*arguments, program=(FFNN,)):
    if SANITIZER:
        pytest.skip("a sanitizer's own memory would count")
    # A child starts with its parent's peak, so the parent must be small.
    script = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = ("-o", os.devnull) if arguments[0] == "score" else ()
    job = command(*arguments, "--threads", 2, *output, program=program)
    return int(subprocess.check_output([sys.executable, "-c", script, *job])) / 1024


def save_graph(path, nodes, width, outputs, constants):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, width])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None]) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def identity(path, width):
    """A model that shows exactly what was read, as float32."""
    return save_graph(path, [helper.make_node("Identity", ["x"], ["y"])], width, ["y"], {})


class Network:
    """Dense layers with ReLU between them, and softmax at the end of a classifier."""

    def __init__(self, path, *widths, classifier=True, output="p"):
        random = np.random.default_rng(0)
        self.classifier = classifier
        self.layers = [
            (np.float32(random.normal(size=(n, m)) / n**0.5), np.float32(random.normal(size=m) / 4))
            for n, m in itertools.pairwise(widths)
        ]
        nodes, constants, value = [], {}, "x"
        for i, (weights, bias) in enumerate(self.layers):
            constants |= {f"w{i}": weights, f"b{i}": bias}
            last = i == len(self.layers) - 1
            activation = "Relu" if not last else "Softmax" if classifier else "Identity"
            nodes.append(helper.make_node("Gemm", [value, f"w{i}", f"b{i}"], [f"sum{i}"]))
            value = output if last else f"hidden{i}"
            nodes.append(helper.make_node(activation, [f"sum{i}"], [value]))
        self.path = save_graph(path, nodes, widths[0], [output], constants)

    def values(self, x):
        values, a = {}, np.asarray(x, dtype=np.float64)
        for i, (weights, bias) in enumerate(self.layers, 1):
            a = z = a @ weights + bias
            if i < len(self.layers):
                a = np.maximum(z, 0)
            elif self.classifier:
                a = np.exp(z - z.max(axis=-1, keepdims=True))
                a /= a.sum(axis=-1, keepdims=True)
            values |= {f"z{i}": z, f"a{i}": a}
        return values

    def __call__(self, x):
        return self.values(x)[f"a{len(self.layers)}"]


def assert_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=2e-6)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def numbered_table(x):
    """id,a,b,c with ids that have leading zeros."""
    rows = (f"{i:08},{a!r},{b!r},{c!r}\n" for i, (a, b, c) in enumerate(x.tolist()))
    return "id,a,b,c\n" + "".join(rows)


def random_rows(count, width=3):
    return np.random.default_rng(1).normal(size=(count, width)).round(5)
