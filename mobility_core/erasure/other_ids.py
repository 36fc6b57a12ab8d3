"""Noticing a list that has another kind of id than the records' users, such as IMSIs where those are phone numbers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pyarrow as pa

from mobility_core.erasure.raw_files import whole_files_at
from mobility_core.erasure.whole_files import WholeFile
from mobility_core.errors import DataError
from mobility_core.records import values
from mobility_core.records.forgotten import Forgotten
from mobility_core.records.forgotten_rows import names_forgotten, side_of
from mobility_core.records.layouts import Columns, other_end
from mobility_core.records.settings import Input
from mobility_core.records.sources import open_table, reading

_OWN_ID = re.compile(r"(served[ _-]?)?(imsi|imei|msisdn|uid|user|subscriber|device)([ _-]?id)?", re.IGNORECASE)
_MOST_PAIRS_AN_ID = 1.1  # a few people change their SIM or their phone
_FEWEST_ROWS_A_PAIR = 2  # with one row for each user, any column is one to one


def refuse_other_ids(source: Path, input: Input, listed: Forgotten) -> None:
    """Emptying such an id would leave the person's trace, and take away the only means to find it."""
    for whole in whole_files_at(source, input):
        if column := _column_in_file(whole, listed):
            raise DataError(
                f"Nothing was removed. The list has ids from the column {column!r} of {whole.file.name}, which is not "
                "the one that names users, so their rows would stay. List the ids that the column of users has."
            )


def _column_in_file(whole: WholeFile, listed: Forgotten) -> str | None:
    """A file that the reader refuses is left to the search."""
    with suppress(DataError), reading(whole.file):
        columns = open_table(whole.file, whole.general_layout).columns
        found = (_column_of_other_ids(listed, columns, rows.table) for _, rows in whole.pieces_with_path_columns())
        return next(filter(None, found), None)
    return None


def _column_of_other_ids(listed: Forgotten, columns: Columns, table: pa.Table) -> str | None:
    """One that has a listed id as a second id of a user who is not listed. An IMSI may serve to give the group."""
    used = set(chain.from_iterable(names for role, names in columns.items() if role not in ("group", "other_group")))
    for party in filter(None, (columns, other_end(columns))):
        user = [table[name] for name in party["user"]]
        is_unlisted = ~listed.has_users(user)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name in used or pa.types.is_nested(column.type):
                continue
            is_of_another_party = side_of(name) not in (None, side_of(party["user"][0]))
            if is_of_another_party or not (names_forgotten(listed, name, column) & is_unlisted).any():
                continue
            if (party is columns and _OWN_ID.fullmatch(name.strip())) or _is_one_to_one(user, column):
                return str(name)
    return None


def _is_one_to_one(user: Sequence[pa.ChunkedArray], column: pa.ChunkedArray) -> bool:
    users = values.ids(user)
    others = values.ids([column])
    pairs = len(values.paired(users, others).left)
    distinct_ids = min(len(users.values), len(others.values))
    return pairs <= _MOST_PAIRS_AN_ID * distinct_ids and len(column) >= _FEWEST_ROWS_A_PAIR * pairs
