"""The gate that every published count of people passes through."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from mobility_core.section import Section

if TYPE_CHECKING:
    import pandas as pd

ROUNDING = 5  # published counts are multiples of this, so that no difference of two is exact


class Privacy(Section):
    """A figure is published only if at least `min_count` people stand behind it. 0 or 1 opens the gate."""

    min_count: int = Field(16, ge=0)


def publish(
    table: "pd.DataFrame",
    min_count: int,
    people: Sequence[str] = ("users",),
    counts: Sequence[str] = (),
    figures: Sequence[str] = (),
) -> "pd.DataFrame":
    """The table as it may be published. It must hold true values, and never sums of published ones.

    `people` are the columns that say how many people stand behind a row, one for each side of a pair. A row with too
    few in any of them is withheld: its `people`, its other `counts` and its `figures` are blank. In the other rows
    `people` and `counts` are rounded, and `figures`, such as shares and expected values, are left as they are.
    """
    is_shown = has_enough_people(table, min_count, people)
    published = {column: table[column].where(is_shown) for column in figures}
    for column in (*people, *counts):
        published[column] = _rounded(table[column].astype(float).where(is_shown), min_count)
    return table.assign(**published)


def publish_count(people: int, min_count: int) -> int | None:
    """One true count as it may be published, or None if it is withheld."""
    import pandas as pd

    [published] = publish(pd.DataFrame({"users": [people]}), min_count)["users"]
    return None if pd.isna(published) else int(published)


def count_in_words(people: int, min_count: int) -> str:
    """One true count as a message may give it, such as `1,415` or `<16`."""
    published = publish_count(people, min_count)
    return f"<{min_count}" if published is None else f"{published:,}"


def has_enough_people(table: "pd.DataFrame", min_count: int, people: Sequence[str] = ("users",)) -> "pd.Series[bool]":
    """Whether each row may be published."""
    return table[list(people)].fillna(0).ge(min_count).all(axis="columns")


def _rounded(counts: "pd.Series[float]", min_count: int) -> "pd.Series[int]":
    """A count that is not zero never becomes zero."""
    if min_count > 1:
        nearest = (counts / ROUNDING).round() * ROUNDING
        counts = nearest.mask(counts.between(1, ROUNDING), ROUNDING)
    return counts.astype("Int64")
