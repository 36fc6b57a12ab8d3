"""Which column of a file plays which role."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from mobility_core.errors import DataError
from mobility_core.records.settings import Input

Columns: TypeAlias = dict[str, list[int]]
"""For each role, where its columns are in the header."""

POSITION = {
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "lng", "long"),
    "point": ("point", "geometry", "geom", "geom_point", "the_geom", "wkt", "wkb"),
}
AREA_AND_CELL = ("area cell", "lac cell", "lac ci")
OPENCELLID = ("mcc", "net", "area", "cell")
LOOKS_LIKE_DATA = re.compile(r"\d[-:/.,]\d|\d{6}|^\s*\d+\s*$")
"""A first row like this may hold a user id, so no message shows it."""


@dataclass(frozen=True)
class Layout:
    setting: str
    mapped: Mapping[str, str | list[str]]
    usual: Mapping[str, Sequence[str]]
    """For each role, the names to try in order. Names with a space between them are joined."""
    needs: Sequence[Sequence[str]]
    """The sets of roles that each make a file usable."""

    def find(self, header: Sequence[str]) -> Columns:
        """The roles that can be found. A role that is mapped is looked for under no other name."""
        folded = [_fold(name) for name in header]
        found: Columns = {}
        for role, usual in self.usual.items():
            for names in [self.names(role)] if role in self.mapped else [option.split() for option in usual]:
                if all(_fold(name) in folded for name in names):
                    at = [header.index(name) if name in header else folded.index(_fold(name)) for name in names]
                    if role in self.mapped or role != "group" or at[0] not in found.get("cell", ()):
                        found[role] = at
                        break
        return found

    def names(self, role: str) -> list[str]:
        names = self.mapped[role]
        return [names] if isinstance(names, str) else names

    def missing(self, header: Sequence[str]) -> list[str]:
        """The fewest roles that the file lacks. A file may lack its group: the gate sees to that."""
        found = self.find(header)
        mapped = [role for role in self.mapped if role != "group"]
        return min(([r for r in dict.fromkeys([*need, *mapped]) if r not in found] for need in self.needs), key=len)

    def columns(self, header: Sequence[str], file: str) -> Columns:
        if missing := self.missing(header):
            raise DataError(self._advice(header, missing, file))
        found = self.find(header)
        for name in (header[at] for indices in found.values() for at in indices):
            if list(header).count(name) > 1:
                raise DataError(f"{file} has two columns named {name!r}. Rename one of them.")
        has_coordinates = "lat" in found and "lon" in found and "point" not in self.mapped
        unused = ("point",) if has_coordinates else ("lat", "lon")
        return {role: at for role, at in found.items() if role not in unused}

    def _advice(self, header: Sequence[str], missing: list[str], file: str) -> str:
        if any(LOOKS_LIKE_DATA.search(name) or not name.strip().isprintable() for name in header):
            listed = "Its first row is not a header: give a CSV or Parquet table with named columns."
        else:
            listed = f"Its columns are: {', '.join(name.strip()[:60] for name in header[:100] if name.strip())}."
        wanted = [f"{r} ({' + '.join(self.names(r)) if r in self.mapped else self.usual[r][0]})" for r in missing]
        line = {**{role: self.names(role) for role in self.mapped}, **{role: ["COLUMN"] for role in missing}}
        pairs = ", ".join(f"{role}: {n[0] if len(n) == 1 else '[' + ', '.join(n) + ']'}" for role, n in line.items())
        either = " Columns for lat and lon can stand in for cell." if "cell" in missing and len(self.needs) > 1 else ""
        return (
            f"{file} has no column for {', '.join(wanted)}. {listed}{either} "
            f"In params.yaml, set input.{self.setting}: {{{pairs}}}"
        )


def event_layout(input: Input) -> Layout:
    """Our own names, and those of MultiMNO, FlowKit, trackintel and scikit-mobility."""
    usual: dict[str, Sequence[str]] = {
        "user": ("user_id", "msisdn", "uid", "user", "imsi"),
        "time": ("timestamp", "datetime", "tracked_at", "date time", "time"),
        "cell": ("cell_id", "location_id", " ".join(OPENCELLID), *AREA_AND_CELL, "cell"),
        **POSITION,
        "group": ("nationality", "mcc", "imsi"),
    }
    by_cell, by_position = "cell" in input.columns, bool(POSITION.keys() & input.columns.keys())
    if by_cell != by_position:  # the mapping says how events are placed
        usual = {role: names for role, names in usual.items() if role not in (POSITION if by_cell else ["cell"])}
    needs = [("user", "time", *place) for place in (["cell"], ["lat", "lon"], ["point"]) if place[-1] in usual]
    return Layout("columns", input.columns, usual, needs)


def cell_layout(input: Input, key_parts: int) -> Layout:
    """Our own names, and those of MultiMNO, FlowKit and OpenCelliD, whose key gets as many parts as the events'."""
    usual = {
        "cell": ("cell_id", " ".join(OPENCELLID[-key_parts:]), *AREA_AND_CELL, "location_id", "id", "cell"),
        **POSITION,
        "name": ("name",),
        "valid_from": ("valid_from", "valid_date_start", "date_of_first_service"),
        "valid_to": ("valid_to", "valid_date_end", "date_of_last_service"),
    }
    return Layout("cell_columns", input.cell_columns, usual, [("cell", "lat", "lon"), ("cell", "point")])


def _fold(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold()
