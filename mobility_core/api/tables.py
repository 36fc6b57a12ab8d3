"""The tables that users hand in: frames, files, folders and addresses."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mobility_core.records.reader import Source
from mobility_core.remote import is_address, local_inputs

TableLike: TypeAlias = pd.DataFrame | Path | str | Sequence[Source | str]  # frames, files, folders or addresses


@contextmanager
def as_sources(table: TableLike | None) -> Iterator[list[Source]]:
    """None, one or several tables as a list of frames and paths. Copies of remote files last until the block ends."""
    given = [table] if isinstance(table, pd.DataFrame | Path | str) else table or []
    with ExitStack() as copies:
        sources: list[Source] = []
        for source in given:
            if isinstance(source, pd.DataFrame):
                sources.append(source)
            elif is_address(source):
                sources += copies.enter_context(local_inputs([source]))
            else:
                sources.append(Path(source))
        yield sources
