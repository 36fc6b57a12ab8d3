import re
from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from mobility_core.errors import DataError, SettingsError
from mobility_core.records.expectations import check_expectations, gate_records
from mobility_core.records.settings import Clean

BETWEEN = "expect_column_values_to_be_between"
IN_SET = "expect_column_values_to_be_in_set"
CELLS = "cell_id,lat,lon\n41,45,11\nRARE7,45.01,11\n"


@pytest.fixture
def validation(read):
    """Forty from NL and twenty from DE on the first day, and seven from Iceland on the second."""
    crowds = [("NL", "41", "2023-01-13", 40), ("DE", "41", "2023-01-13", 20), ("IS", "RARE7", "2023-01-14", 7)]
    rows = [(f"SECRET{group}{n}", day, cell, group) for group, cell, day, size in crowds for n in range(size)]
    return read(pd.DataFrame(rows, columns=["user_id", "timestamp", "cell_id", "nationality"]), CELLS).validation


def test_expectations_that_hold_pass(validation, tmp_path, caplog):
    same = {"type": BETWEEN, "column": "users", "min_value": 5}
    expectations = {
        "days": [
            same,
            same,
            {"type": "ExpectColumnMaxToBeBetween", "column": "day", "min_value": date(2023, 1, 14)},
            {"type": IN_SET, "column": "day", "value_set": ["2023-01-13", date(2023, 1, 14)]},
            {"type": BETWEEN, "column": "users", "min_value": 60, "row_condition": "weekday == 'Friday'"},
        ],
        "cells": [{"type": "expect_column_distinct_values_to_contain_set", "column": "cell", "value_set": [41]}],
        "groups": [{"type": "expect_table_row_count_to_equal", "value": 3, "description": "<three>"}],
        "files": None,
    }
    gate_records(validation, Clean(), tmp_path / "p.html", expectations=expectations)
    page = (tmp_path / "p.html").read_text()
    assert len(re.findall(r"Expectation \d of", page)) == 7
    assert "&lt;three&gt;" in page
    assert not caplog.records


def test_a_failure_stops_the_run_or_flags(validation, caplog):
    entry = {"type": BETWEEN, "column": "users", "min_value": 30, "row_condition": "users > 10"}
    said = r"Expectation 1 of groups: .* is not met by DE \(users: 20\)\."
    with pytest.raises(DataError, match=said):
        gate_records(validation, Clean(), expectations={"groups": [entry]})
    gate_records(validation, Clean(), expectations={"groups": [entry | {"on_failure": "flag"}]})
    assert re.search(said, caplog.text)


def test_small_counts_are_judged_and_never_shown(validation, tmp_path, caplog):
    entries = {
        "days": [
            {"type": BETWEEN, "column": "users", "min_value": 50},
            {"type": "expect_column_min_to_be_between", "column": "users", "min_value": 50},
        ],
        "groups": [
            {"type": IN_SET, "column": "group", "value_set": ["NL", "DE"]},
            {"type": "expect_column_values_to_not_be_in_set", "column": "group", "value_set": ["IS"]},
            {"type": "expect_column_distinct_values_to_equal_set", "column": "group", "value_set": ["NL"]},
            {"type": BETWEEN, "column": "share_of_users", "min_value": 0.2},
        ],
        "cells": [{"type": BETWEEN, "column": "events", "min_value": 50}],
    }
    flagged = {table: [entry | {"on_failure": "flag"} for entry in own] for table, own in entries.items()}
    small = r"\b7\b|\bIS\b|RARE7|0\.104|SECRET"

    def shown(min_count):
        caplog.clear()
        gate_records(validation, Clean(), tmp_path / "p.html", expectations=flagged, min_count=min_count)
        assert len(caplog.records) == 7
        rows = (tmp_path / "p.html").read_text().partition("<h2>")[2]
        return set(re.findall(small, rows + " ".join(caplog.messages)))

    assert shown(16) == set()
    assert "2023-01-14 (users: (withheld))" in caplog.text
    assert shown(1) == {"7", "IS", "RARE7", "0.104"}


def test_counts_of_people_are_rounded_wherever_they_are_shown(validation, tmp_path, caplog):
    """Seven of the 67 users are from IS, and are all that was seen on the 14th."""
    entries = {
        "days": [
            {"type": BETWEEN, "column": "users", "min_value": 50},
            {"type": "expect_column_min_to_be_between", "column": "users", "min_value": 50},
            {"type": "expect_column_most_common_value_to_be_in_set", "column": "users", "value_set": [1]},
        ],
        "groups": [{"type": BETWEEN, "column": "share_of_users", "min_value": 0.2}],
    }
    flagged = {table: [entry | {"on_failure": "flag"} for entry in own] for table, own in entries.items()}
    gate_records(validation, Clean(), expectations=flagged, min_count=7)
    for words in ("2023-01-14 (users: 5)", "Found: 5.", "Found: (withheld).", f"IS (share_of_users: {5 / 65:.3g})"):
        assert words in caplog.text


@pytest.mark.parametrize(
    "entry",
    [
        {"type": BETWEEN, "column": "users", "min_value": 1, "row_condition": "weekday == 'Monday'"},
        {"type": BETWEEN, "column": "share_of_usual", "min_value": 1},
    ],
    ids=["no rows", "only nulls"],
)
def test_an_expectation_with_nothing_to_judge_does_not_pass(validation, entry):
    with pytest.raises(DataError, match="no value to judge"):
        gate_records(validation, Clean(), expectations={"days": [entry]})


def test_an_expectation_that_raises_does_not_pass(validation):
    groups = validation.summaries["groups"].assign(events="many")
    broken = replace(validation, summaries={**validation.summaries, "groups": groups})
    with pytest.raises(DataError, match="could not be judged"):
        gate_records(broken, Clean(), expectations={"groups": [{"type": BETWEEN, "column": "events", "min_value": 1}]})


def users(**entry):
    return {"days": [{"type": BETWEEN, "column": "users", "min_value": 1} | entry]}


@pytest.mark.parametrize(
    ("expectations", "said"),
    [
        ([], "given by table"),
        ({"day": []}, "no table day. The tables are: .*days"),
        ({"days": {"type": BETWEEN}}, "must be a list"),
        ({"days": [BETWEEN]}, "Expectation 1 of days needs a type"),
        (users(type="expect_column_value_to_be_between"), f"Did you mean {BETWEEN}"),
        (users(minimum=3), "no argument minimum. The arguments are: .*min_value"),
        (users(severity="warning"), "no argument severity.*on_failure"),
        (users(column="user_id"), "no column user_id. The columns are: day, "),
        (users(min_value=None), "min_value and max_value cannot both be None"),
        (users(min_value="many"), "min_value: value is not a valid float"),
        (users(min_value=5, max_value=1), "cannot run with these arguments"),
        (users(column="weekday"), "cannot run with these arguments"),
        (users(column="day", min_value="soon"), "soon is not a date"),
        (users(on_failure="warn"), "Give stop or flag"),
        (users(row_condition="people > 1"), "row_condition cannot be used: .*people"),
        ({"days": [{"type": "unexpected_rows_expectation", "unexpected_rows_query": "FROM {batch}"}]}, "database"),
    ],
)
def test_a_mistake_is_named_before_any_record_is_read(expectations, said):
    with pytest.raises(SettingsError, match=said):
        check_expectations(expectations)


@pytest.mark.parametrize("relation", ["contain", "equal"])
def test_a_failed_set_names_what_is_missing_and_a_flag_is_told_too(validation, caplog, relation):
    wanted = {"type": f"expect_column_distinct_values_to_{relation}_set", "column": "group", "value_set": ["NL", "KR"]}
    flag = {"type": BETWEEN, "column": "users", "min_value": 100, "on_failure": "flag"}
    with pytest.raises(DataError, match=r"Missing: KR\.$"):
        gate_records(validation, Clean(), expectations={"groups": [wanted], "days": [flag]})
    assert "Expectation 1 of days" in caplog.text
