"""Models of any age scored afresh, on the validation examples that none of them trained on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mobility_core.arrays import Floats
from mobility_core.execution.shards import map_shards
from mobility_core.models.ranking import best
from mobility_core.models.store import SavedModel
from mobility_core.traces.crosswalk import Crosswalk
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import Queries


@dataclass(frozen=True)
class Contest:
    accuracy: dict[str, float]  # empty if there is no example
    examples: int

    @classmethod
    def of(cls, names: list[str], sums: Floats) -> "Contest":
        """From the number of examples, followed by each model's total accuracy."""
        accuracy = zip(names, sums[1:] / sums[0], strict=True) if sums[0] else ()
        return cls({name: round(float(value), 6) for name, value in accuracy}, int(sums[0]))


def next_location_contest(dataset: Dataset, models: Mapping[str, SavedModel]) -> Contest:
    """A model with other locations answers with the data set's nearest one. All have steps of the same length."""
    sums = map_shards(partial(_count_hits, dataset.domain, list(models.values())), dataset.shards)
    return Contest.of(list(models), np.sum(list(sums), axis=0))


def _count_hits(domain: Domain, models: list[SavedModel], shard: Path) -> list[int]:
    traces = read_traces(shard, domain, any(saved.model.reads_within for saved in models))
    last = traces.examples(domain.window, VALIDATION)
    for saved in models:
        last = last[saved.splitter(traces.user[traces.trip(last)], traces.step[last + 1]) != TRAIN]
    hits = []
    for saved in models:
        crosswalk = Crosswalk.between(domain, saved.domain)
        first = best(saved.model, Queries.of(crosswalk.traces(traces), last), 1)[0][:, 0]
        hits.append(int((crosswalk.to_data[first] == traces.location[last + 1]).sum()))
    return [len(last), *hits]
