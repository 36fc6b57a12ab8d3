"""Raw exports under `data/raw`. Each snapshot is a folder that DVC versions."""

import logging
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from datetime import date
from fnmatch import fnmatch
from pathlib import Path, PurePath

from flows.workspace.locking import lock_workspace
from flows.workspace.params import SNAPSHOT_NAME
from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError, SettingsError
from mobility_core.files import atomic_write, read_json, remove, write_json
from mobility_core.records.file_names import masked, naming_no_user
from mobility_core.records.listing import NOT_DATA, folders_read, list_files, portable_path
from mobility_core.records.snapshots import Snapshot

log = logging.getLogger(__name__)


def check_sources(paths: Sequence[Path], workspace: Workspace) -> None:
    for path in paths:
        if workspace.raw.resolve().is_relative_to(path.resolve()):
            raise SettingsError(f"{path} holds the workspace itself. Name the files, or a folder of records alone.")


def add_snapshot(workspace: Workspace, events: Sequence[Path], cells: Sequence[Path], name: str | None = None) -> str:
    """Copy files into a new snapshot and version it. Returns its name: by default, today's date."""
    check_sources([*events, *cells], workspace)
    _refuse_to_mix(workspace, events)
    input = workspace.params.input
    with lock_workspace(workspace):
        name = name or _name_for_today(workspace)
        _check_name(workspace, name)
        number = 1 + max(map(_number, workspace.raw.glob("*/")), default=0)
        with atomic_write(workspace.raw / name) as draft, naming_no_user():
            _copy(events, input.mapped_event_columns, draft / "events")
            _copy(cells, input.mapped_cell_columns, draft / "cells")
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
            stray = masked(path.name)
            log.warning("data/raw/%s is not read, as it is no snapshot. `mobility add` makes one of it.", stray)
    folders = [workspace.raw / name for name in names]
    for folder in folders:
        if not folder.is_dir():
            raise SettingsError(
                f"The files of the snapshot {folder.name} are missing. Run `dvc checkout` or `dvc pull`."
            )
    return sorted(folders, key=lambda folder: (_number(folder), folder.name))


def stored_snapshots(workspace: Workspace) -> list[Snapshot]:
    """As the reader takes them. A simulated snapshot has the file `cells.csv` where the others have a folder."""
    return [
        Snapshot(folder.name, events=list(folder.glob("events")), cells=list(folder.glob("cells*")))
        for folder in snapshot_folders(workspace)
    ]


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


def _refuse_to_mix(workspace: Workspace, events: Sequence[Path]) -> None:
    """Simulated roamers would pass for real visitors in every model and figure."""
    if not workspace.params.simulate:
        return
    from mobility_core.records.simulator.season import SIMULATED_FILES  # the simulator is slow to import

    if not all(fnmatch(PurePath(file.name).name, SIMULATED_FILES) for file in list_files(events)):
        raise SettingsError(
            "This workspace holds simulated records, and real ones are not mixed with them. Make a workspace for yours "
            "with `mobility init DIR --events PATH`. Files from `mobility simulate` can be added here."
        )


def _copy(sources: Sequence[Path], mapped_columns: Sequence[str], folder: Path) -> None:
    """The files that the reader would read, each under as much of its path as it needs. Equal paths are kept apart."""
    folders = folders_read(mapped_columns)
    plans = [_planned_copies(source, folders) for source in sources]
    uses = Counter(target for plan in plans for target in plan.values())
    for number, plan in enumerate(plans, start=1):
        has_namesakes = any(uses[target] > 1 for target in plan.values())
        own_folder = folder / str(number) if has_namesakes else folder
        own_folder.mkdir(parents=True, exist_ok=True)  # so that the gate reports a source with no files
        for file, target in plan.items():
            (own_folder / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, own_folder / target)  # contents only, so that a read-only file's copy can be removed


def _planned_copies(source: Path, folders: int) -> dict[Path, PurePath]:
    """Where each file of a source goes."""
    plan = {}
    for file in list_files([source]):
        assert isinstance(file.source, Path)
        parts = portable_path(file, folders).parts
        target = PurePath(*map(_name_that_is_read, parts))
        plan[file.source] = target
        plan |= {companion: target.with_name(companion.name) for companion in file.companions}
    return plan


def _name_that_is_read(name: str) -> str:
    """The reader skips some names in a folder, by their start or their ending, though the user may name such a file.

    So `_export.csv` is copied as `data_export.csv.copy`, and `calls.md` as `datacalls.md.copy`.
    """
    return f"data{name}.copy" if NOT_DATA.fullmatch(name) else name
