import sys
from functools import partial

import data_sets
import pytest
from processes import count_lines, peak_megabytes

import tilecodec as tc

TEXT = data_sets.side_file("9.2-rows", "program.tifwkbintxt")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    path = tmp_path_factory.mktemp("image") / "program.tifwkbin"
    path.write_bytes(data_sets.read(data_sets.side_file("9.2-rows", "program.tifwkbin.xz")))
    yield path
    path.unlink()


def test_open_and_render(race, measured, image):
    results = race(
        "100 MB image",
        lambda: tc.read_program(image).render(),
        {"wc -l": lambda: count_lines(image)},
    )
    assert results == {"tilecodec": TEXT.read_text(), "wc -l": image.read_bytes().count(b"\n")}
    start = sys.executable, "-c"
    idle, _ = peak_megabytes(*start, "import numpy")
    peak, output = peak_megabytes(
        *start, f"import tilecodec; print(tilecodec.read_program({str(image)!r}).render())"
    )
    assert output == TEXT.read_bytes() + b"\n"
    measured["image memory: tilecodec"] = peak - idle


def program_of_size(size):
    program = tc.read_program(TEXT)
    functions, before = program.functions, len(program.render())
    program.functions = functions * 2
    program.functions = functions * (size // (len(program.render()) - before))
    return program


def test_render_long_text(race):
    full, tenth = program_of_size(50_000_000), program_of_size(5_000_000)
    results = race("render a 50 MB program", full.render, {"a tenth": tenth.render}, 3)
    assert tc.read_program(results["a tenth"].encode()) == tenth
    assert results["tilecodec"].count("DevFunction") == len(full.functions)


def test_parse_long_text(race):
    full, tenth = program_of_size(50_000_000), program_of_size(5_000_000)
    parse_full, parse_tenth = (
        partial(tc.read_program, program.render().encode()) for program in (full, tenth)
    )
    assert race("parse a 50 MB program", parse_full, {"a tenth": parse_tenth}, 2) == {
        "tilecodec": full,
        "a tenth": tenth,
    }
