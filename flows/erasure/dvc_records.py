"""What DVC's files say that each hash stands for: now, in every commit, and in the record of earlier erasures."""

import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from flows.workspace.paths import Workspace
from flows.workspace.yaml_files import read_yaml, yaml_text
from mobility_core.files import read_json, write_text

STORE_OUTPUTS = ("data/records", "reports/validation.json", "reports/validation.html")
TRACE_OUTPUTS = ("data/sequences", "data/within_steps", "data/links", "data/models")
PRIVATE_OUTPUTS = (*STORE_OUTPUTS, *TRACE_OUTPUTS, "data/raw", "data/scores")
"""Where stages write what may tell of single users. `dvc repro` makes all of it again."""

_LOCK_FILE = "dvc.lock"


class Output(NamedTuple):
    path: str
    hash: str

    def is_under(self, folders: Iterable[str]) -> bool:
        return any(PurePosixPath(self.path).is_relative_to(folder) for folder in folders)


@dataclass(frozen=True)
class Journal:
    """The hashes that erasures have dealt with, so that a later run can finish in the cache or go on to a remote."""

    replaced: set[str] = field(default_factory=set)  # raw files, of which all that stays is now somewhere else
    derived: set[str] = field(default_factory=set)  # private outputs of stages
    snapshots: set[str] = field(default_factory=set)  # the lists of files of this workspace's snapshots

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        file = cls._file(workspace)
        return cls(**{kind: set(hashes) for kind, hashes in read_json(file).items()}) if file.is_file() else cls()

    def joined(self, other: "Journal") -> Self:
        return type(self)(**{kind: hashes | vars(other)[kind] for kind, hashes in vars(self).items()})

    def add_to(self, workspace: Workspace) -> None:
        whole = self.joined(self.read(workspace))
        write_text(self._file(workspace), json.dumps({kind: sorted(hashes) for kind, hashes in vars(whole).items()}))

    @staticmethod
    def _file(workspace: Workspace) -> Path:
        return workspace.state / "erased.json"


def known_hashes(workspace: Workspace) -> Journal:
    """The journal, with all the snapshots and private outputs that are named now or in any commit or experiment."""
    snapshots = set(present_snapshots(workspace).values())
    outputs = present_outputs(workspace)
    for name, text in _committed_files(workspace):
        if name.endswith(".dvc"):
            snapshots |= {output.hash for output in outputs_in(text)}
        else:
            outputs += outputs_in(text)
    return Journal(derived=private_hashes(outputs), snapshots=snapshots).joined(Journal.read(workspace))


def private_hashes(outputs: Iterable[Output]) -> set[str]:
    return {output.hash for output in outputs if output.is_under(PRIVATE_OUTPUTS)}


def present_snapshots(workspace: Workspace) -> dict[str, str]:
    """The hash in each `.dvc` file of `data/raw`, by that file's name without its ending."""
    pointers = workspace.raw.glob("*.dvc")
    return {pointer.stem: output.hash for pointer in pointers for output in outputs_in(pointer.read_bytes())}


def present_outputs(workspace: Workspace) -> list[Output]:
    lock = workspace.root / _LOCK_FILE
    return outputs_in(lock.read_bytes()) if lock.is_file() else []


def users_own_files(workspace: Workspace) -> list[Output]:
    """What the user has versioned with `dvc add`, beside the snapshots."""
    listed = _git(workspace, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.dvc", ":!data/raw")
    pointers = [workspace.root / os.fsdecode(name) for name in listed.split(b"\0")]
    return [output for path in pointers if path.is_file() for output in outputs_in(path.read_bytes())]


def outputs_in(text: bytes) -> list[Output]:
    """Of a `dvc.lock`, a `.dvc` file or an entry of the run cache. One with a merge conflict in it has none."""
    try:
        document = YAML(typ="safe").load(text) or {}
    except YAMLError:
        return []
    return [output for stage in [document, *document.get("stages", {}).values()] for output in _outputs_of(stage)]


def unlock_stages(workspace: Workspace, folders: Iterable[str]) -> None:
    """Take the stages that write to these folders out of `dvc.lock`: they run again, and nothing pulls their past."""
    lock = workspace.root / _LOCK_FILE
    if not lock.is_file():
        return
    document = read_yaml(lock)
    for name, stage in list(document["stages"].items()):
        if any(output.is_under(folders) for output in _outputs_of(stage)):
            del document["stages"][name]
    write_text(lock, yaml_text(document))


def _outputs_of(stage: Mapping[str, Any]) -> list[Output]:
    return [Output(str(out["path"]), str(out["md5"])) for out in stage.get("outs", ()) if "md5" in out]


def _committed_files(workspace: Workspace) -> Iterator[tuple[str, bytes]]:
    """The name and the contents of each version of `dvc.lock` and of the snapshots' `.dvc` files."""
    listed = _git(
        workspace, "rev-list", "--all", "--reflog", "--full-history", "--objects", "--", _LOCK_FILE, "data/raw"
    )
    for line in listed.decode(errors="replace").splitlines():
        blob, _, name = line.partition(" ")
        if name.endswith((_LOCK_FILE, ".dvc")):
            yield name, _git(workspace, "cat-file", "-p", blob)


def _git(workspace: Workspace, *arguments: str) -> bytes:
    """Nothing, if the workspace has been copied without its history."""
    return subprocess.run(["git", *arguments], cwd=workspace.root, capture_output=True).stdout
