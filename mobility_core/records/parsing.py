"""The first pass: each file of events becomes typed chunks, from which any shard can take its users."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mobility_core.execution.shards import map_shards
from mobility_core.execution.threads import in_threads
from mobility_core.records import parse_cache
from mobility_core.records.countries import mcc_is_the_cells
from mobility_core.records.event_rows import RowParser, columns_as_used
from mobility_core.records.forgotten import NOBODY, Forgotten
from mobility_core.records.forgotten_rows import edits_to_forget
from mobility_core.records.formats.contents import Chunk
from mobility_core.records.layouts import event_layout
from mobility_core.records.parse_cache import Parsed
from mobility_core.records.settings import DateOrder, Input
from mobility_core.records.sources import File, OpenedTable, open_table, path_columns, reading
from mobility_core.records.tallies import FORGOTTEN, NETWORKS_MCC, SIMS_MCC, ParseTally
from mobility_core.records.times.ambiguity import NumberStyle, refuse_doubtful_clocks, refuse_lookalikes, settle_style
from mobility_core.records.times.columns import TimeReader

TASK_BYTES = 2**28
"""About how much of the files one task of `map_shards` parses."""
PARSING_SETTINGS = {"timezone", "file_timezone", "columns", "cell_parts", "time_format", "crs"}


class FileToParse(NamedTuple):
    file: File
    style: NumberStyle | None = None
    """None: each chunk is read in the style that its own rows show."""
    mcc_is_networks: bool | None = None
    """As in `RowParser`."""


@dataclass(frozen=True)
class Parser:
    input: Input
    years: tuple[int, int]
    cache: Path | None
    scratch: Path
    """For frames, and for files when there is no cache."""
    order: DateOrder | None
    forgotten: Forgotten = NOBODY
    """Their rows are passed over."""
    used_folders: set[Path] = field(default_factory=set)
    """Of all that was parsed. A first reading that was then redone is needed again, to tell that it must be."""

    def parse(self, files: Sequence[File]) -> list[Parsed]:
        """Only all the files together show how bare numbers are meant, and whose an `mcc` is.

        So a file whose own rows suggested otherwise is parsed again.
        """
        group_is_settled = "group" in self.input.columns or self.input.group_codes is not None
        assumed_mcc = False if group_is_settled else None
        parsed = _parse_all(self, [FileToParse(file, mcc_is_networks=assumed_mcc) for file in files])

        total = ParseTally.of(each.tally for each in parsed)
        span_hours = _span_hours(total)
        mcc_is_networks = mcc_is_the_cells(total.own_cells)
        wrong_choice = SIMS_MCC if mcc_is_networks else NETWORKS_MCC
        misread = {}
        for index, (file, each) in enumerate(zip(files, parsed, strict=True)):
            kinds = each.tally.number_kinds
            refuse_lookalikes(kinds, file.name)
            refuse_doubtful_clocks(kinds, total.number_kinds, self.input.clock_format, span_hours, file.name)
            style = settle_style(kinds, total.number_kinds, self.input.clock_format)
            if each.tally.choices[wrong_choice] or any(guess != repr(style) for guess in each.tally.number_styles):
                misread[index] = FileToParse(file, style, mcc_is_networks)
        for index, again in zip(misread, _parse_all(self, list(misread.values())), strict=True):
            parsed[index] = again
        return parsed


@dataclass
class _Draft:
    """A file that is being parsed."""

    folder: Path
    table: OpenedTable
    tallies: list[ParseTally]
    chunks: int = 0

    def new_stem(self) -> Path:
        self.chunks += 1
        return self.folder / str(self.chunks - 1)

    def finished(self) -> Parsed:
        tally = ParseTally.of(self.tallies)
        return Parsed(
            folder=self.folder,
            chunks=self.chunks,
            header=self.table.header,
            columns=columns_as_used(self.table.columns, tally.choices),
            tally=tally,
        )


def _span_hours(tally: ParseTally) -> int:
    hours = [int(hour) for hour in tally.hours]
    return max(hours, default=0) - min(hours, default=0)


def _parse_all(parser: Parser, jobs: Sequence[FileToParse]) -> list[Parsed]:
    """Files go to `map_shards`. Frames stay in this process."""
    tasks = _tasks(jobs)
    frames = [index for index, job in enumerate(jobs) if isinstance(job.file.source, pd.DataFrame)]
    jobs_by_task = [[jobs[index] for index in task] for task in tasks]
    results = [*chain.from_iterable(map_shards(partial(_parse_files, parser), jobs_by_task, threads=False))]
    results += _parse_files(parser, [jobs[index] for index in frames])
    parsed = dict(zip(chain(*tasks, frames), results, strict=True))
    parser.used_folders.update(each.folder for each in results)
    return [parsed[index] for index in range(len(jobs))]


def _tasks(jobs: Sequence[FileToParse]) -> list[list[int]]:
    """The indices of the files on disk, in runs of about `TASK_BYTES`."""
    tasks = []
    task: list[int] = []
    task_bytes = 0
    for index, job in enumerate(jobs):
        file = job.file
        if isinstance(file.source, pd.DataFrame):
            continue
        with reading(file):
            file_bytes = file.source.stat().st_size
        if not task or task_bytes + file_bytes >= TASK_BYTES:
            task = []
            tasks.append(task)
            task_bytes = 0
        task.append(index)
        task_bytes += file_bytes
    return tasks


def _parse_files(parser: Parser, jobs: Sequence[FileToParse]) -> list[Parsed]:
    """The chunks of all the files share the threads, be they one large file or many small ones."""
    entries = list(in_threads(partial(_cache_entry, parser), jobs))
    drafts: dict[int, _Draft] = {}

    def chunk_parsers() -> Iterator[Callable[[], None]]:
        for index, (job, entry) in enumerate(zip(jobs, entries, strict=True)):
            if entry is None or not entry.exists():
                drafts[index] = _open_draft(parser, job.file, entry)
                yield from _chunk_parsers(parser, job, drafts[index])

    for _ in in_threads(lambda parse_chunk: parse_chunk(), chunk_parsers()):
        pass
    parsed = []
    for index, entry in enumerate(entries):
        if entry is None:
            parsed.append(drafts[index].finished())
        elif index in drafts:
            parsed.append(parse_cache.publish(drafts[index].finished(), entry))
        else:
            parsed.append(parse_cache.load(entry))
    return parsed


def _cache_entry(parser: Parser, job: FileToParse) -> Path | None:
    file = job.file
    if parser.cache is None or isinstance(file.source, pd.DataFrame):
        return None
    key = {
        "contents": parse_cache.content_hashes(file, parser.cache),
        "path_columns": path_columns(file, event_layout(parser.input)),
        "settings": parser.input.model_dump(include=PARSING_SETTINGS),
        "years": parser.years,
        "month_first": parser.order == "month_first",
        "style": job.style,
        "mcc_is_networks": job.mcc_is_networks,
        "forgotten": parser.forgotten.version,
        "code": parse_cache.code_version(),
    }
    return parse_cache.entry_for(parser.cache, key)


def _open_draft(parser: Parser, file: File, entry: Path | None) -> _Draft:
    table = open_table(file, event_layout(parser.input))
    return _Draft(folder=parse_cache.new_draft(entry, parser.scratch), table=table, tallies=[])


def _chunk_parsers(parser: Parser, job: FileToParse, draft: _Draft) -> Iterator[Callable[[], None]]:
    """A function for each chunk of the file, which parses it into the draft."""
    input = parser.input
    time_reader = TimeReader(zone=input.clock_zone, order=parser.order, pattern=input.time_format, style=job.style)
    row_parser = RowParser(
        file=job.file.name,
        columns=draft.table.columns,
        time_reader=time_reader,
        years=parser.years,
        crs=input.crs,
        mcc_is_networks=job.mcc_is_networks,
    )

    def parse_chunk(load: Chunk, stems: Sequence[Path]) -> None:
        rows = load()
        with reading(job.file):
            if parser.forgotten:
                edits = edits_to_forget(parser.forgotten, draft.table.header, draft.table.columns, rows)
                rows = edits.apply(rows)
                draft.tallies.append(ParseTally(left_out=Counter({FORGOTTEN: edits.count})))
            draft.tallies.append(row_parser.parse(rows, stems))

    for load in draft.table.chunks:
        yield partial(parse_chunk, load, [draft.new_stem() for _ in row_parser.ends])
