"""Writing outputs so that they appear whole or not at all."""

import ctypes
import glob
import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mobility_core.hashing import digest

# Of the system calls that swap two paths: renameat2 in Linux's fcntl.h and fs.h, and renamex_np in macOS's stdio.h.
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_RENAME_SWAP = 2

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

    Each writer works in a hidden folder of its own beside the target, and holds a lock for as long as it lives. So
    several may write at once, and the last to finish wins. The next writer clears up after one that was killed.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".partial-{digest(ascii(target.name))}-"
    _clear_abandoned(target, prefix)
    hidden = target.with_name(prefix + secrets.token_hex(4))
    with _owning(hidden, target):
        draft = hidden / _DRAFT / target.name
        draft.parent.mkdir(parents=True)
        yield draft
        if draft.is_dir() and target.is_dir():
            _replace_folder(draft, target, hidden / _REPLACED)
        else:
            draft.replace(target)


def write_text(target: Path, text: str) -> None:
    with atomic_write(target) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


@contextmanager
def _owning(hidden: Path, target: Path) -> Iterator[None]:
    """Hold the lock of a hidden folder, and delete both at the end. Raises `Timeout` if a live writer has it."""
    lock_file = hidden.with_name(f"{hidden.name}.lock")
    lock = FileLock(lock_file, blocking=False)
    lock.acquire()
    try:
        yield
    finally:
        try:
            if (hidden / _REPLACED).exists() and not target.exists():  # stopped between two renames
                (hidden / _REPLACED).rename(target)
            remove(hidden)
        finally:
            lock.release()
        lock_file.unlink(missing_ok=True)


def _clear_abandoned(target: Path, prefix: str) -> None:
    """A writer takes its lock before it makes its folder, so a folder whose lock is free has no writer."""
    for hidden in target.parent.glob(f"{glob.escape(prefix)}*/"):
        with suppress(Timeout, PermissionError), _owning(hidden, target):  # it may be another user's
            pass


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
