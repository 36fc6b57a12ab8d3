"""Commands that show the registry, and choose a champion by hand."""

from typing import Annotated

from typer import Argument, Option

from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError


def models() -> None:
    """List the registered versions and their aliases."""
    from flows.registry.champions import versions_table

    print(versions_table(Workspace.find()))


def promote(
    name: Annotated[str, Argument(metavar="NAME", help="A registered model, such as next-location.")],
    version: Annotated[str | None, Argument(metavar="[VERSION]", help="A version number or an alias.")] = None,
    unpin: Annotated[bool, Option("--unpin", help="Let retraining promote again.")] = False,
) -> None:
    """Make a version the champion and pin it, or lift the pin."""
    if unpin == (version is not None):
        raise SettingsError("Give either a version, or --unpin.")
    from flows.registry.champions import pin_champion, unpin_champion

    if version is None:
        unpin_champion(Workspace.find(), name)
        print(f"{name} is not pinned. The next run may promote a better version.")
    else:
        champion = pin_champion(Workspace.find(), name, version)
        print(f"{champion.label} is the champion, pinned until `mobility promote {name} --unpin`.")
