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
GROUPED = {
    "grouped-sets": """(float[N, 3, 2] x) => (float[N, 2] y)
        <float[2, 2] w = {1, 2, -3, 4}, float[2] b = {1, -1}, float[3, 2] s = {1, 2, 3, 4, 5, 6}> {
        z = MatMul(x, w)
        shifted = Add(z, b)
        scaled = Mul(shifted, s)
        normal = LayerNormalization(scaled, b, b)
        shares = Softmax<axis = 1>(normal)
        y = ReduceMean<axes = [1], keepdims = 0>(shares)
    }""",
    "grouped-members": """(float[N, 2] x) => (float[2, N, 2] y)
        <int64[2] twice = {2, 1}, int64[3] shape = {2, -1, 2},
         float[2, 2, 2] w = {1, 2, 3, 4, -5, 6, 7, 8}> {
        stacked = Tile(x, twice)
        members = Reshape(stacked, shape)
        z = MatMul(members, w)
        y = Tanh(z)
    }""",
    "grouped-products": """(float[N, 2, 3] x, int64[N, 2, 2] k) => (float[N, 2] y, int64[N, 2] m)
        <float[2, 2, 2] w = {1, 2, 3, 4, -5, 6, 7, 8}> {
        turned = Transpose<perm = [0, 2, 1]>(x)
        pairs = MatMul(x, turned)
        y = Einsum<equation = "nij,ijo,nkj->no">(pairs, w, pairs)
        m = Einsum<equation = "nii,nij->nj">(k, k)
    }""",
}
TABLE = 'id,a,b,c\n1,é,2.5,9223372036854775807\n2,"x, y",1,-1.20e18\n3,"q""",4,\n'.encode()

# Operators that no model in tests/cases/wider, which are seeds too, has.
ONNX_SEEDS = {
    "angles": """(float[N, 2] x) => (float[N, 2] y) {
        a = Tan(x) b = Asin(a) c = Acosh(b) d = Sinh(c) y = Atanh(d)
    }""",
    "qlinear": """(float[N, 2] x) => (uint8[N, 4] y)
    <float s = {0.1}, uint8 z = {9}, uint8[2, 2] w = {1, 200, 3, 4}, bool m = {1}> {
        q = QuantizeLinear(x, s, z)
        p = QLinearMatMul(q, s, z, w, s, z, s, z)
        a = com.microsoft.QLinearAdd(p, s, z, q, s, z, s, z)
        b = com.microsoft.QLinearSigmoid(a, s, z, s, z)
        c = com.microsoft.QLinearWhere(m, a, s, z, b, s, z, s, z)
        y = com.microsoft.QLinearConcat<axis = 1>(s, z, a, s, z, c, s, z)
    }""",
    "blocks": """(float[N, 3] x) => (float[N, 2] y)
    <uint8[3, 2] q = {1, 2, 3, 4, 5, 6}, float[2, 2] s = {1, 2, 3, 4}, float one = {1},
     uint8[2, 1] packed = {18, 52}, float[2] t = {1, 2}, int8[2, 2] v = {1, -2, 3, 4}> {
        w = DequantizeLinear<axis = 0, block_size = 2>(q, s)
        a = MatMul(x, w)
        b = com.microsoft.MatMulNBits<K = 2, N = 2, bits = 4, block_size = 2>(a, packed, t)
        y = com.microsoft.DynamicQuantizeMatMul(b, v, one)
    }""",
    "fused": """(float[N, 2, 2] x) => (float[N, 2, 2] y) <float[2] b = {1, 2}> {
        p = com.microsoft.FusedMatMul<alpha = 0.5, transA = 1, transBatchB = 0>(x, x)
        g = com.microsoft.BiasGelu(p, b)
        y = com.microsoft.SkipLayerNormalization(g, x, b, b, b)
    }""",
    "sequences": """(float[N, 2, 2] x) => (float[N, 2] y) <int64[1, 2] at = {1, 0}> {
        t = Transpose<perm = [1, 2, 0]>(x)
        g = GatherND(t, at)
        c = Transpose(g)
        s = SequenceConstruct(c, c)
        longer = SequenceInsert(s, c)
        shorter = SequenceErase(longer)
        m = SequenceMap<body = each (float[N, 1] a) => (float[N, 1] b) { b = Relu(a) }>(shorter)
        y = ConcatFromSequence<axis = 1>(m)
    }""",
    "masks": """(float[N, 2, 2] x) => (float[N, 3] y) <int64[2] shape = {-1, 3}> {
        size = Shape(x)
        ones = ConstantOfShape<value = float[1] {1}>(size)
        lower = Trilu<upper = 0>(ones)
        found = NonZero(lower)
        at = Transpose(found)
        kept = GatherND(x, at)
        y = Reshape(kept, shape)
    }""",
    "counted": """(float[N, 3] x) => (float[N] y)
    <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
        shape = Shape(x)
        count = Gather(shape, zero)
        numbers = Range(zero, count, one)
        column = Unsqueeze(numbers, last)
        best = ArgMax<axis = 1>(x)
        at = Concat<axis = 1>(column, best)
        y = GatherND(x, at)
    }""",
    "branches": """(float[1, 2] x) => (float[1, 2] y) <float zero = {0}> {
        total = ReduceSum(x)
        is_positive = Greater(total, zero)
        y = If(is_positive) <then_branch = yes () => (float[1, 2] a) { a = Relu(x) },
                             else_branch = no () => (float[1, 2] b) { b = Neg(x) }>
    }""",
    "rows": """(float[N, 2] x) => (float[N] y) <int64 zero = {0}> {
        shape = Shape(x)
        count = Gather(shape, zero)
        y = Loop<body = each (int64 i, bool going) => (bool goes, float mean) {
            goes = Identity(going)
            row = Gather(x, i)
            mean = ReduceMean<keepdims = 0>(row)
        }>(count, "")
    }""",
}


def parse(name, graph, *opsets):
    listed = ", ".join(['"": 17', *opsets])
    return onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{listed}]> {name} {graph}")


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
    onnx.save(parse(name, graph, '"ai.onnx.ml": 2'), HERE / f"{name}.onnx")
for name, graph in ONNX_SEEDS.items():
    SEEDS[f"onnx/{name}.onnx"] = parse(name, graph, '"com.microsoft": 1').SerializeToString()
for name, graph in GROUPED.items():
    SEEDS[f"onnx/{name}.onnx"] = parse("seed", graph, '"ai.onnx.ml": 2').SerializeToString()
for name, data in SEEDS.items():
    (HERE / "seeds" / name).parent.mkdir(parents=True, exist_ok=True)
    (HERE / "seeds" / name).write_bytes(data)
