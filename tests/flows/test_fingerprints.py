"""A stage reruns when, and only when, code that it runs has changed."""

import shutil
from dataclasses import replace

import pytest

from flows.workspace import fingerprints
from flows.workspace.params import Params, read_changed
from flows.workspace.paths import TEMPLATE
from flows.workspace.yaml_files import read_yaml
from mobility_core.models.catalog import CATALOG

PARAMS = Params.parse(read_changed(TEMPLATE / "params.yaml", ["studies=[audit, backtest, withheld_starts]"]))
TRAINING = {fingerprints.training_fingerprint_name(name, PARAMS) for name in PARAMS.model_names}


@pytest.fixture(scope="module")
def before():
    return fingerprints.current_fingerprints(PARAMS, own={})


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A copy of the source, which is the one that gets fingerprinted."""
    for package in ("flows", "mobility_core"):
        shutil.copytree(TEMPLATE / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(fingerprints, "_SOURCE", tmp_path)
    return tmp_path


def changed_since(before):
    return {name for name, now in fingerprints.current_fingerprints(PARAMS, {}).items() if now != before[name]}


def change_function(file, name):
    """Give it a first statement."""
    text = file.read_text()
    line_start = text.rindex("\n", 0, text.index(f"def {name}(")) + 1
    indent = " " * (text.index("def", line_start) - line_start + 4)
    body_start = text.index(":\n", line_start) + 2
    file.write_text(f"{text[:body_start]}{indent}print()\n{text[body_start:]}")


def test_comments_and_docstrings_rerun_nothing(source, before):
    for file in source.rglob("*.py"):
        file.write_text(f'# A comment.\n"""Another docstring."""\n{file.read_text()}\n# Another comment.\n')
    assert changed_since(before) == set()


@pytest.mark.parametrize(
    ("file", "function", "retrained"),
    [
        ("mobility_core/models/networks/lstm.py", "fit", {"train-lstm"}),
        ("mobility_core/models/baselines/stay.py", "fit", {"train-stay"}),
        ("mobility_core/models/baselines/hmm.py", "fit", {"train_pairs-hmm"}),
        ("mobility_core/models/baselines/markov.py", "fit", {"train-gmm", "train-vgmm"}),
        ("mobility_core/models/networks/training.py", "train", {"train-lstm", "train-journey", "train_pairs-encdec"}),
        ("mobility_core/models/baselines/hmm.py", "translate", set()),
        ("mobility_core/scoring/predictions.py", "score", set()),
        ("flows/workspace/params.py", "set_value", set()),
    ],
)
def test_a_change_retrains_only_the_models_whose_fit_runs_it(source, before, file, function, retrained):
    change_function(source / file, function)
    assert changed_since(before) & TRAINING == retrained


@pytest.mark.parametrize(
    ("file", "function", "rerun"),
    [
        ("mobility_core/evaluation/audit.py", "audit", {"study-audit"}),
        ("mobility_core/report/page.py", "write_report", {"report"}),
        ("mobility_core/traces/linking.py", "link", {"link"}),
        ("flows/commands/answers.py", "score", set()),
    ],
)
def test_a_change_reruns_only_the_stage_that_runs_it(source, before, file, function, rerun):
    change_function(source / file, function)
    assert changed_since(before) == rerun


def test_a_changed_table_reruns_the_stages_that_read_it(source, before):
    with (source / "mobility_core/records/countries.csv").open("a") as table:
        table.write("XX,XXX,999,999\n")
    changed = changed_since(before)
    assert {"validate", "score"} <= changed
    assert not changed & TRAINING


def test_a_changed_catalog_entry_retrains_its_model_alone(before, monkeypatch):
    monkeypatch.setitem(CATALOG, "pmm", replace(CATALOG["pmm"], servable=False))
    assert changed_since(before) & TRAINING == {"train-pmm"}


def test_a_new_line_in_the_catalog_retrains_nothing(source, before):
    catalog = source / "mobility_core/models/catalog.py"
    catalog.write_text(catalog.read_text().replace('    "stay":', '    "mine": Entry("mine:Mine"),\n    "stay":'))
    assert changed_since(before) == {"report"}


def test_a_change_to_what_is_packed_with_a_model_makes_new_versions_with_no_training(source, before):
    change_function(source / "mobility_core/forecast/presence.py", "learn")
    changed = changed_since(before)
    assert {"register", "version-gmm", "version-journey"} <= changed
    assert not changed & TRAINING


def test_every_stage_depends_on_a_fingerprint_that_is_written(before):
    items = {"${models}": PARAMS.models, "${pair_models}": PARAMS.pair_models, "${studies}": PARAMS.studies}
    stages = read_yaml(TEMPLATE / "dvc.yaml")["stages"]
    for name, stage in stages.items():
        if name != "code":
            (dependency,) = [path for path in stage.get("do", stage)["deps"] if path.startswith("data/code/")]
            for item in items.get(stage.get("foreach"), [""]):
                assert dependency.removeprefix("data/code/").replace("${key}", item).replace("${item}", item) in before
