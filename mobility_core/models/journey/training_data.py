"""What `journey` is trained on: strips of consecutive rows with a question at each, and windows to translate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mobility_core.arrays import Floats, Ints, hash_integers
from mobility_core.models.journey.features import FARTHEST, Asked, Inputs
from mobility_core.models.networks.training import Batch
from mobility_core.places import geometry
from mobility_core.traces.domain import Domain
from mobility_core.traces.traces import NOWHERE, Traces

_FADE = 1.75  # a question is asked in proportion to its steps ahead, to the power of minus this
_GROUP_HIDDEN = 0.05  # share of the questions, which teaches what to do for an unknown group
_TRANSLATING = 0.15  # at most this many strips of translations for each strip of rows
_MIN_LINKS = 200
_MAX_WINDOWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Strips:
    """Trips lie end to end, so no strip is padded. The LSTM is told where each begins."""

    traces: Traces  # the training rows
    fold: Ints  # (trips,)
    inputs: Inputs
    width: int

    @cached_property
    def links(self) -> Ints:
        links = link(self.traces, self.inputs.domain)
        return links if len(links) >= _MIN_LINKS else links[:0]

    @property
    def plain(self) -> int:
        """The strips of rows, which are numbered first."""
        return -(-len(self.traces) // self.width)

    def __len__(self) -> int:
        translations = len(self.links) * self.inputs.domain.window // self.width
        return self.plain + min(translations, round(_TRANSLATING * self.plain))

    def batch(self, items: Ints) -> Batch:
        traces, window, random = self.traces, self.inputs.domain.window, np.random.default_rng(items)
        starts = items.astype(np.int64) * self.width + random.integers(self.width, size=len(items))
        last = (starts[:, None] + np.arange(self.width)).ravel() % len(traces)
        answer, weight = self.answers(last, random)

        guided = np.flatnonzero(np.repeat(items >= self.plain, self.width))
        guide = np.full((len(last), window + 1), NOWHERE, np.int32)
        source, last[guided] = random.choice(self.links, len(guided)).T
        guide[guided] = traces.windows(source + window, window + 1)
        answer[guided], weight[guided] = last[guided] + random.integers(1, window + 1, len(guided)), 1

        trip, ahead = traces.trip(last), np.maximum(traces.step[answer] - traces.step[last], 1)
        group = np.where(random.random(len(last)) < _GROUP_HIDDEN, NOWHERE, traces.group[trip])
        question = self.inputs.question(traces, Asked(last, ahead, group, self.fold[trip], guide))
        right = np.column_stack([question.candidates == traces.location[answer, None], np.ones(len(last), bool)])
        shape = len(items), self.width
        asked = tuple(array.reshape(*shape, *array.shape[1:]) for array in question)
        steps = self.inputs.steps(traces, last.reshape(shape))
        return (steps, asked, right.argmax(axis=1).astype(np.int32).reshape(shape)), weight.reshape(shape)

    def answers(self, last: Ints, random: np.random.Generator) -> tuple[Ints, Floats]:
        """A later row of each row's trip, and a weight.

        The weight undoes the draw, so that a pair of rows counts by its steps ahead alone. Otherwise a user who
        falls silent, and so has few rows to draw from, would count more than one who is seen all along.
        """
        traces = self.traces
        end = traces.offsets[traces.trip(last) + 1, None] - 1
        later = last[:, None] + np.arange(1, FARTHEST + 1)
        ahead = traces.step[np.minimum(later, end)] - traces.step[last, None]
        chances = np.cumsum((later <= end) * np.maximum(ahead, 1).astype(np.float32) ** -_FADE, axis=1)
        total = chances[:, -1]
        drawn = (chances < (random.random(len(last)) * total)[:, None]).sum(axis=1)
        return np.minimum(last + 1 + drawn, end[:, 0]), total


def link(traces: Traces, domain: Domain) -> Ints:
    """(links, 2) first rows: a window's, and that of the window with the closest radius of gyration among those of one
    other group, drawn at random, which start at the same location and step."""
    first = np.flatnonzero(traces.run_length > domain.window) - domain.window
    meeting = traces.step[first] * np.int64(domain.size) + traces.location[first]
    sample = hash_integers(meeting) % np.uint64(1 + len(first) // _MAX_WINDOWS) == 0
    first, meeting = first[sample], meeting[sample]
    group, paths = traces.group[traces.trip(first)], traces.windows(first + domain.window, domain.window + 1)
    radius = geometry.radius_of_gyration_km(domain.points, paths)
    order = np.lexsort((radius, group, meeting))
    order = order[group[order] != NOWHERE]
    first, meeting, radius = first[order], meeting[order], radius[order]
    party = np.unique(meeting * len(domain.groups) + group[order], return_inverse=True)[1]
    (low, high), (party_low, party_high) = (
        (np.searchsorted(keys, keys), np.searchsorted(keys, keys, "right")) for keys in (meeting, party)
    )
    others = high - low - (party_high - party_low)
    source = np.flatnonzero(others)
    other = low[source] + np.random.default_rng(0).integers(others[source])
    other += (other >= party_low[source]) * (party_high - party_low)[source]
    rank = radius / (radius + 1)
    above = np.searchsorted(party + rank, party[other] + rank[source])
    below, above = (np.clip(index, party_low[other], party_high[other] - 1) for index in (above - 1, above))
    target = np.where(radius[source] - radius[below] < radius[above] - radius[source], below, above)
    return np.column_stack([first[source], first[target]])
