"""Which files of raw records an erasure changes, and changing them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from mobility_core.erasure.folders import lies_in, remove_if_empty
from mobility_core.erasure.rewriting import rewrite
from mobility_core.erasure.stored_files import RowsByAge, count_by_age
from mobility_core.erasure.whole_files import Editor, WholeFile
from mobility_core.errors import DataError
from mobility_core.files import free_path
from mobility_core.records.event_rows import RowParser
from mobility_core.records.file_names import naming_no_user, public_name
from mobility_core.records.forgotten import NOBODY, Forgotten, without_words
from mobility_core.records.forgotten_rows import RowEdits, edits_to_forget
from mobility_core.records.formats.contents import Rows
from mobility_core.records.layouts import Columns, event_layout
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import ParsedRecords, total_tally
from mobility_core.records.sources import File, format_of, list_files, reading
from mobility_core.records.times.ambiguity import settle_order, settle_style
from mobility_core.records.times.columns import TimeReader


@dataclass(frozen=True)
class FileErasure:
    """What is to go from one file. With no `editor`, the whole file does."""

    whole: WholeFile
    rows: int
    editor: Editor | None = None
    forgotten: Forgotten = NOBODY  # whose ids go from its name too
    emptied: int = 0  # the rows that stay, and lose some values
    has_id_beside_rows: bool = False

    @property
    def path(self) -> Path:
        return self.whole.path

    @property
    def is_rewritten(self) -> bool:
        return bool(self.editor and (self.rows or self.emptied or self.has_id_beside_rows))

    @property
    def is_converted(self) -> bool:
        """To Parquet, as nothing here writes its format."""
        return self.is_rewritten and self.whole.format in ("workbook", "geodata")

    def apply(self, root: Path) -> Path | None:
        """Where the file then is, if any of it is left. Only names below the folder `root` change."""
        if self.editor is None:
            for path in (*self.whole.file.companions, self.path):
                path.unlink()
            return None
        if self.is_rewritten:
            with reading(self.whole.file):
                rewrite(self.whole, self.editor, self.forgotten.hidden_in)
        return self._rename(root)

    def _rename(self, root: Path) -> Path:
        """A converted file gets a further ending, and a converted Shapefile loses its other parts."""
        wanted = root / _name_without_ids(self.whole, root, self.forgotten)
        if format_of(self.path) == "parquet" and (self.whole.format != "parquet" or self.whole.file.companions):
            wanted = wanted.with_name(f"{wanted.name}.parquet")
            for companion in self.whole.file.companions:
                companion.unlink()
        if wanted == self.path:
            return wanted
        free = free_path(wanted)
        free.parent.mkdir(parents=True, exist_ok=True)
        for companion in filter(Path.exists, self.whole.file.companions):
            companion.rename(free.with_name(free.stem + companion.name.removeprefix(self.path.stem)))
        return self.path.rename(free)


@dataclass(frozen=True)
class RawErasure:
    """What is to go from the files below one folder."""

    root: Path
    files: list[FileErasure] = field(default_factory=list)
    unreadable: list[DataError] = field(default_factory=list)  # why the reader refuses some files, which stay

    @property
    def paths(self) -> list[Path]:
        """Of all that changes."""
        return [path for file in self.files for path in (file.path, *file.whole.file.companions)]

    def within(self, folder: Path) -> Self:
        """Without the files that a link leads to, out of this folder."""
        return replace(self, files=[file for file in self.files if lies_in(file.path, folder)])

    def apply(self) -> list[Path]:
        """Where the changed files then are. A folder with nothing left goes, as it may be named after a user."""
        with naming_no_user():
            new_paths = [file.apply(self.root) for file in self.files]
            folders = {folder for file in self.files for folder in file.path.parents if self.root in folder.parents}
            for folder in sorted(folders, reverse=True):  # the inner ones first
                remove_if_empty(folder)
        return list(filter(None, new_paths))


def plan_forgetting(source: Path, root: Path, input: Input, forgotten: Forgotten) -> RawErasure:
    """For a file or a folder of records at or below `root`."""
    erasure = RawErasure(root)
    for whole in whole_files_at(source, input) if forgotten else ():
        try:
            change = _forget_in(whole, root, forgotten)
        except DataError as error:
            erasure.unreadable.append(error)
        else:
            erasure.files.extend([change] if change else [])
    return erasure


def plan_deletion(source: Path, root: Path, input: Input) -> RawErasure:
    """For all the files, whose rows are not counted."""
    return RawErasure(root, [FileErasure(whole, rows=0) for whole in whole_files_at(source, input)])


def plan_expiry(records: ParsedRecords, snapshot: str, root: Path, before: int, clean: Clean) -> RawErasure:
    """For one snapshot's rows before a whole hour, in microseconds since 1970.

    Raises `DataError` if so few times can be read that those which seem old may be strays.
    """
    all_files = total_tally(records.files)
    input = records.input
    own = [pair for pair in zip(records.files, records.stored_files, strict=True) if pair[0].snapshot.name == snapshot]
    ages = [count_by_age(stored, before) for _, stored in own]
    with_undated = _undated_rows_go(ages, snapshot, clean.max_rejected_share)

    erasure = RawErasure(root)
    for ((_, file, parsed), _), age in zip(own, ages, strict=True):
        going = age.expired + age.undated if with_undated else age.expired
        is_emptied = going == sum(age)
        if not (going or (is_emptied and with_undated)):
            continue
        time_reader = TimeReader(
            zone=input.clock_zone,
            order=settle_order(parsed.tally.date_orders, all_files.date_orders, input, file.name),
            pattern=input.time_format,
            style=settle_style(parsed.tally.number_kinds, all_files.number_kinds, input.clock_format),
        )
        editor = None if is_emptied else partial(_edits_to_expire, file, time_reader, clean, before, with_undated)
        erasure.files.append(FileErasure(WholeFile(file, event_layout(input)), going, editor))
    return erasure


def _undated_rows_go(ages: Sequence[RowsByAge], snapshot: str, max_share: float) -> bool:
    """They go with the last dated rows of their snapshot, or once the rest would fail the gate because of them."""
    expired = sum(age.expired for age in ages)
    recent = sum(age.recent for age in ages)
    undated = sum(age.undated for age in ages)
    if not expired:
        return False
    if undated > max_share * (expired + recent + undated):
        raise DataError(
            f"Nothing was removed, because too many rows of {snapshot} have no time that can be read, and may be "
            "recent. Their share is over clean.max_rejected_share. Set input.time_format, or remove the snapshot."
        )
    return not recent or undated > max_share * (recent + undated)


def whole_files_at(source: Path, input: Input) -> list[WholeFile]:
    """Under names that messages may show."""
    files = enumerate(list_files([source]) if source.exists() else [], start=1)
    return [
        WholeFile(replace(file, name=public_name(file.name, number)), event_layout(input)) for number, file in files
    ]


def _forget_in(whole: WholeFile, root: Path, forgotten: Forgotten) -> FileErasure | None:
    editor = partial(edits_to_forget, forgotten)
    dropped = 0
    changed = 0
    left = 0
    with reading(whole.file):
        for piece in whole.edited_pieces(editor):
            dropped += int(piece.edits.dropped.sum() + piece.edits.dropped_malformed.sum())
            changed += piece.edits.count
            left += len(piece.after.table) + len(piece.after.malformed)
        beside_rows = whole.text_beside_rows()
    has_id_beside_rows = forgotten.hidden_in(beside_rows) != beside_rows
    has_id_in_name = _name_without_ids(whole, root, forgotten) != whole.path.relative_to(root).as_posix()
    is_half_converted = whole.format == "parquet" and bool(whole.file.companions)  # a Shapefile, when a run stopped
    if not (changed or has_id_beside_rows or has_id_in_name or is_half_converted):
        return None
    return FileErasure(whole, dropped, editor if left else None, forgotten, changed - dropped, has_id_beside_rows)


def _edits_to_expire(
    file: File,
    time_reader: TimeReader,
    clean: Clean,
    before: int,
    with_undated: bool,
    header: Sequence[str],
    columns: Columns,
    rows: Rows,
) -> RowEdits:
    parser = RowParser(file=file.name, columns=columns, time_reader=time_reader, years=clean.years, crs=None)
    _, times = parser.read_times(rows.table)
    dropped = np.where(parser.is_plausible(times), times.micros < before, with_undated)
    return RowEdits(dropped, dropped_malformed=np.full(len(rows.malformed), with_undated))


def _name_without_ids(whole: WholeFile, root: Path, forgotten: Forgotten) -> str:
    """The file's path below `root`. One that gives another user their id stays as it is."""
    name = whole.path.relative_to(root).as_posix()
    parts_of_id = whole.user_in_path()
    if not parts_of_id:
        return forgotten.hidden_in(name)
    return without_words(name, parts_of_id) if forgotten.has_id(parts_of_id) else name
