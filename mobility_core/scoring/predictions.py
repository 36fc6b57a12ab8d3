"""Where each user goes next."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints, batches
from mobility_core.errors import SettingsError
from mobility_core.execution.sql import connect, parquet
from mobility_core.models.ranking import best
from mobility_core.models.store import SavedModel
from mobility_core.scoring.answers import AnswerBatch, answer_all
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.output import check_target
from mobility_core.scoring.reading import CleanRecords, Records, cleaned
from mobility_core.scoring.recent import MAX_SILENCE, Recent
from mobility_core.scoring.status import OK
from mobility_core.traces.clock import Clock
from mobility_core.traces.settings import MAX_WINDOW
from mobility_core.traces.traces import Observed, Queries

ROWS_A_BATCH = 2_000_000  # of the output, held in memory by each thread
# An output is refused if it is beyond both of these.
MAX_ROWS_A_USER = 1000
MAX_ROWS = 20_000_000


def score(
    bundle: Bundle,
    records: Records | CleanRecords,
    out: Path,
    top: int = 3,
    horizon: int = 1,
    next_place: bool = False,
) -> Outcome:
    """Write each user's `top` locations for each of the `horizon` steps after the records' moment.

    With `next_place`, write those that the user may go to next, whenever that is. They have no time.
    """
    require_predictor(bundle, horizon)
    if top < 1:
        raise SettingsError(f"top cannot be {top}: it must be at least 1.")
    if next_place and horizon > 1:
        raise SettingsError("The next place may come at any time, so it has no horizon. Leave out one of the two.")
    check_target(out)
    locations = bundle.saved.domain.size
    ranks = min(top, max(locations - 1, 1) if next_place else locations)
    with cleaned(bundle, records) as clean:
        _refuse_huge_output(clean, rows_a_user=ranks * horizon)
        job = _ScoringJob(bundle.saved, clean, ranks=ranks, horizon=horizon, next_place=next_place)
        return answer_all(bundle, clean, job.answer, out)


def require_predictor(bundle: Bundle, horizon: int) -> None:
    """Refuse a bundle that predicts no next location, and a horizon that no model can reach."""
    if not bundle.saved.entry.predicts:
        raise SettingsError(f"{bundle.title} translates between groups and predicts no next location. Choose another.")
    if not 1 <= horizon <= MAX_WINDOW:
        raise SettingsError(f"horizon cannot be {horizon}: it must be from 1 to {MAX_WINDOW} steps.")


def observed_time(clean: CleanRecords, clock: Clock, queries: int) -> Observed | None:
    """What the records cover. The silence after a feed has failed is not the users' own, so it is left out."""
    if clean.health is None:
        return None
    since = clock.in_steps(clean.health.first_time)
    until = clock.in_steps(clean.health.whole_until)
    return Observed(since=np.full(queries, since), until=np.full(queries, until))


def _refuse_huge_output(clean: CleanRecords, rows_a_user: int) -> None:
    if rows_a_user <= MAX_ROWS_A_USER:
        return
    is_recent = f"epoch_us(time) >= {clean.moment.time - MAX_SILENCE}" if clean.moment else "true"
    with connect(clean.work) as db:
        [(users,)] = db.sql(f"SELECT count(DISTINCT user) FROM {parquet(*clean.shards)} WHERE {is_recent}").fetchall()
    if users * rows_a_user > MAX_ROWS:
        raise SettingsError(
            f"The output would have over {MAX_ROWS:,} rows, {rows_a_user:,} for each user. Lower "
            f"top or horizon, to {MAX_ROWS_A_USER:,} rows a user at most. A forecast adds up all the locations."
        )


@dataclass(frozen=True)
class _ScoringJob:
    saved: SavedModel
    clean: CleanRecords
    ranks: int
    horizon: int
    next_place: bool

    def answer(self, seen: Recent) -> Iterator[AnswerBatch]:
        users_a_batch = max(1, ROWS_A_BATCH // (self.ranks * self.horizon))
        for batch in batches(max(len(seen.users), 1), users_a_batch):
            users = seen.users.iloc[batch]
            yield AnswerBatch(status=users["status"], rows=self._rows(seen, users[users["status"] == OK]))

    def _rows(self, seen: Recent, users: pd.DataFrame) -> pd.DataFrame:
        """Ask the model about each step of the horizon."""
        clock = self.saved.domain.clock
        last = np.repeat(users["last"].to_numpy(), self.horizon)
        last_step: Ints = seen.traces.step[last]
        present_step = self.clean.moment.step(clock) if self.clean.moment else last_step
        step = present_step + np.tile(np.arange(1, self.horizon + 1), len(users))
        queries = Queries(seen.traces, last, step - last_step, observed_time(self.clean, clock, len(last)))
        ranked = best(self.saved.model, queries, self.ranks, self.next_place)
        columns = {
            "user_row": np.repeat(users.index, self.horizon * self.ranks),
            "rank": np.tile(np.arange(1, self.ranks + 1), len(queries)),
            "location": ranked.locations.ravel(),
            "probability": ranked.probabilities.ravel(),
        }
        if not self.next_place:
            columns["step"] = np.repeat(step, self.ranks)
        return pd.DataFrame(columns)
