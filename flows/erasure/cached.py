"""Erasing from DVC's cache and remotes, where each file lies under its hash and a folder is a list of those.

A file goes only if the workspace can do without it: a stage makes it again, an erased version has replaced it, or what
it holds of other users is first moved to `data/rescued`. A file that another workspace lists stays.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from flows.erasure import dvc_records
from flows.erasure.dvc_records import Journal, Output
from flows.erasure.plan import LockedWorkspace, Step, counted
from flows.orchestration.dvc_internals import DvcStorage
from flows.workspace.dvc_commands import run_dvc
from flows.workspace.snapshots import DESCRIPTION_FILE
from mobility_core.erasure.raw_files import RawErasure
from mobility_core.files import atomic_write, remove, scratch_folder
from mobility_core.records.forgotten import NOBODY, Forgotten

Listing: TypeAlias = dict[str, str]  # the hash of each of a folder's files, by its path

_LISTING = ".dir"  # ends the hash of a folder


@dataclass(frozen=True)
class CacheRule:
    """What an erasure wants from earlier snapshots, besides the files that it has replaced."""

    plan: Callable[[Path], RawErasure] | None = None  # for a snapshot's folder
    forgotten: Forgotten = NOBODY


@dataclass(frozen=True)
class PlannedChanges:
    """What the steps before will have done, for a count that is made before they are taken."""

    files: Collection[str] = ()  # the paths below data/raw of the files that are replaced
    folders: Collection[str] = ()  # those whose stages are taken out of `dvc.lock`


@dataclass
class _Verdict:
    doomed: set[str]
    to_rescue: dict[str, Listing] = field(default_factory=dict)  # by the hash of their snapshot


def file_hash(path: Path) -> str:
    """As DVC has it."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, partial(hashlib.md5, usedforsecurity=False)).hexdigest()


def cache_steps(locked: LockedWorkspace, rule: CacheRule, planned: PlannedChanges) -> list[Step]:
    steps = []
    for storage in (locked.cache, *locked.remotes):
        verdict = _Sweep(locked, storage, rule, planned).verdict
        loss = counted(len(verdict.doomed), "file")
        if verdict.to_rescue:
            loss += f". The rest of {counted(len(verdict.to_rescue), 'earlier snapshot')} moves to data/rescued"
        steps.append(Step(storage.title, loss, partial(_sweep, locked, storage, rule)))
    return steps


def stale_snapshots(locked: LockedWorkspace) -> list[str]:
    """The names of those whose `.dvc` file may still stand for a file that has been replaced."""
    replaced = Journal.read(locked.workspace).replaced
    sweep = _Sweep(locked, locked.cache, CacheRule(), PlannedChanges())
    present = dvc_records.present_snapshots(locked.workspace)
    return [
        name for name, hash in present.items() if hash not in sweep.listings or replaced & sweep.with_members([hash])
    ]


def _sweep(locked: LockedWorkspace, storage: DvcStorage, rule: CacheRule) -> None:
    """A remote gets the present snapshots before it loses any file."""
    workspace = locked.workspace
    sweep = _Sweep(locked, storage, rule, PlannedChanges())
    verdict = sweep.verdict
    if not verdict.doomed:
        return
    if storage.remote_name and (pointers := sorted(map(locked.name_of, workspace.raw.glob("*.dvc")))):
        remove(locked.site_cache)  # DVC trusts its own memory of what the remote has
        run_dvc(workspace, "push", "--remote", storage.remote_name, *pointers)
    for snapshot, files in verdict.to_rescue.items():
        sweep.rescue(snapshot, files)
    rescued = {hash for files in verdict.to_rescue.values() for hash in files.values()}
    Journal(replaced=rescued, derived=sweep.known.derived, snapshots=sweep.own_snapshots).add_to(workspace)

    storage.delete_runs([run for run, outputs in sweep.runs.items() if verdict.doomed & {out.hash for out in outputs}])
    for hash in sorted(verdict.doomed, key=lambda hash: hash.endswith(_LISTING)):  # so that a later run finds the rest
        storage.delete(sweep.paths[hash])
    remove(locked.site_cache)


@dataclass(frozen=True)
class _Sweep:
    """One look at the cache or at a remote."""

    locked: LockedWorkspace
    storage: DvcStorage
    rule: CacheRule
    planned: PlannedChanges

    @cached_property
    def paths(self) -> dict[str, str]:
        return self.storage.objects()

    @cached_property
    def listings(self) -> dict[str, Listing]:
        """With those of the cache, which tell what a remote's files are even where it lacks their list."""
        storages = [self.storage, self.locked.cache] if self.storage.remote_name else [self.storage]
        return {
            hash: {entry["relpath"]: entry["md5"] for entry in json.loads(storage.read(path))}
            for storage in storages
            for hash, path in storage.objects().items()
            if hash.endswith(_LISTING)
        }

    @cached_property
    def runs(self) -> dict[str, list[Output]]:
        """The outputs in each entry of the run cache."""
        return {entry: dvc_records.outputs_in(self.storage.read(entry)) for entry in self.storage.run_entries()}

    @cached_property
    def known(self) -> Journal:
        """The run cache also knows runs that were never committed, but in a shared one they may be anybody's."""
        runs = [] if self.storage.may_be_shared else [output for each in self.runs.values() for output in each]
        return dvc_records.known_hashes(self.locked.workspace).joined(Journal(derived=dvc_records.private_hashes(runs)))

    @cached_property
    def own_snapshots(self) -> set[str]:
        snapshots = {hash for hash, listing in self.listings.items() if DESCRIPTION_FILE in listing}
        return snapshots & self.known.snapshots if self.storage.may_be_shared else snapshots

    def with_members(self, hashes: Iterable[str]) -> set[str]:
        return {each for hash in hashes for each in (hash, *self.listings.get(hash, {}).values())}

    @cached_property
    def verdict(self) -> _Verdict:
        needed, replaced = self._needed_and_replaced()
        stage_outputs = self.with_members(self.known.derived)
        doomed = (replaced | stage_outputs) - needed
        to_rescue = {}
        for snapshot in sorted(self.own_snapshots - needed):  # the earlier ones
            only_copies = self._only_copies(snapshot, kept_elsewhere=needed | replaced)
            if self._must_go(snapshot, doomed, only_copies):
                doomed |= self.with_members([snapshot]) - needed
                if only_copies:
                    to_rescue[snapshot] = only_copies
        ours_alone = doomed - self._listed_by_others(needed)
        return _Verdict(doomed=ours_alone & self.paths.keys(), to_rescue=to_rescue)

    def _only_copies(self, snapshot: str, kept_elsewhere: set[str]) -> Listing:
        """The snapshot's files of records that would be lost with it."""
        stored = {path: hash for path, hash in self.listings[snapshot].items() if hash in self.paths}
        return {path: hash for path, hash in stored.items() if hash not in kept_elsewhere and path != DESCRIPTION_FILE}

    def _must_go(self, snapshot: str, doomed: set[str], only_copies: Listing) -> bool:
        listing = self.listings[snapshot]
        loses_a_file = not doomed.isdisjoint(listing.values())
        has_id_in_a_name = any(self.rule.forgotten.hidden_in(path) != path for path in listing)
        return loses_a_file or has_id_in_a_name or self._is_reached(only_copies)

    def rescue(self, snapshot: str, files: Listing) -> None:
        """A file that then equals one of a present snapshot, as after an erasure in another clone, is not kept."""
        needed, _ = self._needed_and_replaced()
        with scratch_folder("rescue", self.locked.scratch) as folder:
            self._fetch(files, folder)
            if self.rule.plan:
                self.rule.plan(folder).apply()
            for path in sorted(path for path in folder.rglob("*") if path.is_file()):
                if file_hash(path) not in needed:
                    target = self.locked.workspace.rescued / snapshot.removesuffix(_LISTING) / path.relative_to(folder)
                    with atomic_write(target) as draft:
                        path.rename(draft)

    def _needed_and_replaced(self) -> tuple[set[str], set[str]]:
        workspace = self.locked.workspace
        outputs = [each for each in dvc_records.present_outputs(workspace) if not each.is_under(self.planned.folders)]
        needed = self.with_members(output.hash for output in [*outputs, *dvc_records.users_own_files(workspace)])
        replaced = set(self.known.replaced)
        for name, snapshot in dvc_records.present_snapshots(workspace).items():
            listing = self.listings.get(snapshot, {})
            going = {path for path in listing if f"{name}/{path}" in self.planned.files}
            replaced |= {listing[path] for path in going}
            needed |= {hash for path, hash in listing.items() if path not in going}
            needed |= set() if going else {snapshot}
        return needed, replaced

    def _listed_by_others(self, needed: set[str]) -> set[str]:
        """By folders of which this workspace knows nothing."""
        own = self.own_snapshots | self.known.derived | needed
        return self.with_members((self.listings.keys() & self.paths.keys()) - own)

    def _is_reached(self, files: Listing) -> bool:
        if not files or not self.rule.plan:
            return False
        with scratch_folder("earlier", self.locked.scratch) as folder:
            self._fetch(files, folder)
            return bool(self.rule.plan(folder).files)

    def _fetch(self, files: Listing, folder: Path) -> None:
        for path, hash in files.items():
            target = folder.joinpath(*(part for part in PurePosixPath(path).parts if part not in ("/", "..")))
            target.parent.mkdir(parents=True, exist_ok=True)
            self.storage.fetch(self.paths[hash], target)
