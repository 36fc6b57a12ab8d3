"""From devices to people."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mobility_core.places.zone_labels import ALL
from mobility_core.records.countries import groups_meant
from mobility_core.records.settings import GroupCodes
from mobility_core.statistics.settings import DEFAULT_FACTOR

DEVICES = "devices"
PEOPLE = "people"


def scale_to_people(
    table: pd.DataFrame,
    keys: Sequence[str],
    counts: Sequence[str],
    factors: Mapping[str, float],
    codes: GroupCodes | None,
) -> pd.DataFrame:
    """Scale the published `counts` of a table that has a row for each of the `keys` and each `group`.

    A total's factor is the mean of those of the groups that are published beside it, and of the default for the rest.
    So the result follows from published figures alone, and tells nothing that was withheld.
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
        rest = (devices - devices_in_groups).clip(lower=0)  # rounding can leave less than none
        mean_factor = (people_in_groups + rest * factors[DEFAULT_FACTOR]) / (devices_in_groups + rest)
        total = devices * mean_factor.fillna(0)
        scaled[name] = people.mask(table["group"] == ALL, total).round().astype("Int64")
    return table.assign(**scaled)
