"""How many devices will be seen in each location or zone, and the flows between them."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints
from mobility_core.errors import DataError, SettingsError
from mobility_core.execution.shards import map_shards
from mobility_core.execution.sql import connect, parquet
from mobility_core.forecast.expected import Expected, Period, expect
from mobility_core.forecast.presence import Presence
from mobility_core.places.gis_files import ZoneSource
from mobility_core.places.lines import geojson_lines
from mobility_core.places.zone_labels import OTHERS
from mobility_core.places.zones import Zones
from mobility_core.privacy import has_enough_people
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import Intake, count_labels
from mobility_core.scoring.moment import LAST_SEEN, Moment
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.output import check_target, write_table
from mobility_core.scoring.predictions import observed_time, require_predictor
from mobility_core.scoring.reading import CleanRecords, Records, cleaned
from mobility_core.scoring.recent import recent
from mobility_core.scoring.status import EXCLUDED_GROUP
from mobility_core.traces.clock import Clock
from mobility_core.traces.domain import Domain
from mobility_core.units import SECONDS_PER_MINUTE

_WHOLE_STEP = 0.75  # of the events in a step must be due by the end of the records, or that step is unfinished
_MAX_LATE_DAYS = 7  # by which a feed may end before the moment
_DECIMALS = 2  # of a published figure
_WITHHELD = -1  # in place of an area


@dataclass(frozen=True)
class _ShardTotals:
    """What the users of a shard contribute. Those of several shards add up."""

    expected: Expected
    users: Counter[str]  # by status
    intake: Intake

    def __add__(self, other: "_ShardTotals") -> "_ShardTotals":
        return _ShardTotals(
            expected=self.expected + other.expected, users=self.users + other.users, intake=self.intake + other.intake
        )


def forecast(
    bundle: Bundle,
    records: Records | CleanRecords,
    out: Path,
    horizon: int = 1,
    by_group: bool = False,
    zones: ZoneSource | None = None,
    flows: Path | None = None,
    *,
    zone_name: str | None = None,
    min_count: int | None = None,
) -> Outcome:
    """Write `time, location, lat, lon, devices, name, local_time` for the `horizon` steps after the records' moment.

    With `zones`, a boundary file whose property `zone_name` labels them, `zone` takes the place of `location`.
    `flows` gets `time, origin, destination`, their positions, `devices` and their names. Devices in no zone, and
    figures under `min_count` (by default the bundle's), are pooled in a row named `(others)`.
    """
    require_predictor(bundle, horizon)
    if isinstance(records, Records) and records.as_of == LAST_SEEN:
        raise SettingsError(f"A forecast needs one moment for everybody, so it cannot be as of {LAST_SEEN}.")
    _check_files(out, flows, zones)
    domain = bundle.saved.domain
    places = _places(bundle, zones, zone_name)
    if min_count is None:
        min_count = bundle.settings.privacy.min_count

    with cleaned(bundle, records) as clean:
        period = _period(clean, domain.clock, horizon)
        expect_shard = partial(_expect_shard, bundle, clean, period, by_group, places.area if flows else None)
        totals = reduce(add, map_shards(expect_shard, clean.shards))

    devices = totals.expected.devices(Presence.of(bundle), period)
    device_table = _devices(devices, domain, places, by_group, min_count)
    _warn_if_all_is_withheld(device_table, "devices", min_count)
    _write(device_table, period, domain.clock, out)
    if flows:
        flow_table = _flows(totals.expected, places, min_count)
        _warn_if_all_is_withheld(flow_table, "flows", min_count)
        _write(flow_table, period, domain.clock, flows)
    return Outcome.of(bundle, clean, totals.users, totals.intake)


def _check_files(out: Path, flows: Path | None, zones: ZoneSource | None) -> None:
    check_target(out)
    if flows:
        check_target(flows)
    files = [file.resolve() for file in (out, flows, zones) if isinstance(file, Path)]
    if len(set(files)) < len(files):
        raise SettingsError("The forecast, the flows and the zones must be different files. Give each its own name.")


def _places(bundle: Bundle, zones: ZoneSource | None, zone_name: str | None) -> Zones:
    domain = bundle.saved.domain
    if zones:
        return Zones.read(zones, domain.lat, domain.lon, zone_name)
    if zone_name is not None:
        raise SettingsError("A zone name was given without zones. Name the file of zones too.")
    return Zones.of_locations(domain.lat, domain.lon, bundle.location_names)


def _period(clean: CleanRecords, clock: Clock, horizon: int) -> Period:
    """The forecast starts from the last step that the feed covers whole, or else devices would seem to have left."""
    if clean.moment is None or clean.health is None:
        raise DataError(
            "No event up to that moment can be used, so there is nothing to forecast from. "
            "Scoring the same files gives the reason for each user."
        )
    present_step = clean.moment.step(clock)
    has_failed = clean.health.whole_until != clean.moment.time
    covered_until = Moment(clean.health.whole_until, opens_step=True) if has_failed else clean.moment
    last_step = covered_until.step(clock)
    if present_step - last_step > _MAX_LATE_DAYS * clock.steps_a_day:
        raise DataError(f"{clean.health.warning} That is too long before the moment to forecast from.")

    share_passed = clock.in_steps(covered_until.time) - last_step
    is_whole = _share_of_events_due(clean, clock, share_passed) >= _WHOLE_STEP
    last_whole_step = last_step if is_whole else last_step - 1
    first_step = min(math.floor(clock.in_steps(clean.health.first_time)), present_step)
    targets = present_step + np.arange(1, horizon + 1)
    return Period(since=first_step, now=max(first_step, last_whole_step), targets=targets)


def _share_of_events_due(clean: CleanRecords, clock: Clock, share_passed: float) -> float:
    """How many of a step's events have usually come once that share of the step has passed."""
    step_seconds = clock.step_minutes * SECONDS_PER_MINUTE
    into_step = f"(epoch(time) + {clock.offset_minutes * SECONDS_PER_MINUTE}) % {step_seconds}"
    is_due = f"floor({into_step}) <= {round(share_passed * step_seconds)}"
    with connect(clean.work) as db:
        [(share_due,)] = db.sql(f"SELECT avg(({is_due})::INTEGER) FROM {parquet(*clean.shards)}").fetchall()
    return float(share_due)


def _expect_shard(
    bundle: Bundle, clean: CleanRecords, period: Period, by_group: bool, area: Ints | None, shard: Path
) -> _ShardTotals:
    seen = recent(bundle, clean, shard)
    excluded_users = seen.users.loc[seen.users["status"] == EXCLUDED_GROUP, "user"]
    is_counted = ~np.isin(seen.traces.user, excluded_users)
    traces = seen.traces.where(np.repeat(is_counted, seen.traces.lengths))
    observed = partial(observed_time, clean, bundle.saved.domain.clock)
    expected = expect(bundle.saved.model, Presence.of(bundle), traces, period, by_group, area, observed)
    return _ShardTotals(expected=expected, users=count_labels(seen.users["status"]), intake=seen.intake)


def _devices(devices: Floats, domain: Domain, places: Zones, by_group: bool, min_count: int) -> pd.DataFrame:
    """Rows of a forecast, from (targets, groups, locations) devices."""
    targets, groups, _ = devices.shape
    pieces = []
    for target, group in np.ndindex(targets, groups):
        in_area = np.bincount(places.area, devices[target, group])
        if in_area.any() or not by_group:
            areas = np.arange(len(in_area))
            piece = pd.DataFrame({"target": target, "group": group, "area": areas, "devices": in_area})
            pieces.append(_pooled(piece, min_count, area=_WITHHELD))
    by_area = pd.concat(pieces or [pd.DataFrame(columns=["target", "group", "area", "devices"], dtype=int)])
    by_zone = by_area.merge(_members(places)).groupby(["target", "zone", "group"], as_index=False)[["devices"]].sum()
    group_labels = pd.array([*domain.groups, None, OTHERS], "string")
    by_zone = _pooled(by_zone, min_count, group=len(group_labels) - 1)  # only in `(others)` can a group be too small
    by_zone = _published(by_zone, min_count).sort_values(["target", "zone", "group"], ignore_index=True)

    where = places.table.iloc[by_zone["zone"]].reset_index(drop=True).rename(columns={"key": places.kind})
    table = pd.concat([by_zone[["target"]], where, by_zone[["devices"]]], axis="columns")
    if by_group:
        table["group"] = group_labels[by_zone["group"].to_numpy()]
    table["name"] = table.pop("name")  # to stand last
    return table


def _flows(expected: Expected, places: Zones, min_count: int) -> pd.DataFrame:
    """Rows of the flows."""
    moves = expected.flows.tocoo()
    _, areas = moves.shape
    target, origin = np.divmod(moves.row, areas)
    devices = expected.loyalty * moves.data
    rows = pd.DataFrame({"target": target, "origin_area": origin, "destination_area": moves.col, "devices": devices})
    rows = _pooled(rows, min_count, origin_area=_WITHHELD, destination_area=_WITHHELD)
    for end in ("origin", "destination"):
        rows = rows.merge(_members(places).rename(columns={"area": f"{end}_area", "zone": end}))
    rows = rows.groupby(["target", "origin", "destination"], as_index=False)[["devices"]].sum()
    rows = _published(rows, min_count).reset_index(drop=True)

    names = {}
    for end in ("origin", "destination"):
        zones = places.table.iloc[rows[end]].reset_index(drop=True)
        names[f"{end}_name"] = zones["name"]
        rows[end] = zones["key"]
        rows[f"{end}_lat"] = zones["lat"]
        rows[f"{end}_lon"] = zones["lon"]
    rows["devices"] = rows.pop("devices")  # to stand after the positions
    return rows.assign(**names, geometry=geojson_lines(rows))


def _members(places: Zones) -> pd.DataFrame:
    """The zones of each area. What is withheld counts in `(others)`."""
    return pd.concat([places.members, pd.DataFrame({"area": [_WITHHELD], "zone": [places.others]})])


def _pooled(table: pd.DataFrame, min_count: int, **pool: int) -> pd.DataFrame:
    """The rows that are too small to publish get the keys of the `pool`, and are added up."""
    is_shown = has_enough_people(table, min_count, ["devices"])
    keys = [column for column in table.columns if column != "devices"]
    pooled = table[~is_shown].assign(**pool).groupby(keys, as_index=False)[["devices"]].sum()
    return pd.concat([table[is_shown], pooled], ignore_index=True)


def _published(table: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """Even the pool has no row if it is too small. Expected values need no rounding."""
    return table[has_enough_people(table, min_count, ["devices"])]


def _warn_if_all_is_withheld(table: pd.DataFrame, subject: str, min_count: int) -> None:
    if table.filter(like="lat").isna().all(axis=None):
        logging.getLogger(__name__).warning(
            f"The forecast of {subject} names no place: no figure reaches privacy.min_count ({min_count}). "
            "Count by larger zones, or give more records."
        )


def _write(table: pd.DataFrame, period: Period, clock: Clock, out: Path) -> None:
    rows = table.drop(columns="target").astype({"devices": float}).round({"devices": _DECIMALS})
    if out.suffix.lower() != ".geojson":
        rows = rows.drop(columns="geometry", errors="ignore")
    steps = period.targets[table["target"].to_numpy()]
    rows.insert(0, "time", clock.start(steps))
    rows["local_time"] = clock.local_start(steps)
    write_table(rows, out)
