"""Models of any age scored afresh, on the validation examples that none of them trained on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from mobility_core.arrays import Ints
from mobility_core.evaluation.bootstrap import rounded
from mobility_core.evaluation.sample import ALL_STEPS_ROWS, RowSample
from mobility_core.evaluation.trained_on import TrainedOn
from mobility_core.execution.shards import map_shards
from mobility_core.models.ranking import best
from mobility_core.models.store import SavedModel
from mobility_core.traces.crosswalk import Crosswalk
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import VALIDATION
from mobility_core.traces.traces import Queries, Traces


class ShardHits(NamedTuple):
    """How the models did on one shard."""

    examples: int
    hits: dict[str, float]  # by model. A translation counts for the share of its steps that are right


@dataclass(frozen=True)
class ValidationAccuracy:
    """The accuracy of several models on the same validation examples."""

    accuracy: dict[str, float]  # by model, and empty if there is no example
    examples: int

    @classmethod
    def of(cls, names: Iterable[str], shards: Iterable[ShardHits]) -> Self:
        shards = list(shards)
        examples = sum(shard.examples for shard in shards)
        if not examples:
            return cls(accuracy={}, examples=0)
        accuracy = {}
        for name in names:
            hits = sum(shard.hits[name] for shard in shards)
            accuracy[name] = rounded(hits / examples)
        return cls(accuracy=accuracy, examples=examples)


def validate_next_location(
    dataset: Dataset, models: Mapping[str, SavedModel], lists: Path | None = None
) -> ValidationAccuracy:
    """On all next steps. The models must have steps of the data set's length, but may have other locations.

    `lists` is the folder that tells which users older models trained on: see `trained_on.py`.
    """
    trained_on = TrainedOn.of(dataset, models.values(), lists)
    sample = RowSample.of(dataset, dataset.settings.split.validation, ALL_STEPS_ROWS)
    count_hits = partial(_count_hits, dataset.domain, models, trained_on, sample)
    return ValidationAccuracy.of(models, map_shards(count_hits, dataset.shards))


def read_traces_for(models: Iterable[SavedModel], shard: Path, domain: Domain) -> Traces:
    """A shard's traces, with what happened within their steps only if one of the models reads that."""
    return read_traces(shard, domain, within=any(saved.model.reads_within for saved in models))


def _count_hits(
    domain: Domain, models: Mapping[str, SavedModel], trained_on: TrainedOn, sample: RowSample, shard: Path
) -> ShardHits:
    traces = read_traces_for(models.values(), shard, domain)
    last = sample.keep(traces, traces.examples(window=1, split=VALIDATION))
    last = last[trained_on.is_new(traces.user[traces.trip(last)], traces.step[last + 1])]
    answers = traces.location[last + 1]
    hits = {}
    for name, saved in models.items():
        is_right = _first_answers(saved, domain, traces, last) == answers
        hits[name] = float(is_right.sum())
    return ShardHits(examples=len(last), hits=hits)


def _first_answers(saved: SavedModel, domain: Domain, traces: Traces, last: Ints) -> Ints:
    """(queries,) the likeliest next location. A model with other locations answers with the data set's nearest one."""
    crosswalk = Crosswalk.between(domain, saved.domain)
    ranked = best(saved.model, Queries.of(crosswalk.traces(traces), last), k=1)
    return crosswalk.to_data[ranked.locations.ravel()]
