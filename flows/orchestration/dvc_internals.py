"""All that relies on DVC's Python classes, which it does not promise to keep.

Its commands cannot give the graph or a stage's state without a process for each, nor a failed stage's exit status,
and they cannot delete single files from the cache or a remote.
`pyproject.toml` bounds DVC's version, and `tests/operations/test_pipeline.py` and `tests/erasure/test_commands.py` tell
whether a newer one fits.
"""

import logging
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import psutil
from dvc import rwlock
from dvc.dependency.param import MissingParamsError
from dvc.exceptions import DvcException
from dvc.fs import RemoteMissingDepsError
from dvc.lock import LockError
from dvc.repo import Repo
from dvc.repo.reproduce import get_active_graph, plan_repro
from dvc.stage.exceptions import StageCmdFailedError

from flows.orchestration.faults import TransientError
from mobility_core.errors import SettingsError


class DvcBusyError(Exception):
    """Another DVC command is at work in the workspace."""


@dataclass(frozen=True)
class DvcStage:
    name: str  # as DVC's commands take it: `train@lstm`, or the path of a `.dvc` file
    has_command: bool  # a `.dvc` file has none
    upstream: list[str]  # the stages whose outputs it reads


@dataclass(frozen=True)
class DvcStorage:
    """The cache or a remote. Its paths are those of its own file system."""

    remote_name: str | None  # None for the cache
    may_be_shared: bool  # with other workspaces
    _files: Any  # DVC's file system
    _root: str

    @property
    def title(self) -> str:
        return f"the DVC remote {self.remote_name}" if self.remote_name else "DVC's cache"

    @property
    def folder(self) -> Path | None:
        """None unless it is on this machine's file system."""
        return Path(self._root) if self._files.protocol == "local" else None

    def objects(self) -> dict[str, str]:
        """The path of each file, by its hash. That of a folder's list of files ends in `.dir`."""
        return {"".join(PurePath(path).parts[-2:]): path for path in self._find("files", "md5")}

    def run_entries(self) -> list[str]:
        return self._find("runs")

    def read(self, path: str) -> bytes:
        return bytes(self._files.cat_file(path))

    def fetch(self, path: str, target: Path) -> None:
        with self._files.open(path, "rb") as source, target.open("wb") as sink:
            shutil.copyfileobj(source, sink)

    def delete(self, path: str) -> None:
        self._files.rm_file(path)

    def delete_runs(self, entries: Sequence[str]) -> None:
        """Of the run cache. DVC fails on a folder there that has no entry, so such folders go too."""
        for entry in entries:
            self.delete(entry)
        for folder in list(self.folder.glob("runs/*/*/")) if self.folder else ():
            if not any(folder.iterdir()):
                folder.rmdir()

    def _find(self, *folder: str) -> list[str]:
        return list(self._files.find(self._files.join(self._root, *folder)))


class DvcProject:
    """For use in the workspace's root folder, as DVC names stages relative to the current one."""

    def __init__(self, root: Path) -> None:
        try:
            self._repo = Repo(str(root))
        except DvcException as error:
            raise SettingsError(f"DVC cannot open the workspace: {error}") from None
        self._stages: dict[str, Any] = {}

    def close(self) -> None:
        self._repo.close()

    @property
    def site_cache(self) -> Path:
        """A folder outside the workspace, where DVC remembers its files' names and hashes, and what remotes have."""
        return Path(self._repo.site_cache_dir)

    def cache(self) -> DvcStorage:
        root = self._repo.cache.local_cache_dir
        is_inside = Path(root).resolve().is_relative_to(Path(self._repo.root_dir).resolve())
        return DvcStorage(None, not is_inside, self._repo.cache.local.fs, root)

    def remote_names(self) -> list[str]:
        return sorted(self._repo.config["remote"])

    def remote(self, name: str) -> DvcStorage:
        try:
            remote = self._repo.cloud.get_remote(name)
        except (DvcException, RemoteMissingDepsError) as error:
            raise SettingsError(f"DVC cannot open the remote {name}: {error}") from None
        return DvcStorage(name, True, remote.fs, remote.path)

    def read_stages(self) -> list[DvcStage]:
        """In the order in which `dvc repro` runs them."""
        try:
            graph = get_active_graph(self._repo.index.graph)
        except DvcException as error:
            raise SettingsError(f"DVC cannot read the pipeline: {error}") from None
        self._stages = {stage.addressing: stage for stage in plan_repro(graph)}
        return [
            DvcStage(name, bool(stage.cmd), [upstream.addressing for upstream in graph.successors(stage)])
            for name, stage in self._stages.items()
        ]

    def is_changed(self, stage: str) -> bool:
        with self._locked():
            return bool(self._stages[stage].changed())

    def missing_outputs(self, stage: str) -> list[str]:
        return [str(output) for output in self._stages[stage].outs if not output.exists]

    def require_idle(self) -> None:
        """Raise `DvcBusyError` if another command has the repository, or is running one of its stages."""
        with self._locked(), self._stage_locks() as locks:
            # DVC frees a killed run's locks itself, unless its process id has since gone to another program, as it
            # often has in a container that was restarted. For that case it has no command.
            for path, holder in list(locks["write"].items()):
                if not _is_alive(holder):
                    del locks["write"][path]
            for holders in locks["read"].values():
                holders[:] = filter(_is_alive, holders)
            is_busy = bool(locks["write"]) or any(locks["read"].values())
        if is_busy:
            raise DvcBusyError

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._repo.lock:
                yield
        except LockError:
            raise DvcBusyError from None
        except DvcException as error:
            raise TransientError(str(error)) from None

    def _stage_locks(self) -> Any:
        """A context in which DVC's record of who reads and writes each path can be changed."""
        record = Path(self._repo.tmp_dir, rwlock.RWLOCK_FILE)
        if record.is_file() and not record.stat().st_size:  # a kill or a full disk stopped DVC as it wrote
            record.write_text("{}")
        hardlink_lock = self._repo.config["core"].get("hardlink_lock", False)
        return rwlock._edit_rwlock(self._repo.tmp_dir, self._repo.fs, hardlink_lock)


def _is_alive(holder: dict[str, Any]) -> bool:
    """Whether the process with a holder's id is still the one that took the lock."""
    try:
        words = psutil.Process(holder["pid"]).cmdline()
    except (psutil.NoSuchProcess, psutil.ZombieProcess):
        return False
    except psutil.AccessDenied:
        return True
    return bool(words) and ("dvc" in " ".join(words) or holder["cmd"].endswith(words[-1]))


def reproduce(stages: Sequence[str]) -> int:
    """As `dvc repro --single-item`, but it prints no advice, and returns the exit status of a stage that fails."""
    logging.getLogger("dvc").setLevel(logging.WARNING)
    try:
        with Repo(_wait_for_lock=True) as repo:
            repo.reproduce(list(stages), single_item=True)
    except DvcException as error:
        cause = error.__cause__ or error
        if isinstance(cause, StageCmdFailedError):
            return _exit_status(cause)
        print(f"Error: {cause}", file=sys.stderr)
        return SettingsError.exit_status if isinstance(cause, MissingParamsError) else TransientError.exit_status
    return 0


def _exit_status(error: Exception) -> int:
    """DVC keeps it only in the exception's text. For a stage that a signal ended, it is negative."""
    status = re.search(r"exited with (\d+)$", str(error))
    return int(status.group(1)) if status else TransientError.exit_status


if __name__ == "__main__":
    sys.exit(reproduce(sys.argv[1:]))
