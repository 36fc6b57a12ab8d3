"""A season of records, made a chunk of users at a time."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Ints, batches, hash_integers
from mobility_core.errors import SettingsError
from mobility_core.files import atomic_write
from mobility_core.records.simulator.antennas import AntennaNetwork, build_antennas
from mobility_core.records.simulator.country import read_country
from mobility_core.records.simulator.itineraries import draw_stops
from mobility_core.records.simulator.parties import draw_days, draw_parties
from mobility_core.records.simulator.phones import draw_events
from mobility_core.records.simulator.roads import Roads, build_roads
from mobility_core.records.simulator.tastes import Tastes, build_tastes
from mobility_core.units import MICROSECONDS_PER_SECOND, SECONDS_PER_DAY, SECONDS_PER_HOUR

START = "2024-04-01T00:00+02:00"  # midnight in Italy
MIN_DAYS = 18  # long enough to tell a resident from a visitor
MAX_DAYS = 209  # to the end of summer time, so the clocks never change
FULL_USERS = 1_400_000  # as in the next-location paper. This many get the longest season
CHUNK_USERS = 25_000  # simulated at a time, and written to one file
DUPLICATE_SHARE = 0.01  # of events, which are written twice
SIMULATED_FILES = "simulated-*.parquet"  # the names by which simulated records are known


class _Scenery(NamedTuple):
    """What every simulation shares."""

    roads: Roads
    tastes: Tastes
    antennas: AntennaNetwork


def simulate(users: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Events (`user_id, timestamp, cell_id, nationality`) and cells (`cell_id, lat, lon`), in memory.

    Another seed gives other visitors to the same country.
    """
    _check_arguments(users, seed)
    events = pa.concat_tables(_chunks(users, seed)).to_pandas()
    cells = _scenery().antennas.cells.copy()
    return events, cells


def write_simulation(folder: Path, users: int, seed: int = 0) -> None:
    """Write what `simulate` gives to `events/*.parquet` and `cells.csv`, in bounded memory.

    An earlier simulation in the folder is replaced. Any other events or cells are left alone.
    """
    _check_arguments(users, seed)
    events_folder = folder / "events"
    cells_file = folder / "cells.csv"
    cells_csv = _scenery().antennas.cells.to_csv(index=False, lineterminator="\n").encode()
    if folder.is_file() or _holds_other_data(events_folder, cells_file, cells_csv):
        raise SettingsError(f"{folder} holds data that was not simulated. Choose another folder.")
    with atomic_write(events_folder) as draft:
        draft.mkdir()
        for number, chunk in enumerate(_chunks(users, seed)):
            pq.write_table(chunk, draft / f"simulated-{number:05d}.parquet", compression="zstd")
    with atomic_write(cells_file) as draft:
        draft.write_bytes(cells_csv)


def season_days(users: int) -> int:
    """Fewer users get a shorter season, so that they still meet."""
    days = MAX_DAYS * np.sqrt(users / FULL_USERS)
    return int(np.clip(days, MIN_DAYS, MAX_DAYS))


def _check_arguments(users: int, seed: int) -> None:
    if users < 1:
        raise SettingsError(f"Cannot simulate {users} users. Ask for 1 or more.")
    if not 0 <= seed < 2**64:
        raise SettingsError(f"Cannot use the seed {seed}. Give a whole number from 0 to 2^64 - 1.")


def _holds_other_data(events_folder: Path, cells_file: Path, cells_csv: bytes) -> bool:
    """Whether writing a simulation would replace something that no simulation wrote."""
    simulated_files = set(events_folder.glob(SIMULATED_FILES))
    other_files = set(events_folder.glob("*")) - simulated_files
    if events_folder.is_file() or other_files:
        return True
    if simulated_files:  # the cell table beside them is their own
        return False
    return cells_file.exists() and cells_file.read_bytes() != cells_csv


@cache
def _scenery() -> _Scenery:
    country = read_country()
    roads = build_roads(country)
    tastes = build_tastes(country, roads)
    return _Scenery(roads=roads, tastes=tastes, antennas=build_antennas(country, tastes.appeal))


def _chunks(users: int, seed: int) -> Iterator[pa.Table]:
    for chunk in batches(users, CHUNK_USERS):
        yield _simulate_chunk(range(chunk.start, chunk.stop), season_days(users), seed)


def _simulate_chunk(user_numbers: range, day_count: int, seed: int) -> pa.Table:
    """The events of some users, ordered by user and time.

    Every random number comes from one generator, so a change to the order of the draws changes every simulation.
    """
    scenery = _scenery()
    rng = np.random.default_rng([seed, user_numbers.start])
    parties = draw_parties(len(user_numbers), day_count, scenery.tastes, rng)
    days = draw_days(parties, day_count, scenery.tastes, scenery.roads, rng)
    stops = draw_stops(parties, days, scenery.tastes, scenery.roads, rng)
    events = draw_events(parties, days, stops, rng)

    day = stops.day[events.stop]
    party = days.party[day]
    second = days.date[day] * SECONDS_PER_DAY + (events.hours * SECONDS_PER_HOUR).astype(int)  # of the season
    cell = scenery.antennas.serve(stops.place[events.stop], is_mobile=~parties.is_stationary[party], rng=rng)

    rows = _order_by_device_and_time(events.device, second)
    copies = np.where(rng.random(len(rows)) < DUPLICATE_SHARE, 2, 1)
    copies[second[rows] >= day_count * SECONDS_PER_DAY] = 0  # after the end of the season
    rows = np.repeat(rows, copies)

    microseconds = (int(pd.Timestamp(START).timestamp()) + second[rows]) * MICROSECONDS_PER_SECOND
    return pa.table(
        {
            "user_id": pa.array(_user_ids(user_numbers, seed)).take(events.device[rows]),
            "timestamp": pa.array(microseconds, pa.timestamp("us", "UTC")),
            "cell_id": pa.array(scenery.antennas.cell_id).take(cell[rows]),
            "nationality": pa.array(scenery.tastes.code).take(parties.nationality[party[rows]]),
        }
    )


def _order_by_device_and_time(device: Ints, second: Ints) -> Ints:
    """As `np.lexsort((second, device))`, by one key, which is faster."""
    second_count = int(second.max()) + 1
    return np.argsort(device * second_count + second, kind="stable")


def _user_ids(user_numbers: range, seed: int) -> list[str]:
    """Ids of 16 hexadecimal digits, which look like an operator's hashes and differ between seeds."""
    salt = hash_integers(np.array([seed], np.uint64))
    hashes = hash_integers(salt + np.array(user_numbers, np.uint64))
    return [f"{value:016x}" for value in hashes.tolist()]
