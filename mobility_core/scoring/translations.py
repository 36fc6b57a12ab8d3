"""Each user's latest whole window, as another group would travel it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.arrays import NOT_FOUND, Array, Ints
from mobility_core.errors import SettingsError
from mobility_core.execution.sql import connect, literal, parquet
from mobility_core.records.countries import match_group
from mobility_core.scoring.answers import AnswerBatch, answer_all
from mobility_core.scoring.bundle import Bundle, ReadingRules
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.output import check_target, write_query
from mobility_core.scoring.reading import CleanRecords, Records, cleaned
from mobility_core.scoring.recent import Recent
from mobility_core.scoring.status import (
    EXCLUDED_GROUP,
    NO_GROUP,
    NO_WHOLE_WINDOW,
    OK,
    OTHER_GROUP,
    UNKNOWN_GROUP,
    UNKNOWN_START,
)
from mobility_core.traces.traces import NOWHERE, Sources, Traces


def translate(
    bundle: Bundle | Mapping[str | None, Bundle],
    records: Records | CleanRecords,
    out: Path,
    to_group: str,
    from_group: str | None = None,
    horizon: int | None = None,
    with_source: bool = False,
) -> Outcome:
    """Write the steps after the start of each user's latest whole window, as `to_group` would travel them.

    Several bundles are keyed by the group that each serves. The one under None serves all the others.
    With `from_group`, every user is taken to be of that group. The horizon is by default each bundle's own.
    `with_source` adds a row for the start, and to each row the user's own location in that step.
    """
    check_target(out)
    bundles: Mapping[str | None, Bundle] = {None: bundle} if isinstance(bundle, Bundle) else bundle
    to_group = _as_the_models_spell(to_group, bundles.values())
    if from_group is not None:
        from_group = _as_the_models_spell(from_group, bundles.values())
        chosen = bundles.get(from_group) or bundles.get(None)
        bundles = {} if chosen is None else {from_group: chosen}
    if not bundles:
        source = "any group" if from_group is None else from_group
        raise SettingsError(f"No model translates {source} into {to_group}. Add the pair to translation.pairs.")
    groups_with_own_bundle = tuple(group for group in bundles if group is not None)
    jobs = [
        _TranslationJob(
            bundle=serving,
            from_group=from_group,
            to_group=to_group,
            horizon=horizon or serving.settings.translation.horizon,
            served_group=_served_group(serving, group, to_group),
            groups_with_own_bundle=groups_with_own_bundle,
            with_source=with_source,
        )
        for group, serving in bundles.items()
    ]
    if len(jobs) > 1:
        return _run_and_merge(jobs, records, out)
    [job] = jobs
    with cleaned(job.bundle, records) as clean:
        return answer_all(job.bundle, clean, job.answer, out)


def _as_the_models_spell(typed: str, bundles: Iterable[Bundle]) -> str:
    """`KR` for a group that was typed as `kr`, `KOR` or `450`."""
    for bundle in bundles:
        groups = bundle.saved.domain.groups
        group = match_group(typed, groups, bundle.settings.input.group_codes)
        if group in groups:
            return group
    return typed


def _served_group(bundle: Bundle, group: str | None, to_group: str) -> str | None:
    """The only group that the bundle is to serve, if there is one. Refuses what the bundle cannot translate."""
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
class _TranslationJob:
    """One bundle, and the users whom it translates."""

    bundle: Bundle
    from_group: str | None
    to_group: str
    horizon: int
    served_group: str | None  # None: every group but those with their own bundle
    groups_with_own_bundle: tuple[str, ...]
    with_source: bool

    def answer(self, seen: Recent) -> list[AnswerBatch]:
        """Narrow the users down to those whom the model can translate, and give each of the others a status."""
        saved = self.bundle.saved
        traces = seen.traces
        labels = self._group_labels(seen.users)
        group = pd.Index(saved.domain.groups).get_indexer(pd.Index(labels))
        status = self._status_by_group(seen.users, labels, group)
        user_rows = np.flatnonzero(status == OK)

        window_ends = _latest_window_ends(traces, seen.users["last"].to_numpy()[user_rows], self.horizon)
        has_window = window_ends != NOT_FOUND
        status[user_rows[~has_window]] = NO_WHOLE_WINDOW
        user_rows = user_rows[has_window]
        window_ends = window_ends[has_window]

        sources = Sources(
            locations=traces.windows(window_ends, 1 + self.horizon),
            step=traces.step[window_ends - self.horizon],
            group=group[user_rows],
            to_group=saved.domain.groups.index(self.to_group),
        )
        has_known_start = saved.model.knows(sources.start)
        status[user_rows[~has_known_start]] = UNKNOWN_START
        rows = self._translated_rows(sources[has_known_start], user_rows[has_known_start])
        return [AnswerBatch(status=pd.Series(status, index=seen.users.index, dtype=str), rows=rows)]

    def _group_labels(self, users: pd.DataFrame) -> "pd.Series[str]":
        """The group that each user is taken to be of."""
        if self.from_group is None:
            return users["group"].astype(object)
        return pd.Series(self.from_group, index=users.index, dtype=object)

    def _status_by_group(self, users: pd.DataFrame, labels: "pd.Series[str]", group: Ints) -> Array:
        """The users' statuses, once those are turned away whose group this job cannot or must not translate."""
        if self.served_group is None:
            is_served = ~labels.isin(self.groups_with_own_bundle).to_numpy()
        else:
            is_served = (labels == self.served_group).to_numpy()
        has_label = labels.notna().to_numpy()
        status: Array = users["status"].to_numpy(object, copy=True)
        was_ok = status == OK
        status[was_ok & (group == NOWHERE)] = UNKNOWN_GROUP
        status[was_ok & ~has_label] = NO_GROUP
        status[has_label & ~is_served & (status != EXCLUDED_GROUP)] = OTHER_GROUP
        return status

    def _translated_rows(self, sources: Sources, user_rows: Ints) -> pd.DataFrame:
        """`AnswerBatch.rows`: a row for each step of each window's translation."""
        locations, probabilities = self.bundle.saved.model.translate(sources)
        window_steps = np.arange(1 + self.horizon)
        start_probability = np.full(len(user_rows), np.nan)  # the start is given, and not predicted
        columns = {
            "user_row": np.repeat(user_rows, len(window_steps)),
            "step": (sources.step[:, None] + window_steps).ravel(),
            "rank": 1,
            "location": np.column_stack([sources.start, locations]).ravel(),
            "probability": np.column_stack([start_probability, probabilities]).ravel(),
            "window_step": np.tile(window_steps, len(user_rows)),
            "source_location": sources.locations.ravel(),
        }
        rows = pd.DataFrame(columns)
        if self.with_source:
            return rows
        return rows[rows["window_step"] > 0].drop(columns=["window_step", "source_location"])


def _latest_window_ends(traces: Traces, last_rows: Ints, horizon: int) -> Ints:
    """For each user, given by their last row, the row that ends their latest whole window, or NOT_FOUND."""
    ends_a_window = traces.run_length > horizon
    latest_end_so_far = np.maximum.accumulate(np.where(ends_a_window, np.arange(len(traces)), NOT_FOUND))
    window_ends = latest_end_so_far[last_rows]
    is_users_own = window_ends >= traces.first_row_of_user(last_rows)
    return np.where(is_users_own, window_ends, NOT_FOUND)


def _run_and_merge(jobs: Sequence[_TranslationJob], records: Records | CleanRecords, out: Path) -> Outcome:
    """Let every job answer for all the users, and keep one job's answer for each. Bundles that read alike read once."""
    clean_by_rules: dict[ReadingRules, CleanRecords] = {}
    files: list[Path] = []
    drift_notes: list[str] = []
    with ExitStack() as stack:
        for number, job in enumerate(jobs):
            rules = job.bundle.reading_rules
            if rules not in clean_by_rules:
                clean_by_rules[rules] = stack.enter_context(cleaned(job.bundle, records))
            clean = clean_by_rules[rules]
            file = clean.work / f"job-{number}.parquet"
            outcome = answer_all(job.bundle, clean, job.answer, file)
            files.append(file)
            drift_notes += [note for note in outcome.drift if note not in drift_notes]
        users = _merge(files, out, scratch=clean.work)
    return replace(outcome, users=users, drift=drift_notes)


def _merge(files: Sequence[Path], out: Path, scratch: Path) -> dict[str, int]:
    """Write each user's rows from the first file that serves their group. Returns the users by status."""
    numbered_files = [f"SELECT *, {number} AS job FROM {parquet(file)}" for number, file in enumerate(files)]
    with connect(scratch) as db:
        db.execute(f"""
            CREATE TEMP VIEW answers AS {" UNION ALL ".join(numbered_files)};
            CREATE TEMP VIEW chosen_jobs AS
                SELECT user_id, arg_min(job, (status = {literal(OTHER_GROUP)}, job)) AS job
                FROM answers GROUP BY user_id;
            CREATE TEMP VIEW served AS FROM answers SEMI JOIN chosen_jobs USING (user_id, job)
        """)
        write_query(db, "SELECT * EXCLUDE (job) FROM served ORDER BY user_id, time, rank", out)
        users_by_status = db.sql("""
            SELECT status, count(DISTINCT user_id) AS users FROM served GROUP BY status ORDER BY users DESC, status
        """)
        return dict(users_by_status.fetchall())
