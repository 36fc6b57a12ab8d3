"""What a report is made from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from mobility_core.evaluation.selection import best_baseline, best_of
from mobility_core.evaluation.strata import OVERALL, Stratum
from mobility_core.models.catalog import Entry
from mobility_core.privacy import suppress
from mobility_core.report.palette import ModelStyle, model_styles
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.settings import Pair

_SIMULATED_FILE = re.compile(r"simulated-\d+\.parquet$")  # the simulator's files keep their names in any snapshot


@dataclass(frozen=True, kw_only=True)
class TaskResults:
    """The results of one task: next location, or translation for one pair of groups."""

    slug: str  # begins the names of its files
    title: str
    pair: Pair | None
    entries: Mapping[str, Entry]  # of the models of all the tasks, so that each has one style throughout
    summary: Mapping[str, Mapping[str, Any]]  # model -> metric -> value, as in `Evaluation`
    tables: Mapping[str, pd.DataFrame]  # as in `Evaluation`
    histories: Mapping[str, Sequence[Mapping[str, float]]]  # model -> a row for each round of training
    registry: Mapping[str, Any]  # the task's entry in `reports/registry.json`

    @property
    def summary_table(self) -> pd.DataFrame:
        """The summary, with a row for each `model`."""
        return pd.DataFrame([{"model": name, **figures} for name, figures in self.summary.items()])

    @property
    def networks(self) -> list[str]:
        return [name for name in self.summary if self.entries[name].network]

    @cached_property
    def styles(self) -> dict[str, ModelStyle]:
        return model_styles(self.entries)

    @property
    def validation_accuracy(self) -> dict[str, float]:
        """By model, and zero if there was no validation example."""
        return {name: figures["accuracy_validation"] or 0 for name, figures in self.summary.items()}

    @property
    def baseline(self) -> str | None:
        """The baseline that gains were measured against, or None if none were measured."""
        has_gains = any("gain" in figures for figures in self.summary.values())
        return best_baseline(self.validation_accuracy, self.entries) if has_gains else None

    @property
    def champion_is_of_this_run(self) -> bool:
        """If so, the figures of this run are the champion's own."""
        champion = self.registry["champion"]
        return bool(champion and self.registry["versions"].get(champion["model"]) == champion["version"])

    @property
    def featured(self) -> str:
        """The champion, or if that is of another run, this run's best model that can serve."""
        if self.champion_is_of_this_run:
            return str(self.registry["champion"]["model"])
        return str(self.registry["challenger"] or best_of(self.summary, self.validation_accuracy))

    @cached_property
    def sample(self) -> str:
        """The size of the test set in words, such as `13,067 test examples of 1,416 visitors`."""
        any_model = next(iter(self.summary))
        examples = self.summary[any_model]["examples"]
        noun = f"test pairs{self.groups_in_brackets}" if self.pair else "test examples"
        users = self.size_of(OVERALL, "users")
        if users is None:
            return f"{examples:,} {noun}"
        return f"{examples:,} {noun} of {users:,} visitors"

    @property
    def groups_in_brackets(self) -> str:
        """Such as ` (NL to DE)`, to follow a noun. For next location it is empty."""
        if not self.pair:
            return ""
        source, target = self.pair
        return f" ({source} to {target})"

    def size_of(self, stratum: Stratum, column: str) -> int | None:
        """The `examples` or the `users` of a stratum, or None if it is withheld."""
        strata = self.tables["strata"]
        is_of_stratum = (strata["dimension"] == stratum.dimension) & (strata["stratum"] == stratum.label)
        size = strata.loc[is_of_stratum, column].max()  # the same in the row of each model and metric
        return None if pd.isna(size) else int(size)


@dataclass(frozen=True, kw_only=True)
class ReportInputs:
    dataset: Dataset
    validation: Mapping[str, Any]  # the account of the rows read, as `Validation.to_json` gives it
    next_location: TaskResults
    translations: Sequence[TaskResults]
    studies: Mapping[str, Mapping[str, Any]]  # by name, those that were run
    horizon: int  # of translation, in steps
    min_count: int  # of the visitors behind any figure that is shown

    @property
    def tasks(self) -> list[TaskResults]:
        return [self.next_location, *self.translations]

    @cached_property
    def funnel(self) -> pd.DataFrame:
        """The `users` and `events` left, by rule."""
        table = self.dataset.funnel.set_index("rule").astype("Int64")
        return suppress(table, "users", self.min_count, also=["events"])

    @cached_property
    def group_sizes(self) -> "pd.Series[int]":
        """The visitors of each group, the largest first. A small one is left out, as a rare label may name a person."""
        table = pd.DataFrame({"visitors": pd.Series(self.dataset.summary["groups"], dtype=int)})
        sizes = suppress(table, "visitors", self.min_count)["visitors"].dropna().astype(int)
        sizes = sizes.sort_values(ascending=False, kind="stable").rename_axis("group")
        if self.group_sizes_are_rounded:
            return sizes - sizes % self.min_count
        return sizes

    @property
    def group_sizes_are_rounded(self) -> bool:
        """They are rounded down to a multiple of `min_count` if subtraction would tell how few were left out."""
        sizes: Mapping[str, int] = self.dataset.summary["groups"]
        left_out = sum(size for size in sizes.values() if size < self.min_count)
        return 0 < left_out < self.min_count

    @cached_property
    def simulation_label(self) -> str:
        """Empty for real data."""
        is_simulated = [bool(_SIMULATED_FILE.search(file["name"])) for file in self.validation["files"]]
        if all(is_simulated):
            return "Simulated data"
        if any(is_simulated):
            return "Partly simulated data"
        return ""

    def footer(self, text: str) -> str:
        """The line below a table or a figure. It first says so if the data is simulated."""
        return f"{self.simulation_label}. {text}" if self.simulation_label else text
