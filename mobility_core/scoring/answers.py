"""Answers for every user of some records, written a shard at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from mobility_core.execution.shards import map_shards
from mobility_core.execution.sql import connect, literal, parquet
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.drift import Intake, drift
from mobility_core.scoring.output import check_target, write_query
from mobility_core.scoring.recent import Recent, Records, read_shards, recent

# Gives each user's status, and rows of `index` (into Recent.users), `step`, `rank`, `location` and `probability`.
Answerer = Callable[[Recent], tuple["pd.Series[str]", pd.DataFrame]]


@dataclass(frozen=True)
class Outcome:
    users: dict[str, int]  # by status
    drift: list[str]  # how the input differs from the training data, if it does


def answer_all(bundle: Bundle, records: Records, answerer: Answerer, out: Path) -> Outcome:
    """Write `user_id, time, rank, location, lat, lon, probability, model, status`. No user is left without a row."""
    check_target(out)
    with read_shards(bundle, records) as (work, shards):
        return answer_shards(bundle, work, shards, answerer, out)


def answer_shards(bundle: Bundle, work: Path, shards: list[Path], answerer: Answerer, out: Path) -> Outcome:
    """`answer_all` for what `read_shards` gave."""
    statuses, intakes = zip(*map_shards(partial(_answer_shard, bundle, answerer, work), shards), strict=True)
    with connect(work) as db:
        answers = parquet(*(work / shard.name for shard in shards))
        write_query(db, f"FROM {answers} ORDER BY user_id, time, rank", out)
    users = sum(statuses, Counter[str]())
    return Outcome(dict(users.most_common()), drift(sum(intakes, Intake()), bundle.info["mix"], users.total()))


def _answer_shard(bundle: Bundle, answerer: Answerer, work: Path, shard: Path) -> tuple[Counter[str], Intake]:
    seen, domain = recent(bundle, shard), bundle.saved.domain
    status, rows = answerer(seen)
    location = rows["location"].to_numpy()
    rows = rows.assign(
        time=domain.clock.start(rows["step"].to_numpy()), lat=domain.lat[location], lon=domain.lon[location]
    )
    with connect(work) as db:
        db.register("answers", rows)
        db.register(
            "users", pd.DataFrame({"index": seen.users.index, "user_id": seen.users["user_id"], "status": status})
        )
        db.execute(f"""
            COPY (SELECT user_id::VARCHAR AS user_id, time, rank::INTEGER AS rank, location::INTEGER AS location,
                         lat, lon, round(probability::DOUBLE, 6) AS probability, {literal(bundle.title)} AS model,
                         status::VARCHAR AS status
                  FROM users LEFT JOIN answers USING (index))
            TO {literal(work / shard.name)} (FORMAT parquet)
        """)
    return Counter({str(name): int(count) for name, count in status.value_counts().items()}), seen.intake
