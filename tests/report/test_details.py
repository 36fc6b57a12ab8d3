"""The evaluation's tables reach the report as they were, although their CSV files are escaped for spreadsheets."""

import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import DataError
from mobility_core.evaluation.errors import shared_misses
from mobility_core.report.chapters.comparison import Breakdown, breakdown_card
from mobility_core.report.chapters.misses import misses_cards
from mobility_core.report.details import read_details, write_details
from mobility_core.report.figures import figure_style
from tests.report.worlds import registry, task_results

FORMULAS = ["=1+1", "-5 to 5 km", "@home", "+ more"]
OTHER_LABELS = ["'=quoted", "NA", "007", ""]  # no CSV reader could tell these from an escape, a gap or a number
LABELS = FORMULAS + OTHER_LABELS
STRATA = pd.DataFrame(
    {
        "dimension": ["all", *["group"] * len(LABELS)],
        "stratum": ["all", *LABELS],
        "model": "gmm",
        "metric": "accuracy",
        "value": [0.1 + 0.2, *[np.nan] * len(LABELS)],
        "examples": pd.array([40, *[None] * len(LABELS)], "Int64"),
        "users": pd.array([20, *[None] * len(LABELS)], "Int64"),
    }
)


def task_with(tables, folder):
    write_details(tables, folder)
    return task_results(summary={"gmm": {"examples": 40}}, tables=read_details(folder), registry=registry("gmm"))


def test_a_table_comes_back_as_it_was_and_its_csv_file_runs_no_formula(tmp_path):
    write_details({"strata": STRATA}, tmp_path)
    pd.testing.assert_frame_equal(read_details(tmp_path)["strata"], STRATA, check_exact=True)
    in_the_csv = pd.read_csv(tmp_path / "strata.csv", keep_default_na=False)["stratum"].tolist()
    assert in_the_csv == ["all", *(f"'{formula}" for formula in FORMULAS), *OTHER_LABELS]


def test_csv_files_alone_are_refused(tmp_path):
    STRATA.to_csv(tmp_path / "strata.csv")
    with pytest.raises(DataError, match="Evaluate the models again"):
        read_details(tmp_path)


def test_the_page_shows_each_stratum_under_its_own_label(tmp_path):
    task = task_with({"strata": STRATA}, tmp_path)
    card = breakdown_card(task, Breakdown(dimension="group", title="", note=""), below=[], legend="")
    assert card.table.head == ["Model", *LABELS]


def test_negative_bins_are_drawn_without_an_apostrophe(tmp_path):
    network_km = np.array([30.0, 3.0])
    baseline_km = np.array([3.0, 4.0])
    misses = pd.concat(
        shared_misses("lstm", "gmm", top, network_km, baseline_km, np.arange(len(network_km)), 2) for top in (1, 3)
    )
    with figure_style():
        _, paired = misses_cards(task_with({"misses": misses.reset_index()}, tmp_path))
    drawn = [label.get_text().replace("\n", " ") for label in paired.figure.axes[-1].get_xticklabels()]
    assert drawn == ["≤−100", "−100 to −20", "−20 to −5", "−5 to 5", "5 to 20", "20 to 100", ">100"]
