"""An erasure as a list of steps, which is shown before any is taken."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from tabulate import tabulate

from flows.orchestration.dvc_internals import DvcBusyError, DvcProject, DvcStorage
from flows.workspace.locking import BusyError, lock_workspace
from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError
from mobility_core.files import scratch_folder

_BYTES_A_MEGABYTE = 1e6


class Step(NamedTuple):
    """Each can be taken again after an interruption. One with no `loss` only tidies up, and is not shown."""

    place: str
    loss: str  # what goes from there, in words that hold no id
    take: Callable[[], object]


@dataclass(frozen=True)
class Plan:
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what the user should know before agreeing
    unreadable: list[str] = field(default_factory=list)  # why the reader refuses some files, which therefore stay

    @property
    def removes_anything(self) -> bool:
        return any(step.loss for step in self.steps)

    @property
    def table(self) -> str:
        rows = [(step.place, step.loss) for step in self.steps if step.loss]
        lines = tabulate(rows, tablefmt="plain", disable_numparse=True).splitlines()
        return "\n".join(f"  {line}" for line in lines)

    def carry_out(self) -> None:
        for step in self.steps:
            step.take()


@dataclass(frozen=True)
class LockedWorkspace:
    """A workspace that no other run is using, with the places where DVC keeps its files."""

    workspace: Workspace
    cache: DvcStorage
    remotes: Sequence[DvcStorage]  # those to erase from
    other_remotes: Sequence[str]  # the names of those that are left alone
    site_cache: Path  # where DVC keeps the names and hashes of the workspace's files
    scratch: Path

    def name_of(self, path: Path) -> str:
        root = self.workspace.root
        return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


@contextmanager
def lock_for_erasure(workspace: Workspace, with_remotes: bool) -> Iterator[LockedWorkspace]:
    """Wait for training and for the inbox, and keep both waiting. `mobility score` goes on."""
    with (
        lock_workspace(workspace),
        FileLock(workspace.inbox_lock),
        scratch_folder("erasure", workspace.work) as scratch,
    ):
        with closing(DvcProject(workspace.root)) as project:
            try:
                project.require_idle()
            except DvcBusyError:
                raise BusyError("A DVC command is using this workspace. Try again when it has ended.") from None
            names = project.remote_names()
            if with_remotes and not names:
                raise SettingsError("The workspace has no DVC remote. Leave out --remote.")
            locked = LockedWorkspace(
                workspace=workspace,
                cache=project.cache(),
                remotes=[project.remote(name) for name in names] if with_remotes else [],
                other_remotes=[] if with_remotes else names,
                site_cache=project.site_cache,
                scratch=scratch,
            )
        yield locked


def counted(number: int, noun: str, remark: str = "") -> str:
    """A step's loss, such as `1 file` or `1,200 rows`. It is empty for none."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}{remark}" if number else ""


def rows_in_files(rows: int, files: int) -> str:
    return counted(rows, "row", f" in {counted(files, 'file')}") or counted(files, "file")


def megabytes(size: int) -> str:
    return f"{size / _BYTES_A_MEGABYTE:,.1f} MB"
