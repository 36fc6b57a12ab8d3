"""Drawing up a `Validation` from what the two passes counted."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.records.cell_history import cell_table
from mobility_core.records.counting import WeeklyCounts
from mobility_core.records.snapshots import ParsedFile, ParsedRecords
from mobility_core.records.summaries import summarize
from mobility_core.records.totals import RecordCounts, Rejection
from mobility_core.records.validation import REASONS, CellCoverage, Day, EventFile, Validation

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def account_for(records: ParsedRecords, weeks: WeeklyCounts) -> Validation:
    cells = records.cells
    counts = RecordCounts.of(weeks, records.input.zone)
    accounts = tuple(_account(number, file, counts) for number, file in enumerate(records.files))
    names = tuple(dict.fromkeys(snapshot.name for snapshot in records.snapshots if snapshot.expects_events))
    summaries = summarize(names, accounts, records.cell_files, counts, cells, records.input)
    times = [EPOCH + timedelta(microseconds=time) for time in counts.extreme_times]
    has_position = cells["lat"].notna()
    return Validation(
        files=accounts,
        cell_files=tuple(records.cell_files),
        snapshots=names,
        cells=cells.loc[has_position, "cell"].nunique(),
        conflicting_cells=cells.loc[~has_position, "cell"].nunique(),
        cell_coverage=_coverage(cell_table(cells)),
        users=counts.users,
        days=_days(summaries["days"]),
        first_time=min(times, default=None),
        last_time=max(times, default=None),
        input=records.input,
        summaries=summaries,
    )


def _account(number: int, parsed_file: ParsedFile, counts: RecordCounts) -> EventFile:
    snapshot, file, parsed = parsed_file
    rejected = Counter({reason: counts.rejected[Rejection(number, reason)] for reason in REASONS})
    rejected += Counter({reason: rows for reason, rows in parsed.tally.rows.items() if reason != "parsed"})
    return EventFile(
        name=file.name,
        snapshot=snapshot.name,
        rows_read=parsed.tally.rows.total(),
        rejected=dict(rejected),
        header=parsed.header,
        columns=parsed.columns,
    )


def _coverage(cells: pa.Table) -> CellCoverage:
    """From the table of `cell_table`."""
    starts = pc.min(cells["valid_from"].cast(pa.timestamp("us", "UTC")), skip_nulls=False)
    ends = pc.max(cells["valid_to"].cast(pa.timestamp("us", "UTC")), skip_nulls=False)
    return CellCoverage(example=pc.min(cells["cell"]).as_py(), valid_from=starts.as_py(), valid_to=ends.as_py())


def _days(summary: pd.DataFrame) -> tuple[Day, ...]:
    rows = summary[summary["events"] > 0].to_dict("records")
    return tuple(Day(day=row["day"].date(), events=row["events"], users=row["users"]) for row in rows)
