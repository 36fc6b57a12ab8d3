"""Deleting the records that are older than `retention.days`, and what nothing needs any more."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from flows.erasure import places
from flows.erasure.cached import CacheRule, Pending, cache_steps
from flows.erasure.dvc_records import PRIVATE_OUTPUTS
from flows.erasure.plan import Plan, Site, Step, counted, megabytes
from flows.orchestration import inbox
from flows.registry.deletion import delete_versions, unneeded_versions
from flows.registry.versions import Registry
from flows.workspace import snapshots
from flows.workspace.forgotten import read_forgotten
from flows.workspace.params import write_values
from flows.workspace.paths import Workspace
from mobility_core.erasure.outputs import OutputErasure, read_columns
from mobility_core.erasure.raw_files import RawErasure, plan_deletion, plan_expiry
from mobility_core.erasure.stored_files import StoredErasure
from mobility_core.erasure.target import Target
from mobility_core.errors import DataError
from mobility_core.files import remove, scratch_folder
from mobility_core.records.parsed_files import StoredFile
from mobility_core.records.settings import Input
from mobility_core.records.snapshots import ListedSnapshot, ParsedRecords, Snapshot, parse_records, period_of
from mobility_core.records.store import EventStore
from mobility_core.units import MICROSECONDS_PER_SECOND

_SHOWN_BY_ALL_ROWS = ("date_order", "clock_format")  # the settings that the rows which are left may not show


def plan_prune(site: Site, registry: Registry, now: datetime) -> Plan:
    """Scores go before their versions, so that a run after an interruption still knows them."""
    days = site.workspace.params.retention.days
    versions = unneeded_versions(registry)
    size = sum(each.size or 0 for each in versions)
    version_loss = counted(len(versions), "version") + (f" ({megabytes(size)})" if size else "") if versions else ""
    freeing = [
        _scores_of_versions_step(site, {each.label for each in versions}),
        Step("the registry", version_loss, partial(delete_versions, registry, versions)),
    ]
    if days is None:
        note = "No record goes, because retention.days is not set in params.yaml."
        return Plan([*freeing, *cache_steps(site, CacheRule(), Pending())], notes=[note])
    limit = (now - timedelta(days=days)).astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    note = f"With retention.days at {days}, the records before {limit:%Y-%m-%d %H:%M} UTC go."
    if site.workspace.params.simulate:
        note += " Simulated snapshots stay, since `dvc repro` would only make them again."
    return Plan([*_expiry_steps(site, limit), *freeing], notes=[note])


@dataclass(frozen=True)
class _Expiry:
    """For records that are in no snapshot, and so are read by themselves."""

    site: Site
    limit: datetime
    input: Input  # as the snapshots have settled it

    @property
    def target(self) -> Target:
        return Target(before=int(self.limit.timestamp()) * MICROSECONDS_PER_SECOND)

    def plan(self, source: Path, root: Path) -> RawErasure:
        """Files that the reader refuses hold nothing from after they were written, so they go by that time."""
        clean = self.site.workspace.params.clean
        if not source.exists():
            return RawErasure(root)
        with scratch_folder("expiry", self.site.scratch) as scratch:
            try:
                records = parse_records([Snapshot("input", [source])], self.input, clean, scratch)
            except DataError:
                return plan_deletion(source, root, self.input) if self.is_written_before(source) else RawErasure(root)
            return plan_expiry(records, "input", root, self.target.before, clean)

    def plan_snapshot(self, folder: Path) -> RawErasure:
        return self.plan(folder / "events", folder)

    def is_written_before(self, path: Path) -> bool:
        return all(each.stat().st_mtime < self.limit.timestamp() for each in (path, *path.rglob("*")) if each.is_file())


def _expiry_steps(site: Site, limit: datetime) -> list[Step]:
    workspace = site.workspace
    params = workspace.params
    store = EventStore(workspace.records)
    all_snapshots = list(map(snapshots.as_snapshot, snapshots.existing_folders(workspace)))
    records = store.parse(all_snapshots, params.input, params.clean, read_forgotten(workspace))
    expiry = _Expiry(site, limit, records.input)
    target = expiry.target

    added = sorted(snapshots.added_names(workspace))
    erasures = {name: plan_expiry(records, name, workspace.raw / name, target.before, params.clean) for name in added}
    simulated = [file for file in store.files if file.name.partition("/")[0] in params.simulate]
    stored = StoredErasure([file for file in store.files if file not in simulated], target)
    stored_rows = stored.rows

    def files_left() -> list[StoredFile]:
        return [*simulated, *stored.apply()]

    emptied = [each.name for each in records.snapshots if each.events and _is_emptied(each, erasures.get(each.name))]
    has_expired = stored_rows > 0 or any(each.files for each in erasures.values())
    training_steps = [
        places.derived_step(site),
        places.store_step(site, stored_rows, files_left),
        Step("params.yaml", "", partial(_keep_what_the_rows_showed, workspace, records, emptied)),
        places.working_files_step(site),
    ]
    lists = [] if params.simulate else places.tables_in(workspace.trained_on)
    pending = Pending(places.below_raw(workspace, erasures), PRIVATE_OUTPUTS if has_expired else ())
    return [
        *(training_steps if has_expired else []),
        places.deliveries_step(site, target),
        places.tables_step(site, workspace.trained_on, lists, target),
        places.inbox_step(
            site, {each: expiry.plan(each.path, workspace.inbox) for each in inbox.all_deliveries(workspace)}
        ),
        *_old_scores_steps(site, expiry),
        places.loose_step([expiry.plan(source, root) for source, root in places.loose_records(workspace)]),
        *places.snapshot_steps(site, erasures),
        *cache_steps(site, CacheRule(expiry.plan_snapshot), pending),
    ]


def _is_emptied(snapshot: ListedSnapshot, erasure: RawErasure | None) -> bool:
    return erasure is not None and sum(file.editor is None for file in erasure.files) == len(snapshot.events)


def _keep_what_the_rows_showed(workspace: Workspace, records: ParsedRecords, emptied: Collection[str]) -> None:
    """How the times are written, and for which period the cell tables of the `emptied` snapshots came."""
    given = workspace.params.input
    shown = {name: getattr(records.input, name) for name in _SHOWN_BY_ALL_ROWS if getattr(given, name) is None}
    if settings := {f"input.{name}": value for name, value in shown.items() if value}:
        write_values(workspace.params_file, settings)
    for name in emptied:
        period = period_of([file for file in records.files if file.snapshot.name == name])
        snapshots.note_period(workspace.raw / name, period)


def _old_scores_steps(site: Site, expiry: _Expiry) -> list[Step]:
    """A file goes whole if all its answers are for earlier times, or if it was written before the limit."""
    workspace = site.workspace
    files = _real_scores(workspace)
    old = []
    for path in files:
        with suppress(ValueError):
            erasure = OutputErasure.of(path, expiry.target)
            old += [path] if expiry.is_written_before(path) or (erasure.rows and erasure.goes.all()) else []
    partly_old = [path for path in files if path not in old]
    return [
        places.tables_step(site, workspace.scores, partly_old, expiry.target),
        Step("data/scores", counted(len(old), "whole file") if old else "", partial(_delete_scores, workspace, old)),
    ]


def _scores_of_versions_step(site: Site, labels: Collection[str]) -> Step:
    """The files that only these versions have answered."""
    files = []
    for path in _real_scores(site.workspace) if labels else ():
        with suppress(ValueError):
            models = set(read_columns(path, ["model"])["model"].drop_null().unique().to_pylist())
            files += [path] if models and models <= set(labels) else []
    loss = f"{counted(len(files), 'file')} from versions that go" if files else ""
    return Step("data/scores", loss, partial(_delete_scores, site.workspace, files))


def _real_scores(workspace: Workspace) -> list[Path]:
    simulated = {workspace.scores / f"{name}.csv" for name in workspace.params.simulate}
    return [path for path in places.tables_in(workspace.scores) if path not in simulated]


def _delete_scores(workspace: Workspace, files: Sequence[Path]) -> None:
    """A delivery that is still in the inbox keeps its receipt, or else it would be scored again."""
    for path in files:
        remove(path)
    for folder in [*workspace.scores.glob("inbox/[!.]*/"), *workspace.scores.glob("replaced/[!.]*/")]:
        has_delivery = folder.parent.name == "inbox" and (workspace.inbox / folder.name).exists()
        if not has_delivery and not places.tables_in(folder):
            remove(folder)
