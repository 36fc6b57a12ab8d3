"""The report that `dvc repro` ends in."""

import json
import re

from mobility_core.evaluation.result import served_figures
from tests.workspaces import MARK, report, run


def test_the_run_ends_in_a_report_that_is_attached_to_the_champions_run(built):
    root = built / "work space"
    assert re.findall(r"Running stage '(.*)'", (built / "repro.log").read_text())[-1] == "report"
    entry = report(root, "registry")["next-location"]
    (attached,) = root.glob(f"mlflow/store/artifacts/*/{entry['runs'][entry['champion']['model']]}/*/report/index.html")
    assert attached.read_bytes() == (root / "reports" / "index.html").read_bytes()
    assert not any(MARK in file.read_text() for file in root.glob("reports/[tf]*s/*"))


def test_the_first_screen_gives_the_champion_and_the_size_of_the_data(built, visit):
    root = built / "work space"
    page, champion = visit(root / "reports" / "index.html"), report(root, "registry")["next-location"]["champion"]
    figures = served_figures(report(root, "next_location")[champion["model"]])
    assert f"{champion['model']} is right {figures['accuracy_all_steps']:.1%}" in page.locator("h1").inner_text()
    assert f"right {figures['accuracy']:.1%}" in page.locator("h1 + p").inner_text()
    assert f"{report(root, 'validation')['rows_kept']:,} events" in page.locator(".tiles").inner_text()
    why = page.locator(".why").bounding_box()
    assert why["y"] + why["height"] < 720
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for name in ("misses-lstm", "misses-lstm-paired", "learning"):
        assert page.locator(f"#exhibit-next-location-{name} img").count() == 1


def test_dvc_shows_a_row_of_metrics_for_each_model_and_the_plots(workspace):
    files = json.loads(run(workspace, "dvc", "metrics", "show", "--json"))[""]["data"]
    shown = files["reports/metrics/next-location/gmm.json"]["data"]
    for metric in ("accuracy_all_steps", "gain_all_steps", "accuracy"):
        assert shown[metric] == report(workspace, "next_location")["gmm"][metric]
    plots = json.loads(run(workspace, "dvc", "plots", "show", "--json", "--out", "plots"))
    assert {"Next location", "reports/figures/locations.svg"} <= set(plots["data"])
    assert not plots.get("errors")


def test_the_results_lead_with_all_next_steps_and_have_the_papers_figure_beside(built):
    root = built / "work space"
    lines = run(root, "mobility", "results").splitlines()
    figures = report(root, "next_location")["gmm"]
    assert next(line for line in lines if line.startswith("model")).split()[1:3] == ["all", "steps"]
    _, all_steps, _low, _to, _high, _top3, papers, *_ = next(line for line in lines if line.startswith("gmm")).split()
    assert (all_steps, papers) == (f"{figures['accuracy_all_steps']:.3f}", f"{figures['accuracy']:.3f}")
