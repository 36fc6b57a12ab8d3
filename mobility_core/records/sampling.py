"""A quick sample of files of events, however large or many they are."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility_core.records.formats import geolife
from mobility_core.records.layouts import event_layout
from mobility_core.records.settings import Input
from mobility_core.records.sources import File, open_table

MAX_FILES = 48
ENOUGH_ROWS = 250_000  # no further file is opened once the sample has these
MAX_ROWS_A_FILE = 100_000


@dataclass(frozen=True)
class FileSample:
    file: File  # the file itself if it is small, or else a frame with its columns and some of its rows
    rows: int
    is_whole: bool
    malformed_rows: int = 0  # that the frame cannot hold


def sample_files(files: Sequence[File], input: Input) -> list[FileSample]:
    """Samples of the first file, the last and some between them, in the order of the files."""
    samples = {}
    rows = 0
    for index in _spread_out(len(files)):
        samples[index] = _sample_file(files[index], input)
        rows += samples[index].rows
        if len(samples) == MAX_FILES or rows >= ENOUGH_ROWS:
            break
    return [samples[index] for index in sorted(samples)]


def _spread_out(count: int) -> Iterator[int]:
    """The numbers below `count`: both ends, then the middle, then the middle of each half, and so on."""
    yield from sorted({0, count - 1}) if count else ()
    gaps = deque([(0, count - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            middle = (low + high) // 2
            yield middle
            gaps.extend([(low, middle), (middle, high)])


def _sample_file(file: File, input: Input) -> FileSample:
    """Of a large file, evenly spaced rows of the first chunk."""
    table = open_table(file, event_layout(input))
    load = next(table.chunks, None)
    if load is None:
        return FileSample(file, rows=0, is_whole=True)
    records, malformed = load()
    rows = len(records) + len(malformed)
    is_small = rows <= MAX_ROWS_A_FILE and next(table.chunks, None) is None
    if is_small or geolife.is_track(file):  # a track's columns follow from the file's name, which a frame lacks
        return FileSample(file, rows, is_whole=True)

    step = 1 + rows // MAX_ROWS_A_FILE
    frame = _as_frame(records.take(np.arange(0, len(records), step)), table.header)
    malformed_rows = len(malformed) // step
    return FileSample(
        file=replace(file, source=frame),
        rows=len(frame) + malformed_rows,
        is_whole=False,
        malformed_rows=malformed_rows,
    )


def _as_frame(records: pa.Table, header: list[str]) -> pd.DataFrame:
    """Columns with no role were not read. They are there as nulls, so that each role is found as in the file."""
    columns = [records[name] if name in records.column_names else pa.nulls(len(records)) for name in header]
    frame: pd.DataFrame = pa.Table.from_arrays(columns, names=header).to_pandas(types_mapper=pd.ArrowDtype)
    return frame
