"""Describes the extension module to cffi. The headers in api/ are its declarations."""

import re
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")
# cffi follows no includes, so each header comes after those that it uses.
HEADERS = [
    CSRC / "api" / f"{name}.h"
    for name in (
        "core",
        "words",
        "table",
        "rows",
        "trace",
        "formats",
        "tiles",
        "analysis",
        "memory",
    )
]
BINDING = [Path("tilecodec/_native", name) for name in ("read_loop.h", "exact_arrays.h")]

builder = FFI()
for header in HEADERS:
    builder.cdef(re.sub(r"(?m)^#.*", "", header.read_text(encoding="utf-8")))
builder.cdef(
    "int64_t tc_feed_file(tc_scanner *, int, int64_t, int64_t, char *, size_t, tc_chunk *, bool *);"
    "bool tc_convert_exact(const tc_word_layout *, uintptr_t, bool, size_t);"
)
builder.set_source(
    "tilecodec._core",
    "".join(f'#include "api/{header.name}"\n' for header in HEADERS)
    + "".join(file.read_text("utf-8") for file in BINDING),
    sources=sorted(map(str, CSRC.rglob("*.c"))),
    depends=sorted(map(str, [*CSRC.rglob("*.h"), *BINDING])),
    include_dirs=[str(CSRC)],
    extra_compile_args=["-std=c11", "-O3", "-Wall", "-Wextra", "-fvisibility=hidden"],
)
