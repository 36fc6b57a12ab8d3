"""The workspace's list of forgotten users, of which there are two copies.

DVC versions one, so that it reaches clones. The other is outside git and DVC, so that no checkout takes it away.
"""

from pathlib import Path

from flows.workspace.dvc_commands import run_dvc
from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, SettingsError
from mobility_core.files import write_text
from mobility_core.records.forgotten import Forgotten

LIST_NAME = "_forgotten"  # in data/raw, where no snapshot can have this name


def read_forgotten(workspace: Workspace) -> Forgotten:
    """Everybody who is in either copy."""
    copies = [path for path in (_versioned_copy(workspace), _local_copy(workspace)) if path.is_file()]
    if not copies and _versioned_copy(workspace).with_suffix(".dvc").exists():
        raise SettingsError("The list of forgotten users is missing. Run `dvc checkout` or `dvc pull`.")
    try:
        return Forgotten.from_lines(line for path in copies for line in path.read_text("utf-8", "replace").splitlines())
    except DataError as error:
        names = " and ".join(path.relative_to(workspace.root).as_posix() for path in copies)
        raise DataError(f"{error} Look at {names}. Delete the damaged copy, and run `dvc checkout`.") from None


def keep_local_copy(workspace: Workspace, forgotten: Forgotten) -> None:
    if forgotten:
        write_text(_local_copy(workspace), forgotten.to_text())


def save_forgotten(workspace: Workspace, forgotten: Forgotten) -> None:
    keep_local_copy(workspace, forgotten)
    write_text(_versioned_copy(workspace), forgotten.to_text())
    run_dvc(workspace, "add", f"data/raw/{LIST_NAME}")


def _versioned_copy(workspace: Workspace) -> Path:
    return workspace.raw / LIST_NAME


def _local_copy(workspace: Workspace) -> Path:
    return workspace.state / "forgotten"
