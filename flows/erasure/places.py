"""The steps that erase from each place in a workspace's own folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from flows.erasure import dvc_records
from flows.erasure.cached import file_hash, stale_snapshots
from flows.erasure.dvc_records import PRIVATE_OUTPUTS, STORE_OUTPUTS, TRACE_OUTPUTS, Journal
from flows.erasure.plan import LockedWorkspace, Step, counted, rows_in_files
from flows.orchestration import inbox
from flows.orchestration.inbox_erasure import erase_from_delivery
from flows.workspace import snapshots
from flows.workspace.leftovers import remove_leftovers
from flows.workspace.paths import Workspace
from mobility_core.erasure import outputs
from mobility_core.erasure.folders import lies_in, remove_if_empty
from mobility_core.erasure.outputs import OutputErasure
from mobility_core.erasure.raw_files import RawErasure
from mobility_core.erasure.stored_files import StoredErasure
from mobility_core.erasure.target import Target
from mobility_core.files import remove
from mobility_core.records.deliveries import Deliveries
from mobility_core.records.file_names import masked
from mobility_core.records.parsed_files import StoredFile
from mobility_core.records.store import EventStore

_EXPERIMENT_COPIES = ("standalone", "tmp*")  # of the workspace, in .dvc/tmp/exps
_EARLIER_DRAFTS = ("**/.partial-*", ".windows-*")  # in data, as the first release named them


def linked_folders(locked: LockedWorkspace) -> list[str]:
    """The names of the links that lead out of `data`, to files that no erasure changes."""
    workspace = locked.workspace
    tops = [workspace.raw, workspace.inbox, workspace.rescued, workspace.scores, workspace.trained_on, workspace.work]
    links = [path for top in tops for path in (top, *top.rglob("*")) if path.is_symlink() and path.is_dir()]
    outward = [link for link in links if not link.resolve().is_relative_to(workspace.data.resolve())]
    return [locked.name_of(link if link in tops else link.with_name(masked(link.name))) for link in outward]


def derived_step(locked: LockedWorkspace) -> Step:
    """It must come before the records change, or else a run that follows an interruption would see no reason for it."""
    workspace = locked.workspace
    folders = [workspace.root / name for name in TRACE_OUTPUTS]

    def take() -> None:
        _note_hashes(workspace)
        dvc_records.unlock_stages(workspace, PRIVATE_OUTPUTS)
        for path in (*folders, *(workspace.root / name for name in STORE_OUTPUTS if name.startswith("reports"))):
            remove(path)

    present = ", ".join(folder.name for folder in folders if folder.exists())
    return Step("data", f"{present}, which `dvc repro` makes again" if present else "", take)


def working_files_step(locked: LockedWorkspace) -> Step:
    """The hidden folders of runs that are still going stay."""
    workspace = locked.workspace
    experiments = workspace.root / ".dvc/tmp/exps"
    in_work = [path for path in workspace.work.iterdir() if lies_in(path, workspace.data)]
    paths = [
        *(path for path in in_work if not path.name.startswith(".mobility-")),
        *(path for pattern in _EXPERIMENT_COPIES for path in experiments.glob(pattern)),
        *(path for pattern in _EARLIER_DRAFTS for path in workspace.data.glob(pattern)),
    ]

    def take() -> None:
        remove_leftovers(workspace)
        for path in (*paths, locked.site_cache):
            remove(path)

    files = sum(each.is_file() for path in paths for each in (path, *path.rglob("*")))
    return Step("working files", counted(files, "file"), take)


def store_step(locked: LockedWorkspace, rows: int, files_left: Callable[[], Sequence[StoredFile]]) -> Step:
    workspace = locked.workspace

    def take() -> None:
        _note_hashes(workspace)
        dvc_records.unlock_stages(workspace, STORE_OUTPUTS)
        EventStore(workspace.records).keep_only(files_left())

    return Step(locked.name_of(workspace.records), counted(rows, "row", ", and the quarantine"), take)


def deliveries_step(locked: LockedWorkspace, target: Target) -> Step:
    memory = Deliveries(locked.workspace.deliveries)

    def take() -> None:
        left = []
        for each in memory.all():
            files = [file for file in StoredErasure(each.files, target).apply() if file.hours]
            left += [each._replace(name=target.forgotten.hidden_in(each.name), files=files)] if files else []
        if memory.folder.exists():
            memory.keep_only(left)

    rows = StoredErasure(memory.files(), target).rows
    return Step(locked.name_of(memory.folder), counted(rows, "row"), take)


def tables_step(locked: LockedWorkspace, folder: Path, files: Sequence[Path], target: Target) -> Step:
    """For tables that the product wrote. A file that is no such table is left to the search."""
    erasures = []
    for path in (path for path in files if lies_in(path, locked.workspace.data)):
        with suppress(ValueError):
            erasures.append(OutputErasure.of(path, target))
    erasures = [each for each in erasures if each.rows]

    def take() -> None:
        for each in erasures:
            each.apply()

    return Step(locked.name_of(folder), rows_in_files(sum(each.rows for each in erasures), len(erasures)), take)


def tables_in(folder: Path) -> list[Path]:
    visible = (path for path in folder.rglob("*") if not any(part[0] == "." for part in path.relative_to(folder).parts))
    return sorted(path for path in visible if path.suffix.lower() in outputs.ENDINGS and path.is_file())


def inbox_step(locked: LockedWorkspace, erasures: Mapping[inbox.Delivery, RawErasure]) -> Step:
    def take() -> None:
        for delivery, erasure in erasures.items():
            erase_from_delivery(delivery, erasure)

    return Step(locked.name_of(locked.workspace.inbox), _loss(list(erasures.values())), take)


def loose_records(workspace: Workspace) -> Iterator[tuple[Path, Path]]:
    """The records that are in no snapshot and no delivery, each with the folder that is above it."""
    for folder in sorted(workspace.rescued.glob("*/events")):
        yield folder, workspace.rescued
    for path in snapshots.strays(workspace):
        yield path / "events" if (path / "events").is_dir() else path, workspace.raw


def raw_step(place: str, erasures: Sequence[RawErasure]) -> Step:
    def take() -> None:
        for erasure in erasures:
            erasure.apply()

    return Step(place, _loss(erasures), take)


def snapshot_steps(locked: LockedWorkspace, erasures: Mapping[str, RawErasure]) -> list[Step]:
    """A step for each snapshot, by name, and one that versions them. One with nothing left goes."""
    workspace = locked.workspace
    changed = {name: erasure for name, erasure in erasures.items() if erasure.files}

    def erase(erasure: RawErasure) -> None:
        note_replaced(workspace, erasure.paths)
        erasure.apply()

    def version() -> None:
        added = snapshots.added_names(workspace)
        for name in sorted(added & {*changed, *stale_snapshots(locked)}):
            folder = workspace.raw / name
            for subfolder in sorted(folder.glob("events/**/"), reverse=True):  # a run was stopped after its last file
                if lies_in(subfolder, workspace.data):
                    remove_if_empty(subfolder)
            if any(path.name != snapshots.DESCRIPTION_FILE for path in folder.iterdir()):
                snapshots.version_snapshot(workspace, name)
            else:
                snapshots.delete_snapshot(workspace, name)

    steps = [Step(f"data/raw/{name}", _loss([each]), partial(erase, each)) for name, each in changed.items()]
    return [*steps, Step("data/raw", "", version)]


def note_replaced(workspace: Workspace, raw_files: Sequence[Path]) -> None:
    """Before they change."""
    snapshots = set(dvc_records.present_snapshots(workspace).values())
    Journal(replaced=set(map(file_hash, raw_files)), snapshots=snapshots).add_to(workspace)


def below_raw(workspace: Workspace, erasures: Mapping[str, RawErasure]) -> set[str]:
    """The paths of the files that change."""
    return {path.relative_to(workspace.raw).as_posix() for each in erasures.values() for path in each.paths}


def _note_hashes(workspace: Workspace) -> None:
    """Before `dvc.lock` loses them."""
    Journal(derived=dvc_records.private_hashes(dvc_records.present_outputs(workspace))).add_to(workspace)


def _loss(erasures: Sequence[RawErasure]) -> str:
    files = [file for erasure in erasures for file in erasure.files]
    loss = rows_in_files(sum(file.rows for file in files), len(files))
    if emptied := sum(file.emptied for file in files):
        loss += f", with the users' values in {counted(emptied, 'row')} of others"
    converted = sum(file.is_converted for file in files)
    return f"{loss}. Of those, {converted:,} become Parquet, and lose any other sheet or layer" if converted else loss
