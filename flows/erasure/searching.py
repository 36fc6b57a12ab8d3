"""Searching a workspace, its cache and its remotes for forgotten users, and the receipt that says what came of it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from flows.erasure.places import linked_folders
from flows.erasure.plan import LockedWorkspace, Plan, counted
from flows.orchestration.dvc_internals import DvcStorage
from mobility_core.erasure.search import Search, UnsearchableError
from mobility_core.files import remove, write_text

_LISTED_FILES = 20
_NEVER_REACHED = (
    "other clones of this workspace, with their caches: run `dvc pull` and `mobility forget` in each",
    "the exports that you added, scores that you saved elsewhere, backups, and the list of ids itself",
    "git's history, which has an id only if you committed one, and servers of MLflow or Prefect that a team runs",
    "registered versions, which hold no id and no trace, but may have learnt from these users",
)


@dataclass
class Findings:
    searched: int = 0
    with_users: list[str] = field(default_factory=list)  # the names of files, without ids
    unsearchable: list[str] = field(default_factory=list)

    @property
    def is_clean(self) -> bool:
        return not self.with_users and not self.unsearchable

    def look_at(self, path: Path, name: str, search: Search) -> None:
        try:
            if search.finds_in_name(name) or (path.is_file() and search.finds_in(path)):
                self.with_users.append(search.without_ids(name))
        except UnsearchableError:
            if path.exists():  # or else another run has just deleted its own file
                self.unsearchable.append(search.without_ids(name))
        self.searched += path.is_file()


def search_everywhere(locked: LockedWorkspace, plan: Plan, search: Search, list_file: Path | None) -> Findings:
    """Only the reader can tell a short id from another number, so a file that it refuses cannot be cleared of one."""
    findings = Findings()
    if plan.unreadable and not search.needs_no_reader:
        findings.unsearchable.append(counted(len(plan.unreadable), "file", " that the reader refuses, as said above"))
    folders = [locked.workspace.root, locked.site_cache, *(each.folder for each in (locked.cache, *locked.remotes))]
    entered: set[Path] = {locked.scratch.resolve()}
    for path in (path for folder in folders if folder for path in _paths_in(folder, entered)):
        if not (list_file and path.resolve() == list_file.resolve()):
            findings.look_at(path, locked.name_of(path), search)
    for remote in locked.remotes:
        if not remote.folder:
            _search_remote(locked, remote, search, findings)
    return findings


def files_with_users(folder: Path, search: Search) -> Iterator[Path]:
    for path in _paths_in(folder, entered=set()) if folder.is_dir() else [folder]:
        findings = Findings()
        findings.look_at(path, path.name, search)
        if findings.with_users and path.is_file():
            yield path


def note_start(locked: LockedWorkspace, plan: Plan) -> list[str]:
    """Keep the plan until a receipt has it. Returns what earlier runs, which were stopped, have noted."""
    file = _unfinished_file(locked)
    earlier = file.read_text(encoding="utf-8").split("\n\n") if file.is_file() else []
    if plan.removes_anything:
        own = f"Begun by a run of {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, which was stopped:\n{plan.table}"
        write_text(file, "\n\n".join([*earlier, own]))
    return earlier


def _unfinished_file(locked: LockedWorkspace) -> Path:
    return locked.workspace.state / "unfinished-forget.txt"


def write_receipt(
    locked: LockedWorkspace, plan: Plan, search: Search, findings: Findings, stopped_runs: list[str]
) -> str:
    """Keep it in a file, and return it with that file's name."""
    now = datetime.now(UTC)
    remotes = [f"the DVC remote {name}: run this command again with --remote" for name in locked.other_remotes]
    links = [
        f"{name}, which is a link out of data/: its files are searched, and never changed"
        for name in linked_folders(locked)
    ]
    paragraphs = [
        f"Receipt of `mobility forget`, {now:%Y-%m-%d %H:%M:%S} UTC\n"
        f"Users listed: {len(search.ids):,}. Forgotten in all: {len(search.forgotten):,}.",
        *stopped_runs,
        f"Removed:\n{plan.table}" if plan.removes_anything else "There was nothing left to remove.",
        *plan.notes,
        _search_in_words(search, findings),
        _listing("Not reached:", [*map(search.without_ids, links), *remotes, *_NEVER_REACHED]),
    ]
    text = "\n\n".join(paragraphs)
    file = locked.workspace.state / "receipts" / f"forget-{now:%Y-%m-%d-%H%M%S}.txt"
    write_text(file, text + "\n")
    remove(_unfinished_file(locked))
    return f"{text}\n\nThis receipt is in {locked.name_of(file)}."


def _search_in_words(search: Search, findings: Findings) -> str:
    searched = f"Searched {counted(findings.searched, 'file')}"
    if not search.ids:
        searched += " (without the list of ids, only their tables and names)"
    if findings.is_clean:
        return f"{searched}: no forgotten user is in any."
    parts = [f"{searched}: THE ERASURE IS NOT COMPLETE."]
    if findings.with_users:
        parts.append(_listing("These still hold a forgotten user:", findings.with_users))
    if findings.unsearchable:
        parts.append(_listing("These could not be searched:", findings.unsearchable))
    parts.append(
        "Such files are your own or behind a link, cannot be read, are needed by another workspace, or have the id "
        "in a place or a spelling that only the search knows. Mend or delete them, or forget the users in that "
        "workspace too. Take a snapshot out with `mobility remove`, and add it mended. Then run this command again."
    )
    return "\n".join(parts)


def _listing(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _LISTED_FILES:,} more"] if len(lines) > _LISTED_FILES else []
    return "\n  ".join([heading, *lines[:_LISTED_FILES], *more])


def _search_remote(locked: LockedWorkspace, remote: DvcStorage, search: Search, findings: Findings) -> None:
    """A file that the cache has too was searched there."""
    cached = locked.cache.objects()
    copy = locked.scratch / "remote-file"
    for hash, path in remote.objects().items():
        if hash not in cached:
            remote.fetch(path, copy)
            findings.look_at(copy, f"{hash} in {remote.title}", search)
            copy.unlink()


def _paths_in(folder: Path, entered: set[Path]) -> Iterator[Path]:
    """Files and folders at any depth, through links, but for git's own, Python's and the folders `entered` before."""
    for name, subfolders, files in os.walk(folder, followlinks=True):
        here = Path(name)
        is_code = here.name in (".git", "__pycache__") or "pyvenv.cfg" in files
        if is_code or here.resolve() in entered:
            subfolders.clear()
            continue
        entered.add(here.resolve())
        yield from (here / each for each in sorted([*subfolders, *files]))
