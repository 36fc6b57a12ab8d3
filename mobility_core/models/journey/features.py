"""Traces as `journey`'s network sees them: the steps for its LSTM, and for each question some facts and candidates."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from mobility_core.arrays import Array, Floats, Ints, expand_ranges
from mobility_core.models.journey.crowd import SPANS, Counts, strongest, turn_key
from mobility_core.models.journey.history import MEMORY, Past, day_of, endings, timing
from mobility_core.places import geometry
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import NOWHERE, Traces

Part: TypeAlias = Literal["lstm", "counts", "memory", "distance", "clock", "group", "within"]

FARTHEST = 48  # steps ahead that are told apart. Beyond, only the clock changes


class Asked(NamedTuple):
    """Questions: where is the user `ahead` steps after the row `last`? All but `guide` are (n,)."""

    last: Ints
    ahead: Ints
    group: Ints
    table: Ints  # of the counts
    guide: Ints  # (n, steps) a window to translate, which takes the place of the user's past; or NOWHERE


class Question(NamedTuple):
    """What the network is told of each question."""

    places: Ints  # (n, 3) the last step's location, that of its last event, and the one before that
    group: Ints  # (n,) 0 if unknown
    has_past: Floats  # (n,) 1 or 0
    facts: Floats  # (n, facts)
    candidates: Ints  # (n, k) distinct locations
    features: Floats  # (n, features, k)
    prior: Floats  # (n, k + 1) logits of the candidates, and of anywhere else, by rule of thumb


class _Shortlist(NamedTuple):
    """The k candidates of each question, and the evidence for them. The arrays are (n, k)."""

    candidates: Ints
    strength: Floats  # by rule of thumb
    crowd: list[Floats]  # the shares of `_Crowd`
    own: list[Floats]  # the user's habits, visits first, and last the times that they only passed by
    totals: Floats  # (habits, n) of those, over all locations


class _Crowd(IntEnum):
    """The crowd's share of a location among the steps or the moves that follow."""

    NEXT = 0  # after a step here
    ONWARD = 1  # after a step whose last event was where this one's is
    AHEAD = 2  # about as many steps after one here as the question asks
    LATER = 3  # soon before or after
    TURN = 4  # after the same last move
    GROUP = 5  # by the same group
    GUIDE = 6  # or its share of the window to translate


@dataclass(frozen=True, eq=False)
class Inputs:
    domain: Domain
    counts: Counts
    columns: Ints  # (groups + 1,) of `counts.group_lift`
    without: Collection[Part]

    def steps(self, traces: Traces, rows: Ints) -> tuple[Ints, Floats]:
        """For (strips, steps) rows: two locations of each, and the features of how and when it was reached."""
        opens, told = rows == traces.offsets[traces.trip(rows)], "within" not in self.without
        before = np.where(opens, rows, rows - 1)
        location, gap = traces.location[rows], traces.step[rows] - traces.step[before]
        ending, way = endings(traces, rows, told)
        reached = [opens, gap > 1, np.log1p(gap) / 2, location != traces.location[before], *timing(traces, rows, told)]
        reached += [self._distance(location, other) for other in (traces.location[before], way, ending)]
        waves = self._clock(traces.step[rows])[0][..., :4]
        return np.stack([location, way], axis=-1, dtype=np.int32), np.concatenate([_columns(reached), waves], axis=-1)

    def question(self, traces: Traces, asked: Asked) -> Question:
        if "group" in self.without:
            asked = asked._replace(group=np.full_like(asked.group, NOWHERE))
        last, guided = asked.last, asked.guide[:, 0] != NOWHERE
        first = np.maximum(traces.offsets[traces.first_trip[traces.trip(last)]], last + 1 - MEMORY)
        first = np.where(guided | ("memory" in self.without), last, first)
        past = Past(traces, first, last, ~guided & ("within" not in self.without), self.domain.clock.steps_a_day)
        shown = np.take_along_axis(asked.guide, np.minimum(asked.ahead, asked.guide.shape[1] - 1)[:, None], 1)[:, 0]
        landmarks = [past.here, *past.landmarks, np.where(guided, shown, past.before), past.left]

        shortlist, (clock, minute) = self._shortlist(asked, past), self._clock(traces.step[last] + asked.ahead)
        elsewhere = np.maximum(1 - shortlist.crowd[_Crowd.NEXT].sum(axis=1), 0.01)
        facts = [np.log1p(total) / 2 for total in shortlist.totals[4:]] + [np.log(elsewhere) / 3]
        facts += [self._distance(past.here, place) for place in landmarks[1:]]
        rest = elsewhere / 2 * (shortlist.candidates.shape[1] < self.domain.size) + 1e-30
        return Question(
            places=np.stack([past.here, past.left, past.before], axis=1, dtype=np.int32),
            group=(asked.group + 1).astype(np.int32),
            has_past=(~guided & ("lstm" not in self.without)).astype(np.float32),
            facts=np.hstack([_columns(facts + self._facts(asked, past, minute)), clock]),
            candidates=shortlist.candidates,
            features=self._features(asked, shortlist, landmarks, minute),
            prior=np.log(np.column_stack([shortlist.strength, rest]), dtype=np.float32),
        )

    def _shortlist(self, asked: Asked, past: Past) -> _Shortlist:
        """A *cell* is a question and a location for which there is any evidence. The strongest become candidates."""
        size, counts, n = self.domain.size, self.counts, len(asked.last)
        origin, outset = asked.table * size + past.here, asked.table * size + past.left
        base, moved, (passer, passed) = np.arange(n) * size, past.left != past.here, past.passed
        turned = turn_key(outset, np.stack([past.before, size + self.columns[asked.group]]), size).ravel()
        turner, turn = expand_ranges(*(np.searchsorted(counts.turn_from, turned, side) for side in ("left", "right")))
        kind, turner = np.divmod(turner, n)
        keys = [
            (base[:, None] + counts.near[origin]).ravel(),
            (base[moved, None] + counts.near[outset[moved]]).ravel(),
            base[turner] + counts.turn_to[turn],
            base[passer] + passed,
            base[past.owner] + past.location,
            (base[:, None] + asked.guide[:, 1:])[asked.guide[:, 0] != NOWHERE].ravel(),
        ]
        cell, cells = pd.factorize(np.concatenate(keys))
        near, near_outset, turns, passes, visits, guides = np.split(cell, np.cumsum([len(part) for part in keys[:-1]]))
        near, (asker, location) = near.reshape(n, -1), np.divmod(cells, size)

        crowd = np.zeros((len(_Crowd), len(cells)), np.float32)
        crowd[_Crowd.GUIDE] = np.bincount(guides, minlength=len(cells)) / asked.guide.shape[1]
        if "counts" not in self.without:
            crowd[_Crowd.NEXT][near], crowd[_Crowd.LATER][near] = counts.ahead[origin, 0], counts.later[origin]
            crowd[_Crowd.AHEAD][near] = counts.ahead[origin, np.searchsorted(SPANS[:-1], asked.ahead).clip(1)]
            near[moved] = near_outset.reshape(-1, near.shape[1])
            crowd[_Crowd.ONWARD][near] = counts.onward[outset]
            crowd[_Crowd.TURN + kind, turns] = counts.turn_share[turn]
        own = past.habits(visits, len(cells), past.step[past.ends] + asked.ahead, "clock" not in self.without)
        own.append(np.bincount(passes, minlength=len(cells)).astype(np.float32))
        totals = np.array([np.bincount(asker, habit, n) for habit in own], np.float32)

        soon = (crowd[_Crowd.NEXT] + crowd[_Crowd.ONWARD]) / 2
        strength = 1e-3 + np.where((asked.ahead == 1)[asker], soon, crowd[_Crowd.AHEAD])
        strength += 0.4 * crowd[_Crowd.LATER :].sum(axis=0) + np.float32(0.05) * (location == past.left[asker])
        for habit, total in zip(own[:5], totals, strict=False):
            strength += habit * (0.15 / (total + 1))[asker]
        chosen = strongest(asker, location, strength, near.shape[1])
        crowd_shares, habits = ([values[chosen] for values in evidence] for evidence in (crowd, own))
        return _Shortlist(location[chosen].astype(np.int32), strength[chosen], crowd_shares, habits, totals)

    def _features(self, asked: Asked, shortlist: _Shortlist, landmarks: list[Ints], minute: Ints) -> Floats:
        """(n, features, k) of the candidates."""
        (candidates, strength, crowd, own, totals), counts = shortlist, self.counts
        shares = crowd + [habit / (total[:, None] + 0.5) for habit, total in zip(own, totals, strict=True)]
        features: list[Array] = [np.log(1 + 100 * share) / 3 for share in shares]
        features += [crowd[_Crowd.NEXT] * 2, crowd[_Crowd.ONWARD] * 2, np.log(strength) / 3 + 1]
        features += [own[0] > 0, own[0] + own[-1] > 0, np.log(1 + own[0]) / 2]
        features += [candidates == place[:, None] for place in landmarks]
        spots = [axis[candidates] for axis in self._axes]
        features += [self._between(spots, [axis[place, None] for axis in self._axes]) for place in landmarks]
        rows = asked.table[:, None] * self.domain.size + candidates
        by_clock = _at(counts.hour_lift, rows, minute // 60 % 24), _at(counts.day_lift, rows, minute // 1440)
        features += self._use(
            "counts",
            counts.popularity[rows].astype(np.float32) / 2,
            counts.staying[rows].astype(np.float32) * 2,
            _at(counts.group_lift, rows, self.columns[asked.group]),
            *self._use("clock", *by_clock),
        )
        return np.stack(features, axis=1, dtype=np.float32)

    def _facts(self, asked: Asked, past: Past, minute: Ints) -> list[Array]:
        """(n,) each: of the question, of the user's past and of the present location."""
        counts, now, origin = self.counts, past.step[past.ends], asked.table * self.domain.size + past.here
        ahead, guided, radius = np.minimum(asked.ahead, FARTHEST), asked.guide[:, 0] != NOWHERE, np.zeros(len(now))
        radius[guided] = geometry.radius_of_gyration_km(self.domain.points, asked.guide[guided]) / self.spacing_km
        facts: list[Array] = [np.log1p(values) / 2 for values in (ahead - 1, radius, *past.lengths)]
        facts += [1 / ahead, guided, guided & (radius == 0), past.restlessness * 2 - 1]
        facts += timing(past.traces, past.last, past.told)
        facts += self._use("clock", day_of(now + asked.ahead, past.steps_a_day) != day_of(now, past.steps_a_day))
        hour, staying = self.domain.clock.hour(now + 1), counts.staying[origin]
        by_clock = [counts.hour_lift[origin, hours % 24] for hours in (hour - 1, minute // 60)]
        by_clock.append((counts.hour_staying[origin, hour] - staying) * 4)
        return facts + self._use("counts", counts.popularity[origin] / 2, staying * 2, *self._use("clock", *by_clock))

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


def _at(table: Floats, rows: Ints, column: Ints) -> Floats:
    """The table at (n, k) rows, each in its question's column."""
    values: Floats = np.take(table, rows * table.shape[1] + column[:, None])
    return values


def _columns(values: list[Array]) -> Floats:
    """Arrays of one shape along a new last axis."""
    return np.stack(values, axis=-1, dtype=np.float32)
