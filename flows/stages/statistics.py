"""Keep the daily and the monthly statistics of the snapshots current."""

from flows.workspace.paths import Workspace
from flows.workspace.statistics import update_tables


def run(workspace: Workspace) -> None:
    out = workspace.reports / "statistics"
    update_tables(workspace, out, cache=workspace.work / "statistics", with_deliveries=False)
