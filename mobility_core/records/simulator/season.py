"""A season of records."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Ints
from mobility_core.errors import SettingsError
from mobility_core.files import atomic_write
from mobility_core.records.simulator.parties import Kind
from mobility_core.records.simulator.phones import draw_events
from mobility_core.records.simulator.travels import Travels, check_arguments, draw_travels, load_scenery, timestamps
from mobility_core.units import SECONDS_PER_DAY

DUPLICATE_SHARE = 0.01  # of events, which are written twice
SIMULATED_FILES = "simulated-*.parquet"  # the names by which simulated records are known


def simulate(users: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Events (`user_id, timestamp, cell_id, nationality`) and cells (`cell_id, lat, lon`), in memory.

    Another seed gives other visitors to the same country.
    """
    check_arguments(users, seed)
    events = pa.concat_tables(_chunks(users, seed)).to_pandas()
    cells = load_scenery().antennas.cells.copy()
    return events, cells


def write_simulation(folder: Path, users: int, seed: int = 0) -> None:
    """Write what `simulate` gives to `events/*.parquet` and `cells.csv`, in bounded memory.

    An earlier simulation in the folder is replaced. Any other events or cells are left alone.
    """
    check_arguments(users, seed)
    events_folder = folder / "events"
    cells_file = folder / "cells.csv"
    cells_csv = load_scenery().antennas.cells.to_csv(index=False, lineterminator="\n").encode()
    if folder.is_file() or _holds_other_data(events_folder, cells_file, cells_csv):
        raise SettingsError(f"{folder} holds data that was not simulated. Choose another folder.")
    with atomic_write(events_folder) as draft:
        draft.mkdir()
        for number, chunk in enumerate(_chunks(users, seed)):
            pq.write_table(chunk, draft / f"simulated-{number:05d}.parquet", compression="zstd")
    with atomic_write(cells_file) as draft:
        draft.write_bytes(cells_csv)


def _holds_other_data(events_folder: Path, cells_file: Path, cells_csv: bytes) -> bool:
    """Whether writing a simulation would replace something that no simulation wrote."""
    simulated_files = set(events_folder.glob(SIMULATED_FILES))
    other_files = set(events_folder.glob("*")) - simulated_files
    if events_folder.is_file() or other_files:
        return True
    if simulated_files:  # the cell table beside them is their own
        return False
    return cells_file.exists() and cells_file.read_bytes() != cells_csv


def _chunks(users: int, seed: int) -> Iterator[pa.Table]:
    return map(_record, draw_travels(users, seed))


def _record(travels: Travels) -> pa.Table:
    """The events that some users' travels leave, ordered by user and time."""
    scenery = load_scenery()
    parties = travels.parties
    rng = travels.rng
    events = draw_events(parties, travels.days, travels.stops, rng)

    day = travels.stops.day[events.stop]
    party = travels.days.party[day]
    second = travels.second(day, events.hours)
    is_mobile = parties.kind[party] != Kind.MACHINE
    cell = scenery.antennas.serve(travels.stops.place[events.stop], is_mobile, rng)

    rows = _order_by_device_and_time(events.device, second)
    copies = np.where(rng.random(len(rows)) < DUPLICATE_SHARE, 2, 1)
    copies[second[rows] >= travels.day_count * SECONDS_PER_DAY] = 0  # after the end of the season
    rows = np.repeat(rows, copies)
    return pa.table(
        {
            "user_id": travels.user_id.take(events.device[rows]),
            "timestamp": timestamps(second[rows]),
            "cell_id": pa.array(scenery.antennas.cell_id).take(cell[rows]),
            "nationality": pa.array(scenery.tastes.code).take(parties.nationality[party[rows]]),
        }
    )


def _order_by_device_and_time(device: Ints, second: Ints) -> Ints:
    """As `np.lexsort((second, device))`, by one key, which is faster."""
    second_count = int(second.max()) + 1
    return np.argsort(device * second_count + second, kind="stable")
