from ._analysis.baseline import write_baseline as write_baseline
from ._analysis.check import check as check
from ._analysis.diff import diff as diff
from ._analysis.diff.tally import Diff as Diff, DiffCount as DiffCount, Divergence as Divergence
from ._analysis.history import Access as Access, History as History, history as history
from ._analysis.leaf import LeafOp as LeafOp, LeafOps as LeafOps, leaf_ops as leaf_ops
from ._analysis.op import (
    CellUse as CellUse,
    Execution as Execution,
    OperandUse as OperandUse,
    OpInfo as OpInfo,
    op as op,
)
from ._analysis.races.sharing import SharedBox as SharedBox
from ._analysis.results import (
    CheckResult as CheckResult,
    Coverage as Coverage,
    Location as Location,
    Overlap as Overlap,
    Remark as Remark,
    Side as Side,
    TaskId as TaskId,
    Unknown as Unknown,
    UnorderedPair as UnorderedPair,
)
from ._analysis.schedule import (
    EdgeCount as EdgeCount,
    Schedule as Schedule,
    TaskSummary as TaskSummary,
)
from ._analysis.summary import Summary as Summary
from ._analysis.task_endings import TaskEnding as TaskEnding
from ._analysis.task_view import PathEdge as PathEdge, SharedCell as SharedCell
from ._analysis.why import Explanation as Explanation, why as why
from ._data_types import DataType as DataType
from ._errors import Error as Error, FillError as FillError, InputWarning as InputWarning
from ._log.batch import Batch as Batch
from ._log.table import FORMAT_VERSION as FORMAT_VERSION, TraceTable as TraceTable
from ._native.binding import available_kernels as available_kernels, kernel as kernel
from ._present.decode import decode as decode
from ._present.report import write_report as write_report
from ._present.schedule import tasks as tasks
from ._program.bundle import (
    Bundle as Bundle,
    BundleEntry as BundleEntry,
    read_bundle as read_bundle,
)
from ._program.model import (
    Expr as Expr,
    Function as Function,
    ImageInfo as ImageInfo,
    Incast as Incast,
    Leaf as Leaf,
    Operand as Operand,
    OperandPositions as OperandPositions,
    Operation as Operation,
    Outcast as Outcast,
    RawTensor as RawTensor,
    SlotUpdate as SlotUpdate,
    Symbol as Symbol,
    Use as Use,
)
from ._program.program import Program as Program
from ._record import Recording as Recording, record as record
from ._run.launch_files import LaunchFiles as LaunchFiles
from ._run.logged_program import read_program as read_program
from ._run.replay import Replay as Replay
from ._run.side_files.topo import Topology as Topology, read_topo as read_topo
from ._run.trace import Trace as Trace, iter_trace as iter_trace, read_trace as read_trace
from ._tables.desc import TableDesc as TableDesc
from ._tables.files import read_table as read_table
from ._tables.flat import FlatTable as FlatTable
from ._tables.table import Cell as Cell, OpLists as OpLists, Table as Table
from ._tiles.hardware import (
    BLayout as BLayout,
    Hardware as Hardware,
    SLayout as SLayout,
    TileType as TileType,
    layout_name as layout_name,
    parse_layout_name as parse_layout_name,
)
from ._tiles.layout import TileLayout as TileLayout
from ._tiles.outcasts import (
    OutcastProperty as OutcastProperty,
    decode_outcasts as decode_outcasts,
    encode_outcasts as encode_outcasts,
    format_outcast as format_outcast,
    outcast_dtype as outcast_dtype,
    parse_outcast as parse_outcast,
)
from ._tiles.tensor import TileInfo as TileInfo, TileTensor as TileTensor
from ._version import __version__ as __version__
from ._words import (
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
