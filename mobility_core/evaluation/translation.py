"""Translators compared on the same linked pairs."""

from collections.abc import Mapping
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.evaluation import strata
from mobility_core.evaluation.bootstrap import MetricSums, People
from mobility_core.evaluation.result import Evaluation, merge_served, served_forms, with_served_forms
from mobility_core.evaluation.selection import best_baseline, entries_of
from mobility_core.evaluation.trained_on import TrainedOn
from mobility_core.evaluation.validation_accuracy import ShardHits, ValidationAccuracy
from mobility_core.execution.shards import map_shards
from mobility_core.models.store import SavedModel
from mobility_core.places import geometry
from mobility_core.traces.crosswalk import Crosswalk
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.domain import Domain
from mobility_core.traces.links import Links
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.settings import Pair
from mobility_core.traces.split import TEST, VALIDATION
from mobility_core.traces.traces import Sources


def evaluate_translation(
    dataset: Dataset, links: Links, pair: Pair, models: Mapping[str, SavedModel], min_count: int
) -> Evaluation:
    """`gain` and `gain_random_partner` are over the baseline that did best on the validation pairs.

    The strata describe the target. Intervals come from resampling the sources' parties.
    """
    validation_accuracy = validate_translation(dataset, links, pair, with_served_forms(models)).accuracy
    baseline = best_baseline(validation_accuracy, entries_of(models))
    return compare(dataset, links, pair, models, baseline, min_count, validation_accuracy)


def compare(
    dataset: Dataset,
    links: Links,
    pair: Pair,
    models: Mapping[str, SavedModel],
    baseline: str | None,
    min_count: int,
    validation_accuracy: Mapping[str, float] | None = None,
) -> Evaluation:
    """The figures on the test pairs, with gains over the model that is named as the `baseline`."""
    served = served_forms(models)
    all_forms = {**models, **served}
    evaluate_shard = partial(_evaluate_shard, dataset.domain, links, pair, all_forms)
    sums = reduce(add, map_shards(evaluate_shard, links.shards(pair)))

    summary = {}
    for name in all_forms:
        figures = sums.summary(name)
        if validation_accuracy is not None:
            figures["accuracy_validation"] = validation_accuracy.get(name)
        if baseline:
            figures |= sums.gain(name, baseline, "accuracy").named("gain")
            figures |= sums.gain(name, baseline, "accuracy_random_partner").named("gain_random_partner")
        summary[name] = figures
    tables = {"strata": sums.table(min_count, without=served)}
    return Evaluation(merge_served(summary, models), tables, sums.count_parties())


def validate_translation(
    dataset: Dataset, links: Links, pair: Pair, models: Mapping[str, SavedModel], lists: Path | None = None
) -> ValidationAccuracy:
    """Models of any age, on the validation pairs of which none has trained on either window.

    `lists` is the folder that tells which users older models trained on: see `trained_on.py`.
    """
    trained_on = TrainedOn.of(dataset, models.values(), lists)
    count_hits = partial(_count_hits, dataset.domain, links, pair, models, trained_on)
    return ValidationAccuracy.of(models, map_shards(count_hits, links.shards(pair)))


def accuracies(paths: Ints, pairs: Pairs) -> dict[str, Floats]:
    """For each pair, the share of the (pairs, horizon) translated steps that are right, by four rules."""
    target = _after_start(pairs.target)
    hits = {
        "accuracy": paths == target,
        "accuracy_1h": _right_within_a_step(paths, target),
        "accuracy_any_time": _right_at_any_time(paths, target),
        "accuracy_random_partner": paths == _after_start(pairs.random),
    }
    return {metric: is_right.mean(axis=1) for metric, is_right in hits.items()}


def summarize_translations(model: str, paths: Ints, pairs: Pairs) -> dict[str, Any]:
    """The `accuracies` of one model's translations over all the pairs, with their intervals."""
    sums = MetricSums.of(_people(pairs), dimensions={}, values={model: accuracies(paths, pairs)})
    return sums.summary(model)


def _people(pairs: Pairs) -> People:
    return People(user=pairs.user, party=pairs.party, partner=pairs.partner)


def _after_start(windows: Ints) -> Ints:
    """(n, horizon) the steps that are translated. The start is given, so it counts for no metric."""
    return windows[:, 1:]


def _right_within_a_step(paths: Ints, target: Ints) -> Bools:
    is_right: Bools = paths == target
    is_right[:, 1:] |= paths[:, 1:] == target[:, :-1]  # a step late
    is_right[:, :-1] |= paths[:, :-1] == target[:, 1:]  # a step early
    return is_right


def _right_at_any_time(paths: Ints, target: Ints) -> Bools:
    is_right = np.zeros(paths.shape, bool)
    for locations_at_step in target.T:
        is_right |= paths == locations_at_step[:, None]
    return is_right


def _translate(saved: SavedModel, domain: Domain, pairs: Pairs) -> Ints:
    """(pairs, horizon) the translations. A model with other locations answers with the data set's nearest."""
    crosswalk = Crosswalk.between(domain, saved.domain)
    sources = pairs.sources
    in_models_terms = Sources(
        locations=crosswalk.to_model[sources.locations],
        step=sources.step,
        group=crosswalk.groups[sources.group],
        to_group=int(crosswalk.groups[sources.to_group]),
    )
    locations, _ = saved.model.translate(in_models_terms)
    paths: Ints = crosswalk.to_data[locations]
    return paths


def _count_hits(
    domain: Domain, links: Links, pair: Pair, models: Mapping[str, SavedModel], trained_on: TrainedOn, shard: Path
) -> ShardHits:
    pairs = links.read(pair, VALIDATION, shard)
    source_is_new = trained_on.is_new(pairs.user, pairs.step)
    target_is_new = trained_on.is_new(pairs.partner, pairs.step)
    pairs = pairs[source_is_new & target_is_new]
    hits = {}
    for name, saved in models.items():
        is_right = _translate(saved, domain, pairs) == _after_start(pairs.target)
        hits[name] = float(is_right.sum() / links.horizon)
    return ShardHits(examples=len(pairs), hits=hits)


def _evaluate_shard(
    domain: Domain, links: Links, pair: Pair, models: Mapping[str, SavedModel], shard: Path
) -> MetricSums:
    pairs = links.read(pair, TEST, shard)
    location_changes = np.count_nonzero(np.diff(pairs.target), axis=1)
    dimensions = {
        "location_changes": strata.counted(location_changes, links.horizon + 1),
        "radius_of_gyration": strata.radius_of_gyration(geometry.radius_of_gyration_km(domain.points, pairs.target)),
        "hour": strata.hour_of_day(domain.clock.hour(pairs.step)),
    }
    values = {name: accuracies(_translate(saved, domain, pairs), pairs) for name, saved in models.items()}
    return MetricSums.of(_people(pairs), dimensions, values)
