"""Answers for every user of some records, written a shard at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from mobility_core.execution.shards import map_shards
from mobility_core.execution.sql import connect, literal, parquet
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import Intake, count_labels, drift
from mobility_core.scoring.output import check_target, write_query
from mobility_core.scoring.recent import CleanShards, Recent, Records, read_shards, recent

_PROBABILITY_DECIMALS = 6


class ShardAnswers(NamedTuple):
    """What a model says about the users of one shard."""

    status: "pd.Series[str]"  # for each row of `Recent.users`
    rows: pd.DataFrame  # user_row (in `Recent.users`), step, rank, location, probability


Answerer: TypeAlias = Callable[[Recent], ShardAnswers]


@dataclass(frozen=True)
class Outcome:
    """A summary of the answers that were written."""

    users: dict[str, int]  # by status, the most common first
    drift: list[str]  # how the input differs from the training data, if it does


class _ShardOutcome(NamedTuple):
    users: Counter[str]  # by status
    intake: Intake


def answer_all(bundle: Bundle, records: Records, answerer: Answerer, out: Path) -> Outcome:
    """Write `user_id, time, rank, location, lat, lon, probability, model, status, name`. Every user gets a row."""
    check_target(out)
    with read_shards(bundle, records) as clean:
        return answer_shards(bundle, clean, answerer, out)


def answer_shards(bundle: Bundle, clean: CleanShards, answerer: Answerer, out: Path) -> Outcome:
    """As `answer_all`, for records that have been read already."""
    users: Counter[str] = Counter()
    intake = Intake()
    for outcome in map_shards(partial(_answer_shard, bundle, answerer, clean.work), clean.shards):
        users += outcome.users
        intake += outcome.intake

    answer_files = [clean.work / shard.name for shard in clean.shards]
    with connect(clean.work) as db:
        write_query(db, f"FROM {parquet(*answer_files)} ORDER BY user_id, time, rank", out)
    return Outcome(users=dict(users.most_common()), drift=drift(intake, bundle.info["mix"], users.total()))


def _answer_shard(bundle: Bundle, answerer: Answerer, work: Path, shard: Path) -> _ShardOutcome:
    """Write one shard's answers to a file of the same name in `work`."""
    seen = recent(bundle, shard)
    answers = answerer(seen)

    domain = bundle.saved.domain
    rows = answers.rows.assign(time=domain.clock.start(answers.rows["step"].to_numpy()))
    locations = pd.DataFrame({"lat": domain.lat, "lon": domain.lon, "name": bundle.location_names})
    users = pd.DataFrame({"user_row": seen.users.index, "user_id": seen.users["user_id"], "status": answers.status})
    with connect(work) as db:
        db.register("answers", rows)
        db.register("users", users)
        db.register("locations", locations.reset_index(names="location"))
        db.execute(f"""
            COPY (
                SELECT user_id::VARCHAR AS user_id, time, rank::INTEGER AS rank, location::INTEGER AS location,
                       lat, lon, round(probability::DOUBLE, {_PROBABILITY_DECIMALS}) AS probability,
                       {literal(bundle.title)} AS model, status::VARCHAR AS status, name
                FROM users LEFT JOIN answers USING (user_row) LEFT JOIN locations USING (location)
            ) TO {literal(work / shard.name)} (FORMAT parquet)
        """)
    return _ShardOutcome(users=count_labels(answers.status), intake=seen.intake)
