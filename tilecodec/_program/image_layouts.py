"""Where each release keeps what in its image. A new release is a new column."""

from __future__ import annotations

from typing import NamedTuple

from tilecodec._data_types import DataType

RELEASES = ("0.2", "9.1", "9.2")
_Offsets = tuple[int | None, ...]

#: Revisions that are recognised only so that the refusal can name them: (V, H).
OTHER_REVISIONS = {
    (384, 1160): "r0.1.1",
    (456, 2704): "v9.1.0-beta.3",
    (464, 2712): "mid",
    (496, 3008): "v9.2.0-beta.1",
}

# name: (struct format, offset in 0.2, in 9.1, in 9.2)
_HEADER: dict[str, tuple[str, _Offsets]] = {
    "config": ("Q", (72, 72, 72)),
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
}

# The vectors, in the order of their data. name: (offsets from V, element sizes)
_CHAIN: dict[str, tuple[_Offsets, int | tuple[int, ...]]] = {
    "symbols": ((0, 0, 0), 24),
    "name bytes": ((16, 16, 16), 1),
    "expression offsets": ((40, 40, 40), 8),
    "guard page": ((56, 56, 56), 1),
    "expr_code": ((72, 72, 72), 1),
    "host_code": ((88, 88, 88), 1),
    "device_code": ((104, 104, 104), 1),
    "functions": ((136, 136, 136), 16),
    "function bytes": ((152, 152, 152), 1),
    "leaves": ((168, 168, 168), 24),
    "AICPU code": ((184, 184, 184), 16),
    "AICPU code words": ((200, 200, 200), 4),
    "input_slots": ((216, 216, 216), 8),
    "output_slots": ((232, 232, 232), 8),
    "scalar_symbols": ((248, 248, 248), 8),
    "symbol handlers": ((264, None, None), 16),
    "assemble_slots": ((280, 264, 264), 8),
    "inplace_slots": ((296, 280, 280), 8),
    "updates": ((312, 296, 296), (96, 144, 144)),
    "slot tables": ((328, 312, 312), 8),
    "prefetch hints": ((344, 328, 328), 16),
    "L2 flags": ((360, 344, 344), 1),
}

# The lists in a function's header. name: (offsets, element sizes)
_LOCALS: dict[str, tuple[_Offsets, int | tuple[int, ...]]] = {
    "incast addresses": ((64, 64, 64), 8),
    "outcast addresses": ((80, 80, 80), 8),
    "expression table": ((96, 96, 96), 8),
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

# Offsets inside records.
_FIELDS: dict[str, _Offsets] = {
    "update.output_stitch": (None, 4, None),
    "update.stitch_mask": (None, None, 4),
    "update.is_partial": (None, None, 5),
    "desc.rank": (24, 32, 32),
    "desc.capacity": (None, 88, 88),
    "incast.uses": (32, 32, 32),
    "incast.full_cover_uses": (None, None, 48),
    "incast.desc": (48, 48, 64),
    "incast.static_table": (120, None, None),
    "incast.all_ops": (136, 168, 184),
    "outcast.uses": (40, 40, 40),
    "outcast.desc": (56, 56, 56),
    "outcast.static_table": (128, None, None),
    "outcast.full_update_table": (144, 176, 176),
    "outcast.hub": (160, 192, 192),
    "outcast.full_cover_uses": (168, 200, 200),
    "outcast.all_ops": (184, 216, 216),
    "use.operand_index": (4, None, None),
    "use.offset_index": (8, 4, 4),
    "use.shape_index": (12, 8, None),
    "use.access": (None, 12, 16),
}

#: u64 fields of a function's header, the same in every release.
FUNCTION_FIELDS = {
    "hash": 0,
    "hub_op_count": 56,
    "zero_pred": 112,
    "zero_pred_aiv": 120,
    "zero_pred_aic": 128,
    "zero_pred_aicpu": 144,
    "mem": 192,
    "mem_out": 200,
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
    header: dict[str, tuple[str, int]]
    chain: dict[str, tuple[int, int]]
    locals: dict[str, tuple[int, int]]
    fields: dict[str, int]


def _lists(
    table: dict[str, tuple[_Offsets, int | tuple[int, ...]]], column: int
) -> dict[str, tuple[int, int]]:
    return {
        name: (offset, sizes if isinstance(sizes, int) else sizes[column])
        for name, (offsets, sizes) in table.items()
        if (offset := offsets[column]) is not None
    }


LAYOUTS = tuple(
    ImageLayout(
        release=release,
        vectors_at=(392, 480, 504)[column],
        header_size=(1176, 2728, 3144)[column],
        function_header_size=(608, 608, 688)[column],
        max_rank=(5, 6, 6)[column],
        data_types=(_TYPES_02, _TYPES, _TYPES)[column],
        unfilled_slot_index=(0, 0, -1)[column],
        header={
            name: (code, at)
            for name, (code, offsets) in _HEADER.items()
            if (at := offsets[column]) is not None
        },
        chain=_lists(_CHAIN, column),
        locals=_lists(_LOCALS, column),
        fields={
            name: at for name, offsets in _FIELDS.items() if (at := offsets[column]) is not None
        },
    )
    for column, release in enumerate(RELEASES)
)
