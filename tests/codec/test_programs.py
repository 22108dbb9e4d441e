import copy
import dataclasses
import gc
import gzip
import pickle
import re
import shutil
import struct
import subprocess
import zlib

import data_sets
import pytest
from helpers import damaged, unless_refused
from hypothesis import example, given, strategies as st

import tilecodec as tc
from tilecodec.programs._image_layouts import LAYOUTS

TEXTS = sorted(data_sets.CAPTURES.rglob("program.tifwkbintxt"))
IMAGES = sorted(data_sets.CAPTURES.rglob("program.tifwkbin.xz"))
TEXT = data_sets.side_file("9.2-rows", "program.tifwkbintxt").read_text()
BUNDLE = data_sets.CAPTURES / "9.2-bundle" / "rows.pyptokb.xz"


def label(path):
    return path.relative_to(data_sets.CAPTURES).parts[0]


def small_image(name):
    """A real image without most of its 100 MB of zeros."""
    data = data_sets.read(data_sets.side_file(name, "program.tifwkbin.xz"))
    layout = next(layout for layout in LAYOUTS if layout.release == name[:3])
    count, start = struct.unpack_from("<QQ", data, layout.vectors_at + layout.chain["L2 flags"][0])
    image, end = bytearray(data[: start + count + 4096]), layout.header_size
    struct.pack_into("<QQ", image, end - 40, 0, len(image))
    struct.pack_into("<Q", image, end - 8, len(image) - end)
    return bytes(image)


SMALL = {name: small_image(name) for name in ("0.2-wide", "9.1-refill", "9.2-rows")}


def bundle_of(*values):
    offsets = [
        4096 * (1 + sum(-(-len(value) // 4096) for value in values[:index]))
        for index in range(len(values) + 1)
    ]
    header = struct.pack(
        "<8sIIIIQ28x", b"PYPTOKB", 1, 0, len(values), 64 + 32 * len(values), offsets[-1]
    )
    entries = b"".join(
        struct.pack("<IIQQII", kind + 1, 0, offsets[kind], len(value), zlib.crc32(value), 0)
        for kind, value in enumerate(values)
    )
    parts = header + struct.pack("<I", zlib.crc32(header)) + entries, *values
    return b"".join(part + bytes(-len(part) % 4096) for part in parts)


SMALL_BUNDLE = bundle_of(b"kernel", b"library", SMALL["9.2-rows"])


@pytest.mark.parametrize("path", TEXTS, ids=label)
def test_text_round_trips(path):
    program = tc.read_program(path)
    assert program.dialect == label(path)[:3] and program.render() == path.read_text()


@pytest.mark.parametrize("path", IMAGES, ids=label)
def test_an_image_gives_its_text_and_the_same_model(path):
    image, text = tc.read_program(path), path.with_name("program.tifwkbintxt")
    assert image.render() == text.read_text() and tc.diff(image, text).equal
    assert [image.leaves_of(function) for function in image.functions] == [
        tc.read_program(text).leaves_of(function) for function in tc.read_program(text).functions
    ]
    for update in filter(lambda update: update.table_words, image.slot_updates):
        words = update.table.ids if image.dialect == "0.2" else update.table.words
        assert words.tolist() == [0xFFFFFFFF] * update.table_words


def without_run_time_values(text):
    return re.sub(r"MemBudget:\d+|(?<=#offsetAttr:)<.*", "", text)


@pytest.mark.parametrize("name", data_sets.runs("*-device"))
def test_programs_in_device_logs(name):
    trace = tc.read_trace(data_sets.run_of(name))
    truths = sorted((data_sets.CAPTURES / name).rglob("program.tifwkbintxt"))
    assert len(trace.programs) == len(truths)
    for launch, truth in enumerate(truths):
        program = trace.program(launch)
        assert without_run_time_values(program.render()) == without_run_time_values(
            truth.read_text()
        )
        assert {row.what for row in tc.diff(program, truth).summary} <= {
            "tensor_mem_budget",
            "metadata_mem_budget",
        }
        assert (
            program.render(dump_addr=True).replace("\n", " ").encode()
            == trace.program_texts[0, launch]
        )


def test_a_log_opens_as_a_program():
    [log] = data_sets.log_files("9.2-twice-device")
    assert tc.read_program(log, launch=1) == tc.read_trace(log).programs[0, 1]
    with pytest.raises(tc.Error, match=r"which launch.*\[0, 1\]"):
        tc.read_program(log)


def test_the_true_values_behind_wrong_ones(cli, tmp_path):
    program = tc.read_program(TEXT.encode())
    program.symbols = [tc.Symbol("8letters"), tc.Symbol("sixteen__letters"), tc.Symbol("next")]
    program.functions[0].mem, program.functions[0].mem_out = 2**31, 2**32 + 2**20
    program.write(tmp_path / "edited")
    text = (tmp_path / "edited").read_text()
    assert (
        "#symbol:0 = 8letterssixteen__lettersnext\n" in text
        and "#mem{18446744071562067968} #memOut{1048576}" in text
    )
    found = cli("program", tmp_path / "edited", "--json").json
    assert (
        found["symbols"] == ["8letters", "sixteen__letters", "next"]
        and found["functions"][0]["mem"] == 2**31
    )
    use = program.functions[0].incasts[0].uses[1]
    assert use.shape == [16, 32] != use.printed_shape


def test_indent_addresses_and_rare_lines():
    program = tc.read_program(SMALL["9.2-rows"], load_address=0x1000)
    program.output_slots, program.inplace_slots, program.scalar_symbols, program.expr_code = (
        [1],
        [None],
        [0],
        bytes(range(17)),
    )
    program.functions[0].outcasts[0].uses[0].is_read = True
    lines = program.render(indent=3, dump_addr=True).split("\n")
    for line in (
        "     #output:0 <- #slot:1",
        f"     #outputInplaceSlot:0 -> #slot:{2**64 - 1}",
        "     #symbol:0 -> #symbolTable:0",
        "       &0x000010: 0x10",
        "====",
        "  }",
        "}",
    ):
        assert line in lines
    address = tc.read_program(SMALL["9.2-rows"]).code_addresses["device_code"] + 0x1000
    assert f"     #DevControlCodeSize:8 #DevControlCodeAddr:&{address:#x}" in lines
    assert tc.read_program("\n".join(lines).encode()) == program


def test_the_mid_text():
    text = data_sets.side_file("9.1-refill", "program.tifwkbintxt").read_text()
    for pattern, new in (
        (r"  #runtimeOutcastPoolSize.*\n| \| outputTensorStitchSlot:true| \| #opType:producer", ""),
        ("#opIdx", "#producerIdx"),
        ("FullCoverAllOp", "FullCoverProducerAllOp"),
    ):
        text = re.sub(pattern, new, text)
    program = tc.read_program(text.encode())
    assert program.dialect == "mid" and program.render() == text


def test_a_program_built_in_python():
    desc = tc.TableDesc.from_grid((4,), (2,), (1, 0, 0))
    function = tc.Function(
        'a "name"',
        raw_tensors=[tc.RawTensor([None], tc.DataType.FP16)],
        operations=[tc.Operation([], [], [0, tc.Expr(3), 4])],
        outcasts=[tc.Outcast(tc.Operand(0, 0), [0], desc, [tc.Use(0, 1, 2, [tc.Expr(3)], [4])])],
    )
    program = tc.Program(
        functions=[function], slot_updates=[tc.SlotUpdate(desc=desc, table_words=4)]
    )
    assert "\n     = !0  #coa{[/*0*/0,/*1*/?3,/*2*/4]}" in program.render()
    assert tc.read_program(program.render().encode()) == program


@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: (text + "\n").encode("utf-16"),
        lambda text: re.sub(r"(?m)^ +| +$", "", text).encode(),
        lambda text: f"My kernel\n\n{text}\n\0\0\0".encode(),
        lambda text: re.sub("(?m)^", "\x1b[32m[rank0]: \x1b[0m", text).encode(),
        lambda text: "".join(
            f"a.txt:{number}:{line}" for number, line in enumerate(text.splitlines(True), 1)
        ).encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", " ").encode(),
    ],
)
def test_text_as_people_save_it(form):
    assert tc.read_program(form(TEXT)).render() == TEXT


def test_names_that_are_not_utf8(tmp_path):
    data = TEXT.encode().replace(b"rows_loop", b"\xff\x1b[2Jloop".replace(b"\x1b", b"\x07"))
    tc.read_program(data).write(tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == data


def test_an_unknown_line_anywhere_is_an_error_with_its_number():
    lines = TEXT.split("\n")
    for at in range(1, len(lines) + 1):
        with pytest.raises(tc.Error, match=f"<bytes>: line {at + 1}: .*#surprise"):
            tc.read_program("\n".join([*lines[:at], "  #surprise:1", *lines[at:]]).encode())


@pytest.mark.parametrize("row", ["&0x00010:", "&0x0000010:", "&0x000020:", "&0x000010: 0x1"])
def test_a_code_row_must_be_spelled_as_pypto_does(row):
    line = TEXT[: TEXT.index("&0x000010:")].count("\n") + 1
    with pytest.raises(tc.Error, match=f"line {line}: expected the row at 0x000010"):
        tc.read_program(TEXT.replace("&0x000010:", row).encode())


def test_an_error_in_a_code_row_survives_the_garbage_collector():
    def fail_in_a_cycle():
        try:
            tc.read_program(TEXT.replace("&0x000010", "&0x000011").encode())
        except tc.Error as error:
            cycle = [error]
            cycle.append(cycle)
            return str(error)

    gc.collect()
    message = fail_in_a_cycle()
    gc.collect()
    assert "expected the row at 0x000010" in message


def test_an_unknown_layout_lists_the_known_releases():
    other = bytearray(4096)
    struct.pack_into("<Q", other, 464 + 8, 2712)
    for data, message in (
        (bytes(other), "revision mid"),
        (bytes(4096), "not a program"),
        (SMALL["9.1-refill"][:-1], "offset 2720"),
    ):
        with pytest.raises(tc.Error, match=rf"{message}.* 0\.2, 9\.1, 9\.2"):
            tc.read_program(data)


def test_an_image_is_read_lazily_and_may_shrink(tmp_path):
    path = tmp_path / "image"
    path.write_bytes(SMALL["9.2-rows"])
    program, copied = tc.read_program(path), pickle.loads(pickle.dumps(tc.read_program(path)))
    path.write_bytes(b"")
    assert copied == program and len(copy.deepcopy(copied).slot_updates[0].table) == 8
    with pytest.raises(tc.Error, match=r"image: offset \d+: the file shrank"):
        program.slot_updates[0].table.render()


def test_the_bundle(cli, tmp_path):
    assert (
        cli("program", BUNDLE, "--text").out == BUNDLE.with_name("program.tifwkbintxt").read_text()
    )
    assert [entry.type for entry in tc.read_bundle(BUNDLE).entries] == [1, 2, 3, 4, 5]
    path = tmp_path / "small.pyptokb"
    path.write_bytes(SMALL_BUNDLE)
    assert [cli("program", path, "--extract", tmp_path / "out").status for _ in range(2)] == [0, 2]
    assert (tmp_path / "out" / "program.tifwkbin").read_bytes() == SMALL["9.2-rows"]
    path.write_bytes(SMALL_BUNDLE.replace(b"library", b"librarY"))
    status, out, _ = cli("program", path, "--entries")
    assert status == 1 and out.count("WRONG") == 1
    with pytest.raises(tc.Error, match="offset 8192: the CRC of aicpu_library"):
        tc.read_program(path)


@example(SMALL_BUNDLE)
@given(damaged(SMALL_BUNDLE) | damaged(SMALL_BUNDLE, limit=160, resize=False))
def test_damaged_bundles_give_the_right_program_or_an_error(data):
    program = unless_refused(lambda: tc.read_program(data), "<bytes>: ", data == SMALL_BUNDLE)
    assert program is None or program.render() == TEXT


@given(
    st.sampled_from(list(SMALL.values())).flatmap(
        lambda image: damaged(image) | damaged(image, resize=False)
    )
)
def test_damaged_images_give_a_program_or_a_position(data):
    try:
        program = tc.read_program(data)
    except tc.Error as error:
        assert re.match(r"<bytes>: (offset|line) \d+", str(error))
    else:
        assert program.render().endswith("\n}")
        assert all(
            update.table is not None for update in program.slot_updates if update.table_words
        )


@given(st.sampled_from([path.read_bytes() for path in (TEXTS[0], TEXTS[-1])]).flatmap(damaged))
def test_damaged_texts_parse_faithfully_or_name_a_line(data):
    try:
        text = tc.read_program(data).render().encode(errors="surrogateescape")
    except tc.Error as error:
        assert re.match(r"<bytes>: (offset|line) \d+", str(error))
    else:
        assert b"".join(text.replace(b"\0", b"").split()) in b"".join(
            data.replace(b"\0", b"").split()
        )


def test_summary(cli):
    out = cli("program", data_sets.side_file("9.2-rows", "program.tifwkbin.xz")).out
    assert re.search(r"tensors +4,259,840", out) and "8 cells, 128 B: <16,32> x <8,2>" in out
    assert re.search(r"0 +1 +rows_loop_idx_j", out)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize(("options", "edges"), [((), 4), (("--function", 0), 48)])
def test_graphviz_reads_the_dot_output(cli, tmp_path, options, edges):
    program = tc.read_program(data_sets.side_file("9.1-fanout", "program.tifwkbintxt"))
    program.functions[0].name = 'x" ]; evil -> node \\'
    program.write(tmp_path / "program")
    dot = cli("program", tmp_path / "program", "--dot", *options).out
    plain = subprocess.run(
        ["dot", "-Tplain"], input=dot, capture_output=True, text=True, check=True
    ).stdout
    assert plain.count("\nedge ") == edges and "\nnode evil" not in plain


def test_only_the_used_part_of_a_compressed_image_is_unpacked(tmp_path):
    image = data_sets.read(data_sets.side_file("9.2-rows", "program.tifwkbin.xz"))
    packed, path = gzip.compress(image, 1), tmp_path / "program.tifwkbin.gz"
    path.write_bytes(packed[: len(packed) // 2])  # which ends in the middle of the empty cache
    program = tc.read_program(path)
    assert program.render() == TEXT and len(program.slot_updates[0].table) == 8
    path.write_bytes(packed[:500])
    with pytest.raises(tc.Error, match="the compressed data is cut"):
        tc.read_program(path)
    path.write_bytes(gzip.compress(image[:5000]))
    with pytest.raises(tc.Error, match=rf"states a length of {len(image)} bytes and has 5000"):
        tc.read_program(path)


@pytest.mark.parametrize("data", [TEXT.encode(), SMALL["9.2-rows"]], ids=["text", "image"])
@pytest.mark.parametrize(
    "copied",
    [lambda it: it, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))],
    ids=["itself", "deepcopy", "pickle"],
)
def test_lists_that_are_built_late_can_be_edited(data, copied):
    program = copied(tc.read_program(data))
    function = program.functions[0]
    function.operations[0].successors.append(77)
    function.incasts[0].uses.clear()
    again = tc.read_program(program.render().encode()).functions[0]
    assert again.operations[0].successors[-1] == 77 and not again.incasts[0].uses
    assert dataclasses.replace(function, name="other").operations == again.operations
    assert not hasattr(function, "operation")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("/*1*/", "/*2*/"),
        ("/*0*/", "/*0*/0"),
        ("/*0*/", "/*0*/-"),
        ("/*0*/", f"/*0*/{2**63}"),
        ("= !0 ", "= !1 "),
        ("#pred{0}", "#pred{-0}"),
        ("#pred{0}", f"#pred{{{2**31}}}"),
        ("#stitchIndex{", "#outcastStitch{"),
        (" #coa", ", #coa"),
    ],
)
def test_an_operation_must_be_spelled_as_pypto_does(old, new):
    start = TEXT.rindex("\n", 0, TEXT.index("= !0 "))
    line = TEXT[:start].count("\n") + 2
    with pytest.raises(tc.Error, match=f"line {line}: operation 0 is not as PyPTO writes it"):
        tc.read_program((TEXT[:start] + TEXT[start:].replace(old, new, 1)).encode())
