"""Taking forgotten users out of loaded rows, so that every other user's events stay as they are."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Bools
from mobility_core.records import values
from mobility_core.records.forgotten import Forgotten
from mobility_core.records.formats.contents import Rows
from mobility_core.records.layouts import Columns, other_end

PARTY_COLUMN = re.compile(
    r"(?!(n|max|min|avg|mean|sum|total|count|times|is|has|was)[ _-])"
    r"(.*(?<!per)[ _-])?(user|uid|subscriber|msisdn|imsi|caller|callee|called|calling|counterpart|recipient"
    r"|[ab][ _-]?party|other[ _-]?party|[ab](?=[ _-]?num))([ _-]?(id|num|number|party|a|b|counterpart))?",
    re.IGNORECASE,
)
"""The name of a column that holds users, used by the reader or not. `calls_per_user` and `n_called` are none."""

_SIDE = re.compile(
    r"(?<![a-z0-9])(caller|callee|called|calling|counterpart|recipient|other|[ab](?![a-z0-9])|[ab](?=party|num))",
    re.IGNORECASE,
)
_PERSONAL_DETAIL = re.compile(
    r"imsi|imei|msisdn|name|address|cell|nationality|country"
    r"|(?<![a-z])(id|num|number|lac|tac|ci|cgi|mcc|mnc|lat|latitude|lon|longitude)(?![a-z])",
    re.IGNORECASE,
)
_PLACES = (("cell",), ("lat", "lon"), ("point",))
_PERSONAL_ROLES = ("user", "cell", "lat", "lon", "point", "group")
_FIELD_BREAK = re.compile(r"[\t;|,]")


@dataclass(frozen=True)
class RowEdits:
    """What is to go from some `Rows`."""

    dropped: Bools
    dropped_malformed: Bools
    blanked: Mapping[int, Bools] = field(default_factory=dict)  # the values to empty, by the position of their column

    @property
    def changed(self) -> Bools:
        """The rows of the table that are dropped, or that lose a value."""
        return np.asarray(np.logical_or.reduce([self.dropped, *self.blanked.values()]))

    @property
    def count(self) -> int:
        return int(self.changed.sum() + self.dropped_malformed.sum())

    def apply(self, rows: Rows) -> Rows:
        table = rows.table
        for position, is_blanked in self.blanked.items():
            emptied = values.blank(values.plain(table.column(position)), is_blanked)
            table = table.set_column(position, table.column_names[position], emptied)
        malformed = [line for line, goes in zip(rows.malformed, self.dropped_malformed, strict=True) if not goes]
        return Rows(table.filter(~self.dropped), malformed)


def edits_to_forget(forgotten: Forgotten, header: Sequence[str], columns: Columns, rows: Rows) -> RowEdits:
    """A forgotten user's rows go. A row that is also another user's event stays, without the forgotten one's values."""
    table = rows.table
    dropped = forgotten.has_users([table[name] for name in columns["user"]])
    blanked: dict[int, Bools] = {}
    if other_end(columns):
        dropped, blanked = _edits_to_calls(forgotten, table, columns, own_is_forgotten=dropped)

    used = set(chain.from_iterable(columns.values()))
    unused = {position: name for position, name in enumerate(table.column_names) if name not in used}
    for position, name in unused.items():
        if (is_named := names_forgotten(forgotten, name, table.column(position))).any():
            blanked[position] = is_named

    for position, is_forgotten in list(blanked.items()):
        name = table.column_names[position]
        if name in (*columns["user"], *columns.get("other_user", ())) or PARTY_COLUMN.fullmatch(name.strip()):
            for detail in _details_of(name, unused):
                blanked[detail] = blanked.get(detail, is_forgotten) | is_forgotten
    return RowEdits(dropped, _malformed_lines_of(forgotten, header, columns, rows.malformed), blanked)


def side_of(column: str) -> str | None:
    """The word in a column's name that says which party to a call it tells of, such as `b` or `callee`."""
    side = _SIDE.search(column)
    return side.group().lower() if side else None


def names_forgotten(forgotten: Forgotten, name: str, column: pa.ChunkedArray) -> Bools:
    """The values that name a forgotten user, in a column that has no role."""
    column = values.plain(column)
    if pa.types.is_nested(column.type):
        return _parts_name_forgotten(forgotten, name, column)
    if pa.types.is_temporal(column.type):
        return np.zeros(len(column), bool)
    if pa.types.is_floating(column.type):  # most are coordinates, which would take long to spell out
        column = values.blank(column, values.numbers(column) % 1 != 0)
    is_named = forgotten.is_mentioned_in(column)
    return is_named | forgotten.has_users([column]) if PARTY_COLUMN.fullmatch(name.strip()) else is_named


def _parts_name_forgotten(forgotten: Forgotten, name: str, column: pa.ChunkedArray) -> Bools:
    """For a column of structs, lists or maps."""
    is_named = np.zeros(len(column), bool)
    if pa.types.is_struct(column.type):
        for member, part in zip(column.type, column.flatten(), strict=True):
            is_named |= names_forgotten(forgotten, f"{name}_{member.name}", part)
        return is_named
    if pa.types.is_map(column.type):
        column = column.cast(pa.list_(pa.struct([column.type.key_field, column.type.item_field])))
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if lengths.any():
        row_of_item = np.repeat(np.arange(len(column)), lengths)
        is_named[row_of_item[names_forgotten(forgotten, name, pc.list_flatten(column))]] = True
    return is_named


def _details_of(party_column: str, unused: Mapping[int, str]) -> list[int]:
    """The positions of the columns that tell more of that party, as `b_imei` does of `b_number`."""
    side = side_of(party_column)
    same_side = {position: name for position, name in unused.items() if side and side_of(name) == side}
    return [position for position, name in same_side.items() if _PERSONAL_DETAIL.search(name)]


def _edits_to_calls(
    forgotten: Forgotten, table: pa.Table, own: Columns, own_is_forgotten: Bools
) -> tuple[Bools, dict[int, Bools]]:
    """The rows to drop and the values to empty, where a row has two parties. As in `event_rows._events_of`."""
    other = other_end(own)
    other_is_forgotten = forgotten.has_users([table[name] for name in other["user"]])
    other_is_event = _has_place(table, other)
    own_is_event = _has_place(table, own) | ~other_is_event
    has_event_left = (own_is_event & ~own_is_forgotten) | (other_is_event & ~other_is_forgotten)

    blanked = {}
    for party, partner, is_forgotten in ((own, other, own_is_forgotten), (other, own, other_is_forgotten)):
        for name in _personal_columns(party) - _personal_columns(partner):
            blanked[table.column_names.index(name)] = is_forgotten & has_event_left
    return ~has_event_left, blanked


def _personal_columns(party: Columns) -> set[str]:
    return {name for role in _PERSONAL_ROLES for name in party.get(role, ())}


def _has_place(table: pa.Table, party: Columns) -> Bools:
    has_place = np.zeros(len(table), bool)
    for roles in _PLACES:
        if party.keys() >= set(roles):
            codes, places = values.ids([table[name] for role in roles for name in party[role]])
            has_place |= values.mask(places.is_valid())[codes]
    return has_place


def _malformed_lines_of(forgotten: Forgotten, header: Sequence[str], columns: Columns, lines: Sequence[str]) -> Bools:
    """The lines with a distinctive id anywhere, or with any id in the field that a user would have."""
    if not lines:
        return np.zeros(0, bool)
    is_named = forgotten.is_mentioned_in(pa.chunked_array([lines], pa.string()))
    fields_by_line = [_FIELD_BREAK.split(line) if _FIELD_BREAK.search(line) else line.split() for line in lines]
    for names in (columns["user"], columns.get("other_user")):
        if names and set(names) <= set(header):
            positions = [header.index(name) for name in names]
            is_named |= forgotten.has_users([_field_at(position, fields_by_line) for position in positions])
    return is_named


def _field_at(position: int, fields_by_line: Sequence[Sequence[str]]) -> pa.ChunkedArray:
    fields = [line[position] if position < len(line) else None for line in fields_by_line]
    return pa.chunked_array([fields], pa.string())
