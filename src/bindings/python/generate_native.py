"""Write the C source of ffnn._native: generate_native.py include/ffnn.h OUTPUT.c"""

import re
import sys
from pathlib import Path

import cffi


def declarations(header: str) -> str:
    """The header without what needs a preprocessor, which cffi lacks."""
    header = re.sub(r"#ifdef __cplusplus.*?#endif", "", header, flags=re.DOTALL)
    header = re.sub(r"^#.*", "", header, flags=re.MULTILINE)
    return header.replace("FFNN_API", "") + "#define FFNN_THREADS_ALL ...\n"


if __name__ == "__main__":
    ffi = cffi.FFI()
    ffi.cdef(declarations(Path(sys.argv[1]).read_text(encoding="utf-8")))
    stream = Path(__file__).with_name("arrow_stream.h").read_text(encoding="utf-8")
    ffi.cdef(re.sub(r"\n\{.*?\n\}", ";", stream, flags=re.DOTALL))  # Without function bodies.
    source = '#include <ffnn.h>\n#include "arrow_stream.h"'
    ffi.set_source("ffnn._native", source, compiler_verbose=False)
    ffi.emit_c_code(sys.argv[2])
