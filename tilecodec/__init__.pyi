from . import programs as programs, tables as tables, tiles as tiles, words as words
from ._data_types import DataType as DataType
from ._debugger.check import check as check
from ._debugger.diff import diff as diff
from ._debugger.diff.result import Diff as Diff, DiffCount as DiffCount, Divergence as Divergence
from ._debugger.evidence.task_view import PathEdge as PathEdge, SharedCell as SharedCell
from ._debugger.questions.history import Access as Access, History as History, history as history
from ._debugger.questions.leaf import LeafOp as LeafOp, LeafOps as LeafOps, leaf_ops as leaf_ops
from ._debugger.questions.op import (
    CellUse as CellUse,
    Execution as Execution,
    OperandUse as OperandUse,
    OpInfo as OpInfo,
    op as op,
)
from ._debugger.questions.shared_boxes import SharedBox as SharedBox
from ._debugger.questions.show import show as show
from ._debugger.questions.why import Explanation as Explanation, why as why
from ._debugger.record import Recording as Recording, record as record
from ._debugger.report import write_report as write_report
from ._debugger.schedule import tasks as tasks
from ._debugger.schedule.result import (
    EdgeCount as EdgeCount,
    PathStep as PathStep,
    Schedule as Schedule,
    TaskEnding as TaskEnding,
    TaskSummary as TaskSummary,
)
from ._debugger.verdict.baseline import write_baseline as write_baseline
from ._debugger.verdict.calls import KernelCall as KernelCall
from ._debugger.verdict.contents import Coverage as Coverage, TaskId as TaskId
from ._debugger.verdict.entries import (
    Overlap as Overlap,
    Race as Race,
    Remark as Remark,
    Side as Side,
    Unknown as Unknown,
    UnorderedPair as UnorderedPair,
)
from ._debugger.verdict.result import CheckResult as CheckResult
from ._debugger.verdict.sarif import to_sarif as to_sarif
from ._errors import Error as Error, FillError as FillError, InputWarning as InputWarning
from ._native.binding import available_kernels as available_kernels, kernel as kernel
from ._run.decode import decode as decode
from ._run.launch import LaunchFiles as LaunchFiles
from ._run.programs import read_program as read_program, read_table_desc as read_table_desc
from ._run.side_files.topo import Topology as Topology, read_topo as read_topo
from ._run.trace import Trace as Trace, iter_trace as iter_trace, read_trace as read_trace
from ._trace.batch import Batch as Batch
from ._trace.replay import Replay as Replay
from ._trace.results import Location as Location
from ._trace.summary import Summary as Summary
from ._trace.table import FORMAT_VERSION as FORMAT_VERSION, TraceTable as TraceTable
from ._version import __version__ as __version__
from .programs import (
    Bundle as Bundle,
    BundleEntry as BundleEntry,
    Expr as Expr,
    Function as Function,
    ImageInfo as ImageInfo,
    Incast as Incast,
    Leaf as Leaf,
    Operand as Operand,
    OperandPositions as OperandPositions,
    Operation as Operation,
    Outcast as Outcast,
    Program as Program,
    RawTensor as RawTensor,
    SlotUpdate as SlotUpdate,
    Symbol as Symbol,
    Use as Use,
    read_bundle as read_bundle,
)
from .tables import (
    Cell as Cell,
    FlatTable as FlatTable,
    OpLists as OpLists,
    Table as Table,
    TableDesc as TableDesc,
    read_table as read_table,
)
from .tiles import (
    BLayout as BLayout,
    Hardware as Hardware,
    OutcastProperty as OutcastProperty,
    SLayout as SLayout,
    TileInfo as TileInfo,
    TileLayout as TileLayout,
    TileTensor as TileTensor,
    TileType as TileType,
    decode_outcasts as decode_outcasts,
    encode_outcasts as encode_outcasts,
    format_outcast as format_outcast,
    from_nz as from_nz,
    layout_name as layout_name,
    outcast_dtype as outcast_dtype,
    parse_layout_name as parse_layout_name,
    parse_outcast as parse_outcast,
    to_nz as to_nz,
)
from .words import (
    AccessType as AccessType,
    MetaFields as MetaFields,
    OpId as OpId,
    OpIdFields as OpIdFields,
    TagFields as TagFields,
    pack_meta as pack_meta,
    pack_op_ids as pack_op_ids,
    pack_tags as pack_tags,
    unpack_meta as unpack_meta,
    unpack_op_ids as unpack_op_ids,
    unpack_tags as unpack_tags,
)
