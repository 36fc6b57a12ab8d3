"""Keep the daily and the monthly statistics of the snapshots current."""

from flows.workspace.paths import Workspace
from flows.workspace.statistics import snapshot_events, update_tables


def run(workspace: Workspace) -> None:
    update_tables(workspace, snapshot_events(workspace), "statistics")
