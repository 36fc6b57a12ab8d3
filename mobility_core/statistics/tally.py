"""Counting rows and distinct devices by period, place and group. No device is in two shards, so shards add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility_core.arrays import Bools, Ints, run_starts
from mobility_core.places.zone_labels import ALL
from mobility_core.statistics.periods import Dates, Period, first_date
from mobility_core.statistics.places import apart_from_totals
from mobility_core.statistics.stays import Stays


@dataclass(frozen=True)
class Breakdown:
    """Which counts are wanted. The total over all groups always is."""

    dates: Dates
    periods: Sequence[Period]
    by_group: bool


@dataclass(frozen=True, eq=False)
class Facts:
    """Things that happened, a row each, such as a visit to a place on a date."""

    stay: Ints
    date: Ints
    keys: Mapping[str, Ints]  # what else they are counted by, such as the place
    rows: Mapping[str, Bools] = field(default_factory=dict)  # by a column's name: the facts that it counts
    devices: Mapping[str, Bools] = field(default_factory=dict)  # the same, for a column of distinct devices


def tally(facts: Facts, stays: Stays, breakdown: Breakdown) -> pa.Table:
    """`period, date, group`, the keys and the counts. Every figure is counted from the facts, and none is a sum."""
    is_wanted = breakdown.dates.holds(facts.date)
    wanted = slice(None) if is_wanted.all() else is_wanted
    stay = facts.stay[wanted]
    keys = {name: key[wanted] for name, key in facts.keys.items()}
    rows = {name: is_counted[wanted] for name, is_counted in facts.rows.items()}
    devices = {name: is_counted[wanted] for name, is_counted in facts.devices.items()}

    labels = pa.array([*(apart_from_totals(group, "group") for group in stays.groups), ALL], pa.string())
    everybody = np.full(len(stay), len(stays.groups))
    groupings = [everybody, stays.group[stay]] if breakdown.by_group else [everybody]
    tables = []
    for period in breakdown.periods:
        date = first_date(facts.date[wanted], period)
        for group in groupings:
            columns = _count({"date": date, "group": group, **keys}, stays.device[stay], rows, devices)
            numbers = {name: column.astype(np.int32) for name, column in columns.items()}
            texts = {
                "group": pa.DictionaryArray.from_arrays(numbers["group"], labels),
                "period": pa.DictionaryArray.from_arrays(np.zeros_like(numbers["date"]), [period]),
            }
            tables.append(pa.table(numbers | texts))
    return pa.concat_tables(tables)


def distinct_rows(*columns: Ints) -> Ints:
    """A number from 0 for each row, which is the same for rows that are equal in every column."""
    combined = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        least = int(column.min()) if len(column) else 0
        combined *= int(column.max(initial=least)) - least + 1
        combined += column - least
    number, _ = pd.factorize(combined)
    return number


def _count(
    keys: Mapping[str, Ints], device: Ints, rows: Mapping[str, Bools], devices: Mapping[str, Bools]
) -> dict[str, Ints]:
    """The columns of a table with a row for each combination of the keys that occurs."""
    combination = distinct_rows(*keys.values())
    combinations = int(combination.max(initial=-1)) + 1
    a_fact_of_each = np.empty(combinations, np.int64)
    a_fact_of_each[combination] = np.arange(len(combination))
    columns = {name: key[a_fact_of_each] for name, key in keys.items()}
    for name, is_counted in rows.items():
        columns[name] = np.bincount(combination[is_counted], minlength=combinations)

    device_count = int(device.max(initial=0)) + 1
    combination_and_device = combination * device_count + device  # one integer, since sorting values is fastest
    for name, is_counted in devices.items():
        ordered = np.sort(combination_and_device[is_counted])
        columns[name] = np.bincount(ordered[run_starts(ordered)] // device_count, minlength=combinations)
    return columns
