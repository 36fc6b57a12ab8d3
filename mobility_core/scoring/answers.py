"""Answers for every user of some records, written a batch of users at a time."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from mobility_core.execution.shards import map_shards
from mobility_core.execution.sql import connect, literal, parquet
from mobility_core.files import scratch_folder
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import Intake, count_labels
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.output import write_query
from mobility_core.scoring.reading import CleanRecords
from mobility_core.scoring.recent import Recent, recent

_PROBABILITY_DECIMALS = 6
_SOURCE_COLUMNS = """
    window_step::INTEGER AS window_step, source_location::INTEGER AS source_location,
    source_lat, source_lon, source_name
"""


class AnswerBatch(NamedTuple):
    """What a model says about some of a shard's users."""

    status: "pd.Series[str]"  # indexed by their rows in `Recent.users`
    # user_row (in `Recent.users`), rank, location, probability, and `step` if they are for steps.
    # Translations that stand beside their sources also have window_step and source_location.
    rows: pd.DataFrame


# It gives at least one batch, and each user in just one.
Answerer: TypeAlias = Callable[[Recent], Iterable[AnswerBatch]]


class _ShardOutcome(NamedTuple):
    users: Counter[str]  # by status
    intake: Intake


def answer_all(bundle: Bundle, clean: CleanRecords, answerer: Answerer, out: Path) -> Outcome:
    """Write `user_id, time, rank, location, lat, lon, probability, model, status, name, local_time`.

    No user is left without a row.
    """
    users: Counter[str] = Counter()
    intake = Intake()
    with scratch_folder("answers", clean.work) as folder:
        for outcome in map_shards(partial(_answer_shard, bundle, clean, answerer, folder), clean.shards):
            users += outcome.users
            intake += outcome.intake
        with connect(folder) as db:
            write_query(db, f"FROM {parquet(*folder.glob('*.parquet'))} ORDER BY user_id, time, rank", out)
    return Outcome.of(bundle, clean, users, intake)


def _answer_shard(bundle: Bundle, clean: CleanRecords, answerer: Answerer, folder: Path, shard: Path) -> _ShardOutcome:
    seen = recent(bundle, clean, shard)
    users: Counter[str] = Counter()
    for number, answers in enumerate(answerer(seen)):
        _write_batch(bundle, seen, answers, folder / f"{shard.stem}-{number}.parquet")
        users += count_labels(answers.status)
    return _ShardOutcome(users=users, intake=seen.intake)


def _write_batch(bundle: Bundle, seen: Recent, answers: AnswerBatch, file: Path) -> None:
    domain = bundle.saved.domain
    rows = answers.rows if "step" in answers.rows else answers.rows.assign(step=None)
    steps = rows["step"].dropna().unique().astype(int)
    users = seen.users.loc[answers.status.index, ["user_id"]].assign(status=answers.status)
    locations = pd.DataFrame(
        {"location": range(domain.size), "lat": domain.lat, "lon": domain.lon, "name": bundle.location_names}
    )
    tables = {
        "answers": rows,
        "users": users.reset_index(names="user_row"),
        "locations": locations,
        "sources": locations.add_prefix("source_"),
        "steps": pd.DataFrame(
            {"step": steps, "time": domain.clock.start(steps), "local_time": domain.clock.local_start(steps)}
        ),
    }
    has_sources = "source_location" in rows
    source_columns = f", {_SOURCE_COLUMNS}" if has_sources else ""
    source_join = "LEFT JOIN sources USING (source_location)" if has_sources else ""
    with connect(file.parent) as db:
        for name, table in tables.items():
            db.register(name, table)
        db.execute(f"""
            COPY (
                SELECT user_id::VARCHAR AS user_id, time, rank::INTEGER AS rank, location::INTEGER AS location,
                       lat, lon, round(probability::DOUBLE, {_PROBABILITY_DECIMALS}) AS probability,
                       {literal(bundle.title)} AS model, status::VARCHAR AS status, name, local_time
                       {source_columns}
                FROM users
                    LEFT JOIN answers USING (user_row) LEFT JOIN locations USING (location) LEFT JOIN steps USING (step)
                    {source_join}
            ) TO {literal(file)} (FORMAT parquet)
        """)
