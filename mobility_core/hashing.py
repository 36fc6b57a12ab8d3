"""Short hashes that stand for the contents of texts, files and folders."""

import hashlib
from pathlib import Path

_HEX_DIGITS = 16


def digest(*parts: Path | str | bytes) -> str:
    """A hash of texts, bytes, and the contents of files and folders, wherever they lie. A missing file adds nothing."""
    total = hashlib.sha256()
    for part in parts:
        if not isinstance(part, Path):
            total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
            continue
        for path in _files(part):
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:_HEX_DIGITS]


def _files(file_or_folder: Path) -> list[Path]:
    paths = sorted(file_or_folder.rglob("*")) if file_or_folder.is_dir() else [file_or_folder]
    return [path for path in paths if path.is_file()]
