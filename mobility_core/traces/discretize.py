"""Clean events to sequences of locations: four passes over the shards, with small global tables between them."""

import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Array, Floats, Ints, run_starts
from mobility_core.errors import DataError
from mobility_core.execution.shards import map_shards, shard_files
from mobility_core.execution.sql import connect
from mobility_core.files import read_json, write_json
from mobility_core.places import geometry
from mobility_core.places.locations import choose_centres, count_positions, too_many_locations
from mobility_core.settings import Settings
from mobility_core.traces import funnel
from mobility_core.traces.clock import Clock
from mobility_core.traces.dataset import WITHIN_STEPS, Dataset
from mobility_core.traces.settings import MAX_LOCATIONS, Visitors
from mobility_core.traces.split import SPLITS, Splitter
from mobility_core.traces.steps import DAY_US, Events, Steps, choose_steps, place, read_events, users_at
from mobility_core.traces.traces import Traces
from mobility_core.traces.within import WITHIN_COLUMNS

Left = dict[str, tuple[int, int]]  # the users and events left after a rule


def discretize(events: Path, out: Path, settings: Settings) -> Dataset:
    """Turn the shards in the folder `events` into a data set in the folder `out`."""
    if settings.input.timezone is None:
        found = read_json(events.parent / "input.json")["timezone"]
        settings = settings.model_copy(update={"input": settings.input.model_copy(update={"timezone": found})})
    out, rules = out.absolute(), settings.discretize
    each_shard = partial(map_shards, shards=shard_files(events.absolute()))
    for table in ("sequences", WITHIN_STEPS):
        (out / table).mkdir(parents=True)
    counted: list[Left] = []

    def require(survivors: int) -> None:
        if not survivors:
            raise DataError(f"Nothing is left to train on. {funnel.blame(funnel.add_up(counted), settings)}")

    with tempfile.TemporaryDirectory(prefix=".work-", dir=out) as folder:
        work = Path(folder)
        work.chmod(out.stat().st_mode)  # a cluster's workers may be another user
        left, positions, latest = zip(*each_shard(partial(_select_trips, work, settings)), strict=True)
        counted += left
        require(sum(map(len, positions)))
        clock = Clock.of(settings.input.zone, rules.step_minutes, pd.Timestamp(max(latest), unit="us").year)
        centres = choose_centres(pd.concat(positions), rules.resolution_km)

        points = geometry.points(centres["lat"].to_numpy(), centres["lon"].to_numpy())
        centres["events"], centres["users"] = sum(each_shard(partial(_place, work, points)), np.zeros((2, 1), int))
        centres["busy"] = centres["events"] >= max(rules.min_events, 1)
        centres["kept"] = centres["busy"] & (centres["users"] >= rules.min_users)
        locations = centres.loc[centres["kept"], ["lat", "lon", "events", "users"]].reset_index(drop=True)
        if len(locations) > MAX_LOCATIONS:
            raise too_many_locations(MAX_LOCATIONS, rules.resolution_km)

        left, seen = zip(*each_shard(partial(_choose_steps, work, settings.visitors, clock, centres)), strict=True)
        counted += left
        require(sum(map(len, seen)))
        steps = pd.concat(seen).groupby(level=0).sum()
        splitter = Splitter.of(settings.split, steps.index.to_numpy(), steps.to_numpy())

        write = partial(_write_sequences, work, out, clock, splitter, settings.window)
        left, examples, groups = zip(*each_shard(write), strict=True)

    locations.rename_axis("location").reset_index().to_parquet(out / "locations.parquet")
    users = pd.concat(groups).groupby(level=0).sum()
    summary = {
        "settings": settings.model_dump(mode="json", exclude={"translation", "privacy"}),
        "clock": asdict(clock),
        "steps": [int(steps.index[0]), int(steps.index[-1])],
        "cuts": splitter.cuts,
        "groups": {str(group): int(users[group]) for group in sorted(users.index)},
        "examples": dict(zip(SPLITS, np.sum(examples, axis=0).tolist(), strict=True)),
        "funnel": funnel.add_up([*counted, *left]).to_dict("records"),
    }
    write_json(out / "dataset.json", summary)
    return Dataset(out)


def _select_trips(work: Path, settings: Settings, shard: Path) -> tuple[Left, pd.DataFrame, int]:
    """Keep the short trips of visitors. Returns what is left, the events at each position, and the latest time."""
    visitors = settings.visitors
    events, trips, positions = read_events(shard, visitors.new_trip_after_days)
    foreign = ~trips["group"].isin(visitors.exclude_groups)
    kept = foreign & (trips["until"] - trips["since"] <= (visitors.max_stay_days or np.inf) * DAY_US)
    survivors = {"input": trips, "visitors.exclude_groups": trips[foreign], "visitors.max_stay_days": trips[kept]}
    left = {rule: (rest["user"].nunique(), int(rest["events"].sum())) for rule, rest in survivors.items()}

    events = events.where(kept.to_numpy()[events.trip])
    trips[["user", "trip", "group"]].to_feather(_path(work, "trips", shard))
    positions.to_feather(_path(work, "positions", shard))
    _save(work, "events", shard, events)
    positions["events"] = np.bincount(events.place, minlength=len(positions))
    with connect(work) as db:
        squares = count_positions(db, positions, settings.discretize.resolution_km)
    return left, squares, int(events.time.max(initial=np.iinfo(np.int64).min))


def _place(work: Path, centres: Floats, shard: Path) -> Ints:
    """Put each event at its nearest location. Returns (2, locations) the events and the users of each."""
    trips, positions = (pd.read_feather(_path(work, name, shard)) for name in ("trips", "positions"))
    events = place(Events(*_load(work, "events", shard)), positions, centres)
    _save(work, "locations", shard, [events.place])
    users = users_at(events.place, trips["user"].to_numpy()[events.trip], len(centres))
    return np.stack([np.bincount(events.place, minlength=len(centres)), users])


def _choose_steps(
    work: Path, visitors: Visitors, clock: Clock, centres: pd.DataFrame, shard: Path
) -> tuple[Left, "pd.Series[int]"]:
    """Drop rare locations, give each step one location, and drop trips that never move. Counts the users of steps."""
    events = Events(*_load(work, "events", shard)[:2], *_load(work, "locations", shard))
    user, left = pd.read_feather(_path(work, "trips", shard))["user"].to_numpy(), {}
    for rule, column in (("discretize.min_events", "busy"), ("discretize.min_users", "kept")):
        events = events.where(centres[column].to_numpy()[events.place])
        left[rule] = (_users(user, events.trip), len(events.trip))
    number = centres["kept"].to_numpy().cumsum(dtype=np.int32) - 1
    steps = choose_steps(events._replace(place=number[events.place]), clock)
    if visitors.drop_stationary:
        moves = np.bincount(steps.trip[run_starts(steps.trip, steps.location)])[steps.trip] > 1
        steps = Steps(*(column[moves] for column in steps))
    left["visitors.drop_stationary"] = (_users(user, steps.trip), int(steps.events.sum()))
    _save(work, "steps", shard, steps)
    return left, pd.Series(steps.step).value_counts()


def _write_sequences(
    work: Path, out: Path, clock: Clock, splitter: Splitter, window: int, shard: Path
) -> tuple[Left, list[int], "pd.Series[int]"]:
    """Split the steps and write them. Returns what the window leaves, the examples a split and the users a group."""
    steps, trips = Steps(*_load(work, "steps", shard)), pd.read_feather(_path(work, "trips", shard))
    user, trip = (trips[name].to_numpy()[steps.trip] for name in ("user", "trip"))
    split = splitter(user, steps.step)
    columns: dict[str, Any] = {"user": user, "trip": trip, "time": clock.start(steps.step), "location": steps.location}
    columns["group"] = pa.array(trips["group"], pa.string()).dictionary_encode().take(steps.trip)
    columns["split"] = pa.DictionaryArray.from_arrays(split, SPLITS)
    for name, table in (
        ("sequences", columns),
        (WITHIN_STEPS, {name: getattr(steps, name) for name in WITHIN_COLUMNS}),
    ):
        with (out / name / shard.name).open("wb") as sink:
            pq.write_table(pa.table(table), sink, store_schema=False, write_statistics=False)

    traces = Traces.from_rows(user, trip, steps.trip, steps.step, steps.location, split)
    examples = [traces.examples(window, part) for part in range(len(SPLITS))]
    last, used = np.concatenate(examples), np.zeros(len(traces), bool)
    for offset in range(-window + 1, 2):
        used[last + offset] = True
    left = {"window": (_users(trips["user"].to_numpy(), steps.trip[used]), int(steps.events[used].sum()))}
    groups = trips.iloc[steps.trip[traces.offsets[:-1]]].groupby("group")["user"].nunique()
    return left, [len(rows) for rows in examples], groups


def _users(user: Ints, trip: Ints) -> int:
    """How many users these rising trips belong to."""
    return len(run_starts(user[trip[run_starts(trip)]]))


def _path(work: Path, table: str, shard: Path) -> Path:
    return work / f"{shard.stem}-{table}"


def _save(work: Path, table: str, shard: Path, columns: Iterable[Array]) -> None:
    for number, column in enumerate(columns):
        np.save(f"{_path(work, table, shard)}-{number}.npy", column)


def _load(work: Path, table: str, shard: Path) -> list[Array]:
    files = sorted(work.glob(f"{_path(work, table, shard).name}-*.npy"))
    return [np.asarray(np.load(file, mmap_mode="r")) for file in files]
