"""What a run did to the registry and who now serves, as `reports/registry.json` has it for each task."""

from dataclasses import asdict
from typing import Any

from flows.registry.aliases import read_standing
from flows.registry.publishing import Published
from flows.registry.versions import Registry
from flows.workspace.experiments import experiment_name
from flows.workspace.tasks import Task


def task_outcome(registry: Registry, task: Task, published: Published) -> dict[str, Any]:
    """`champion` is None if no version serves, as in an experiment before the first `dvc repro`."""
    standing = read_standing(registry, task.name)
    holder = standing.holder
    champion = holder and {"version": holder.number, "model": holder.model, "fit": holder.fit, "why": standing.why}
    return {
        "pair": task.pair,
        "champion": champion,
        "pinned": standing.is_pinned,
        "aliases": dict(sorted(registry.aliases(task.name).items())),
        **asdict(published),
        "experiment": experiment_name(),
        "damaged": sorted(version.number for version in registry.damaged.values() if version.name == task.name),
        "changes": registry.changes.get(task.name, []),
    }
