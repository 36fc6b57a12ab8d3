"""Bringing a workspace's own files up to the installed release."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from flows.workspace.params import Params
from flows.workspace.paths import TEMPLATE, Workspace
from flows.workspace.revisions import latest_revision, revision_of, shipped_params, shipped_stages
from flows.workspace.scaffold import COPIED_FILES
from flows.workspace.yaml_files import parse_yaml, read_yaml
from flows.workspace.yaml_merge import Merge, merge_yaml
from mobility_core.errors import SettingsError
from mobility_core.files import write_text


@dataclass(frozen=True)
class FileUpdate:
    path: Path
    text: str
    changes: list[str]  # in words


def planned_updates(workspace: Workspace) -> list[FileUpdate]:
    """What to write, in order. `dvc.yaml` names the revision and comes last, so that a stopped upgrade can go on."""
    revision = revision_of(workspace)
    latest = latest_revision()
    _refuse_name_clashes(workspace, revision, latest)
    params = _merge(workspace.params_file, shipped_params(revision), shipped_params(latest), keep_values=True)
    stages = _merge(workspace.dvc_file, shipped_stages(revision), shipped_stages(latest), keep_values=False)
    Params.parse(parse_yaml(params.text, workspace.params_file.name))

    kept = [f"kept your {key}, which this release changed too" for key in stages.conflicts]
    updates = [
        *_missing_files(workspace),
        FileUpdate(workspace.params_file, params.text, params.changes),
        FileUpdate(workspace.dvc_file, stages.text, stages.changes + kept),
    ]
    return [update for update in updates if update.changes]


def apply_update(update: FileUpdate, backups: Path) -> None:
    """The earlier file goes to the folder `backups`."""
    if update.path.exists():
        backups.mkdir(parents=True, exist_ok=True)
        shutil.copy2(update.path, backups)
    write_text(update.path, update.text)


def _merge(own: Path, old: Path, new: Path, *, keep_values: bool) -> Merge:
    read_yaml(own)  # so that an error names the file
    return merge_yaml(_text(own), _text(old), _text(new), keep_values=keep_values)


def _missing_files(workspace: Workspace) -> list[FileUpdate]:
    missing = [name for name in COPIED_FILES if not (workspace.root / name).exists()]
    return [FileUpdate(workspace.root / name, _text(TEMPLATE / name), ["added"]) for name in missing]


def _refuse_name_clashes(workspace: Workspace, revision: int, latest: int) -> None:
    own_stages = _stage_names(workspace.dvc_file) - _stage_names(shipped_stages(revision))
    if clashes := own_stages & _stage_names(shipped_stages(latest)):
        raise SettingsError(
            f"This release has a stage named {min(clashes)}, and so has your dvc.yaml. Rename yours, and upgrade again."
        )


def _stage_names(dvc_file: Path) -> set[str]:
    return set(read_yaml(dvc_file)["stages"])


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")
