"""How many devices will be seen in each location or zone, and the flows between them."""

import logging
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints
from mobility_core.errors import DataError, SettingsError
from mobility_core.execution.shards import map_shards
from mobility_core.execution.sql import connect, parquet
from mobility_core.forecast.expected import Expected, Period, expect
from mobility_core.forecast.presence import Presence
from mobility_core.places.zones import Zones
from mobility_core.privacy import suppress
from mobility_core.scoring.answers import Outcome
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import Intake, drift
from mobility_core.scoring.output import check_target, write_table
from mobility_core.scoring.predictions import require_predictor
from mobility_core.scoring.recent import Records, read_shards, recent
from mobility_core.traces.clock import Clock
from mobility_core.traces.domain import Domain

_WHOLE_STEP = 0.75  # of the events in a step must be due by the end of the records, or that step is unfinished


def forecast(
    bundle: Bundle,
    records: Records,
    out: Path,
    horizon: int = 1,
    by_group: bool = False,
    zones: Path | None = None,
    flows: Path | None = None,
    *,
    min_count: int | None = None,
) -> Outcome:
    """Write `time, location, lat, lon, devices` for the `horizon` steps after the latest in the records.

    With `zones`, a GeoJSON file, `zone` takes the place of `location`. `flows` gets `time, origin, destination`, their
    positions and `devices`. Figures under `min_count`, by default the bundle's, have no row.
    """
    require_predictor(bundle, horizon)
    for target in filter(None, (out, flows)):
        check_target(target)
    files = [file.resolve() for file in (out, flows, zones) if file]
    if len(set(files)) < len(files):
        raise SettingsError("The forecast, the flows and the zones must be different files. Give each its own name.")
    domain, min_count = bundle.saved.domain, bundle.settings.privacy.min_count if min_count is None else min_count
    places = Zones.read(zones, domain.lat, domain.lon) if zones else Zones.of_locations(domain.lat, domain.lon)

    with read_shards(bundle, records) as (work, shards):
        period = _period(work, shards, domain.clock, horizon)
        results = map_shards(partial(_expect_shard, bundle, period, by_group, places.area if flows else None), shards)
        expected, users, intake = next(results)
        for more in results:
            expected, users, intake = expected + more[0], users + more[1], intake + more[2]

    devices = _devices(expected.devices(Presence.of(bundle), period), domain, places, by_group, min_count)
    _write(devices, period, domain.clock, out, min_count)
    if flows:
        _write(_flows(expected, places, min_count), period, domain.clock, flows, min_count)
    return Outcome(dict(users.most_common()), drift(intake, bundle.info["mix"], users.total()))


def _period(work: Path, shards: list[Path], clock: Clock, horizon: int) -> Period:
    """Records that stop in mid-step would make many devices seem to have fallen silent, so such a step is not `now`."""
    into_step = f"(epoch(time) + {clock.offset_minutes * 60}) % {clock.step_minutes * 60}"
    with connect(work) as db:
        first, latest, due = db.sql(f"""
            WITH events AS NOT MATERIALIZED (SELECT time, {into_step} AS seconds FROM {parquet(*shards)})
            SELECT epoch_us(min(time)), epoch_us(max(time)),
                   avg((seconds <= (SELECT arg_max(seconds, time) FROM events))::INTEGER)
            FROM events
        """).fetchall()[0]
    if latest is None:
        raise DataError(
            "No event of the input can be used, so there is no time to forecast from. "
            "`mobility score` on the same files gives the reason for each user."
        )
    since, latest = clock.step(np.array([first, latest])).tolist()
    return Period(since, max(since, latest - (due < _WHOLE_STEP)), latest + np.arange(1, horizon + 1))


def _expect_shard(
    bundle: Bundle, period: Period, by_group: bool, area: Ints | None, shard: Path
) -> tuple[Expected, Counter[str], Intake]:
    seen, unwanted = recent(bundle, shard), list(bundle.settings.visitors.exclude_groups)
    with connect(shard.parent) as db:
        query = f'SELECT DISTINCT user FROM {parquet(shard)} WHERE list_contains(?::VARCHAR[], "group")'
        excluded = db.execute(query, [unwanted]).fetchnumpy()["user"]
    traces = seen.traces.where(np.repeat(~np.isin(seen.traces.user, excluded), seen.traces.lengths))
    status = seen.users["status"].mask(seen.users["group"].isin(unwanted), "excluded_group")
    users = Counter({str(name): int(count) for name, count in status.value_counts().items()})
    return expect(bundle.saved.model, Presence.of(bundle), traces, period, by_group, area), users, seen.intake


def _devices(devices: Floats, domain: Domain, places: Zones, by_group: bool, min_count: int) -> pd.DataFrame:
    """Rows of a forecast, from (targets, groups, locations) devices."""
    pieces = []
    for target, group in np.ndindex(devices.shape[:2]):
        areas = np.bincount(places.area, devices[target, group])
        if areas.any() or not by_group:
            table = pd.DataFrame({"target": target, "group": group, "area": np.arange(len(areas)), "devices": areas})
            pieces.append(_published(table, min_count))
    rows = pd.concat(pieces or [pd.DataFrame(columns=["target", "group", "area", "devices"], dtype=int)])
    rows = rows.merge(places.members).groupby(["target", "zone", "group"], as_index=False)[["devices"]].sum()
    where = places.table.iloc[rows["zone"]].reset_index(drop=True).rename(columns={"name": places.kind})
    table = pd.concat([rows[["target"]], where, rows[["devices"]]], axis=1)
    if by_group:
        table["group"] = pd.array([*domain.groups, None], "string")[rows["group"].to_numpy()]
    return table


def _flows(expected: Expected, places: Zones, min_count: int) -> pd.DataFrame:
    """Rows of the flows. In GeoJSON each is a line."""
    import shapely

    cells = expected.flows.tocoo()
    target, origin = np.divmod(cells.row, cells.shape[1])
    rows = pd.DataFrame({"target": target, "from": origin, "to": cells.col, "devices": expected.loyalty * cells.data})
    rows = _published(rows, min_count)
    for area, end in (("from", "origin"), ("to", "destination")):
        rows = rows.merge(places.members.set_axis([area, end], axis=1))
    rows = rows.groupby(["target", "origin", "destination"], as_index=False)[["devices"]].sum()
    ends = {end: places.table.iloc[rows[end]].reset_index(drop=True) for end in ("origin", "destination")}
    for end, zones in ends.items():
        rows = rows.assign(**{end: zones["name"], f"{end}_lat": zones["lat"], f"{end}_lon": zones["lon"]})
    lines = shapely.linestrings(np.stack([zones[["lon", "lat"]].to_numpy() for zones in ends.values()], axis=1))
    return rows.assign(devices=rows.pop("devices"), geometry=pd.array(shapely.to_geojson(lines), "string"))


def _published(table: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """Rounding comes first, so that a zone's figure is exactly the sum of its areas'."""
    return suppress(table.round({"devices": 2}), "devices", min_count).dropna(subset="devices")


def _write(table: pd.DataFrame, period: Period, clock: Clock, out: Path, min_count: int) -> None:
    if table.empty:
        logging.getLogger(__name__).warning(
            "%s has no rows: no figure reaches privacy.min_count (%d). Count by larger zones, or give more records.",
            out,
            min_count,
        )
    unwanted = ["target"] if out.suffix.lower() == ".geojson" else ["target", "geometry"]
    rows = table.drop(columns=unwanted, errors="ignore").astype({"devices": float}).round({"devices": 2})
    rows.insert(0, "time", clock.start(period.targets[table["target"].to_numpy()]))
    write_table(rows, out)
