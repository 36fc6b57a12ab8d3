"""The gates on the records and on the sequences. Great Expectations judges aggregates only, and never sees a user."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from html import escape
from pathlib import Path

import pandas as pd

from mobility_core.errors import DataError
from mobility_core.execution.shards import map_shards, shard_files
from mobility_core.execution.sql import connect, parquet
from mobility_core.files import atomic_write
from mobility_core.records.settings import Clean
from mobility_core.records.validation import EventFile, Validation, account

log = logging.getLogger(__name__)

COLLAPSED_SHARE = 0.25
FAULTS = {
    "malformed_row": ((), "do not have the header's number of fields", "Check the separator and the quotes."),
    "missing_user": (("user",), "have no user id", "Check input.columns.user."),
    "rounded_user": (("user",), "have an id that was rounded, as in 2.22E+14", "Export the ids as text."),
    "bad_time": (("time",), "have a time that cannot be read", "Check input.columns.time, or set input.time_format."),
    "rounded_time": (
        ("time",),
        "have a time that a spreadsheet has rounded, as in 1.68E+09",
        "Export the column again as text or as whole numbers.",
    ),
    "implausible_time": (("time",), "have a time outside clean.years", "Check input.columns.time and clean.years."),
    "bad_position": (("lat", "lon"), "have no position in degrees", "Check input.columns.lat and .lon for a swap."),
    "missing_cell": (("cell",), "have no cell id, or a rounded one", "Check input.columns.cell."),
    "unknown_cell": (
        ("cell",),
        "name a cell that no cell table has at that time",
        "Add the table with --cells, and check that input.columns.cell and input.cell_columns.cell hold the same ids.",
    ),
    "conflicting_cell": (
        ("cell",),
        "name a cell that has several positions",
        "Map the whole key in input.cell_columns.cell, or the dates in input.cell_columns.valid_from and .valid_to.",
    ),
    "too_fast": (("cell", "lat", "lon"), "are impossible hops", "Check input.columns.user and clean.max_speed_kmh."),
}
"""For each reason but `duplicate`: the roles at fault, what is wrong, and the remedy."""
SEQUENCE_TYPES = {
    "user": "INT",
    "trip": "INT",
    "time": "TIMESTAMP WITH TIME ZONE",
    "location": "INT",
    "group": "",
    "split": "",
}


@dataclass(frozen=True)
class Measure:
    subject: str
    value: float
    fault: str
    """What to say if the value is out of bounds."""


@dataclass(frozen=True)
class Check:
    what: str
    measures: Sequence[Measure]
    bounds: tuple[float | None, float | None] = (0, 0)
    stops_the_run: bool = field(default=True, kw_only=True)


def gate_records(validation: Validation, clean: Clean, page: Path | None = None) -> None:
    """Raise `DataError` if a snapshot is unfit for training, and log a warning for what is only suspect."""
    totals = {"read": validation.rows_read, "kept": validation.rows_kept, **validation.rejected}
    checks = [*_snapshot_checks(validation, clean), *_file_checks(validation, clean), *_day_checks(validation)]
    _gate("Records", "Rows: " + ", ".join(f"{name} {rows:,}" for name, rows in totals.items()) + ".", checks, page)


def _share(files: Sequence[EventFile], reasons: Sequence[str], subject: str) -> Measure:
    """The share of rows that were rejected for these reasons, with the main reason and the file that has most of it."""
    counts = account(files)
    rejected = {reason: rows for reason, rows in counts["rejected"].items() if reason in reasons}
    if not rejected:
        return Measure(subject, 0, "")
    reason = max(rejected, key=rejected.__getitem__)
    file = max(files, key=lambda file: file.rejected.get(reason, 0))
    roles, wrong, remedy = FAULTS[reason]
    names = ", ".join(name.strip() for role in roles for name in file.columns.get(role, ()))
    where = f"{file.name}, column {names}" if names else file.name
    share = sum(rejected.values()) / counts["rows_read"]
    return Measure(
        subject,
        share,
        f"{where}: {file.rejected[reason]:,} of {file.rows_read:,} rows {wrong} ({reason}). {remedy} "
        f"In all, {share:.1%} of the rows of {subject} are lost.",
    )


def _snapshot_checks(validation: Validation, clean: Clean) -> Iterator[Check]:
    snapshots = {f"snapshot {name}": validation.files_of(name) for name in validation.snapshots} or {"the input": []}
    rows = []
    for name, files in snapshots.items():
        listed = ", ".join(file.name for file in files[:3]) or "no file"
        fault = f"There are no events in {name} ({listed}). Export it again, or remove it."
        rows.append(Measure(name, account(files)["rows_read"], fault))
    yield Check("Rows", rows, (1, None))

    read = [file for file in validation.files if file.rows_read]
    if read and "group" in validation.input.columns:
        fault = (
            f"{read[0].name} has no column {validation.input.columns['group']}. Its columns are: "
            f"{', '.join(read[0].header)}. In params.yaml, set input.columns.group to one of them, or remove it."
        )
        yield Check(
            "Files with the group's column", [Measure("all", sum("group" in f.columns for f in read), fault)], (1, None)
        )

    for what, setting, reasons in (
        ("Share of unusable rows", "max_rejected_share", tuple(FAULTS)),
        ("Share of unknown cells", "max_unknown_cell_share", ("unknown_cell", "conflicting_cell")),
        ("Share of times out of range", "max_rejected_share", ("implausible_time",)),
        ("Share of positions out of range", "max_rejected_share", ("bad_position",)),
    ):
        if (limit := getattr(clean, setting)) is not None:
            measures = (_share(files, reasons, name) for name, files in snapshots.items())
            advice = f" To go on without them, raise clean.{setting} from {limit:g}."
            yield Check(what, [Measure(m.subject, m.value, m.fault + advice) for m in measures], (0, limit))
    if read:
        fault = f"No event is usable. {_share(read, tuple(FAULTS), 'the input').fault}"
        yield Check("Rows kept", [Measure("all", validation.rows_kept, fault)], (1, None))


def _file_checks(validation: Validation, clean: Clean) -> Iterator[Check]:
    flag = partial(Check, stops_the_run=False)
    files, tables = validation.files, validation.cell_files
    yield flag("Rows in a file", [Measure(f.name, f.rows_read, f"{f.name} has no rows.") for f in files], (1, None))
    yield flag(
        "Share of unusable rows in a file",
        [_share([f], tuple(FAULTS), f.name) for f in files],
        (0, clean.max_rejected_share),
    )
    if any("group" in file.columns for file in files):
        fault = "has no column for the group, which other files have."
        yield flag(
            "Columns lacking",
            [Measure(f.name, "group" not in f.columns, f"{f.name} {fault}") for f in files if f.rows_read],
        )
    fault = "rows had latitude and longitude swapped, and were put right. If they were not, check input.timezone."
    yield flag("Swapped cells", [Measure(t.name, t.swapped, f"{t.name}: {t.swapped:,} {fault}") for t in tables])
    lost = [
        Measure(
            t.name,
            sum(t.rejected.values()),
            f"{t.name}: cells left out: {', '.join(f'{n:,} ({why})' for why, n in t.rejected.items())}.",
        )
        for t in tables
    ]
    yield flag("Unusable cells", lost)
    fault = f"{validation.conflicting_cells:,} cells have conflicting positions. {FAULTS['conflicting_cell'][2]}"
    yield flag("Conflicting cells", [Measure("all", validation.conflicting_cells, fault)] if tables else [])


def _day_checks(validation: Validation) -> Iterator[Check]:
    """Between the first and the last day, leaving aside the few events whose clock was far out."""
    if not validation.days:
        return
    events = pd.Series({pd.Timestamp(day.day): day.events for day in validation.days})
    reached = events.cumsum() / events.sum()
    events = events[(reached > 0.002) & (reached.shift(fill_value=0) < 0.998)]
    weekly = events.groupby(pd.DatetimeIndex(events.index).day_of_week).transform(
        lambda days: days.rolling(7, center=True, min_periods=3).median()
    )
    usual = events.rolling(15, center=True, min_periods=1).median().clip(upper=weekly)  # a day may be quiet each week
    calendar = pd.date_range(events.index[0], events.index[-1])
    gaps = (~(present := calendar.isin(events.index))).sum()
    missing = [f"{day:%Y-%m-%d}" for day in calendar[~present][:10]] + ["..."] * int(gaps > 10)
    fault = f"Missing days, with no events: {', '.join(missing)} ({gaps:,} in all). Check that each file was delivered."
    yield Check("Missing days", [Measure("all", gaps, fault)], stops_the_run=False)
    collapsed = [
        Measure(
            str(day),
            share,
            f"Collapsed day: {day} has under {COLLAPSED_SHARE:.0%} of the events of the days around it.",
        )
        for day, share in (events / usual)[usual >= 20].iloc[1:-1].rename(lambda day: f"{day:%Y-%m-%d}").items()
    ]
    yield Check("A day's events over the usual", collapsed, (COLLAPSED_SHARE, None), stops_the_run=False)


def gate_sequences(folder: Path, locations: int, step_minutes: int, page: Path | None = None) -> None:
    """Raise `DataError` if the sequences in `folder` are not fit to train on."""
    files = shard_files(folder.absolute())
    shards = dict(zip(files, map_shards(partial(_measure_sequences, locations, step_minutes), files), strict=True))
    remedy = "Make the sequences again with `dvc repro --force discretize`."
    rows = sum(counts.pop("Rows", 0) for counts, _ in shards.values())
    faults: dict[str, list[Measure]] = {}
    for file, (counts, _) in shards.items():
        for what, count in counts.items():
            faults.setdefault(what, []).append(
                Measure(file.name, count, f"{file}: {what.lower()}: {count:,}. {remedy}")
            )
    grids = len({phase for _, phases in shards.values() for phase in phases})
    checks = [
        *(Check(what, measures) for what, measures in faults.items()),
        Check("Rows", [Measure("all", rows, f"{folder} holds no sequences. {remedy}")], (1, None)),
        Check(
            "Grids of steps",
            [Measure("all", grids, f"{folder}, column time: the steps are not {step_minutes} minutes apart. {remedy}")],
            (0, 1),
        ),
    ]
    _gate("Sequences", f"Rows: {rows:,}.", checks, page)


def _measure_sequences(locations: int, step_minutes: int, file: Path) -> tuple[dict[str, int], list[int]]:
    """The count of each fault, and up to two remainders of the times by the step."""
    with connect(file.parent.parent) as db:
        scan = db.sql(f"FROM {parquet(file)}")
        types = dict(zip(scan.columns, map(str, scan.types), strict=True))
        schema = {
            f"Column {name} missing or mistyped": int(name not in types or kind not in types[name])
            for name, kind in SEQUENCE_TYPES.items()
        }
        if any(schema.values()):
            return schema, []
        counts = {
            "Rows": "count(*)",
            "Rows with no user, trip or time": 'count(*) FILTER ("user" IS NULL OR trip IS NULL OR time IS NULL)',
            "Rows whose location is out of range": _unless(f"location BETWEEN 0 AND {locations:d} - 1"),
            "Rows whose split is unknown": _unless("split::VARCHAR IN ('train', 'validation', 'test')"),
            "Rows that repeat a trip and time": 'count(*) - count(DISTINCT ("user", trip, time))',
        }
        phase = f"epoch_us(time) % {step_minutes * 60_000_000:d}"
        *found, low, high = scan.aggregate(f"{', '.join(counts.values())}, min({phase}), max({phase})").fetchall()[0]
    return schema | dict(zip(counts, found, strict=True)), [] if low is None else [low, high]


def _unless(condition: str) -> str:
    return f"count(*) - count(*) FILTER ({condition})"


def _gate(title: str, summary: str, checks: Sequence[Check], page: Path | None) -> None:
    checks = [check for check in checks if check.measures]
    results = list(zip(checks, _judge(checks), strict=True))
    if page:
        with atomic_write(page) as draft:
            draft.write_text(_page(title, summary, results), encoding="utf-8")
    faults: dict[str, str] = {}  # the first fault of a subject says the most
    for check, failed in results:
        for measure in failed[:5] if check.stops_the_run else ():
            faults.setdefault(measure.subject, measure.fault)
    if faults:
        raise DataError("\n".join(faults.values()))
    for check, failed in results:
        for measure in failed[:3]:
            log.warning("%s", measure.fault)
        if len(failed) > 3:
            log.warning("%s: %d more like these.", check.what, len(failed) - 3)


def _judge(checks: Sequence[Check]) -> list[list[Measure]]:
    """The measures that fail each check. Each check is a column of one table, and an expectation of one suite."""
    logging.getLogger("great_expectations").setLevel(logging.WARNING)  # even its import logs hundreds of lines
    import great_expectations as gx
    from great_expectations.data_context.types import base

    settings = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=settings, mode="ephemeral")
    table = pd.DataFrame({check.what: pd.Series([float(m.value) for m in check.measures]) for check in checks})
    asset = context.data_sources.add_pandas("aggregates").add_dataframe_asset("measures")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})
    between = gx.expectations.ExpectColumnValuesToBeBetween
    suite = gx.ExpectationSuite(
        "gate", [between(column=c.what, min_value=c.bounds[0], max_value=c.bounds[1]) for c in checks]
    )
    results = {
        r.expectation_config.kwargs["column"]: r.result for r in batch.validate(suite, result_format="COMPLETE").results
    }
    return [[check.measures[at] for at in results[check.what]["unexpected_index_list"]] for check in checks]


def _page(title: str, summary: str, results: Sequence[tuple[Check, list[Measure]]]) -> str:
    def number(value: float) -> str:
        return f"{value:,.0f}" if value == math.floor(value) else f"{value:.3f}"

    rows = []
    for check, failed in results:
        status = "passed" if not failed else "failed" if check.stops_the_run else "flagged"
        low, high = check.bounds
        seen = [measure.value for measure in check.measures]
        expected, worst = (f"at least {low:g}", min(seen)) if high is None else (f"at most {high:g}", max(seen))
        notes = "".join(f"<p>{escape(measure.fault)}</p>" for measure in failed)
        rows.append(
            f'<tr><td class="{status}">{status}<td>{escape(check.what)}<td>{expected}<td>{number(worst)}<td>{notes}'
        )
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>
<style>
body {{ font: 15px/1.45 system-ui, sans-serif; margin: 2rem auto; padding: 0 1rem; max-width: 70rem; color: #222 }}
table {{ border-collapse: collapse; width: 100% }} td p {{ margin: 0 0 .4rem; overflow-wrap: anywhere }}
td, th {{ text-align: left; vertical-align: top; padding: .4rem .7rem; border-bottom: 1px solid #ddd }}
td:not(:last-child) {{ white-space: nowrap }}
.passed {{ color: #17692f }} .flagged {{ color: #8a5a00; font-weight: 600 }}
.failed {{ color: #b3261e; font-weight: 600 }}
</style>
<h1>{title}</h1>
<p>{escape(summary)} Checked with Great Expectations. A failure stops the run; a flag does not.</p>
<table><tr><th>Result<th>Measure<th>Expected<th>Worst<th>Notes
{chr(10).join(rows)}
</table></html>
"""
