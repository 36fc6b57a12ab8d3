"""`mobility upgrade` on the files alone. `tests/stored/test_workspace.py` upgrades a whole released workspace."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flows.workspace.params import read_changed
from flows.workspace.paths import TEMPLATE
from flows.workspace.revisions import latest_revision, shipped_params, shipped_stages
from flows.workspace.yaml_files import parse_yaml, read_yaml, yaml_text
from flows.workspace.yaml_merge import merge_yaml
from tests.workspaces import run

OLD = """\
stages:
  first:
    cmd: one
    deps: [a, b]
  dropped:
    cmd: gone
  last:
    cmd: two  # shipped remark
"""
NEW = """\
stages:
  first:
    cmd: one --better
    deps: [a, c]
  added:
    cmd: three
  last:
    cmd: two  # shipped remark
"""


def merged(own, old=OLD, new=NEW, keep_values=False):
    return merge_yaml(own, old, new, keep_values=keep_values)


def keys(document, prefix=""):
    nested = (keys(value, f"{prefix}{key}.") for key, value in document.items() if isinstance(value, dict))
    return {prefix + key for key in document}.union(*nested)


@pytest.fixture
def released(tmp_path):
    (tmp_path / "dvc.yaml").write_bytes(shipped_stages(1).read_bytes())
    (tmp_path / "params.yaml").write_bytes(shipped_params(1).read_bytes())
    return tmp_path


def test_the_latest_revision_is_what_a_new_workspace_gets():
    """If this fails, add a revision: see "Changing dvc.yaml or params.yaml" in docs/architecture.md."""
    latest, stages = latest_revision(), read_yaml(TEMPLATE / "dvc.yaml")
    assert stages == read_yaml(shipped_stages(latest))
    assert stages["stages"]["code"]["meta"]["revision"] == latest
    assert keys(read_yaml(TEMPLATE / "params.yaml")) == keys(read_yaml(shipped_params(latest)))


def test_an_untouched_file_becomes_the_new_one():
    assert merged(OLD).text == NEW


def test_the_users_stages_dependencies_and_comments_stay():
    own = "# Ours.\n" + OLD.replace("[a, b]", "[a, mine, b]  # needs ours") + "  own:\n    cmd: 'four'  # monthly\n"
    expected = (
        "# Ours.\n" + NEW.replace("[a, c]", "[a, mine, c]  # needs ours") + "  own:\n    cmd: 'four'  # monthly\n"
    )
    assert merged(own).text == expected


def test_a_stage_that_the_user_removed_stays_out():
    result = merged("stages:\n  last:\n    cmd: two\n")
    assert list(parse_yaml(result.text, "")["stages"]) == ["added", "last"]


def test_where_both_changed_a_value_the_users_stays_and_is_named():
    result = merged(OLD.replace("cmd: one", "cmd: nice one"))
    assert parse_yaml(result.text, "")["stages"]["first"]["cmd"] == "nice one"
    assert result.conflicts == ["stages.first.cmd"]


def test_a_comment_on_a_line_that_goes_is_kept_at_the_end():
    assert merged(OLD.replace("cmd: gone", "cmd: gone  # ask the night shift")).text.endswith("# ask the night shift\n")


def test_a_new_setting_comes_with_its_comment_and_a_new_default_changes_nothing():
    old = "split:\n  by: user    # or time\n\nwindow: 6\n"
    new = "split:\n  by: party   # or user\n  seed: 0     # of the split\n\nwindow: 6\n"
    own = "split:\n  by: user    # or time\n\n# Ours.\nwindow: 3\n"
    expected = "split:\n  by: user    # or time\n  seed: 0     # of the split\n\n# Ours.\nwindow: 3\n"
    assert merged(own, old, new, keep_values=True).text == expected


CHANGES = ["window=3", "input={timezone: UTC}", "input.columns={user: sim}", "models={gmm: {}}", "simulate={}"]
CHANGES += ["input={}", "translation.pairs=[[NO, '48']]", "registry.prefix=team-", "clean.years=[2020, 2030]"]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(CHANGES), unique=True))
def test_any_released_settings_keep_their_values_and_gain_the_new_keys(changes):
    own = read_changed(shipped_params(1), changes)
    old, new = shipped_params(1).read_text(), shipped_params(latest_revision()).read_text()
    result = merged(yaml_text(own), old, new, keep_values=True)
    upgraded = parse_yaml(result.text, "")
    assert keys(upgraded) == keys(own) | (keys(parse_yaml(new, "")) - keys(parse_yaml(old, "")))
    for key, value in own.items():
        assert upgraded[key] == value or value.items() <= upgraded[key].items()
    assert merged(result.text, old, new, keep_values=True).changes == []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_upgrade_backs_up_what_it_changes_and_can_be_repeated(released, newline):
    for name in ("dvc.yaml", "params.yaml"):
        (released / name).write_text((released / name).read_text(), newline=newline)
    earlier = {name: (released / name).read_bytes() for name in ("dvc.yaml", "params.yaml")}
    assert "params.yaml: added input.crs" in run(released, "mobility", "upgrade")
    (backup,) = (released / ".mobility/backups").iterdir()
    assert {file.name: file.read_bytes() for file in backup.iterdir()} == earlier
    assert (released / "dvc.yaml").read_text() == shipped_stages(latest_revision()).read_text()
    assert read_yaml(released / "params.yaml")["input"]["timezone"] == "Europe/Rome"

    upgraded = {name: (released / name).read_bytes() for name in earlier}
    assert run(released, "mobility", "upgrade") == "The workspace is up to date.\n"
    assert {name: (released / name).read_bytes() for name in earlier} == upgraded


def test_a_faulty_setting_stops_the_upgrade_before_anything_changes(released):
    (released / "params.yaml").write_text(shipped_params(1).read_text().replace("window: 6", "window: six"))
    assert "window cannot be 'six'" in run(released, "mobility", "upgrade", status=2)
    assert (released / "dvc.yaml").read_bytes() == shipped_stages(1).read_bytes()


def test_a_workspace_of_a_later_release_is_refused(released):
    stages = shipped_stages(latest_revision()).read_text()
    (released / "dvc.yaml").write_text(stages.replace(f"revision: {latest_revision()}", "revision: 999"))
    for command in (["upgrade"], ["stage", "code"]):
        assert "later release" in run(released, "mobility", *command, status=2)
