"""Raw exports under `data/raw`. Each snapshot is a folder that DVC versions."""

import logging
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from flows.workspace.locking import lock_workspace
from flows.workspace.params import SNAPSHOT_NAME
from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError, SettingsError
from mobility_core.files import atomic_write, read_json, remove, write_json

log = logging.getLogger(__name__)


def check_sources(paths: Sequence[Path], workspace: Workspace) -> None:
    for path in paths:
        if not path.exists():
            raise SettingsError(f"There is no file or folder {path}.")
        if workspace.raw.resolve().is_relative_to(path.resolve()):
            raise SettingsError(f"{path} holds the workspace itself. Name the files, or a folder of records alone.")


def add_snapshot(workspace: Workspace, events: Sequence[Path], cells: Sequence[Path], name: str | None = None) -> str:
    """Copy files into a new snapshot and version it. Returns its name: by default, today's date."""
    check_sources([*events, *cells], workspace)
    with lock_workspace(workspace):
        name = name or _name_for_today(workspace)
        _check_name(workspace, name)
        number = 1 + max(map(_number, workspace.raw.glob("*/")), default=0)
        with atomic_write(workspace.raw / name) as draft:
            _copy(events, draft / "events")
            _copy(cells, draft / "cells")
            write_json(draft / "snapshot.json", {"number": number})
        _version_with_dvc(workspace, name)
    return name


def snapshot_folders(workspace: Workspace) -> list[Path]:
    """In the order in which they were added."""
    added = {path.stem for path in workspace.raw.glob("*.dvc")}
    names = added | workspace.params.simulate.keys()
    if not names:
        raise SettingsError("The workspace has no snapshot. Add one with `mobility add`.")
    for path in workspace.raw.glob("[!.]*"):
        if path.name not in names and path.suffix != ".dvc":
            log.warning("data/raw/%s is not read, as it is no snapshot. `mobility add` makes one of it.", path.name)
    folders = [workspace.raw / name for name in names]
    for folder in folders:
        if not folder.is_dir():
            raise SettingsError(
                f"The files of the snapshot {folder.name} are missing. Run `dvc checkout` or `dvc pull`."
            )
    return sorted(folders, key=lambda folder: (_number(folder), folder.name))


def _name_for_today(workspace: Workspace) -> str:
    today = date.today().isoformat()
    name = today
    number = 1
    while _is_taken(workspace, name):
        number += 1
        name = f"{today}-{number}"
    return name


def _check_name(workspace: Workspace, name: str) -> None:
    if not re.match(SNAPSHOT_NAME, name) or name.endswith(".dvc"):
        raise SettingsError(f"A snapshot cannot be named {name!r}. Use letters, digits, '-', '_' and '.'.")
    if _is_taken(workspace, name):
        raise SettingsError(f"There is already a snapshot {name}. Choose another --name.")


def _is_taken(workspace: Workspace, name: str) -> bool:
    is_on_disk = (workspace.raw / name).exists() or (workspace.raw / f"{name}.dvc").exists()
    return is_on_disk or name in workspace.params.simulate


def _number(folder: Path) -> int:
    """A snapshot's place in the order of adding. A simulated one has 0."""
    file = folder / "snapshot.json"
    return int(read_json(file)["number"]) if file.is_file() else 0


def _version_with_dvc(workspace: Workspace, name: str) -> None:
    command = [sys.executable, "-m", "dvc", "--quiet", "--wait-for-lock", "add", f"data/raw/{name}"]
    if subprocess.run(command, cwd=workspace.root, stdout=subprocess.DEVNULL).returncode:
        remove(workspace.raw / name)
        raise MobilityError("DVC could not version the snapshot, so it was not added. Your files are untouched.")


def _copy(sources: Sequence[Path], folder: Path) -> None:
    """Contents only, so that a read-only source gives a copy that can be cleaned up. Equal names are kept apart."""
    names = [source.resolve().name for source in sources]
    for number, (source, name) in enumerate(zip(sources, names, strict=True), 1):
        target = folder / (name if names.count(name) == 1 else f"{number}/{name}")
        for file in source.rglob("*") if source.is_dir() else [source]:
            inside = file.relative_to(source)
            if file.is_file() and not any(part.startswith(".") for part in inside.parts):
                (target / inside).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target / inside)
