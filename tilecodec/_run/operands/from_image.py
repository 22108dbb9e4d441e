"""Operands from the program's image, with each instance's expression table from the log."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._native.formats import evaluate_syms
from tilecodec._native.log import NAMES
from tilecodec._run.launch import Launch
from tilecodec._run.operands.rows import OperandRows
from tilecodec._run.part import Part
from tilecodec._trace import keys

_LOCATIONS = {kind: at for at, kind in enumerate(NAMES["location"])} | {"off": 0}
_STATIC_COLUMNS = ("op", "write", "rank", "location", "raw_tensor")


class _Template(NamedTuple):
    """A function's operands as the image has them: a row of the _STATIC_COLUMNS for each, and three
    syms for each of their axes. A sym is a number, or an entry of the expression table."""

    operands: Array
    syms: Array
    is_whole: bool


_NO_TEMPLATE = _Template(
    np.zeros((0, len(_STATIC_COLUMNS)), np.int64), np.zeros(0, np.uint64), False
)


def _template_of(launch: Launch, key: int) -> _Template:
    function, operations = launch.function(key), launch.operations(key)
    if not function or operations is None or operations.positions is None:
        return _NO_TEMPLATE
    of_raws = [(len(raw.shape), _LOCATIONS[raw.location[0]]) for raw in function.raw_tensors]
    raws, positions = operations.operands[:, 1], operations.positions.astype(np.int64)
    ranks, locations = np.array(of_raws, np.int64).reshape(-1, 2)[raws].T
    ops = np.repeat(np.arange(len(operations)), operations.n_operands)
    # An image of release 0.2 does not say where the valid shape is. It follows the raw shape.
    offset, _, raw_shape, *valid = positions.T
    starts = np.stack([offset, *(valid or [raw_shape + ranks]), raw_shape], axis=1)
    ends = starts.max(axis=1, initial=0) + ranks
    ranks[(starts < 0).any(axis=1) | (ends > operations.n_attributes[ops])] = 0
    axes, owners = keys.spans(starts_of_spans(operations.n_attributes)[ops], ranks)
    syms = operations.attributes[(axes[:, None] + starts[owners]).ravel()]
    writes = np.arange(ops.size) >= operations.list_starts[ops, 1]
    return _Template(np.stack([ops, writes, ranks, locations, raws], axis=1), syms, True)


def operands_from_image(part: Part, wanted: Array) -> tuple[OperandRows, Array]:
    """Returns the operands of the wanted tasks, and which tasks have them all. An operand whose
    expressions the log lacks has no axes."""
    functions = part.rows["functions"].take(wanted[part.rows["functions"]["task_index"]])
    templates, template_of = part.per_function(_template_of, functions)
    templates.append(_NO_TEMPLATE)  # so that the list is never empty
    value_spans = part.expression_spans(keys.instance_keys(functions))
    syms, sym_spans = keys.pooled([template.syms for template in templates], template_of)
    values = part.rows["expression_values"]["value"]
    numbers, known = evaluate_syms(syms, sym_spans, np.ascontiguousarray(values), value_spans)

    static, spans = keys.pooled([template.operands for template in templates], template_of)
    rows, owners = keys.spans(*spans)
    operands = dict(zip(_STATIC_COLUMNS, static[rows].T, strict=True))
    operands |= {key: functions[key][owners] for key in ("task_index", "func")}
    operands |= {key: np.full(rows.size, -1) for key in ("base", "size")}
    axis_owners = np.repeat(np.arange(rows.size), operands["rank"])
    operands["rank"][axis_owners[~known.reshape(-1, 3).all(axis=1)]] = 0
    kept = numbers.reshape(-1, 3)[operands["rank"][axis_owners] > 0]

    is_whole = np.array([template.is_whole for template in templates])[template_of]
    submitted = part.rows["tasks"]
    n_whole = np.bincount(functions["task_index"][is_whole], minlength=wanted.size)
    complete = part.having(
        submitted.take(n_whole[submitted["task_index"]] == submitted["functions"])
    )
    complete[operands["task_index"][operands["rank"] == 0]] = False
    return OperandRows(operands, dict(zip(AXIS_COLUMNS, kept.T, strict=True))), complete
