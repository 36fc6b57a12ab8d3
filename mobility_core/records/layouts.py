"""Which column of a file plays which role."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import TypeAlias

from mobility_core.errors import DataError
from mobility_core.records.settings import OTHER_END, Input, as_list

Columns: TypeAlias = dict[str, list[str]]
"""For each role, the names of its columns as the file spells them."""

POSITION = {
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "lng", "long"),
    "point": ("point", "geometry", "geom", "geom_point", "the_geom", "wkt", "wkb"),
}
AREA_AND_CELL = ("area cell", "lac cell", "lac ci", "lac cid")
OPENCELLID = ("mcc", "net", "area", "cell")
GLOBAL_CELL_KEYS = (OPENCELLID, ("mcc", "mnc", "lac", "ci"), ("mcc", "mnc", "lac", "cid"))
"""The parts of a cell's worldwide id, under the names that tables give them."""
NETWORK_NAMES = ("mnc", "net")
WIDER_PARTS = (("mcc",), NETWORK_NAMES, ("lac", "area"))
"""The names of the country, the network and the area, which come before a cell's own number in its worldwide id."""
CELL_NUMBER_NAMES = ("cell_id", "ci", "cid", "cell")
SPARE_CLOCK = "spare_clock"
"""The role of a time of day beside a time of one column. It is used only if that column holds nothing but dates."""
CELL_PART_NAMES = ("lac", "area", "enb", "enodeb", "ci", "cid", "eci", "nci")
FLOWKIT_CELL_NAMES = ("geom_point", "date_of_first_service")
"""Columns by which FlowKit's table of cells is known."""

DATA_VALUE = re.compile(r"\d[-:/.,]\d|\d{6}|\b\d{4}\b")
"""Part of a time, a coordinate or a long id, which the name of a column does not have."""
MAX_LISTED_COLUMNS = 100
MAX_LISTED_CHARACTERS = 60


@dataclass(frozen=True)
class Layout:
    """How to find the columns of one kind of table."""

    setting: str
    """The key under `input` that holds `mapped`."""
    mapped: Mapping[str, str | list[str]]
    """The user's columns for some roles, by name or by position from 1."""
    usual: Mapping[str, Sequence[str]]
    """For each role, the names to try in order. Names with a space between them are joined."""
    needs: Sequence[Sequence[str]]
    """The sets of roles that each make a file usable."""
    path_columns: Sequence[str] = ()
    """The columns that a file has by its path, besides those of its header."""
    cell_parts: int | None = None
    """As `input.cell_parts`."""

    def names(self, role: str) -> list[str]:
        """The columns that a role is mapped to."""
        return as_list(self.mapped[role])

    def find(self, header: Sequence[str], by_position: bool = True) -> Columns:
        """The roles that can be found. A role that is mapped is looked for under no other name."""
        available = _Names([*header, *self.path_columns], by_position=header if by_position else ())
        found: Columns = {}
        for role in dict.fromkeys([*self.usual, *self.mapped]):
            for option in self._options(role, available, found):
                if names := available.spelled(option):
                    found[role] = names
                    break
        if self.cell_parts and "cell" in found and "cell" not in self.mapped:
            key = _longest_key(available, found["cell"])
            if len(key) >= self.cell_parts:
                found["cell"] = key[-self.cell_parts :]
        return found

    def longest_key(self, header: Sequence[str]) -> list[str]:
        """The columns for as many of the last parts of a cell's worldwide id as the header has."""
        cell = self.find(header).get("cell")
        return _longest_key(_Names(header, by_position=()), cell) if cell else []

    def missing(self, header: Sequence[str], by_position: bool = True) -> list[str]:
        """The fewest roles that the file lacks. A file may lack its group: the gate sees to that."""
        return self._lacking(self.find(header, by_position))

    def is_header(self, row: Sequence[str]) -> bool:
        """Whether a row names the columns needed. A record does not, though it may hold the numbers that are mapped."""
        if self.missing(row, by_position=False):
            return False
        mapped = chain.from_iterable(map(self.names, self.mapped))
        return not (any(name.isdecimal() for name in mapped) and holds_data(row))

    def columns(self, header: Sequence[str], file: str) -> Columns:
        """The roles that are used. A header that lacks a needed one is refused, in a message that names `file`."""
        found = self.find(header)
        if missing := self._lacking(found):
            raise DataError(self._advice(header, missing, file))
        found = _with_one_position(found, prefer_point="point" in self.mapped)
        for name in chain.from_iterable(found.values()):
            if header.count(name) > 1:
                raise DataError(f"{file} has two columns named {name!r}. Rename one of them.")
        return found

    def unmapped_position_columns(self, header: Sequence[str]) -> list[str]:
        """The columns that would be taken for a position only because of their names."""
        usual = {_fold(name) for role, names in POSITION.items() if role not in self.mapped for name in names}
        mapped = {_fold(name) for role in self.mapped for name in self.names(role)}
        return [name for name in header if _fold(name) in usual - mapped]

    def _lacking(self, found: Columns) -> list[str]:
        mapped = [role for role in self.mapped if role not in ("group", "other_group")]
        shortfalls = []
        for need in sorted(self.needs, key=len, reverse=True):  # so that a file with only lat is said to lack lon
            shortfalls.append([role for role in dict.fromkeys([*need, *mapped]) if role not in found])
        return min(shortfalls, key=len)

    def _options(self, role: str, available: "_Names", found: Columns) -> list[list[str]]:
        """The columns that could play a role, best first."""
        if role in self.mapped:
            return [self.names(role)]
        options = [option.split() for option in self.usual[role]]
        if role == SPARE_CLOCK:
            time = found.get("time", [])
            return [option for option in options if len(time) == 1 and available.spelled(option) != time]
        if role == "group" and _mcc_is_the_networks(available, found.get("cell", [])):
            return [option for option in options if "mcc" not in option]
        if role == "cell" and "id" in self.usual[role] and available.has_any(FLOWKIT_CELL_NAMES):
            return [["id"], *options]  # FlowKit's `cell_id` is a row number
        return options

    def _advice(self, header: Sequence[str], missing: list[str], file: str) -> str:
        lacks_position = "point" in missing and "point" not in self.mapped
        if lacks_position:  # most tables have two columns for it
            missing = [*(role for role in missing if role != "point"), "lat", "lon"]
        wanted = []
        for role in missing:
            looked_for = " + ".join(self.names(role)) if role in self.mapped else next(iter(self.usual[role]))
            wanted.append(f"{role} ({looked_for})")
        sentences = [f"{file} has no column for {', '.join(wanted)}."]
        if _is_nameless(header):
            sentences.append(f"Its first row is not a header, so give its {len(header)} columns by position, from 1.")
            placeholder = "POSITION"
        else:
            names = [name.strip()[:MAX_LISTED_CHARACTERS] for name in header[:MAX_LISTED_COLUMNS] if name.strip()]
            sentences.append(f"Its columns are: {', '.join(names)}.")
            placeholder = "COLUMN"
        if "cell" in missing and "user" in self.usual and "lat" in self.usual:
            sentences.append("Columns for lat and lon, or one for point, can stand in for cell.")
        if lacks_position:
            sentences.append("If they are x and y, lat is y. One column for point can stand in for both.")
        if "user" in missing and "user" not in self.mapped:
            sentences.append("If each file or each folder holds one person, user can be (file) or (folder).")
        mapping = {role: self.names(role) for role in self.mapped} | {role: [placeholder] for role in missing}
        sentences.append(f"Set input.{self.setting}: {_as_yaml(mapping)}")
        return " ".join(sentences)


def event_layout(input: Input) -> Layout:
    """Our own names, and those of MultiMNO, FlowKit, trackintel and scikit-mobility."""
    mapped = input.columns
    usual: dict[str, Sequence[str]] = {
        "user": ("user_id", "msisdn", "uid", "user", "imsi"),
        "time": ("timestamp", "datetime", "tracked_at", "date time", "time"),
        SPARE_CLOCK: ("time", "time_of_day", "hour", "hour_of_day"),
        "cell": ("cell_id", "location_id", " ".join(OPENCELLID), *AREA_AND_CELL, "cell"),
        **POSITION,
        "group": ("nationality", "imsi mcc", "mcc", "imsi"),
    }
    maps_cell = "cell" in mapped
    maps_position = any(role in mapped for role in POSITION)
    if maps_cell != maps_position:  # the mapping says how events are placed
        unused = list(POSITION) if maps_cell else ["cell"]
        usual = {role: names for role, names in usual.items() if role not in unused}
    places = [place for place in (["cell"], ["lat", "lon"], ["point"]) if usual.keys() >= set(place)]
    needs = [("user", "time", *place) for place in places]
    return Layout(setting="columns", mapped=mapped, usual=usual, needs=needs, cell_parts=input.cell_parts)


def cell_layout(input: Input, key_parts: int) -> Layout:
    """Our own names, and those of MultiMNO, FlowKit and OpenCelliD, whose key gets as many parts as the events'."""
    keys = [" ".join(key[-key_parts:]) for key in GLOBAL_CELL_KEYS]
    usual = {
        "cell": ("cell_id", *keys, *AREA_AND_CELL, "location_id", "id", "cell"),
        **POSITION,
        "name": ("name", "cell_name", "site_name", "name_id"),
        "valid_from": ("valid_from", "valid_date_start", "date_of_first_service"),
        "valid_to": ("valid_to", "valid_date_end", "date_of_last_service"),
    }
    needs = [("cell", "lat", "lon"), ("cell", "point")]
    return Layout(
        setting="cell_columns", mapped=input.cell_columns, usual=usual, needs=needs, cell_parts=input.cell_parts
    )


def other_end(columns: Columns) -> Columns:
    """The roles of the other party to a call, under their plain names. Empty if a row has one party."""
    return {role: columns[other] for other, role in OTHER_END.items() if other in columns}


def holds_data(row: Sequence[str]) -> bool:
    """Whether a row looks like a record. Such a row may hold a user id, so no message shows it."""
    return any(DATA_VALUE.search(value) for value in row)


class _Names:
    """Finds columns whatever their case, spaces and underscores, and by number among those of `by_position`."""

    def __init__(self, names: Sequence[str], by_position: Sequence[str]) -> None:
        self.exact = set(names)
        positions = {str(position): name for position, name in enumerate(by_position, start=1)}
        self.folded = positions | {_fold(name): name for name in reversed(names)}

    def spelled(self, wanted: Sequence[str]) -> list[str] | None:
        """The columns as the file spells them, if it has them all."""
        spelled = []
        for name in wanted:
            own = name if name in self.exact else self.folded.get(_fold(name))
            if own is None:
                return None
            spelled.append(own)
        return spelled

    def has_any(self, wanted: Sequence[str]) -> bool:
        return any(_fold(name) in self.folded for name in wanted)


@lru_cache(maxsize=1024)
def _fold(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold()


def _longest_key(available: _Names, cell_columns: list[str]) -> list[str]:
    """The cell's own number, after its area, its network and its country, as far as there are columns for those."""
    number = cell_columns[-1]
    key = [number]
    if _fold(number) not in map(_fold, CELL_NUMBER_NAMES):
        return key
    for names in reversed(WIDER_PARTS):
        column = next(filter(None, (available.spelled([name]) for name in names)), None)
        if column is None:
            break
        key = [*column, *key]
    return key


def is_called(column: str, name: str) -> bool:
    """Whatever the case, the spaces and the underscores."""
    return _fold(column) == _fold(name)


def _mcc_is_the_networks(available: _Names, cell_columns: Sequence[str]) -> bool:
    """Whether `mcc` is part of the serving cell's id, and so says nothing about the SIM."""
    if "mcc" in map(_fold, cell_columns):
        return True
    return available.has_any(NETWORK_NAMES) and (len(cell_columns) > 1 or available.has_any(CELL_PART_NAMES))


def _with_one_position(found: Columns, prefer_point: bool) -> Columns:
    uses_coordinates = "lat" in found and "lon" in found and not prefer_point
    unused = ["point"] if uses_coordinates else ["lat", "lon"]
    return {role: names for role, names in found.items() if role not in unused}


def _is_nameless(header: Sequence[str]) -> bool:
    """Whether a header is only positions, or is a record that another tool took for a header."""
    return holds_data(header) or any(name.strip().isdecimal() or not name.strip().isprintable() for name in header)


def _as_yaml(mapping: Columns) -> str:
    pairs = []
    for role, names in mapping.items():
        listed = ", ".join(names)
        pairs.append(f"{role}: [{listed}]" if len(names) > 1 else f"{role}: {listed}")
    return "{" + ", ".join(pairs) + "}"
