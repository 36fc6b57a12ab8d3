"""A season of records, made a chunk of users at a time."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import batches, hash_integers
from mobility_core.errors import SettingsError
from mobility_core.files import atomic_write
from mobility_core.records.simulator.country import read_country
from mobility_core.records.simulator.itineraries import draw_stops
from mobility_core.records.simulator.network import Network, build_network
from mobility_core.records.simulator.parties import draw_days, draw_parties
from mobility_core.records.simulator.phones import draw_events
from mobility_core.records.simulator.roads import Roads, build_roads
from mobility_core.records.simulator.tastes import Tastes, build_tastes

START = "2024-04-01T00:00+02:00"
MIN_DAYS = 18  # long enough to tell a resident from a visitor
MAX_DAYS = 209  # to the end of summer time, so the clocks never change
FULL_USERS = 1_400_000
CHUNK_USERS = 25_000
DUPLICATE_SHARE = 0.01


def simulate(users: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Events (`user_id, timestamp, cell_id, nationality`) and cells (`cell_id, lat, lon`), in memory.

    Another seed gives other visitors to the same country.
    """
    _check(users, seed)
    return pa.concat_tables(_chunks(users, seed)).to_pandas(), _world()[2].cells.copy()


def write_simulation(folder: Path, users: int, seed: int = 0) -> None:
    """Write what `simulate` gives to `events/*.parquet` and `cells.csv`, in bounded memory.

    An earlier simulation in the folder is replaced. Any other events or cells are left alone.
    """
    _check(users, seed)
    events, cells = folder / "events", folder / "cells.csv"
    table = _world()[2].cells.to_csv(index=False, lineterminator="\n").encode()
    earlier = set(events.glob("simulated-*.parquet"))
    other_events = events.is_file() or set(events.glob("*")) - earlier
    other_cells = cells.exists() and not earlier and cells.read_bytes() != table
    if folder.is_file() or other_events or other_cells:
        raise SettingsError(f"{folder} holds data that was not simulated. Choose another folder.")
    with atomic_write(events) as draft:
        draft.mkdir()
        for number, chunk in enumerate(_chunks(users, seed)):
            pq.write_table(chunk, draft / f"simulated-{number:05d}.parquet", compression="zstd")
    with atomic_write(cells) as draft:
        draft.write_bytes(table)


def season_days(users: int) -> int:
    """Fewer users get a shorter season, so that they still meet."""
    return int(np.clip(MAX_DAYS * np.sqrt(users / FULL_USERS), MIN_DAYS, MAX_DAYS))


def _check(users: int, seed: int) -> None:
    if users < 1:
        raise SettingsError(f"Cannot simulate {users} users. Ask for 1 or more.")
    if not 0 <= seed < 2**64:
        raise SettingsError(f"Cannot use the seed {seed}. Give a whole number from 0 to 2^64 - 1.")


@cache
def _world() -> tuple[Roads, Tastes, Network]:
    country = read_country()
    roads = build_roads(country)
    tastes = build_tastes(country, roads)
    return roads, tastes, build_network(country, tastes.draw)


def _chunks(users: int, seed: int) -> Iterator[pa.Table]:
    """The events of each chunk of users, ordered by user and time."""
    roads, tastes, network = _world()
    length = season_days(users)
    for chunk in batches(users, CHUNK_USERS):
        rng = np.random.default_rng([seed, chunk.start])
        parties = draw_parties(chunk.stop - chunk.start, length, tastes, rng)
        days = draw_days(parties, length, tastes, roads, rng)
        stops = draw_stops(parties, days, tastes, roads, rng)
        device, stop, hours = draw_events(parties, days, stops, rng)
        day = stops.day[stop]
        party = days.party[day]
        second = days.date[day] * 86_400 + (hours * 3600).astype(int)
        cell = network.serve(stops.place[stop], ~parties.stationary[party], rng)
        rows = np.argsort(device << 32 | second, kind="stable")
        rows = np.repeat(rows, (second[rows] < length * 86_400) * (1 + (rng.random(len(rows)) < DUPLICATE_SHARE)))
        ids = hash_integers(
            hash_integers(np.array([seed], np.uint64)) + np.arange(chunk.start, chunk.stop, dtype=np.uint64)
        )
        microseconds = (int(pd.Timestamp(START).timestamp()) + second[rows]) * 1_000_000
        yield pa.table(
            {
                "user_id": pa.array([f"{user:016x}" for user in ids.tolist()]).take(device[rows]),
                "timestamp": pa.array(microseconds, pa.timestamp("us", "UTC")),
                "cell_id": pa.array(network.cell_id).take(cell[rows]),
                "nationality": pa.array(tastes.code).take(parties.nationality[party[rows]]),
            }
        )
