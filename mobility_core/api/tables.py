"""The tables that users hand in: frames, files, folders and addresses."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

import pandas as pd
import pyarrow as pa

from mobility_core.errors import SettingsError
from mobility_core.places.geo_frames import as_layer
from mobility_core.places.gis_files import ZoneSource
from mobility_core.records.formats.frames import arrow_as_frame
from mobility_core.records.formats.geodata import with_points_in_wgs84
from mobility_core.records.reader import Source
from mobility_core.remote import is_address, local_input, local_inputs


@runtime_checkable
class ArrowFrame(Protocol):
    """A frame that speaks Arrow, as those of PyArrow and Polars and the relations of DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


OneTable: TypeAlias = pd.DataFrame | ArrowFrame | Path | str  # a frame, a file, a folder or an address
TableLike: TypeAlias = OneTable | Sequence[OneTable]
ZonesLike: TypeAlias = pd.DataFrame | Path | str  # a GeoDataFrame, a file or an address


@contextmanager
def as_sources(table: TableLike | None) -> Iterator[list[Source]]:
    """None, one or several tables as a list of frames and paths. Copies of remote files last until the block ends."""
    with ExitStack() as copies:
        sources: list[Source] = []
        for source in _listed(table):
            if isinstance(source, pd.DataFrame):
                sources.append(with_points_in_wgs84(source))
            elif isinstance(source, ArrowFrame):
                sources.append(arrow_as_frame(_arrow_table(source)))
            elif is_address(source):
                sources += copies.enter_context(local_inputs([source]))
            elif isinstance(source, str | PathLike):
                sources.append(Path(source))
            else:
                raise _not_a_table(source)
        yield sources


@contextmanager
def as_zones(zones: ZonesLike | None) -> Iterator[ZoneSource | None]:
    """The copy of a remote file lasts until the block ends."""
    if isinstance(zones, pd.DataFrame):
        yield as_layer(zones)
    elif zones is None or isinstance(zones, str | PathLike):
        with local_input(zones) as file:
            yield file
    else:
        raise SettingsError(f"The zones cannot be a {type(zones).__name__}. Give a GeoDataFrame, or name a file.")


def _listed(table: TableLike | None) -> list[Any]:
    if table is None:
        return []
    is_several = isinstance(table, Iterable) and not isinstance(table, pd.DataFrame | ArrowFrame | str | dict)
    return list(table) if is_several else [table]  # type: ignore[arg-type]


def _arrow_table(frame: ArrowFrame) -> pa.Table:
    try:
        return pa.RecordBatchReader.from_stream(frame).read_all()
    except pa.ArrowInvalid:  # a single column speaks Arrow too
        raise _not_a_table(frame) from None


def _not_a_table(given: object) -> SettingsError:
    return SettingsError(
        f"A {type(given).__name__} cannot be read as a table. Give a frame of pandas, PyArrow, Polars or DuckDB, or "
        "name a file or a folder. A lazy frame must be collected first."
    )
