"""What a command or a function says about the answers that it has given."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import Intake, drift
from mobility_core.scoring.moment import local_datetime
from mobility_core.scoring.reading import CleanRecords


@dataclass(frozen=True)
class Outcome:
    users: dict[str, int]  # by status, the most common first
    drift: list[str]  # how the input differs from the training data, if it does
    as_of: datetime | None  # local. None: each user's own last step
    stray_rows: int  # that were ignored, as they lie beyond the end of the feed
    feed: list[str]  # what is wrong with the feed, if anything

    @classmethod
    def of(cls, bundle: Bundle, clean: CleanRecords, users: Counter[str], intake: Intake) -> Self:
        feed = []
        if clean.stray_rows:
            rows = "1 stray row" if clean.stray_rows == 1 else f"{clean.stray_rows:,} stray rows"
            feed.append(f"Ignored {rows} beyond the end of the feed. A device's clock may be ahead.")
        if clean.health and clean.health.warning:
            feed.append(clean.health.warning)
        if clean.moment and not clean.health:
            feed.append("The feed has no usable event at that moment, or in the weeks before it.")
        return cls(
            users=dict(users.most_common()),
            drift=drift(intake, bundle.info["mix"], users.total()),
            as_of=local_datetime(clean.moment.time, clean.input.zone) if clean.moment else None,
            stray_rows=clean.stray_rows,
            feed=feed,
        )
