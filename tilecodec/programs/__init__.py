"""Device programs: their text, their image and their bundle."""

from tilecodec.programs._bundle import Bundle, BundleEntry, read_bundle
from tilecodec.programs._model import (
    Expr,
    Function,
    ImageInfo,
    Incast,
    Leaf,
    Operand,
    OperandPositions,
    Operation,
    Outcast,
    RawTensor,
    SlotUpdate,
    Symbol,
    Use,
)
from tilecodec.programs._program import Program
from tilecodec.programs._reader import read_program

__all__ = [
    "Bundle",
    "BundleEntry",
    "Expr",
    "Function",
    "ImageInfo",
    "Incast",
    "Leaf",
    "Operand",
    "OperandPositions",
    "Operation",
    "Outcast",
    "Program",
    "RawTensor",
    "SlotUpdate",
    "Symbol",
    "Use",
    "read_bundle",
    "read_program",
]
