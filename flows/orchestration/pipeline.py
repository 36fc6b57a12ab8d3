"""The graph of `dvc.yaml`, run one step at a time. A step is one stage, or all the snapshots together."""

import os
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from flows.orchestration.dvc_internals import DvcBusyError, DvcProject, DvcStage
from flows.orchestration.faults import error_of_status, hide_traceback
from flows.orchestration.tether import PYTHON_MODULE, tethered
from flows.workspace.locking import LOCK_HELD_VARIABLE
from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError

SNAPSHOTS = "snapshots"  # the one step that stands for every `.dvc` file
ERROR_PREFIX = "Error: "  # with which `mobility` begins its last words

_TRACEBACK_START = "Traceback (most recent call last)"
_POLL_SECONDS = 1

T = TypeVar("T")


class Pipeline:
    """For the holder of the workspace's lock. Each line that the steps print goes to `say`."""

    def __init__(self, workspace: Workspace, project: DvcProject, say: Callable[[str], None]) -> None:
        self._workspace = workspace
        self._project = project
        self._say = say
        self._when_idle(project.require_idle)
        stages = project.read_stages()
        self._stages_of_step: dict[str, list[str]] = {}
        for stage in stages:
            self._stages_of_step.setdefault(_step_of(stage), []).append(stage.name)
        self.needs = _direct_needs(stages)

    def run(self, step: str) -> bool:
        """Bring one step up to date. False if it already was, which costs no process."""
        changed = self._when_idle(lambda: self._changed_stages(step))
        if step == SNAPSHOTS:
            self._require_files(changed)
        if changed:
            self._run_process(step, [*PYTHON_MODULE, "flows.orchestration.dvc_internals", *changed])
        return bool(changed)

    def prune(self) -> None:
        """Apply `retention`. It changes `dvc.lock` and the snapshots, so the steps need a new `Pipeline` after it."""
        self._run_process("prune", [*PYTHON_MODULE, "flows", "prune", "--yes"])

    def _changed_stages(self, step: str) -> list[str]:
        self._project.require_idle()
        return [stage for stage in self._stages_of_step[step] if self._project.is_changed(stage)]

    def _require_files(self, snapshots: Sequence[str]) -> None:
        for snapshot in snapshots:
            if missing := self._project.missing_outputs(snapshot):
                raise SettingsError(f"The files of {', '.join(missing)} are missing. Run `dvc checkout` or `dvc pull`.")

    def _run_process(self, step: str, command: list[str]) -> None:
        printed = []
        with tethered(command, cwd=self._workspace.root, env=_stage_environment(), stdout=subprocess.PIPE) as process:
            for line in self._without_tracebacks(step, process.stdout or ()):
                if line.strip():
                    printed.append(line)
                    self._say(line)
            exit_status = process.wait()
        if exit_status:
            message = _error_message(printed) or f"{step} failed with exit status {exit_status}."
            raise error_of_status(exit_status, message)

    def _without_tracebacks(self, step: str, lines: Iterable[str]) -> Iterator[str]:
        """The lines, with a note in place of each traceback."""
        traceback: list[str] = []
        for line in lines:
            if traceback and line.startswith(ERROR_PREFIX):
                yield hide_traceback(self._workspace, step, "".join(traceback))
                traceback = []
            if traceback or _TRACEBACK_START in line:
                traceback.append(line)
            else:
                yield line.rstrip()
        if traceback:
            yield hide_traceback(self._workspace, step, "".join(traceback))

    def _when_idle(self, ask_dvc: Callable[[], T]) -> T:
        """Wait for a `dvc repro` that somebody started by hand."""
        has_said_so = False
        while True:
            try:
                return ask_dvc()
            except DvcBusyError:
                if not has_said_so:
                    self._say("Waiting for another DVC command in this workspace to end.")
                    has_said_so = True
                time.sleep(_POLL_SECONDS)


def _step_of(stage: DvcStage) -> str:
    return stage.name if stage.has_command else SNAPSHOTS


def _direct_needs(stages: Sequence[DvcStage]) -> dict[str, set[str]]:
    """The steps in order, each with the steps that it follows, but for those that it already follows through others."""
    step_of = {stage.name: _step_of(stage) for stage in stages}
    ancestors: dict[str, set[str]] = {}
    needs = {}
    for stage in stages:
        step = step_of[stage.name]
        parents = {step_of[name] for name in stage.upstream}
        further_back = {ancestor for parent in parents for ancestor in ancestors[parent]}
        ancestors[step] = parents | further_back
        needs[step] = parents - further_back
    return needs


def _stage_environment() -> dict[str, str]:
    """In which `mobility` is this installation's, and does not wait for the lock that its caller holds."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return os.environ | {LOCK_HELD_VARIABLE: "1", "PATH": path, "PYTHONUNBUFFERED": "1"}


def _error_message(printed: Sequence[str]) -> str:
    """All from the first line that begins as an error does, if there is one."""
    _, _, message = "\n".join(["", *printed]).partition(f"\n{ERROR_PREFIX}")
    return message
