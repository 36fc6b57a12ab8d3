"""A new workspace, from the project's own `dvc.yaml` and `params.yaml`."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flows.workspace.params import Params, read_changed, set_value
from flows.workspace.paths import TEMPLATE, Workspace
from flows.workspace.snapshots import add_snapshot, check_sources
from flows.workspace.yaml_files import yaml_text
from mobility_core.errors import SettingsError
from mobility_core.files import write_text
from mobility_core.models.catalog import CATALOG
from mobility_core.remote import local_inputs

COPIED_FILES = ("dvc.yaml", "expectations.yaml", ".dvc/config", "mlflow/server.env")

_WITHOUT_THE_DEMO = ("simulate={}", "translation.pairs=[]")


def create_demo(folder: Path, changes: Sequence[str]) -> None:
    """A workspace on simulated roamers."""
    _check_folder(folder)
    _create(Workspace(folder.resolve()), _checked_params(changes))


def create_workspace(folder: Path, events: Sequence[str], cells: Sequence[str], changes: Sequence[str]) -> str:
    """A workspace on these files, if a sample of them can be read. Returns how it is read, in words."""
    from flows.workspace.sample import check_sample, describe_sample

    workspace = Workspace(folder.resolve())
    _check_folder(folder)
    document = _checked_params([*_WITHOUT_THE_DEMO, *changes])
    scratch = workspace.root.parent  # on the workspace's disk, and the workspace itself may never be made
    with local_inputs(events, scratch) as event_paths, local_inputs(cells, scratch) as cell_paths:
        check_sources([*event_paths, *cell_paths], workspace)
        preview = check_sample(event_paths, cell_paths, Params.parse(document))
        set_value(document, "input.timezone", preview.input.timezone)
        _create(workspace, document, event_paths, cell_paths)
    return describe_sample(preview)


def _create(workspace: Workspace, params: Any, events: Sequence[Path] = (), cells: Sequence[Path] = ()) -> None:
    _write_files(workspace, params)
    is_new_repository = not (workspace.root / ".git").exists()
    if is_new_repository:
        _git(workspace, "init", "--quiet")
    tracked = [*COPIED_FILES, "params.yaml", ".gitignore"]
    if events:
        snapshot = add_snapshot(workspace, events, cells)
        tracked.append(f"data/raw/{snapshot}.dvc")
    if is_new_repository:
        _commit(workspace, tracked)


def _check_folder(folder: Path) -> None:
    """No file that is there may be overwritten."""
    if folder.exists() and not folder.is_dir():
        raise SettingsError(f"{folder} is a file. Name a folder for the workspace.")
    for name in (*COPIED_FILES, "params.yaml", "data/raw"):
        if (folder / name).exists():
            raise SettingsError(f"{folder} already has {name}. Name another folder, or add data with `mobility add`.")
    if not shutil.which("git"):
        raise SettingsError("A workspace is a git repository, and git was not found. Install git.")


def _checked_params(changes: Sequence[str]) -> Any:
    """The template's `params.yaml` with these changes, as a document with its comments."""
    template = TEMPLATE / "params.yaml"
    document = read_changed(template, changes)
    params = Params.parse(document)
    defaults = Params.read(template)
    for name, entry in CATALOG.items():  # a user's own model checks its settings when it is trained
        settings = params.model_settings(name)
        if settings and settings != defaults.model_settings(name):  # a network takes seconds to import
            entry.load().Settings.parse(settings, prefix=f"{entry.section}.{name}")
    return document


def _write_files(workspace: Workspace, params: Any) -> None:
    for name in COPIED_FILES:
        write_text(workspace.root / name, (TEMPLATE / name).read_text(encoding="utf-8"))
    write_text(workspace.params_file, yaml_text(params))
    gitignore = workspace.root / ".gitignore"
    separator = "\n" if gitignore.exists() else ""  # the user's own may end in mid-line
    with gitignore.open("a", encoding="utf-8") as file:
        file.write(separator + (TEMPLATE / ".gitignore").read_text(encoding="utf-8"))


def _commit(workspace: Workspace, files: Sequence[str]) -> None:
    """The first commit, which `dvc exp` and `dvc metrics diff` need. It is made even if git knows no user."""
    options = ["-c", "commit.gpgsign=false"]
    knows_user = (
        subprocess.run(["git", "var", "GIT_AUTHOR_IDENT"], cwd=workspace.root, capture_output=True).returncode == 0
    )
    if not knows_user:
        options += ["-c", "user.name=mobility-core", "-c", "user.email="]
    _git(workspace, "add", "--force", "--", *files)
    _git(workspace, *options, "commit", "--quiet", "--message", "Create the workspace")


def _git(workspace: Workspace, *arguments: str) -> None:
    done = subprocess.run(["git", *arguments], cwd=workspace.root, capture_output=True, text=True)
    if done.returncode:
        raise SettingsError(f"git failed in {workspace.root}: {done.stderr.strip()}")
