"""User ids as they were handed in. The reader spells every id as text, which would not merge with a user's frame."""

from collections.abc import Iterator, Sequence

import pandas as pd
import pyarrow as pa

from mobility_core.arrays import NOT_FOUND
from mobility_core.places.geo_frames import with_index_as_columns
from mobility_core.records import values
from mobility_core.records.formats.frames import arrow_column
from mobility_core.records.layouts import event_layout
from mobility_core.records.settings import Input
from mobility_core.records.sources import OpenedTable, Source, list_files, open_table

_USER_ROLES = ("user", "other_user")


class _IdsAreText(Exception):
    """The ids have no other form than the reader's: a file holds them as text, or several columns make one id."""


def as_given(user_ids: pd.Series, events: Sequence[Source], input: Input) -> pd.Series:
    """Each of the reader's ids as the events have it, in their type. Of two spellings of one id, the first is taken."""
    try:
        columns = [column.dropna().drop_duplicates() for column in _id_columns(events, input)]
    except _IdsAreText:
        return user_ids
    if not columns:
        return user_ids
    spellings = pd.Index([text for column in columns for text in _spelled(column)])
    is_first = ~spellings.duplicated()
    rows = spellings[is_first].get_indexer(pd.Index(user_ids))
    if (rows == NOT_FOUND).any():  # a column of mixed types may be spelled otherwise in parts than as a whole
        return user_ids
    return _joined(columns)[is_first].iloc[rows].set_axis(user_ids.index)


def _id_columns(events: Sequence[Source], input: Input) -> Iterator[pd.Series]:
    for file in list_files(events):
        table = open_table(file, event_layout(input))
        names = _id_names(table)
        if isinstance(file.source, pd.DataFrame):
            frame = with_index_as_columns(file.source)
            yield from (frame[name] for name in names)
        else:
            for chunk in table.chunks:
                yield from map(_typed_ids, chunk().table.select(names).columns)


def _id_names(table: OpenedTable) -> list[str]:
    names_by_role = [table.columns[role] for role in _USER_ROLES if role in table.columns]
    if any(len(names) > 1 for names in names_by_role):
        raise _IdsAreText
    return [name for [name] in names_by_role]


def _typed_ids(column: pa.ChunkedArray) -> pd.Series:
    """The distinct ids in a column of a file, in the type that `pd.read_parquet` gives them."""
    column = values.plain(column)
    if pa.types.is_string(column.type):
        raise _IdsAreText
    return pd.Series(column.unique().drop_null().to_pandas())


def _spelled(ids: pd.Series) -> list[str | None]:
    """As the reader spells them."""
    codes, texts = values.ids([arrow_column(ids)])
    return list(texts.take(codes).to_pylist())


def _joined(columns: Sequence[pd.Series]) -> pd.Series:
    """Columns of different types are joined as objects, since a common type of numbers may round long ids."""
    if len({column.dtype for column in columns}) > 1:
        columns = [column.astype(object) for column in columns]
    return pd.concat(columns, ignore_index=True)
