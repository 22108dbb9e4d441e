"""Writes runs whose operations have operands, and finds their overlaps byte by byte.

Like `synthetic`, it shares no code with tilecodec.
"""

import json
import math
from itertools import combinations, product
from typing import NamedTuple

from synthetic import Run

OUTPUT = "output"
TOPO_HEADER = (
    "seqNo,taskId,rootIndex,rootHash,opmagic,leafIndex,leafHash,coreType,psgId,wrapId,"
    "staticSuccCount,successors"
)
OPERAND_HEADER = (
    "seqNo,funcIdx,opIdx,taskId,rootIndex,accessType,base,end,offset,shape,rawShape,location,"
    "allConcrete,rawMagic"
)
#: For each kind of operation, the opcode that reads its operands and the one that writes them.
LEAF_OPERATIONS = {
    "plain": ("COPY_IN", {"opcode": "COPY_OUT"}),
    "atomic": ("COPY_IN", {"opcode": "COPY_OUT", "op_attr": {"op_attr_atomic_add": 1}}),
    "hub": (None, {"opcode": "RESHAPE"}),
    "put": (None, {"opcode": "INDEX_PUT", "op_attr": {"accumulate": False}}),
    "put_add": (None, {"opcode": "INDEX_PUT", "op_attr": {"accumulate": True}}),
    "conv": ("COPY_IN", {"opcode": "L0C_COPY_OUT_CONV"}),
    "gather": ("GATHER", {"opcode": "COPY_OUT"}),
}
#: The numbers of a leaf's tensors: its inputs from here on, its outputs, and its only tile.
FIRST_INPUT, FIRST_OUTPUT, TILE = 1, 101, 200


class Tensor(NamedTuple):
    base: int
    shape: tuple
    width: int = 4
    location: str = "OUTCAST"

    def __getitem__(self, slices):
        slices = slices if isinstance(slices, tuple) else (slices,)
        slices += (slice(None),) * (len(self.shape) - len(slices))
        spans = zip(slices, self.shape, strict=True)
        box = [(own.start or 0, size if own.stop is None else own.stop) for own, size in spans]
        return View(self, tuple(box))


class View(NamedTuple):
    tensor: Tensor
    box: tuple

    def addresses(self):
        base, shape, width, _ = self.tensor
        spans = zip(self.box, shape, strict=True)
        found = set()
        for index in product(*(range(max(start, 0), min(end, n)) for (start, end), n in spans)):
            flat = 0
            for coordinate, extent in zip(index, shape, strict=True):
                flat = flat * extent + coordinate
            found.update(range(base + flat * width, base + (flat + 1) * width))
        return found

    def is_out_of_bounds(self):
        spans = list(zip(self.box, self.tensor.shape, strict=True))
        is_empty = any(end <= start for (start, end), _ in spans)
        return not is_empty and any(start < 0 or end > n for (start, end), n in spans)


class Op(NamedTuple):
    """`after` has the (function, operation) of each predecessor. `line` is in the kernel's file."""

    reads: tuple = ()
    writes: tuple = ()
    after: tuple = ()
    kind: str = "plain"
    line: int = 1

    def operands(self):
        return [(view, False) for view in self.reads] + [(view, True) for view in self.writes]

    def tensors(self):
        """The numbers of its leaf's inputs, and of its outputs."""
        inputs = range(FIRST_INPUT, FIRST_INPUT + len(self.reads))
        return list(inputs), list(range(FIRST_OUTPUT, FIRST_OUTPUT + len(self.writes)))

    def leaf_hash(self):
        kind = list(LEAF_OPERATIONS).index(self.kind)
        return 100_000 * (kind + 1) + 100 * len(self.reads) + len(self.writes)

    def steps(self):
        """The operations of its leaf."""
        (reading, writing), (inputs, outputs) = LEAF_OPERATIONS[self.kind], self.tensors()
        reads = [{"opcode": reading, "ioperands": [it], "ooperands": [TILE]} for it in inputs]
        taken = {"ioperands": [TILE] if reading else inputs}
        writes = [{**writing, **taken, "ooperands": [it]} for it in outputs]
        return reads + writes if reading else writes or [writing]

    def leaf(self):
        incasts, outcasts = ([[tensor, []] for tensor in it] for it in self.tensors())
        casts = {"incasts": incasts, "outcasts": outcasts}
        return {"graphtype": 3, "hash": str(self.leaf_hash()), "operations": self.steps(), **casts}

    def is_atomic_on(self, view):
        return self.kind == "atomic" and view.tensor.base in {w.tensor.base for w in self.writes}


class Function(NamedTuple):
    """`line` is that of its innermost loop. `outcasts` has the assemble slot of each, or -1."""

    ops: list
    loop: str = "i"
    line: int = 1
    outcasts: tuple = ()


class Task(NamedTuple):
    """`lane` is the loop, the iteration and the workspace of a parallel task."""

    functions: list
    lane: tuple | None = None

    def ops(self):
        return {
            (func, index): op
            for func, function in enumerate(self.functions)
            for index, op in enumerate(function.ops)
        }

    def edges(self):
        return {(source, name) for name, op in self.ops().items() for source in op.after}


def closure(edges):
    """The (source, target) of every path."""
    successors, paths = {}, set()
    for source, target in edges:
        successors.setdefault(source, set()).add(target)
    for start in successors:
        seen, stack = set(), [start]
        while stack:
            new = successors.get(stack.pop(), set()) - seen
            seen |= new
            stack += new
        paths |= {(start, end) for end in seen}
    return paths


def hazards(first, second):
    if "hub" in (first.kind, second.kind):
        return
    for (one, one_writes), (other, other_writes) in product(first.operands(), second.operands()):
        are_atomic = first.is_atomic_on(one) and second.is_atomic_on(other)
        if (one_writes or other_writes) and not are_atomic and one.addresses() & other.addresses():
            yield "WAR" if not one_writes else "WAW" if other_writes else "RAW"


def true_overlaps(tasks):
    """Each is (task, first, second task, second, hazard)."""
    found = set()
    for number, task in enumerate(tasks):
        paths = closure(task.edges())
        for (a, first), (b, second) in combinations(task.ops().items(), 2):
            if a[0] != b[0] and (a, b) not in paths:
                found |= {(number, a, number, b, hazard) for hazard in hazards(first, second)}
    for (m, one), (n, other) in combinations(enumerate(tasks), 2):
        lanes = zip(one.lane or (0,), other.lane or (0,), strict=False)
        if [own == theirs for own, theirs in lanes] == [True, False, False]:
            for (a, first), (b, second) in product(one.ops().items(), other.ops().items()):
                found |= {(m, a, n, b, hazard) for hazard in hazards(first, second)}
    return found


def _name(key, function):
    return f"kernel{key}_loop_idx_{function.loop}_Unroll1_PATH0_hiddenfunc_root"


def _operand_row(place, view, writes):
    base, shape, width, location = view.tensor
    lists = [start for start, _ in view.box], [end - start for start, end in view.box], shape
    text = ",".join(f"[{';'.join(map(str, own))}]" for own in lists)
    end = base + width * math.prod(shape)
    return f"{place},{'RW'[writes]},{base},{end},{text},{location},1,0"


def _compiled(key, function, source):
    """A root function, and the graph that it was cut from."""
    calls, steps = [], []
    for index, op in enumerate(function.ops):
        call = {"opcode": "CALL", "opmagic": 10000 + index, "subgraphid": index}
        call |= dict(zip(("ioperands", "ooperands"), op.tensors(), strict=True))
        calls.append({**call, "calleehash": str(op.leaf_hash())})
        steps += ({**it, "subgraphid": index, "file": source, "line": op.line} for it in op.steps())
    root = {"graphtype": 2, "hash": str(1000 + key), "funcmagic": key, "operations": calls}
    graph = {"graphtype": 1, "root_func_magic": key, "file": source, "line": function.line}
    return [{**root, "rawname": _name(key, function)}, {**graph, "operations": steps}]


def _leaves(tasks):
    ops = {op.leaf_hash(): op for task in tasks for op in task.ops().values()}
    return [op.leaf() for op in ops.values()]


def save(folder, tasks, source="/project/kernel.py", before_submit=None, arguments=()):
    """One launch with its output folder. Each function instance gets a key of its own."""
    run, topo, operands, compiled = Run(), [TOPO_HEADER], [OPERAND_HEADER], _leaves(tasks)
    run.launch({0: 4})
    for index, tensor in enumerate(arguments):
        run.log(f"Param {index} Input Slot {100 + index} = {tensor.base:x}.")
    key = 0
    for number, task in enumerate(tasks):
        successors = {name: [] for name in task.ops()}
        for earlier, (func, index) in sorted(task.edges()):
            successors[earlier].append(func << 16 | index)
        for func, function in enumerate(task.functions):
            edges = [(own, index) for index, op in enumerate(function.ops) for own in op.after]
            static = [(own[1], index) for own, index in edges if own[0] == func]
            for index, slot in enumerate(function.outcasts):
                run.log(f"get outcast {index} slot -1/{slot} address &&{index}.")
            run.function(len(function.ops), static, key, _name(key, function))
            for own, index in edges:
                if own[0] != func:
                    run.edge(own, index)
            if before_submit:
                before_submit(run, number, func)
            compiled += _compiled(key, function, source)
            for index, op in enumerate(function.ops):
                op_id, core_type = func << 16 | index, 4 * (op.kind == "hub")
                row = [number, op_id, key, 1000 + key, 10000 + index, 1, op.leaf_hash()]
                row += [core_type, 0, -1, 0, *successors[func, index]]
                topo.append(",".join(map(str, row)))
                place = f"{number},{func},{index},{op_id},{key}"
                operands += (_operand_row(place, *operand) for operand in op.operands())
            key += 1
        run.submit(find_pairs=False)
        if task.lane:
            message = "Parallel ctx enque device task {}, forid={}, iterid={}, wsid={}."
            run.log(message.format(number, *task.lane))
    run.end()
    output = folder / OUTPUT
    (output / "dep_verify_dump").mkdir(parents=True, exist_ok=True)
    (output / "dyn_topo.txt").write_text("\n".join(topo) + "\n")
    (output / "dep_verify_dump/mem_rawtensor_access.csv").write_text("\n".join(operands) + "\n")
    (output / "program.json").write_text(json.dumps({"functions": compiled}))
    run.save(folder / "made.log")
    return folder


def save_on_arguments(folder, tasks):
    """All tensors are the kernel's arguments, so that any may be read before it is written."""
    views = (view for task in tasks for op in task.ops().values() for view, _ in op.operands())
    return save(folder, tasks, arguments={view.tensor.base: view.tensor for view in views}.values())


T = Tensor(4096, (32, 64))
NO_ROWS = Tensor(1 << 20, (1, 64))[:0]
SOURCE = """\
for s in pypto.loop(2, idx_name="s"):
    for i in pypto.loop(2, idx_name="i"):
        pypto.assemble(x + 1.0, [i * 16, 0], t)
    for j in pypto.loop(2, idx_name="j"):
        y = pypto.view(t, [16, 64], [j * 16, 0])  # <b>{0}[a](b)
"""


def writer(view, **options):
    return Function([Op(writes=(view,), line=3, **options)], "i", 2)


def reader(view, **options):
    """Nothing comes of its read, so it does no harm if that is unwritten."""
    return Function([Op((view,), (NO_ROWS,), line=5, **options)], "j", 4)


def readers_then_writers(count, *, through_hub=False):
    """Each reads all of a tensor, and then each writes one of its rows."""
    tensor = Tensor(1 << 30, (count, 4))
    functions = [Function([Op((tensor[:],), (NO_ROWS,), line=5)] * count, "j", 4)]
    if through_hub:
        functions.append(Function([Op(after=tuple((0, op) for op in range(count)), kind="hub")]))
    after = ((1, 0),) * through_hub
    writers = [Op(writes=(tensor[row : row + 1],), after=after, line=3) for row in range(count)]
    return Task([*functions, Function(writers, "i", 2)])


def atomic_adds(count, n_functions=60):
    adds = Function([Op(writes=(T[:8],), kind="atomic")] * (count // n_functions))
    return Task([adds] * n_functions)
