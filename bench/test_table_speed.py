import ctypes
import shutil
import subprocess
from pathlib import Path

import inputs
import numpy as np
import pytest

import tilecodec as tc


def regular_table(n_cells):
    """As a loop leaves one: each cell was written once and read twice, by operations in turn."""
    desc, cells = tc.TableDesc((16,), (n_cells,), (1, 0, 2)), np.arange(n_cells)[:, None]
    words = tc.pack_op_ids(cells % 8, (cells // 8 + np.arange(4)) % 16, tag=1 << 22)
    words[:, 0] = tc.pack_meta(tc.AccessType.RD, tc.AccessType.NW, 2, 1, tag=1 << 22)
    return tc.Table(words, desc)


def ostringstream_renderer(table, folder):
    source, built = Path(__file__).with_name("ostringstream_renderer.cpp"), folder / "renderer.so"
    subprocess.run(["c++", "-O2", "-shared", "-fPIC", source, "-o", built], check=True)
    render, address, size = ctypes.CDLL(built).render, ctypes.c_void_p, ctypes.c_size_t
    render.argtypes, render.restype = [address, size, size, address], address
    offsets = np.array(table.desc.list_offsets, np.uint64)
    return lambda: render(
        table.words.ctypes.data, len(table), table.desc.cell_words, offsets.ctypes.data
    )


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pytest.mark.parametrize("kind", ["regular", "random"])
def test_render_and_parse(race, tmp_path, kind):
    table = (
        regular_table(10**6)
        if kind == "regular"
        else inputs.random_table(10**6, np.random.default_rng(0))
    )
    text = table.render().encode()
    peers = {
        "ostringstream": ostringstream_renderer(table, tmp_path),
        "parse": lambda: tc.Table.parse(text, table.desc),
    }
    with open("/dev/null", "wb", buffering=0) as sink:
        results = race(f"render 1M {kind} cells", lambda: table.write(sink), peers)
    assert results["tilecodec"] == len(text)
    assert ctypes.string_at(results["ostringstream"]) == text == results["parse"].render().encode()
