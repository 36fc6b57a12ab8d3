"""Bring MLflow up to date with the workspace's models."""

import logging

from flows.registry import store
from flows.workspace.paths import Workspace
from flows.workspace.tasks import tasks
from mobility_core.files import atomic_write, write_json
from mobility_core.hashing import digest


def run(workspace: Workspace) -> None:
    report, receipt = workspace.reports / "registry.json", workspace.store / "receipt"
    if not store.team_server() and receipt.is_file() and receipt.read_text() == _inputs(workspace):
        return

    from flows.registry.publishing import publish
    from flows.registry.versions import open_registry
    from mobility_core.traces.dataset import Dataset

    with open_registry(workspace) as registry:
        dataset = Dataset(workspace.data)
        published = {task.name: publish(registry, task, dataset) for task in tasks(workspace)}
    write_json(report, published)
    for name, entry in published.items():
        champion = entry["champion"]
        logging.getLogger(__name__).info(f"{name}: the champion is version {champion['version']}, {champion['model']}")
    if not store.team_server():
        with atomic_write(receipt) as draft:
            draft.write_text(_inputs(workspace))


def _inputs(workspace: Workspace) -> str:
    """All that goes into the registry, and the database itself, which a user may have changed in MLflow's UI."""
    database = workspace.store / "mlflow.db"
    return digest(
        str(database.exists() and database.stat().st_mtime_ns),
        workspace.code,
        workspace.root / "params.yaml",
        workspace.data / "dataset.json",
        *(workspace.records / name for name in ("cells.parquet", "input.json")),
        *(workspace.reports / name for name in ("next_location.json", "translation.json", "registry.json")),
        *sorted(workspace.models.rglob("model.json")),
    )
