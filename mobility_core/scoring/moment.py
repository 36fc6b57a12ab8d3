"""The moment as of which an answer is given."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Self, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.records import times
from mobility_core.records.feed_end import FeedEnd
from mobility_core.traces.clock import Clock

LATEST = "latest"  # where the feed ends
LAST_SEEN = "last-seen"  # no one moment: each user is answered for as of their own last step


@dataclass(frozen=True)
class Moment:
    """Times are microseconds since 1970 in UTC."""

    time: int
    opens_step: bool = False  # on a boundary, it closes the step before, unless the feed's own rows lie on boundaries

    @classmethod
    def at(cls, end: FeedEnd) -> Self:
        return cls(end.time, opens_step=end.may_be_rounded)

    def step(self, clock: Clock) -> int:
        """The step that holds it. Answers are for those that follow."""
        held = self.time if self.opens_step else self.time - 1
        return int(clock.step(np.array([held]))[0])

    def end(self, clock: Clock) -> int:
        """Answers use the events before this time. An event on the boundary that it closes is in the next step."""
        closes_a_step = self.step(clock) < clock.step(np.array([self.time]))[0]
        return self.time if closes_a_step else self.time + 1


AsOf: TypeAlias = str | datetime | date | np.datetime64 | Moment  # LATEST, LAST_SEEN or a time


def parse_as_of(as_of: AsOf, timezone: str) -> str | Moment:
    """LATEST, LAST_SEEN, or the moment of a time. One with no offset is local."""
    if isinstance(as_of, Moment) or (isinstance(as_of, str) and as_of in (LATEST, LAST_SEEN)):
        return as_of
    try:
        time = pd.Timestamp(datetime.fromisoformat(as_of.strip()) if isinstance(as_of, str) else as_of)
    except (TypeError, ValueError):
        time = None
    if time is None or pd.isna(time) or isinstance(as_of, int | float):
        raise SettingsError(
            f"The moment cannot be {as_of!r}. Give {LATEST}, {LAST_SEEN}, or a time such as 2024-04-18T14:30."
        )
    micros = time.as_unit("us").to_datetime64().astype(np.int64)
    return Moment(int(micros if time.tzinfo else times.to_utc(np.array([micros]), timezone)[0]))


def local_datetime(micros: int, timezone: str) -> datetime:
    return pd.Timestamp(micros, unit="us", tz="UTC").to_pydatetime().astimezone(ZoneInfo(timezone))


def time_in_words(time: datetime) -> str:
    """Such as `2024-04-18 14:30:00 CEST`."""
    return f"{time:%Y-%m-%d %H:%M:%S %Z}"
