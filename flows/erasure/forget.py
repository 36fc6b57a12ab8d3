"""Forgetting users."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from flows.erasure import places
from flows.erasure.cached import CacheRule, Pending, cache_steps
from flows.erasure.dvc_records import PRIVATE_OUTPUTS
from flows.erasure.plan import Plan, Site, Step, counted
from flows.erasure.searching import files_with_users
from flows.orchestration import inbox
from flows.orchestration.inbox_erasure import hide_users_in_scores
from flows.workspace.forgotten import read_forgotten, save_forgotten
from flows.workspace.snapshots import existing_folders
from mobility_core.erasure.raw_files import RawErasure, plan_forgetting
from mobility_core.erasure.search import Search
from mobility_core.erasure.stored_files import StoredErasure, count_known_users
from mobility_core.erasure.target import Target
from mobility_core.errors import SettingsError
from mobility_core.files import remove
from mobility_core.records.deliveries import Deliveries
from mobility_core.records.store import EventStore


def search_for(site: Site, ids: Sequence[str]) -> Search:
    """For these users, and for those who were forgotten before."""
    forgotten = read_forgotten(site.workspace).with_ids(ids)
    if not forgotten:
        raise SettingsError("Nobody has been forgotten yet. Name a file that lists the users, one id a line.")
    return Search(forgotten, ids, site.workspace.params.input, site.scratch)


def plan_forget(site: Site, search: Search) -> Plan:
    workspace = site.workspace
    forgotten = search.forgotten
    target = Target(forgotten)

    def plan_raw(source: Path, root: Path) -> RawErasure:
        return plan_forgetting(source, root, search.input, forgotten)

    def plan_snapshot(folder: Path) -> RawErasure:
        return plan_raw(folder / "events", folder)

    snapshots = {folder.name: plan_snapshot(folder) for folder in existing_folders(workspace)}
    deliveries = {each: plan_raw(each.path, workspace.inbox) for each in inbox.all_deliveries(workspace)}
    loose = [plan_raw(source, root) for source, root in places.loose_records(workspace)]
    stored = StoredErasure(EventStore(workspace.records).files, target)

    is_in_training = any(each.files for each in snapshots.values()) or stored.rows or _is_in_sequences(site, target)
    pending = Pending(places.below_raw(workspace, snapshots), PRIVATE_OUTPUTS if is_in_training else ())
    new_users = len(forgotten) - len(read_forgotten(workspace))
    listing = f"the rows of {counted(new_users, 'user')}" if new_users else ""
    steps = [
        Step("all later input", listing, partial(save_forgotten, workspace, forgotten)),
        *([places.derived_step(site)] if is_in_training else []),
        places.store_step(site, stored.rows, stored.apply),
        places.deliveries_step(site, target),
        places.tables_step(site, workspace.trained_on, places.tables_in(workspace.trained_on), target),
        places.tables_step(site, workspace.scores, places.tables_in(workspace.scores), target),
        places.inbox_step(site, deliveries),
        Step("data/scores", "", partial(hide_users_in_scores, workspace, forgotten)),
        places.loose_step(loose),
        *places.snapshot_steps(site, snapshots),
        *cache_steps(site, CacheRule(plan_snapshot, forgotten), pending),
        places.working_files_step(site),
        _logs_step(site, search),
    ]
    unreadable = [str(error) for each in (*snapshots.values(), *deliveries.values()) for error in each.unreadable]
    notes = [*_known_users(site, search.ids), *(f"This file stays as it is: {error}" for error in unreadable)]
    return Plan(steps, notes, unreadable)


def _is_in_sequences(site: Site, target: Target) -> bool:
    """They may be older than the snapshots."""
    sequences = site.workspace.data / "sequences"
    return bool(places.tables_step(site, sequences, places.tables_in(sequences), target).loss)


def _logs_step(site: Site, search: Search) -> Step:
    """None of these should hold an id, but an earlier release could put a file's name there."""
    workspace = site.workspace
    folders = [workspace.reports, workspace.state / "backups", *workspace.state.glob("*.log")]
    files = [path for folder in folders for path in files_with_users(folder, search)]

    def take() -> None:
        for path in files:
            remove(path)

    return Step("reports, logs and backups", counted(len(files), "file"), take)


def _known_users(site: Site, ids: Sequence[str]) -> list[str]:
    """So that a list whose ids are spelled otherwise does not pass for a success."""
    store = EventStore(site.workspace.records)
    known = count_known_users([*store.files, *Deliveries(site.workspace.deliveries).files()], ids)
    if not store.is_filled or known == len(ids):
        return []
    return [
        f"Listed users with no event in the store: {len(ids) - known:,} of {len(ids):,}. Unless they were "
        "forgotten before, check that the list spells ids as the records do: 007 is not 7."
    ]
