"""The first screen: which model serves and why, how good it is, and on what data."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mobility_core.models.catalog import CATALOG
from mobility_core.report.exhibit import EMPTY, count, duration, percent, points
from mobility_core.report.findings import Findings, Results


@dataclass(frozen=True)
class Verdict:
    """On one task, in words."""

    task: Results
    accuracy: str
    accuracy_interval: str
    gain: str  # in points
    gain_interval: str
    why: str


def verdict(task: Results) -> Verdict:
    figures = task.summary[task.featured]
    compared = task.rival not in (None, task.featured)
    return Verdict(
        task,
        percent(figures["accuracy"]),
        f"{percent(figures['accuracy_low'])} to {percent(figures['accuracy_high'])}",
        points(figures["gain"]) if compared else EMPTY,
        f"{points(figures['gain_low'])} to {points(figures['gain_high'])}" if compared else "",
        _why(task),
    )


def overview(findings: Findings) -> dict[str, Any]:
    """What the template shows before the chapters."""
    validation, clock = findings.validation, findings.dataset.domain.clock
    first, last = (pd.Timestamp(validation[end]).tz_convert(clock.timezone) for end in ("first_time", "last_time"))
    main, *pairs = map(verdict, findings.tasks)
    return {
        "main": main,
        "pairs": pairs,
        "step": duration(clock.step_minutes),
        "dates": f"{first.day} {first:%b %Y} to {last.day} {last:%b %Y}",
        "days": count((last.date() - first.date()).days + 1),
        "visitors": count(validation["users"]),
        "events": count(validation["rows_kept"]),
        "locations": count(findings.dataset.domain.size),
    }


def _why(task: Results) -> str:
    name, rival, champion = task.featured, task.rival, task.registry["champion"]
    who = f"The champion, {name}," if task.champion_is_fresh else "It"
    figures, said = task.summary[name], []
    if task.registry["pinned"]:
        said.append("The champion was chosen by hand, and is pinned.")
    if not task.champion_is_fresh:
        stays = "" if task.registry["pinned"] else ", and no newer model has beaten both it and the baselines"
        said.append(
            f"The champion, version {champion['version']} ({champion['model']}), is from another run{stays}. "
            f"The figures here are of {name}, this run's best model that can serve."
        )
    if rival is None:
        return " ".join(said)

    if name == rival:
        networks = [model for model in task.summary if CATALOG[model].network]
        said.append(f"{who} is itself the best baseline on the validation examples.")
        if network := task.best(networks):
            other = task.summary[network]
            said.append(
                f"On the test examples the best network, {network}, differs from it by {points(other['gain'])} points "
                f"({points(other['gain_low'])} to {points(other['gain_high'])})."
            )
        return " ".join(said)

    own, theirs = figures["accuracy_validation"], task.summary[rival]["accuracy_validation"]
    scores = f"the best baseline, {rival}, on the validation examples: {percent(own)} against {percent(theirs)}."
    said.append(f"{who} {'beat' if own > theirs else 'did not beat'} {scores}")
    if own <= theirs:
        if not CATALOG[rival].servable:
            said.append(f"But {rival} stores visitors' traces, so it is not allowed to serve.")
        if not CATALOG[name].network:
            said.append("A network takes over only when it beats every baseline.")
    elif figures["gain_low"] > 0:
        said.append("The lead holds on the test examples, which had no part in the choice.")
    elif figures["gain_high"] < 0:
        said.append("On the test examples it does worse than that baseline.")
    else:
        said.append("On the test examples the difference could be chance.")
    return " ".join(said)
