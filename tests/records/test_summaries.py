"""The summary tables, and the flags that compare one day with another."""

import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import DataError
from mobility_core.records import counting
from mobility_core.records.expectations import gate_records
from mobility_core.records.settings import Clean
from mobility_core.records.summaries import COLUMNS

START = pd.Timestamp("2023-05-01")
CELLS = pd.DataFrame({"cell_id": [f"C{n}" for n in range(10)], "lat": 45.4 + np.arange(10) / 200, "lon": 11.0})


def visits(arrivals_hours, stay_hours, seed=0):
    """Twenty events for each visitor, at any time of the stay."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(len(arrivals_hours)), 20)
    hours = arrivals_hours[user] + random.random(len(user)) * stay_hours
    return pd.DataFrame(
        {
            "user_id": [f"SECRET{n}" for n in user],
            "timestamp": START + pd.to_timedelta((hours * 3600).astype(int), "s"),
            "cell_id": random.choice(CELLS.cell_id, len(user)),
            "nationality": np.array(["NL", "DE", "KR"])[user % 3],
        }
    )


def tourists():
    events = visits(np.random.default_rng(1).uniform(-48, 144, 900), stay_hours=48)
    return events[events.timestamp.between(START, START + pd.Timedelta(days=6))].reset_index(drop=True)


def flags(validation, caplog):
    caplog.clear()
    gate_records(validation, Clean(max_rejected_share=0.9))
    return [record.getMessage() for record in caplog.records]


def test_the_tables_agree_with_pandas(read):
    events = tourists().drop_duplicates(["user_id", "timestamp", "cell_id"])
    reading = read(events, CELLS[:9], shards=3)
    tables = {name: pd.read_parquet(reading.out / "summaries" / f"{name}.parquet") for name in COLUMNS}
    for name, table in tables.items():
        assert list(table) == list(COLUMNS[name])
        assert "SECRET" not in table.to_csv()
    kept = events[events.cell_id != "C9"].assign(day=events.timestamp.dt.normalize())
    for name, key in (("days", "day"), ("groups", "nationality")):
        expected = kept.groupby(key).user_id.agg(["size", "nunique"])
        assert tables[name][["events", "users"]].to_numpy().tolist() == expected.to_numpy().tolist()
    returning = kept[kept.day > kept.groupby("user_id").day.transform("min")].groupby("day").user_id.nunique()
    assert tables["days"].returning_users.tolist() == [0, *returning]
    cells = tables["cells"].set_index("cell")
    assert cells.users.to_dict() == events.groupby("cell_id").user_id.nunique().to_dict()
    assert cells.events.to_dict() == kept.cell_id.value_counts().to_dict() | {"C9": 0}
    assert cells.unknown_events.sum() == cells.unknown_events["C9"] == tables["files"].unknown_cell.item()


def test_ids_in_the_wrong_column_stay_out_of_the_tables(read, caplog):
    events = tourists().assign(copy=lambda events: events.user_id)
    as_cells = read(events, CELLS, columns={"cell": "copy"}).validation
    as_groups = read(events, CELLS, columns={"group": "copy"}).validation
    for table in (*as_cells.summaries.values(), *as_groups.summaries.values()):
        assert "SECRET" not in table.to_csv()
    with pytest.raises(DataError, match="may not hold cells"):
        gate_records(as_cells, Clean())
    assert ["alone in their group" in flag for flag in flags(as_groups, caplog)] == [True]


def test_only_so_many_unknown_cells_are_counted(read, monkeypatch):
    monkeypatch.setattr(counting, "MAX_UNKNOWN_CELLS", 2)
    cells = read(tourists(), CELLS[:4], shards=2).validation.summaries["cells"]
    assert cells.is_listed.value_counts().to_dict() == {True: 4, False: 2}


def test_a_sound_feed_raises_no_flag(read, caplog):
    assert flags(read(tourists(), CELLS[:9]).validation, caplog) == []


@pytest.mark.parametrize(("zone", "hour"), [("Europe/Rome", 0), ("Europe/Rome", 2), ("Asia/Kolkata", 0)])
def test_ids_that_are_hashed_anew_each_day_are_flagged(read, caplog, zone, hour):
    events = tourists()
    events["user_id"] += (events.timestamp - pd.Timedelta(hours=hour)).dt.strftime("-%j")
    [flag] = flags(read(events, CELLS, timezone=zone, shards=2).validation, caplog)
    assert "hashed anew on 2023-05-02, 2023-05-03, 2023-05-04, 2023-05-05, 2023-05-06:" in flag


def test_one_new_hash_between_two_exports_is_flagged(read, caplog):
    events = tourists()
    events.loc[events.timestamp >= "2023-05-04", "user_id"] += "x"
    [flag] = flags(read(events, CELLS).validation, caplog)
    assert "hashed anew on 2023-05-04:" in flag


@pytest.mark.parametrize(("first_hour", "last_hour"), [(6, 15), (0, 24)], ids=["by day", "around the clock"])
def test_visitors_who_stay_some_hours_are_not_flagged(read, caplog, first_hour, last_hour):
    random = np.random.default_rng(2)
    arrivals = random.integers(0, 6, 1500) * 24 + random.uniform(first_hour, last_hour, 1500)
    assert flags(read(visits(arrivals, stay_hours=8), CELLS).validation, caplog) == []


def test_a_renumbered_cell_is_flagged(read, caplog):
    events = tourists()
    events.loc[(events.cell_id == "C3") & (events.timestamp >= "2023-05-05"), "cell_id"] = "N3"
    assert flags(read(events, CELLS).validation, caplog)[-1].startswith(
        "Busy cells turned unknown on 2023-05-05: N3. No cell table has their ids"
    )


def test_a_table_that_runs_out_is_flagged_as_such(read, caplog):
    found = flags(read(tourists(), CELLS.assign(valid_to="2023-05-04")).validation, caplog)
    assert len(found) == 2
    assert "on 2023-05-05, 2023-05-06 than" in found[0]
    assert "valid until 2023-05-04" in found[0]
    assert "turned unknown on 2023-05-05" in found[1]
    assert "dates in the cell table have run out" in found[1]


def test_a_new_quiet_cell_is_not_flagged(read, caplog):
    events = tourists()
    events.loc[events[events.timestamp >= "2023-05-05"].sample(25, random_state=0).index, "cell_id"] = "NEW"
    assert flags(read(events, CELLS).validation, caplog) == []
