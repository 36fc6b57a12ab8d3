"""Translators compared on the same linked pairs."""

from collections.abc import Mapping
from functools import partial, reduce
from operator import add
from pathlib import Path

import numpy as np

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.evaluation import strata
from mobility_core.evaluation.contest import Contest
from mobility_core.evaluation.next_location import Evaluation
from mobility_core.evaluation.tally import Measure, Tally, with_interval
from mobility_core.execution.shards import map_shards
from mobility_core.models.store import SavedModel
from mobility_core.places import geometry
from mobility_core.traces.crosswalk import Crosswalk
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.domain import Domain
from mobility_core.traces.linking import Links, Pair
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from mobility_core.traces.traces import Sources


def evaluate_translation(
    dataset: Dataset, links: Links, pair: Pair, models: Mapping[str, SavedModel], min_count: int
) -> Evaluation:
    """`gain` and `gain_random_partner` are over the baseline that did best on the validation pairs.

    The strata describe the target. Intervals come from resampling the sources' users.
    """
    validation = translation_contest(dataset, links, pair, models).accuracy
    baselines = [name for name in validation if not models[name].entry.network]
    rival = max(baselines, key=validation.__getitem__, default=None)
    tally = reduce(add, map_shards(partial(_evaluate_shard, dataset.domain, links, pair, models), links.shards(pair)))

    summary = {}
    for name in models:
        summary[name] = tally.summary(name) | {"accuracy_validation": validation.get(name)}
        if rival:
            for gain, metric in (("gain", "accuracy"), ("gain_random_partner", "accuracy_random_partner")):
                summary[name] |= with_interval(gain, tally.mean((name, metric), minus=(rival, metric)))
    return Evaluation(summary, {"strata": tally.table(min_count)})


def translation_contest(dataset: Dataset, links: Links, pair: Pair, models: Mapping[str, SavedModel]) -> Contest:
    """Models of any age, on the validation pairs of which none has trained on either window."""
    sums = map_shards(partial(_count_hits, dataset.domain, links, pair, list(models.values())), links.shards(pair))
    return Contest.of(list(models), np.sum(list(sums), axis=0))


def accuracies(paths: Ints, pairs: Pairs) -> dict[str, Floats]:
    """For each pair, the share of the (pairs, horizon) translated steps that are right. The start counts for none."""
    target = pairs.target[:, 1:]
    exact, near, ever = paths == target, paths == target, np.zeros(paths.shape, bool)
    near[:, 1:] |= paths[:, 1:] == target[:, :-1]
    near[:, :-1] |= paths[:, :-1] == target[:, 1:]
    for location in target.T:
        ever |= paths == location[:, None]
    hits = {"accuracy": exact, "accuracy_1h": near, "accuracy_any_time": ever}
    hits["accuracy_random_partner"] = paths == pairs.random[:, 1:]
    return {metric: hit.mean(axis=1) for metric, hit in hits.items()}


def _translate(saved: SavedModel, domain: Domain, pairs: Pairs) -> Ints:
    """A model with other locations answers with the data set's nearest."""
    crosswalk, sources = Crosswalk.between(domain, saved.domain), pairs.sources
    locations, to_group = crosswalk.to_model[sources.locations], int(crosswalk.groups[sources.to_group])
    paths, _ = saved.model.translate(Sources(locations, sources.step, crosswalk.groups[sources.group], to_group))
    answers: Ints = crosswalk.to_data[paths]
    return answers


def _count_hits(domain: Domain, links: Links, pair: Pair, models: list[SavedModel], shard: Path) -> list[int | float]:
    pairs = links.read(pair, VALIDATION, shard)
    for saved in models:
        pairs = pairs[
            (saved.splitter(pairs.user, pairs.step) != TRAIN) & (saved.splitter(pairs.partner, pairs.step) != TRAIN)
        ]
    hits = ((_translate(saved, domain, pairs) == pairs.target[:, 1:]).sum() for saved in models)
    return [len(pairs), *(count / links.horizon for count in hits)]


def _evaluate_shard(domain: Domain, links: Links, pair: Pair, models: Mapping[str, SavedModel], shard: Path) -> Tally:
    pairs = links.read(pair, TEST, shard)
    dimensions = {
        "location_changes": strata.counted((np.diff(pairs.target) != 0).sum(axis=1), links.horizon + 1),
        "radius_of_gyration": strata.radius_of_gyration(geometry.radius_of_gyration_km(domain.points, pairs.target)),
        "hour": strata.counted(domain.clock.hour(pairs.step), 24),
    }
    values: dict[Measure, Array] = {}
    for name, saved in models.items():
        metrics = accuracies(_translate(saved, domain, pairs), pairs)
        values |= {(name, metric): value for metric, value in metrics.items()}
    return Tally.of(pairs.user, dimensions, values)
