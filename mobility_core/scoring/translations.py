"""Each user's latest whole window, as another group would travel it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.errors import SettingsError
from mobility_core.execution.sql import connect, parquet
from mobility_core.scoring.answers import Outcome, answer_all, answer_shards
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.output import check_target, write_query
from mobility_core.scoring.recent import OK, Recent, Records, read_shards
from mobility_core.traces.traces import Sources, Traces

OTHER_GROUP = "other_group"


def translate(
    bundle: Bundle | Mapping[str | None, Bundle],
    records: Records,
    out: Path,
    to_group: str,
    from_group: str | None = None,
    horizon: int | None = None,
) -> Outcome:
    """Write the steps after the start of each user's latest whole window, as `to_group` would travel them.

    Several bundles are keyed by the group that each serves. The one under None serves all the others.
    With `from_group`, every user is taken to be of that group. The horizon is by default each bundle's own.
    """
    check_target(out)
    bundles: dict[str | None, Bundle] = {None: bundle} if isinstance(bundle, Bundle) else dict(bundle)
    if from_group is not None:
        chosen = bundles.get(from_group) or bundles.get(None)
        bundles = {from_group: chosen} if chosen else {}
    if not bundles:
        source = "any group" if from_group is None else from_group
        raise SettingsError(f"No model translates {source} into {to_group}. Add the pair to translation.pairs.")
    named = tuple(group for group in bundles if group is not None)
    jobs = []
    for group, one in bundles.items():
        only, steps = _source_group(one, group, to_group), horizon or one.settings.translation.horizon
        jobs.append(_Job(one, from_group, to_group, steps, only, named))
    if len(jobs) == 1:
        return answer_all(jobs[0].bundle, records, jobs[0], out)

    with ExitStack() as stack:
        read: dict[tuple[bytes, str], tuple[Path, list[Path]]] = {}
        files, outcomes = [], []
        for number, job in enumerate(jobs):
            if job.bundle.reading not in read:
                read[job.bundle.reading] = stack.enter_context(read_shards(job.bundle, records))
            work, shards = read[job.bundle.reading]
            files.append(work / f"job-{number}.parquet")
            outcomes.append(answer_shards(job.bundle, work, shards, job, files[-1]))
        drift = list(dict.fromkeys(note for outcome in outcomes for note in outcome.drift))
        return Outcome(_merge(files, out), drift)


def _source_group(bundle: Bundle, group: str | None, to_group: str) -> str | None:
    """The only group that the bundle is to serve, if there is one. Refuses what it cannot translate."""
    saved = bundle.saved
    if not saved.entry.translates:
        raise SettingsError(f"{bundle.title} predicts next locations and translates nothing. Choose another model.")
    if saved.entry.per_pair:
        source, target = saved.info["pair"]
        if target != to_group or group not in (None, source):
            raise SettingsError(
                f"{bundle.title} translates only {source} into {target}. Choose another model, or other groups."
            )
        return str(source)
    for name in (to_group, group):
        if name is not None and name not in saved.domain.groups:
            known = ", ".join(saved.domain.groups) or "none"
            raise SettingsError(f"{bundle.title} knows no group {name!r}. The groups that it knows are: {known}.")
    return group


@dataclass(frozen=True)
class _Job:
    """One bundle's share of the users."""

    bundle: Bundle
    from_group: str | None
    to_group: str
    horizon: int
    only: str | None  # the group that it serves, or None for all but `named`
    named: tuple[str, ...]

    def __call__(self, seen: Recent) -> tuple["pd.Series[str]", pd.DataFrame]:
        saved, horizon, traces = self.bundle.saved, self.horizon, seen.traces
        labels, status = seen.users["group"].astype(object), seen.users["status"].to_numpy(object, copy=True)
        if self.from_group is not None:
            labels = pd.Series(self.from_group, labels.index, object)
        mine = ~labels.isin(self.named) if self.only is None else labels == self.only
        group = pd.Index(saved.domain.groups).get_indexer(pd.Index(labels))
        status[(status == OK) & (group < 0)] = "unknown_group"
        status[(status == "unknown_group") & labels.isna()] = "no_group"
        status[labels.notna() & ~mine] = OTHER_GROUP

        users = np.flatnonzero(status == OK)
        last = _latest_window(traces, seen.users["last"].to_numpy()[users], horizon)
        status[users[last < 0]] = "no_whole_window"
        users, last = users[last >= 0], last[last >= 0]
        known = saved.model.knows(traces.location[last - horizon])
        status[users[~known]] = "unknown_start"
        users, last = users[known], last[known]

        start, to_group = traces.step[last - horizon], saved.domain.groups.index(self.to_group)
        sources = Sources(traces.windows(last, 1 + horizon), start, group[users], to_group)
        locations, probabilities = saved.model.translate(sources)
        rows = {
            "index": np.repeat(seen.users.index[users], horizon),
            "step": (start[:, None] + np.arange(1, horizon + 1)).ravel(),
            "rank": 1,
            "location": locations.ravel(),
            "probability": probabilities.ravel(),
        }
        return pd.Series(status, seen.users.index, str), pd.DataFrame(rows)


def _latest_window(traces: Traces, last: Ints, horizon: int) -> Ints:
    """The last row of the latest whole window of each user whose last row is given, or -1."""
    latest = np.maximum.accumulate(np.where(traces.run_length > horizon, np.arange(len(traces)), -1))[last]
    return np.where(latest >= traces.offsets[traces.first_trip[traces.trip(last)]], latest, -1)


def _merge(files: list[Path], out: Path) -> dict[str, int]:
    """Write each user's rows from the first file that serves their group. Returns the users by status."""
    with connect(files[0].parent) as db:
        answers = " UNION ALL ".join(f"SELECT *, {n} AS job FROM {parquet(file)}" for n, file in enumerate(files))
        db.execute(f"""
            CREATE TEMP VIEW answers AS {answers};
            CREATE TEMP VIEW served AS FROM answers SEMI JOIN (
                SELECT user_id, arg_min(job, (status = '{OTHER_GROUP}', job)) AS job FROM answers GROUP BY user_id
            ) USING (user_id, job)
        """)
        write_query(db, "SELECT * EXCLUDE (job) FROM served ORDER BY user_id, time, rank", out)
        counts = db.sql(
            "SELECT status, count(DISTINCT user_id) AS n FROM served GROUP BY status ORDER BY n DESC, status"
        )
        return dict(counts.fetchall())
