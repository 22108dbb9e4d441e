"""The program that PyPTO compiles a kernel to: as a text, as a binary image, or in a bundle.

`read_program` gives a `Program` of dataclasses, which you can edit, or build yourself, and render.
A field that only an image has is None from a text, and is left out of comparisons.
"""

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
