"""The chapter on predicting the next location."""

from dataclasses import replace

import pandas as pd

from mobility_core.privacy import suppress
from mobility_core.report import charts, comparison
from mobility_core.report.comparison import Column
from mobility_core.report.exhibit import Chapter, Exhibit, decimal, percent, points
from mobility_core.report.findings import Findings, Results
from mobility_core.report.looks import looks

_COLUMNS = [
    Column("accuracy", "Accuracy"),
    Column("accuracy_top3", "In top 3"),
    Column("accuracy_moves", "On moves"),
    Column("gain", "Gain", points),
    Column("mrr", "Reciprocal rank", "{:.3f}".format),
    Column("error_km", "Error, km", decimal, "min"),
    Column("calibration_error", "Calibration error", percent, "min"),
]
_STRATA = {
    "travelled_distance": ("By distance travelled", "How far the visitor went in the steps before the answer."),
    "radius_of_gyration": ("By radius of gyration", "How widely those steps are spread around their centre."),
    "location_frequency": ("By popularity of the answer", "The true location's share of all events."),
    "movement": ("Stays and moves", "A stay is easy to guess. On moves a model shows what it has learned."),
    "window": ("Familiar and new windows", "Whether the same run of locations occurs in the training examples."),
}
_TOP = {1: "First answer", 3: "Nearest of the top 3"}


def chapter(findings: Findings, task: Results) -> Chapter:
    by_user = findings.dataset.settings.split.by == "user"
    lead = (
        "Every model ranks all the locations for the same test examples, which are of "
        f"{'other visitors' if by_user else 'later times'} than it was trained on. "
        "Accuracy is how often its first answer is right. The best figure in a column is bold."
    )
    note = "“On moves” counts only the examples in which the visitor changes location."
    strata = [
        comparison.by_stratum(task, dimension, ["accuracy", "accuracy_top3"], title, f"{about} Top 3 in brackets.")
        for dimension, (title, about) in _STRATA.items()
    ]
    across, step = "Hour of the answer, local time", findings.dataset.domain.clock.step_minutes
    exhibits = [
        comparison.overall(task, _COLUMNS, note),
        comparison.by_hour(task, "accuracy", "Accuracy", across, step),
        comparison.by_hour(task, "accuracy_top3", "Accuracy in top 3", across, step),
        *strata,
        _moves(task),
        _calibration(task, findings.min_count),
        *_misses(task, findings.min_count),
        *comparison.learning(task),
    ]
    return Chapter(task.slug, task.title, lead, exhibits)


def headline(task: Results) -> Exhibit:
    """For the first screen."""
    note = "Baselines are simple rules and counts."
    if networks := [name for name in task.summary if looks()[name].network]:
        note = f"Neural networks: {', '.join(networks)}. The others are baselines: simple rules and counts."
    return comparison.ranking(task, "accuracy", "The models compared", "First answers that were right", note)


def _moves(task: Results) -> Exhibit:
    """Shown only where the stratum is."""
    size = task.strata.loc[task.strata["stratum"] == "moves", "examples"].iloc[0]
    note = "Only the examples in which the visitor changes location."
    exhibit = comparison.ranking(task, "accuracy_moves", "Accuracy on moves", "First answers that were right", note)
    if pd.isna(size):
        return replace(exhibit, data=exhibit.data[["model"]], figure=None)
    return replace(exhibit, sample=f"{size:,} moves among {task.sample}")


def _calibration(task: Results, min_count: int) -> Exhibit:
    sums = pd.read_csv(task.details / "calibration.csv")
    means = {"probability": sums["confidence"] / sums["examples"], "accuracy": sums["hits"] / sums["examples"]}
    table = sums[["model", "bin", "examples"]].astype({"examples": "Int64"}).assign(**means).round(6)
    table = suppress(table, "examples", min_count, also=list(means))
    note = (
        "On the dotted line, a probability means what it says. Below it a model is too sure of itself. "
        f"A point stands for {min_count} examples or more."
    )
    figure = charts.calibration(table) if table["accuracy"].notna().any() else None
    return Exhibit(f"{task.slug}-calibration", "Calibration", note, task.sample, table, figure=figure)


def _misses(task: Results, min_count: int) -> list[Exhibit]:
    """Each network against the best baseline, on the examples that both miss."""
    if not (file := task.details / "misses.csv").exists():
        return []
    misses, exhibits = pd.read_csv(file), []
    misses["bin"] = misses["bin"].str.removeprefix("'")  # which kept a spreadsheet from running a negative bin
    for (model, rival), table in misses.groupby(["model", "rival"], sort=False):
        name, other = str(model), str(rival)
        own, theirs = looks()[name].colour, looks()[other].colour
        both = table[table["series"] == "difference"].groupby("top")["examples"].sum()
        table = suppress(table.astype({"examples": "Int64"}), "examples", min_count)
        distances = table[table["series"] != "difference"].replace({"series": {"model": name, "rival": other}})
        differences = table[table["series"] == "difference"]
        sample = f"Both miss {both[1]:,} test examples, and {both[3]:,} in the top 3"
        side = differences["bin"].nunique() // 2
        figures = (
            charts.histograms(_panels(distances), "Distance from the true location, km", [[own], [theirs]]),
            charts.histograms(
                _panels(differences),
                f"Error of {other} minus error of {name}, km",
                [[theirs] * side + ["#c3cad1"] + [own] * side],
            ),
        )
        stem, title = f"{task.slug}-misses-{name}", f"When {name} and {other} both miss"
        far, closer = (
            "The distance from the answer to the true location.",
            f"Right of the middle {name} was closer, and left of it {other}.",
        )
        exhibits += [
            Exhibit(stem, title, far, sample, distances, figure=figures[0]),
            Exhibit(f"{stem}-paired", "Which of the two is closer", closer, sample, differences, figure=figures[1]),
        ]
    return exhibits


def _panels(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    table = table.assign(bin=table["bin"].str.removesuffix(" km").str.replace("-", "−"))
    bins, series = list(table["bin"].unique()), list(table["series"].unique())
    wide = table.pivot(index=["top", "bin"], columns="series", values="examples").astype(float)
    return {title: pd.DataFrame(wide.xs(top)).loc[bins, series] for top, title in _TOP.items()}
