"""Telling whether a bundle's files are still as they were written."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from mobility_core.files import read_json, write_json

CHECKSUMS_FILE = "checksums.json"


def write_checksums(folder: Path) -> None:
    """Note the SHA-256 of every file that the folder now holds."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    write_json(folder / CHECKSUMS_FILE, {path.relative_to(folder).as_posix(): _sha256(path) for path in files})


def find_damage(folder: Path) -> str | None:
    """What is wrong with the first file that fails its checksum, or None if none does."""
    if damage := find_unreadable(folder, CHECKSUMS_FILE, _read_object):
        return damage
    for name, checksum in _read_object(folder / CHECKSUMS_FILE).items():
        if not (folder / name).is_file():
            return f"{name} is missing"
        if _sha256(folder / name) != checksum:
            return f"{name} does not match its checksum"
    return None


def find_damage_in_format_1(folder: Path) -> str | None:
    """That format has no checksums. But its files must open, and `model.json` has a hash of all that was learned."""
    readers: dict[str, Callable[[Path], object]] = {
        "cells.parquet": pq.read_table,
        "model/model.json": _read_object,
        "model/domain.json": _read_object,
        "model/state.npz": _read_arrays,
    }
    if not _read_object(folder / "bundle.json").get("pair"):
        readers["presence.npz"] = _read_arrays
    for name, read in readers.items():
        if damage := find_unreadable(folder, name, read):
            return damage

    info = _read_object(folder / "model/model.json")
    stored_digest = info.pop("digest", None)
    digest = hashlib.sha256(json.dumps([info, _read_object(folder / "model/domain.json")]).encode())
    for _, array in sorted(_read_arrays(folder / "model/state.npz").items()):
        digest.update(array.tobytes())
    return None if digest.hexdigest() == stored_digest else "the files in model/ do not match their hash"


def find_unreadable(folder: Path, name: str, read: Callable[[Path], object]) -> str | None:
    """Why `read` fails on a file, or None if it does not."""
    if not (folder / name).is_file():
        return f"{name} is missing"
    try:
        read(folder / name)
    except (PermissionError, MemoryError):  # no fault of the file
        raise
    except Exception:  # each library has errors of its own for bytes that make no sense
        return f"{name} cannot be read"
    return None


def _read_object(file: Path) -> dict[str, Any]:
    """A JSON file that holds an object, and no list or number."""
    return {**read_json(file)}


def _read_arrays(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream, np.load(stream) as arrays:
        return dict(arrays)


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
