"""Colours, and what the first screen says."""

import pytest

from mobility_core.models.catalog import CATALOG, Entry
from mobility_core.report.overview import task_overview
from mobility_core.report.palette import model_styles
from tests.report.worlds import inputs_without_results, registry, task_results

GAIN = ("gain_all_steps", "gain_all_steps_low", "gain_all_steps_high")


def judged(champion, lstm=(0.5, 0.1, 0.08, 0.12), served=None, **held):
    """Each model has its validation accuracy, and its gain with the ends of the interval."""
    figures = {"gmm": (0.3, -0.1, -0.12, -0.08), "vgmm": (0.4, 0, 0, 0), "lstm": lstm}
    summary = {
        name: dict(zip(("accuracy_validation", *GAIN), values, strict=True))
        | {"accuracy_all_steps": 0.41 + values[1], "accuracy_all_steps_low": 0.2, "accuracy_all_steps_high": 0.6}
        | {"accuracy": 0.7}
        | (served or {})
        for name, values in figures.items()
    }
    entry = registry(champion, versions={"gmm": 1, "lstm": 2}, **held)
    return task_overview(task_results(summary=summary, registry=entry))


def test_a_clear_lead():
    said = judged("lstm", version=2)
    assert (said.accuracy, said.gain, said.gain_interval) == ("51.0%", "+10.0", "+8.0 to +12.0")
    assert "beat the best baseline, vgmm, on the validation data: 50.0% against 40.0%. The lead holds" in said.why


@pytest.mark.parametrize(("gain", "words"), [((0.01, -0.01, 0.03), "chance"), ((-0.02, -0.03, -0.01), "does worse")])
def test_a_lead_that_the_test_does_not_bear_out(gain, words):
    assert words in judged("lstm", (0.5, *gain), version=2).why


def test_a_champion_below_a_baseline_that_cannot_serve():
    said = judged("gmm", (0.35, -0.05, -0.06, -0.04))
    assert said.gain == "−10.0"
    assert "did not beat" in said.why
    assert "vgmm stores visitors' traces" in said.why


def test_the_headline_is_of_what_is_served():
    said = judged("gmm", served={"served_accuracy_all_steps": 0.3, "served_accuracy": 0.65})
    assert (said.accuracy, said.papers_accuracy) == ("30.0%", "65.0%")
    assert "scores 30.0%, not 31.0%" in said.why


def test_this_runs_figures_are_not_passed_off_as_an_older_champions():
    said = judged("gmm", version=7, pinned=True)
    assert (said.task.featured, said.accuracy) == ("lstm", "51.0%")
    assert "pinned" in said.why
    assert "version 7 (gmm), is from another run" in said.why


@pytest.mark.parametrize(
    ("names", "label"),
    [
        (["a/events/simulated-00000.parquet"], "Simulated data"),
        (["a/events/simulated-00000.parquet", "b/events/may.csv"], "Partly simulated data"),
        (["b/events/may.csv"], ""),
    ],
)
def test_simulated_data_is_labelled(names, label):
    inputs = inputs_without_results(validation={"files": [{"name": name} for name in names]})
    assert inputs.simulation_label == label


def test_an_own_model_gets_a_style_of_its_own_and_changes_no_other():
    own = {"mine": Entry("my_models:Mine", predicts=True), "deep": Entry("my_models:Deep", predicts=True, network=True)}
    before = model_styles(CATALOG)
    after = model_styles(own | CATALOG)
    assert {name: after[name] for name in before} == before
    assert len({style.colour for style in after.values()}) == len(after)
    assert len({style.marker for style in after.values()}) == len(after)
    assert (after["mine"].is_bold, after["deep"].is_bold) == (False, True)
    assert "Mine" in after["mine"].description


def test_a_models_kind_comes_from_its_entry_and_not_from_its_name():
    summary = {name: {"accuracy_validation": 0.5, "gain_all_steps": 0} for name in ("deep", "mine")}
    task = task_results(summary=summary, entries={"deep": CATALOG["lstm"], "mine": CATALOG["gmm"]})
    assert (task.networks, task.baseline) == (["deep"], "mine")
