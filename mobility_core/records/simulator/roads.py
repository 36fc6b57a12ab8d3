"""How long it takes to go from place to place, and which towns lie on the way."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import shortest_path

from mobility_core.arrays import Floats, Ints
from mobility_core.places.geometry import distance_km, nearest
from mobility_core.records.simulator.country import Country

CORRIDOR_KMH = 90  # along main roads and railways, as the crow flies
LOCAL_KMH = 45  # off them, as the crow flies
LOCAL_KM = 40  # a longer leg takes the corridors, unless both its ends have the same junction
SETTING_OFF_HOURS = 0.1  # added to every leg


class Waypoints(NamedTuple):
    """The junctions that some legs pass, a row each, in no particular order."""

    leg: Ints  # an index into the legs
    place: Ints
    hours: Floats  # since the leg began


class _RouteHours(NamedTuple):
    """The travel time by each of the two kinds of route. It is infinite where there is no such route."""

    local: Floats
    corridor: Floats


@dataclass(frozen=True)
class Roads:
    """The corridors, which join some places, the junctions. A junction is an index into `junction_place`."""

    point: Floats  # (places, 3)
    junction_place: Ints  # (junctions,)
    nearest_junction: Ints  # (places,)
    access_hours: Floats  # (places,) to that junction
    between_hours: Floats  # (junctions, junctions) infinite across the sea
    predecessor: Ints  # (junctions, junctions) on the way from one to the other, the last junction but one

    def hours(self, origin: Ints, target: Ints) -> Floats:
        """The travel time between places. The two arrays broadcast."""
        routes = self._route_hours(origin, target)
        hours: Floats = np.minimum(routes.local, routes.corridor) + SETTING_OFF_HOURS
        return hours

    def hours_from_everywhere(self, targets: Ints) -> Floats:
        """(places, targets) the travel time from every place to some targets.

        `targets` is (targets,) if all the places share them, or (places, targets) if each has its own.
        """
        every_place = np.arange(len(self.point))
        return self.hours(every_place[:, None], targets)

    def waypoints(self, origin: Ints, target: Ints) -> Waypoints:
        """The junctions between the ends of each leg. A leg on local roads passes none."""
        routes = self._route_hours(origin, target)
        entry = self.nearest_junction[origin]

        # Walk all the legs backwards at once, each until it is at the junction where it entered the corridors.
        leg = np.flatnonzero(routes.corridor < routes.local)
        junction = self.nearest_junction[target[leg]]
        legs = [leg]
        junctions = [junction]
        while len(leg) > 0:
            has_further_to_go = junction != entry[leg]
            leg = leg[has_further_to_go]
            junction = self.predecessor[entry[leg], junction[has_further_to_go]]
            legs.append(leg)
            junctions.append(junction)
        leg = np.concatenate(legs)
        junction = np.concatenate(junctions)

        place = self.junction_place[junction]
        hours = SETTING_OFF_HOURS + self.access_hours[origin[leg]] + self.between_hours[entry[leg], junction]
        is_between = (place != origin[leg]) & (place != target[leg])
        return Waypoints(leg=leg[is_between], place=place[is_between], hours=hours[is_between])

    def _route_hours(self, origin: Ints, target: Ints) -> _RouteHours:
        km = distance_km(self.point[origin], self.point[target])
        on_corridors = self.between_hours[self.nearest_junction[origin], self.nearest_junction[target]]
        has_local_route = (km <= LOCAL_KM) | (on_corridors == 0)
        return _RouteHours(
            local=np.where(has_local_route, km / LOCAL_KMH, np.inf),
            corridor=self.access_hours[origin] + on_corridors + self.access_hours[target],
        )


def build_roads(country: Country) -> Roads:
    corridors = [country.places(names) for names in country.guide.corridors]
    junction_place = np.unique(np.concatenate(corridors))
    junction_point = country.point[junction_place]

    link_hours = np.zeros((len(junction_place), len(junction_place)))  # 0 where two junctions have no link
    for corridor in corridors:
        for start, end in pairwise(np.searchsorted(junction_place, corridor)):
            link_hours[start, end] = distance_km(junction_point[start], junction_point[end]) / CORRIDOR_KMH
    between_hours, predecessor = shortest_path(link_hours, directed=False, return_predecessors=True)

    nearest_junction = nearest(junction_point, country.point)
    return Roads(
        point=country.point,
        junction_place=junction_place,
        nearest_junction=nearest_junction,
        access_hours=distance_km(country.point, junction_point[nearest_junction]) / LOCAL_KMH,
        between_hours=between_hours,
        predecessor=predecessor,
    )
