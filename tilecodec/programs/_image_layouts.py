"""Where each release keeps what in its image. A new release is a new column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from tilecodec._data_types import DataType

RELEASES = ("0.2", "9.1", "9.2")
#: One number for all releases, or one for each. None means that a release lacks the thing.
_PerRelease = int | tuple[int | None, ...]

#: Revisions that are recognised only so that the refusal can name them: (V, H).
OTHER_REVISIONS = {
    (384, 1160): "r0.1.1",
    (456, 2704): "v9.1.0-beta.3",
    (464, 2712): "mid",
    (496, 3008): "v9.2.0-beta.1",
}

# field: (struct format, offset)
_HEADER: dict[str, tuple[str, _PerRelease]] = {
    "config": ("Q", 72),
    "chip": ("I", (168, 192, 192)),
    "workspace": ("Q", (176, 200, 200)),
    "hash": ("Q", (200, 224, 224)),
    "slots": ("I", (208, 232, 232)),
    "runtime_outcast_pool_size": ("I", (212, 236, 300)),
    "assemble_slots": ("I", (216, 240, 236)),
    "inner": ("Q", (224, 256, 248)),
    "exclusive": ("Q", (232, 264, 256)),
    "static_outcast": ("Q", (240, 272, 264)),
    "dynamic_outcast": ("Q", (248, 280, 272)),
    "n_outcasts": ("Q", (256, 288, 280)),
    "more_outcasts": ("Q", (None, None, 288)),
    "parallelism": ("I", (None, 296, 296)),
    "memory_driven_workspace": ("I", (None, None, 308)),
    "spill": ("Q", (264, 304, 312)),
    "spill_cores": ("Q", (None, 312, 320)),
    "general": ("Q", (272, 320, 328)),
    "dynamic_tables": ("Q", (None, 328, 336)),
    "stitch_pool": ("Q", (280, 336, 344)),
    "debug_first": ("Q", (288, 376, 384)),
    "debug_second": ("Q", (296, 384, 392)),
    "stitch_function_num_initial": ("H", (370, None, None)),
    "stitch_function_num_step": ("H", (372, None, None)),
    "stitch_function_size": ("I", (376, 460, 476)),
    "stitch_max_function_num": ("I", (380, 464, 480)),
    "expr_count": ("Q", (424, 512, 536)),
    "outcast_pool_count": ("Q", (1032, 2568, 2976)),
    "slot_state_count": ("Q", (1048, 2608, 3024)),
    "unused_list": ("Q", (512, 600, 624)),
    "cache": ("Q", (1136, 2688, 3104)),
    "data_size": ("Q", (1168, 2720, 3136)),
}

# The vectors, in the order of their data. name: (offsets from V, element sizes)
_CHAIN: dict[str, tuple[_PerRelease, _PerRelease]] = {
    "symbols": (0, 24),
    "name bytes": (16, 1),
    "expression offsets": (40, 8),
    "guard page": (56, 1),
    "expr_code": (72, 1),
    "host_code": (88, 1),
    "device_code": (104, 1),
    "functions": (136, 16),
    "function bytes": (152, 1),
    "leaves": (168, 24),
    "AICPU code": (184, 16),
    "AICPU code words": (200, 4),
    "input_slots": (216, 8),
    "output_slots": (232, 8),
    "scalar_symbols": (248, 8),
    "symbol handlers": ((264, None, None), 16),
    "assemble_slots": ((280, 264, 264), 8),
    "inplace_slots": ((296, 280, 280), 8),
    "updates": ((312, 296, 296), (96, 144, 144)),
    "slot tables": ((328, 312, 312), 8),
    "prefetch hints": ((344, 328, 328), 16),
    "L2 flags": ((360, 344, 344), 1),
}

# The lists in a function's header. name: (offsets, element sizes)
_LOCALS: dict[str, tuple[_PerRelease, _PerRelease]] = {
    "incast addresses": (64, 8),
    "outcast addresses": (80, 8),
    "expression table": (96, 8),
    "raw tensors": ((240, 232, 232), (96, 104, 104)),
    "locations": ((256, 248, 248), 8),
    "tensors": ((272, 264, 264), 8),
    "operations": ((320, 312, 312), 96),
    "operand pool": ((336, 328, 328), (16, 20, 20)),
    "attribute pool": ((352, 344, 344), 8),
    "attribute starts": ((368, 360, 360), 4),
    "callees": ((384, 376, 376), 4),
    "incasts": ((432, 424, 440), (152, 184, 200)),
    "outcasts": ((448, 440, 456), (208, 240, 240)),
    "slot pool": ((464, 456, 472), 4),
    "assemble_slots": ((480, 472, 488), 4),
    "use pool": ((496, 488, 504), (16, 24, 32)),
    "update_outcasts": ((None, None, 568), 8),
    "update_incasts": ((None, None, 584), 8),
    "stitch_incasts": ((None, None, 600), 8),
    "stitch_outcasts": ((None, None, 616), 8),
    "name": ((592, 584, 664), 1),
}

_CAST = {"tensor": ("i", 0), "slots": ("Q", 8), "rank": ("i", 24)}
# The fields of each kind of record. A list is two "Q", and a descriptor is a record of its own.
_RECORDS: dict[str, Mapping[str, tuple[str, _PerRelease]]] = {
    "header": _HEADER,
    "list": {"list": ("Q", 0)},
    "index": {"value": ("Q", 0)},
    "symbol": {"name": ("Q", 0), "index": ("Q", 16)},
    "leaf": {"core_type": ("I", 0), "subgraph": ("I", 4), "hash": ("Q", 8), "wrap_id": ("i", 16)},
    "update": {
        "slot": ("i", 0),
        "output_stitch": ("B", (None, 4, None)),
        "stitch_mask": ("B", (None, None, 4)),
        "is_partial": ("B", (None, None, 5)),
        "desc": ("", 8),
        "table": ("Q", (80, 128, 128)),
    },
    "desc": {
        "rank": ("i", 0),
        "cell_shape": ("i", 4),
        "second_rank": ("q", (24, 32, 32)),
        "products": ("Q", (32, 40, 40)),
        "capacity": ("I", (None, 88, 88)),
        "cell_words": ("I", (None, 112, 112)),
    },
    "function": {
        "hash": ("Q", 0),
        "index": ("Q", 8),
        "hub_op_count": ("Q", 56),
        "first_list": ("Q", 64),
        "zero_pred": ("Q", 112),
        "zero_pred_aiv": ("Q", 120),
        "zero_pred_aic": ("Q", 128),
        "zero_pred_aicpu": ("Q", 144),
        "mem": ("Q", 192),
        "mem_out": ("Q", 200),
    },
    "raw tensor": {
        "offset": ("Q", 0),
        "mem": ("Q", 8),
        "dtype": ("I", 24),
        "rank": ("i", 32),
        "shape": ("Q", 40),
        "role": ("I", (80, 88, 88)),
        "role_index": ("i", (84, 92, 92)),
        "link": ("i", (88, 96, 96)),
    },
    "location": {"kind": ("I", 0), "number": ("I", 4)},
    "operand": {"tensor": ("i", 0), "positions": ("i", 4)},
    "callee": {"leaf": ("i", 0)},
    "operation": {
        "inputs": ("Q", 0),
        "outputs": ("Q", 16),
        "attributes": ("Q", 32),
        "stitch_index": ("I", 48),
        "pred_count": ("i", 52),
        "successors": ("Q", 56),
        "successor_groups": ("Q", 72),
        "opmagic": ("q", 88),
    },
    "incast": {
        **_CAST,
        "uses": ("Q", 32),
        "full_cover_uses": ("Q", (None, None, 48)),
        "desc": ("", (48, 48, 64)),
        "static_table": ("Q", (120, None, None)),
        "all_ops": ("Q", (136, 168, 184)),
    },
    "outcast": {
        **_CAST,
        "uses": ("Q", 40),
        "desc": ("", 56),
        "static_table": ("Q", (128, None, None)),
        "full_update_table": ("Q", (144, 176, 176)),
        "hub": ("i", (160, 192, 192)),
        "full_cover_uses": ("Q", (168, 200, 200)),
        "all_ops": ("Q", (184, 216, 216)),
    },
    "use": {
        "op": ("i", 0),
        "operand_index": ("i", (4, None, None)),
        "offset_index": ("i", (8, 4, 4)),
        "shape_index": ("i", (12, 8, None)),
        "access": ("i", (None, 12, 16)),
    },
}

_TYPES = tuple(DataType)
_TYPES_02 = (*_TYPES[:17], DataType.FP8E5M2, DataType.FP8E4M3, *_TYPES[19:22])


class ImageLayout(NamedTuple):
    release: str
    vectors_at: int
    header_size: int
    function_header_size: int
    max_rank: int
    data_types: tuple[DataType, ...]
    unfilled_slot_index: int
    chain: dict[str, tuple[int, int]]
    locals: dict[str, tuple[int, int]]
    records: dict[str, dict[str, tuple[str, int]]]


def _column(table: Mapping[str, tuple[Any, Any]], column: int) -> dict[str, Any]:
    rows = {
        name: tuple(value[column] if isinstance(value, tuple) else value for value in row)
        for name, row in table.items()
    }
    return {name: row for name, row in rows.items() if None not in row}


LAYOUTS = tuple(
    ImageLayout(
        release=release,
        vectors_at=(392, 480, 504)[column],
        header_size=(1176, 2728, 3144)[column],
        function_header_size=(608, 608, 688)[column],
        max_rank=(5, 6, 6)[column],
        data_types=(_TYPES_02, _TYPES, _TYPES)[column],
        unfilled_slot_index=(0, 0, -1)[column],
        chain=_column(_CHAIN, column),
        locals=_column(_LOCALS, column),
        records={kind: _column(fields, column) for kind, fields in _RECORDS.items()},
    )
    for column, release in enumerate(RELEASES)
)
