"""Means by stratum, with 95% intervals from resampling users. Tallies of shards add up to the tally of the whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mobility_core.arrays import Array, Floats, Ints
from mobility_core.evaluation.strata import Strata
from mobility_core.privacy import suppress

BLOCKS = 2048  # users are resampled in this many hashed blocks, so a tally has one size however many there are
RESAMPLES = 1000
OVERALL = ("all", "all")

Stratum = tuple[str, str]  # dimension, label
Measure = tuple[str, str]  # model, metric


@dataclass(frozen=True)
class Tally:
    strata: list[Stratum]
    measures: list[Measure]
    sums: Floats  # (strata, BLOCKS, 1 + measures): the examples, then the sum of each measure
    users: Ints  # (strata,)

    @classmethod
    def of(cls, user: Ints, dimensions: Mapping[str, Strata], values: Mapping[Measure, Array]) -> "Tally":
        """From each example's user, its stratum in each dimension, and its value of each measure."""
        everything: Strata = pd.Categorical.from_codes(np.zeros(len(user), int), pd.Index(["all"]))
        person = pd.factorize(user)[0]
        matrix = np.column_stack([np.ones(len(user)), *values.values()])
        strata, sums, users = [], [], []
        for dimension, labels in {"all": everything, **dimensions}.items():
            count, codes = len(labels.categories), labels.codes.astype(np.int64)
            strata += [(dimension, str(label)) for label in labels.categories]
            cell = (codes * BLOCKS + user % BLOCKS, np.arange(len(user)))
            member = sparse.coo_array((np.ones(len(user)), cell), shape=(count * BLOCKS, len(user))).tocsr()
            sums.append((member @ matrix).reshape(count, BLOCKS, -1))
            users.append(np.bincount(pd.unique(person * count + codes) % count, minlength=count))
        return cls(strata, list(values), np.concatenate(sums), np.concatenate(users))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.strata, self.measures, self.sums + other.sums, self.users + other.users)

    def size(self, stratum: Stratum = OVERALL) -> int:
        """The number of examples."""
        return int(self.sums[self.strata.index(stratum), :, 0].sum())

    def mean(self, measure: Measure, stratum: Stratum = OVERALL, minus: Measure | None = None) -> list[float | None]:
        """The mean and the ends of its interval, or None where there is no example.

        With `minus`, the difference from that measure on the same examples.
        """
        means = self._means[:, self.strata.index(stratum)]
        values = means[:, self.measures.index(measure)] - (means[:, self.measures.index(minus)] if minus else 0)
        if np.isnan(values[0]):
            return [None] * 3
        return [round(float(value), 6) for value in (values[0], *np.nanpercentile(values[1:], [2.5, 97.5]))]

    def summary(self, model: str) -> dict[str, Any]:
        """A model's overall metrics, each with `_low` and `_high`."""
        figures: dict[str, Any] = {}
        for measure in self.measures:
            if measure[0] == model:
                figures |= with_interval(measure[1], self.mean(measure))
        return figures | {"examples": self.size()}

    def table(self, min_count: int) -> pd.DataFrame:
        """A row for each stratum, model and metric. Strata of fewer than `min_count` users are withheld."""
        rows = [
            (*stratum, *measure, *self.mean(measure, stratum), self.size(stratum), users)
            for stratum, users in zip(self.strata, self.users, strict=True)
            for measure in self.measures
        ]
        figures = ["value", "low", "high", "examples"]
        table = pd.DataFrame(rows, columns=["dimension", "stratum", "model", "metric", *figures, "users"])
        return suppress(table, "users", min_count, also=figures).astype({"examples": "Int64", "users": "Int64"})

    @cached_property
    def _means(self) -> Floats:
        """(1 + RESAMPLES, strata, measures): of the data as it is, and of each resample."""
        sums = self.sums[:, self.sums[0, :, 0] > 0]
        blocks = sums.shape[1]
        weights = np.ones((1 + RESAMPLES, blocks))
        if blocks:
            weights[1:] = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
        totals = np.tensordot(weights, sums, axes=(1, 1))
        with np.errstate(invalid="ignore"):
            return totals[..., 1:] / totals[..., :1]


def with_interval(metric: str, figures: Sequence[float | None]) -> dict[str, float | None]:
    return dict(zip((metric, f"{metric}_low", f"{metric}_high"), figures, strict=True))
