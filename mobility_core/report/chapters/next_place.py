"""The card on the next place: the next location that differs from the present one, whenever it comes."""

import pandas as pd

from mobility_core.evaluation.next_place import MOVE_COUNTS, POPULAR_UNVISITED
from mobility_core.report.chapters.comparison import MetricColumn, models_table, sample_of
from mobility_core.report.inputs import TaskResults
from mobility_core.report.parts import Card

_COLUMNS = [MetricColumn("accuracy", "Accuracy"), MetricColumn("accuracy_top3", "In top 3")]
_BASELINES = {MOVE_COUNTS: "the crowd's commonest move", POPULAR_UNVISITED: "the most popular place not yet visited"}


def next_place_card(task: TaskResults) -> Card:
    """The card is empty if too few visitors go on to another place."""
    figures = task.tables["next_place"]
    data = _by_model(figures)
    has_values = data["accuracy"].notna().all()
    return Card(
        name=f"{task.slug}-next-place",
        title="The next place",
        note="Where a visitor goes on leaving their present place, however long they stay. "
        "The first two rows are counting baselines for this question. Small figures are 95% intervals.",
        sample=sample_of(figures, "test steps"),
        data=data,
        table=models_table(task, data, _COLUMNS, other_descriptions=_BASELINES) if has_values else None,
    )


def _by_model(figures: pd.DataFrame) -> pd.DataFrame:
    """A row for each `model`, with each metric and the ends of its interval."""
    data = figures[["model"]].drop_duplicates()
    for column in _COLUMNS:
        names = {"value": column.metric, "low": f"{column.metric}_low", "high": f"{column.metric}_high"}
        of_metric = figures.loc[figures["metric"] == column.metric, ["model", *names]]
        data = data.merge(of_metric.rename(columns=names), on="model")
    return data
