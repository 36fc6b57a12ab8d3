"""Link the windows of each pair of groups."""

from flows.workspace import Workspace
from mobility_core.files import whole
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.linking import link


def run(workspace: Workspace) -> None:
    with whole(workspace.links) as draft:
        link(Dataset(workspace.data), workspace.params.translation, draft)
