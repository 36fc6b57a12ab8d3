"""Searching a workspace, its cache and its remotes for forgotten users, and the receipt that says what came of it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from flows.erasure.plan import Plan, Site, counted
from flows.orchestration.dvc_internals import DvcStorage
from mobility_core.erasure.search import Search, UnsearchableError
from mobility_core.files import write_text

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


def search_everywhere(site: Site, plan: Plan, search: Search, list_file: Path | None) -> Findings:
    """Only the reader can tell a short id from another number, so a file that it refuses cannot be cleared of one."""
    findings = Findings()
    if plan.unreadable and not search.needs_no_reader:
        findings.unsearchable.append(counted(len(plan.unreadable), "file", " that the reader refuses, as said above"))
    folders = [site.workspace.root, site.site_cache, *(each.folder for each in (site.cache, *site.remotes))]
    entered: set[Path] = {site.scratch.resolve()}
    for path in (path for folder in folders if folder for path in _paths_in(folder, entered)):
        if not (list_file and path.resolve() == list_file.resolve()):
            findings.look_at(path, site.name_of(path), search)
    for remote in site.remotes:
        if not remote.folder:
            _search_remote(site, remote, search, findings)
    return findings


def files_with_users(folder: Path, search: Search) -> Iterator[Path]:
    for path in _paths_in(folder, entered=set()) if folder.is_dir() else [folder]:
        findings = Findings()
        findings.look_at(path, path.name, search)
        if findings.with_users and path.is_file():
            yield path


def write_receipt(site: Site, plan: Plan, search: Search, findings: Findings) -> str:
    """Keep it in a file, and return it with that file's name."""
    now = datetime.now(UTC)
    remotes = [f"the DVC remote {name}: run this command again with --remote" for name in site.other_remotes]
    paragraphs = [
        f"Receipt of `mobility forget`, {now:%Y-%m-%d %H:%M:%S} UTC\n"
        f"Users listed: {len(search.ids):,}. Forgotten in all: {len(search.forgotten):,}.",
        f"Removed:\n{plan.table}" if plan.removes_anything else "There was nothing left to remove.",
        *plan.notes,
        _search_in_words(search, findings),
        _listing("Not reached:", [*remotes, *_NEVER_REACHED]),
    ]
    text = "\n\n".join(paragraphs)
    file = site.workspace.state / "receipts" / f"forget-{now:%Y-%m-%d-%H%M%S}.txt"
    write_text(file, text + "\n")
    return f"{text}\n\nThis receipt is in {site.name_of(file)}."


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
        "Such files are your own, are damaged or unreadable, or are needed by another workspace. "
        "Mend or delete them, or forget the users in that workspace too. Then run this command again."
    )
    return "\n".join(parts)


def _listing(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _LISTED_FILES:,} more"] if len(lines) > _LISTED_FILES else []
    return "\n  ".join([heading, *lines[:_LISTED_FILES], *more])


def _search_remote(site: Site, remote: DvcStorage, search: Search, findings: Findings) -> None:
    """A file that the cache has too was searched there."""
    cached = site.cache.objects()
    copy = site.scratch / "remote-file"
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
