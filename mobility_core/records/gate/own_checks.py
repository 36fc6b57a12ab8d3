"""The expectations that a user writes: reading them, and finding their mistakes before any record is read."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any, TypeAlias

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.records.gate.checks import Check
from mobility_core.records.gate.engine import argument_faults, argument_names, expectation_types, judge
from mobility_core.records.summaries import COLUMNS, DATE

Expectations: TypeAlias = Mapping[str, Sequence[Mapping[str, Any]] | None]
"""For each summary table, a list of `{type: ..., on_failure: stop or flag, description: ..., <arguments>}`."""

OWN_KEYS = ("type", "on_failure", "description")
RESERVED = (  # arguments that are about running an expectation, which is the gate's business
    "batch_id",
    "catch_exceptions",
    "id",
    "meta",
    "notes",
    "rendered_content",
    "result_format",
    "severity",
    "windows",
)
NEEDS_A_DATABASE = ("No provider found", "does not currently support")  # in the errors of Great Expectations
_CONDITION_ARGUMENTS: tuple[str, ...] = ("row_condition", "condition_parser")
TRIAL_VALUES: dict[str, list[Any]] = {
    "str": ["a", "b", "c"],
    "int64": [1, 2, 4],
    "float64": [0.1, 0.2, 0.4],
    "bool": [True, False, True],
    DATE: [datetime(2024, 1, day) for day in (1, 2, 4)],
}
"""Made-up rows of each type of column, on which each expectation is tried."""


def own_checks(expectations: Expectations | None) -> list[Check]:
    """The user's checks. Raise `SettingsError` for one that is malformed or that cannot run on its table."""
    if expectations is None:
        return []
    if not isinstance(expectations, Mapping):
        raise SettingsError(f"The expectations are given by table. The tables are: {', '.join(COLUMNS)}.")
    checks = []
    for table, entries in expectations.items():
        if table not in COLUMNS:
            raise SettingsError(f"Expectations: {_unknown('table', table, COLUMNS)}")
        if not isinstance(entries, list | tuple | None):
            raise SettingsError(f"The expectations of {table} must be a list, with a type in each entry.")
        for number, entry in enumerate(entries or (), start=1):
            checks.append(_check(table, f"Expectation {number} of {table}", entry))
    if checks:
        _try_out(checks)
    return checks


def _check(table: str, name: str, entry: Any) -> Check:
    if not isinstance(entry, Mapping) or "type" not in entry:
        raise SettingsError(f"{name} needs a type, such as expect_column_values_to_be_between.")
    on_failure = entry.get("on_failure", "stop")
    if on_failure not in ("stop", "flag"):
        raise SettingsError(f"{name}: on_failure cannot be {on_failure}. Give stop or flag.")
    check = Check(
        table=table,
        title=f"{name} ({entry['description']})" if entry.get("description") else name,
        type=_type(name, str(entry["type"])),
        arguments={key: value for key, value in entry.items() if key not in OWN_KEYS},
        stops_the_run=on_failure == "stop",
    )
    _check_names(check)
    check = replace(check, arguments=_in_the_columns_type(check))
    if faults := argument_faults(check.type, check.arguments):
        raise SettingsError(f"{name}: {'; '.join(faults)}.")
    return check


def _type(name: str, given: str) -> str:
    """An expectation may also go by the name of its class, as in the documentation of Great Expectations."""
    types = expectation_types()
    for type, implementation in types.items():
        if given in (type, implementation.__name__):
            return type
    nearest = difflib.get_close_matches(given.lower(), types, n=1)
    advice = f"Did you mean {nearest[0]}?" if nearest else "Give one such as expect_column_values_to_be_between."
    raise SettingsError(f"{name}: Great Expectations has no type {given}. {advice}")


def _check_names(check: Check) -> None:
    allowed = [name for name in argument_names(check.type) if name not in (*RESERVED, *OWN_KEYS)]
    for argument in check.arguments:
        if argument not in allowed:
            raise SettingsError(f"{check.title}: {_unknown('argument', argument, [*allowed, *OWN_KEYS])}")
    if not isinstance(check.arguments.get("column_list", []), list | tuple):
        raise SettingsError(f"{check.title}: column_list must be a list of columns.")
    for column in check.columns:
        if not isinstance(column, str) or column not in COLUMNS[check.table]:
            raise SettingsError(f"{check.title}: {_unknown('column', column, COLUMNS[check.table])}")


def _unknown(kind: str, name: Any, known: Collection[str]) -> str:
    return f"there is no {kind} {name}. The {kind}s are: {', '.join(known)}."


def _in_the_columns_type(check: Check) -> dict[str, Any]:
    """The arguments, with the values that a column is compared with in that column's type.

    Otherwise the number 41 would never equal the cell `41`, and a date would never equal a day.
    """
    arguments = dict(check.arguments)
    column_type = COLUMNS[check.table].get(arguments.get("column", ""))
    if column_type == "str" and isinstance(arguments.get("value_set"), list | tuple | set):
        arguments["value_set"] = [str(value) for value in arguments["value_set"]]
    if column_type == DATE:
        for name in arguments.keys() & {"min_value", "max_value", "value_set"}:
            arguments[name] = _as_datetimes(arguments[name], check.title)
    return arguments


def _as_datetimes(value: Any, title: str) -> Any:
    """Numbers stay as they are, since a bound may be on how many days there are."""
    if isinstance(value, list | tuple | set):
        return [_as_datetimes(item, title) for item in value]
    if not isinstance(value, str | date):
        return value
    try:
        return datetime.fromisoformat(str(value))
    except ValueError:
        raise SettingsError(f"{title}: {value} is not a date such as 2024-04-30.") from None


def _try_out(checks: Sequence[Check]) -> None:
    """Judge made-up rows. A row condition may leave none of those, so it is tried apart from its expectation."""
    trials = []
    for check in checks:
        arguments = dict(check.arguments)
        condition = {name: arguments.pop(name) for name in _CONDITION_ARGUMENTS if name in arguments}
        trials.append(replace(check, arguments=arguments))
        if condition:
            any_column = next(iter(COLUMNS[check.table]))
            trial: dict[str, Any] = {"column": any_column, **condition}
            trials.append(replace(check, type="expect_column_values_to_not_be_null", arguments=trial))
    tables = {}
    for name, columns in COLUMNS.items():
        tables[name] = pd.DataFrame({column: TRIAL_VALUES[type] for column, type in columns.items()}).astype(columns)
    for result in judge(trials, tables):
        if result.error:
            raise SettingsError(f"{result.check.title}: {_why_it_cannot_run(result.check, result.error)}")


def _why_it_cannot_run(trial: Check, error: str) -> str:
    if "row_condition" in trial.arguments:
        columns = ", ".join(COLUMNS[trial.table])
        return f"its row_condition cannot be used: {error}. Give one such as users > 100. The columns are: {columns}."
    if any(sign in error for sign in NEEDS_A_DATABASE):
        return f"{trial.type} works only on a database. Choose another type."
    return f"{trial.type} cannot run with these arguments: {error}."
