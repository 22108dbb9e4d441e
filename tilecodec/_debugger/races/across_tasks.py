"""Judges the tasks of parallel loops against each other. Nothing orders those."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.evidence.lanes import Lane, Lanes
from tilecodec._debugger.races import describing
from tilecodec._debugger.races.conflicts import reasons_for
from tilecodec._debugger.races.crowded import CountedPairs
from tilecodec._debugger.races.sides import RaceSide, RaceSides
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import open_pairs, unknown_at
from tilecodec._native.analysis import AXIS_COLUMNS, IGNORED, Boxes, NumberedGraph
from tilecodec._native.rows import grouped
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operands.memory import POOL_START, WORKSPACE, Operands, is_address
from tilecodec._run.operands.roles import KIND_COLUMNS, Roles
from tilecodec._trace import keys

_NO_LANE = Lane(0, 0, 0)

#: Goes through the same operands again, in the same parts, and asks the compiler about them.
Again = Callable[[], Iterable[Roles]]


class Shared(NamedTuple):
    """Copies of some rows of one `Operands`, with the `row` that each was."""

    operands: dict[str, Array]
    axes: dict[str, Array]
    doubts: dict[str, Array]


def _shared_rows(operands: keys.Columns, is_parallel: Array, is_inferred: Array) -> Array:
    """The last two are for each task."""
    owners = operands["task_index"]
    # A lane has its own workspace, and one write of each function shows it if that is not so.
    is_private = operands["location"] == WORKSPACE
    writes = np.flatnonzero(is_private & operands["write"] & ~is_inferred[owners])
    is_private[writes[keys.starts_of_runs(owners[writes], operands["func"][writes])]] = False
    has_place = operands["is_placed"] & (operands["base"] < POOL_START)
    return np.flatnonzero(is_parallel[owners] & has_place & ~is_private)


def _are_arguments(operands: Operands, rows: Array) -> Array:
    arguments, columns = operands.arguments, operands.rows
    addresses = np.append(arguments["address"].astype(np.int64), columns["address"][rows])
    launches = np.append(arguments["launch"], operands.part.launch[columns["task_index"][rows]])
    places = keys.numbered_rows(launches, addresses)
    return keys.contains(places[: arguments.n_rows], places[arguments.n_rows :])


def _shared_by_lanes(roles: Roles, lanes: list[Lane]) -> Shared:
    """`lanes` has each task's."""
    part, all_rows = roles.operands.part, roles.operands.rows
    numbers = np.array([lane[:4] for lane in lanes], np.int64).reshape(-1, 4)
    loops, iterations, workspaces, is_inferred = numbers.T
    rows = _shared_rows(all_rows, loops != 0, is_inferred != 0)
    columns = {key: all_rows[key] for key in ("task_index", "func")}
    own = {key: column[rows] for key, column in (columns | roles.box_columns()).items()}
    own |= roles.kind_columns(rows)
    tasks = {"launch": part.launch, "task": part.task, "loop": loops, "iteration": iterations}
    tasks |= {"workspace": workspaces, "is_complete": roles.operands.complete}
    owners = own.pop("task_index")
    own |= {key: column[owners] for key, column in tasks.items()} | {"row": rows}

    doubts = {reason: flags[rows] for reason, flags in roles.doubts().items()}
    doubts["no_addresses"] = ~is_address(own["base"])
    doubts["only_cache_built"] = is_inferred[owners] != 0
    if is_inferred.any():
        doubts["only_cache_built"] &= ~_are_arguments(roles.operands, rows)
    own["certain"][doubts["no_addresses"] | doubts["only_cache_built"]] |= IGNORED
    axis_rows, _ = keys.spans(own["first_axis"], own["rank"].astype(np.int64))
    return Shared(own, {key: roles.operands.axes[key][axis_rows] for key in AXIS_COLUMNS}, doubts)


def _joined(tables: Iterable[dict[str, Array]]) -> dict[str, Array]:
    first, *others = tables
    return {key: np.concatenate([first[key], *(own[key] for own in others)]) for key in first}


class _Pool:
    """The operands that lanes could share, sorted by loop and by workspace."""

    def __init__(self, parts: list[Shared]) -> None:
        operands, self._axes, doubts = map(_joined, zip(*parts, strict=True))
        sizes = [own.operands["row"].size for own in parts]
        operands["part"] = np.repeat(np.arange(len(parts)), sizes)
        operands["first_axis"] = keys.starts_of_spans(operands["rank"])
        order = np.lexsort([operands[key] for key in ("workspace", "loop", "launch")])
        self.operands = operands = {key: column[order] for key, column in operands.items()}
        self.doubts = {reason: flags[order] for reason, flags in doubts.items()}
        self.groups = np.cumsum(keys.starts_of_runs(operands["launch"], operands["loop"]))
        tasks = keys.ranked_rows(self.groups, operands["task"])
        operands["node"] = keys.node_keys(tasks, operands["func"], operands["op"])
        self.boxes = Boxes(operands, self._axes, doubts_padding=True)

    def trust_sizes(self) -> None:
        """For when nothing more can be learnt of the widths of elements."""
        self.boxes = Boxes(self.operands, self._axes)

    def _access(self, certain: bool) -> Array:
        return self.operands["certain" if certain else "possible"]

    def _search(self, limit: int, *, certain: bool) -> Array:
        places = self.groups, self.operands["workspace"]
        return self.boxes.concurrent(
            self._access(certain), *places, limit, assume_overlap=not certain
        )

    def may_have_pairs(self) -> bool:
        return bool(self._search(1, certain=False).size)

    def _are_of_two_iterations(self, pairs: Array) -> Array:
        iterations = self.operands["iteration"]
        differ: Array = iterations.take(pairs[:, 0]) != iterations.take(pairs[:, 1])
        return differ

    def pairs(self, *, certain: bool) -> tuple[Array, Array]:
        """The lower task first; and a row of each loop that has more than can be listed."""
        pairs = self._search(describing.MAX_PAIRS + 1, certain=certain)
        groups = self.groups[pairs[:, 0]]
        is_full = np.bincount(groups) > describing.MAX_PAIRS
        full_loops = self.groups.searchsorted(np.flatnonzero(is_full))
        kept = pairs.compress(self._are_of_two_iterations(pairs), axis=0)
        nodes = self.operands["node"].take(kept)
        return np.where(nodes[:, :1] > nodes[:, 1:], kept[:, ::-1], kept), full_loops

    def examples(self, loops: Array, kinds: Array, *, certain: bool) -> CountedPairs:
        """A pair for each two kinds that have one in the loops of these rows, with how many
        they have. The tasks of one lane run in turn, which makes them a path."""
        if not loops.size:
            return CountedPairs(np.zeros((0, 2), np.int64), np.zeros(0, np.int64))
        tasks, workspaces = keys.task_of(self.operands["node"]), self.operands["workspace"]
        rows = np.flatnonzero(np.isin(self.groups, self.groups[loops]))
        in_lanes = rows[np.lexsort((tasks[rows], workspaces[rows], self.groups[rows]))]
        follows = ~keys.starts_of_runs(self.groups[in_lanes], workspaces[in_lanes])
        follows &= keys.starts_of_runs(tasks[in_lanes])
        sources, targets = tasks[in_lanes][:-1][follows[1:]], tasks[in_lanes][follows]
        rows = rows[np.argsort(tasks[rows], kind="stable")]
        boxes = Boxes({key: column[rows] for key, column in self.operands.items()}, self._axes)
        graph = NumberedGraph(keys.distinct(tasks), sources, targets)
        places = self.groups[rows], tasks[rows], tasks[rows]
        access = self._access(certain)[rows]
        found = graph.count_overlaps(
            boxes, access, *places, kinds[rows], assume_overlap=not certain
        )
        examples = rows[found.examples]
        is_kept = self._are_of_two_iterations(examples)
        return CountedPairs(examples[is_kept], found.counts[is_kept])


class LaneJudge:
    """`add` what each part of a group of launches has `shared`, in order, and then `finish`."""

    def __init__(self, group: LaunchGroup) -> None:
        self._lanes, self._stream = Lanes(group), group.stream
        self._can_ask_compiler = any(own.kernel.has_calls for own in group.launches.values())
        self._parts: list[Shared] = []

    def shared(self, roles: Roles) -> Shared | None:
        if not self._lanes.of:
            return None
        part = roles.operands.part
        places = zip(part.launch.tolist(), part.task.tolist(), strict=True)
        return _shared_by_lanes(roles, [self._lanes.of.get(place, _NO_LANE) for place in places])

    def add(self, shared: Shared | None) -> None:
        if shared:
            self._parts.append(shared)

    def _suspect_pool(self, again: Again) -> _Pool | None:
        """With all that is known of its operations, unless less already shows it to be clean."""
        pool = _Pool(self._parts)
        if not pool.may_have_pairs():
            return None
        if self._can_ask_compiler:
            self._parts = []
            for roles in again():
                self.add(self.shared(roles))
            pool = _Pool(self._parts)
        pool.trust_sizes()
        return pool

    def _lane(self, pool: _Pool, row: int) -> Lane:
        return self._lanes.of[int(pool.operands["launch"][row]), int(pool.operands["task"][row])]

    def _are_of_one_loop(self, pool: _Pool, pairs: Array) -> Array:
        """Two loops can follow each other with no mark between them."""
        if not pairs.size:
            return np.zeros(0, bool)
        kinds = keys.joined(*keys.task_of(pool.operands["node"])[pairs].T)
        _, firsts, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
        lanes = ([self._lane(pool, row) for row in rows] for rows in pairs[firsts].tolist())
        flags = [not one.inferred or bool(one.keys & other.keys) for one, other in lanes]
        are_of_one: Array = np.array(flags, bool)[kind_of]
        return are_of_one

    def _place(self, pool: _Pool, row: int) -> tuple[int, int, int]:
        return self._stream, int(pool.operands["launch"][row]), int(pool.operands["task"][row])

    def _kinds(self, pool: _Pool) -> Array:
        """Whether two tasks are of one loop depends on the functions of their iterations."""
        tasks, numbers = keys.task_of(pool.operands["node"]), dict[frozenset[int], int]()
        lanes = (self._lane(pool, row) for row in keys.first_rows(tasks).tolist())
        bodies = np.array([numbers.setdefault(lane.keys, len(numbers)) for lane in lanes])
        own = (pool.operands[key] for key in KIND_COLUMNS)
        return keys.numbered_rows(pool.groups, bodies[tasks], *own)

    def _in_doubt(self, pool: _Pool, pairs: Array) -> dict[str, Array]:
        """By reason, which pairs are."""
        is_complete = np.logical_and(*pool.operands["is_complete"].take(pairs).T)
        reasons = reasons_for(pairs, pool.doubts, pool.operands["certain"], pool.boxes)
        is_left = ~np.logical_or.reduce(list(reasons.values()))
        is_left[is_left] = ~self._are_of_one_loop(pool, pairs[is_left])
        reasons["may_be_parallel"] = is_left
        return {reason: applies & is_complete for reason, applies in reasons.items()}

    def _add_doubts(self, pool: _Pool, result: CheckResult) -> None:
        """Of a loop with too many pairs, some are enough: doubts can be millions, and are all
        settled in one way."""
        pairs, full_loops = pool.pairs(certain=False)
        doubts = self._in_doubt(pool, pairs)
        # Races can fill a loop's limit, and may yet be tolerated.
        doubted = pool.groups[pairs[:, 0][np.logical_or.reduce(list(doubts.values()))]]
        full_loops = full_loops[~np.isin(pool.groups[full_loops], doubted)]
        if full_loops.size:
            more = pool.examples(full_loops, self._kinds(pool), certain=False)
            pairs = np.concatenate([pairs, more.pairs])
            doubts = self._in_doubt(pool, pairs)
        for reason, applies in doubts.items():
            if not applies.any():
                continue
            own = pairs.compress(applies, axis=0)
            loops, firsts = grouped(pool.groups[own[:, 0]])
            counts = np.bincount(loops)
            for (first, second), count in zip(own[firsts].tolist(), counts.tolist(), strict=True):
                first_op, second_op = map(
                    keys.op_of, pool.operands["node"][[first, second]].tolist()
                )
                place, second_task = self._place(pool, first), self._place(pool, second)[2]
                result.unknown.append(
                    open_pairs(place, reason, first_op, second_op, count, second_task)
                )

    @staticmethod
    def _sides(pool: _Pool, rows: Array, again: Again) -> Iterator[tuple[int, RaceSide]]:
        for number, roles in enumerate(again() if rows.size else ()):
            sides = RaceSides(roles)
            for row in rows[pool.operands["part"][rows] == number].tolist():
                yield row, sides.of(int(pool.operands["row"][row]))

    def finish(self, again: Again, result: CheckResult) -> None:
        for launch, task in self._lanes.lost:
            result.unknown.append(unknown_at((self._stream, launch, task), "no_lane"))
        if not self._parts or not (pool := self._suspect_pool(again)):
            return
        self._add_doubts(pool, result)
        pairs, full_loops = pool.pairs(certain=True)
        if not (pairs.size or full_loops.size):
            return
        pairs = pairs[~np.isin(pool.groups[pairs[:, 0]], pool.groups[full_loops])]
        listed = describing.distinct_pairs(pool.operands, pairs[self._are_of_one_loop(pool, pairs)])
        more, counts = pool.examples(full_loops, self._kinds(pool), certain=True)
        is_race = self._are_of_one_loop(pool, more)
        more, counts = more[is_race], counts[is_race]
        sides = dict(self._sides(pool, np.union1d(listed, more), again))
        subjects = describing.subjects_of(more, pool.groups, sides.__getitem__)
        more, counts = describing.one_of_each_finding(more, counts, subjects)
        pairs = np.concatenate([listed, more])
        _, bounds = pool.boxes.shared(pairs, assume_overlap=False)
        all_counts = [1] * len(listed) + counts.tolist()
        for (first, second), box, count in zip(pairs.tolist(), bounds, all_counts, strict=True):
            result.overlaps.append(
                describing.overlap(sides[first], sides[second], box, count=count)
            )
        for row in full_loops.tolist():
            result.notes.append(describing.cut_list_note(self._place(pool, row), "a parallel loop"))
