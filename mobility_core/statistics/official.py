"""Fitting the factors from devices to people to a table of official figures."""

import logging

import pandas as pd

from mobility_core.errors import DataError, SettingsError
from mobility_core.places.zone_labels import ALL
from mobility_core.records.countries import match_group
from mobility_core.statistics.people import DEVICES
from mobility_core.statistics.periods import PERIODS, Period, as_dates, first_date
from mobility_core.statistics.settings import DEFAULT_FACTOR

log = logging.getLogger(__name__)

_MEASURE_OF_OFFICIAL = {"nights": "nights", "arrivals": "overnight_visitors"}  # the first that a table has is used
_NEEDED_COLUMNS = {"date", "name", "group", "unit", "provisional", *_MEASURE_OF_OFFICIAL.values()}
_FACTOR_DECIMALS = 3


def fit_people_per_device(statistics: pd.DataFrame, official: pd.DataFrame) -> dict[str, float]:
    """The factors for `statistics.people_per_device`: for each group, the official figures over the counted ones.

    `statistics` is a table of devices by group. `official` has `date`, the first day of the same periods, and `nights`
    or `arrivals`. It may have `group` and `zone`. Periods that are provisional or withheld play no part.
    """
    _check_frames(statistics, official)
    official = official.rename(columns=lambda name: str(name).strip().lower())
    column = next((name for name in _MEASURE_OF_OFFICIAL if name in official), None)
    if column is None or "date" not in official:
        raise DataError("The official table needs the column date, and nights or arrivals. It may have group and zone.")
    counted = _counted(statistics, _MEASURE_OF_OFFICIAL[column])
    known = _official(official, column, counted["group"].dropna().unique().tolist())
    _require_same_periods(counted, known)
    _warn_of_unmatched_labels(counted, known)

    both = known.merge(counted, on=["date", "zone", "group"]).query("devices > 0 and people > 0")
    if both.empty:
        raise DataError(
            "No official figure has a final count of the same date, zone and group. Count by the same zones, and by "
            "group. The first and the last period of the records are provisional, and are not used."
        )
    sums = both.groupby("group")[["people", "devices"]].sum()
    overall = sums.loc[[ALL]].sum() if ALL in sums.index else sums.sum()
    factors = {DEFAULT_FACTOR: overall["people"] / overall["devices"]}
    factors |= {str(group): factor for group, factor in (sums["people"] / sums["devices"]).items() if group != ALL}
    return {group: round(float(factor), _FACTOR_DECIMALS) for group, factor in factors.items()}


def _check_frames(statistics: object, official: object) -> None:
    if not isinstance(statistics, pd.DataFrame) or not set(statistics) >= _NEEDED_COLUMNS:
        raise SettingsError("Give first the table of visitors that `stats` made, and then the official one.")
    if not isinstance(official, pd.DataFrame):
        raise SettingsError("Give the official table as a pandas frame, such as `pd.read_csv` makes.")
    if (statistics["unit"] != DEVICES).any():
        raise SettingsError("These statistics are of people already. Count them without statistics.people_per_device.")


def _counted(statistics: pd.DataFrame, measure: str) -> pd.DataFrame:
    """`date, zone, group, devices`, with no devices where the count is provisional."""
    return pd.DataFrame(
        {
            "date": pd.to_datetime(statistics["date"]),
            "zone": statistics["name"].astype(str),
            "group": statistics["group"].astype(str),
            "devices": statistics[measure].astype(float).mask(statistics["provisional"]),
        }
    )


def _official(official: pd.DataFrame, column: str, groups: list[str]) -> pd.DataFrame:
    """`date, zone, group, people`. A table with no zone or no group is of the whole."""
    official = official.assign(**{name: ALL for name in ("zone", "group") if name not in official})
    try:
        date = pd.to_datetime(official["date"].astype(str), format="ISO8601")
        people = pd.to_numeric(official[column]).astype(float)
    except ValueError:
        raise DataError(
            f"In the official table, date must be written as 2024-04 or 2024-04-01, and {column} must be numbers."
        ) from None
    group = official["group"].astype(str).map(lambda typed: match_group(typed, groups, None), na_action="ignore")
    table = pd.DataFrame({"date": date, "zone": official["zone"].astype(str), "group": group, "people": people})
    return table.groupby(["date", "zone", "group"], as_index=False)[["people"]].sum()


def _require_same_periods(counted: pd.DataFrame, known: pd.DataFrame) -> None:
    """A month's figure must not be set against that of its first day."""
    counted_by = _period_of(counted)
    known_by = _period_of(known)
    if counted_by != known_by:
        raise SettingsError(
            f"The official figures are by {known_by}, to judge by their dates, and the statistics by {counted_by}. "
            f"Count with by={known_by!r}."
        )


def _period_of(table: pd.DataFrame) -> Period:
    """The longest period of which all the table's dates are first days."""
    dates = as_dates(pd.DatetimeIndex(table["date"]))
    return next(period for period in reversed(PERIODS) if (first_date(dates, period) == dates).all())


def _warn_of_unmatched_labels(counted: pd.DataFrame, known: pd.DataFrame) -> None:
    for column in ("zone", "group"):
        unmatched = sorted(set(known[column]) - set(counted[column]))
        if unmatched:
            log.warning(f"The statistics have no {column} {', '.join(unmatched)}, so those official rows are not used.")
