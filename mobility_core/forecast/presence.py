"""Who will be seen at all: devices fall silent, leave and arrive.

A device that was seen within the last day is *followed*. Two logistic models give the chance that a followed device is
seen in a later step, and the share of that step's devices that are not followed. Both are told how far back the
records go, so they hold for an hour of input as for a month.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit

from mobility_core.arrays import Array, Bools, Floats, Ints, expand_ranges, hash_integers
from mobility_core.models.journey.crowd import group_columns
from mobility_core.scoring.bundle import Bundle
from mobility_core.traces.clock import Clock
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.settings import MAX_WINDOW
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Traces

_SAMPLES = 300_000
_MAX_USERS = 100_000  # about this many teach the rates
_SWEEPS = 6
_RIDGE = 2.0  # in rows of data

Factor = tuple[Ints, int]  # each case's class, and the number of classes
Terms = list[tuple[Factor, ...]]  # a logit adds up one weight for each term's combination of classes


@dataclass(frozen=True, eq=False)
class Presence:
    """Rates only: it holds no location and no count of people."""

    clock: Clock
    again: Floats  # weights of `_again_terms`
    new: Floats  # weights of `_new_terms`
    rhythm: Floats  # (168,) the devices seen in each hour of the week, over their mean
    columns: Ints  # (groups + 1,) each group's class

    @classmethod
    def learn(cls, traces: Traces, domain: Domain) -> Self:
        """From the TRAIN rows, by making forecasts at random moments and looking up what happened."""
        traces, clock, random = traces.where(traces.split == TRAIN), domain.clock, np.random.default_rng(0)
        day, first, final = clock.steps_a_day, int(traces.step.min()), int(traces.step.max())
        samples, columns, index = min(_SAMPLES, 30 * len(traces)), group_columns(traces, domain), _Index(traces)
        ridge = _RIDGE * max(1, samples / len(traces) / 4)
        ahead = np.exp(random.random(samples) ** 1.5 * np.log(MAX_WINDOW + 1)).astype(np.int64)
        back = np.where(random.random(samples) < 0.5, final - first, np.exp(random.random(samples) * np.log(4 * day)))

        followed_for = _until(traces, day) - traces.step
        last = np.sort(random.choice(len(traces), samples, p=followed_for / followed_for.sum()))
        now = traces.step[last] + random.integers(followed_for[last])
        since = np.maximum(now - back.astype(np.int64) + 1, first)
        known = (now + ahead <= final) & (since <= traces.step[last])
        last, now, target, since = (values[known] for values in (last, now, now + ahead, since))
        seen = index.count(traces.trip(last), target, target) > 0
        again = _fit(_again_terms(index, clock, columns, last, since, now, target), seen, ridge)

        row = np.sort(random.integers(len(traces), size=samples))
        now = traces.step[row] - ahead
        row, now, back = (values[now >= first] for values in (row, now, back))
        since = np.maximum(now - back.astype(np.int64) + 1, first)
        unknown = index.count(traces.trip(row), np.maximum(since, now - day + 1), now) == 0
        new = _fit(_new_terms(clock, since, now, traces.step[row]), unknown, ridge)
        return cls(clock, again, new, _rhythm(clock, traces.step), columns)

    def chance_again(self, traces: Traces, last: Ints, since: int, now: Ints, target: Ints) -> Floats:
        """That a device whose latest row at `now` is `last` is seen at `target`, in records that begin at `since`."""
        terms = _again_terms(_Index(traces), self.clock, self.columns, last, np.full(len(last), since), now, target)
        return _chance(self.again, terms)

    def usual(self, steps: Ints) -> Floats:
        """The devices seen in these steps, over those in an average one."""
        return self.rhythm[self.clock.minute_of_week(steps) // 60]

    def usual_new(self, since: int, now: Ints, target: Ints) -> Floats:
        """The part of `usual(target)` that is not followed at `now`."""
        share = _chance(self.new, _new_terms(self.clock, np.minimum(since, now), now, target))
        return self.usual(target) * np.where(now < since, 1, share)

    def write(self, file: Path) -> None:
        np.savez(file, allow_pickle=False, again=self.again, new=self.new, rhythm=self.rhythm, columns=self.columns)

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        """The rates that were packed with a next-location model."""
        with np.load(bundle.folder / "presence.npz") as arrays:
            return cls(bundle.saved.domain.clock, **arrays)


def presence_of(dataset: Dataset) -> Presence:
    """The rates of a data set, learned once in a process.

    All the rows teach them. A split by party takes whole hours of arrivals out of the training rows.
    """
    return _learned(dataset, (dataset.folder / "dataset.json").stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _learned(dataset: Dataset, version: int) -> Presence:
    every, parts = (
        np.uint64(1 + int(dataset.funnel.set_index("rule")["users"]["visitors.drop_stationary"]) // _MAX_USERS),
        [],
    )
    for shard in dataset.shards:
        traces = read_traces(shard, dataset.domain, within=False)
        parts.append(traces.where(np.repeat(hash_integers(hash_integers(traces.user)) % every == 0, traces.lengths)))
    traces = Traces.join(parts)
    return Presence.learn(replace(traces, split=np.full_like(traces.split, TRAIN)), dataset.domain)


def followed(traces: Traces, day: int, first: int, final: int) -> tuple[Ints, Ints]:
    """Every device that is followed at a step from `first` to `final`: its latest row by then, and that step."""
    start = np.maximum(traces.step, first).astype(np.int64)
    return expand_ranges(start, np.maximum(start, np.minimum(_until(traces, day), final + 1)))


def silence_before(traces: Traces) -> Ints:
    """(rows,) the steps since the trip's previous row, or very many."""
    gap = np.diff(traces.step, prepend=0).astype(np.int64)
    gap[traces.offsets[:-1]] = 2**31
    return gap


def _until(traces: Traces, day: int) -> Ints:
    """(rows,) the first step at which each row is a day old, or no longer its trip's latest."""
    until: Ints = traces.step + np.minimum(np.roll(silence_before(traces), -1), day)
    return until


class _Index:
    """Counts a trip's rows in a range of steps."""

    def __init__(self, traces: Traces) -> None:
        self.traces = traces
        self.keys = (np.repeat(np.arange(len(traces.user)), traces.lengths) << 33) + traces.step

    def count(self, trip: Ints, first: Ints, final: Ints) -> Ints:
        low, high = (np.searchsorted(self.keys, (trip << 33) + step) for step in (first, final + 1))
        rows: Ints = np.maximum(high - low, 0)
        return rows


def _again_terms(index: _Index, clock: Clock, columns: Ints, last: Ints, since: Ints, now: Ints, target: Ints) -> Terms:
    traces, day = index.traces, clock.steps_a_day
    trip, seen, minute = traces.trip(last), traces.step[last], clock.minute_of_week(target)
    start, same_time = np.maximum(traces.step[traces.offsets[trip]], since), target + (now - target) // day * day
    silence, ahead, gap = _octaves(now - seen), _octaves(target - now), _octaves(target - seen)
    today = _octaves(index.count(trip, np.maximum(since, now - day + 1), now))
    rows, run = _octaves(index.count(trip, since, now)), _octaves(np.minimum(traces.run_length[last], seen - since + 1))
    hour, hour_seen, weekday = (minute // 60 % 24, 24), (clock.hour(seen), 24), (minute // 1440, 7)
    span, group = _span(since, now, day), (columns[traces.group[trip]], int(columns.max()) + 1)
    habit = np.where(same_time < since, 2, index.count(trip, same_time, same_time)), 3
    return [
        (gap,),
        (hour,),
        (silence, ahead),
        (hour, gap),
        (hour_seen, gap),
        (hour, weekday),
        (today, silence, span),
        (today, ahead),
        (run, gap),
        (habit, gap),
        (rows, _octaves(now - start), span),
        (group, _octaves(target - start, 4), span),
    ]


def _new_terms(clock: Clock, since: Ints, now: Ints, target: Ints) -> Terms:
    minute, ahead = clock.minute_of_week(target), _octaves(target - now)
    hour, known = (minute // 60 % 24, 24), _octaves(np.minimum(now - since + 1, clock.steps_a_day))
    return [(ahead,), (known,), (hour,), (ahead, known), (hour, ahead), (hour, known), ((minute // 1440, 7), ahead)]


def _octaves(values: Ints, classes_each: int = 2) -> Factor:
    """Classes that widen with the value."""
    classes = 9 * classes_each
    return np.minimum(classes_each * np.log2(1.0 + values), classes - 1).astype(np.int64), classes


def _span(since: Ints, now: Ints, day: int) -> Factor:
    return np.searchsorted([day / 12, day / 4, day, 3 * day], now - since + 1), 5


def _cells(terms: Terms) -> list[Factor]:
    """Each term's combinations as one factor."""
    cells = []
    for term in terms:
        classes, sizes = zip(*term, strict=True)
        cells.append((np.asarray(np.ravel_multi_index(classes, sizes)), int(np.prod(sizes))))
    return cells


def _fit(terms: Terms, outcome: Bools, ridge: float) -> Floats:
    """The weights of all the terms, end to end, by Newton steps on one term at a time."""
    cells, logit = _cells(terms), np.zeros(len(outcome))
    weights = [np.zeros(size) for _, size in cells]
    for _ in range(_SWEEPS):
        for (cell, size), weight in zip(cells, weights, strict=True):
            chance = expit(logit)
            slope = np.bincount(cell, outcome - chance, size) - ridge * weight
            change = np.clip(slope / (np.bincount(cell, chance * (1 - chance), size) + ridge), -2, 2)
            weight += change
            logit += change[cell]
    return np.concatenate(weights).astype(np.float32)


def _chance(weights: Floats, terms: Terms) -> Floats:
    cells = _cells(terms)
    starts = np.cumsum([0, *(size for _, size in cells)])
    chance: Floats = expit(sum(weights[start + cell] for start, (cell, _) in zip(starts, cells, strict=False)))
    return chance


def _rhythm(clock: Clock, seen: Ints) -> Floats:
    """Each hour of the week leans on that hour of all days by as much as one week of data, and that on the mean."""
    steps = np.arange(seen.min(), seen.max() + 1)
    hour = clock.minute_of_week(steps) // 60
    devices: Array = np.bincount(hour, np.bincount(seen - steps[0]) * len(steps) / len(seen), 168).reshape(7, 24)
    times, week = np.bincount(hour, minlength=168).reshape(7, 24), max(1, clock.steps_a_day / 24)
    daily = (devices.sum(axis=0) + 0.01) / (times.sum(axis=0) + 0.01)
    rhythm: Floats = ((devices + week * daily) / (times + week)).ravel().astype(np.float16).astype(np.float32)
    return rhythm
