"""Where everyone really goes in a season, a chunk of users at a time. The records and the truth both start here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility_core.arrays import Floats, Ints, batches, hash_integers
from mobility_core.errors import SettingsError
from mobility_core.records.simulator.antennas import AntennaNetwork, build_antennas
from mobility_core.records.simulator.country import Country, read_country
from mobility_core.records.simulator.day_trips import draw_day_trips
from mobility_core.records.simulator.itineraries import Stops, draw_stops
from mobility_core.records.simulator.parties import Days, Parties, days_in_season, draw_parties, draw_stays
from mobility_core.records.simulator.roads import Roads, build_roads
from mobility_core.records.simulator.tastes import Tastes, build_tastes
from mobility_core.records.simulator.week import START
from mobility_core.units import MICROSECONDS_PER_SECOND, SECONDS_PER_DAY, SECONDS_PER_HOUR

MIN_DAYS = 18  # long enough to tell a resident from a visitor
MAX_DAYS = 209  # to the end of summer time, so the clocks never change
FULL_USERS = 1_400_000  # as in the next-location paper. This many get the longest season
CHUNK_USERS = 25_000  # simulated at a time, and written to one file


class Scenery(NamedTuple):
    """What every simulation shares."""

    country: Country
    roads: Roads
    tastes: Tastes
    antennas: AntennaNetwork


@dataclass(frozen=True)
class Travels:
    """The itineraries of one chunk of users."""

    user_id: pa.Array  # (devices,)
    day_count: int  # of the season
    parties: Parties
    days: Days
    stops: Stops
    rng: np.random.Generator  # which drew all this, and goes on to draw the records

    def second(self, day: Ints, hours: Floats) -> Ints:
        """The second of the season, at these times of these days."""
        second: Ints = self.days.date[day] * SECONDS_PER_DAY + (hours * SECONDS_PER_HOUR).astype(int)
        return second


def season_days(users: int) -> int:
    """Fewer users get a shorter season, so that they still meet."""
    days = MAX_DAYS * np.sqrt(users / FULL_USERS)
    return int(np.clip(days, MIN_DAYS, MAX_DAYS))


def check_arguments(users: int, seed: int) -> None:
    if users < 1:
        raise SettingsError(f"Cannot simulate {users} users. Ask for 1 or more.")
    if not 0 <= seed < 2**64:
        raise SettingsError(f"Cannot use the seed {seed}. Give a whole number from 0 to 2^64 - 1.")


@cache
def load_scenery() -> Scenery:
    country = read_country()
    roads = build_roads(country)
    tastes = build_tastes(country, roads)
    return Scenery(country=country, roads=roads, tastes=tastes, antennas=build_antennas(country, tastes.appeal))


def draw_travels(users: int, seed: int) -> Iterator[Travels]:
    """A chunk's random numbers come from one generator, so a change to the order of the draws changes all its data."""
    country, roads, tastes, _ = load_scenery()
    day_count = season_days(users)
    for chunk in batches(users, CHUNK_USERS):
        user_numbers = range(chunk.start, chunk.stop)
        rng = np.random.default_rng([seed, chunk.start])
        parties = draw_parties(len(user_numbers), tastes, rng)
        stays = draw_stays(parties, day_count, tastes, roads, rng)
        day_trips = draw_day_trips(parties, day_count, country, tastes, roads, rng)
        days = days_in_season([stays, *day_trips], day_count)
        yield Travels(
            user_id=pa.array(_user_ids(user_numbers, seed)),
            day_count=day_count,
            parties=parties,
            days=days,
            stops=draw_stops(parties, days, tastes, roads, rng),
            rng=rng,
        )


def timestamps(second: Ints) -> pa.Array:
    """Seconds of the season as times in UTC."""
    microseconds = (int(pd.Timestamp(START).timestamp()) + second) * MICROSECONDS_PER_SECOND
    return pa.array(microseconds, pa.timestamp("us", "UTC"))


def _user_ids(user_numbers: range, seed: int) -> list[str]:
    """Ids of 16 hexadecimal digits, which look like an operator's hashes and differ between seeds."""
    salt = hash_integers(np.array([seed], np.uint64))
    hashes = hash_integers(salt + np.array(user_numbers, np.uint64))
    return [f"{value:016x}" for value in hashes.tolist()]
