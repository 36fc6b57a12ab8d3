"""Putting the results of checks into words, and acting on them."""

import logging
from collections.abc import Sequence
from datetime import date
from numbers import Real
from typing import Any

import pandas as pd

from mobility_core.errors import DataError
from mobility_core.records.gate.checks import Check, CheckReport, CheckResult, Status
from mobility_core.records.gate.disclosure import WITHHELD, Disclosure

log = logging.getLogger(__name__)

MAX_MESSAGES = 3  # of one check, in an error or in the log. The page has them all
MAX_LISTED = 10  # rows or values in one message


def report(result: CheckResult, disclosure: Disclosure) -> CheckReport:
    check = result.check
    passed = result.success and (result.had_values or not check.is_own)
    status: Status
    if passed:
        status = "passed"
    elif check.stops_the_run:
        status = "failed"
    else:
        status = "flagged"
    return CheckReport(
        table=check.table,
        title=check.title,
        expected=_expected(check, disclosure),
        found=_found(result, disclosure),
        status=status,
        messages=[] if passed else _messages(result, disclosure),
    )


def enforce(reports: Sequence[CheckReport]) -> None:
    """Log a warning for each flag, and raise `DataError` if a check has failed."""
    faults = _first_messages(reports, "failed")
    for message in _first_messages(reports, "flagged"):
        if not any(message in fault for fault in faults):
            log.warning("%s", message)
    if faults:
        raise DataError("\n".join(faults))


def listing(items: Sequence[str]) -> str:
    """The first few, with commas between them."""
    if len(items) <= MAX_LISTED:
        return ", ".join(items)
    return f"{', '.join(items[:MAX_LISTED])} and {len(items) - MAX_LISTED:,} more"


def in_words(value: Any) -> str:
    """A value of a table, or an argument of an expectation."""
    if isinstance(value, list | tuple | set):
        return f"[{listing([in_words(item) for item in value])}]"
    if isinstance(value, dict):
        return "{" + listing([f"{key}: {in_words(item)}" for key, item in value.items()]) + "}"
    if value is None or value is pd.NaT or value is pd.NA:
        return "null"
    if isinstance(value, date):
        return f"{value:%Y-%m-%d}"
    if pd.api.types.is_bool(value):
        return "true" if value else "false"
    if isinstance(value, Real):
        number = float(value)
        return f"{number:,.0f}" if number.is_integer() or abs(number) >= 100 else f"{number:.3g}"
    return str(value)


def _first_messages(reports: Sequence[CheckReport], status: Status) -> list[str]:
    """Two checks may find the same fault, which is then told once."""
    messages = []
    for each in reports:
        if each.status == status:
            messages += each.messages[:MAX_MESSAGES]
            if len(each.messages) > MAX_MESSAGES:
                messages.append(f"{each.title}: {len(each.messages) - MAX_MESSAGES:,} more like these.")
    return list(dict.fromkeys(messages))


def _expected(check: Check, disclosure: Disclosure) -> str:
    arguments = []
    for name, value in check.arguments.items():
        text = in_words(value)
        may_hold_labels = not isinstance(value, Real | date) and not name.startswith("column")
        arguments.append(f"{name}: {disclosure.text(text) if check.is_own and may_hold_labels else text}")
    return f"{check.type} ({', '.join(arguments)})"


def _found(result: CheckResult, disclosure: Disclosure) -> str:
    """The figure that was observed, or else how many rows failed, or else the range of the column."""
    check = result.check
    table = disclosure.tables[check.table]
    if result.error:
        return "an error"
    if not result.had_values:
        return "nothing to judge"
    if result.missing:
        return f"missing: {_missing(result, disclosure)}"
    if result.observed is not None:
        observed = disclosure.observed(check, result.observed)
        return WITHHELD if observed is None else in_words(observed)
    if len(result.failed_rows):
        return f"{len(result.failed_rows):,} of {len(table):,} rows fail"
    column = check.arguments.get("column")
    if (
        column is None
        or "row_condition" in check.arguments
        or not pd.api.types.is_any_real_numeric_dtype(table[column])
    ):
        return ""
    shown = disclosure.rows(table)[column].dropna()
    if shown.empty:
        return WITHHELD
    return " to ".join(dict.fromkeys([in_words(shown.min()), in_words(shown.max())]))


def _messages(result: CheckResult, disclosure: Disclosure) -> list[str]:
    check = result.check
    if check.explain and not result.error:
        return check.explain(result.failed_rows)
    subject = f"{check.title}: {_expected(check, disclosure)}"
    if result.error:
        return [f"{subject} could not be judged: {disclosure.text(result.error)}. Correct the expectation."]
    if not result.had_values:
        return [f"{subject} had no value to judge in the table {check.table}."]
    if len(result.failed_rows):
        return [f"{subject} is not met by {_failed_rows(result, disclosure)}."]
    if result.missing:
        return [f"{subject} is not met. Missing: {_missing(result, disclosure)}."]
    if result.observed is not None:
        return [f"{subject} is not met. Found: {_found(result, disclosure)}."]
    return [f"{subject} is not met."]


def _missing(result: CheckResult, disclosure: Disclosure) -> str:
    return disclosure.text(listing([in_words(value) for value in result.missing]))


def _failed_rows(result: CheckResult, disclosure: Disclosure) -> str:
    """Such as `2024-04-01 (users: 2,666), 2024-04-02 (users: 2,556)`. A table's first column names its rows."""
    rows = result.failed_rows
    key = rows.columns[0]
    judged = [column for column in result.check.columns if column != key]
    shown = disclosure.rows(rows)
    named = shown[shown[key].notna()]
    descriptions = []
    for index in named.index[:MAX_LISTED]:
        values = []
        for column in judged:
            is_withheld = pd.isna(named.at[index, column]) and pd.notna(rows.at[index, column])
            values.append(f"{column}: {WITHHELD if is_withheld else in_words(named.at[index, column])}")
        name = in_words(named.at[index, key])
        descriptions.append(f"{name} ({', '.join(values)})" if values else name)
    if len(named) > MAX_LISTED:
        descriptions.append(f"{len(named) - MAX_LISTED:,} more")
    if len(rows) > len(named):
        rare = len(rows) - len(named)
        descriptions.append(f"{rare:,} of the {result.check.table} with fewer than {disclosure.min_count} users")
    return ", ".join(descriptions)
