"""Operands from the program's image, with each instance's expression table from the log."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._native.formats import evaluate_syms
from tilecodec._native.log import NAMES
from tilecodec._run.launch import Launch
from tilecodec._run.operands.rows import OperandRows
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec.programs._model import Expr, Function, Sym

_LOCATIONS = {kind: at for at, kind in enumerate(NAMES["location"])} | {"off": 0}
_STATIC_COLUMNS = ("op", "write", "rank", "location", "raw_tensor")
_EXPRESSION = 2**63


class _Template(NamedTuple):
    """A row of the _STATIC_COLUMNS for each operand, and three syms for each of their axes."""

    operands: Array
    syms: Array
    is_whole: bool


_NO_TEMPLATE = _Template(
    np.zeros((0, len(_STATIC_COLUMNS)), np.int64), np.zeros(0, np.uint64), False
)


def _word(sym: Sym) -> int:
    return sym.index + _EXPRESSION if isinstance(sym, Expr) else sym


def _template_of(function: Function) -> _Template:
    operands, syms = [], list[int]()
    for index, op in enumerate(function.operations):
        for number, operand in enumerate(op.inputs + op.outputs):
            assert op.positions  # as the function is an image's
            raw, (offset, _, raw_shape, valid) = (
                function.raw_tensors[operand.raw],
                op.positions[number],
            )
            rank = len(raw.shape)
            starts = offset, raw_shape + rank if valid is None else valid, raw_shape
            if min(starts) < 0 or max(starts) + rank > len(op.attributes):
                rank = 0
            syms += (_word(op.attributes[start + axis]) for axis in range(rank) for start in starts)
            location = _LOCATIONS[raw.location[0]]
            operands.append((index, number >= len(op.inputs), rank, location, operand.raw))
    table = np.array(operands, np.int64).reshape(-1, len(_STATIC_COLUMNS))
    return _Template(table, np.array(syms, np.uint64), True)


class ImageOperands:
    """For the tasks of one group of launches."""

    def __init__(self) -> None:
        self._templates: dict[int, tuple[Function | None, _Template]] = {}  # by the function's id

    def _template(self, launch: Launch, key: int) -> _Template:
        described = launch.function(key)
        if id(described) not in self._templates:
            function = launch.function_in_image(key)
            self._templates[id(described)] = (
                described,
                _template_of(function) if function else _NO_TEMPLATE,
            )
        return self._templates[id(described)][1]

    def of(self, part: Part, wanted: Array) -> tuple[OperandRows, Array]:
        """Those of the wanted tasks, and which tasks have them all. An operand whose expressions
        the log lacks has no axes."""
        functions = part.rows["functions"].take(wanted[part.rows["functions"]["task_index"]])
        kinds, kind_of = part.kinds_of(functions)
        templates = [*(self._template(*kind) for kind in kinds), _NO_TEMPLATE]
        value_spans = part.expression_spans(keys.instance_keys(functions))
        syms, sym_spans = keys.pooled([template.syms for template in templates], kind_of)
        values = part.rows["expression_values"]["value"]
        numbers, known = evaluate_syms(syms, sym_spans, np.ascontiguousarray(values), value_spans)

        static, spans = keys.pooled([template.operands for template in templates], kind_of)
        rows, owners = keys.spans(*spans)
        operands = dict(zip(_STATIC_COLUMNS, static[rows].T, strict=True))
        operands |= {key: functions[key][owners] for key in ("task_index", "func")}
        operands |= {key: np.full(rows.size, -1) for key in ("base", "size")}
        axis_owners = np.repeat(np.arange(rows.size), operands["rank"])
        operands["rank"][axis_owners[~known.reshape(-1, 3).all(axis=1)]] = 0
        kept = numbers.reshape(-1, 3)[operands["rank"][axis_owners] > 0]

        is_whole = np.array([template.is_whole for template in templates])[kind_of]
        submitted = part.rows["tasks"]
        n_whole = np.bincount(functions["task_index"][is_whole], minlength=wanted.size)
        complete = part.having(
            submitted.take(n_whole[submitted["task_index"]] == submitted["functions"])
        )
        complete[operands["task_index"][operands["rank"] == 0]] = False
        return OperandRows(operands, dict(zip(AXIS_COLUMNS, kept.T, strict=True))), complete
