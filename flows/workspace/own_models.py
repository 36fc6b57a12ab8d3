"""The models that `params.yaml` names by `class`, whose files lie in the workspace or in an installed package."""

from typing import Any

from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError
from mobility_core.models.own.source import CLASS_KEY, ClassSource


def own_sources(workspace: Workspace) -> dict[str, ClassSource]:
    """By the model's name, as the files are now."""
    return {name: _source(workspace, name) for name in workspace.params.own_model_names}


def training_block(workspace: Workspace, name: str) -> dict[str, Any]:
    """A model's block of `params.yaml`. In that of a user's own, the source stands in for the name of the class."""
    block = workspace.params.model_settings(name)
    return block | {CLASS_KEY: _source(workspace, name)} if CLASS_KEY in block else block


def _source(workspace: Workspace, name: str) -> ClassSource:
    params = workspace.params
    try:
        return ClassSource.find(params.model_settings(name)[CLASS_KEY], workspace.root)
    except SettingsError as error:
        section = "pair_models" if name in params.pair_models else "models"
        raise SettingsError(f"{section}.{name}.{CLASS_KEY}: {error}") from None
