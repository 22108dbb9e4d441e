"""Makes one Parquet file of row groups that were encoded apart, each on any thread.

pyarrow encodes a file's row groups one after another. So each is written as a file of its own, and
their pages are joined. Only the footer, which says where the pages are, has to be made anew. It is
a struct in Thrift's compact protocol; the numbers of its fields are from parquet.thrift.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tilecodec._errors import import_extra
from tilecodec._trace.table import TraceTable, only_used_names

_MAGIC = b"PAR1"
_TAIL_BYTES = 8  # the footer's size, and the magic again
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _, _STRUCT = range(1, 13)
_LONG_LIST = 15
#: Of FileMetaData.
_NUM_ROWS, _ROW_GROUPS = 3, 4
#: Of RowGroup. Older versions of pyarrow number them.
_ORDINAL, _LAST_ORDINAL = 7, 2**15 - 1
#: The fields that are positions in the file, of ColumnMetaData, ColumnChunk and RowGroup. A field
#: that holds structs has theirs.
_Fields = Mapping[int, "_Fields | None"]
_IN_COLUMN_META_DATA: _Fields = {9: None, 10: None, 11: None}
_IN_COLUMN_CHUNK: _Fields = {2: None, 3: _IN_COLUMN_META_DATA}
_IN_ROW_GROUP: _Fields = {1: _IN_COLUMN_CHUNK, 5: None}
_IN_FOOTER: _Fields = {_NUM_ROWS: None, _ROW_GROUPS: _IN_ROW_GROUP}


def parquet_module() -> Any:
    return import_extra("pyarrow.parquet", "parquet", "Parquet output")


def _varint(value: int) -> bytearray:
    found = bytearray()
    while value > 127:
        found.append(value & 127 | 128)
        value >>= 7
    found.append(value)
    return found


class _Footer:
    """The footer of a Parquet file with one row group, and the places in it that must be rewritten.

    `numbers` has the start, the end and the value of the count of rows, and then of each position
    in the file. `groups` has where the list of row groups starts, where its items start, and where
    it ends.
    """

    def __init__(self, data: bytes) -> None:
        self.data, self._at = data, 0
        self.numbers: list[tuple[int, int, int]] = []
        self.groups = 0, 0, 0
        self._ordinal: int | None = None  # where its one byte is
        self._read_struct(_IN_FOOTER)

    def _read_varint(self) -> int:
        value = shift = 0
        while True:
            byte = self.data[self._at]
            self._at += 1
            value |= (byte & 127) << shift
            if byte < 128:
                return value
            shift += 7

    def _read_value(self, kind: int, wanted: _Fields | None) -> None:
        if kind in (_I16, _I32, _I64):
            self._read_varint()
        elif kind == _STRUCT:
            self._read_struct(wanted or {})
        elif kind == _BINARY:
            size = self._read_varint()
            self._at += size
        elif kind in (_LIST, _SET):
            self._read_list(wanted)
        else:
            self._at += 8 if kind == _DOUBLE else 1

    def _read_list(self, wanted: _Fields | None) -> None:
        start = self._at
        count, kind = divmod(self.data[start], 16)
        self._at += 1
        count = self._read_varint() if count == _LONG_LIST else count
        first_item = self._at
        for _ in range(count):
            self._read_value(kind, wanted)
        if wanted is _IN_ROW_GROUP:
            self.groups = start, first_item, self._at

    def _read_struct(self, wanted: _Fields) -> None:
        field = 0
        while True:
            step, kind = divmod(self.data[self._at], 16)
            self._at += 1
            if not kind:
                return
            field = field + step if step else self._read_varint() >> 1
            if wanted is _IN_ROW_GROUP and field == _ORDINAL:
                self._ordinal = self._at
            if kind == _I64 and field in wanted:
                start, value = self._at, self._read_varint() >> 1
                self.numbers.append((start, self._at, value))
            elif kind not in (_TRUE, _FALSE):
                self._read_value(kind, wanted.get(field))

    def row_group(self, ordinal: int, shift: int) -> bytearray:
        """Returns the description of its row group, for pages that move by `shift` bytes. A
        position of 0 stands for none, and stays."""
        found, (_, copied, groups_end) = bytearray(), self.groups
        for start, end, position in self.numbers[1:]:
            found += self.data[copied:start] + _varint(2 * (position and position + shift))
            copied = end
        if self._ordinal:
            found += self.data[copied : self._ordinal] + _varint(2 * min(ordinal, _LAST_ORDINAL))
            copied = self._ordinal + 1
        return found + self.data[copied:groups_end]

    def with_row_groups(self, groups: list[bytearray], n_rows: int) -> bytes:
        """Returns the footer with these row groups in place of its one."""
        (rows_start, rows_end, _), (groups_start, _, groups_end) = self.numbers[0], self.groups
        is_long = len(groups) >= _LONG_LIST
        header = bytes([min(len(groups), _LONG_LIST) * 16 + _STRUCT])
        header += _varint(len(groups)) if is_long else b""
        before = self.data[:rows_start], _varint(2 * n_rows), self.data[rows_end:groups_start]
        return b"".join([*before, header, *groups, self.data[groups_end:]])


class RowGroup(NamedTuple):
    """A row group that was encoded as a whole file: that file's pages, and its footer."""

    pages: Any
    footer: bytes
    n_rows: int


class ParquetWriter:
    #: Readers work on one row group per thread, and skip those that a filter rules out.
    rows_at_once = 1 << 17

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb")
        self._first: RowGroup | None = None
        self._groups: list[bytearray] = []
        self._n_rows = 0

    def encode(self, table: TraceTable) -> RowGroup:
        """Returns the rows as one row group, by letting pyarrow write them as a file in memory."""
        pa = import_extra("pyarrow", "parquet", "Parquet output")
        batch, sink = only_used_names(table).to_arrow(names=True), pa.BufferOutputStream()
        # Where no value can be missing, readers need not be told of each that it is there.
        fields = [field.with_nullable(field.name in table.nullable) for field in batch.schema]
        schema = pa.schema(fields, batch.schema.metadata)
        with parquet_module().ParquetWriter(
            sink,
            schema,
            use_dictionary=list(table.names),
            # Numbers stay plain, because fastparquet misreads wide ones in DELTA_BINARY_PACKED.
            compression="zstd",
            compression_level=1,
            # An index of pages would hold positions, and only those in the footer are moved.
            write_page_index=False,
            write_statistics=[key for key in table if key not in table.names],
            write_batch_size=self.rows_at_once,
        ) as writer:
            rows = pa.Table.from_arrays(batch.columns, schema=schema)
            writer.write_table(rows, row_group_size=max(table.n_rows, 1))  # so there is only one
        data = memoryview(sink.getvalue())
        footer_start = len(data) - _TAIL_BYTES - int.from_bytes(data[-_TAIL_BYTES:][:4], "little")
        pages, footer = data[len(_MAGIC) : footer_start], bytes(data[footer_start:-_TAIL_BYTES])
        return RowGroup(pages, footer, table.n_rows)

    def append(self, group: RowGroup) -> None:
        if not self._first:
            self._first = group._replace(pages=None)
            self._file.write(_MAGIC)
        elif group.n_rows:
            shift = self._file.tell() - len(_MAGIC)
            self._groups.append(_Footer(group.footer).row_group(len(self._groups) + 1, shift))
        else:
            return
        self._file.write(group.pages)
        self._n_rows += group.n_rows

    def finish(self) -> None:
        assert self._first  # every table is written at least once
        footer = self._first.footer
        if self._groups:
            first = _Footer(footer)
            footer = first.with_row_groups([first.row_group(0, 0), *self._groups], self._n_rows)
        self._file.write(footer + len(footer).to_bytes(4, "little") + _MAGIC)

    def close(self) -> None:
        self._file.close()
