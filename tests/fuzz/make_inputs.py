"""Writes the models that the command's fuzzers score with, and seeds that reach their columns."""

import gzip
import io
from pathlib import Path

import numpy as np
import onnx
import pyarrow as pa

HERE = Path(__file__).parent
MODELS = {
    "kinds": """(string[N, 1] a, float[N, 1] b, int64[N, 1] c) => (float[N, 6] y) {
        hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["é", "1", "NA", "x, y"], zeros = 1>(a)
        flat = Flatten(hot)
        seven = Constant<value_int = 7>()
        rest = Mod(c, seven)
        real = Cast<to = 1>(rest)
        y = Concat<axis = 1>(flat, b, real)
    }""",
    "integers": """(int64[N, 2] x) => (float[N, 2] y) {
        seven = Constant<value_int = 7>()
        rest = Mod(x, seven)
        y = Cast<to = 1>(rest)
    }""",
}
TABLE = 'id,a,b,c\n1,é,2.5,9223372036854775807\n2,"x, y",1,-1.20e18\n3,"q""",4,\n'.encode()


def npy(kind):
    np.save(file := io.BytesIO(), np.array([[1, -1], [2**62, 3]]).astype(kind))
    return file.getvalue()


SEEDS = {
    "csv/kinds.csv": TABLE,
    "csv/members.gz": gzip.compress(TABLE, mtime=0) * 2,
    "csv/frames.zst": pa.compress(TABLE, "zstd", asbytes=True) * 2,
    "npy/int64.npy": npy(">i8"),
    "npy/uint64.npy.gz": gzip.compress(npy("u8"), mtime=0),
}

for name, graph in MODELS.items():
    start = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2]> '
    onnx.save(onnx.parser.parse_model(f"{start}{name} {graph}"), HERE / f"{name}.onnx")
for name, data in SEEDS.items():
    (HERE / "seeds" / name).parent.mkdir(parents=True, exist_ok=True)
    (HERE / "seeds" / name).write_bytes(data)
