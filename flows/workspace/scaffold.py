"""A new workspace, from the project's own `dvc.yaml` and `params.yaml`."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML

from flows.workspace import params as params_file
from flows.workspace.params import Params
from flows.workspace.paths import TEMPLATE, Workspace
from flows.workspace.snapshots import add_snapshot, check_sources
from mobility_core.errors import SettingsError
from mobility_core.models.catalog import CATALOG

_COPIED = ("dvc.yaml", ".dvc/config", "mlflow/server.env")


def init(folder: Path, events: Sequence[Path], cells: Sequence[Path], changes: Sequence[str]) -> Workspace:
    """A workspace on these files, or with none on simulated roamers. No file that is there is overwritten."""
    workspace = Workspace(folder.resolve())
    root = workspace.root
    if root.exists() and not root.is_dir():
        raise SettingsError(f"{folder} is a file. Name a folder for the workspace.")
    if taken := [name for name in (*_COPIED, "params.yaml", "data/raw") if (root / name).exists()]:
        raise SettingsError(f"{folder} already has {taken[0]}. Name another folder, or add data with `mobility add`.")
    if not shutil.which("git"):
        raise SettingsError("A workspace is a git repository, and git was not found. Install git.")
    check_sources([*events, *cells], workspace)

    own_data = ["simulate={}", "translation.pairs=[]"] if events else []
    document = params_file.edit(params_file.load(TEMPLATE / "params.yaml"), [*own_data, *changes])
    params = Params.parse(document)
    for name, entry in CATALOG.items():  # a network takes seconds to import, so only where it may be wrong
        changed = any(change.startswith((f"{entry.section}.{name}", f"{entry.section}=")) for change in changes)
        if changed and params.model_settings(name):
            entry.load().Settings.parse(params.model_settings(name), prefix=f"{entry.section}.{name}")

    for name in _COPIED:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(TEMPLATE / name, root / name)
    yaml = YAML()
    yaml.width = 200
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    yaml.dump(document, root / "params.yaml")
    with (root / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write("\n" * bool(ignored.tell()) + (TEMPLATE / ".gitignore").read_text(encoding="utf-8"))

    fresh = not (root / ".git").exists()
    if fresh:
        _git(root, "init", "--quiet")
    snapshot = [f"data/raw/{add_snapshot(workspace, events, cells)}.dvc"] if events else []
    if fresh:
        _commit(root, [*_COPIED, "params.yaml", ".gitignore", *snapshot])
    return workspace


def _commit(root: Path, files: Sequence[str]) -> None:
    """The first commit, which `dvc exp` and `dvc metrics diff` need. It is made even if git knows no user."""
    known = subprocess.run(["git", "var", "GIT_AUTHOR_IDENT"], cwd=root, capture_output=True).returncode == 0
    author = [] if known else ["-c", "user.name=mobility-core", "-c", "user.email="]
    _git(root, "add", "--force", "--", *files)
    _git(root, *author, "-c", "commit.gpgsign=false", "commit", "--quiet", "--message", "Create the workspace")


def _git(root: Path, *arguments: str) -> None:
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
    if done.returncode:
        raise SettingsError(f"git failed in {root}: {done.stderr.strip()}")
