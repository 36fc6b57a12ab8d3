"""Taking a snapshot out. Its cell tables stay, as a snapshot of their own."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from flows.erasure import places
from flows.erasure.cached import CacheRule, PlannedChanges, cache_steps
from flows.erasure.dvc_records import PRIVATE_OUTPUTS
from flows.erasure.plan import LockedWorkspace, Plan, Step, counted, megabytes
from flows.workspace import snapshots
from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, SettingsError
from mobility_core.files import atomic_write, remove
from mobility_core.hashing import digest
from mobility_core.records.cell_history import SecondsSpan
from mobility_core.records.parsed_files import rows_by_hour
from mobility_core.records.snapshots import Snapshot, parse_records, period_of
from mobility_core.records.store import EventStore


def plan_remove(locked: LockedWorkspace, name: str, with_cells: bool) -> Plan:
    """The folder goes last, so that the name is known until all else is done."""
    workspace = locked.workspace
    folder = _folder_of(workspace, name)
    keeps_cells = (folder / "cells").is_dir() and not with_cells
    if keeps_cells and not (folder / "events").exists():
        raise SettingsError(f"The snapshot {name} has only a cell table. To remove that, add --cells.")
    parts = [folder / "events"] if keeps_cells else [folder / "events", folder / "cells"]
    files = [path for part in parts for path in part.rglob("*") if path.is_file()]

    store = EventStore(workspace.records)
    stored = store.files_of(name)
    left = [file for file in store.files if file not in stored]
    is_in_training = bool(stored) or not store.is_filled
    planned = PlannedChanges(
        files={path.relative_to(workspace.raw).as_posix() for path in files},
        folders=PRIVATE_OUTPUTS if is_in_training else (),
    )

    def unlist() -> None:
        places.note_replaced(workspace, files)
        remove(workspace.raw / f"{name}.dvc")

    size = megabytes(sum(path.stat().st_size for path in files))
    cells_snapshot = _name_for_cells(workspace, folder)
    steps = [
        *([places.derived_step(locked), places.working_files_step(locked)] if is_in_training else []),
        places.store_step(locked, rows_by_hour(stored).total(), lambda: left),
        *([Step("data/raw", "", partial(_keep_cells, locked, folder, cells_snapshot))] if keeps_cells else []),
        Step(locked.name_of(folder), counted(len(files), "file", f" ({size})") or "its folder", unlist),
        *cache_steps(locked, CacheRule(), planned),
        Step(locked.name_of(folder), "", partial(snapshots.delete_snapshot, workspace, name)),
    ]
    return Plan(steps, notes=[f"Its cell table stays, as the snapshot {cells_snapshot}."] if keeps_cells else [])


def _folder_of(workspace: Workspace, name: str) -> Path:
    """A removal that was interrupted has left a folder with no `.dvc` file."""
    if name in workspace.params.simulate:
        raise SettingsError(f"The snapshot {name} is simulated. Take it out of `simulate` in params.yaml.")
    half_removed = {path.name for path in snapshots.strays(workspace) if (path / snapshots.DESCRIPTION_FILE).is_file()}
    names = snapshots.added_names(workspace) | half_removed
    if name not in names:
        raise SettingsError(f"There is no snapshot {name}. The snapshots are: {', '.join(sorted(names)) or 'none'}.")
    return snapshots.require_files(workspace.raw / name)


def _name_for_cells(workspace: Workspace, folder: Path) -> str:
    """One that is free, or that an interrupted run has given to this very table."""
    name = f"{folder.name}-cells"
    number = 1
    while snapshots.is_taken(workspace, name) and not _is_copy_of_cells(workspace.raw / name, folder):
        number += 1
        name = f"{folder.name}-cells-{number}"
    return name


def _is_copy_of_cells(copy: Path, folder: Path) -> bool:
    has_same_place = snapshots.number_of(copy) == snapshots.number_of(folder)
    return has_same_place and not (copy / "events").exists() and digest(copy / "cells") == digest(folder / "cells")


def _keep_cells(locked: LockedWorkspace, folder: Path, name: str) -> None:
    """They keep their place in the order of the snapshots, and the period for which they came."""
    with atomic_write(locked.workspace.raw / name) as draft:
        shutil.copytree(folder / "cells", draft / "cells", copy_function=shutil.copyfile)
        shutil.copyfile(folder / snapshots.DESCRIPTION_FILE, draft / snapshots.DESCRIPTION_FILE)
        snapshots.note_period(draft, _period(locked, folder))
    snapshots.version_snapshot(locked.workspace, name)


def _period(locked: LockedWorkspace, folder: Path) -> SecondsSpan | None:
    """None if the events cannot be read."""
    params = locked.workspace.params
    store = EventStore(locked.workspace.records)
    snapshot = Snapshot(folder.name, [folder / "events"], [folder / "cells"])
    with suppress(DataError):
        input = store.input if store.is_filled else params.input
        return period_of(parse_records([snapshot], input, params.clean, locked.scratch).files)
    return None
