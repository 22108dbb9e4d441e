import ctypes
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import pytest
from targets import TABLE_KINDS

import tilecodec as tc

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")


def regular_table(n_cells):
    """As a loop leaves one: each cell was written once and read twice, by operations in turn."""
    desc, cells = tc.TableDesc((16,), (n_cells,), (1, 0, 2)), np.arange(n_cells)[:, None]
    words = tc.pack_op_ids(op=cells % 8, func=(cells // 8 + np.arange(4)) % 16, tag=1 << 22)
    words[:, 0] = tc.pack_meta(tc.AccessType.RD, tc.AccessType.NW, 2, 1, tag=1 << 22)
    return tc.Table(words, desc)


@pytest.fixture(scope="module", params=TABLE_KINDS)
def named_table(request):
    if request.param == "regular":
        return "1M regular cells", regular_table(10**6)
    return "1M random cells", inputs.random_table(10**6, np.random.default_rng(0))


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    source = Path(__file__).with_name("stream_renderer.cpp")
    built = tmp_path_factory.mktemp("baseline") / "renderer.so"
    subprocess.run(
        ["c++", "-std=c++20", "-O2", "-shared", "-fPIC", source, "-o", built], check=True
    )
    library = ctypes.CDLL(built)
    library.render.restype, library.write_file.restype = ctypes.c_void_p, ctypes.c_bool
    return library


def arguments_for(table):
    sizes = map(ctypes.c_size_t, (len(table), table.desc.cell_words))
    offsets = (ctypes.c_uint64 * 3)(*table.desc.list_offsets)
    return table.words.ctypes.data_as(ctypes.c_void_p), *sizes, offsets


def test_render(race, baseline, named_table):
    """Both build the whole text in memory."""
    name, table = named_table
    peers = {"ostringstream": partial(baseline.render, *arguments_for(table))}
    results = race(f"render {name}", table.render, peers)
    assert ctypes.string_at(results["ostringstream"]).decode() == results["tilecodec"]


def test_write_and_parse(race, baseline, named_table, tmp_path):
    """Both write to /dev/null through a small buffer."""
    name, table = named_table
    text = table.render().encode()
    write_file = partial(baseline.write_file, *arguments_for(table))
    peers = {
        "ofstream": partial(write_file, os.fsencode(os.devnull)),
        "parse": lambda: tc.Table.parse(text, table.desc),
    }
    with open(os.devnull, "wb", buffering=0) as sink:
        results = race(f"write {name}", lambda: table.write(sink), peers)
    assert results["tilecodec"] == len(text) and results["parse"].render().encode() == text
    assert results["ofstream"] and write_file(os.fsencode(tmp_path / "table.txt"))
    assert (tmp_path / "table.txt").read_bytes() == text
