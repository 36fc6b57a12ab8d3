"""The first screen: which model serves and why, how good it is, and on what data."""

from dataclasses import dataclass

import pandas as pd

from mobility_core.evaluation.result import served_figures
from mobility_core.evaluation.selection import best_of
from mobility_core.report.formats import DASH, count, day, duration, percent, points
from mobility_core.report.inputs import ReportInputs, TaskResults
from mobility_core.report.registry_words import changes_text


@dataclass(frozen=True, kw_only=True)
class TaskOverview:
    """The figures of one task's featured model, in words."""

    task: TaskResults
    accuracy: str  # of what is served. For next location, on all next steps
    accuracy_interval: str  # of the model as it was compared
    papers_accuracy: str
    gain: str  # in points
    gain_interval: str  # empty if there is no other baseline to gain over
    why: str
    record: str  # the registry's own words on the champion, and on what this run changed


@dataclass(frozen=True, kw_only=True)
class Overview:
    """What the page shows before its chapters, in words."""

    next_location: TaskOverview
    translations: list[TaskOverview]
    step: str
    dates: str
    days: str
    visitors: str
    events: str
    locations: str


def overview(inputs: ReportInputs) -> Overview:
    validation = inputs.validation
    clock = inputs.dataset.domain.clock
    first_day = pd.Timestamp(validation["first_time"]).tz_convert(clock.timezone).date()
    last_day = pd.Timestamp(validation["last_time"]).tz_convert(clock.timezone).date()
    days = (last_day - first_day).days + 1
    return Overview(
        next_location=task_overview(inputs.next_location),
        translations=[task_overview(task) for task in inputs.translations],
        step=duration(clock.step_minutes),
        dates=f"{day(first_day)} to {day(last_day)}",
        days="1 day" if days == 1 else f"{count(days)} days",
        visitors=count(validation["users"]),
        events=count(validation["rows_kept"]),
        locations=count(inputs.dataset.domain.size),
    )


def task_overview(task: TaskResults) -> TaskOverview:
    figures = task.summary[task.featured]
    served = served_figures(figures)
    accuracy = task.main_accuracy
    has_gain = task.baseline is not None and task.baseline != task.featured
    return TaskOverview(
        task=task,
        accuracy=percent(served[accuracy]),
        accuracy_interval=f"{percent(figures[f'{accuracy}_low'])} to {percent(figures[f'{accuracy}_high'])}",
        papers_accuracy=percent(served["accuracy"]),
        gain=points(figures[task.main_gain]) if has_gain else DASH,
        gain_interval=_gain_interval(task, task.featured) if has_gain else "",
        why=explain_choice(task),
        record=_registry_record(task),
    )


def explain_choice(task: TaskResults) -> str:
    """A paragraph on why the champion serves, and on how the featured model compares with the best baseline."""
    sentences = _about_the_champion(task)
    if task.baseline == task.featured:
        sentences += _as_the_best_baseline(task)
    elif task.baseline is not None:
        sentences += _against_the_best_baseline(task, task.baseline)
    return " ".join([*sentences, *_about_the_served_form(task)])


def _registry_record(task: TaskResults) -> str:
    champion = task.registry["champion"]
    sentences = [champion["why"] if champion else "No version serves yet.", changes_text(task.registry)]
    if not task.champion_is_of_this_run and not task.registry["changes"] and task.featured in task.registry["versions"]:
        sentences.append(f"This run's {task.featured}. {task.registry['decisions'][task.featured]}")
    return " ".join(sentences)


def _about_the_champion(task: TaskResults) -> list[str]:
    is_pinned = task.registry["pinned"]
    sentences = ["The champion was chosen by hand, and is pinned."] if is_pinned else []
    champion = task.registry["champion"]
    if champion and not task.champion_is_of_this_run:
        sentences.append(f"The champion, version {champion['version']} ({champion['model']}), is from another run.")
    if task.registry["experiment"]:
        sentences.append("This run is an experiment, so none of its models serves.")
    elif not task.registry["changes"]:
        sentences.append("This run changed nothing in the registry.")
    if not task.champion_is_of_this_run:
        sentences.append(f"The figures here are of {task.featured}, this run's best model that can serve.")
    return sentences


def _as_the_best_baseline(task: TaskResults) -> list[str]:
    sentences = [f"{_subject(task)} is itself the best baseline on the validation data."]
    network = best_of(task.networks, task.validation_accuracy)
    if network:
        gain = task.summary[network][task.main_gain]
        sentences.append(
            f"On the test data the best network, {network}, differs from it by {points(gain)} points "
            f"({_gain_interval(task, network)})."
        )
    return sentences


def _against_the_best_baseline(task: TaskResults, baseline: str) -> list[str]:
    own_accuracy = task.validation_accuracy[task.featured]
    baseline_accuracy = task.validation_accuracy[baseline]
    comparison = (
        f"the best baseline, {baseline}, on the validation data: "
        f"{percent(own_accuracy)} against {percent(baseline_accuracy)}."
    )
    if own_accuracy > baseline_accuracy:
        return [f"{_subject(task)} beat {comparison}", _whether_the_lead_holds(task)]

    sentences = [f"{_subject(task)} did not beat {comparison}"]
    if not task.entries[baseline].servable:
        sentences.append(f"But {baseline} {task.entries[baseline].why_not_servable}, so it is not allowed to serve.")
    return sentences


def _whether_the_lead_holds(task: TaskResults) -> str:
    figures = task.summary[task.featured]
    if figures[f"{task.main_gain}_low"] > 0:
        return "The lead holds on the test data, which had no part in the choice."
    if figures[f"{task.main_gain}_high"] < 0:
        return "On the test data it does worse than that baseline."
    return "On the test data the difference could be chance."


def _about_the_served_form(task: TaskResults) -> list[str]:
    """Nothing, unless leaving out the rare moves shows in the accuracy."""
    figures = task.summary[task.featured]
    compared = percent(figures[task.main_accuracy])
    served = percent(served_figures(figures)[task.main_accuracy])
    if served == compared:
        return []
    return [f"{task.featured} is served without its rare moves, so it scores {served}, not {compared}."]


def _subject(task: TaskResults) -> str:
    """The featured model, to begin a sentence. If it is not the champion, the sentence before has named it."""
    return f"The champion, {task.featured}," if task.champion_is_of_this_run else "It"


def _gain_interval(task: TaskResults, model: str) -> str:
    low = task.summary[model][f"{task.main_gain}_low"]
    high = task.summary[model][f"{task.main_gain}_high"]
    return f"{points(low)} to {points(high)}"
