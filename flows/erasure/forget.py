"""Forgetting users."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from flows.erasure import places
from flows.erasure.cached import CacheRule, PlannedChanges, cache_steps
from flows.erasure.dvc_records import PRIVATE_OUTPUTS
from flows.erasure.plan import LockedWorkspace, Plan, Step, counted
from flows.erasure.searching import files_with_users
from flows.orchestration import inbox
from flows.orchestration.inbox_erasure import hide_users_in_scores
from flows.workspace.forgotten import read_forgotten, save_forgotten
from flows.workspace.paths import Workspace
from flows.workspace.snapshots import existing_folders
from mobility_core.erasure.folders import lies_in
from mobility_core.erasure.other_ids import refuse_other_ids
from mobility_core.erasure.raw_files import RawErasure, plan_forgetting
from mobility_core.erasure.search import Search
from mobility_core.erasure.stored_files import StoredErasure, count_known_users
from mobility_core.erasure.target import Target
from mobility_core.errors import SettingsError
from mobility_core.files import remove
from mobility_core.records.deliveries import Deliveries
from mobility_core.records.forgotten import NOBODY
from mobility_core.records.store import EventStore


def search_for(locked: LockedWorkspace, ids: Sequence[str]) -> Search:
    """For these users, and for those who were forgotten before."""
    forgotten = read_forgotten(locked.workspace).with_ids(ids)
    if not forgotten:
        raise SettingsError("Nobody has been forgotten yet. Name a file that lists the users, one id a line.")
    return Search(forgotten, ids, locked.workspace.params.input, locked.scratch)


def plan_forget(locked: LockedWorkspace, search: Search) -> Plan:
    workspace = locked.workspace
    forgotten = search.forgotten
    target = Target(forgotten)

    new_ids = read_forgotten(workspace).unlisted(search.ids)
    store = EventStore(workspace.records)
    unknown = len(new_ids) - count_known_users([*store.files, *Deliveries(workspace.deliveries).files()], new_ids)
    if unknown:
        _check_kind_of_ids(workspace, search)

    def plan_raw(source: Path, root: Path) -> RawErasure:
        return plan_forgetting(source, root, search.input, forgotten).within(workspace.data)

    def plan_snapshot(folder: Path) -> RawErasure:
        return plan_forgetting(folder / "events", folder, search.input, forgotten)

    snapshots = {folder.name: plan_raw(folder / "events", folder) for folder in existing_folders(workspace)}
    deliveries = {each: plan_raw(each.path, workspace.inbox) for each in inbox.all_deliveries(workspace)}
    loose = [plan_raw(source, root) for source, root in places.loose_records(workspace)]
    stored = StoredErasure(store.files, target)

    is_in_training = any(each.files for each in snapshots.values()) or stored.rows or _is_in_sequences(locked, target)
    planned = PlannedChanges(places.below_raw(workspace, snapshots), PRIVATE_OUTPUTS if is_in_training else ())
    new_users = len(forgotten) - len(read_forgotten(workspace))
    listing = f"the rows of {counted(new_users, 'user')}" if new_users else ""
    steps = [
        Step("all later input", listing, partial(save_forgotten, workspace, forgotten)),
        *([places.derived_step(locked)] if is_in_training else []),
        places.store_step(locked, stored.rows, stored.apply),
        places.deliveries_step(locked, target),
        places.tables_step(locked, workspace.trained_on, places.tables_in(workspace.trained_on), target),
        places.tables_step(locked, workspace.scores, places.tables_in(workspace.scores), target),
        places.inbox_step(locked, deliveries),
        Step("data/scores", "", partial(hide_users_in_scores, workspace, forgotten)),
        places.raw_step("records outside the snapshots", loose),
        *places.snapshot_steps(locked, snapshots),
        *cache_steps(locked, CacheRule(plan_snapshot, forgotten), planned),
        places.working_files_step(locked),
        _logs_step(locked, search),
    ]
    unreadable = [str(error) for each in (*snapshots.values(), *deliveries.values()) for error in each.unreadable]
    notes = [f"This file stays as it is: {error}" for error in unreadable]
    if unknown and store.is_filled:  # so that a list whose ids are spelled otherwise does not pass for a success
        notes.append(
            f"Newly listed users with no event in the store: {unknown:,} of {len(new_ids):,}. Check that the list "
            "spells ids as the records do: 007 is not 7."
        )
    if listed_before := len(search.ids) - len(new_ids):
        notes.append(f"Listed users who were on the workspace's list already: {listed_before:,}.")
    return Plan(steps, notes, unreadable)


def _check_kind_of_ids(workspace: Workspace, search: Search) -> None:
    listed = NOBODY.with_ids(search.ids)
    sources = [
        *(folder / "events" for folder in existing_folders(workspace)),
        *(delivery.path for delivery in inbox.all_deliveries(workspace)),
        *(source for source, _ in places.loose_records(workspace)),
    ]
    for source in sources:
        refuse_other_ids(source, search.input, listed)


def _is_in_sequences(locked: LockedWorkspace, target: Target) -> bool:
    """They may be older than the snapshots."""
    sequences = locked.workspace.data / "sequences"
    return bool(places.tables_step(locked, sequences, places.tables_in(sequences), target).loss)


def _logs_step(locked: LockedWorkspace, search: Search) -> Step:
    """None of these should hold an id, but an earlier release could put a file's name there."""
    workspace = locked.workspace
    folders = [workspace.reports, workspace.state / "backups", *workspace.state.glob("*.log")]
    found = [path for folder in folders for path in files_with_users(folder, search)]
    files = [path for path in found if lies_in(path, workspace.root)]

    def take() -> None:
        for path in files:
            remove(path)

    return Step("reports, logs and backups", counted(len(files), "file"), take)
