"""Loaded rows as typed events: each is parsed, or is rejected for the first fault that it has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.records import countries, values
from mobility_core.records.chunks import slots, write_chunk
from mobility_core.records.formats.contents import Rows
from mobility_core.records.layouts import SPARE_CLOCK, Columns, is_called, other_end
from mobility_core.records.positions import read_positions
from mobility_core.records.tallies import JOINED_CLOCK, NETWORKS_MCC, SIMS_MCC, ParseTally
from mobility_core.records.times import HOUR, NO_TIME
from mobility_core.records.times.ambiguity import settle_style
from mobility_core.records.times.columns import EventTimes, TimeReader, written_text


@dataclass(frozen=True)
class Party:
    """One end of each row's call: who it is, and where. Most files have only one end."""

    users: values.Encoded
    """The values are structs of `slot, number, id`."""
    cells: values.Encoded
    groups: values.Encoded
    position: dict[str, Floats]
    """`lat` and `lon`, if the file has them."""
    is_fix: Bools
    """The rows whose position is usable."""

    @property
    def is_placed(self) -> Bools:
        return self.is_fix | values.mask(self.cells.values.is_valid())[self.cells.codes]


@dataclass(frozen=True)
class RowParser:
    """Parses the chunks of one file."""

    file: str
    """What messages call the file."""
    columns: Columns
    time_reader: TimeReader
    years: tuple[int, int]
    crs: str | None
    mcc_is_networks: bool | None = False
    """Whether an `mcc` among the group's columns is the serving network's. None: each chunk's rows show it."""

    @property
    def ends(self) -> list[Columns]:
        """The columns of each party that a row has."""
        return [end for end in (self.columns, other_end(self.columns)) if end]

    def parse(self, rows: Rows, stems: Sequence[Path]) -> ParseTally:
        """Write a chunk for each of the `ends`, at the paths `stems`."""
        time_columns, times = self.read_times(rows.table)
        own, *others = [self._party(rows.table, end) for end in self.ends]
        own, mcc_tally = self._without_networks_mcc(own, rows.table)
        parties = [own, *others]
        style = settle_style(times.number_kinds, everywhere=times.number_kinds)
        time_tally = ParseTally(
            date_orders=times.date_orders,
            number_kinds=times.number_kinds,
            number_styles=Counter([repr(style)]),
            choices=Counter([JOINED_CLOCK] if len(time_columns) > len(self.columns["time"]) else []),
        )
        tallies = [time_tally, mcc_tally]
        malformed = rows.malformed
        for party, is_event, stem in zip(parties, _events_of(parties), stems, strict=True):
            faults = self._faults(party, times)
            is_faulty = np.logical_or.reduce(list(faults.values()))
            rejected = _rejected(party, times, np.flatnonzero(is_event & is_faulty), faults, time_columns, malformed)
            parsed = np.flatnonzero(is_event & ~is_faulty)
            write_chunk(rejected, stem.with_suffix(".rejected"))
            write_chunk(_events(party, times.micros, parsed), stem.with_suffix(".events"))
            tallies.append(_tally(party, times.micros[parsed], rejected))
            malformed = []  # a malformed line counts once
        return ParseTally.of(tallies)

    def read_times(self, table: pa.Table) -> tuple[list[pa.ChunkedArray], EventTimes]:
        """The columns that hold the times, and the times. Mere dates are joined with a time of day beside them."""
        columns = [table[name] for name in self.columns["time"]]
        times = self.time_reader.read(columns)
        if SPARE_CLOCK in self.columns and self.time_reader.are_dates(times):
            [dates] = columns
            [clock] = [table[name] for name in self.columns[SPARE_CLOCK]]
            joined = self.time_reader.read_with_clock(dates, clock)
            if (joined.micros != NO_TIME).any():
                return [dates, clock], joined
        return columns, times

    def is_plausible(self, times: EventTimes) -> Bools:
        """The rows that have a time within the `years`."""
        first_year, last_year = self.years
        return (times.micros >= _new_year(first_year)) & (times.micros < _new_year(last_year + 1))

    def _without_networks_mcc(self, party: Party, table: pa.Table) -> tuple[Party, ParseTally]:
        """An `mcc` that only repeats the start of the cell's id says nothing about the SIM."""
        names = self.columns.get("group", [])
        mcc = next((name for name in names if is_called(name, "mcc")), None)
        if mcc is None or self.mcc_is_networks is False:
            return party, ParseTally()
        own_cells = countries.count_own_cells(table[mcc], party.cells)
        if not (self.mcc_is_networks or countries.mcc_is_the_cells(own_cells)):
            return party, ParseTally(own_cells=own_cells, choices=Counter([SIMS_MCC]))
        groups = _groups(table, [name for name in names if name != mcc])
        return replace(party, groups=groups), ParseTally(own_cells=own_cells, choices=Counter([NETWORKS_MCC]))

    def _party(self, table: pa.Table, names: Columns) -> Party:
        columns = {role: [table[name] for name in names[role]] for role in names}
        positions = read_positions(columns, self.crs, subject=self.file)
        return Party(
            users=_users(columns["user"]),
            cells=values.cell_ids(columns["cell"]) if "cell" in columns else _absent(table),
            groups=_groups(table, names.get("group", [])),
            position={"lat": positions.lat, "lon": positions.lon} if positions else {},
            is_fix=values.is_position(positions.lat, positions.lon) if positions else np.zeros(len(table), bool),
        )

    def _faults(self, party: Party, times: EventTimes) -> dict[str, Bools]:
        """The rows that have each fault, in the order in which the reasons apply."""
        user_ids = party.users.values.field("id")
        return {
            "missing_user": values.mask(user_ids.is_null())[party.users.codes],
            "rounded_user": values.matches(user_ids, values.ROUNDED)[party.users.codes],
            "bad_time": (times.micros == NO_TIME) & ~times.is_rounded,
            "rounded_time": times.is_rounded,
            "implausible_time": ~self.is_plausible(times),
            "bad_position" if party.position else "missing_cell": ~party.is_placed,
        }


def columns_as_used(columns: Columns, choices: Counter[str]) -> Columns:
    """The columns of each role, once a file's rows have settled the doubtful ones."""
    used = {role: names for role, names in columns.items() if role != SPARE_CLOCK}
    if choices[JOINED_CLOCK]:
        used["time"] = [*columns["time"], *columns[SPARE_CLOCK]]
    if choices[NETWORKS_MCC]:
        used["group"] = [name for name in columns["group"] if not is_called(name, "mcc")]
    return {role: names for role, names in used.items() if names}


def _absent(table: pa.Table) -> values.Encoded:
    return values.Encoded(codes=np.zeros(len(table), np.int32), values=pa.nulls(1, pa.string()))


def _groups(table: pa.Table, names: Sequence[str]) -> values.Encoded:
    return countries.read_groups([table[name] for name in names], names) if names else _absent(table)


def _new_year(year: int) -> int:
    return int(np.datetime64(str(year), "us").astype(np.int64))


def _users(columns: Sequence[pa.ChunkedArray]) -> values.Encoded:
    codes, ids = values.ids(columns)
    numbers = np.where(values.mask(ids.is_null()), 0, values.user_numbers(ids))
    return values.Encoded(codes, pa.StructArray.from_arrays([slots(numbers), numbers, ids], ["slot", "number", "id"]))


def _events_of(parties: Sequence[Party]) -> list[Bools]:
    """For each party, the rows in which it is an event.

    A party on another network has no place, and is no event. A row with no place at all counts once, to be rejected.
    """
    own, *others = parties
    if not others:
        return [np.ones(len(own.is_fix), bool)]
    [other] = others
    return [own.is_placed | ~other.is_placed, other.is_placed]


def _events(party: Party, micros: Ints, rows: Ints) -> pa.Table:
    """The parsed rows, by the slot of their user."""
    by_slot = np.argsort(party.users.values.field("slot").to_numpy())
    rank_of_user = np.argsort(by_slot)
    ranks, rows = _sorted_pairs(rank_of_user[party.users.codes[rows]], rows)
    cell_ids = party.cells.values
    cells = pa.StructArray.from_arrays([values.id_hashes(cell_ids), cell_ids], ["number", "id"])
    columns: dict[str, object] = {
        "user": pa.DictionaryArray.from_arrays(ranks, party.users.values.take(by_slot), safe=False),
        "time": micros[rows],
        "cell": pa.DictionaryArray.from_arrays(party.cells.codes[rows], cells, safe=False),
        "group": pa.DictionaryArray.from_arrays(party.groups.codes[rows], party.groups.values, safe=False),
    }
    for role, degrees in party.position.items():
        columns[role] = np.where(party.is_fix, degrees, np.nan)[rows]
    return pa.table(columns)


def _sorted_pairs(keys: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Both arrays in the order of `np.lexsort((rows, keys))`, for numbers below 2**31.

    Each pair is packed into one integer, because NumPy sorts integers several times faster than it finds their order.
    """
    packed = keys.astype(np.int64) << 32 | rows
    packed.sort()
    return (packed >> 32).astype(np.int32), packed & 0xFFFFFFFF


def _rejected(
    party: Party,
    times: EventTimes,
    rows: Ints,
    faults: Mapping[str, Bools],
    time_columns: Sequence[pa.ChunkedArray],
    malformed: list[str],
) -> pa.Table:
    """The faulty rows and the malformed lines, by the slot of their user."""
    if not len(rows) and not malformed:
        return pa.table({"reason": pa.array([], pa.string())})
    users = party.users.values.take(party.users.codes[rows])
    first_fault = np.select([has_fault[rows] for has_fault in faults.values()], list(range(len(faults))))
    columns = {
        "slot": users.field("slot"),
        "user": values.blank(users.field("number"), faults["missing_user"][rows]),
        "user_id": users.field("id"),
        "time": pa.array(times.micros[rows], pa.timestamp("us"), mask=faults["implausible_time"][rows]),
        "cell": party.cells.values.take(party.cells.codes[rows]),
        "group": party.groups.values.take(party.groups.codes[rows]),
        "reason": pa.array(list(faults)).take(first_fault),
        **{role: pa.array(degrees[rows], from_pandas=True) for role, degrees in party.position.items()},
    }
    if len(rows):
        columns["text"] = written_text([column.take(rows) for column in time_columns])
    lines = {
        "slot": np.zeros(len(malformed), np.int32),
        "reason": pa.repeat("malformed_row", len(malformed)),
        "text": pa.array(malformed, pa.string()),
    }
    return pa.concat_tables([pa.table(lines), pa.table(columns)], promote_options="default").sort_by("slot")


def _tally(party: Party, parsed_micros: Ints, rejected: pa.Table) -> ParseTally:
    reasons = {count["values"]: count["counts"] for count in pc.value_counts(rejected["reason"]).to_pylist()}
    return ParseTally(
        rows=Counter(reasons | {"parsed": len(parsed_micros)}),
        hours=_histogram(parsed_micros // HOUR),
        group_codes=countries.count_codes(party.groups.codes, party.groups.values),
        key_parts=_count_key_parts(party.cells),
    )


def _count_key_parts(cells: values.Encoded) -> Counter[str]:
    has_id = values.mask(cells.values.is_valid())
    hyphens = pc.count_substring(cells.values.drop_null(), "-").to_numpy()
    rows = np.bincount(cells.codes, minlength=len(cells.values))
    return _histogram(hyphens + 1, weights=rows[has_id])


def _histogram(numbers: Ints, weights: Ints | None = None) -> Counter[str]:
    """Keyed by text, as JSON will be."""
    least = int(numbers.min()) if len(numbers) else 0
    counts = np.bincount(numbers - least, weights)
    return Counter({str(least + index): int(counts[index]) for index in np.flatnonzero(counts).tolist()})
