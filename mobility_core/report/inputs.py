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
from mobility_core.privacy import publish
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
    def main_accuracy(self) -> str:
        """The metric that the report leads with."""
        return "accuracy" if self.pair else "accuracy_all_steps"

    @property
    def main_gain(self) -> str:
        return "gain" if self.pair else "gain_all_steps"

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
        has_gains = any(self.main_gain in figures for figures in self.summary.values())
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
        """The size of the test set in words, such as `13,067 test examples of 1,415 visitors`."""
        noun = f"test pairs{self.groups_in_brackets}" if self.pair else "test examples"
        return self._sample("examples", noun, table="strata")

    @cached_property
    def sample_of_all_steps(self) -> str:
        """Likewise for all next steps, with or without a whole window."""
        return self._sample("examples_all_steps", "test steps", table="history")

    @property
    def groups_in_brackets(self) -> str:
        """Such as ` (NL to DE)`, to follow a noun. For next location it is empty."""
        if not self.pair:
            return ""
        source, target = self.pair
        return f" ({source} to {target})"

    def size_of(self, stratum: Stratum, column: str, table: str = "strata") -> int | None:
        """The `examples` or the `users` of a stratum, or None if it is withheld."""
        strata = self.tables[table]
        is_of_stratum = (strata["dimension"] == stratum.dimension) & (strata["stratum"] == stratum.label)
        size = strata.loc[is_of_stratum, column].max()  # the same in the row of each model and metric
        return None if pd.isna(size) else int(size)

    def _sample(self, metric: str, noun: str, table: str) -> str:
        any_model = next(iter(self.summary))
        examples = f"{self.summary[any_model][metric]:,} {noun}"
        users = self.size_of(OVERALL, "users", table)
        return examples if users is None else f"{examples} of {users:,} visitors"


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
        """The published `users` and the `events` left, by rule."""
        return publish(self.dataset.funnel.set_index("rule"), self.min_count)

    @property
    def modelled_visitors(self) -> Any:
        """Those who are left for the models, or NA if they are too few."""
        return self.funnel.loc["visitors.drop_stationary", "users"]

    @cached_property
    def group_sizes(self) -> "pd.Series[int]":
        """The published visitors of each group, the largest first. A small one is left out, with its label."""
        table = pd.DataFrame({"visitors": pd.Series(self.dataset.summary["groups"], dtype=int)})
        sizes = publish(table, self.min_count, people=["visitors"])["visitors"].dropna().astype(int)
        return sizes.sort_values(ascending=False, kind="stable").rename_axis("group")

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
