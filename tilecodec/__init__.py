"""Reads and writes the runtime metadata of PyPTO. Only the names in `__all__` are public."""

import importlib

from tilecodec._version import __version__

# Names are imported on first use, so that a command pays only for what it runs.
# Type checkers read __init__.pyi instead.
_EXPORTS = {
    "_analysis.diff": ("Diff", "DiffCount", "Divergence", "diff"),
    "_analysis.history": ("Access", "History", "history"),
    "_analysis.results": (
        "CheckResult",
        "Coverage",
        "Location",
        "Remark",
        "Unknown",
        "UnorderedPair",
    ),
    "_analysis.run_check": ("check",),
    "_analysis.why": ("Explanation", "PathEdge", "SharedCell", "why"),
    "_binding": ("available_kernels", "kernel"),
    "_data_types": ("DataType",),
    "_decode": ("decode",),
    "_errors": ("Error", "FillError"),
    "_open_program": ("read_program",),
    "_program.bundle": ("Bundle", "BundleEntry", "read_bundle"),
    "_program.model": (
        "Expr",
        "Function",
        "ImageInfo",
        "Incast",
        "Leaf",
        "Operand",
        "Operation",
        "Outcast",
        "RawTensor",
        "SlotUpdate",
        "Symbol",
        "Use",
    ),
    "_program.program": ("Program",),
    "_report": ("write_report",),
    "_summary": ("Summary",),
    "_tables.desc": ("TableDesc",),
    "_tables.files": ("read_table",),
    "_tables.flat": ("FlatTable",),
    "_tables.table": ("Cell", "OpId", "OpLists", "Table"),
    "_tiles.hardware": (
        "BLayout",
        "Hardware",
        "SLayout",
        "TileType",
        "layout_name",
        "parse_layout_name",
    ),
    "_tiles.layout": ("TileLayout",),
    "_tiles.outcasts": (
        "OutcastProperty",
        "decode_outcasts",
        "encode_outcasts",
        "format_outcast",
        "outcast_dtype",
        "parse_outcast",
    ),
    "_tiles.tensor": ("TileInfo", "TileTensor"),
    "_trace.batch": ("Batch",),
    "_trace.pairing": ("LaunchFiles",),
    "_trace.replay": ("Replay",),
    "_trace.side_files": ("Topology", "read_topo"),
    "_trace.table": ("FORMAT_VERSION", "TraceTable"),
    "_trace.trace": ("Trace", "iter_trace", "read_trace"),
    "_words": (
        "AccessType",
        "MetaFields",
        "OpIdFields",
        "TagFields",
        "pack_meta",
        "pack_op_ids",
        "pack_tags",
        "unpack_meta",
        "unpack_op_ids",
        "unpack_tags",
    ),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["__version__", *_MODULE_OF]


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tilecodec' has no attribute {name!r}")
    value = globals()[name] = getattr(
        importlib.import_module(f"tilecodec.{_MODULE_OF[name]}"), name
    )
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
