"""Traces as `journey`'s network sees them: the steps for its LSTM, and for each question some facts and candidates."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from mobility_core import geometry
from mobility_core.arrays import Array, Bools, Floats, Ints, spans
from mobility_core.models.journey_counts import Counts, strongest, turn_key
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import NOWHERE, Traces

Part: TypeAlias = Literal["lstm", "counts", "memory", "distance", "clock", "group"]

MEMORY = 512  # rows of a user's past, over all their trips
FARTHEST = 48  # steps ahead that are told apart. Beyond, only the clock changes
_DAY_STARTS = 4 / 24  # a day's last place is the one seen last before four in the morning


class Asked(NamedTuple):
    """Questions: where is the user `ahead` steps after the row `last`? All but `guide` are (n,)."""

    last: Ints
    ahead: Ints
    group: Ints
    table: Ints  # of the counts
    guide: Ints  # (n, steps) a window to translate, which takes the place of the user's past; or NOWHERE


class Question(NamedTuple):
    """What the network is told of each question."""

    here: Ints  # (n,)
    group: Ints  # (n,) 0 if unknown
    has_past: Floats  # (n,) 1 or 0
    facts: Floats  # (n, facts)
    candidates: Ints  # (n, k) distinct locations
    features: Floats  # (n, features, k)
    prior: Floats  # (n, k + 1) logits of the candidates, and of anywhere else, by rule of thumb


class _Past(NamedTuple):
    """The rows that each question may read, end to end."""

    owner: Ints  # (entries,) the question
    row: Ints
    location: Ints
    ends: Ints  # (n,) the entry of each question's last row


@dataclass(frozen=True, eq=False)
class Inputs:
    domain: Domain
    counts: Counts
    columns: Ints  # (groups + 1,) of `counts.group_lift`
    without: Collection[Part]

    def steps(self, traces: Traces, rows: Ints) -> tuple[Ints, Floats]:
        """The locations of (strips, steps) rows, and (strips, steps, features) of how and when each was reached."""
        opens = rows == traces.offsets[traces.trip(rows)]
        before = np.where(opens, rows, rows - 1)
        location, gap = traces.location[rows], traces.step[rows] - traces.step[before]
        reached = [opens, gap > 1, np.log1p(gap) / 2, location != traces.location[before]]
        reached.append(self._distance(location, traces.location[before]))
        return location, np.concatenate([_columns(reached), self._clock(traces.step[rows])[0][..., :4]], axis=-1)

    def question(self, traces: Traces, asked: Asked) -> Question:
        size, counts, last = self.domain.size, self.counts, asked.last
        guided, trip = asked.guide[:, 0] != NOWHERE, traces.trip(last)
        first = np.maximum(traces.offsets[traces.first_trip[trip]], last + 1 - MEMORY)
        first = np.where(guided | ("memory" in self.without), last, first)
        start = np.maximum(traces.offsets[trip], first)
        owner, row = spans(first, last + 1)
        past = _Past(owner, row, traces.location[row], np.cumsum(last + 1 - first) - 1)
        here, now, length = traces.location[last], traces.step[last], last + 1 - first
        origin, group = asked.table * size + here, np.where("group" in self.without, NOWHERE, asked.group)

        # Landmarks: the row before the present stay, and the rows on either side of the latest night
        step = traces.step[row]
        day = self._day(step)
        dawns = np.append(False, (day[1:] != day[:-1]) & (owner[1:] == owner[:-1]))
        came = np.maximum(_latest(past, past.location != here[owner]), start - 1)
        morning = np.maximum(_latest(past, dawns), start)
        landmarks = [traces.location[np.maximum(rows, start)] for rows in (came, morning - 1, morning, start)]
        shown = np.take_along_axis(asked.guide, np.minimum(asked.ahead, asked.guide.shape[1] - 1)[:, None], 1)[:, 0]
        landmarks.append(np.where(guided, shown, here))

        # Evidence for each pair of a question and a location, and the strongest as candidates
        turned = turn_key(origin, np.stack([landmarks[0], size + self.columns[group]]), size).ravel()
        turner, turn = spans(*(np.searchsorted(counts.turn_from, turned, side) for side in ("left", "right")))
        kind, turner = np.divmod(turner, len(last))
        base = np.arange(len(last)) * size
        keys = [
            (base[:, None] + counts.near[origin]).ravel(),
            base[turner] + counts.turn_to[turn],
            base[owner] + past.location,
            (base[:, None] + asked.guide[:, 1:])[guided].ravel(),
        ]
        cell, cells = pd.factorize(np.concatenate(keys))
        near_cell, turn_cell, past_cell, guide_cell = np.split(cell, np.cumsum([len(part) for part in keys[:-1]]))
        asker, location = np.divmod(cells, size)
        crowd = np.zeros((5, len(cells)), np.float32)  # next, later, after that place, by that group, in the guide
        if "counts" not in self.without:
            crowd[0, near_cell], crowd[1, near_cell] = counts.next[origin].ravel(), counts.later[origin].ravel()
            crowd[2 + kind, turn_cell] = counts.turn_share[turn]
        crowd[4] = np.bincount(guide_cell, minlength=len(cells)) / asked.guide.shape[1]
        own = self._habits(past, past_cell, len(cells), (now + asked.ahead)[owner] - step, dawns)
        totals = np.array([np.bincount(asker, habit, len(last)) for habit in own], np.float32)
        strength = 1e-3 + crowd[0] + crowd[1:].sum(axis=0) * np.float32(0.4)
        for habit, total in zip(own[:5], totals, strict=False):
            strength += habit * (0.06 / (total + 1))[asker]
        chosen = strongest(asker, location, strength, counts.near.shape[1])

        candidates, strength = location[chosen].astype(np.int32), strength[chosen]
        rows, (clock, minute) = asked.table[:, None] * size + candidates, self._clock(now + asked.ahead)
        shares = [values[chosen] for values in crowd]
        shares += [habit[chosen] / (total[:, None] + 0.5) for habit, total in zip(own, totals, strict=True)]
        visits = own[0][chosen]
        features: list[Array] = [np.log(1 + 100 * share) / 3 for share in shares]
        features += [shares[0] * 2, visits > 0, np.log(1 + visits) / 2, np.log(strength) / 3 + 1]
        features += [candidates == place[:, None] for place in (here, *landmarks)]
        spots = [axis[candidates] for axis in self._axes]
        features += [self._between(spots, [axis[place, None] for axis in self._axes]) for place in (here, *landmarks)]
        features += self._use(
            "counts",
            counts.popularity[rows].astype(np.float32) / 2,
            counts.staying[rows].astype(np.float32) * 2,
            *self._use(
                "clock", _at(counts.hour_lift, rows, minute // 60 % 24), _at(counts.day_lift, rows, minute // 1440)
            ),
            _at(counts.group_lift, rows, self.columns[group]),
        )

        ahead, elsewhere = np.minimum(asked.ahead, FARTHEST), np.maximum(1 - shares[0].sum(axis=1), 0.01)
        moves = np.bincount(owner[1:], (np.diff(past.location) != 0) & (np.diff(owner) == 0), len(last))
        radius = np.zeros(len(last))
        radius[guided] = geometry.radius_of_gyration_km(self.domain.points[asked.guide[guided]]) / self.spacing_km
        lengths = [ahead - 1, length - 1, last - start, now - traces.step[start], last - came - 1, last - morning]
        lengths += [now - traces.step[came + 1], now - traces.step[np.maximum(came, start)], now - traces.step[morning]]
        lengths += [np.minimum(traces.run[last], length) - 1, radius, *totals[4:]]
        facts = [np.log1p(values) / 2 for values in lengths]
        facts += [1 / ahead, guided, guided & (radius == 0), (moves + 1) / (length + 1) * 2 - 1, np.log(elsewhere) / 3]
        facts += self._use("clock", self._day(now + asked.ahead) != self._day(now))
        facts += self._use("counts", counts.popularity[origin] / 2, counts.staying[origin] * 2)
        facts += [self._distance(here, place) for place in landmarks]
        rest = elsewhere / 2 * (candidates.shape[1] < size) + 1e-30
        return Question(
            here=here,
            group=(group + 1).astype(np.int32),
            has_past=(~guided & ("lstm" not in self.without)).astype(np.float32),
            facts=np.hstack([_columns(facts), clock]),
            candidates=candidates,
            features=np.stack(features, axis=1, dtype=np.float32),
            prior=np.log(np.column_stack([strength, rest]), dtype=np.float32),
        )

    def elsewhere(self, here: Ints, ahead: Ints, candidates: Ints, chances: Floats) -> Floats:
        """(n, locations) from the (n, k + 1) chances of the candidates and of anywhere else.

        The last is spread by the law of gravity: in proportion to popularity, over the square of the distance.
        """
        axes, mass = self._gravity
        reach = self.spacing_km**2 * np.minimum(ahead, FARTHEST) + 1e-5 * axes[3].max()  # well over the rounding error
        origin = np.column_stack([-2 * axes[:3, here].T, np.ones(len(here)), axes[3, here] + reach])
        spread: Floats = origin.astype(np.float32) @ mass  # the squared distance plus `reach`, over popularity
        np.reciprocal(spread, out=spread)
        np.put_along_axis(spread, candidates, 0, axis=1)
        spread *= (chances[:, -1] / np.maximum(spread.sum(axis=1), 1e-20))[:, None]
        np.put_along_axis(spread, candidates, chances[:, :-1], axis=1)
        return spread

    @cached_property
    def spacing_km(self) -> float:
        """The usual distance from a location to the next."""
        from scipy.spatial import KDTree

        return float(np.clip(np.median(KDTree(self.domain.points).query(self.domain.points, [2])[0]), 1e-3, 1e3))

    def _habits(self, past: _Past, cell: Ints, cells: int, age: Ints, dawns: Bools) -> list[Floats]:
        """The user's own visits to each cell, weighted in several ways. `age` is in steps before the answer."""
        by_rows, by_age = self._kernels
        week, back = 7 * self.domain.clock.steps_a_day, past.ends[past.owner] - np.arange(len(cell))
        if age.max() >= len(by_age):
            age = np.where(age < len(by_age), age, len(by_age) - week + age % week)

        def weighted(index: Ints, kernel: Floats, entries: Ints | slice = slice(None)) -> list[Floats]:
            pairs = cell[entries], index[entries]
            ones = np.ones(len(pairs[0]), np.float32)
            return list((sparse.coo_array((ones, pairs), shape=(cells, len(kernel))) @ kernel).T)

        was_here = np.flatnonzero((past.location == past.location[past.ends][past.owner]) & (back > 0))
        dawn = np.flatnonzero(dawns)
        ever, just_now, lately = weighted(back, by_rows)
        today, this_hour, this_daypart, yesterday = weighted(age, by_age)
        after_here, lately_after_here = weighted(back, by_rows[:, ::2], was_here + 1)
        nights, last_nights = weighted(back, by_rows[:, ::2], np.append(dawn - 1, dawn))
        leading = [ever, lately, this_hour, last_nights, after_here]
        return [*leading, just_now, today, this_daypart, yesterday, lately_after_here, nights]

    @cached_property
    def _kernels(self) -> tuple[Floats, Floats]:
        """The weights of a visit by the rows since it, and by the steps since it, up to four weeks."""
        back, day = np.arange(MEMORY), self.domain.clock.steps_a_day
        days = np.arange(28 * day) / day
        off = 24 * np.abs(days - days.round())  # hours between the two times of day
        hour, daypart = np.exp(-(off**2) / 1.5), np.exp(-(off**2) / 18)
        by_age = [np.exp(-3 * days), hour * (days > 0.5), daypart * np.exp(-days / 7), hour * (days.round() == 1)]
        return _columns([back >= 0, np.exp(-back / 3), np.exp(-back / 24)]), _columns(self._use("clock", *by_age))

    @cached_property
    def _axes(self) -> Floats:
        """(3, locations) positions, in units of the spacing."""
        points = self.domain.points
        return np.ascontiguousarray((points - points.mean(axis=0)).T / self.spacing_km, np.float32)

    @cached_property
    def _gravity(self) -> tuple[Floats, Floats]:
        """(4, locations) positions in km and their squared lengths, and the same with ones, over popularity."""
        axes = self._axes.astype(np.float64) * self.spacing_km
        axes = np.vstack([axes, (axes**2).sum(axis=0)])
        popularity = np.exp(self.counts.popularity[: self.domain.size].astype(np.float64))
        return axes, (np.vstack([axes, np.ones(self.domain.size)]) / popularity).astype(np.float32)

    def _distance(self, a: Ints, b: Ints) -> Floats:
        return self._between([axis[a] for axis in self._axes], [axis[b] for axis in self._axes])

    def _between(self, a: list[Floats], b: list[Floats]) -> Floats:
        squared = (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2
        return self._use("distance", np.log(1 + squared) / 4)[0]

    def _day(self, steps: Ints) -> Ints:
        day = self.domain.clock.steps_a_day
        return (steps - round(_DAY_STARTS * day)) // day

    def _clock(self, steps: Ints) -> tuple[Floats, Ints]:
        """(..., 15) waves of the time of day and flags of the weekday, and the minute of the week."""
        minute = self.domain.clock.minute_of_week(steps)
        return self._week[minute], minute

    @cached_property
    def _week(self) -> Floats:
        days = np.arange(7 * 1440) / 1440
        waves = [wave(2 * np.pi * beat * days) for beat in (1, 2, 3, 4) for wave in (np.sin, np.cos)]
        return _columns(self._use("clock", *waves, *(days // 1 == weekday for weekday in range(7))))

    def _use(self, part: Part, *values: Array) -> list[Array]:
        return [np.zeros_like(array) if part in self.without else array for array in values]


def _latest(past: _Past, flags: Bools) -> Ints:
    """(n,) each question's last flagged row, or -1."""
    return np.maximum.reduceat(np.where(flags, past.row, -1), np.append(0, past.ends[:-1] + 1))


def _at(table: Floats, rows: Ints, column: Ints) -> Floats:
    """The table at (n, k) rows, each in its question's column."""
    values: Floats = np.take(table, rows * table.shape[1] + column[:, None])
    return values


def _columns(values: list[Array]) -> Floats:
    """Arrays of one shape along a new last axis."""
    return np.stack(values, axis=-1, dtype=np.float32)
