"""Listing the registry, and choosing a champion by hand."""

from datetime import date

from tabulate import tabulate

from flows.registry.versions import CHAMPION, Registry, Version, open_registry
from flows.workspace.locking import lock_workspace
from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError


def versions_table(workspace: Workspace) -> str:
    with open_registry(workspace, read_only=True) as registry:
        rows = [row for name in registry.names() for row in _version_rows(registry, name)]
    if not rows:
        return "No model is registered. Run `dvc repro`."
    return str(tabulate(rows, headers="keys", disable_numparse=True))


def pin_champion(workspace: Workspace, name: str, alias_or_number: str) -> Version:
    """Make a version the champion, and keep retraining from replacing it."""
    with lock_workspace(workspace), open_registry(workspace) as registry:
        _require_name(registry, name)
        version = registry.require(name, alias_or_number)
        _ = registry.fetch(version).saved.info  # raises for a version that cannot be served
        registry.set_pinned(name, True)
        registry.set_tag(version, "decision", f"Chosen with `mobility promote` on {date.today()}.")
        registry.set_alias(CHAMPION, version)
    return version


def unpin_champion(workspace: Workspace, name: str) -> None:
    with lock_workspace(workspace), open_registry(workspace) as registry:
        _require_name(registry, name)
        registry.set_pinned(name, False)


def _version_rows(registry: Registry, name: str) -> list[dict[str, str | int]]:
    aliases = registry.aliases(name)
    champion_label = f"{CHAMPION} (pinned)" if registry.is_pinned(name) else CHAMPION
    rows: list[dict[str, str | int]] = []
    for version in registry.versions(name):
        own_aliases = sorted(alias for alias, number in aliases.items() if number == version.number)
        labels = [champion_label if alias == CHAMPION else alias for alias in own_aliases]
        rows.append(
            {
                "name": name,
                "version": version.number,
                "model": version.model,
                "aliases": ", ".join(labels),
                "validation accuracy": version.tags.get("accuracy_validation", ""),
                "data hash": version.tags.get("data_hash", ""),
            }
        )
    return rows


def _require_name(registry: Registry, name: str) -> None:
    names = registry.names()
    if name not in names:
        raise SettingsError(
            f"No model {name!r} is registered. The registered models are: {', '.join(names) or 'none'}."
        )
