"""The checks that all records get, and what each says when it is not met."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from mobility_core.records.counting import WITHOUT_GROUP
from mobility_core.records.gate.causes import (
    FAULTS,
    main_cause,
    no_events,
    no_group_column,
    too_many_unplaced,
    too_many_unusable,
    why_cells_are_unknown,
)
from mobility_core.records.gate.checks import BETWEEN, Check
from mobility_core.records.gate.disclosure import Disclosure
from mobility_core.records.gate.reports import listing
from mobility_core.records.settings import Clean
from mobility_core.records.signals import MIN_SHARE_OF_USUAL
from mobility_core.records.summaries import SINGLE_USER_LABELS
from mobility_core.records.validation import UNUSABLE, Validation

MAX_UNKNOWN_CELL_RISE = 0.1  # in the share of a day's events
MIN_IDS_CARRIED_OVER = 0.05  # a few ids may escape a new hash
MAX_UNGROUPED_SHARE = 0.5  # of the users
MIN_USERS_TO_SHARE_GROUPS = 50  # among fewer, most may be alone in their group by chance

Stop = partial(Check, stops_the_run=True)
Flag = partial(Check, stops_the_run=False)


def record_checks(validation: Validation, clean: Clean, min_count: int) -> list[Check]:
    return [
        *_snapshot_checks(validation, clean, min_count),
        *_file_checks(validation, clean, min_count),
        *_cell_file_checks(validation),
        *_day_checks(validation, min_count),
        *_cell_checks(validation, min_count),
        *_group_checks(validation),
    ]


def _snapshot_checks(validation: Validation, clean: Clean, min_count: int) -> Iterator[Check]:
    """The checks that stop a run."""
    yield Stop(
        table="snapshots",
        title="There are records",
        type="expect_table_row_count_to_be_between",
        arguments={"min_value": 1},
        explain=lambda _: ["There are no events in the input. Give at least one file of events."],
    )
    yield Stop(
        table="snapshots",
        title="Each snapshot has rows",
        type=BETWEEN,
        arguments={"column": "rows_read", "min_value": 1},
        explain=lambda rows: [no_events(validation, snapshot) for snapshot in rows["snapshot"]],
    )
    if not validation.rows_read:
        return
    yield Stop(
        table="snapshots",
        title="Few rows are unusable",
        type=BETWEEN,
        arguments={"column": "unusable_share", "max_value": clean.max_rejected_share},
        explain=lambda rows: [too_many_unusable(validation, name, clean, min_count) for name in rows["snapshot"]],
    )
    if clean.max_unknown_cell_share is not None:
        yield Stop(
            table="snapshots",
            title="Few rows name a cell with no position",
            type=BETWEEN,
            arguments={"column": "unplaced_share", "max_value": clean.max_unknown_cell_share},
            explain=lambda rows: [too_many_unplaced(validation, name, clean, min_count) for name in rows["snapshot"]],
        )
    if clean.max_rejected_share == 1:  # or else the limit sees to this
        yield Stop(
            table="snapshots",
            title="Some rows are kept",
            type="expect_column_sum_to_be_between",
            arguments={"column": "rows_kept", "min_value": 1},
            explain=lambda _: [f"No event is usable. {main_cause(validation, validation.files, UNUSABLE, min_count)}"],
        )
    if "group" in validation.input.columns:
        yield Stop(
            table="files",
            title="The mapped group is in some file",
            type="expect_column_distinct_values_to_contain_set",
            arguments={"column": "has_group", "value_set": [True]},
            explain=lambda _: [no_group_column(validation)],
        )


def _file_checks(validation: Validation, clean: Clean, min_count: int) -> Iterator[Check]:
    def unusable(rows: pd.DataFrame) -> list[str]:
        return [main_cause(validation, [validation.files[file]], UNUSABLE, min_count) for file in rows.index]

    yield Flag(
        table="files",
        title="Each file has rows",
        type=BETWEEN,
        arguments={"column": "rows_read", "min_value": 1},
        explain=lambda rows: [f"{file} has no rows." for file in rows["file"]],
    )
    yield Flag(
        table="files",
        title="Few rows of each file are unusable",
        type=BETWEEN,
        arguments={"column": "unusable_share", "max_value": clean.max_rejected_share},
        explain=unusable,
    )
    if _has_groups(validation):
        yield Flag(
            table="files",
            title="Each file has the group",
            type="expect_column_values_to_be_in_set",
            arguments={"column": "has_group", "value_set": [True], "row_condition": "rows_read > 0"},
            explain=lambda rows: [
                f"{file} has no column for the group, which other files have." for file in rows["file"]
            ],
        )


def _cell_file_checks(validation: Validation) -> Iterator[Check]:
    def swapped(rows: pd.DataFrame) -> list[str]:
        files = [validation.cell_files[file] for file in rows.index]
        return [
            f"{file.name}: {file.swapped:,} rows had latitude and longitude swapped, and were put right."
            for file in files
        ]

    def left_out(rows: pd.DataFrame) -> list[str]:
        messages = []
        for file in (validation.cell_files[file] for file in rows.index):
            reasons = ", ".join(f"{count:,} ({reason})" for reason, count in file.rejected.items())
            messages.append(f"{file.name}: cells left out: {reasons}.")
        return messages

    if not validation.cell_files:
        return
    yield Flag(
        table="cell_files",
        title="No coordinates are swapped",
        type=BETWEEN,
        arguments={"column": "swapped", "max_value": 0},
        explain=swapped,
    )
    yield Flag(
        table="cell_files",
        title="Each row of a cell table is usable",
        type=BETWEEN,
        arguments={"column": "rows_rejected", "max_value": 0},
        explain=left_out,
    )


def _day_checks(validation: Validation, min_count: int) -> Iterator[Check]:
    def missing(rows: pd.DataFrame) -> list[str]:
        return [f"Missing days, with no events: {_dates(rows)}. Check that each file was delivered."]

    def collapsed(rows: pd.DataFrame) -> list[str]:
        return [
            f"Collapsed day: {day:%Y-%m-%d} has under {MIN_SHARE_OF_USUAL:.0%} of the events of the days around it."
            for day in rows["day"]
        ]

    def more_unknown(rows: pd.DataFrame) -> list[str]:
        cause = why_cells_are_unknown(validation, rows["unknown_cell_share"].max(), min_count)
        return [f"Far more events name unknown cells on {_dates(rows)} than on the days before. {cause}"]

    def rehashed(rows: pd.DataFrame) -> list[str]:
        return [
            f"User ids seem to be hashed anew on {_dates(rows)}: nearly all ids end at one moment, and as many begin. "
            "A visitor then counts as several, and no trip lasts beyond that moment. Ask for an export whose ids "
            "stay the same for the length of a stay."
        ]

    yield Flag(
        table="days",
        title="No day is missing",
        type=BETWEEN,
        arguments={"column": "all_events", "min_value": 1},
        explain=missing,
    )
    yield Flag(
        table="days",
        title="No day has collapsed",
        type=BETWEEN,
        arguments={"column": "share_of_usual", "min_value": MIN_SHARE_OF_USUAL},
        explain=collapsed,
    )
    yield Flag(
        table="days",
        title="Unknown cells do not surge",
        type=BETWEEN,
        arguments={"column": "unknown_cell_rise", "max_value": MAX_UNKNOWN_CELL_RISE},
        explain=more_unknown,
    )
    yield Flag(
        table="days",
        title="User ids are not hashed anew",
        type=BETWEEN,
        arguments={"column": "ids_carried_over", "min_value": MIN_IDS_CARRIED_OVER},
        explain=rehashed,
    )


def _cell_checks(validation: Validation, min_count: int) -> Iterator[Check]:
    def turned_unknown(rows: pd.DataFrame) -> list[str]:
        messages = []
        for (day, is_listed), cells in rows.groupby(["turned_unknown", "is_listed"]):
            busiest_first = cells.sort_values("unknown_events", ascending=False, kind="stable")
            names = Disclosure(validation.summaries, min_count).rows(busiest_first)["cell"].dropna().tolist()
            cause = "Their dates in the cell table have run out" if is_listed else "No cell table has their ids"
            messages.append(
                f"Busy cells turned unknown on {day:%Y-%m-%d}: {listing(names) or 'their ids are withheld'}. "
                f"{cause}, so their events are lost. Add a newer cell table."
            )
        return messages

    def conflicting(rows: pd.DataFrame) -> list[str]:
        return [f"{len(rows):,} cells that events name have conflicting positions. {FAULTS['conflicting_cell'].remedy}"]

    yield Flag(
        table="cells",
        title="No busy cell turns unknown",
        type="expect_column_values_to_be_null",
        arguments={"column": "turned_unknown"},
        explain=turned_unknown,
    )
    yield Flag(
        table="cells",
        title="Each cell has one position at a time",
        type="expect_column_values_to_be_in_set",
        arguments={"column": "is_conflicting", "value_set": [False]},
        explain=conflicting,
    )


def _group_checks(validation: Validation) -> Iterator[Check]:
    if not _has_groups(validation):
        return
    remedy = "Check input.columns.group and input.group_codes."
    yield Flag(
        table="groups",
        title="Most users have a group",
        type=BETWEEN,
        arguments=_share_of_users_in(WITHOUT_GROUP),
        explain=lambda _: [f"Most users have no group: their value is missing, or is no country's code. {remedy}"],
    )
    if validation.users >= MIN_USERS_TO_SHARE_GROUPS:
        yield Flag(
            table="groups",
            title="Users share their groups",
            type=BETWEEN,
            arguments=_share_of_users_in(SINGLE_USER_LABELS),
            explain=lambda _: [f"Most users are alone in their group, so the column may hold ids. {remedy}"],
        )


def _share_of_users_in(group: str) -> dict[str, str | float]:
    return {"column": "share_of_users", "max_value": MAX_UNGROUPED_SHARE, "row_condition": f"group == '{group}'"}


def _has_groups(validation: Validation) -> bool:
    return any("group" in file.columns for file in validation.files)


def _dates(days: pd.DataFrame) -> str:
    return listing([f"{day:%Y-%m-%d}" for day in days["day"]])
