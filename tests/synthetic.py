"""A small model of PyPTO's runtime that writes logs, for cases that no capture has.

It shares no code with tilecodec, so it also serves as a reference.
"""

from collections import defaultdict
from itertools import combinations

NW, AW, RD, NONE = 0, 1, 2, 15
UNSET, ALL_ONES = 0xFFFFFFFF, 2**64 - 1
NAMES = {NW: "NW", AW: "AW", RD: "RD", NONE: "NONE"}
TIME = "2026-12-25 12:00:00.000"


def conflict(a, b):
    return a != b or a == NW


def host_record(message, thread=7):
    record = f"[DEBUG] PYPTO({thread}):{TIME} [file.cpp:1][MACHINE]:{message}"[:1023]
    return record if record.endswith("\n") else record + "\n"


def device_records(message, thread=7, pid=5, long=False):
    time = TIME.replace(" ", "-")
    prefix = f"[DEBUG] AICPU({pid},aicpu_scheduler):{time}.000 [file.cpp:1]{thread} Function "
    if not long:
        return f'{prefix}"{message}"'[:1023] + "\n"
    parts = [message[start : start + 824] for start in range(0, len(message), 824)]
    labels = [f"[Segment {i + 1}/{len(parts)}] " * (len(parts) > 1) for i in range(len(parts))]
    flat = (part.rstrip("\n").replace("\n", " ") for part in parts)
    return "".join(f"{prefix}{label}{part}\n" for label, part in zip(labels, flat, strict=True))


class Cell:
    def __init__(self, meta):
        self.cur, self.prev = (meta & 15, meta >> 8 & 255), (meta >> 4 & 15, meta >> 16 & 255)
        self.tag, self.lists = meta >> 32, defaultdict(dict)

    @property
    def meta(self):
        (cur_type, cur_count), (prev_type, prev_count) = self.cur, self.prev
        low = 255 << 24 | prev_count << 16 | cur_count << 8 | prev_type << 4 | cur_type
        return self.tag << 32 | low

    def ids(self, previous):
        kind, count = self.prev if previous else self.cur
        listed = kind in (NW, AW, RD) and count and not (previous and count == 255)
        return [self.lists[kind][index] for index in range(count)] if listed else []

    def text(self, number):
        prev_count = "INVALID" if self.prev[1] == 255 else self.prev[1]
        text = (
            f"cell[{number}]: meta={self.meta:#x} curType={NAMES[self.cur[0]]} "
            f"curCnt={self.cur[1]} prevType={NAMES[self.prev[0]]} prevCnt={prev_count} "
            f"tagId={self.tag:#x}"
        )
        for label, previous in (("prev", True), ("cur", False)):
            if ids := self.ids(previous):
                text += f" {label}=[{','.join(f'{func}!{op}' for func, op in ids)}]"
        return text + "\n"


class Run:
    """Call `launch`; then `function` with its accesses, and `submit`, for each task; then `end`."""

    def __init__(self, device=False, thread=7, pid=5):
        self.device, self.thread, self.pid = device, thread, pid
        self.records, self.tables_at_snapshots, self.unordered = [], [], set()
        self.topo = ["seqNo,taskId,rootIndex,coreType,wrapId,successors"]
        self.launches = 0

    def log(self, message, long=False):
        if self.device:
            self.records.append(device_records(message, self.thread, self.pid, long))
        else:
            self.records.append(host_record(message, self.thread))

    def save(self, path):
        path.write_text("".join(self.records))
        return path

    def save_with_topo(self, folder):
        (folder / "output").mkdir(parents=True, exist_ok=True)
        (folder / "output" / "dyn_topo.txt").write_text("\n".join(self.topo) + "\n")
        self.save(folder / "made.log")
        return folder

    def launch(self, sizes, start=UNSET, first_task=0):
        """`sizes` maps slots to their numbers of cells."""
        self.tables = {slot: [Cell(start) for _ in range(size)] for slot, size in sizes.items()}
        self.task, self.launches = first_task, self.launches + 1
        self._new_task()
        self.log("start control flow.")

    def _new_task(self):
        self.functions, self.edges, self.accesses = [], defaultdict(dict), defaultdict(set)
        self.tag = 1 << 22 | self.task

    def function(self, n_ops=1, static=(), key=0, name=None):
        self.func = len(self.functions)
        self.functions.append((key, n_ops))
        for source, target in static:
            self.edges[self.func, source][self.func, target] = None
        unique = f"RUid{{{self.task},{self.func},{key}}}"
        self.log(f'#trace: #REvent{{{unique},RActDup{{name{{"{name or f"loop{key}"}"}}}}}}')
        self.log(f"#trace: #DEvent{{DUid{{{self.task}}},DActStitchStart{{{unique}}}}}")

    def edge(self, source, op):
        self.log(
            "DeviceStitchContext::HandleOneStitch 0x10 stitchlist 0x20 "
            f"[{source[0]}!{source[1]}] -> [{self.func}!{op}]"
        )
        if (self.func, op) in self.edges[source]:
            self.log("Duplicate stitch ignore.")
        self.edges[source][self.func, op] = None

    def look_up(self, slot, number, kind, op=0, make_edges=True):
        cell, start = self.tables[slot][number], f"CellMatchStitchHandle: cell[{number}]"
        self.accesses[slot, number, self.tag].add((self.func, op, kind))
        self.log(
            f"{start}, cellMatchTableData={0x1000 + slot:#x}, myOpType={kind}, "
            f"mytagId={self.tag:x}, slotIdx={slot}, myTaskid={self.func << 16 | op:x}"
        )
        if cell.cur[0] == NONE:
            self.log(f"{start} early return, curActiveOpType=NONE")
        elif cell.tag != self.tag:
            self.log(f"{start} early return, storedTagId={cell.tag:x} != tagId={self.tag:x}")
        elif sources := cell.ids(previous := not conflict(kind, cell.cur[0])):
            self.log(f"{start} {'prev mutex' if previous else 'mutex op'}, establish deps")
            for source in sources if make_edges else ():
                if source[0] != self.func:
                    self.edge(source, op)
                    self.log(
                        f"Stitch dependency: ({source[0]}!{source[1]}) -> ({self.func}!{op}), "
                        f"cellopType=0, cellopCount=1, slotIdx={slot}, opTagid=0, curOpTagid=0"
                    )

    def name_table(self, slot, number):
        address = f"cellMatchTableData={0x1000 + slot:#x}"
        self.log(f"CellMatchHandleFillEnhanceExec: cell[{number}], {address}")

    def fill(self, slot, number, kind, op=0):
        cell = self.tables[slot][number]
        if conflict(kind, cell.cur[0]):
            cell.prev, cell.cur = cell.cur, (kind, 1)
        else:
            cell.cur = kind, cell.cur[1] + 1 if cell.tag == self.tag else 1
        if cell.tag != self.tag:
            cell.prev, cell.tag = (NONE, 255), self.tag
        cell.lists[kind][cell.cur[1] - 1] = self.func, op
        self.accesses[slot, number, self.tag].add((self.func, op, kind))
        self.name_table(slot, number)
        self.log(
            f"Added opId to cell[{number}]: taskId={self.tag << 32 | self.func << 16 | op:#x} "
            f"(Tagid={self.tag:x}, funcIdx={self.func}, opIdx={op}), "
            f"index={cell.cur[1] - 1}, opType={kind}"
        )

    def snapshot(self, slot, incast=False, ret=0):
        table = "".join(cell.text(number) for number, cell in enumerate(self.tables[slot]))
        self.tables_at_snapshots.append(table)
        tag = f"cellMatchTagId={self.tag:x}, ret={ret:#x}"
        if incast:
            self.log(f"[UpdateSlots]  incast slot {slot}  {tag} CellMatchPartial={table}\n", True)
        else:
            self.log(f"[UpdateSlots]  slot {slot}, {tag}, CellMatchPartial={table}.", True)

    def access(self, slot, number, kind, op=0):
        """Does all that a correct runtime does."""
        self.look_up(slot, number, kind, op)
        self.fill(slot, number, kind, op)
        self.snapshot(slot, incast=kind == RD)

    def submit(self, find_pairs=True):
        self.log(f"#trace: #DEvent{{DUid{{{self.task}}},DActSubmit{{{len(self.functions)}}}}}")
        for func, (key, n_ops) in enumerate(self.functions):
            lines = "".join(self._graph_line(func, op) for op in range(n_ops))
            self.log(
                f"func {func} {lines} #funcKey: {key:x} #gmStackBase: 0\n#funcData: [\n]", True
            )
            for op in range(n_ops):
                after = "".join(
                    f",{owner << 16 | target}" for owner, target in self.edges[func, op]
                )
                self.topo.append(f"{self.task},{func << 16 | op},{key},0,-1{after}")
        if find_pairs:
            self._find_unordered()
        self.task += 1
        self._new_task()

    def _graph_line(self, func, op):
        targets = self.edges[func, op]
        static = ", ".join(f"{target:x}" for owner, target in targets if owner == func)
        stitched = [f"{owner}!{target}" for owner, target in targets if owner != func]
        listed = ",".join(f"[{index}]={target}" for index, target in enumerate(stitched))
        return f"[{op:x}] #predCnt:0 #succList: [{static}]{f' #stitch:[{listed}]' * bool(listed)}\n"

    def _reaches(self, start, goal):
        seen, stack = {start}, [start]
        while stack:
            new = self.edges[stack.pop()].keys() - seen
            seen |= new
            stack += new
        return goal in seen

    def _find_unordered(self):
        for (slot, cell, _), accesses in self.accesses.items():
            for a, b in combinations(sorted(accesses), 2):
                if a[0] != b[0] and conflict(a[2], b[2]) and not self._reaches(a[:2], b[:2]):
                    hazard = "WAR" if a[2] == RD else "RAW" if b[2] == RD else "WAW"
                    where = self.launches - 1, self.task, slot, cell
                    self.unordered.add((*where, hazard, a[:2], b[:2]))

    def end(self):
        self.log("end control flow.")


def small_launches(count, tasks=1, key_of=lambda launch: 0):
    """In each task one function writes a cell, and the next reads it."""
    run = Run()
    for launch in range(count):
        run.launch({0: 2})
        for _ in range(tasks):
            for kind in (NW, RD):
                run.function(key=key_of(launch))
                run.access(0, 0, kind)
            run.submit()
        run.end()
    return run


def hostile_run(path):
    run = Run()
    run.launch({0: 2}, ALL_ONES)
    for name in ('=cmd|"/c calc",x', "\x07\x1b]0;title\x9b2J</script><img src=x onerror=alert(1)>"):
        run.function(key=len(run.functions), name=name)
        run.fill(0, 0, NW)
        run.snapshot(0)
    run.submit()
    run.end()
    return run.save(path)


def finished(run):
    run.submit()
    run.end()
    return run


def through_static_edge(static, padding=0):
    """0!0 writes, 1!0 reads and 2!0 writes again. Only 1!0 -> 1!last -> 2!0 can order those."""
    run, last = Run(), 1 + padding
    run.launch({0: 1, 1: 1})
    run.function()
    run.access(0, 0, NW)
    run.function(last + 1, [(last - 1, last)] * static, key=1)
    run.look_up(0, 0, RD, last - 1)
    run.snapshot(0, incast=True)
    run.access(1, 0, NW, last)
    run.function(key=2)
    run.access(1, 0, RD)
    run.access(0, 0, NW)
    return finished(run)
