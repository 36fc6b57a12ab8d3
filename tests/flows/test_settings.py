"""`params.yaml`, `mobility init` and the fingerprints of the code."""

import shutil
from pathlib import Path

import pytest

from flows import cli
from flows.stages import code
from flows.workspace.params import Params
from flows.workspace.paths import TEMPLATE
from mobility_core import SettingsError
from mobility_core.models.catalog import CATALOG
from mobility_core.settings import Settings
from tests.workspaces import run


def params(*changes):
    return Params.read(TEMPLATE / "params.yaml", changes)


def test_params_yaml_lists_every_model_and_states_the_true_defaults():
    listed = params("translation.pairs=[]")
    assert listed.settings == Settings()
    assert set(listed.models | listed.pair_models) == set(CATALOG)
    for name, entry in CATALOG.items():
        assert entry.load().Settings.parse(listed.model_settings(name)) == entry.load().Settings()


def test_no_is_norway():
    assert params("translation.pairs=[[NO, 48]]").translation.pairs == (("NO", "48"),)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("discretize.resolution=1", "discretize.resolution is not a setting.*resolution_km"),
        ("discretize.step_minutes=50", "discretize.step_minutes cannot be 50.*divide a day"),
        ("window=100000", "window cannot be 100000"),
        ("window.size=3", "window is a single value"),
        ("split.test=0.95", "add up to less than 1"),
        ("models.gru={}", "gru is not one of stay"),
        ("models={lstm: {}}", "keep a baseline"),
        ("simulate={'a; b': {}}", "simulate.a; b"),
        ("window", "KEY=YAML"),
    ],
)
def test_a_bad_setting_is_refused_by_name(change, message):
    with pytest.raises(SettingsError, match=message):
        params(change)


@pytest.mark.parametrize("arguments", [["--demo", "--set", "models.gmm.order=2"], ["--events", "missing.csv"]])
def test_a_refused_init_leaves_nothing(tmp_path, arguments):
    with pytest.raises(SystemExit) as stopped:
        cli.main(["init", str(tmp_path / "new"), *arguments])
    assert stopped.value.code == 2
    assert not list(tmp_path.iterdir())


def test_init_keeps_the_users_files(tmp_path):
    (tmp_path / ".gitignore").write_text("notes.txt")
    run(tmp_path, "mobility", "init", ".", "--demo", "--set", "split={seed: 4}")
    assert (tmp_path / ".gitignore").read_text().startswith("notes.txt\n")
    written = (tmp_path / "params.yaml").read_text()
    assert "by: user" in written
    assert "# must divide a day" in written
    assert "already has" in run(tmp_path, "mobility", "init", ".", "--demo", status=2)
    assert (tmp_path / "params.yaml").read_text() == written


@pytest.mark.parametrize(
    ("file", "retrained"),
    [
        ("models/networks/lstm.py", {"train-lstm"}),
        ("models/baselines/stay.py", {"train-stay"}),
        ("models/baselines/vgmm.py", {"train-vgmm"}),
        ("models/baselines/hmm.py", {"train_pairs-hmm"}),
        ("models/baselines/markov.py", {"train-gmm", "train-vgmm"}),
        ("records/countries.csv", {"validate"}),
        ("scoring/predictions.py", set()),
    ],
)
def test_a_change_of_code_reruns_only_what_uses_it(tmp_path, monkeypatch, file, retrained):
    def fingerprints():
        for cached in (code._file, code._imports, code._read, code._fingerprint):
            cached.cache_clear()
        return code.fingerprints()

    before = fingerprints()
    for package in ("flows", "mobility_core"):
        shutil.copytree(Path(code._SOURCE) / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "mobility_core" / file).open("a") as source:
        source.write("# changed\n")
    monkeypatch.setattr(code, "_SOURCE", tmp_path)
    changed = {name for name, fingerprint in fingerprints().items() if fingerprint != before[name]}
    assert {name for name in changed if name.startswith(("train", "validate"))} == retrained
    assert "score" in changed
