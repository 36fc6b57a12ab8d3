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
)
from mobility_core.report.chapters.misses import misses_cards
from mobility_core.report.chapters.next_place import next_place_card
from mobility_core.report.formats import decimal, points
from mobility_core.report.inputs import ReportInputs, TaskResults
from mobility_core.report.parts import Card, Chapter

_ALL_STEPS_COLUMNS = [
    MetricColumn("accuracy_all_steps", "Accuracy"),
    MetricColumn("accuracy_all_steps_top3", "In top 3"),
    MetricColumn("gain_all_steps", "Gain", write=points),
    MetricColumn("stated_probability_all_steps", "Stated probability", has_best=False),
    MetricColumn("calibration_error", "Calibration error", lower_is_better=True),
    MetricColumn("accuracy", "The papers' accuracy"),
]
_WHOLE_WINDOW_COLUMNS = [
    MetricColumn("accuracy", "Accuracy"),
    MetricColumn("accuracy_top3", "In top 3"),
    MetricColumn("accuracy_moves", "On moves"),
    MetricColumn("gain", "Gain", write=points),
    MetricColumn("mrr", "Reciprocal rank", write="{:.3f}".format),
    MetricColumn("error_km", "Error, km", write=decimal, lower_is_better=True),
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
    note="The steps in which the visitor had been seen.",
    table="history",
)
_ACCURACY_LABEL = "First answers that were right"


def next_location_chapters(inputs: ReportInputs) -> list[Chapter]:
    return [_all_steps_chapter(inputs), _whole_windows_chapter(inputs)]


def headline_card(task: TaskResults) -> Card:
    """The ranking on the first screen."""
    note = "On all next steps."
    if task.networks:
        note += f" Neural networks: {', '.join(task.networks)}. The others are baselines."
    card = ranking_card(task, "accuracy_all_steps", title="The models compared", x_label=_ACCURACY_LABEL, note=note)
    return replace(card, sample=task.sample_of_all_steps)


def _all_steps_chapter(inputs: ReportInputs) -> Chapter:
    task = inputs.next_location
    tested_on = "later times" if inputs.dataset.settings.split.by == "time" else "other visitors"
    introduction = (
        f"Every model ranks all the locations for the same test steps, which are of {tested_on} than it was trained "
        "on. Accuracy is how often its first answer is right. Every next step counts, however little is known of the "
        "visitor, as when the model is in use. The best figure in a column is bold."
    )
    note = (
        "The stated probability is the mean that a model gives to its first answer, and should be near its accuracy. "
        "The papers' accuracy counts only the steps after a whole window."
    )
    cards = [
        replace(overall_card(task, _ALL_STEPS_COLUMNS, note), title="All next steps", sample=task.sample_of_all_steps),
        _history_card(task),
        next_place_card(task),
        _calibration_card(task, inputs.min_count),
        *learning_cards(task),
    ]
    return Chapter(name=task.slug, title=task.title, paragraphs=[introduction], cards=cards)


def _whole_windows_chapter(inputs: ReportInputs) -> Chapter:
    task = inputs.next_location
    settings = inputs.dataset.settings
    step_minutes = settings.discretize.step_minutes
    introduction = (
        f"The papers ask only about visitors who were seen in each of the last {settings.window} steps. These steps "
        "after a whole window are the examples. Their figures are the ones to compare with published results."
    )
    name = f"{task.slug}-whole-windows"
    overall_note = "“On moves” counts only the examples in which the visitor changes location."
    hour_label = "Hour of the answer, local time"

    cards = [
        replace(overall_card(task, _WHOLE_WINDOW_COLUMNS, overall_note), name=name),
        ranking_card(task, "accuracy", title="The papers' accuracy", x_label=_ACCURACY_LABEL),
        _moves_card(task),
    ]
    for metric, label in _BY_HOUR.items():
        cards.append(by_hour_card(task, metric, x_label=hour_label, y_label=label, step_minutes=step_minutes))
    for breakdown in _BREAKDOWNS:
        cards.append(breakdown_card(task, breakdown, below=["accuracy_top3"], legend="Top 3 in brackets."))
    cards[-1] = replace(cards[-1], wide=True)  # so that each network's two cards of misses share a row
    cards += misses_cards(task)
    return Chapter(name=name, title="After a whole window", paragraphs=[introduction], cards=cards)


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
    return replace(card, sample=task.sample_of_all_steps, wide=True)


def _calibration_card(task: TaskResults, min_count: int) -> Card:
    data = task.tables["calibration"]
    return Card(
        name=f"{task.slug}-calibration",
        title="Calibration",
        note="On the dotted line, a probability means what it says. Below it a model is too sure of itself. "
        f"A point stands for {min_count} visitors or more.",
        sample=task.sample_of_all_steps,
        data=data,
        figure=charts.calibration(data, task.styles) if data["accuracy"].notna().any() else None,
    )
