"""The clean events that an answer uses: those up to its moment, at the present positions of their cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mobility_core.errors import SettingsError
from mobility_core.execution.shards import shard_files
from mobility_core.files import scratch_folder
from mobility_core.records import times
from mobility_core.records.cell_history import overlaid
from mobility_core.records.cleaning import Cleaner, CleanShard
from mobility_core.records.feed_end import FeedEnd, feed_end
from mobility_core.records.forgotten import NOBODY, Forgotten
from mobility_core.records.intervals import ALL_TIME, Interval
from mobility_core.records.parsed_files import StoredFile, chunks_of
from mobility_core.records.row_times import count_rows
from mobility_core.records.settings import Input
from mobility_core.records.snapshots import Snapshot, parse_records
from mobility_core.records.sources import Source
from mobility_core.records.store import EventStore
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.feed_health import FeedHealth, feed_health
from mobility_core.scoring.moment import LAST_SEEN, LATEST, AsOf, Moment, parse_as_of

HISTORY = 28 * times.DAY  # of a store's events before the moment, which an answer uses


@dataclass(frozen=True)
class Records:
    """What to answer for: the `events`, or with none the `store`'s own and the `deliveries`."""

    events: Sequence[Source]
    cells: Sequence[Source] = ()  # antennas newer than the model and the store
    input: Input | None = None  # how to read them, if not as in training
    scratch: Path | None = None  # where working files go; by default the system's temporary folder
    as_of: AsOf = LATEST
    store: EventStore | None = None  # its cell table comes before the model's
    deliveries: Sequence[StoredFile] = ()
    ends_with_deliveries: bool = False  # whether `latest` is where they end, even if the store's own events go on
    exclude_groups: Sequence[str] | None = None  # by default those of the model's training
    forgotten: Forgotten = NOBODY  # who get no answer, and count in none


@dataclass(frozen=True)
class CleanRecords:
    """Records that have been read and cleaned. Any number of answers can be made from them."""

    work: Path  # a working folder, which holds the shards and has room for more
    shards: list[Path]
    input: Input
    exclude_groups: Sequence[str]
    moment: Moment | None  # None: each user's own last step, or no row has a time
    stray_rows: int  # after the end of the feed
    health: FeedHealth | None  # None if there is no moment, or no clean event


@contextmanager
def cleaned(bundle: Bundle, records: Records | CleanRecords) -> Iterator[CleanRecords]:
    """Read and clean the records by the bundle's rules, unless that is done. The files last until the block ends."""
    if isinstance(records, CleanRecords):
        yield records
        return
    with scratch_folder("scoring", records.scratch) as folder:
        yield _clean(bundle, records, folder)


def input_settings(bundle: Bundle, given: Input | None, store: EventStore | None = None) -> Input:
    """How to read records. What the settings leave open is as in training, since a small file may not show it."""
    trained = bundle.settings.input
    known_cells_input = store.input if store and store.is_filled else trained
    knows_clock_formats = "clock_format" in trained.model_fields_set
    found = {
        "timezone": bundle.saved.domain.clock.timezone,
        "cell_parts": known_cells_input.cell_parts,  # as in the ids of the latest cell table
        "clock_format": trained.clock_format if knows_clock_formats else "hhmm",  # as the first release read them
    }
    return (given or trained).completed_by(trained.model_copy(update=found))


def _clean(bundle: Bundle, records: Records, work: Path) -> CleanRecords:
    input = input_settings(bundle, records.input, records.store)
    as_of = parse_as_of(records.as_of, input.zone)
    stored_files = _stored_files(records)
    if stored_files and records.store and records.store.is_filled:
        input = input.model_copy(update={"group_codes": records.store.input.group_codes or input.group_codes})
    parsed = parse_records(
        [Snapshot("input", records.events, records.cells)],
        input,
        bundle.settings.clean,
        work,
        known_cells=overlaid(bundle.cells, records.store.cell_table if records.store else None),
        earlier_files=stored_files,
        forgotten=records.forgotten,
    )
    files = [*stored_files, *parsed.stored_files]

    moment = as_of if isinstance(as_of, Moment) else None
    stray_rows = 0
    if as_of == LATEST and (end := feed_end(files)):  # with no end there is no event, and so no answer
        stray_rows = count_rows(chunks_of(files, Interval(start=end.time + 1)))
        moment = Moment.at(_end_of_deliveries(records.deliveries, end) if records.ends_with_deliveries else end)
    interval = Interval(stop=moment.time + 1) if moment else ALL_TIME
    if moment and stored_files:
        interval = interval.within(Interval(start=moment.time - HISTORY))

    for name in ("events", "rejected"):
        (work / name).mkdir()
    cleaner = Cleaner.of(files, parsed.cells, parsed.input, bundle.settings.clean, interval=interval)
    list(cleaner.map(partial(_write_shard, work, records.forgotten)))
    shards = shard_files(work / "events")

    excluded = bundle.settings.visitors.exclude_groups if records.exclude_groups is None else records.exclude_groups
    return CleanRecords(
        work=work,
        shards=shards,
        input=parsed.input,
        exclude_groups=() if as_of == LAST_SEEN else excluded,
        moment=moment,
        stray_rows=stray_rows,
        health=feed_health(shards, moment.time, input.zone) if moment else None,
    )


def _stored_files(records: Records) -> list[StoredFile]:
    if records.events or records.store is None:
        return []
    files = [*records.store.files, *records.deliveries]
    if not files:
        raise SettingsError("The workspace has no events yet. Run `dvc repro`, or name files of records.")
    return files


def _end_of_deliveries(deliveries: Sequence[StoredFile], end_of_all: FeedEnd) -> FeedEnd:
    """Strays are told best among all the events. The deliveries' own end counts only if the snapshots go on longer."""
    at_the_end = Interval(start=end_of_all.time, stop=end_of_all.time + 1)
    if count_rows(chunks_of(deliveries, at_the_end)):
        return end_of_all
    return feed_end(deliveries, before=at_the_end.stop) or end_of_all


def _write_shard(work: Path, forgotten: Forgotten, shard: CleanShard) -> None:
    shard = shard.without(forgotten)
    shard.write_events(work / "events")
    shard.write_rejected(work / "rejected")
