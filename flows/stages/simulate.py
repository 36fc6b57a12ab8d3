"""Write a snapshot of simulated roamers."""

from flows.workspace.paths import Workspace
from flows.workspace.snapshots import keep_forgotten_out
from mobility_core.files import atomic_write
from mobility_core.records.simulator import write_simulation


def run(workspace: Workspace, name: str) -> None:
    simulation = workspace.params.simulate[name]
    with atomic_write(workspace.raw / name) as draft:
        write_simulation(draft, simulation.users, simulation.seed)
        keep_forgotten_out(workspace, draft)
