"""What each step looked like before it was over, from which a model learns to answer in the middle of a step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mobility_core.arrays import Bools, Ints
from mobility_core.traces.within import WITHIN_COLUMNS, Within

CUT_COLUMN = "cut_percent"
VIEW_COLUMNS = {name: f"early_{name}" for name in ("location", *WITHIN_COLUMNS)}  # by the column of `Steps`
EARLY_COLUMNS = (CUT_COLUMN, *VIEW_COLUMNS.values())


@dataclass(frozen=True, eq=False)
class EarlyViews:
    """Each step as its events before one *cut* show it. Where no event is so early, all but the cut is zero."""

    cut_percent: Ints  # how much of the step had passed, from 1 to 100
    location: Ints
    within: Within

    @classmethod
    def compact(cls, columns: Mapping[str, Ints], locations: int) -> Self:
        """From the EARLY_COLUMNS by name."""
        view = {name: columns[early_name] for name, early_name in VIEW_COLUMNS.items()}
        within = Within.compact(view, locations)
        location = np.asarray(view["location"], within.last_location.dtype)
        return cls(cut_percent=np.asarray(columns[CUT_COLUMN], np.int8), location=location, within=within)

    @classmethod
    def combine(cls, parts: Sequence["EarlyViews"], join: Callable[[list[Ints]], Ints]) -> Self:
        """Each column is what `join` makes of that column of all the parts."""
        return cls(
            cut_percent=join([part.cut_percent for part in parts]),
            location=join([part.location for part in parts]),
            within=Within.combine([part.within for part in parts], join),
        )

    def __getitem__(self, rows: slice | Ints | Bools) -> "EarlyViews":
        return EarlyViews(cut_percent=self.cut_percent[rows], location=self.location[rows], within=self.within[rows])
