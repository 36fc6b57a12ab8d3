"""The one place where small counts of people are withheld."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from mobility_core.section import Section

if TYPE_CHECKING:
    import pandas as pd


class Privacy(Section):
    """A figure is published only if at least `min_count` people stand behind it."""

    min_count: int = Field(16, ge=0)


def suppress(table: "pd.DataFrame", people: str, min_count: int, also: Sequence[str] = ()) -> "pd.DataFrame":
    """Blank the column `people`, and the columns `also`, in rows that stand for fewer than `min_count` people."""
    is_shown = table[people] >= min_count
    blanked = {column: table[column].where(is_shown) for column in (people, *also)}
    return table.assign(**blanked)
