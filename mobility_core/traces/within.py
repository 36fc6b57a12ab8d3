"""What happened within each step, beyond its one location."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from mobility_core.arrays import Bools, Ints

MAX_EVENTS = 100  # more events in a step count as this many
WHOLE_STEP_PERCENT = 100


@dataclass(frozen=True, eq=False)
class Within:
    """How each step ended. All the columns have one shape, that of the steps."""

    last_location: Ints  # where the step's last event was
    location_before: Ints  # the step's latest other location, or `last_location` if it has none
    arrival_percent: Ints  # how much of the step had passed at the first event of that final stay
    last_percent: Ints  # and at its last event
    events: Ints  # their number in the step

    @classmethod
    def compact(cls, columns: Mapping[str, Ints], locations: int) -> Self:
        """From columns by name, in as few bytes as hold a location."""
        dtype: type[np.signedinteger] = np.int16 if locations <= np.iinfo(np.int16).max else np.int32
        capped = {**columns, "events": np.minimum(columns["events"], MAX_EVENTS)}
        return cls(**{name: np.asarray(capped[name], dtype) for name in WITHIN_COLUMNS})

    @classmethod
    def combine(cls, parts: Sequence["Within"], join: Callable[[list[Ints]], Ints]) -> Self:
        """Each column is what `join` makes of that column of all the parts."""
        return cls(**{name: join([getattr(part, name) for part in parts]) for name in WITHIN_COLUMNS})

    def __getitem__(self, rows: slice | Ints | Bools) -> "Within":
        return Within(**{name: getattr(self, name)[rows] for name in WITHIN_COLUMNS})


WITHIN_COLUMNS = tuple(field.name for field in fields(Within))
