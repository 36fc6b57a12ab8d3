"""From devices to people."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mobility_core.errors import DataError, SettingsError
from mobility_core.records.countries import groups_meant, match_group
from mobility_core.records.settings import GroupCodes
from mobility_core.statistics.places import ALL
from mobility_core.statistics.settings import DEFAULT_FACTOR

DEVICES = "devices"
PEOPLE = "people"

_MEASURE_OF_OFFICIAL = {"nights": "nights", "arrivals": "overnight_visitors"}  # the first that a table has is used
_FACTOR_DECIMALS = 3


def scale_to_people(
    table: pd.DataFrame,
    keys: Sequence[str],
    counts: Sequence[str],
    factors: Mapping[str, float],
    codes: GroupCodes | None,
) -> pd.DataFrame:
    """Scale the published `counts` of a table that has a row for each of the `keys` and each `group`.

    A total is scaled by the groups that are published beside it, and the rest of it by the default. So the result
    follows from published figures alone, and tells nothing that was withheld.
    """
    groups = [group for group in table["group"].unique() if group != ALL]
    factor_of_group = {
        group: factor for typed, factor in factors.items() for group in groups_meant([typed], groups, codes)
    }
    has_own_factor = table["group"].isin(factor_of_group)
    factor = table["group"].map(factor_of_group).astype(float).fillna(factors[DEFAULT_FACTOR])
    same_figure = [table[key] for key in keys]
    scaled = {}
    for name in counts:
        devices = table[name].astype(float)
        people = devices * factor
        devices_in_groups = devices.where(has_own_factor).groupby(same_figure).transform("sum")
        people_in_groups = people.where(has_own_factor).groupby(same_figure).transform("sum")
        total = people_in_groups + (devices - devices_in_groups).clip(lower=0) * factors[DEFAULT_FACTOR]
        scaled[name] = people.mask(table["group"] == ALL, total).round().astype("Int64")
    return table.assign(**scaled)


def fit_people_per_device(statistics: pd.DataFrame, official: pd.DataFrame) -> dict[str, float]:
    """The factors for `statistics.people_per_device`: for each group, the official figures over the counted ones.

    `statistics` is a table of devices by group. `official` has `date`, the first day of the same periods, and `nights`
    or `arrivals`. It may have `group` and `zone`. Periods that are provisional or withheld play no part.
    """
    column = next((name for name in _MEASURE_OF_OFFICIAL if name in official), None)
    if column is None or "date" not in official:
        raise DataError("The official table needs the column date, and nights or arrivals. It may have group and zone.")
    if (statistics["unit"] != DEVICES).any():
        raise SettingsError("These statistics are of people already. Count them without statistics.people_per_device.")
    counted = _counted(statistics, _MEASURE_OF_OFFICIAL[column])
    known = _official(official, column, counted["group"].unique().tolist())
    both = known.merge(counted, on=["date", "place", "group"]).dropna().query("devices > 0")
    if both.empty:
        raise DataError(
            "No official figure has a final count of the same date, zone and group. Count by the same periods and "
            "zones, and by group. The first and the last period of the records are provisional, and are not used."
        )
    sums = both.groupby("group")[["people", "devices"]].sum()
    overall = sums.loc[ALL] if ALL in sums.index else sums.sum()
    sums = sums.drop(index=ALL, errors="ignore")
    factors = {DEFAULT_FACTOR: overall["people"] / overall["devices"], **(sums["people"] / sums["devices"])}
    return {group: round(float(np.asarray(factor)), _FACTOR_DECIMALS) for group, factor in factors.items()}


def _counted(statistics: pd.DataFrame, measure: str) -> pd.DataFrame:
    final = statistics[~statistics["provisional"]]
    return pd.DataFrame(
        {
            "date": pd.to_datetime(final["date"]),
            "place": final["name"],
            "group": final["group"],
            "devices": final[measure].astype(float),
        }
    )


def _official(official: pd.DataFrame, column: str, groups: list[str]) -> pd.DataFrame:
    """A table with no zone or no group is of the whole."""
    official = official.assign(**{name: ALL for name in ("zone", "group") if name not in official})
    try:
        date = pd.to_datetime(official["date"].astype(str), format="ISO8601")
        people = pd.to_numeric(official[column]).astype(float)
    except ValueError:
        raise DataError(
            f"In the official table, date must be written as 2024-04 or 2024-04-01, and {column} must be numbers."
        ) from None
    group = official["group"].astype(str).map(lambda typed: match_group(typed, groups, None), na_action="ignore")
    table = pd.DataFrame({"date": date, "place": official["zone"].astype(str), "group": group, "people": people})
    return table.groupby(["date", "place", "group"], as_index=False)[["people"]].sum(min_count=1)
