"""True counts to the tables that are published."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mobility_core.places.lines import geojson_lines
from mobility_core.places.zone_labels import ALL
from mobility_core.privacy import publish
from mobility_core.records.settings import GroupCodes
from mobility_core.statistics.counting import Rules
from mobility_core.statistics.flows import KINDS, NONE
from mobility_core.statistics.people import DEVICES, PEOPLE, scale_to_people
from mobility_core.statistics.periods import Dates, Period, as_timestamps, first_date
from mobility_core.statistics.provisional import Coverage

_MAIN_MEASURES = ["visitors", "overnight_visitors", "nights", "same_day_visits"]
_BEHIND_EACH_MEASURE = {  # the devices that must be enough, and the other counts that they stand behind
    "visitors": [],
    "staying_visitors": [],
    "overnight_visitors": ["nights"],
    "same_day_visitors": ["same_day_visits"],
}
_SHARE_STEPS = 20  # shares are rounded to twentieths, so that they give no exact count back


@dataclass(frozen=True, eq=False)
class Publisher:
    """Makes the tables of one kind of period."""

    rules: Rules
    period: Period
    dates: Dates
    by_group: bool
    coverage: Coverage
    group_codes: GroupCodes | None

    def visitors(self, counts: pd.DataFrame) -> pd.DataFrame:
        """From `Counts.visitors`."""
        table = self._with_every_total(counts[counts["period"] == self.period])
        observed_steps = (_SHARE_STEPS * table["observed_nights"] / table["nights"]).astype(float).round()
        for people, their_counts in _BEHIND_EACH_MEASURE.items():
            table = publish(table, self.rules.min_count, [people], counts=their_counts)
        observed_steps = observed_steps.where(table["nights"].notna())
        table["observed"] = observed_steps / _SHARE_STEPS
        table["inferred"] = (_SHARE_STEPS - observed_steps) / _SHARE_STEPS
        table = self._in_unit(table, keys=["date", "place"], counts=[*_MAIN_MEASURES, "staying_visitors"])

        places = self.rules.places
        table = table.join(places.table, on="place").assign(is_group=lambda rows: rows["group"] != ALL)
        table = table.sort_values(["date", "order", "is_group", "group"], ignore_index=True)
        names = {"key": places.kind, "observed": "nights_observed_share", "inferred": "nights_inferred_share"}
        columns = ["date", "key", "name", "group", *_MAIN_MEASURES, "unit", "staying_visitors", "observed", "inferred"]
        return self._dated(table).filter([*columns, "provisional", "lat", "lon", "geometry"]).rename(columns=names)

    def flows(self, counts: pd.DataFrame) -> pd.DataFrame:
        """From `Counts.flows`."""
        table = publish(counts, self.rules.min_count, ["visitors"], counts=["count"])
        table = self._in_unit(table, ["date", "kind", "origin", "destination", "nights"], counts=["count", "visitors"])

        for end in ("origin", "destination"):
            table = table.join(self.rules.places.table.add_prefix(f"{end}_"), on=end)
            table[end] = table[f"{end}_key"]
        table["is_group"] = table["group"] != ALL
        order = ["date", "kind", "origin_order", "destination_order", "nights", "is_group", "group"]
        table = table.sort_values(order, ignore_index=True)
        table["kind"] = pd.array(KINDS, "str")[table["kind"].to_numpy()]
        table["nights"] = table["nights"].astype("Int64").mask(table["nights"] == NONE)
        table["geometry"] = geojson_lines(table).fillna(_points_of_single_ends(table))
        ends = [f"{end}_{column}" for end in ("origin", "destination") for column in ("name", "lat", "lon")]
        columns = ["date", "kind", "origin", "destination", "nights", "group", "count", "visitors", "unit"]
        return self._dated(table)[[*columns, "provisional", *ends, "geometry"]]

    def _with_every_total(self, counts: pd.DataFrame) -> pd.DataFrame:
        """Every period of the records has a row for `(all)`, so that one with no figure is seen to have none."""
        covered = self.coverage.dates[self.dates.holds(self.coverage.dates)]
        dates = np.unique(first_date(covered, self.period))
        totals = pd.DataFrame({"date": dates, "place": self.rules.places.all, "group": ALL})
        return counts.astype({"group": "str"}).merge(totals, how="outer")

    def _in_unit(self, table: pd.DataFrame, keys: list[str], counts: list[str]) -> pd.DataFrame:
        """Groups may have been counted only for the sake of their factors."""
        factors = self.rules.statistics.people_per_device
        if factors:
            table = scale_to_people(table, keys, counts, factors, self.group_codes)
        table = table if self.by_group else table[table["group"] == ALL]
        return table.assign(unit=PEOPLE if factors else DEVICES)

    def _dated(self, table: pd.DataFrame) -> pd.DataFrame:
        dates = table["date"].to_numpy(np.int64)
        return table.assign(date=as_timestamps(dates), provisional=self.coverage.is_provisional(dates, self.period))


def _points_of_single_ends(flows: pd.DataFrame) -> pd.Series:
    """GeoJSON text for the flows of a kind that has only an origin or only a destination."""
    single = flows[flows["origin"].isna() | flows["destination"].isna()]
    lat = single["origin_lat"].fillna(single["destination_lat"]).dropna()
    lon = single["origin_lon"].fillna(single["destination_lon"]).dropna()
    return '{"type": "Point", "coordinates": [' + lon.astype("string") + ", " + lat.astype("string") + "]}"
