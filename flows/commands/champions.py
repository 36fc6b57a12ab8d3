"""Listing the registry, and choosing a champion by hand."""

from datetime import date

from tabulate import tabulate

from flows.registry.versions import CHAMPION, open_registry
from flows.workspace.locking import exclusive
from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError


def listing(workspace: Workspace) -> str:
    rows = []
    with open_registry(workspace) as registry:
        for name in registry.names():
            aliases, pin = registry.aliases(name), " (pinned)" * registry.pinned(name)
            for version in registry.versions(name):
                held = [
                    alias + pin * (alias == CHAMPION) for alias in sorted(aliases) if aliases[alias] == version.number
                ]
                figures = (version.tags.get(tag, "") for tag in ("accuracy_validation", "data_hash"))
                rows.append((name, version.number, version.model, ", ".join(held), *figures))
    if not rows:
        return "No model is registered. Run `dvc repro`."
    headers = ("name", "version", "model", "aliases", "validation accuracy", "data hash")
    return str(tabulate(rows, headers, disable_numparse=True))


def promote(workspace: Workspace, name: str, which: str | None) -> str:
    """Make a version the champion and pin it; with no version, lift the pin."""
    with exclusive(workspace), open_registry(workspace) as registry:
        if name not in (names := registry.names()):
            raise SettingsError(
                f"No model {name!r} is registered. The registered models are: {', '.join(names) or 'none'}."
            )
        if which is None:
            registry.pin(name, False)
            return f"{name} is not pinned. The next run may promote a better version."
        version = registry.require(name, which)
        _ = registry.bundle(version).saved.info  # a version that cannot be served is not made champion
        registry.pin(name, True)
        registry.note(version, "decision", f"Chosen with `mobility promote` on {date.today()}.")
        registry.point(CHAMPION, version)
    return f"{version.label} is the champion, pinned until `mobility promote {name} --unpin`."
