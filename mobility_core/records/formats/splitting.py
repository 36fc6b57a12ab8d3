"""Blocks of text as columns. Every line is a record, part of one, empty, or returned as malformed."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mobility_core.records.formats.contents import Rows

EMPTY_ROW = re.compile(rb'^[ "\t,;|]+\n', re.MULTILINE)
"""What a spreadsheet writes for a row with nothing in it."""
NO_CONTENT = ' "\t,;|\0\x1a'


@dataclass(frozen=True)
class BlockSplitter:
    separator: str
    header: Sequence[str]

    def split(self, blocks: Sequence[bytes], names: Sequence[str]) -> Rows:
        """The named columns, as text. Each block is whole lines of UTF-8."""
        wanted = [self.header.index(name) for name in names]
        tables = []
        malformed = []
        for block in blocks:
            rows = self._split_block(block, wanted)
            tables.append(rows.table)
            if rows.malformed:
                one_by_one = self._split_lines(rows.malformed, wanted, rows.table.schema)
                tables.append(one_by_one.table)
                malformed += one_by_one.malformed
        return Rows(pa.concat_tables(tables).rename_columns(names), malformed)

    def _split_block(self, block: bytes, wanted: Sequence[int]) -> Rows:
        rows = self._read_csv(block, wanted)
        if _may_have_empty_rows(rows.table) and EMPTY_ROW.search(block):
            return self._split_block(EMPTY_ROW.sub(b"\n", block), wanted)
        if self._has_lost_records(block, found=len(rows.table) + len(rows.malformed)):
            return Rows(rows.table.slice(0, 0), malformed=block.decode().split("\n"))
        return rows

    def _read_csv(self, block: bytes, wanted: Sequence[int]) -> Rows:
        malformed: list[str] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            malformed.extend(row.text.split("\n"))
            return "skip"

        columns = [str(index) for index in range(len(self.header))]
        included = [columns[index] for index in wanted]
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 2, column_names=columns),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, invalid_row_handler=set_aside),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(included, pa.string()), include_columns=included
            ),
        )
        return Rows(table, malformed)

    def _has_lost_records(self, block: bytes, found: int) -> bool:
        """Whether a stray quote has made the records after it part of one value."""
        if b'"' not in block or block.count(b"\n") <= found:
            return False
        separator = self.separator.encode()
        records = [line for line in block.split(b"\n") if line.count(separator) >= len(self.header) - 1]
        return len(records) > found

    def _split_lines(self, lines: Sequence[str], wanted: Sequence[int], schema: pa.Schema) -> Rows:
        """Each line by itself, so that a broken one takes no other with it."""
        records = []
        malformed = []
        for line in lines:
            if fields := self._fields(line):
                records.append(fields)
            elif line.strip(NO_CONTENT):
                malformed.append(line)
        columns = [[record[index] for record in records] for index in wanted]
        return Rows(pa.table(columns, schema=schema), malformed)

    def _fields(self, line: str) -> list[str] | None:
        """The fields of a line that is one record. Separators at its end do no harm."""
        try:
            fields = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return None
        width = len(self.header)
        surplus = "".join(fields[width:]).strip()
        return fields if len(fields) >= width and not surplus and line.strip(NO_CONTENT) else None


def _may_have_empty_rows(table: pa.Table) -> bool:
    """A quick test: every column has a value of at most one space."""
    return all(pc.any(pc.less(pc.binary_length(column), 2)).as_py() for column in table.columns)
