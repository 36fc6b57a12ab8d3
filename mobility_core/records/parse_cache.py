"""Parsed files on disk. A folder holds one file's chunks, and the cache keeps it under a hash of all that shaped it."""

import hashlib
import json
import re
import tempfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mobility_core.files import read_json, remove, write_text
from mobility_core.hashing import digest
from mobility_core.records.layouts import Columns
from mobility_core.records.sources import File, reading
from mobility_core.records.tallies import ParseTally
from mobility_core.source_code import fingerprint

KEY_DIGITS = 32
ENTRY = re.compile(rf"parsed-[0-9a-f]{{{KEY_DIGITS}}}.*")
"""The name of an entry, or of its draft."""
DESCRIPTION = "about.json"
LARGE_FILE_BYTES = 1_000_000


@dataclass(frozen=True)
class Parsed:
    folder: Path
    chunks: int
    """How many there are. Their names are numbers from 0."""
    header: list[str]
    columns: Columns
    tally: ParseTally


def code_version() -> list[str]:
    """What a parsed file depends on besides its content and the settings."""
    import duckdb

    return [fingerprint("mobility_core.records.parsing"), pa.__version__, pd.__version__, duckdb.__version__]


def content_hashes(file: File, cache: Path) -> list[str]:
    """Of a file on disk, and of its companions."""
    assert isinstance(file.source, Path), "A frame is never cached."
    with reading(file):
        return [_content_hash(path, cache) for path in (file.source, *file.companions)]


def _content_hash(path: Path, cache: Path) -> str:
    """The cache remembers that of a large file for as long as the system says that the file is unchanged."""
    stat = path.stat()
    if stat.st_size < LARGE_FILE_BYTES:
        return _sha256(path)
    memo = cache / "hashes" / digest(str([stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]))
    if not memo.exists():
        write_text(memo, _sha256(path))
    return memo.read_text()


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def entry_for(cache: Path, key: object) -> Path:
    """Where the cache keeps what was parsed from `key`, which is anything that JSON can hold."""
    hashed = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    return cache / f"parsed-{hashed[:KEY_DIGITS]}"


def new_draft(entry: Path | None, scratch: Path) -> Path:
    """An empty folder that can become `entry`, or one in `scratch` if there is no entry."""
    home = entry.parent if entry else scratch
    draft = Path(tempfile.mkdtemp(prefix=f"{entry.name}-" if entry else None, dir=home))
    draft.chmod(home.stat().st_mode)
    return draft


def publish(draft: Parsed, entry: Path) -> Parsed:
    """Make a finished draft the cache's entry."""
    about = {"chunks": draft.chunks, "header": draft.header, "columns": draft.columns, "tally": vars(draft.tally)}
    (draft.folder / DESCRIPTION).write_text(json.dumps(about), "utf-8")
    try:
        draft.folder.rename(entry)
    except OSError:  # a copy of the file got there first, or else the draft is as good a place as any
        if not entry.exists():
            return draft
    return load(entry)


def load(entry: Path) -> Parsed:
    about = read_json(entry / DESCRIPTION)
    tally = ParseTally(**{name: Counter(counts) for name, counts in about["tally"].items()})
    return Parsed(folder=entry, chunks=about["chunks"], header=about["header"], columns=about["columns"], tally=tally)


def prune(cache: Path, used: Collection[Path]) -> None:
    """Delete the entries of other files, settings or code, and what a killed run left."""
    for entry in cache.glob("parsed-*"):
        if entry not in used and ENTRY.fullmatch(entry.name):
            remove(entry)
