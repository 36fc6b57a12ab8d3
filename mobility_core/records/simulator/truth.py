"""What the simulated visitors really did, taken from their itineraries and not from their records."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Ints, run_starts
from mobility_core.errors import SettingsError
from mobility_core.files import atomic_write
from mobility_core.records.simulator.parties import Kind
from mobility_core.records.simulator.season import SIMULATED_FILES
from mobility_core.records.simulator.travels import Travels, check_arguments, draw_travels, load_scenery, timestamps
from mobility_core.records.simulator.week import START
from mobility_core.units import SECONDS_PER_DAY


class Truth(NamedTuple):
    """The tables of a simulation's truth. Times are in UTC, and are cut off at both ends of the season."""

    stays: pd.DataFrame  # user_id, nationality, kind, arrival, departure, is_whole
    nights: pd.DataFrame  # user_id, date, town, place, lat, lon
    visits: pd.DataFrame  # user_id, town, place, lat, lon, arrival, departure
    cells: pd.DataFrame  # cell_id, town, place, lat, lon, is_listed


class _Visits(NamedTuple):
    """The parties' stops in their order, with the two halves of each night joined. All the arrays are (visits,)."""

    first_day: Ints  # an index into Days
    last_day: Ints
    stay: Ints  # a number that rises with each stay of each party
    place: Ints
    arrival: Ints  # the second of the season
    departure: Ints


def simulate_truth(users: int, seed: int = 0) -> Truth:
    """The true stays, nights and visits of the users that `simulate(users, seed)` records, and the cells' towns."""
    check_arguments(users, seed)
    pieces: dict[str, list[pa.Table]] = {name: [] for name in Truth._fields}
    for tables in _chunks(users, seed):
        for name, table in tables.items():
            pieces[name].append(table)
    return Truth(**{name: pa.concat_tables(tables).to_pandas() for name, tables in pieces.items()})


def write_truth(folder: Path, users: int, seed: int = 0) -> None:
    """Write what `simulate_truth` gives to a folder of Parquet files for each table, in bounded memory.

    An earlier truth in the folder is replaced. A folder that holds anything else is refused, and so is one inside
    a simulation's folder.
    """
    check_arguments(users, seed)
    if _holds_other_data(folder):
        raise SettingsError(f"{folder} holds other data than a simulation's truth. Choose another folder.")
    if any(_holds_records(parent) for parent in folder.resolve().parents):
        raise SettingsError(f"In {folder}, the truth would be read as simulated records. Choose another folder.")
    with atomic_write(folder) as draft:
        for name in Truth._fields:
            (draft / name).mkdir(parents=True)
        for number, tables in enumerate(_chunks(users, seed)):
            for name, table in tables.items():
                pq.write_table(table, draft / name / f"truth-{number:05d}.parquet", compression="zstd")


def _holds_other_data(folder: Path) -> bool:
    own_files = {file for name in Truth._fields for file in folder.glob(f"{name}/truth-*.parquet")}
    return folder.is_file() or any(path.is_file() and path not in own_files for path in folder.rglob("*"))


def _holds_records(folder: Path) -> bool:
    return any(folder.glob(f"events/{SIMULATED_FILES}"))


def _chunks(users: int, seed: int) -> Iterator[dict[str, pa.Table]]:
    """The tables in pieces, by name."""
    yield {"cells": _cell_table()}
    for travels in draw_travels(users, seed):
        visits = _join_stops(travels)
        yield {
            "stays": _stay_table(travels, visits),
            "nights": _night_table(travels),
            "visits": _visit_table(travels, visits),
        }


def _join_stops(travels: Travels) -> _Visits:
    days = travels.days
    stops = travels.stops
    begins_stay = days.is_arrival.copy()
    begins_stay[run_starts(days.party)] = True  # also for those who were there before the season
    stay_of_day = begins_stay.cumsum()

    season_end = travels.day_count * SECONDS_PER_DAY
    since = travels.second(stops.day, stops.since)
    until = np.minimum(travels.second(stops.day, stops.until), season_end)
    order = np.lexsort((stops.since, stops.day))
    order = order[since[order] < season_end]
    starts, ends = _runs(stay_of_day[stops.day[order]], stops.place[order])
    first = order[starts]
    last = order[ends]
    return _Visits(
        first_day=stops.day[first],
        last_day=stops.day[last],
        stay=stay_of_day[stops.day[first]],
        place=stops.place[first],
        arrival=since[first],
        departure=until[last],
    )


def _stay_table(travels: Travels, visits: _Visits) -> pa.Table:
    days = travels.days
    first_visit, last_visit = _runs(visits.stay)
    stay, device = _rows_by_device(travels, visits.first_day[first_visit])
    first = first_visit[stay]
    last = last_visit[stay]
    party = days.party[visits.first_day[first]]
    has_left = days.is_departure[visits.last_day[last]] & (visits.departure[last] < travels.day_count * SECONDS_PER_DAY)
    return pa.table(
        {
            "user_id": travels.user_id.take(device),
            "nationality": pa.array(load_scenery().tastes.code).take(travels.parties.nationality[party]),
            "kind": pa.array([kind.name.lower() for kind in Kind]).take(travels.parties.kind[party]),
            "arrival": timestamps(visits.arrival[first]),
            "departure": timestamps(visits.departure[last]),
            "is_whole": days.is_arrival[visits.first_day[first]] & has_left,
        }
    )


def _night_table(travels: Travels) -> pa.Table:
    """Every party is at its lodging from midnight to six, so that is where it is at 04:00."""
    days = travels.days
    evenings = np.flatnonzero(~days.is_departure)
    evening, device = _rows_by_device(travels, evenings)
    day = evenings[evening]
    date = np.datetime64(pd.Timestamp(START).date()) + days.date[day]
    columns = {"user_id": travels.user_id.take(device), "date": date.astype("datetime64[us]")}
    return pa.table(columns | _place_columns(days.evening[day]))


def _visit_table(travels: Travels, visits: _Visits) -> pa.Table:
    visit, device = _rows_by_device(travels, visits.first_day)
    return pa.table(
        {
            "user_id": travels.user_id.take(device),
            **_place_columns(visits.place[visit]),
            "arrival": timestamps(visits.arrival[visit]),
            "departure": timestamps(visits.departure[visit]),
        }
    )


def _cell_table() -> pa.Table:
    """A cell that the operator's table lacks serves many places, so it has none here."""
    antennas = load_scenery().antennas
    is_listed = np.arange(len(antennas.cell_id)) < len(antennas.cells)
    listed_row = pa.array(np.arange(len(is_listed)), mask=~is_listed)
    listed = _place_columns(antennas.place) | {name: pa.array(antennas.cells[name]) for name in ("lat", "lon")}
    columns = {name: column.take(listed_row) for name, column in listed.items()}
    return pa.table({"cell_id": antennas.cell_id, **columns, "is_listed": is_listed})


def _place_columns(place: Ints) -> dict[str, pa.Array]:
    return {name: column.take(place) for name, column in _places().items()}


@cache
def _places() -> dict[str, pa.Array]:
    country = load_scenery().country
    name = pa.array(country.name)
    town = name.take(country.town_of_places())
    return {"town": town, "place": name, "lat": pa.array(country.lat), "lon": pa.array(country.lon)}


def _rows_by_device(travels: Travels, day: Ints) -> tuple[Ints, Ints]:
    """Repeat a party's rows, which fall on these days, for each of its devices: the row and the device, by device."""
    row, device = travels.parties.devices(travels.days.party[day])
    order = np.argsort(device, kind="stable")
    return row[order], device[order]


def _runs(*columns: Ints) -> tuple[Ints, Ints]:
    """The first and the last row of each run of equal rows."""
    starts = run_starts(*columns)
    return starts, np.append(starts[1:], len(columns[0])) - 1
