"""Fit one translation model to each pair of groups."""

from flows.workspace.paths import Workspace
from flows.workspace.recipes import checkpoints
from mobility_core.files import atomic_write, write_json
from mobility_core.traces.slug import pair_slug


def run(workspace: Workspace, name: str) -> None:
    pairs = workspace.params.translation.pairs
    with checkpoints(workspace, name) as folder, atomic_write(workspace.models / name) as draft:
        write_json(draft / "pairs.json", pairs)
        if not pairs:
            return

        from mobility_core.models.paired import train_translator
        from mobility_core.traces.dataset import Dataset
        from mobility_core.traces.linking import Links

        dataset, links, settings = (
            Dataset(workspace.data),
            Links(workspace.links),
            workspace.params.model_settings(name),
        )
        for pair in pairs:
            slug = pair_slug(pair)
            train_translator(name, dataset, links, pair, settings, draft / slug, folder / f"{slug}.npz")
