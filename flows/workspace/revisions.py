"""The revisions of `dvc.yaml` and `params.yaml`. A workspace has its own copies, which name the one they are of.

`revisions/` holds both files as each revision shipped them, so that `mobility upgrade` can tell a user's changes from
a release's.
"""

from pathlib import Path

from flows.workspace.paths import Workspace
from flows.workspace.yaml_files import read_yaml
from mobility_core.errors import SettingsError

_FOLDER = Path(__file__).with_name("revisions")
_UNMARKED = 1  # the first revision did not name itself


def latest_revision() -> int:
    return len(list(_FOLDER.glob("*-stages.yaml")))


def shipped_stages(revision: int) -> Path:
    """Under the name `dvc.yaml`, DVC would take it for a pipeline of the checkout."""
    return _FOLDER / f"{revision}-stages.yaml"


def shipped_params(revision: int) -> Path:
    return _FOLDER / f"{revision}-params.yaml"


def revision_of(workspace: Workspace) -> int:
    """Refuses a workspace of a later release."""
    match read_yaml(workspace.dvc_file):
        case {"stages": {"code": {"meta": {"revision": int(revision)}}}}:
            pass
        case {"stages": {"code": _}}:
            revision = _UNMARKED
        case _:
            raise SettingsError("dvc.yaml has no stage `code`, which all the others need. Restore it with git.")
    if revision > latest_revision():
        raise SettingsError("This workspace is of a later release of mobility-core. Install that release.")
    return revision


def require_latest_revision(workspace: Workspace) -> None:
    if revision_of(workspace) < latest_revision():
        raise SettingsError("This workspace is of an earlier release of mobility-core. Run `mobility upgrade`.")
