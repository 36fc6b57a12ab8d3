"""Deleting the records that are older than `retention.days`, and what nothing needs any more."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from flows.erasure import places
from flows.erasure.cached import CacheRule, PlannedChanges, cache_steps
from flows.erasure.dvc_records import PRIVATE_OUTPUTS
from flows.erasure.plan import LockedWorkspace, Plan, Step, counted, megabytes
from flows.erasure.scores import old_scores_steps, scores_of_versions_step
from flows.orchestration import inbox
from flows.registry.deletion import delete_versions, unneeded_versions
from flows.registry.versions import Registry
from flows.workspace import snapshots
from flows.workspace.forgotten import read_forgotten
from flows.workspace.params import write_values
from flows.workspace.paths import Workspace
from mobility_core.erasure.folders import lies_in
from mobility_core.erasure.raw_files import RawErasure, plan_deletion, plan_expiry
from mobility_core.erasure.stored_files import StoredErasure
from mobility_core.erasure.target import Target
from mobility_core.errors import DataError
from mobility_core.files import scratch_folder
from mobility_core.records.listing import NOT_DATA
from mobility_core.records.settings import Input
from mobility_core.records.snapshots import ParsedRecords, Snapshot, parse_records, period_of
from mobility_core.records.store import EventStore
from mobility_core.units import MICROSECONDS_PER_SECOND

_SHOWN_BY_ALL_ROWS = ("date_order", "clock_format")  # the settings that the rows which are left may not show


def plan_prune(locked: LockedWorkspace, registry: Registry, now: datetime) -> Plan:
    """Scores go before their versions, so that a run after an interruption still knows them."""
    days = locked.workspace.params.retention.days
    if days is None:
        note = "No record goes, because retention.days is not set in params.yaml."
        records = Plan(cache_steps(locked, CacheRule(), PlannedChanges()), notes=[note])
    else:
        limit = (now - timedelta(days=days)).replace(minute=0, second=0, microsecond=0)
        records = plan_expired_records(locked, limit)

    versions = unneeded_versions(registry)
    size = sum(each.size or 0 for each in versions)
    loss = counted(len(versions), "version", f" ({megabytes(size)})" if size else "")
    freeing = [
        scores_of_versions_step(locked, {each.label for each in versions}),
        Step("the registry", loss, partial(delete_versions, registry, versions)),
    ]
    return Plan([*records.steps, *freeing], records.notes)


@dataclass(frozen=True)
class _Expiry:
    """For records that are in no present snapshot, and so are read by themselves."""

    locked: LockedWorkspace
    target: Target
    input: Input  # as the snapshots have settled it

    def plan(self, source: Path, root: Path) -> RawErasure:
        clean = self.locked.workspace.params.clean
        with scratch_folder("expiry", self.locked.scratch) as scratch:
            try:
                records = parse_records([Snapshot("input", [source])], self.input, clean, scratch)
                return plan_expiry(records, "input", root, self.target.before, clean)
            except DataError as error:
                return RawErasure(root, unreadable=[error])

    def plan_snapshot(self, folder: Path) -> RawErasure:
        return self.plan(folder / "events", folder)

    def plan_delivery(self, path: Path) -> RawErasure:
        """One that the reader refuses holds nothing from after it was written, so it goes by that time."""
        erasure = self.plan(path, root=path.parent)
        if erasure.unreadable and self.target.is_written_before(path):
            return plan_deletion(path, path.parent, self.input)
        return erasure

    def plan_passed_over(self, path: Path) -> RawErasure:
        """For an old file that the inbox does not read. Unless it is records or an unfinished upload, it stays."""
        workspace = self.locked.workspace
        if inbox.is_unfinished(workspace, path):
            return plan_deletion(path, workspace.inbox, self.input)
        is_no_record = NOT_DATA.fullmatch(path.name.lstrip("._"))
        return RawErasure(workspace.inbox) if is_no_record else self.plan(path, workspace.inbox)


def plan_expired_records(locked: LockedWorkspace, limit: datetime) -> Plan:
    workspace = locked.workspace
    params = workspace.params
    target = Target(before=int(limit.timestamp()) * MICROSECONDS_PER_SECOND)
    store = EventStore(workspace.records)
    all_snapshots = list(map(snapshots.as_snapshot, snapshots.existing_folders(workspace)))
    records = store.parse(all_snapshots, params.input, params.clean, read_forgotten(workspace))
    added = sorted(snapshots.added_names(workspace))
    erasures = {
        name: plan_expiry(records, name, workspace.raw / name, target.before, params.clean).within(workspace.data)
        for name in added
    }

    simulated = [file for name in params.simulate for file in store.files_of(name)]
    stored = StoredErasure([file for file in store.files if file not in simulated], target)
    has_expired = stored.rows > 0 or any(each.files for each in erasures.values())
    settings = _settings_to_keep(params.input, records.input) if has_expired else {}
    training_steps = [
        places.derived_step(locked),
        places.store_step(locked, stored.rows, lambda: [*simulated, *stored.apply()]),
        Step("params.yaml", "", partial(_keep_what_the_rows_showed, workspace, settings, records, erasures)),
        places.working_files_step(locked),
    ]

    expiry = _Expiry(locked, target, records.input)
    deliveries = {
        each: expiry.plan_delivery(each.path).within(workspace.data) for each in inbox.all_deliveries(workspace)
    }
    old_files = filter(target.is_written_before, inbox.files_passed_over(workspace))
    passed_over = [expiry.plan_passed_over(path) for path in old_files if lies_in(path, workspace.data)]
    loose = [expiry.plan(source, root).within(workspace.data) for source, root in places.loose_records(workspace)]
    lists_of_users = [] if params.simulate else places.tables_in(workspace.trained_on)
    planned = PlannedChanges(places.below_raw(workspace, erasures), PRIVATE_OUTPUTS if has_expired else ())
    steps = [
        *(training_steps if has_expired else []),
        places.deliveries_step(locked, target),
        places.tables_step(locked, workspace.trained_on, lists_of_users, target),
        places.inbox_step(locked, deliveries),
        places.raw_step("unread files in data/inbox", passed_over),
        *old_scores_steps(locked, target),
        places.raw_step("records outside the snapshots", loose),
        *places.snapshot_steps(locked, erasures),
        *cache_steps(locked, CacheRule(expiry.plan_snapshot), planned),
    ]

    notes = [f"By retention.days, the records before {limit:%Y-%m-%d %H:%M %Z} go."]
    notes += [f"params.yaml gets {key}: {value}, which the other rows may not show." for key, value in settings.items()]
    notes += [f"Not reached: {name}, which is a link out of data/." for name in places.linked_folders(locked)]
    if unreadable := sum(bool(each.unreadable) for each in (*passed_over, *loose)):
        notes.append(f"Files or folders in data/inbox and data/raw that stay, as they cannot be read: {unreadable:,}.")
    if params.simulate:
        notes.append("Simulated snapshots stay, since `dvc repro` would only make them again.")
    return Plan(steps, notes)


def _settings_to_keep(given: Input, settled: Input) -> dict[str, str]:
    open_settings = [name for name in _SHOWN_BY_ALL_ROWS if getattr(given, name) is None]
    return {f"input.{name}": value for name in open_settings if (value := getattr(settled, name))}


def _keep_what_the_rows_showed(
    workspace: Workspace, settings: Mapping[str, str], records: ParsedRecords, erasures: Mapping[str, RawErasure]
) -> None:
    """How the times are written, and for which period each cell table came."""
    if settings:
        write_values(workspace.params_file, settings)
    for name, erasure in erasures.items():
        files = [file for file in records.files if file.snapshot.name == name]
        is_emptied = sum(file.editor is None for file in erasure.files) == len(files)
        if is_emptied:
            snapshots.note_period(workspace.raw / name, period_of(files))
