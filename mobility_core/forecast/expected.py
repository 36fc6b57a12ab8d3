"""Expected devices from traces: the followed ones by the model, and the others by where such devices were lately."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from mobility_core.arrays import Floats, Ints
from mobility_core.forecast.presence import Presence, followed, silence_before
from mobility_core.models.base import Predictor
from mobility_core.models.ranking import predict
from mobility_core.traces.traces import Observed, Queries, Traces

_MIN_FLOW_CHANCE = 1e-4  # a device's smaller chances of an area are left out of the flows
_PRIOR_DEVICES = 20  # the records must show this many to count as much as the bundle's rates
_DAYS_BACK = 28


@dataclass(frozen=True, eq=False)
class Period:
    since: int  # the first step of the records
    now: int  # their last whole step
    targets: Ints  # the steps to forecast

    def lately(self, day: int) -> tuple[Ints, Floats]:
        """The steps of the last week, and how much each says of the hours to come."""
        steps = np.arange(max(self.since, self.now - 7 * day + 1), self.now + 1)
        days = (self.now - steps) / day
        return steps, np.exp(-8 * days) + 0.05 * np.exp(-days / 3)


@dataclass(frozen=True, eq=False)
class Expected:
    """Sums over some users. Those of the shards add up."""

    followed: Floats  # (targets, groups, locations) devices
    others: Floats  # (targets, groups, locations) weights of where the devices that are not followed will be
    flows: Any  # sparse (targets × areas, areas) followed devices, by the area of their last row
    returns: Floats  # (2,) followed devices lately seen again, and those that the rates expected
    sightings: Floats  # (2,) devices lately seen that were not followed, and all that were seen

    def __add__(self, other: "Expected") -> "Expected":
        return Expected(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    @property
    def loyalty(self) -> float:
        """Corrects the rates for records that differ from the training data, as by holding devices that never move."""
        return float((self.returns[0] + _PRIOR_DEVICES) / (self.returns[1] + _PRIOR_DEVICES))

    def devices(self, presence: Presence, period: Period) -> Floats:
        """(targets, groups, locations). The number of arrivals follows the week's rhythm, at the records' own level."""
        steps, weight = period.lately(presence.clock.steps_a_day)
        level = self.sightings[1] / (weight @ presence.usual(steps) + 1e-9)
        usual_new = weight @ presence.usual_new(period.since, steps - 1, steps)
        level *= (self.sightings[0] + _PRIOR_DEVICES) / (level * usual_new + _PRIOR_DEVICES)
        new = level * presence.usual_new(period.since, np.full(len(period.targets), period.now), period.targets)
        scale = new / np.maximum(self.others.sum(axis=(1, 2)), 1e-20)
        devices: Floats = self.loyalty * self.followed + scale[:, None, None] * self.others
        return devices


def expect(
    model: Predictor[Any],
    presence: Presence,
    traces: Traces,
    period: Period,
    by_group: bool = False,
    area: Ints | None = None,
    observed: Callable[[int], Observed | None] = lambda queries: None,
) -> Expected:
    """`traces` end before the first target. The last group is NOWHERE. With each location's `area`, also the flows.

    `observed` gives the time that the records cover, for so many queries.
    """
    size, day, targets = model.domain.size, presence.clock.steps_a_day, period.targets
    groups = len(model.domain.groups) + 1 if by_group else 1
    areas = 0 if area is None else int(area.max()) + 1
    group = np.repeat(traces.group % groups, traces.lengths)
    seen, now = (np.repeat(values, len(targets)) for values in followed(traces, day, period.now, period.now))
    number = np.arange(len(seen)) % len(targets)
    chance = presence.chance_again(traces, seen, period.since, now, targets[number])
    last = traces.offsets[traces.trip(seen) + 1] - 1  # a step that the records cover in part still tells the place

    devices = np.zeros((len(targets) * groups, size), np.float32)
    flows = sparse.csr_array((len(targets) * areas, areas))
    queries = Queries(traces, last, targets[number] - traces.step[last], observed(len(last)))
    for batch, probabilities in predict(model, queries):
        rows, row = np.unique(number[batch] * groups + group[last[batch]], return_inverse=True)
        devices[rows] += _adding(row, len(rows), chance[batch]) @ probabilities
        if area is not None:
            bound = probabilities @ _adding(area, areas, np.ones(size, np.float32)).T
            origins = _adding(number[batch] * areas + area[traces.location[last[batch]]], flows.shape[0], chance[batch])
            flows += origins @ sparse.csr_array(bound * (bound >= _MIN_FLOW_CHANCE))

    others = _others(traces, period, day, group * np.int64(size) + traces.location, groups * size)
    shape = len(targets), groups, size
    return Expected(devices.reshape(shape), others.reshape(shape), flows, *_lately(presence, traces, period))


def _adding(bins: Ints, count: int, weights: Floats) -> Any:
    """The sparse (count, n) matrix that adds n weighted rows into their bins."""
    return sparse.csr_array((weights, (bins, np.arange(len(bins)))), shape=(count, len(bins)))


def _others(traces: Traces, period: Period, day: int, cell: Ints, cells: int) -> Floats:
    """(targets, cells) where devices were seen as soon after turning up, at that time of day and on that weekday."""
    rows = np.arange(len(traces))
    turned_up = traces.step[np.maximum.accumulate(np.where(silence_before(traces) > day, rows, 0))]
    rows = rows[traces.step > period.now - _DAYS_BACK * day]
    anybody = 1e-12 * np.bincount(cell[rows], np.exp((traces.step[rows] - period.now) / day), cells)
    rows = rows[((traces.step - turned_up < period.targets.max() - period.now) & (turned_up > period.since))[rows]]
    weights = np.empty((len(period.targets), cells), np.float32)
    for number, target in enumerate(period.targets):
        alike = rows[traces.step[rows] - turned_up[rows] < target - period.now]
        days = (target - traces.step[alike]) / day
        same_hour = np.exp(-((24 * (days - days.round())) ** 2)) * (1 + 5 * (days.round() % 7 == 0))
        # When the records begin, everybody seems to turn up.
        sure = np.minimum((traces.step[alike] - period.since) / day, 1) ** 2
        weights[number] = anybody + np.bincount(cell[alike], sure * (same_hour + 0.01) * np.exp(-days / 14), cells)
    return weights


def _lately(presence: Presence, traces: Traces, period: Period) -> tuple[Floats, Floats]:
    """`Expected.returns`, over the last day, and `Expected.sightings`."""
    day = presence.clock.steps_a_day
    steps, weight = period.lately(day)
    rows = np.flatnonzero((traces.step >= steps[0]) & (traces.step <= period.now))
    worth, new = weight[traces.step[rows] - steps[0]], silence_before(traces)[rows] > day
    first = max(period.since, period.now - min(day, 24))
    last, now = followed(traces, day, first, period.now - 1)
    expected = presence.chance_again(traces, last, period.since, now, now + 1) @ weight[now + 1 - steps[0]]
    returned = worth[~new & (traces.step[rows] > first)].sum()
    return np.array([returned, expected]), np.array([worth[new].sum(), worth.sum()])
