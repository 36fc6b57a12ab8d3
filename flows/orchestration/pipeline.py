"""The graph of `dvc.yaml`, run one step at a time."""

import json
import os
import re
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from dvc.exceptions import DvcException
from dvc.lock import LockError
from dvc.repo import Repo
from dvc.repo.reproduce import get_active_graph, plan_repro

from flows.orchestration.faults import TransientError, keep_traceback
from flows.orchestration.tether import PYTHON, tethered
from flows.workspace.locking import HOLDER
from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, SettingsError

SNAPSHOTS = "snapshots"  # the one step that stands for every `.dvc` file
_FINAL = {error.exit_status: error for error in (DataError, SettingsError)}
_ENDING = re.compile(r"^(?:Error: (?P<message>.*?)\n)?ERROR: (?P<dvc>.*)", re.DOTALL | re.MULTILINE)
_CHATTER = ("Running stage", "Updating lock file", "Generating lock file", "To track the", "To enable auto", "Use `dvc")


class Pipeline:
    """For the holder of the workspace's lock, in its root folder: DVC names stages relative to the current one."""

    def __init__(self, workspace: Workspace, repo: Any, tell: Callable[[str], None]) -> None:
        self._workspace, self._repo, self._tell = workspace, repo, tell
        self._wait_for_others()
        try:
            graph = get_active_graph(repo.index.graph)
        except DvcException as error:
            raise SettingsError(f"DVC cannot read the pipeline: {error}") from None
        self._stages: dict[str, list[Any]] = {}
        self.needs: dict[str, set[str]] = {}
        """The steps in order, each with those that it follows directly."""
        earlier: dict[str, set[str]] = {}
        for stage in plan_repro(graph):
            self._stages.setdefault(_step(stage), []).append(stage)
            read = set(map(_step, graph.successors(stage)))
            implied = {step for need in read for step in earlier[need]}
            self.needs[_step(stage)], earlier[_step(stage)] = read - implied, read | implied

    def run(self, step: str) -> bool:
        """Bring one step up to date. False if it already was, which costs no process."""
        self._wait_for_others()
        try:
            with self._repo.lock:
                changed = [stage for stage in self._stages[step] if stage.changed()]
        except DvcException as error:
            raise TransientError(str(error)) from None
        if step == SNAPSHOTS and (lost := [out for stage in changed for out in stage.outs if not out.exists]):
            raise SettingsError(f"The files of {lost[0]} are missing. Run `dvc checkout` or `dvc pull`.")
        if changed:
            self._reproduce(step, [stage.addressing for stage in changed])
        return bool(changed)

    def _reproduce(self, step: str, targets: list[str]) -> None:
        command = [*PYTHON, "dvc", "--wait-for-lock", "repro", "--single-item", *targets]
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
        environment = os.environ | {HOLDER: "1", "PATH": path, "PYTHONUNBUFFERED": "1"}
        said = []
        with tethered(command, cwd=self._workspace.root, env=environment, stdout=subprocess.PIPE) as process:
            for line in self._without_tracebacks(step, process.stdout or ()):
                if line.strip() and not line.startswith((*_CHATTER, "\tgit add", "\tdvc config")):
                    said.append(line)
                    self._tell(line)
            if process.wait():
                raise _failure(step, "\n".join(said))

    def _without_tracebacks(self, step: str, lines: Iterable[str]) -> Iterator[str]:
        held: list[str] = []
        for line in lines:
            if held and line.startswith(("Error: ", "ERROR: ")):
                yield keep_traceback(self._workspace, step, "".join(held))
                held = []
            if held or "Traceback (most recent call last)" in line:
                held.append(line)
            else:
                yield line.rstrip()
        if held:
            yield keep_traceback(self._workspace, step, "".join(held))

    def _wait_for_others(self) -> None:
        """A bare `dvc repro` holds DVC's main lock between its stages, and is in the file `rwlock` during them."""
        ledger, told = Path(self._repo.tmp_dir) / "rwlock", False
        while True:
            with suppress(LockError), self._repo.lock:
                if not _has_live_holder(ledger):
                    ledger.unlink(missing_ok=True)  # DVC would wait for a killed run whose process id is reused
                    return
            if not told:
                self._tell("Waiting for another DVC command in this workspace to end.")
                told = True
            time.sleep(1)


def open_repo(workspace: Workspace) -> Any:
    try:
        return Repo(str(workspace.root))
    except DvcException as error:
        raise SettingsError(f"DVC cannot open the workspace: {error}") from None


def _failure(step: str, output: str) -> Exception:
    """The error behind a failed `dvc repro`, which itself exits with 255 whatever the stage's status."""
    ending = _ENDING.search(output)
    if not ending:
        return TransientError(f"{step} was stopped before it ended.")
    if "are missing from 'params.yaml'" in ending["dvc"]:
        return SettingsError(ending["dvc"])
    status = re.search(r"exited with (\d+)\s*$", ending["dvc"])
    kind = _FINAL.get(int(status[1]), TransientError) if status else TransientError
    return kind(ending["message"] or ending["dvc"])


def _step(stage: Any) -> str:
    return str(stage.addressing) if stage.cmd else SNAPSHOTS


def _has_live_holder(ledger: Path) -> bool:
    try:
        locks = json.loads(ledger.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):  # none, or cut short by a kill
        return False
    readers = (holder for holders in locks.get("read", {}).values() for holder in holders)
    for holder in (*locks.get("write", {}).values(), *readers):
        with suppress(psutil.NoSuchProcess):
            words = psutil.Process(holder["pid"]).as_dict(["cmdline"], ad_value=["dvc"])["cmdline"]
            if any("dvc" in word for word in words or ()):
                return True
    return False
