"""The chapter on translating between one pair of groups."""

from mobility_core.report.chapters.comparison import (
    Breakdown,
    MetricColumn,
    breakdown_card,
    by_hour_card,
    learning_cards,
    overall_card,
    ranking_card,
)
from mobility_core.report.chapters.studies import audit_card, withheld_starts_card
from mobility_core.report.formats import duration, points
from mobility_core.report.inputs import ReportInputs, TaskResults
from mobility_core.report.maps.counts import VisitorCounts
from mobility_core.report.maps.onward import onward_card
from mobility_core.report.maps.places import MappedPlaces
from mobility_core.report.overview import explain_choice
from mobility_core.report.parts import Card, Chapter

_ACCURACIES = [
    MetricColumn("accuracy", "Accuracy"),
    MetricColumn("accuracy_1h", "Within a step"),
    MetricColumn("accuracy_any_time", "At any time"),
    MetricColumn("accuracy_random_partner", "Random partner"),
]
_GAINS = [
    MetricColumn("gain", "Gain", write=points),
    MetricColumn("gain_random_partner", "Gain, random partner", write=points),
]
_BREAKDOWNS = [
    Breakdown(
        dimension="location_changes",
        title="By changes of location",
        note="How often the visitor to be matched moved.",
    ),
    Breakdown(
        dimension="radius_of_gyration",
        title="By radius of gyration",
        note="How widely that visitor's steps are spread.",
    ),
]
_OVERALL_NOTE = (
    "Visitors are paired by how widely they travel, which flatters a model that reads the first one's path. "
    "“Random partner” scores it against anyone of the second group who started there and then."
)


def translation_chapter(
    inputs: ReportInputs, task: TaskResults, places: MappedPlaces, counts: VisitorCounts
) -> Chapter:
    if task.pair is None:
        raise ValueError(f"The task {task.slug} is among the translations, but has no pair of groups.")
    source, target = task.pair
    step_minutes = inputs.dataset.domain.clock.step_minutes
    introduction = (
        f"Two visitors, of {source} and of {target}, are at the same place at the same time. Given where the first "
        f"goes in the next {duration(inputs.horizon * step_minutes)}, where does the second go? "
        "Accuracy is the share of the steps that a model gets right."
    )
    hour_label = "Hour of the start, local time"
    legend = "Below the accuracy: (within a step) and [at any time]."

    cards = [
        overall_card(task, _ACCURACIES + _GAINS, _OVERALL_NOTE),
        onward_card(inputs, task.slug, task.pair, places, counts),
        ranking_card(task, "accuracy", title="The models compared", x_label="Steps that were right"),
        by_hour_card(task, "accuracy", x_label=hour_label, y_label="Accuracy", step_minutes=step_minutes),
    ]
    for breakdown in _BREAKDOWNS:
        cards.append(breakdown_card(task, breakdown, below=["accuracy_1h", "accuracy_any_time"], legend=legend))
    cards += learning_cards(task)
    cards += _study_cards(inputs, task, key=f"{source}-{target}")
    return Chapter(name=task.slug, title=task.title, paragraphs=[introduction, explain_choice(task)], cards=cards)


def _study_cards(inputs: ReportInputs, task: TaskResults, key: str) -> list[Card]:
    """Of the studies that were run. Each holds the results of a pair under its `key`."""
    cards = []
    if "withheld_starts" in inputs.studies:
        cards.append(withheld_starts_card(task, inputs.studies["withheld_starts"][key], _ACCURACIES))
    if "audit" in inputs.studies:
        cards.append(audit_card(task.slug, inputs.studies["audit"][key], _ACCURACIES))
    return cards
