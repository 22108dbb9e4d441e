"""Cell tables, in which the runtime notes who last touched each part of a tensor.

A `TableDesc` says how a cell table is laid out, and a `Table` is a view of its memory.
"""

from tilecodec._errors import FillError
from tilecodec.tables._desc import TableDesc
from tilecodec.tables._files import read_table
from tilecodec.tables._flat import FlatTable
from tilecodec.tables._table import Cell, OpLists, Table

__all__ = ["Cell", "FillError", "FlatTable", "OpLists", "Table", "TableDesc", "read_table"]
