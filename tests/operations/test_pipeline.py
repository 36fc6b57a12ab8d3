"""Real DVC, on a graph of shell commands."""

import json
import os
import subprocess
from contextlib import closing

import pytest

from flows.orchestration.dvc_internals import DvcProject
from flows.orchestration.faults import TransientError
from flows.orchestration.pipeline import Pipeline
from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, SettingsError
from tests.operations.service import hung_stage
from tests.workspaces import MARK, environment

GRAPH = """stages:
  last: {cmd: cp made copied, deps: [made], outs: [copied]}
  first: {cmd: sh script, deps: [script], outs: [made]}
"""


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc/config").write_text("[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n")
    (tmp_path / "dvc.yaml").write_text(GRAPH)
    workspace = Workspace(tmp_path)
    with closing(DvcProject(tmp_path)) as project:
        yield lambda tell: Pipeline(workspace, project, tell)


@pytest.mark.parametrize(("status", "kind"), [(65, DataError), (2, SettingsError), (74, TransientError)])
def test_a_stages_status_and_message_come_through_dvc(opened, tmp_path, status, kind):
    (tmp_path / "script").write_text(f"echo working; printf 'Error: the cause.\\nThe remedy.\\n' >&2; exit {status}")
    with pytest.raises(kind, match=r"^the cause.\nThe remedy.$"):
        opened(print).run("first")


def test_a_missing_setting_is_no_passing_fault(opened, tmp_path):
    (tmp_path / "params.yaml").write_text("other: 1")
    (tmp_path / "dvc.yaml").write_text("stages: {first: {cmd: date, params: [window]}}")
    with pytest.raises(SettingsError, match="window"):
        opened(print).run("first")


def test_a_traceback_stays_under_data(opened, tmp_path):
    (tmp_path / "script").write_text(f"""python -c 'int("{MARK}")'""")
    told = []
    with pytest.raises(TransientError) as raised:
        opened(told.append).run("first")
    assert MARK not in f"{told}{raised.value}"
    assert any("data/work/faults/first.txt" in line for line in told)
    assert MARK in (tmp_path / "data/work/faults/first.txt").read_text()


def test_it_waits_for_a_bare_dvc_repro_and_repeats_none_of_its_work(opened, tmp_path):
    (tmp_path / "script").write_text("echo $$ > pid; mv pid hung; until test -e go; do sleep 0.1; done; date > made")
    with subprocess.Popen(["dvc", "repro"], cwd=tmp_path, env=environment()) as bare:
        hung_stage(tmp_path)
        try:
            pipeline = opened(lambda line: line.startswith("Waiting") and (tmp_path / "go").touch())
            assert (tmp_path / "copied").exists()
        finally:
            (tmp_path / "go").touch()
    assert bare.returncode == 0
    assert list(pipeline.needs.items()) == [("first", set()), ("last", {"first"})]
    assert [pipeline.run(step) for step in pipeline.needs] == [False, False]


def test_the_lock_of_a_killed_run_is_cleared_even_if_its_process_id_is_in_use(opened, tmp_path):
    (tmp_path / "script").write_text("date > made")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        stale = {"write": {os.fspath(tmp_path / "made"): {"pid": other.pid, "cmd": "dvc repro"}}}
        (tmp_path / ".dvc/tmp/rwlock").write_text(json.dumps(stale))
        assert opened(print).run("first")


def test_the_record_of_locks_that_a_kill_left_empty_stops_nothing(opened, tmp_path):
    (tmp_path / "script").write_text("date > made")
    (tmp_path / ".dvc/tmp/rwlock").write_text("")
    assert opened(print).run("first")


def test_only_what_the_stage_prints_is_passed_on(opened, tmp_path):
    (tmp_path / "script").write_text("echo working; date > made")
    told = []
    opened(told.append).run("first")
    assert told == ["working"]


def test_a_stage_that_is_killed_may_be_tried_again(opened, tmp_path):
    (tmp_path / "script").write_text("kill -9 $$")
    with pytest.raises(TransientError, match="first failed"):
        opened(print).run("first")


def test_a_snapshot_that_was_not_pulled_is_named(opened, tmp_path):
    (tmp_path / "week.dvc").write_text(f"outs:\n- {{path: week, md5: {'a' * 32}, hash: md5}}\n")
    with pytest.raises(SettingsError, match=r"week are missing. Run `dvc checkout` or `dvc pull`"):
        opened(print).run("snapshots")
