"""Clean logs, against the truth."""

import os
import pickle
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import data_sets
import numpy as np
import pytest
import synthetic
from helpers import contents, damaged, rows
from hypothesis import given, strategies as st

import tilecodec as tc
from tilecodec._native import binding

CELL = re.compile(r"meta=0x(\w+) .*?tagId=\w+(?: prev=\[(.*?)\])?(?: cur=\[(.*?)\])?")
HOST, DEVICE = data_sets.log_of("9.1-refill"), data_sets.log_of("9.2-twice-device")


@pytest.mark.parametrize("name", data_sets.runs())
def test_counts(cli, name):
    found = cli("decode", data_sets.run_of(name), "--json", "--strict").json
    wanted = data_sets.expected(name)["counts"]
    assert {key: found["counts"][key] for key in wanted} == wanted
    assert all(reason.startswith("host_cut") for reason in found["loss"])
    assert found["loss"].get("host_cut_snapshots", 0) == found["counts"]["cut_snapshots"]


@pytest.mark.parametrize("name", data_sets.runs("9.*"))
def test_each_cell_and_id_is_the_runtimes(kernel, name):
    trace, truth = tc.read_trace(data_sets.run_of(name)), data_sets.true_tables(name)
    columns = "launch", "task", "slot", "tag", "ret", "incast", "complete"
    assert rows(trace.snapshots, *columns, "cells_seen") == [
        tuple(case[key] for key in (*columns, "n_cells")) for case in truth
    ]
    cells, ops = [], []
    for snapshot, case in enumerate(truth):
        for cell, line in enumerate(case["text"].splitlines()[: case["n_cells"]]):
            meta, *lists = CELL.search(line).groups()
            cells.append((snapshot, cell, int(meta, 16)))
            for is_prev, ids in zip((True, False), lists, strict=True):
                ops += (
                    [(snapshot, cell, is_prev, *map(int, op.split("!"))) for op in ids.split(",")]
                    if ids
                    else []
                )
    assert rows(trace.cells, "snapshot", "cell", "meta") == cells
    assert rows(trace.ops, "snapshot", "cell", "is_prev", "func", "op") == ops


@pytest.mark.parametrize("name", data_sets.runs("9.*-device"))
def test_edges_and_graphs_are_those_that_ran(name):
    trace, ends = (
        tc.read_trace(data_sets.run_of(name), launch=0),
        ("task", "src_func", "src_op", "dst_func", "dst_op"),
    )
    ran = set(rows(tc.read_topo(data_sets.side_file(name, "dyn_topo.txt")).edges, *ends))
    static = set(rows(trace.static_edges, "task", "func", "src_op", "func", "dst_op"))
    assert set(rows(trace.edges, *ends)) == set(rows(trace.graph_edges, *ends)) == ran - static
    assert static <= ran


def test_rows_point_at_their_lines():
    trace, lines = (
        tc.read_trace(data_sets.run_of("9.2-stencil")),
        data_sets.log_of("9.2-stencil").decode().split("\n"),
    )
    for cell, func, op, kind, line in rows(trace.fills, "cell", "func", "op", "type", "line"):
        assert re.search(
            rf"Added opId to cell\[{cell}\].*funcIdx={func}, opIdx={op}\).*opType={kind}",
            lines[line - 1],
        )
    words = {
        "untouched": "=NONE",
        "stale_tag": "storedTagId",
        "current": "] mutex op",
        "previous": "prev mutex",
    }
    for cell, slot, outcome, line in rows(trace.lookups, "cell", "slot", "outcome", "line"):
        assert re.search(rf"cell\[{cell}\], .*slotIdx={slot},", lines[line - 1])
        following = next(text for text in lines[line:] if text[:20] == lines[line - 1][:20])
        assert [name for name, text in words.items() if text in following] == [
            trace.outcomes[outcome]
        ] * bool(outcome)
    for duplicate, slot, line in rows(trace.edges, "duplicate", "slot", "line"):
        rest = "".join(lines[line : line + 200]).partition("Stitch dependency")
        assert duplicate == ("Duplicate" in rest[0]) and f"slotIdx={slot}," in rest[2][:80]
    assert trace.edges["duplicate"].any()


def test_flat_snapshots_of_release_02():
    trace, lines = (
        tc.read_trace(data_sets.run_of("0.2-wide")),
        data_sets.log_of("0.2-wide").decode().split("\n"),
    )
    entries = defaultdict(list)
    for number, *entry in rows(trace.flat_entries, "flat_snapshot", "cell", "tag", "func", "op"):
        entries[number].append(tuple(entry))
    for number, complete, line in rows(trace.flat_snapshots, "flat_snapshot", "complete", "line"):
        shown = re.findall(r"\[(\d+)\]=(?:(\d+)!)?(\d+)!(\d+)(?=[,}])", lines[line - 1])
        assert entries[number] == [tuple(int(part or -1) for part in entry) for entry in shown]
        assert complete == lines[line - 1].endswith("}")


def test_failed_fills_and_slot_listings():
    trace = tc.read_trace(data_sets.run_of("9.1-hazards-device"))
    assert rows(
        trace.failed_fills, "task", "slot", "cell", "type", "code", "count", "capacity", "func"
    ) == [(0, 0, 1, 2, 0x73009, 3, 2, 6)]
    shown = re.findall(
        r"Slot \[ *(\d+)\]: (&0x\w+, \w+)", data_sets.log_of("9.1-hazards-device").decode()
    )
    listed = rows(trace.slot_listings, "slot", "address", "property")
    assert shown and [(str(slot), tc.format_outcast(*record)) for slot, *record in listed] == shown


def test_records_that_no_capture_has(decode):
    messages = [
        "start control flow.",
        "[DecideSlotAddress] Update after.",
        "[DecideSlotAddress]   Slot [  7]: <no tensor> <assemble>",
        "[DecideSlotAddress]   Slot [ 12]: &0x8a00, "
        "BOUNDARY_OUTCAST | mask=0x3 partial=1 stitchDupIdx=-1",
        "Op type 1 not supported in cell[3], maxCount=0",
    ]
    log = "".join(map(synthetic.device_records, messages)).replace(
        '"Op type', 'ErrCode: F7300A! "Op" " type'
    )
    trace = decode(log)
    assert rows(
        trace.slot_listings, "slot", "after", "assemble", "address", "property", "mask"
    ) == [(7, True, True, 0, -1, -1), (12, True, False, 0x8A00, 2, 3)]
    assert rows(trace.failed_fills, "cell", "type", "code") == [(3, 1, 0x7300A)]


@given(at=st.integers(0, 45))
def test_a_joint_may_stand_anywhere(decode, at):
    message = "#trace: #DEvent{DUid{0},DActStitchStart{RUid{0,0,7}}}"
    assert decode(synthetic.device_records(f'{message[:at]}" "{message[at:]}\\n')).functions[
        "key"
    ].tolist() == [7]


def test_a_host_record_cut_at_every_byte(decode):
    run = synthetic.Run()
    run.launch({0: 3})
    run.function()
    run.access(0, 2, synthetic.NW)
    whole, before = run.records[-1], "".join(run.records[:-1])
    ends = [match.end() for match in re.finditer(r"tagId=0x0(?=\n)|cur=\[0!0\]", whole)]
    for length in range(whole.index("cell[0]"), len(whole) - 1):
        trace = decode(before + whole[:length].rstrip("\n") + "\n" + run.records[0])
        assert rows(trace.snapshots, "cells_seen", "complete") == [
            (sum(end <= length for end in ends), False)
        ]
        assert trace.loss == {"cut_records": 1}


@given(
    log=st.sampled_from([HOST, DEVICE]),
    threads=st.integers(1, 4),
    chunk_size=st.integers(300, 40_000),
)
def test_threads_and_chunks_change_nothing(decode, log, threads, chunk_size):
    assert contents(decode(log, threads=threads, chunk_size=chunk_size), ()) == contents(
        decode(log, threads=1), ()
    )


@given(
    log=st.sampled_from([HOST[:60_000], DEVICE[:60_000]]).flatmap(damaged),
    chunk_size=st.integers(100, 9000),
)
def test_scalar_and_vector_agree_on_damaged_logs(decode, log, chunk_size):
    log, before = HOST[: HOST.index(b"\n") + 1] + log, tc.kernel()
    chunked = decode(log, chunk_size=chunk_size)
    binding.use_kernel("scalar")
    try:
        assert contents(decode(log), ()) == contents(chunked, ())
    finally:
        binding.use_kernel(before)
    assert tc.check(chunked).status in (0, 1, 3)


@given(cuts=st.sets(st.integers(1, DEVICE.count(b"\n") - 1), max_size=5))
def test_files_may_rotate_at_any_record(tmp_path_factory, decode, cuts):
    folder, lines = tmp_path_factory.mktemp("rotated"), DEVICE.splitlines(True)
    for index, (start, end) in enumerate(
        zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True)
    ):
        (folder / f"device-1_2026122500000000{index}.log").write_bytes(b"".join(lines[start:end]))
    assert contents(tc.read_trace(folder)) == contents(decode(DEVICE))


def test_batches_add_up_to_the_trace():
    paths = [data_sets.run_of(name) for name in ("9.2-stencil-device", "9.2-stencil", "0.2-wide")]
    trace, batches = tc.read_trace(paths), list(tc.iter_trace(paths, chunk_size=2000))
    assert len(batches) > 10 and [name.split("/")[-6] for name in trace.streams] == [
        "0.2-wide",
        "9.2-stencil",
        "9.2-stencil-device",
    ]
    for name, table in trace.tables.items():
        assert table == {
            key: np.concatenate([batch.tables[name][key] for batch in batches]) for key in table
        }
    assert sum((Counter(batch.loss) for batch in batches), Counter()) == trace.loss
    assert sum((Counter(batch.counts) for batch in batches), Counter()) == trace.counts
    assert all(batch.snapshots["cells_seen"].sum() == batch.cells.n_rows for batch in batches)


def test_filters_keep_snapshot_numbers():
    run = data_sets.run_of("9.2-stencil")
    whole, part = (
        tc.read_trace(run),
        tc.read_trace(run, task=[1, 2], slot=1, tables=["cells", "fills"]),
    )
    snapshots = whole.snapshots.take((whole.snapshots["task"] > 0) & (whole.snapshots["slot"] == 1))
    assert part.cells.n_rows and part.cells == whole.cells.take(
        np.isin(whole.cells["snapshot"], snapshots["snapshot"])
    )
    assert part.fills == whole.fills.take((whole.fills["task"] > 0) & (whole.fills["slot"] == 1))
    assert part.counts["snapshots"] == snapshots.n_rows
    for needs_more in (
        lambda: part.edges,
        lambda: tc.check(part),
        lambda: tc.read_trace(run, tables="cell"),
    ):
        with pytest.raises(tc.Error, match="tables"):
            needs_more()


def test_a_trace_can_go_to_another_process():
    trace = tc.read_trace(data_sets.run_of("9.1-refill"))
    text, copied = trace.replay(0).render(), pickle.loads(pickle.dumps(trace))
    assert contents(copied) == contents(trace) and copied.replay(0).render() == text


def test_calls_from_several_threads():
    run = data_sets.run_of("9.2-stencil")
    shared = tc.read_trace(run)

    def work(k):
        return (
            contents(tc.read_trace(run, chunk_size=100_000)),
            tc.check(shared).to_dict(),
            shared.replay(k % 2).render(),
        )

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(12))) == [work(0), work(1)] * 6


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_iterator_raises_after_a_fork():
    batches = tc.iter_trace(data_sets.run_of("9.2-rows"), chunk_size=2000, threads=2)
    next(batches)
    if (child := os.fork()) == 0:
        try:
            next(batches)
        except tc.Error as error:
            os._exit(7 if "after a fork" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    assert list(batches)
