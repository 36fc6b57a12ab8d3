"""Clean events to sequences of locations: four passes over the shards, with small global tables between them.

1. Select the visitors' trips. Their positions, over all the shards, give the centres.
2. Put each event at its nearest centre. The centres with enough events and users become the locations.
3. Give each step one location. The users in each step give the cuts of a split by time.
4. Split the steps, and write them.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.errors import DataError
from mobility_core.execution.shards import map_shards, shard_files
from mobility_core.files import read_json, scratch_folder, write_json
from mobility_core.places import geometry
from mobility_core.places.locations import antenna_events, choose_centres, too_many_locations
from mobility_core.places.naming import busiest_antenna_names, name_locations
from mobility_core.privacy import has_enough_people
from mobility_core.records.countries import groups_meant
from mobility_core.settings import Settings
from mobility_core.traces.clock import Clock
from mobility_core.traces.dataset import LOCATIONS_FILE, SEQUENCES, SUMMARY_FILE, WITHIN_STEPS, Dataset
from mobility_core.traces.funnel import RemainingByRule, add_up, blame
from mobility_core.traces.passes import SelectedTrips, locate_events, make_steps, select_trips, write_sequences
from mobility_core.traces.settings import MAX_LOCATIONS, Discretize
from mobility_core.traces.split import SPLITS, Splitter

log = logging.getLogger(__name__)

_CHECKSUM_VALUES = 2**64


def discretize(
    events: Path,
    out: Path,
    settings: Settings,
    records: Path | None = None,
    *,
    locations: pd.DataFrame | None = None,
    test_only: bool = False,
) -> Dataset:
    """Turn the shards in the folder `events`, as `read_records` wrote it, into a data set in the folder `out`.

    The folder `records` has the cell table and the summaries, if they do not lie beside the events. To judge a model on
    new records, give the `lat, lon` of its `locations`, which are all kept, and make every step one for testing.
    """
    records = records or events.parent
    settings = _with_settled_input(settings, records)
    shards = shard_files(events.absolute())
    out = out.absolute()
    (out / SEQUENCES).mkdir(parents=True)
    (out / WITHIN_STEPS).mkdir()

    with scratch_folder("work", out) as work:
        work.chmod(out.stat().st_mode)  # a cluster's workers may be another user

        selected = list(map_shards(partial(select_trips, work, settings), shards))
        _report_unmatched_groups(selected, settings)
        remaining = [result.remaining for result in selected]
        if all(result.position_counts.empty for result in selected):
            raise _nothing_left(remaining, settings)
        clock = _clock(selected, settings)
        position_counts = pd.concat(result.position_counts for result in selected)
        resolution_km = settings.discretize.resolution_km
        if locations is None:
            min_users = settings.discretize.min_users
            centres = _count_at_centres(choose_centres(position_counts, resolution_km, min_users), work, shards)
            centres = _mark_locations(centres, settings.discretize)
        else:
            centres = _count_at_centres(locations, work, shards, within_km=resolution_km)
            centres = centres.assign(has_enough_events=True, is_location=True)
            if not centres["events"].any():
                raise DataError(f"No event is within {resolution_km:g} km of one of the model's locations.")

        chosen = list(map_shards(partial(make_steps, work, settings.visitors, clock, centres), shards))
        remaining += [result.remaining for result in chosen]
        users_by_step = _sum_by_index(result.users_by_step for result in chosen)
        if users_by_step.empty:
            raise _nothing_left(remaining, settings)
        if test_only:
            splitter = Splitter.test_only(settings.split, first_step=int(users_by_step.index.min()))
        else:
            splitter = Splitter.of(settings.split, users_by_step.index.to_numpy(), np.asarray(users_by_step))
            splitter = splitter.filled_by(np.unique(np.concatenate([result.parties for result in chosen])))

        written = list(map_shards(partial(write_sequences, work, out, clock, splitter, settings.window), shards))
        remaining += [result.remaining for result in written]

    antenna_names = busiest_antenna_names(antenna_events(position_counts), _cells(records), centres)
    _write_locations(centres.assign(name=antenna_names), out / LOCATIONS_FILE)
    users_by_group = _sum_by_index(result.users_by_group for result in written)
    training_checksum = sum(result.training_checksum for result in written) % _CHECKSUM_VALUES
    summary = {
        "settings": settings.model_dump(mode="json", exclude={"translation", "privacy"}),
        "clock": asdict(clock),
        "steps": [int(users_by_step.index.min()), int(users_by_step.index.max())],
        "cuts": splitter.cuts,
        "test_only": test_only,
        "party_bounds": splitter.party_bounds,
        "training_checksum": f"{training_checksum:016x}",
        "groups": _common_groups(users_by_group, settings.privacy.min_count),
        "examples": {split: sum(result.examples_by_split[split] for result in written) for split in SPLITS},
        "funnel": add_up(remaining).to_dict("records"),
    }
    write_json(out / SUMMARY_FILE, summary)
    return Dataset(out)


def _with_settled_input(settings: Settings, records: Path) -> Settings:
    """Where the settings leave the time zone or the kind of groups open, take what the reader found."""
    found = read_json(records / "input.json")
    settled = {key: getattr(settings.input, key) or found[key] for key in ("timezone", "group_codes")}
    return settings.model_copy(update={"input": settings.input.model_copy(update=settled)})


def _report_unmatched_groups(selected: Sequence[SelectedTrips], settings: Settings) -> None:
    groups = {group for result in selected for group in result.groups}
    for typed in settings.visitors.exclude_groups:
        if not groups_meant([typed], groups, settings.input.group_codes):
            remedy = "Check its spelling" if groups else "Name the column of the groups in input.columns.group"
            log.warning(f"visitors.exclude_groups names {typed!r}, which no user has. {remedy}.")


def _clock(selected: Sequence[SelectedTrips], settings: Settings) -> Clock:
    """A zone's standard time can change over the years. The clock follows that of the latest event's year."""
    latest_time = max(result.latest_time for result in selected if result.latest_time is not None)
    year = pd.Timestamp(latest_time, unit="us").year
    return Clock.of(settings.input.zone, settings.discretize.step_minutes, year)


def _count_at_centres(
    centres: pd.DataFrame, work: Path, shards: Sequence[Path], within_km: float | None = None
) -> pd.DataFrame:
    """Run the second pass, and add the columns `events` and `users` to the centres."""
    points = geometry.points(centres["lat"].to_numpy(), centres["lon"].to_numpy())
    centres = centres.assign(events=0, users=0)
    for counts in map_shards(partial(locate_events, work, points, within_km), shards):
        centres["events"] += counts.events
        centres["users"] += counts.users  # no user is in two shards
    return centres


def _mark_locations(centres: pd.DataFrame, rules: Discretize) -> pd.DataFrame:
    """Add the columns `has_enough_events`, and `is_location` for the centres that also have enough users."""
    has_enough_events = centres["events"] >= max(rules.min_events, 1)
    is_location = has_enough_events & (centres["users"] >= rules.min_users)
    if is_location.sum() > MAX_LOCATIONS:
        raise too_many_locations(MAX_LOCATIONS, rules.resolution_km)
    return centres.assign(has_enough_events=has_enough_events, is_location=is_location)


def _cells(records: Path) -> pd.DataFrame:
    """`lat, lon, name, cell_events` of the cells."""
    cells = pd.read_parquet(records / "cells.parquet", columns=["cell", "lat", "lon", "name"])
    events = pd.read_parquet(records / "summaries" / "cells.parquet", columns=["cell", "events"])
    return cells.merge(events.rename(columns={"events": "cell_events"}), on="cell", how="left")


def _write_locations(centres: pd.DataFrame, file: Path) -> None:
    locations = centres.loc[centres["is_location"], ["lat", "lon", "events", "users", "name"]].reset_index(drop=True)
    lat = locations["lat"].to_numpy()
    lon = locations["lon"].to_numpy()
    locations["name"] = name_locations(lat, lon, locations["name"].tolist())
    locations.rename_axis("location").reset_index().to_parquet(file)


def _common_groups(users_by_group: "pd.Series[int]", min_count: int) -> dict[str, int]:
    """The users of each group that may be named. To the models, the others are users of no known group."""
    is_common = has_enough_people(users_by_group.to_frame("users"), min_count)
    return {str(group): int(users_by_group[group]) for group in sorted(users_by_group.index[is_common])}


def _sum_by_index(counts: Iterable["pd.Series[int]"]) -> "pd.Series[int]":
    """The shards' counts added up, in order of their index."""
    joined = pd.concat(counts)
    return joined.groupby(joined.index).sum()


def _nothing_left(remaining: Iterable[RemainingByRule], settings: Settings) -> DataError:
    return DataError(f"Nothing is left to train or test on. {blame(add_up(remaining), settings)}")
