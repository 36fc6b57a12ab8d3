"""The chapter on predicting the next location."""

from dataclasses import replace

from mobility_core.evaluation import history_length
from mobility_core.evaluation.strata import MOVES
from mobility_core.report import charts
from mobility_core.report.chapters.comparison import (
    Breakdown,
    MetricColumn,
    breakdown_card,
    by_hour_card,
    learning_cards,
    overall_card,
    ranking_card,
    sample_of,
)
from mobility_core.report.chapters.misses import misses_cards
from mobility_core.report.chapters.next_place import next_place_card
from mobility_core.report.formats import decimal, points
from mobility_core.report.inputs import ReportInputs, TaskResults
from mobility_core.report.parts import Card, Chapter

_COLUMNS = [
    MetricColumn("accuracy", "Accuracy"),
    MetricColumn("accuracy_top3", "In top 3"),
    MetricColumn("accuracy_moves", "On moves"),
    MetricColumn("gain", "Gain", write=points),
    MetricColumn("mrr", "Reciprocal rank", write="{:.3f}".format),
    MetricColumn("error_km", "Error, km", write=decimal, lower_is_better=True),
    MetricColumn("calibration_error", "Calibration error", lower_is_better=True),
]
_BY_HOUR = {"accuracy": "Accuracy", "accuracy_top3": "Accuracy in top 3"}  # metric -> its label
_BREAKDOWNS = [
    Breakdown(
        dimension="travelled_distance",
        title="By distance travelled",
        note="How far the visitor went in the steps before the answer.",
    ),
    Breakdown(
        dimension="radius_of_gyration",
        title="By radius of gyration",
        note="How widely those steps are spread around their centre.",
    ),
    Breakdown(
        dimension="location_frequency",
        title="By popularity of the answer",
        note="The true location's share of all events.",
    ),
    Breakdown(
        dimension="movement",
        title="Stays and moves",
        note="A stay is easy to guess. On moves a model shows what it has learned.",
    ),
    Breakdown(
        dimension="window",
        title="Familiar and new windows",
        note="Whether the same run of locations occurs in the training examples.",
    ),
]
_BY_HISTORY = Breakdown(
    dimension=history_length.DIMENSION,
    title="By length of history",
    note="The steps in which the visitor had been seen. Any next step counts here, with or without a whole window.",
    table="history",
)
_ACCURACY_LABEL = "First answers that were right"


def next_location_chapter(inputs: ReportInputs) -> Chapter:
    task = inputs.next_location
    step_minutes = inputs.dataset.domain.clock.step_minutes
    tested_on = "later times" if inputs.dataset.settings.split.by == "time" else "other visitors"
    introduction = (
        f"Every model ranks all the locations for the same test examples, which are of {tested_on} than it was "
        "trained on. Accuracy is how often its first answer is right. The best figure in a column is bold."
    )
    overall_note = "“On moves” counts only the examples in which the visitor changes location."
    hour_label = "Hour of the answer, local time"

    cards = [overall_card(task, _COLUMNS, overall_note)]
    for metric, label in _BY_HOUR.items():
        cards.append(by_hour_card(task, metric, x_label=hour_label, y_label=label, step_minutes=step_minutes))
    for breakdown in _BREAKDOWNS:
        cards.append(breakdown_card(task, breakdown, below=["accuracy_top3"], legend="Top 3 in brackets."))
    cards.append(_moves_card(task))
    cards.append(_history_card(task))
    cards.append(next_place_card(task))
    cards.append(_calibration_card(task, inputs.min_count))
    cards += misses_cards(task)
    cards += learning_cards(task)
    return Chapter(name=task.slug, title=task.title, paragraphs=[introduction], cards=cards)


def headline_card(task: TaskResults) -> Card:
    """The ranking on the first screen."""
    if task.networks:
        note = f"Neural networks: {', '.join(task.networks)}. The others are baselines."
    else:
        note = "All are baselines: no neural network was trained."
    return ranking_card(task, "accuracy", title="The models compared", x_label=_ACCURACY_LABEL, note=note)


def _moves_card(task: TaskResults) -> Card:
    """The card is empty if the stratum of moves is withheld."""
    note = "Only the examples in which the visitor changes location."
    card = ranking_card(task, "accuracy_moves", title="Accuracy on moves", x_label=_ACCURACY_LABEL, note=note)
    moves = task.size_of(MOVES, "examples")
    if moves is None:
        return replace(card, data=card.data[["model"]], figure=None)
    return replace(card, sample=f"{moves:,} moves among {task.sample}")


def _history_card(task: TaskResults) -> Card:
    card = breakdown_card(task, _BY_HISTORY, below=["accuracy_top3"], legend="Top 3 in brackets.")
    return replace(card, sample=sample_of(task.tables[_BY_HISTORY.table], "test steps"), wide=True)


def _calibration_card(task: TaskResults, min_count: int) -> Card:
    data = task.tables["calibration"]
    return Card(
        name=f"{task.slug}-calibration",
        title="Calibration",
        note="On the dotted line, a probability means what it says. Below it a model is too sure of itself. "
        f"A point stands for {min_count} visitors or more.",
        sample=sample_of(task.tables["history"], "test steps"),
        data=data,
        figure=charts.calibration(data, task.styles) if data["accuracy"].notna().any() else None,
    )
