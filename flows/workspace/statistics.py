"""A workspace's statistics, for the command, the stage and the inbox alike."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from flows.workspace.forgotten import read_forgotten
from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError
from mobility_core.records.deliveries import Deliveries
from mobility_core.records.parsed_events import ParsedEvents
from mobility_core.records.settings import Input
from mobility_core.records.snapshots import Snapshot, parse_records
from mobility_core.records.store import EventStore
from mobility_core.statistics.counting import Rules
from mobility_core.statistics.current import current_tables
from mobility_core.statistics.output import write_statistics
from mobility_core.statistics.places import Places
from mobility_core.traces.dataset import LOCATIONS_FILE

log = logging.getLogger(__name__)

_TABLE_NAMES = {"day": "daily.csv", "month": "monthly.csv"}


def snapshot_events(workspace: Workspace) -> ParsedEvents:
    return replace(_filled_store(workspace).events(), forgotten=read_forgotten(workspace))


def own_events(workspace: Workspace, cells: Sequence[Path], work: Path) -> ParsedEvents:
    """Those of the snapshots and of the deliveries. `cells` are tables of newer antennas."""
    events = _filled_store(workspace).events(Deliveries(workspace.deliveries).files())
    events = replace(events, forgotten=read_forgotten(workspace))
    if not cells:
        return events
    newer = [Snapshot("input", [], cells)]
    known = EventStore(workspace.records).cell_table
    records = parse_records(newer, events.input, events.clean, work, known_cells=known, earlier_files=events.files)
    return replace(events, cells=records.cells)


def _filled_store(workspace: Workspace) -> EventStore:
    store = EventStore(workspace.records)
    if not store.files:
        raise SettingsError("The workspace has no events yet. Run `dvc repro validate`, or name files of records.")
    return store


def events_of_files(
    workspace: Workspace, files: Sequence[Path], cells: Sequence[Path], input: Input, work: Path
) -> ParsedEvents:
    """Under the workspace's cell table, and any newer `cells`. They are parsed into the folder `work`."""
    store = EventStore(workspace.records)
    clean = workspace.params.clean
    records = parse_records(
        [Snapshot("input", files, cells)],
        input.completed_by(store.input) if store.is_filled else input,
        clean,
        work,
        known_cells=store.cell_table,
        forgotten=read_forgotten(workspace),
    )
    return ParsedEvents.of(records, clean)


def rules_of(workspace: Workspace, events: ParsedEvents, work: Path, zones: Places | None = None) -> Rules:
    """Counts are by these `zones`, or else by the workspace's zones, or else by its locations."""
    params = workspace.params
    places = zones or _own_places(workspace, events, work)
    return Rules(places, params.statistics, params.visitors, params.privacy.min_count)


def update_tables(workspace: Workspace, events: ParsedEvents, name: str) -> None:
    """Write the daily and the monthly table into the folder of that name in `reports`. Each name has its own cache."""
    out = workspace.reports / name
    tables = current_tables(events, rules_of(workspace, events, workspace.work), cache=workspace.work / name)
    for period, published in tables.items():
        write_statistics(published.visitors, published.notes, out / _TABLE_NAMES[period])
    for note in tables["day"].notes:
        log.info(note)


def _own_places(workspace: Workspace, events: ParsedEvents, work: Path) -> Places:
    params = workspace.params
    if params.statistics.zones:
        return Places.of_zones(workspace.root / params.statistics.zones, params.statistics.zone_name)
    try:
        locations = pd.read_parquet(workspace.data / LOCATIONS_FILE)
    except FileNotFoundError:  # nothing has been discretized yet
        return Places.of_events(events, params.discretize, work)
    return Places.of_locations(locations, params.discretize.resolution_km)
