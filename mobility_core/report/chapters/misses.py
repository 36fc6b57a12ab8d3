"""Cards on the test examples that a network and the best baseline both miss."""

import pandas as pd

from mobility_core.report import charts
from mobility_core.report.formats import with_minus_signs
from mobility_core.report.inputs import TaskResults
from mobility_core.report.parts import Card

_PANEL_TITLES = {1: "First answer", 3: "Nearest of the top 3"}  # by the number of answers that count


def misses_cards(task: TaskResults) -> list[Card]:
    """Two cards for each network, or none if the task lacks either a network or a baseline."""
    if "misses" not in task.tables:
        return []
    cards = []
    for (network, baseline), misses in task.tables["misses"].groupby(["model", "rival"], sort=False):
        cards += _cards_of_network(task, str(network), str(baseline), misses)
    return cards


def _cards_of_network(task: TaskResults, network: str, baseline: str, misses: pd.DataFrame) -> list[Card]:
    """`misses` holds the network's rows from `evaluation.errors.shared_misses`, where `rival` is the baseline."""
    missed_in_top = misses[misses["series"] == "all"].set_index("top")["examples"]
    counts = missed_in_top.astype(object).map(lambda count: "a few" if pd.isna(count) else f"{count:,}")
    sample = f"Both miss {counts.loc[1]} test examples, and {counts.loc[3]} in the top 3"

    distances = misses[misses["series"].isin(["model", "rival"])].replace(
        {"series": {"model": network, "rival": baseline}}
    )
    distances_card = Card(
        name=f"{task.slug}-misses-{network}",
        title=f"When {network} and {baseline} both miss",
        note="The distance from the answer to the true location.",
        sample=sample,
        data=distances,
        figure=charts.error_histograms(_panels(distances), task.styles, "Distance from the true location, km"),
    )

    differences = misses[misses["series"] == "difference"]
    x_label = f"Error of {baseline} minus error of {network}, km"
    differences_card = Card(
        name=f"{task.slug}-misses-{network}-paired",
        title="Which of the two is closer",
        note=f"Right of the middle {network} was closer, and left of it {baseline}.",
        sample=sample,
        data=differences,
        figure=charts.difference_histograms(_panels(differences), task.styles, x_label, left=baseline, right=network),
    )
    return [distances_card, differences_card]


def _panels(misses: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """By a panel's title, its examples with a row for each bin and a column for each series, both in their order."""
    misses = misses.assign(bin=misses["bin"].str.removesuffix(" km").map(with_minus_signs))
    panels = {}
    for answers, title in _PANEL_TITLES.items():
        rows = misses[misses["top"] == answers]
        examples = rows.pivot(index="bin", columns="series", values="examples").astype(float)
        panels[title] = examples.reindex(index=rows["bin"].unique(), columns=rows["series"].unique())
    return panels
