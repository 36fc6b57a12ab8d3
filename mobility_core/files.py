"""Outputs that appear whole or not at all, and working folders that do not outlast a killed run for long.

Both are hidden folders. Each has a lock beside it, which its owner holds for as long as it lives.
"""

import ctypes
import json
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

# Of the system calls that swap two paths: renameat2 in Linux's fcntl.h and fs.h, and renamex_np in macOS's stdio.h.
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_RENAME_SWAP = 2

_HIDDEN_FOLDER = re.compile(r"\.mobility-[a-z]+-[0-9a-f]{16}")  # as `_hidden_folder` names them
_OWNER_ONLY = 0o700

_DRAFT = "draft"  # in a writer's hidden folder, the folder that holds the new version
_REPLACED = "replaced"  # and the old version, while it is out of its place


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Give a path to write a file or a folder to, which replaces `target` in one step if the block succeeds.

    Each writer works in a hidden folder of its own beside the target. So several may write at once, and the last to
    finish wins.
    """
    with _hidden_folder("partial", target.parent) as hidden:
        draft = hidden / _DRAFT / target.name
        draft.parent.mkdir()
        yield draft
        if draft.is_dir() and target.is_dir():
            _replace_folder(draft, target, hidden / _REPLACED)
        else:
            draft.replace(target)


@contextmanager
def scratch_folder(purpose: str, parent: Path | None = None) -> Iterator[Path]:
    """An empty private folder that lasts until the block ends, in `parent` or else in the system's temporary folder.

    `purpose` is a word in small letters for its name.
    """
    with _hidden_folder(purpose, parent or Path(tempfile.gettempdir())) as folder:
        folder.chmod(_OWNER_ONLY)
        yield folder.absolute()


def remove_abandoned(parent: Path) -> None:
    """Delete the drafts and scratch folders in `parent` whose owners were killed. Making one there does so too."""
    for hidden in parent.glob(".mobility-*/"):
        if _HIDDEN_FOLDER.fullmatch(hidden.name):
            with suppress(Timeout, OSError), _owning(hidden):  # its owner may be alive, or another user
                pass


def free_path(wanted: Path) -> Path:
    """`wanted`, or if that is taken the same with the first free number before its name."""
    path = wanted
    number = 1
    while path.exists():
        number += 1
        path = wanted.with_name(f"{number}-{wanted.name}")
    return path


def write_text(target: Path, text: str) -> None:
    with atomic_write(target) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


@contextmanager
def _hidden_folder(purpose: str, parent: Path) -> Iterator[Path]:
    """The lock is taken before the folder is made, so a folder whose lock is free has no owner."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    hidden = parent / f".mobility-{purpose}-{secrets.token_hex(8)}"
    with _owning(hidden):
        hidden.mkdir()
        yield hidden


@contextmanager
def _owning(hidden: Path) -> Iterator[None]:
    """Hold the lock of a hidden folder, and delete both at the end. Raises `Timeout` if a live owner has it."""
    lock_file = hidden.with_name(f"{hidden.name}.lock")
    lock = FileLock(lock_file, blocking=False, thread_local=False)
    lock.acquire()
    try:
        yield
    finally:
        try:
            _restore_replaced(hidden)
            remove(hidden)
        finally:
            lock.release()
        lock_file.unlink(missing_ok=True)


def _restore_replaced(hidden: Path) -> None:
    """Put the old version back, if a writer was stopped between the two renames of `_replace_folder`."""
    for draft in hidden.glob(f"{_DRAFT}/*"):
        target = hidden.with_name(draft.name)
        if (hidden / _REPLACED).exists() and not target.exists():
            (hidden / _REPLACED).rename(target)


def _replace_folder(draft: Path, target: Path, aside: Path) -> None:
    """A rename cannot replace a folder. Where the file system cannot swap two, the target is absent for a moment."""
    if not _swap(draft, target):
        target.rename(aside)
        draft.rename(target)


def _swap(first: Path, second: Path) -> bool:
    """Exchange two paths in one step, for which Python has no function. False if it cannot be done here."""
    if sys.platform == "win32":
        return False
    libc = ctypes.CDLL(None)
    first_name = os.fsencode(first)
    second_name = os.fsencode(second)
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, first_name, _AT_FDCWD, second_name, _RENAME_EXCHANGE) == 0)
    if hasattr(libc, "renamex_np"):
        return bool(libc.renamex_np(first_name, second_name, _RENAME_SWAP) == 0)
    return False
