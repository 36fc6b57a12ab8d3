"""Means by stratum, with 95% intervals from a bootstrap that resamples parties and not single examples."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.evaluation.strata import OVERALL, Strata, Stratum, from_codes
from mobility_core.privacy import publish
from mobility_core.traces.traces import Traces

BLOCKS = 2048  # parties are resampled in this many hashed blocks, so the sums have one size however many there are
RESAMPLES = 1000
DECIMALS = 6  # of every figure of an evaluation

_INTERVAL_PERCENTILES = (2.5, 97.5)

MetricValues = Mapping[str, Mapping[str, Array]]  # model -> metric -> (examples,) values


class People(NamedTuple):
    """Who stands behind each example."""

    user: Ints
    party: Ints  # companions' examples are alike, so they are drawn together
    partner: Ints | None = None  # for a translation, who travelled the target

    @classmethod
    def at(cls, traces: Traces, rows: Ints) -> Self:
        trip = traces.trip(rows)
        return cls(user=traces.user[trip], party=traces.party[trip])


class ModelMetric(NamedTuple):
    model: str
    metric: str


class Estimate(NamedTuple):
    """A mean and the ends of its 95% interval. All three are None where there is no example."""

    value: float | None
    low: float | None
    high: float | None

    def named(self, metric: str) -> dict[str, float | None]:
        """The three figures under the keys that a summary uses."""
        return {metric: self.value, f"{metric}_low": self.low, f"{metric}_high": self.high}


class _Means(NamedTuple):
    observed: Floats  # (strata, metrics) of the data as it is
    resampled: Floats  # (RESAMPLES, strata, metrics)


@dataclass(frozen=True)
class MetricSums:
    """Each model's metrics, summed by stratum and block of parties. Those of the shards add up to the whole's."""

    strata: list[Stratum]
    metrics: list[ModelMetric]
    examples: Ints  # (strata, BLOCKS)
    totals: Floats  # (strata, BLOCKS, metrics)
    users: Ints  # (strata,)
    partners: list[Ints] | None  # the distinct ones of each stratum, since one may be met in several shards

    @classmethod
    def of(cls, people: People, dimensions: Mapping[str, Strata], values: MetricValues) -> Self:
        """From each example's people, its stratum in each dimension, and its value of each model's metrics."""
        metrics = [ModelMetric(model, metric) for model in values for metric in values[model]]
        matrix = np.stack([values[model][metric] for model, metric in metrics], axis=1, dtype=np.float64)
        block = people.party % BLOCKS
        undivided = from_codes(np.zeros(len(block), int), [OVERALL.label])

        strata, examples, totals, users, partners = [], [], [], [], []
        for dimension, stratified in {OVERALL.dimension: undivided, **dimensions}.items():
            size = len(stratified.categories)
            stratum = stratified.codes.astype(np.int64)
            cell = stratum * BLOCKS + block
            strata += [Stratum(dimension, str(label)) for label in stratified.categories]
            examples.append(np.bincount(cell, minlength=size * BLOCKS).reshape(size, BLOCKS))
            totals.append(_sum_rows(matrix, cell, size * BLOCKS).reshape(size, BLOCKS, len(metrics)))
            users.append(count_users(people.user, stratum, size))
            if people.partner is not None:
                partners += [np.unique(people.partner[stratum == code]) for code in range(size)]
        return cls(
            strata=strata,
            metrics=metrics,
            examples=np.concatenate(examples),
            totals=np.concatenate(totals),
            users=np.concatenate(users),
            partners=partners or None,
        )

    def __add__(self, other: "MetricSums") -> "MetricSums":
        partners = None
        if self.partners and other.partners:
            partners = [np.union1d(own, theirs) for own, theirs in zip(self.partners, other.partners, strict=True)]
        return MetricSums(
            strata=self.strata,
            metrics=self.metrics,
            examples=self.examples + other.examples,
            totals=self.totals + other.totals,
            users=self.users + other.users,
            partners=partners,
        )

    def count_examples(self, stratum: Stratum = OVERALL) -> int:
        return int(self.examples[self.strata.index(stratum)].sum())

    def count_parties(self) -> int:
        """As the bootstrap sees them: parties in the same block count as one."""
        return int(np.count_nonzero(self.examples[self.strata.index(OVERALL)]))

    def mean(self, model: str, metric: str, stratum: Stratum = OVERALL) -> Estimate:
        return _estimate(*self._means_of(model, metric, stratum))

    def gain(self, model: str, baseline: str, metric: str) -> Estimate:
        """The model's mean less the baseline's. The interval is paired: both are taken on the same resamples."""
        own_mean, own_resampled = self._means_of(model, metric, OVERALL)
        baseline_mean, baseline_resampled = self._means_of(baseline, metric, OVERALL)
        return _estimate(own_mean - baseline_mean, own_resampled - baseline_resampled)

    def summary(self, model: str) -> dict[str, Any]:
        """A model's overall metrics, each with `_low` and `_high`, and the number of `examples`."""
        figures: dict[str, Any] = {}
        for column in self.metrics:
            if column.model == model:
                figures |= self.mean(model, column.metric).named(column.metric)
        figures["examples"] = self.count_examples()
        return figures

    def table(self, min_count: int, without: Collection[str] = ()) -> pd.DataFrame:
        """A row for each stratum, model and metric, as it may be published. `without` names models to leave out."""
        columns = [column for column in self.metrics if column.model not in without]
        rows = []
        for number, stratum in enumerate(self.strata):
            sizes = {"examples": self.count_examples(stratum), "users": self.users[number]}
            if self.partners:
                sizes["partners"] = len(self.partners[number])
            for model, metric in columns:
                key = {"dimension": stratum.dimension, "stratum": stratum.label, "model": model, "metric": metric}
                rows.append(key | self.mean(model, metric, stratum)._asdict() | sizes)
        table = pd.DataFrame(rows).astype(dict.fromkeys(Estimate._fields, float))
        people = ["users", "partners"] if self.partners else ["users"]
        return publish(table, min_count, people, counts=["examples"], figures=Estimate._fields)

    def _means_of(self, model: str, metric: str, stratum: Stratum) -> tuple[float, Floats]:
        """The observed mean, and the (RESAMPLES,) means of the resamples."""
        row = self.strata.index(stratum)
        column = self.metrics.index(ModelMetric(model, metric))
        return self._means.observed[row, column], self._means.resampled[:, row, column]

    @cached_property
    def _means(self) -> _Means:
        """A mean is NaN where the stratum has no example."""
        has_examples = self.examples[self.strata.index(OVERALL)] > 0
        examples = self.examples[:, has_examples]
        totals = self.totals[:, has_examples]
        times_drawn = _draw_blocks(int(has_examples.sum()))
        resampled_examples = times_drawn @ examples.T
        resampled_totals = np.tensordot(times_drawn, totals, axes=(1, 1))
        with np.errstate(invalid="ignore"):
            return _Means(
                observed=totals.sum(axis=1) / examples.sum(axis=1, keepdims=True),
                resampled=resampled_totals / resampled_examples[..., None],
            )


def published(table: pd.DataFrame, model: str, metric: str, stratum: Stratum = OVERALL) -> Estimate:
    """An estimate as a `MetricSums.table` has it, so with None in place of what is withheld."""
    key = {"dimension": stratum.dimension, "stratum": stratum.label, "model": model, "metric": metric}
    is_wanted = (table[list(key)] == pd.Series(key)).all(axis=1)
    [figures] = table.loc[is_wanted, list(Estimate._fields)].to_numpy()
    return Estimate._make(None if np.isnan(figure) else float(figure) for figure in figures)


def _sum_rows(matrix: Floats, cell: Ints, cells: int) -> Floats:
    """(cells, columns) the sum of the matrix's rows in each cell. A sparse product adds all the columns in one pass."""
    rows = np.arange(len(cell))
    membership = sparse.coo_array((np.ones(len(cell)), (cell, rows)), shape=(cells, len(cell))).tocsr()
    sums: Floats = membership @ matrix
    return sums


def count_users(user: Ints, stratum: Ints, strata: int) -> Ints:
    """(strata,) the distinct users among each stratum's examples."""
    user_number, _ = pd.factorize(user)
    distinct_pairs = pd.unique(user_number * strata + stratum)
    return np.bincount(distinct_pairs % strata, minlength=strata)


def _draw_blocks(blocks: int) -> Floats:
    """(RESAMPLES, blocks) how often each resample draws each block. The seed is fixed, so intervals repeat."""
    if not blocks:
        return np.zeros((RESAMPLES, 0))
    equal_chances = np.full(blocks, 1 / blocks)
    return np.random.default_rng(0).multinomial(blocks, equal_chances, RESAMPLES).astype(np.float64)


def _estimate(observed: float, resampled: Floats) -> Estimate:
    if np.isnan(observed):
        return Estimate(value=None, low=None, high=None)
    low, high = np.nanpercentile(resampled, _INTERVAL_PERCENTILES)
    return Estimate(value=rounded(observed), low=rounded(low), high=rounded(high))


def rounded(figure: float) -> float:
    """A figure as an evaluation publishes it."""
    return round(float(figure), DECIMALS)
