"""Commands that show the registry, choose a champion by hand, and retire old versions."""

from typing import Annotated

from typer import Argument, Option, confirm

from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError


def models(
    history: Annotated[bool, Option("--history", help="List the decisions instead: when, by whom and why.")] = False,
) -> None:
    """List the registered versions and their aliases."""
    from flows.registry.listing import history_table, versions_table
    from flows.registry.versions import open_registry

    with open_registry(Workspace.find(), read_only=True) as registry:
        print(history_table(registry) if history else versions_table(registry))


def promote(
    name: Annotated[str, Argument(metavar="NAME", help="A registered model, such as next-location.")],
    version: Annotated[str | None, Argument(metavar="[VERSION]", help="A version number or an alias.")] = None,
    unpin: Annotated[bool, Option("--unpin", help="Let retraining promote again.")] = False,
) -> None:
    """Make a version the champion and pin it, or lift the pin."""
    if unpin == (version is not None):
        raise SettingsError("Give either a version, or --unpin.")
    from flows.registry import champions
    from flows.registry.versions import open_registry

    with open_registry(Workspace.find()) as registry:
        if version is None:
            champions.unpin(registry, name)
            result = f"{name} is no longer pinned. The next run may promote a better version."
        else:
            champion = champions.pin_champion(registry, name, version)
            result = f"{champion.label} is the champion, pinned until `mobility promote {name} --unpin`."
    print(result)
    for other, changes in registry.changes.items():
        if other != name:
            print(f"{other}: {' '.join(changes)}")


def retire(
    bundle_format: Annotated[int, Option("--format", metavar="N", min=1, help="As `mobility models` shows it.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Give the aliases of an old format's versions to their successors, and delete those versions."""
    from flows.registry import retiring
    from flows.registry.listing import retirement_text
    from flows.registry.versions import open_registry
    from mobility_core.scoring.bundle import FORMAT

    if bundle_format >= FORMAT:
        raise SettingsError(f"Only a format before the present one, which is {FORMAT}, can be retired.")
    with open_registry(Workspace.find()) as registry:
        retirement = retiring.plan_retirement(registry, bundle_format)
        if retirement.versions or retirement.handovers:
            print(retirement_text(retirement))
            if not yes:
                confirm("Go ahead? It cannot be undone.", abort=True)
            retiring.retire(registry, retirement)
        kept = ", ".join(version.label for version in retiring.versions_of_format(registry, bundle_format))
    if kept:
        raise SettingsError(f"These stay, since a pin or a copy in another registered model needs them: {kept}.")
    print(f"No version of format {bundle_format} is left.")
