"""What a report is made from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mobility_core.models.catalog import CATALOG
from mobility_core.privacy import suppress
from mobility_core.traces.dataset import Dataset


@dataclass(frozen=True)
class Results:
    """Of one task: next location, or one pair of groups."""

    slug: str
    title: str
    pair: tuple[str, str] | None
    summary: Mapping[str, Mapping[str, Any]]  # model -> metric -> value
    details: Path  # the folder of the evaluation's tables
    histories: Mapping[str, Sequence[Mapping[str, float]]]  # model -> a row for each round of training
    registry: Mapping[str, Any]  # `champion`, `pinned`, and the `versions` and `decisions` of this run

    @cached_property
    def strata(self) -> pd.DataFrame:
        types = {"stratum": "str", "examples": "Int64", "users": "Int64"}
        return pd.read_csv(self.details / "strata.csv", dtype=types)

    @property
    def table(self) -> pd.DataFrame:
        """The summary, with a row for each `model`."""
        return pd.DataFrame([{"model": name, **figures} for name, figures in self.summary.items()])

    @property
    def sample(self) -> str:
        examples, users = next(iter(self.summary.values()))["examples"], self.strata["users"].iloc[0]
        what = f"test pairs ({self.pair[0]} to {self.pair[1]})" if self.pair else "test examples"
        return f"{examples:,} {what}" + ("" if pd.isna(users) else f" of {users:,} visitors")

    @property
    def rival(self) -> str | None:
        """The baseline that gains are measured against."""
        return self.best([name for name in self.summary if not CATALOG[name].network and "gain" in self.summary[name]])

    @property
    def champion_is_fresh(self) -> bool:
        """Whether the champion is a model of this run, so that this run's figures are its own."""
        champion = self.registry["champion"]
        return bool(self.registry["versions"].get(champion["model"]) == champion["version"])

    @property
    def featured(self) -> str:
        """The champion, or if that is of another run, this run's best model that can serve."""
        fresh = self.champion_is_fresh
        return str(self.registry["champion"]["model"] if fresh else self.best(list(self.registry["versions"])))

    def best(self, names: Sequence[str]) -> str | None:
        """On the validation examples."""
        return max(names, key=lambda name: self.summary[name]["accuracy_validation"] or 0, default=None)


@dataclass(frozen=True)
class Findings:
    dataset: Dataset
    validation: Mapping[str, Any]  # as `Validation.to_json` gives it
    tasks: Sequence[Results]  # next location first
    studies: Mapping[str, Mapping[str, Any]]  # by name, those that were run
    horizon: int  # of translation
    min_count: int

    @cached_property
    def funnel(self) -> pd.DataFrame:
        """The `users` and `events` left, by rule."""
        table = self.dataset.funnel.set_index("rule").astype("Int64")
        return suppress(table, "users", self.min_count, also=["events"])

    @cached_property
    def groups(self) -> "pd.Series[int]":
        """The visitors of each group, the largest first. A small one is left out, as a rare label may name a person."""
        users = pd.DataFrame({"visitors": pd.Series(self.dataset.summary["groups"], dtype=int)})
        shown = suppress(users, "visitors", self.min_count)["visitors"].dropna().astype(int)
        shown = shown.sort_values(ascending=False, kind="stable").rename_axis("group")
        return shown - shown % self.min_count if self.groups_are_rounded else shown

    @property
    def groups_are_rounded(self) -> bool:
        """Down to a multiple of `min_count`, where subtraction would otherwise tell how few were left out."""
        return bool(
            0 < sum(size for size in self.dataset.summary["groups"].values() if size < self.min_count) < self.min_count
        )

    @property
    def simulated(self) -> str:
        """A label, or nothing for real data. The simulator's files keep their names in any snapshot."""
        made = [bool(re.search(r"simulated-\d+\.parquet$", file["name"])) for file in self.validation["files"]]
        return "Simulated data" if all(made) else "Partly simulated data" if any(made) else ""
