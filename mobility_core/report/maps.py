"""The maps of the report: locations, crowds by hour, and where two groups go from a start."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.arrays import Floats, Ints
from mobility_core.privacy import suppress
from mobility_core.report import cartography
from mobility_core.report.basemap import CREDIT, Basemap
from mobility_core.report.exhibit import Exhibit, count, duration
from mobility_core.report.findings import Findings, Results
from mobility_core.report.visitors import Visitors, count_visitors

EVERYONE, OTHERS = "(all)", "(others)"
_MAX_TOWNS = 2000
_MAX_DESTINATIONS = 100  # from one start


@dataclass(frozen=True)
class Maps:
    findings: Findings

    @cached_property
    def places(self) -> pd.DataFrame:
        """`place, lat, lon, events, users` by location. A location of too few visitors is on no map."""
        places = self._published.copy()
        places.insert(0, "place", self.basemap.names if len(places) else "")
        return places

    @cached_property
    def basemap(self) -> Basemap:
        return Basemap.around(*(self._published[column].to_numpy() for column in ("lat", "lon", "users")))

    @cached_property
    def visitors(self) -> Visitors:
        findings = self.findings
        translated = [group for task in findings.tasks for group in task.pair or ()]
        return count_visitors(findings.dataset, translated, findings.horizon, findings.min_count)

    def ground(self) -> dict[str, Any] | None:
        """What the interactive maps share. Lengths are in km."""
        if self.places.empty:
            return None
        basemap, xy = self.basemap, self._xy(self.places.index).round(3).tolist()
        return {
            "origin": [basemap.plane.lon, basemap.plane.lat],
            "kmPerDegree": basemap.plane.km_per_degree.tolist(),
            "reach": basemap.reach,
            "land": [ring.round(2).ravel().tolist() for ring in basemap.land],
            "lakes": [ring.round(2).ravel().tolist() for ring in basemap.lakes],
            "towns": basemap.towns[["x", "y", "name"]].head(_MAX_TOWNS).round(2).to_numpy().tolist(),
            "places": {
                key: [*at, f"{name} (#{key})"]
                for key, at, name in zip(self.places.index, xy, self.places["place"], strict=True)
            },
            "paint": cartography.PAINT,
            "footer": ". ".join(filter(None, (self.findings.simulated, f"Map: {CREDIT}"))),
        }

    def locations(self) -> Exhibit:
        places, total = self.places, self.findings.dataset.domain.size
        note = f"Antennas within {self.findings.dataset.settings.discretize.resolution_km:g} km count as one location."
        if hidden := total - len(places):
            note += f" Those with fewer than {self.findings.min_count} visitors ({hidden:,}) are not drawn."
        people = places["users"].to_numpy()
        figure = cartography.circles(self.basemap, self._xy(places.index), people) if len(places) else None
        sample = f"{len(places):,} of {total:,} locations. Map: {CREDIT}"
        return Exhibit("locations", "Locations", note, sample, places.reset_index(), figure=figure)

    def crowds(self) -> Exhibit:
        groups, by_hour = self.visitors.groups, self.visitors.by_hour
        layers = np.concatenate([by_hour.sum(axis=0, keepdims=True), by_hour])
        layer, location = np.nonzero(layers.any(axis=1))
        if not layers[1:-1].any():  # the others are everyone
            layer, location = layer[layer == 0], location[layer == 0]
        rows, names = layers[layer, :, location], [EVERYONE, *groups, OTHERS]
        hours = pd.DataFrame({f"{hour:02}:00": _blank_zeros(rows[:, hour]) for hour in range(24)})
        where = self.places.loc[location, ["lat", "lon"]].round(5).reset_index()
        data = pd.concat([pd.DataFrame({"group": np.array(names, object)[layer]}), where, hours], axis=1)

        sample, figure, live = f"{self._everyone} visitors in all", None, None
        if len(rows):
            peak = int(layers[0].sum(axis=1).argmax())
            seen = np.flatnonzero(layers[0, peak])
            figure = cartography.circles(self.basemap, self._xy(seen), layers[0, peak, seen])
            sizes = [self._everyone, *(count(self.findings.groups.get(group)) for group in groups)]
            numbered = np.column_stack([location, rows])
            shown = [
                {"name": names[index] if index else "Everyone", "size": size, "rows": numbered[layer == index].tolist()}
                for index, size in enumerate(sizes)
                if (layer == index).any()
            ]
            live = {"kind": "crowds", "hour": peak, "groups": shown}
            sample += f"; those seen at {peak:02}:00, the busiest hour. Map: {CREDIT}"
        note = (
            "The different visitors who were seen at each place in this hour of the day, on any day of the data. "
            f"A place shows from {self.findings.min_count} visitors up, so small groups show at few places. "
            "Drag the map to move it, and choose a place in the list to go there."
        )
        return Exhibit("crowds", "Visitors by hour", note, sample, data, figure=figure, live=live, wide=True)

    def onward(self, task: Results, pair: tuple[str, str]) -> Exhibit:
        starts = self.visitors.starts
        reached = self.visitors.onward[[self.visitors.groups.index(group) for group in pair]]
        present = reached[:, np.arange(len(starts)), starts]
        reached[:, np.arange(len(starts)), starts] = 0
        largest = (reached / np.maximum(present, 1)[..., None]).max(axis=0)
        reached *= np.argsort(np.argsort(-largest, kind="stable")) < _MAX_DESTINATIONS
        side, start, location = np.nonzero(reached)
        data = pd.DataFrame({"start": starts[start], "group": np.array(pair, object)[side]})
        data = data.assign(visitors_at_start=present[side, start], location=location, visitors=reached[reached > 0])
        data = data.join(self.places[["place", "lat", "lon"]], on="location")

        views = []
        for index in sorted(set(start), key=lambda index: (-present[:, index].min(), -present[:, index].sum(), index)):
            ends = np.flatnonzero(reached[:, index].any(axis=0))
            rows = np.column_stack([ends, *reached[:, index, ends]])
            views.append({"start": int(starts[index]), "sizes": present[:, index].tolist(), "rows": rows.tolist()})
        sample, figure, live = "0 starts", None, None
        if views:
            first: dict[str, Any] = views[0]
            rows, sizes = np.array(first["rows"]), first["sizes"]
            shares, origin = rows[:, 1:] / np.maximum(sizes, 1), self._xy([first["start"]])[0]
            figure = cartography.halves(self.basemap, origin, self._xy(rows[:, 0]), shares, pair)
            live = {"kind": "onward", "groups": pair, "views": views}
            both = " and ".join(f"{count(size or None)} {group}" for size, group in zip(sizes, pair, strict=True))
            sample = f"{both} visitors at {self.places['place'][first['start']]}. Map: {CREDIT}"
        ahead = duration(self.findings.horizon * self.findings.dataset.domain.clock.step_minutes)
        note = (
            f"Of each group's visitors to the start, the share seen at each other place within the next {ahead}. "
            f"These are counts, not a model's output, and show from {self.findings.min_count} visitors up."
        )
        if (np.count_nonzero(largest, axis=1) > _MAX_DESTINATIONS).any():
            note += f" Each start shows its {_MAX_DESTINATIONS} commonest destinations."
        title = "Where the two groups go"
        return Exhibit(f"{task.slug}-onward", title, note, sample, data, figure=figure, live=live, wide=True)

    @cached_property
    def _published(self) -> pd.DataFrame:
        table = suppress(self.findings.dataset.locations, "users", self.findings.min_count, also=["events"])
        return table.dropna().astype({"events": int, "users": int}).set_index("location")

    @property
    def _everyone(self) -> str:
        return count(self.findings.funnel["users"]["visitors.drop_stationary"])

    def _xy(self, locations: Any) -> Floats:
        domain = self.findings.dataset.domain
        return self.basemap.plane.xy(domain.lat[locations], domain.lon[locations])


def _blank_zeros(people: Ints) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(np.ascontiguousarray(people), people == 0)
