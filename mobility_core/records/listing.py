"""The files that a path stands for, and the columns that a file's path gives."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePath
from typing import TypeAlias
from urllib.parse import unquote

import pandas as pd

from mobility_core.errors import DataError
from mobility_core.records.file_names import FILE_ENDINGS, naming_no_user

Source: TypeAlias = Path | pd.DataFrame

NOT_DATA = re.compile(
    r"[._].*|~\$.*|readme(\..*)?|license(\..*)?|thumbs\.db|desktop\.ini|.*\.(dvc|crc|md5|sha256|md|pdf)", re.IGNORECASE
)
SHAPEFILE_COMPANIONS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".qpj", ".qmd", ".sbn", ".sbx", ".shp.xml")
GEOLIFE_FOLDER = "Trajectory"
GEOLIFE_LEVELS = 2
"""The folder above `Trajectory` names the person."""
GEOLIFE_LABELS = "labels.txt"
"""Beside a person's tracks, GeoLife lists the means of transport."""
PATH_COLUMN = re.compile(r"\((?:(?P<file>file)|folder(?: (?P<level>[1-9]))?)\)")
"""In place of a column's name: `(file)`, `(folder)`, or `(folder 2)` for the folder above that."""


@dataclass(frozen=True)
class File:
    name: str
    """What messages call the file."""
    source: Source = field(repr=False)  # a path may name a user, and a cluster logs the arguments of a failed task
    partition: dict[str, str] = field(default_factory=dict, repr=False)
    """The columns that folders such as `day=7` give."""
    relative_path: PurePath = field(default_factory=PurePath, repr=False)
    """The path within the folder that was named, or the name of a file that was named itself."""
    companions: tuple[Path, ...] = field(default=(), repr=False)
    """The files beside it that are part of it, as a Shapefile's `.dbf` is."""

    def path_value(self, column: str) -> str | None:
        """What the path gives for a column: one of `partition`, or one that matches `PATH_COLUMN`."""
        asked = PATH_COLUMN.fullmatch(column)
        if not asked or isinstance(self.source, pd.DataFrame):
            return self.partition.get(column)
        if asked["file"]:
            return FILE_ENDINGS.sub("", self.source.name)
        folders = {str(level): folder.name for level, folder in enumerate(self.source.parents, start=1)}
        return folders.get(asked["level"] or "1")


def folders_read(columns: Iterable[str]) -> int:
    """How many of the folders above a file these columns read, such as 2 for `(folder 2)`."""
    asked = filter(None, map(PATH_COLUMN.fullmatch, columns))
    return max((int(column["level"] or 1) for column in asked if not column["file"]), default=0)


def portable_path(file: File, folders: int) -> PurePath:
    """The end of a file's path, under which a copy is read as the file is. It keeps at least so many `folders`."""
    assert isinstance(file.source, Path), "A frame has no path."
    above_file = file.source.parent.parts[1:]
    above_root = above_file[: len(above_file) - len(file.relative_path.parent.parts)]
    folders = max(
        folders,
        len(PurePath(file.name).parent.parts),
        len(file.relative_path.parent.parts) + len(_partition_folders(above_root)),
        GEOLIFE_LEVELS if file.source.parent.name == GEOLIFE_FOLDER else 0,
    )
    kept = above_file[-folders:] if folders else ()
    return PurePath(*kept, file.source.name)


def list_files(sources: Sequence[Source]) -> list[File]:
    """Each file or frame, and the data files in each folder, at any depth and in the order of their names."""
    files: list[File] = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            files.append(File(f"DataFrame {len(files) + 1}", source))
        else:
            with naming_no_user():
                files.extend(_files_at(Path(source)))
    return files


def _files_at(named: Path) -> Iterator[File]:
    path = named.resolve() if ".." in named.parts else named.absolute()
    if path.is_file():
        yield _file(path, root=path.parent, name=path.name)
    elif path.is_dir():
        for found in _walk(path, entered=()):
            yield _file(found, root=path, name=found.relative_to(path.parent).as_posix())
    else:
        raise DataError(f"{named} is not a file or a folder. Check the path.")


def _walk(folder: Path, entered: Sequence[Path]) -> Iterator[Path]:
    """Links are followed, unless they lead back up to a folder that holds one of those `entered` on the way here."""
    real = folder.resolve()
    if any(earlier.is_relative_to(real) for earlier in entered):
        return
    paths = sorted(folder.iterdir())
    companions = {companion for path in paths for companion in _companions(path)}
    for path in paths:
        if NOT_DATA.fullmatch(path.name) or path in companions or _is_geolife_labels(path):
            continue
        if path.is_dir():
            yield from _walk(path, [*entered, real])
        else:
            yield path


def _is_geolife_labels(path: Path) -> bool:
    return path.name == GEOLIFE_LABELS and path.with_name(GEOLIFE_FOLDER).is_dir()


def _companions(path: Path) -> tuple[Path, ...]:
    if path.suffix.lower() != ".shp":
        return ()
    names = {(path.stem + ending).lower() for ending in SHAPEFILE_COMPANIONS}
    return tuple(other for other in sorted(path.parent.iterdir()) if other.name.lower() in names)


def _file(path: Path, root: Path, name: str) -> File:
    relative_path = PurePath(path.relative_to(root))
    return File(
        name=name,
        source=path,
        partition=_partition(root, relative_path),
        relative_path=relative_path,
        companions=_companions(path),
    )


def _partition(root: Path, relative_path: PurePath) -> dict[str, str]:
    """The `key=value` folders below `root`, and the unbroken run of them that ends with `root` itself."""
    partition = {}
    for folder in [*_partition_folders(root.parts), *relative_path.parent.parts]:
        key, is_partition, value = folder.partition("=")
        if is_partition:
            partition[unquote(key)] = unquote(value)
    return partition


def _partition_folders(folders: Sequence[str]) -> list[str]:
    """The unbroken run of `key=value` folders at the end of a path."""
    upwards = list(takewhile(lambda folder: "=" in folder, reversed(folders)))
    return upwards[::-1]
