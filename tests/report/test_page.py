"""The page of a small world: 120 visitors go round five places, under labels that try to be more than text."""

from xml.etree import ElementTree

import pandas as pd
import pytest

from mobility_core.report.page import write_report
from tests.report.worlds import prepare, report_inputs
from tests.toys import events

SCRIPT, FORMULA = "</script><img src=x onerror=alert(1)>", '=1+$\\bad{$"한\x07'
FIGURES = {"accuracy": 0.25, "accuracy_1h": 0.5, "accuracy_any_time": 0.75, "accuracy_random_partner": 0.125}
AUDITED = {"split": "random pairs", "fed": "its own outputs", "leaks": True, "targets_seen_in_training": 0.88}
ERRORS = {"model": 1.5, "as_now": 2.0, "as_yesterday": 3.0}
STUDIES = {
    "audit": {f"{SCRIPT}-{FORMULA}": {"rows": [{"model": "encdec", "examples": 40, **AUDITED, **FIGURES}]}},
    "withheld_starts": {
        f"{SCRIPT}-{FORMULA}": {
            "starts": 5,
            "withheld_starts": 1,
            "rows": [{"model": "cp", "examples": None, "users": None, **dict.fromkeys(FIGURES)}],
        }
    },
    "backtest": {
        "name": "lstm",
        "trained_before": "2024-01-11T00:00:00+00:00",
        "origins": 12,
        "locations": 5,
        "step_minutes": 30,
        "min_count": 4,
        "rows": [{"horizon": 1, **ERRORS, "gain": 0.25, "busy": {"cells": 0, **dict.fromkeys(ERRORS)}}],
    },
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Seventy of one group and fifty of the other leave together at 09:00. One more goes somewhere else."""
    rows = [
        (f"SECRET{user}", 9.5 + step, 10 * step, SCRIPT if user < 70 else FORMULA)
        for user in range(120)
        for step in range(5)
    ]
    rows += [("SECRET", 9.5, 0, "RARE"), ("SECRET", 10.5, 77.7, "RARE")]
    translation = {"pairs": [[SCRIPT, FORMULA]], "horizon": 2}
    return prepare(events(*rows), tmp_path_factory.mktemp("world"), translation=translation)


@pytest.fixture(scope="module")
def folder(data):
    return write_report(report_inputs(data, 4, STUDIES), data.folder / "report").parent


def table(folder, name):
    return pd.read_csv(folder / "tables" / f"{name}.csv")


def test_the_crowd_table_has_everyone_and_each_group(folder):
    crowds = table(folder, "crowds")
    assert crowds[crowds["location"] == 0].set_index("group")["09:00"].to_dict() == {
        "(all)": 120,
        SCRIPT: 70,
        f"'{FORMULA}": 50,
    }


def test_the_rare_visitor_is_nowhere(folder):
    assert len(table(folder, "locations")) == 5
    for file in folder.glob("*/*"):
        assert not any(word in file.read_text() for word in ("SECRET", "RARE", "45.69"))


def test_every_figure_is_valid_and_has_its_sample_size_and_its_table(folder):
    figures = list((folder / "figures").iterdir())
    assert len(figures) == 14
    for file in figures:
        footer = "".join(ElementTree.parse(file).findall(".//{*}g[@id='figure_1']/{*}g[{*}text]")[0].itertext())
        assert footer.strip()[0].isdigit()
        assert len(table(folder, file.stem))


def test_the_slider_and_the_filter_change_the_map(folder, visit):
    crowds = visit(folder / "index.html").locator("#exhibit-crowds")
    slider, marks = crowds.get_by_role("slider"), crowds.locator(".marks circle")
    assert marks.all_text_contents()[0].endswith(": 120 visitors")
    before = float(marks.get_attribute("cy"))
    slider.press("ArrowRight")
    assert crowds.locator("output").text_content() == "10:00"
    assert float(marks.get_attribute("cy")) < before  # they went north
    crowds.get_by_role("combobox").select_option(index=1)
    assert marks.text_content().endswith(": 70 visitors")
    assert crowds.locator("option").all_text_contents() == ["Everyone", SCRIPT, FORMULA]
    slider.press("Home")
    assert marks.count() == 0


def test_a_start_can_be_chosen_and_saved_as_it_is_shown(folder, visit):
    page = visit(folder / "index.html")
    onward = page.locator("#exhibit-translation-onward")
    assert onward.locator("li b").all_text_contents() == ["100% | 100%"] * 2
    onward.get_by_role("combobox").select_option(index=3)  # from the last place but one
    assert onward.locator("li").count() == 1
    saved = {}
    for kind in ("SVG", "CSV"):
        with page.expect_download() as download:
            onward.get_by_role("link", name=kind).click()
        saved[kind] = download.value.path()
    assert "(#3)Map:" in "".join(ElementTree.parse(saved["SVG"]).getroot().itertext())
    assert saved["CSV"].read_bytes() == (folder / "tables" / "translation-onward.csv").read_bytes()


def test_tables_show_their_figures_and_their_empty_strata(folder, visit):
    page = visit(folder / "index.html", width=360)

    def row(name, number=0):
        cells = page.locator(f"#exhibit-{name} tbody tr").nth(number).locator("td").all_inner_texts()
        return [" ".join(cell.split()) for cell in cells]

    assert row("next-location-radius-of-gyration", 1) == ["–", "100.0% (100.0%)", "–", "–"]  # always 5 km
    assert row("translation-audit")[1:] == ["25.0%", "50.0%", "75.0%", "12.5%", "88.0%", "40"]
    assert row("translation-audit")[0].startswith("Leaks")
    assert row("translation-withheld-starts") == ["–"] * 4
    assert row("backtest-errors") == ["1.5 (–)", "2.0 (–)", "3.0 (–)", "25.0%"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_world_with_too_few_visitors_for_any_map(data, tmp_path, visit):
    page = write_report(report_inputs(data, 1000), tmp_path / "report")
    assert table(page.parent, "crowds").empty
    assert visit(page).locator("#exhibit-locations .empty, #exhibit-crowds .empty, #exhibit-days .empty").count() == 3


def test_long_steps_years_apart_with_no_group_no_move_and_nothing_withheld(tmp_path):
    rows = [(f"u{user}", 24 * 400 * (user % 8) + 3 * step, 0) for user in range(60) for step in range(4)]
    data = prepare(events(*rows), tmp_path, discretize={"step_minutes": 180}, visitors={"drop_stationary": False})
    folder = write_report(report_inputs(data, 0), tmp_path / "report").parent
    assert table(folder, "crowds").dropna(axis=1).iloc[:, 4:].to_dict("records") == [
        {"00:00": 60, "03:00": 60, "06:00": 60, "09:00": 60}
    ]
    assert table(folder, "days")["events"].sum() == 240
    assert not (folder / "figures" / "next-location-accuracy-moves.svg").exists()
