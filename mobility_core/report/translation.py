"""The chapter on one pair of groups."""

from mobility_core.report import comparison, studies
from mobility_core.report.comparison import Column
from mobility_core.report.exhibit import Chapter, Exhibit, duration, points
from mobility_core.report.findings import Findings, Results
from mobility_core.report.overview import verdict

_ACCURACIES = [
    Column("accuracy", "Accuracy"),
    Column("accuracy_1h", "Within a step"),
    Column("accuracy_any_time", "At any time"),
]
_RANDOM = Column("accuracy_random_partner", "Random partner")
_GAINS = [Column("gain", "Gain", points), Column("gain_random_partner", "Gain, random partner", points)]
_STRATA = {
    "location_changes": ("By changes of location", "How often the visitor to be matched moved."),
    "radius_of_gyration": ("By radius of gyration", "How widely that visitor's steps are spread."),
}


def chapter(findings: Findings, task: Results, pair: tuple[str, str], onward: Exhibit) -> Chapter:
    step = findings.dataset.domain.clock.step_minutes
    ahead = duration(findings.horizon * step)
    lead = (
        f"Two visitors, of {pair[0]} and of {pair[1]}, are at the same place at the same time. Given where the first "
        f"goes in the next {ahead}, where does the second go? Accuracy is the share of the steps that a model gets "
        f"right.\n{verdict(task).why}"
    )
    note = (
        "Visitors are paired by how widely they travel, which flatters a model that reads the first one's path. "
        "“Random partner” scores it against anyone of the second group who started there and then."
    )
    metrics, brackets = (
        [column.metric for column in _ACCURACIES],
        "Below the accuracy: (within a step) and [at any time].",
    )
    changes, radius = (
        comparison.by_stratum(task, dimension, metrics, title, f"{about} {brackets}")
        for dimension, (title, about) in _STRATA.items()
    )
    exhibits = [
        comparison.overall(task, [*_ACCURACIES, _RANDOM, *_GAINS], note),
        onward,
        comparison.ranking(task, "accuracy", "The models compared", "Steps that were right"),
        comparison.by_hour(task, "accuracy", "Accuracy", "Hour of the start, local time", step),
        changes,
        radius,
        *comparison.learning(task),
        *studies.of_pair(findings, task, [*_ACCURACIES, _RANDOM]),
    ]
    return Chapter(task.slug, task.title, lead, exhibits)
