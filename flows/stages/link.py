"""Link the windows of each pair of groups."""

from flows.workspace.paths import Workspace
from mobility_core.files import atomic_write
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.linking import link


def run(workspace: Workspace) -> None:
    with atomic_write(workspace.links) as draft:
        link(Dataset(workspace.data), workspace.params.translation, draft)
