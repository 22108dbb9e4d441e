"""Races and faults in the cell tables, which is all that a log shows without its operands."""

import random
import re

import data_sets
import pytest
from helpers import has_clean_tables, rows, small_batches, unknown_in_log
from hypothesis import given, strategies as st
from synthetic import ALL_ONES, AW, NW, RD, Run, finished, through_static_edge

import tilecodec as tc

PAIR = "launch", "task", "slot", "cell", "hazard", "first", "second"


def pairs_of(result):
    return {tuple(getattr(pair, key) for key in PAIR) for pair in result.unordered}


def assert_covers(found, wanted):
    assert found <= wanted and {pair[:4] for pair in found} == {pair[:4] for pair in wanted}


def reasons(result):
    return [(item.task, item.reason) for item in unknown_in_log(result)]


@pytest.fixture
def check(tmp_path):
    return lambda run, **options: tc.check(run.save(tmp_path / "made.log"), **options)


@pytest.mark.parametrize("folder", ["", "log"], ids=["with output", "log alone"])
@pytest.mark.parametrize("name", data_sets.runs("9.*"))
def test_captures(cli, name, folder):
    outcome, wanted = (
        cli("check", data_sets.run_of(name) / folder, "--json"),
        data_sets.expected(name)["unordered"],
    )
    found = outcome.json
    assert_covers(
        *(
            {tuple(pair[key] for key in PAIR) for pair in pairs}
            for pairs in (found["unordered"], wanted)
        )
    )
    unknown = {item["reason"] for item in found["unknown"]} - {"unproven_boxes"}
    if folder or name == "9.2-rows-dropped-edge":  # which has no image
        assert unknown <= {"no_operands", "no_sizes", "may_be_atomic", "may_be_unwritten"}
    else:  # only program.json, which no capture has, proves a write atomic
        assert unknown == ({"may_be_atomic"} if re.search("atomic|overflow", name) else set())
    assert (outcome.status, found["faults"]) == (1 if wanted else 3, [])
    assert {note["kind"] for note in found["notes"]} <= {
        "list_full_then_submitted",
        "routine_error",
    }
    assert bool(found["coverage"]["tasks_from_dyn_topo"]) == (not folder and "device" not in name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("9.1-refill", "reads_not_recorded"),
        ("9.2-stencil", "lookup_skipped"),
        ("9.2-rows-dropped-edge", "edge_absent"),
    ],
)
def test_one_cause_is_one_paragraph(cli, name, cause):
    group = tc.check(data_sets.run_of(name)).unordered
    assert {pair.cause for pair in group} == {cause}
    lines = data_sets.log_of(name).split(b"\n")
    assert all(
        b"cell[%d]" % pair.cell in lines[at.line - 1]
        for pair in group
        for at in (pair.first_at, pair.second_at)
    )
    out = cli("check", data_sets.run_of(name), "--verbose").out
    assert (
        out.count("  cause ") == 1
        and group[0].elements in out
        and group[0].second_function in out
        and "Checked " in out
    )


def check_in_small_batches(path):
    with small_batches():
        return tc.check(path)


def test_results_do_not_depend_on_batches():
    run = data_sets.run_of("9.2-stencil")
    assert check_in_small_batches(run) == tc.check(tc.read_trace(run)) == tc.check(run)


@pytest.mark.parametrize(
    "name", ["9.2-rows", "9.1-hazards-device", "9.2-stencil-device", "9.1-fanout-device"]
)
def test_removing_a_necessary_edge_is_always_found(decode, name):
    log = data_sets.log_of(name)
    # The task graphs would vouch for the edge. Segments must keep their size.
    log = re.sub(rb"#stitch:\[\S*[0-9]\]", lambda found: b" " * len(found[0]), log)
    trace, ends = decode(log), ("task", "src_func", "src_op", "dst_func", "dst_op")
    before, lines, tried = pairs_of(tc.check(trace)), log.splitlines(True), 0
    edges = sorted(set(rows(trace.edges.take(trace.edges["slot"] >= 0), *ends)))
    for edge in random.Random(0).sample(edges, min(len(edges), 12)):
        own = {line for *other, line in rows(trace.edges, *ends, "line") if tuple(other) == edge}
        kept, is_own = [], False
        for number, line in enumerate(lines, 1):
            is_own = number in own or (is_own and b"HandleOneStitch 0x" not in line)
            is_about_edge = re.search(
                rb"HandleOneStitch 0x|Duplicate st|\[Stitch] slot|Stitch dep", line
            )
            kept.append(b"\n" if is_own and is_about_edge else line)
        without = decode(b"".join(kept))
        if not tc.why(without, edge[1:3], edge[3:], task=edge[0]).ordered:
            tried += 1
            assert (edge[0], edge[1:3], edge[3:]) in {
                (pair[1], *pair[5:]) for pair in pairs_of(tc.check(without)) - before
            }
    assert tried


@given(st.data())
def test_random_tasks_against_brute_force(check, data):
    run, small = Run(device=True), st.integers(0, 2)
    run.launch({0: 2, 1: 1})
    for _ in range(data.draw(st.integers(1, 2))):
        for func in range(data.draw(st.integers(1, 7))):
            run.function(3, data.draw(st.sets(st.sampled_from([(2, 0), (2, 1), (0, 1)]))), key=func)
            for _ in range(data.draw(small) + 1):
                slot, cell = data.draw(st.sampled_from([(0, 0), (0, 1), (1, 0)]))
                kind, op, flaw = data.draw(st.tuples(small, small, st.integers(0, 9)))
                if flaw != 7:
                    run.look_up(slot, cell, kind, op, make_edges=flaw != 8)
                if flaw != 9:
                    run.fill(slot, cell, kind, op)
                run.snapshot(slot, kind == RD)
        run.submit()
    run.end()
    result = check(run)
    assert_covers(pairs_of(result), run.unordered)
    assert not result.faults and not unknown_in_log(result)


def test_an_access_is_paired_only_with_those_not_yet_replaced(check):
    run = Run()
    run.launch({0: 1})
    for kind in (NW, RD) * 30:
        run.function()
        run.fill(0, 0, kind)
        run.snapshot(0, kind == RD)
    assert [pair.second.func - pair.first.func for pair in check(finished(run)).unordered] == [
        1
    ] * 59


@pytest.mark.parametrize("static", [True, False])
def test_a_pair_ordered_only_through_a_static_edge(check, static):
    result = check(through_static_edge(static))
    assert pairs_of(result) == (
        set() if static else {(0, 0, 0, 0, "WAR", (1, 0), (2, 0))}
    ) and not unknown_in_log(result)


@pytest.mark.parametrize("static", [True, False])
def test_a_cut_graph_is_unknown_until_the_program_tells(check, tmp_path, static):
    run = through_static_edge(static, padding=60)
    result = check(run)
    assert reasons(result) == [(0, "cut_graph")] and result.status == 3
    functions = [
        tc.Function(f"loop{key}", operations=[tc.Operation([], [], [0]) for _ in range(count)])
        for key, count in enumerate((1, 62, 1))
    ]
    functions[1].operations[60].successors = [61] * static
    tc.Program(functions=functions).write(tmp_path / "program")
    result = check(run, program=tmp_path / "program")
    assert bool(result.unordered) != static and not unknown_in_log(result)


@pytest.mark.parametrize("make_edges", [True, False])
def test_a_hub_looks_up_for_the_operation_behind_it(check, make_edges):
    run = Run()
    run.launch({0: 1})
    run.function()
    run.access(0, 0, NW)
    run.function(2, [(0, 1)], key=1)
    run.look_up(0, 0, RD, 0, make_edges)
    run.fill(0, 0, RD, 1)
    run.snapshot(0, incast=True)
    run.function(key=2)
    run.access(0, 0, NW)
    found = [
        (pair.second, pair.second_is_hub, pair.cause) for pair in check(finished(run)).unordered
    ]
    assert found == (
        [] if make_edges else [((1, 0), True, "edge_absent"), ((1, 1), False, "edge_absent")]
    )


def test_a_tag_that_comes_back_is_a_new_one_and_a_stale_tag_is_a_cause(check):
    run = Run()
    run.launch({0: 1})
    for tag in (5, 6, 5):
        run.function()
        run.tag = tag
        run.access(0, 0, NW)
    run.function()
    run.tables[0][0].tag = 4
    run.look_up(0, 0, RD)
    assert [(pair.first, pair.second, pair.cause) for pair in check(finished(run)).unordered] == [
        ((2, 0), (3, 0), "stale_tag")
    ]


def test_a_relaunch_from_all_ones_with_atomic_writes_is_clean(check):
    run = Run()
    for start in (0xFFFFFFFF, ALL_ONES):
        run.launch({0: 20}, start)
        for kind in (NW, AW, AW, RD):
            run.function()
            run.access(0, 1, kind)
        finished(run)
    result = check(run)
    assert has_clean_tables(result) and result.coverage.launches == 2


def one_write(**options):
    run = Run()
    run.launch({0: 1}, **options)
    run.function()
    run.access(0, 0, NW)
    return run


def test_cached_launches_are_not_clean(check):
    run = finished(one_write(first_task=2))
    run.launch({})
    run.end()
    partly, wholly = unknown = unknown_in_log(check(run))
    assert [(item.launch, item.reason) for item in unknown] == [(0, "cached"), (1, "cached")]
    assert "tasks 0 to 1" in partly.message and "pypto-simulation" in wholly.remedy


def test_missing_evidence(check, decode):
    assert reasons(check(one_write())) == [(0, "not_submitted")]
    assert reasons(tc.check(decode(b""))) == [(-1, "empty_log")]
    log = re.sub(
        rb"(?m)^.*UpdateSlots\w+ \[Segment 2/.*\n",
        b"",
        data_sets.log_of("9.2-stencil-device"),
        count=1,
    )
    result = tc.check(decode(log))
    assert reasons(result) == [(0, "lost_records")] and {
        pair.task for pair in result.unordered
    } == {1}


@given(st.sampled_from(["9.2-stencil", "9.2-stencil-device"]), st.randoms(use_true_random=False))
def test_a_part_of_a_log_gives_no_false_alarm_and_no_false_clean(decode, name, rng):
    lines = data_sets.log_of(name).splitlines(True)[:7000]
    start, end = sorted(rng.sample(range(30, len(lines)), 2))
    wanted = {
        (pair["cell"], pair["first"], pair["second"])
        for pair in data_sets.expected(name)["unordered"]
    }
    for kept in (lines[:start], lines[:1] + lines[start:], lines[:start] + lines[end + 200 :]):
        trace = decode(b"".join(kept))
        for result in (tc.check(trace), check_in_small_batches(trace.files)):
            assert {
                (pair.cell, str(pair.first), str(pair.second)) for pair in result.unordered
            } <= wanted
            assert result.status in (1, 3) and not result.faults
        true_lines = {
            line for case in data_sets.true_tables(name) for line in case["text"].splitlines()
        }
        for k in rng.sample(range(trace.snapshots.n_rows), min(trace.snapshots.n_rows, 3)):
            assert all(
                line in true_lines or "unknown" in line
                for line in trace.replay(k).render().splitlines()
            )


@pytest.mark.parametrize(
    ("message", "goes_on", "kinds"),
    [
        ("Op count not enough for cell[0], opType=2, newCount=3, maxCount=2", False, []),
        (
            "Op count not enough for cell[0], opType=2, newCount=3, maxCount=2",
            True,
            ["failed_fill"],
        ),
        ("Op type 1 not supported in cell[0], maxCount=0", False, ["failed_fill"]),
    ],
)
def test_failed_fills(check, message, goes_on, kinds):
    run = one_write()
    run.name_table(0, 0)
    run.log(message)
    run.snapshot(0, incast=True)
    if goes_on:
        run.function()
    result = check(finished(run))
    assert [fault.kind for fault in result.faults] == kinds and len(result.notes) == 1 - len(kinds)


@pytest.mark.parametrize(
    ("fields", "kind"),
    [("f7 curType=? curCnt=1", "unknown_type"), ("f0 curType=NW curCnt=2", "count_above_capacity")],
)
def test_bad_meta_words(check, fields, kind):
    run, listed = one_write(), " cur=[0!0,0!1]" * ("NW" in fields)
    run.log(
        "[UpdateSlots]  slot 1, cellMatchTagId=0, ret=0x0, CellMatchPartial=cell[0]: "
        f"meta=0xffff0{fields[-1]}{fields} prevType=NONE prevCnt=INVALID tagId=0x0{listed}\n."
    )
    result = check(finished(run))
    assert [(fault.kind, fault.slot, fault.cell) for fault in result.faults] == [
        (kind, 1, 0)
    ] and result.status == 1


def test_a_cycle_is_a_fault(check):
    run = one_write()
    run.function(2, [(0, 1), (1, 0)], key=1)
    assert [fault.kind for fault in check(finished(run)).faults] == ["cycle"]
