"""`params.yaml` and `mobility init`."""

import pytest

from flows import cli
from flows.workspace.params import Params, read_changed
from flows.workspace.paths import TEMPLATE
from mobility_core import SettingsError
from mobility_core.evaluation.next_place import MOVE_COUNTS, POPULAR_UNVISITED
from mobility_core.models.catalog import CATALOG
from mobility_core.settings import Settings
from tests.workspaces import run

NEXT_PLACE_BASELINES = (MOVE_COUNTS, POPULAR_UNVISITED)


def params(*changes):
    return Params.parse(read_changed(TEMPLATE / "params.yaml", changes))


def test_params_yaml_lists_every_model_and_states_the_true_defaults():
    listed = params("translation.pairs=[]", "models.trees={}")  # which is there as a comment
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
        ("models.gmm={class: 'a:B'}", "the name gmm is taken"),
        ("models.champion={class: 'a:B'}", "the name champion is taken"),
        *[(f"models.{name}={{class: 'a:B'}}", f"the name {name} is taken") for name in NEXT_PLACE_BASELINES],
        ("models.v2={class: 'a:B'}", "the name v2 is taken"),
        ("models={gmm: {}, 'a; b': {class: 'a:B'}}", "'a; b' cannot name a model"),
        ("pair_models={../up: {class: 'a:B'}}", "'../up' cannot name a model"),
        ("models.mine={class: my_models.py}", "must be module:Class"),
        ("models.mine={class: null}", "must be module:Class"),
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
    assert "by: party" in written
    assert "# must divide a day" in written
    assert "already has" in run(tmp_path, "mobility", "init", ".", "--demo", status=2)
    assert (tmp_path / "params.yaml").read_text() == written
