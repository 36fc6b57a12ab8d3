"""Write a snapshot of simulated roamers."""

from flows.workspace import Workspace
from mobility_core.files import whole
from mobility_core.records.simulator import write_simulation


def run(workspace: Workspace, name: str) -> None:
    simulation = workspace.params.simulate[name]
    with whole(workspace.raw / name) as draft:
        write_simulation(draft, simulation.users, simulation.seed)
