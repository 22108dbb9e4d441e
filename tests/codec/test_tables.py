import io
import pickle
import re

import data_sets
import numpy as np
import pytest
from helpers import damaged, unless_refused
from hypothesis import example, given, strategies as st

import tilecodec as tc

VECTORS = data_sets.vectors("cell_tables")
DESC = tc.TableDesc.parse("<16,32> x <8,2> memLayout = [4]{1,0,2}")
NW, AW, RD = 0, 1, 2


def words_of(case):
    return np.array([int(word, 16) for word in case["words"]], np.uint64)


@pytest.fixture
def table():
    made = tc.Table.empty(DESC)
    for kind, func in ((NW, 1), (RD, 4), (RD, 5)):
        made.fill(1, kind, 0x400000, func, 0)
    return made


def test_descriptor_vectors():
    for case in VECTORS["descs"]:
        desc = tc.TableDesc.parse(case["text"])
        assert str(desc) == case["text"]
        assert desc == tc.TableDesc.from_grid(case["cell_shape"], case["grid"], case["capacity"])
        for key in ("cell_shape", "grid", "capacity", "list_offsets"):
            assert list(getattr(desc, key)) == case[key]
        assert (desc.n_cells, desc.cell_words) == (case["n_cells"], case["cell_words"])
        for region in case["regions"]:
            assert desc.cells_of(region["offset"], region["shape"]).tolist() == region["cells"]
        last = desc.n_cells - 1
        assert desc.cells_of(*desc.region_of(last)).tolist() == [last]


def test_table_vectors(kernel):
    for case in VECTORS["tables"]:
        assert tc.Table(words_of(case), case["desc"]).render() == case["text"]
        assert tc.Table.parse(case["text"], case["desc"]).render() == case["text"]
        assert tc.Table.parse(case["text"]).render() == case["text"]


def test_fill_vectors(kernel):
    for case in VECTORS["fills"]:
        table = tc.Table.empty(case["desc"])
        for *step, code, meta in case["steps"]:
            try:
                table.fill(*step)
                found = 0
            except tc.FillError as error:
                found = pickle.loads(pickle.dumps(error)).code
            assert (found, table.meta[step[0]]) == (code, int(meta, 16))
        assert np.array_equal(table.words, words_of(case))


@pytest.mark.parametrize("name", data_sets.runs("9.*"))
def test_the_runtimes_tables_render_and_parse(name):
    for case in data_sets.true_tables(name):
        assert tc.Table(words_of(case), case["desc"]).render() == case["text"]
        assert tc.Table.parse(case["text"], case["desc"]).render() == case["text"]


def test_layout_offsets_and_coordinates():
    assert DESC.word_offset(3) == 12
    assert DESC.word_offset([0, 3], RD, 1).tolist() == [3, 15]
    assert (DESC.coords_of(5), DESC.region_of(5), DESC.cell_at((40, 33))) == (
        (2, 1),
        ((32, 32), (16, 32)),
        5,
    )
    assert DESC.cells_of((0, 0), (0, 5)).size == 0
    for bad in (
        lambda: DESC.cells_of((60, 0), (5, 1)),
        lambda: DESC.cells_of((0,), (1,)),
        lambda: DESC.word_offset(0, AW),
        lambda: DESC.coords_of(8),
    ):
        with pytest.raises(tc.Error):
            bad()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<1> x <2> memLayout = [5]{1,0,2}", "4 words per cell, not 5"),
        ("<1,1> x <7,2>", "2 does not divide 7"),
        ("<1> x <20000001>", "above the limit"),
        ("<1,1> x <2>", "rank"),
        ("<1,1,1,1,1,1> x <1,1,1,1,1,1>", "rank is 6"),
        ("<0> x <4>", "positive"),
        ("<1 6> x <4>", "expected the form"),
        ("<1> x <1> memLayout = [1001]{1000,0,0}", "capacity"),
    ],
)
def test_bad_descriptors(text, message):
    with pytest.raises(tc.Error, match=message):
        tc.TableDesc.parse(text)


def test_a_dynamic_descriptor_parses_but_has_no_cells():
    desc = tc.TableDesc.parse("<4,32> x <0,1> memLayout = [2]{1,0,0}")
    assert desc.grid == (0, 1)
    with pytest.raises(tc.Error, match="until launch"):
        tc.Table(bytes(16), desc)


def test_cells_columns_and_lists(table):
    assert (
        repr(table[1])
        == "cell[1]: meta=0x400000ff010202 curType=RD curCnt=2 prevType=NW prevCnt=1 "
        "tagId=0x400000 prev=[1!0] cur=[4!0,5!0]"
    )
    assert table.fields.cur_type.tolist() == [15, 2, *[15] * 6]
    lists = table.op_lists()
    assert (lists.offsets.tolist(), lists.func.tolist()) == ([0, 0, *[2] * 7], [4, 5])
    assert table.op_lists(previous=True).words.tolist() == [0x400000 << 32 | 1 << 16]
    assert table.render(1, 2) == table[1].text + "\n" and table[-1].number == 7


def test_lookup(table):
    assert table.lookup(1, "NW", 0x400000) == ((4, 0), (5, 0))
    assert table.lookup(1, "RD", 0x400000) == ((1, 0),)
    assert table.lookup(1, "NW", 0x400001) == table.lookup(0, "NW", 0) == ()


def test_a_table_is_a_view(tmp_path, table):
    table.words.tofile(tmp_path / "table.bin")
    mapped = np.memmap(tmp_path / "table.bin")
    tc.Table(mapped, DESC).fill(0, NW, 7, 1, 2)
    mapped.flush()
    assert tc.Table((tmp_path / "table.bin").read_bytes(), DESC)[0].cur == ((1, 2),)


def test_a_fill_that_could_not_reach_the_buffer_is_refused(table):
    for words in (table.words.tobytes(), table.words.astype(">u8"), np.repeat(table.words, 2)[::2]):
        view = tc.Table(words, DESC)
        assert view.render() == table.render()
        with pytest.raises(tc.Error, match="read-only"):
            view.fill(0, NW, 0, 0, 0)


def test_empty_short_and_overfull(table):
    assert (
        tc.Table(b"", DESC).render()
        == tc.Table(bytes(8), "<1> x <2> memLayout = [0]{0,0,0}").render()
        == ""
    )
    with pytest.raises(tc.Error, match="cell 7: the buffer ends after 31 words"):
        tc.Table(table.words[:-1], DESC)
    table.words[4] += np.uint64(0x100)
    for read in (table.render, table.op_lists, lambda: table.cell(1)):
        with pytest.raises(tc.Error, match="cell 1: its RD count of 3 is above the capacity of 2"):
            read()


def test_write_streams_in_small_blocks_and_survives_short_writes():
    class Slow(io.BytesIO):
        def write(self, data):
            assert len(data) <= 1 << 20
            return super().write(data[:100_000])

    table, file = tc.Table.empty("<1> x <30000> memLayout = [2]{1,0,0}"), Slow()
    line = (
        "cell[{}]: meta=0xffffffff curType=NONE curCnt=255 prevType=NONE prevCnt=INVALID "
        "tagId=0x0\n"
    )
    assert table.write(file) == file.tell()
    assert file.getvalue().decode() == "".join(map(line.format, range(30000)))


def test_cell_numbers_with_eight_digits():
    table = tc.Table(np.zeros(10_000_012, np.uint64), "<1> x <10000012> memLayout = [1]{0,0,0}")
    assert re.findall(r"cell\[(\d+)\]: meta=0x0 ", table.render(9_999_998)) == list(
        map(str, range(9_999_998, 10_000_012))
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("curCnt=2 ", "curCnt=1 ", "line 2: cell 1 is malformed"),
        ("tagId=0x400000", "tagId=0x4000000", "line 2"),
        ("5!0", "5!0,6!0", "line 2"),
        ("5!0", "05!0", "line 2"),
        ("5!0", "1024!0", "line 2"),
        ("cell[2]", "cell[3]", "line 3: found cell 3 where cell 2 belongs"),
    ],
)
def test_bad_text_names_its_line(table, old, new, message):
    with pytest.raises(tc.Error, match=message):
        tc.Table.parse(table.render().replace(old, new), DESC)


def test_text_must_fit_its_descriptor(table):
    for desc, message in (
        ("<1> x <7> memLayout = [4]{1,0,2}", "line 8: cell 7 is beyond"),
        ("<1> x <8> memLayout = [3]{1,0,1}", "line 2: .*capacity of 1"),
        (
            "<1> x <20000000> memLayout = [766]{255,255,255}",
            "ends before cell 8, and the descriptor has 20000000",
        ),
    ):
        with pytest.raises(tc.Error, match=message):
            tc.Table.parse(table.render(), desc)


@given(st.data())
def test_text_round_trips(data):
    desc, nibble, count = (
        tc.TableDesc((1,), (5,), (3, 3, 3)),
        st.sampled_from([0, 1, 2, 7, 15]),
        st.integers(0, 3),
    )
    words = []
    for _ in range(desc.n_cells):
        words.append(
            tc.pack_meta(
                *map(
                    data.draw,
                    (
                        nibble,
                        nibble,
                        count,
                        count | st.just(255),
                        st.integers(0, 255),
                        st.integers(0, 2**32 - 1),
                    ),
                )
            )
        )
        words += data.draw(
            st.lists(st.just(0xFFFFFFFF) | st.integers(0, 2**64 - 1), min_size=9, max_size=9)
        )
    text = tc.Table(words, desc).render()
    assert tc.Table.parse(text, desc).render() == text


INTACT = VECTORS["tables"][2]["text"].encode()


@example(INTACT)
@given(damaged(INTACT))
def test_damaged_text_parses_faithfully_or_not_at_all(text):
    table = unless_refused(lambda: tc.Table.parse(text), r"line \d+: ", text == INTACT)
    if table is not None:
        assert table.render().split() == text.decode().rstrip().removesuffix(".").split()


@example(str(DESC).encode())
@given(damaged(str(DESC).encode()))
def test_damaged_descriptors_parse_faithfully_or_not_at_all(data):
    text = data.decode("latin-1")
    if desc := unless_refused(lambda: tc.TableDesc.parse(text), "descriptor ", text == str(DESC)):
        assert tc.TableDesc.parse(str(desc)) == desc
        assert np.prod(desc.grid, dtype=object) == desc.n_cells


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("{size = 2 -> [0]=0!1,[1]=0!0}", np.array([1, 0], np.uint32)),
        (
            "{size = 3 -> ,[2]=7!1!3}",
            np.array([0xFFFFFFFF, 0xFFFFFFFF, 7 << 32 | 1 << 20 | 3], np.uint64),
        ),
        ("{size = 1 -> }", np.array([0xFFFFFFFF], np.uint32)),
    ],
)
def test_flat_tables(text, ids):
    assert tc.FlatTable(ids).render() == text
    parsed = tc.FlatTable.parse(text)
    assert parsed.ids.dtype == ids.dtype and np.array_equal(parsed.ids, ids)


@pytest.mark.parametrize(
    "text",
    [
        "{size = 2 -> [0]=0!1,[2]=0!0}",
        "{size = 2 -> [0]=0!1",
        "{size = 99999999999 -> }",
        "{size = 2 -> [0]=0!1,[1]=0!0!0}",
    ],
)
def test_bad_flat_tables(text):
    with pytest.raises(tc.Error, match=r"offset \d+|cell 1"):
        tc.FlatTable.parse(text)


def test_a_table_draws_itself(table):
    assert table._repr_html_().count("<rect") == 8 and "cur=[4!0,5!0]" in table._repr_html_()
    assert repr(table) == f"<Table {DESC}, 8 cells>"
