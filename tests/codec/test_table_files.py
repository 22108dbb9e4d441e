import gzip
import io
import os

import data_sets
import numpy as np
import pytest
from helpers import damaged, run_command, unless_refused
from hypothesis import example, given, strategies as st

import tilecodec as tc
from tilecodec._io import temporary
from tilecodec.tables import _files as files

CASE = data_sets.true_tables("9.1-refill")[-1]
WORDS = np.array([int(word, 16) for word in CASE["words"]], np.uint64)
TEXT, DESC = CASE["text"], CASE["desc"]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


GDB = "(gdb) x/12gx table\n" + "".join(
    f"{0x7F00 + 8 * at:#x} <table+{8 * at}>:\t"
    + "\t".join(f"0x{word:016x}" for word in WORDS[at : at + 2].tolist())
    + "\n"
    for at in range(0, WORDS.size, 2)
)
FORMS = {
    "raw": WORDS.tobytes(),
    "gzip": gzip.compress(WORDS.tobytes()),
    "npy": npy(WORDS),
    "npy, big-endian": npy(WORDS.astype(">u8")),
    "npy, int64 rows": npy(np.asfortranarray(WORDS.view(np.int64).reshape(-1, 2))),
    "gdb": GDB.encode(),
    "gdb in UTF-16": GDB.replace("\n", "\r\n").encode("utf-16"),
    "gdb in colour": GDB.replace("0x7f", "\x1b[34m0x7f").encode(),
    "text": TEXT.encode(),
    "text under a title": ("my table\r\n" + TEXT.replace("\n", "\r\n")).encode("utf-8-sig"),
    "text from a log": f"[UpdateSlots]  slot 0, CellMatchPartial={TEXT}.\n".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_prints_the_same_text(cli, tmp_path, form):
    (tmp_path / "table").write_bytes(FORMS[form])
    assert cli("table", tmp_path / "table", "--desc", DESC) == (0, TEXT, "")


def test_offset_and_cell_range_from_standard_input():
    done = run_command(
        "table",
        "-",
        "--desc",
        DESC,
        "--offset",
        "0x3",
        "--cells",
        "1:2",
        input=b"abc" + WORDS.tobytes() + b"rest",
    )
    assert done.stdout.decode() == TEXT.splitlines(True)[1]


def test_flat_tables(cli, tmp_path):
    (tmp_path / "flat").write_bytes(np.array([1, 0], np.uint32).tobytes())
    assert (
        cli("table", tmp_path / "flat", "--desc", "<4> x <2>", "--full-cover").out
        == "{size = 2 -> [0]=0!1,[1]=0!0}"
    )
    assert cli("table", tmp_path / "flat", "--desc", "<4> x <1>").out == "{size = 1 -> [0]=0!0!1}"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (WORDS.tobytes()[:-3], "cell 5: the data ends"),
        (npy(np.zeros(12)), "float64"),
        (npy(WORDS)[:-8], "not a usable .npy"),
        (GDB.replace("0x7f10", "0x7f18").encode(), "line 3: the address is 0x7f18"),
        (b"0x7f00:\t0x00000001\n", "line 1: expected 64-bit words"),
    ],
)
def test_bad_files(cli, tmp_path, data, message):
    (tmp_path / "bad").write_bytes(data)
    status, out, err = cli("table", tmp_path / "bad", "--desc", DESC)
    assert (status, out) == (2, "") and f"{tmp_path / 'bad'}: " in err and message in err


@pytest.mark.filterwarnings("ignore")
@example(WORDS.tobytes())
@example(TEXT.encode())
@given(st.sampled_from(list(FORMS.values())).flatmap(damaged))
def test_damaged_files_give_a_table_or_an_error(tmp_path, data):
    path, is_intact = tmp_path / "table", data in (WORDS.tobytes(), TEXT.encode())
    path.write_bytes(data)
    table = unless_refused(lambda: tc.read_table(path, DESC), rf"{path}: \w", is_intact)
    if table is not None and (text := unless_refused(table.render, r"cell \d+: ", is_intact)):
        assert text.count("\n") == len(table) and (text == TEXT or not is_intact)


def test_explain(cli):
    found = cli("explain", "0x400000ff010202", "--json").json
    assert found["meta"] == {
        "cur_type": 2,
        "prev_type": 0,
        "cur_count": 2,
        "prev_count": 1,
        "reserved": 255,
        "tag": 1 << 22,
        "alloc_iter": 1,
        "seq": 0,
    }
    assert (
        "printed as 4!3"
        in cli("explain", 4194307, "--decimal", "--as", "op-id", "--dialect", "0.2").out
    )
    assert "unset" in cli("explain", "ffffffff").out


def test_explain_shows_both_releases_where_they_differ(cli):
    word = 15 << 20
    out, found = (cli("explain", word, "--decimal", *more) for more in ((), ("--json",)))
    assert out.out.index("240!0") < out.out.index("of release 0.2") < out.out.index("as 15!0")
    assert (found.json["op_id"]["func"], found.json["op_id_0_2"]["func"]) == (240, 15)
    for arguments in ((word, "--dialect", "9.1"), (7,)):
        assert "0.2" not in cli("explain", *arguments, "--decimal").out
    assert cli("explain", "0x1" + "0" * 16).status == cli("explain", "xyz").status == 2


LONG = tc.TableDesc.parse("<1> x <300> memLayout = [4]{1,0,2}")


def test_a_table_refuses_parts_of_words():
    words = tc.Table.empty(LONG).words
    for dtype in (np.uint32, np.int32, np.uint16):
        with pytest.raises(tc.Error, match=r"not 64; give its bytes with \.view\(np.uint8\)"):
            tc.Table(words.view(dtype), LONG)
    assert tc.Table(words.view(np.uint8), LONG).render() == tc.Table(words, LONG).render()


def test_a_table_outlives_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", 1)
    desc = tc.TableDesc.parse("<1> x <300000> memLayout = [4]{1,0,2}")
    words = tc.Table.empty(desc).words
    words.tofile(tmp_path / "dump")
    table = tc.read_table(tmp_path / "dump", desc)
    os.truncate(tmp_path / "dump", 8)
    assert np.array_equal(table.words, words)


def test_a_compressed_table_above_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(temporary, "MAX_WHOLE_FILE", 1 << 20)
    (tmp_path / "dump.gz").write_bytes(gzip.compress(bytes(2 << 20)))
    with pytest.raises(tc.Error, match=r"dump\.gz: it unpacks to more than the limit"):
        tc.read_table(tmp_path / "dump.gz", LONG)
