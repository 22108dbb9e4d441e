"""The lines of a program's text, for both the parser and the renderer, and what differs between
releases. A new release is a new entry in DIALECTS."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any, NamedTuple

from tilecodec._errors import Error

_NUMBER = "0|[1-9][0-9]{0,19}"
_SIGNED = "0|-?[1-9][0-9]{0,19}"
_FIELDS: dict[str, tuple[str, Any]] = {
    "%d": (_NUMBER, int),
    "%i": (_SIGNED, int),
    "%x": ("0|[1-9a-f][0-9a-f]{0,15}", lambda digits: int(digits, 16)),
    "%s": (".*", str),
    "%w": ("[^ ]*", str),
}


class Line:
    """A template: %d is unsigned, %i signed, %x hexadecimal, %w a word and %s any text."""

    def __init__(self, template: str) -> None:
        self.template = template
        self._parts = re.split("(%[dixsw])", template)
        self._converters = [(at, _FIELDS[code][1]) for at, code in enumerate(self._parts[1::2])]
        self._format = template.replace("%w", "%s")

    def __call__(self, *values: object) -> str:
        return self._format % values

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        pieces = (f"({_FIELDS[p][0]})" if p in _FIELDS else re.escape(p) for p in self._parts)
        return re.compile("".join(pieces), re.DOTALL)

    def match(self, text: str) -> list[Any] | None:
        found = self._pattern.fullmatch(text)
        if not found:
            return None
        values = found.groups()
        return [convert(values[at]) for at, convert in self._converters]

    def __str__(self) -> str:
        return re.sub("%[sw]", "...", re.sub("%[dix]", "N", self.template))


class OperandRows(NamedTuple):
    """A count, and then that many numbered items."""

    field: str
    heading: Line
    item: Line


SETTINGS = {
    "tensor_mem_budget": Line("#tensorMemBudget:%d"),
    "metadata_mem_budget": Line("#metadataMemBudget:%d"),
    "device_sch_mode": Line("#deviceSchMode:%d"),
    "stitch_function_num_initial": Line("#stitchFunctionNumInitial:%d"),
    "stitch_function_num_step": Line("#stitchFunctionNumStep:%d"),
    "stitch_max_function_num": Line("#stitchMaxFunctionNum:%d"),
    "runtime_outcast_pool_size": Line("#runtimeOutcastPoolSize:%d"),
    "memory_driven_workspace": Line("#memoryDrivenWorkspace:%d"),
    "stitch_function_size": Line("#stitchFunctionsize:%d"),
}
SLOTS, ASSEMBLE_SLOTS = Line("#slot{%d}"), Line("#assembleSlot{%d}")
SYMBOLS = OperandRows("symbols", Line("#symbolCount:%d"), Line("#symbol:%d = %s"))
SLOT_LISTS = (
    OperandRows("input_slots", Line("#inputCount:%d"), Line("#input:%d -> #slot:%i")),
    OperandRows("output_slots", Line("#outputCount:%d"), Line("#output:%d <- #slot:%i")),
    OperandRows(
        "assemble_slots", Line("#assembleSlotCount:%d"), Line("#assembleSlot:%d -> #slot:%i")
    ),
    OperandRows(
        "inplace_slots",
        Line("#outputInplaceSlotCount:%d"),
        Line("#outputInplaceSlot:%d -> #slot:%d"),
    ),
)
SLOT_INDEX = Line("slotindex:%i")
UPDATE_DESC, STATIC_TABLE = Line("#cellMatchTableDesc:%s"), Line("#cellMatchStaticTable:%d")
SCALAR_SYMBOL = Line("#symbol:%d -> #symbolTable:%d")
EXPR_COUNT = Line("#ExprCount:%d")
CODE = {
    field: (Line(f"#{label}Size:%d"), Line(f"#{label}Size:%d #{label}Addr:&0x%x"))
    for field, label in (
        ("expr_code", "ExprCode"),
        ("host_code", "HostControlCode"),
        ("device_code", "DevControlCode"),
    )
}
FUNCTIONS, LEAVES = Line("#func:%d"), Line("#cce:%d")
LEAF = Line("#cce-%d #CoreType:%d #FuncHash:%d")
BEGIN, RULE, END = Line("DevProgram {"), Line("===="), Line("}")

FUNCTION = Line('DevFunction %d #name{"%s"} #mem{%d} #memOut{%d} {')
RAW_TENSOR = Line("<%s> @%d&%i = %s#mem{%d} #off{%d} #%w{%d}")
ROLE = Line("#%w{%i} ")
INCAST, OUTCAST = Line("#incast:%d = %s"), Line("#outcast:%d = %s")
CAST_ARROWS = {"incast": " <- #slot:", "outcast": " -> #slot:"}
CAST_DESC = Line("| #cellMatchTableDesc:%s")
FULL_UPDATE_TABLE = Line("#cellMatchFullUpdateTable:%d")
CONSUMERS = Line("| #stitchPolicyFullCoverConsumerAllOpIdxList:[%w]")
PRODUCERS = Line("| #stitchPolicyFullCoverProducerList:[%w]")
HUB = Line("| #stitchPolicyFullCoverProducerHubOpIdx:%i")
REGION = Line("#offsetAttrIdx:%i | #shapeAttrIdx:%i | #offsetAttr:<%w> | #shapeAttr:<%w>")
FUNCTION_ASSEMBLE_SLOTS = OperandRows(
    "assemble_slots", Line("#assembleSlotSize{%d}"), Line("#assembleSlot_%d{%i}")
)
FUNCTION_COUNTS = {
    "hub_op_count": Line("#hubOpCount:%d"),
    "zero_pred": Line("#zeropred:%d"),
    "zero_pred_aiv": Line("#zeropred-aiv:%d"),
    "zero_pred_aic": Line("#zeropred-aic:%d"),
    "zero_pred_aicpu": Line("#zeropred-aicpu:%d"),
}


#: Only for rendering. csrc/codec/operation_lines.c reads these lines.
OPERATION = Line("= !%d %w #coa{[%w]} #pred{%i} #succ{[%w]} #outSuccIndex{[%w]} #%w{%d}")


def _cast_list(field: str, label: str, kind: str) -> OperandRows:
    return OperandRows(
        field, Line(f"#{label}SlotList{{%d}}"), Line(f"#{label}_%d{{slot=%i,{kind}=%i}}")
    )


class Dialect(NamedTuple):
    name: str
    release_settings: tuple[str, ...]
    update: Line
    has_slot_index: bool
    #: Parts of an update line that appear when their field is not zero.
    update_flags: tuple[tuple[str, Line], ...]
    has_mem_layout: bool
    has_static_tables: bool
    has_operand_index: bool
    incast_use: Line
    full_cover_incast_use: Line | None
    outcast_write: Line
    outcast_read: Line | None
    all_ops: Line
    cast_lists: tuple[OperandRows, ...]
    stitch_label: str
    #: Whether a use counts attributes from the function's first, and so prints the wrong ones.
    pooled_attributes: bool

    @property
    def settings(self) -> tuple[str, ...]:
        common = ("tensor_mem_budget", "metadata_mem_budget", "device_sch_mode")
        return (*common, *self.release_settings, "stitch_function_size")


_V02 = Dialect(
    name="0.2",
    release_settings=("stitch_function_num_initial", "stitch_function_num_step"),
    update=Line("#slot-partial-update-%d:%d"),
    has_slot_index=False,
    update_flags=(),
    has_mem_layout=False,
    has_static_tables=True,
    has_operand_index=True,
    incast_use=Line("| #consumerIdx:!%i | #operandIdx:%i"),
    full_cover_incast_use=None,
    outcast_write=Line("| #producerIdx:!%i | #operandIdx:%i"),
    outcast_read=None,
    all_ops=Line("| #stitchPolicyFullCoverProducerAllOpIdxList:[%w]"),
    cast_lists=(),
    stitch_label="outcastStitch",
    pooled_attributes=False,
)
_MID = _V02._replace(
    name="mid",
    release_settings=("stitch_max_function_num",),
    has_slot_index=True,
    has_mem_layout=True,
    has_static_tables=False,
    has_operand_index=False,
    incast_use=Line("| #consumerIdx:!%i"),
    outcast_write=Line("| #producerIdx:!%i"),
    stitch_label="stitchIndex",
)
_V91 = _MID._replace(
    name="9.1",
    release_settings=(*_MID.release_settings, "runtime_outcast_pool_size"),
    update_flags=(("output_stitch", Line("outputTensorStitchSlot:true")),),
    outcast_write=Line("| #opIdx:!%i | #opType:producer"),
    outcast_read=Line("| #opIdx:!%i | #opType:consumer"),
    all_ops=Line("| #stitchPolicyFullCoverAllOpIdxList:[%w]"),
)
_V92 = _V91._replace(
    name="9.2",
    release_settings=(*_V91.release_settings, "memory_driven_workspace"),
    update=Line("#slot-update-%d:%d"),
    update_flags=(
        ("stitch_mask", Line("stitchCtrlBitMask:0x%x")),
        ("is_partial", Line("isPartial:true")),
    ),
    incast_use=Line("| #partialConsumerIdx:!%i"),
    full_cover_incast_use=Line("| #fullCoverConsumerIdx:!%i"),
    cast_lists=(
        _cast_list("update_outcasts", "updateOutCast", "outcast"),
        _cast_list("stitch_incasts", "stitchIncast", "incast"),
        _cast_list("update_incasts", "updateIncast", "incast"),
        _cast_list("stitch_outcasts", "stitchOutCast", "outcast"),
    ),
    pooled_attributes=True,
)
_BETAS = (
    _V02._replace(name="9.1-beta.3", release_settings=_MID.release_settings),
    _V91._replace(name="9.2-beta.1", release_settings=_V92.release_settings),
    _V92._replace(
        name="9.2-beta.2", update=_V91.update, update_flags=_V92.update_flags[:1], cast_lists=()
    ),
)
#: A text that fits several is taken as the first.
DIALECTS = {dialect.name: dialect for dialect in (_V02, _MID, _V91, _V92, *_BETAS)}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise Error(f"dialect: {name!r} is not one of {', '.join(DIALECTS)}")
    return DIALECTS[name]


def printed_size(size: int) -> int:
    """PyPTO passes sizes through a signed 32-bit integer."""
    low = size % 2**32
    return low if low < 2**31 else low + 2**64 - 2**32


def runs_on(name: str) -> bool:
    """Whether a stored name fills its padding, and so has no NUL to end it."""
    return len(name.encode(errors="surrogateescape")) % 8 == 0
