"""Erasing from the inbox's files, so that a delivery which was scored still counts as scored."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flows.orchestration import inbox
from flows.workspace.forgotten import read_forgotten
from flows.workspace.paths import Workspace
from mobility_core.erasure.raw_files import RawErasure, plan_forgetting
from mobility_core.files import free_path, write_text
from mobility_core.hashing import digest
from mobility_core.records.forgotten import STAND_IN, Forgotten


def without_forgotten(workspace: Workspace, arrivals: Sequence[inbox.Delivery]) -> list[inbox.Delivery]:
    """The deliveries that are left once the forgotten users have been erased from them."""
    forgotten = read_forgotten(workspace)
    left = []
    for delivery in arrivals:
        erasure = plan_forgetting(delivery.path, workspace.inbox, workspace.params.input, forgotten)
        left.append(erase_from_delivery(delivery, erasure.within(workspace.data)))
    return list(filter(None, left))


def erase_from_delivery(delivery: inbox.Delivery, erasure: RawErasure) -> inbox.Delivery | None:
    """What is left of it, perhaps under another name. One that is being written to is left alone."""
    if not erasure.files or delivery.has_changed():
        return delivery
    workspace = delivery.workspace
    receipt = delivery.read_receipt()
    was_scored = receipt is not None and receipt.contents == digest(delivery.path)
    new_paths = [delivery.path, *erasure.apply()]
    tops = [workspace.inbox / path.relative_to(workspace.inbox).parts[0] for path in new_paths]
    left = next(filter(None, (inbox.delivery_at(workspace, top) for top in tops)), None)

    if left is None:
        if any(file.forgotten for file in erasure.files):  # it held only those users, so it may be named after one
            _rename(delivery.scores, STAND_IN)
    elif receipt and was_scored:
        if not left.scores.exists():
            delivery.scores.rename(left.scores)
        stamp = left.stamp if receipt.stamp == delivery.stamp else None
        left.write_receipt(replace(receipt, contents=digest(left.path), stamp=stamp))
    return left


def hide_users_in_scores(workspace: Workspace, forgotten: Forgotten) -> None:
    """In the names of the folders of scores, and in the errors there."""
    for error in list(workspace.scores.rglob("error.txt")):
        text = error.read_text(encoding="utf-8")
        if forgotten.hidden_in(text) != text:
            write_text(error, forgotten.hidden_in(text))
    for folder in [*workspace.scores.glob("inbox/*/"), *workspace.scores.glob("replaced/*/")]:
        _rename(folder, forgotten.hidden_in(folder.name))


def _rename(folder: Path, name: str) -> None:
    if folder.exists() and name != folder.name:
        folder.rename(free_path(folder.with_name(name)))
