"""What a killed run leaves is removed by the next, and what a live run is using is not."""

import subprocess
import sys

import pytest

from flows.workspace.leftovers import remove_leftovers
from flows.workspace.paths import Workspace
from mobility_core.files import scratch_folder
from tests.workspaces import MARK, environment, run

STOPPED_SCORING = """
import os, sys
from flows.cli import main
from mobility_core.scoring import answers

answers.write_query = lambda *arguments: os._exit(9)
main(sys.argv[1:])
"""
KILLED_WRITER = """
import os, pathlib, sys
from mobility_core.files import atomic_write

with atomic_write(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("records")
    os._exit(9)
"""


def hidden(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob(".*") if path.name != ".gitignore")


def kill_writer(target):
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, target], env=environment()).returncode == 9


@pytest.mark.parametrize("command", ["score --out scores.csv", "stage code"])
def test_the_next_command_that_scores_or_trains_removes_what_stopped_scoring_left(workspace, command):
    run(workspace, sys.executable, "-c", STOPPED_SCORING, "score", "--out", "scores.csv", status=9)
    kill_writer(workspace / "data" / "scores" / "inbox" / "monday" / "predictions.csv")
    left = workspace.glob("data/work/.*/events/*.parquet")
    assert any(MARK.encode() in file.read_bytes() for file in left)
    run(workspace, "mobility", *command.split())
    assert hidden(workspace / "data") == []


def test_the_folders_of_a_live_run_and_the_users_own_stay(tmp_path):
    workspace = Workspace(tmp_path)
    own = workspace.raw / "may" / "events" / ".work-12345678"
    own.mkdir(parents=True)
    with scratch_folder("scoring", workspace.work) as live:
        before = hidden(tmp_path)
        kill_writer(workspace.raw / "june")
        assert hidden(tmp_path) != before
        remove_leftovers(workspace)
        assert hidden(tmp_path) == before
        assert live.is_dir()


def test_what_the_first_release_left_goes_too(tmp_path):
    workspace = Workspace(tmp_path)
    (workspace.work / ".scoring-k3_x9a2b" / "events").mkdir(parents=True)
    workspace.scores.mkdir()
    (workspace.scores / ".partial-4711-demo.csv").write_text("records")
    remove_leftovers(workspace)
    assert hidden(tmp_path) == []
