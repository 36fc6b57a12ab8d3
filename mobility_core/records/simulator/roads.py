"""How long it takes to go from place to place, and which towns lie on the way."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import shortest_path

from mobility_core.arrays import Floats, Ints
from mobility_core.places.geometry import distance_km, nearest
from mobility_core.records.simulator.country import Country

# Speeds are as the crow flies.
CORRIDOR_KMH = 90
LOCAL_KMH = 45
LOCAL_KM = 40  # a longer leg always takes the corridors
SETTING_OFF_HOURS = 0.1


@dataclass(frozen=True)
class Roads:
    """The network of corridors. A junction is an index into `place`."""

    point: Floats  # (places, 3)
    place: Ints  # (junctions,)
    junction: Ints  # (places,) the nearest
    access_hours: Floats  # (places,) to that junction
    between_hours: Floats  # (junctions, junctions); infinite across the sea
    before: Ints  # (junctions, junctions): the last junction but one on the way

    def _options(self, origin: Ints, target: Ints) -> tuple[Floats, Floats]:
        """The hours by local roads and by the corridors."""
        km = distance_km(self.point[origin], self.point[target])
        between = self.between_hours[self.junction[origin], self.junction[target]]
        local = np.where((km <= LOCAL_KM) | (between == 0), km / LOCAL_KMH, np.inf)
        return local, self.access_hours[origin] + between + self.access_hours[target]

    def hours(self, origin: Ints, target: Ints) -> Floats:
        """The travel time between places, which broadcast."""
        hours: Floats = np.minimum(*self._options(origin, target)) + SETTING_OFF_HOURS
        return hours

    def waypoints(self, origin: Ints, target: Ints) -> tuple[Ints, Ints, Floats]:
        """The junctions that legs pass, as (the number of the leg, the place, hours since it began)."""
        local, corridor = self._options(origin, target)
        leg = np.flatnonzero(corridor < local)
        first, at = self.junction[origin], self.junction[target[leg]]
        legs, passed = [leg], [at]
        while (going := at != first[leg]).any():
            leg, at = leg[going], self.before[first[leg[going]], at[going]]
            legs.append(leg)
            passed.append(at)
        leg, at = np.concatenate(legs), np.concatenate(passed)
        between = (self.place[at] != origin[leg]) & (self.place[at] != target[leg])
        leg, at = leg[between], at[between]
        hours = SETTING_OFF_HOURS + self.access_hours[origin[leg]] + self.between_hours[first[leg], at]
        return leg, self.place[at], hours


def build_roads(country: Country) -> Roads:
    links = np.array([link for names in country.guide["corridors"] for link in pairwise(country.places(names))])
    place = np.unique(links)
    a, b = np.searchsorted(place, links).T
    graph = np.zeros((len(place), len(place)))
    graph[a, b] = distance_km(country.point[place[a]], country.point[place[b]]) / CORRIDOR_KMH
    between_hours, before = shortest_path(graph, directed=False, return_predecessors=True)
    junction = nearest(country.point[place], country.point)
    access_hours = distance_km(country.point, country.point[place[junction]]) / LOCAL_KMH
    return Roads(country.point, place, junction, access_hours, between_hours, before)
