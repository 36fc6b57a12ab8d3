"""Raw exports under `data/raw`. Each snapshot is a folder that DVC versions."""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from datetime import date
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import Any

from flows.workspace.dvc_commands import DvcCommandError, run_dvc
from flows.workspace.forgotten import LIST_NAME, read_forgotten
from flows.workspace.locking import lock_workspace
from flows.workspace.params import SNAPSHOT_NAME
from flows.workspace.paths import Workspace
from mobility_core.erasure.raw_files import plan_forgetting
from mobility_core.errors import DataError, MobilityError, SettingsError
from mobility_core.files import atomic_write, read_json, remove, scratch_folder, write_json
from mobility_core.records.cell_history import SecondsSpan
from mobility_core.records.file_names import masked, naming_no_user
from mobility_core.records.listing import NOT_DATA, folders_read, list_files, portable_path
from mobility_core.records.snapshots import Snapshot

log = logging.getLogger(__name__)

DESCRIPTION_FILE = "snapshot.json"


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
        number = 1 + max(map(number_of, workspace.raw.glob("*/")), default=0)
        with atomic_write(workspace.raw / name) as draft, naming_no_user():
            _copy(events, input.mapped_event_columns, draft / "events")
            _copy(cells, input.mapped_cell_columns, draft / "cells")
            write_json(draft / DESCRIPTION_FILE, {"number": number})
            keep_forgotten_out(workspace, draft)
        try:
            version_snapshot(workspace, name)
        except DvcCommandError:
            remove(workspace.raw / name)
            message = "DVC could not version the snapshot, so it was not added. Your files are untouched."
            raise MobilityError(message) from None
    return name


def keep_forgotten_out(workspace: Workspace, draft: Path) -> None:
    """Erase the forgotten users from the folder of a new snapshot."""
    erasure = plan_forgetting(draft / "events", draft, workspace.params.input, read_forgotten(workspace))
    if erasure.unreadable:
        raise DataError(f"{erasure.unreadable[0]}\nNothing was added, since it may hold users who were forgotten.")
    erasure.apply()
    if erasure.files:
        log.info(f"Rows of forgotten users that were left out: {sum(file.rows for file in erasure.files):,}.")


def version_snapshot(workspace: Workspace, name: str) -> None:
    run_dvc(workspace, "add", f"data/raw/{name}")


def delete_snapshot(workspace: Workspace, name: str) -> None:
    """A folder with no `.dvc` file is not read, and a `.dvc` file with no folder stops every run."""
    remove(workspace.raw / f"{name}.dvc")
    with scratch_folder("removed", workspace.raw) as hidden:  # so that no part of it is left if this is stopped
        (workspace.raw / name).rename(hidden / name)


def note_period(folder: Path, period: SecondsSpan | None) -> None:
    """Before a snapshot loses its events, which say for which time its cell tables hold."""
    if period:
        write_json(folder / DESCRIPTION_FILE, _description(folder) | {"period": period})


def added_names(workspace: Workspace) -> set[str]:
    """Those of the snapshots that are not simulated."""
    return {path.stem for path in workspace.raw.glob("*.dvc")} - {LIST_NAME}


def strays(workspace: Workspace) -> list[Path]:
    """The files and folders in `data/raw` that are no snapshots."""
    known = {*added_names(workspace), *workspace.params.simulate, LIST_NAME}
    return [path for path in sorted(workspace.raw.glob("[!.]*")) if path.name not in known and path.suffix != ".dvc"]


def snapshot_folders(workspace: Workspace) -> list[Path]:
    """All that a run reads, in the order in which they were added."""
    if not added_names(workspace) and not workspace.params.simulate:
        raise SettingsError("The workspace has no snapshot. Add one with `mobility add`.")
    for path in strays(workspace):
        log.warning("data/raw/%s is not read, as it is no snapshot. `mobility add` makes one of it.", masked(path.name))
    for name in workspace.params.simulate:
        require_files(workspace.raw / name)
    return existing_folders(workspace)


def existing_folders(workspace: Workspace) -> list[Path]:
    """As `snapshot_folders`, without the simulated ones that no run has made yet. There may be none."""
    added = [require_files(workspace.raw / name) for name in added_names(workspace)]
    simulated = filter(Path.is_dir, (workspace.raw / name for name in workspace.params.simulate))
    return sorted({*added, *simulated}, key=lambda folder: (number_of(folder), folder.name))


def require_files(folder: Path) -> Path:
    if not folder.is_dir():
        raise SettingsError(f"The files of the snapshot {folder.name} are missing. Run `dvc checkout` or `dvc pull`.")
    return folder


def stored_snapshots(workspace: Workspace) -> list[Snapshot]:
    return list(map(as_snapshot, snapshot_folders(workspace)))


def as_snapshot(folder: Path) -> Snapshot:
    """As the reader takes it. A simulated snapshot has the file `cells.csv` where the others have a folder."""
    period = _description(folder).get("period")
    return Snapshot(
        folder.name,
        events=list(folder.glob("events")),
        cells=list(folder.glob("cells*")),
        erased_period=SecondsSpan(*period) if period else None,
    )


def _name_for_today(workspace: Workspace) -> str:
    today = date.today().isoformat()
    name = today
    number = 1
    while is_taken(workspace, name):
        number += 1
        name = f"{today}-{number}"
    return name


def _check_name(workspace: Workspace, name: str) -> None:
    if not re.match(SNAPSHOT_NAME, name) or name.endswith(".dvc"):
        raise SettingsError(f"A snapshot cannot be named {name!r}. Use letters, digits, '-', '_' and '.'.")
    if is_taken(workspace, name):
        raise SettingsError(f"There is already a snapshot {name}. Choose another --name.")


def is_taken(workspace: Workspace, name: str) -> bool:
    is_on_disk = (workspace.raw / name).exists() or (workspace.raw / f"{name}.dvc").exists()
    return is_on_disk or name in workspace.params.simulate


def number_of(folder: Path) -> int:
    """A snapshot's place in the order of adding. A simulated one has 0."""
    return int(_description(folder).get("number", 0))


def _description(folder: Path) -> dict[str, Any]:
    file = folder / DESCRIPTION_FILE
    return dict(read_json(file)) if file.is_file() else {}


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
