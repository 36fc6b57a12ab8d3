"""The scores that `mobility prune` deletes. Those of a simulated snapshot are a stage's, and stay."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from flows.erasure import places
from flows.erasure.plan import LockedWorkspace, Step, counted
from flows.workspace.paths import Workspace
from mobility_core.erasure.folders import lies_in
from mobility_core.erasure.outputs import OutputErasure, read_columns
from mobility_core.erasure.target import Target
from mobility_core.files import remove


def old_scores_steps(locked: LockedWorkspace, target: Target) -> list[Step]:
    """A file goes whole if all its answers are for earlier times, or if it was written before the limit."""
    workspace = locked.workspace
    old = []
    others = []
    for path in _files(workspace):
        with suppress(ValueError):
            erasure = OutputErasure.of(path, target)
            if target.is_written_before(path) or (erasure.rows and erasure.goes.all()):
                old.append(path)
            elif erasure.rows:
                others.append(path)
    return [
        places.tables_step(locked, workspace.scores, others, target),
        Step(locked.name_of(workspace.scores), counted(len(old), "whole file"), partial(_delete, workspace, old)),
    ]


def scores_of_versions_step(locked: LockedWorkspace, labels: Collection[str]) -> Step:
    """The files that only these versions have answered."""
    workspace = locked.workspace
    files = []
    for path in _files(workspace) if labels else ():
        with suppress(ValueError):
            models = set(filter(None, read_columns(path, ["model"])["model"].unique().to_pylist()))
            if models and models <= set(labels):
                files.append(path)
    loss = counted(len(files), "file", " from versions that go")
    return Step(locked.name_of(workspace.scores), loss, partial(_delete, workspace, files))


def _files(workspace: Workspace) -> list[Path]:
    simulated = {workspace.scores / f"{name}.csv" for name in workspace.params.simulate}
    return [
        path for path in places.tables_in(workspace.scores) if path not in simulated and lies_in(path, workspace.data)
    ]


def _delete(workspace: Workspace, files: Sequence[Path]) -> None:
    """A delivery that is still in the inbox keeps its receipt, or else it would be scored again."""
    for path in files:
        remove(path)
    for folder in [*workspace.scores.glob("inbox/[!.]*/"), *workspace.scores.glob("replaced/[!.]*/")]:
        has_delivery = folder.parent.name == "inbox" and (workspace.inbox / folder.name).exists()
        if not has_delivery and not places.tables_in(folder) and lies_in(folder, workspace.data):
            remove(folder)
