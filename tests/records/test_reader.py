import json
import pickle
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import DataError, SettingsError
from mobility_core.execution.shards import shard_files
from mobility_core.records import cleaning, gathering, parsing
from mobility_core.records.settings import Clean

SHARED = Path(__file__).parents[3] / "shared" / "data"
CELLS = "cell_id,lat,lon\n" + "".join(f"{cell},{43 + cell // 2},11\n" for cell in range(8))
ONE = "user_id,timestamp,lat,lon\nu,2023-01-13,45,11\n"


def messy(seed, rows=1500):
    random = np.random.default_rng(seed)
    times = pd.Timestamp("2023-01-13") + pd.to_timedelta(
        random.integers(0, 40, rows) * 600 + random.choice([0, 0.25, 1], rows), "s"
    )
    frame = pd.DataFrame(
        {
            "user_id": random.choice(["", *(f"u{n}" for n in range(20))], rows),
            "timestamp": np.where(random.random(rows) < 0.03, "never", times.astype(str)),
            "cell_id": random.choice([0, 0, 0, 0, 1, 1, 7, 9], rows),
            "nationality": random.choice(["NL", "204", "DE", ""], rows),
        }
    )
    return frame.assign(lat=np.where(random.random(rows) < 0.1, 43.0, np.nan), lon=11.0)


def test_the_layout_of_the_output(read):
    reading = read(messy(0), CELLS, shards=3)
    names = sorted(path.name for path in reading.out.iterdir())
    assert names == ["cells.parquet", "events", "input.json", "rejected", "summaries"]
    for name in ("events", "rejected"):
        assert len(shard_files(reading.out / name)) == 3
        for shard, part in enumerate(shard_files(reading.out / name)):
            assert set(pd.read_parquet(part)["user"].isna()) <= {False, shard == 0}
            assert duckdb.sql(f"SELECT DISTINCT coalesce(user, 0) % 3 FROM '{part}'").fetchall() == [(shard,)]
    for part in shard_files(reading.out / "events"):
        events = pd.read_parquet(part)
        assert events.equals(events.sort_values(["user", "time", "lat", "lon"], ignore_index=True))


@pytest.mark.parametrize(
    "events",
    [ONE, "user_id,timestamp,lat,lon\n", "user_id,timestamp,cell_id\n,,1\n", "user_id,timestamp,cell_id\nx\n", []],
)
def test_the_types_hold_however_little_is_kept(read, events):
    out = read(events, shards=2).out
    for part in shard_files(out / "events"):
        assert (
            " ".join(map(str, duckdb.read_parquet(str(part)).types))
            == "BIGINT VARCHAR TIMESTAMP DOUBLE DOUBLE BOOLEAN VARCHAR"
        )
    assert list(pd.read_parquet(out / "cells.parquet")) == ["cell", "lat", "lon", "valid_from", "valid_to", "name"]


@pytest.mark.parametrize("seed", range(4))
def test_order_files_formats_and_shards_change_nothing(read, seed):
    frame = messy(seed)
    whole = read(frame.to_csv(index=False), CELLS, shards=1)
    shuffled = frame.sample(frac=1, random_state=seed)
    pieces = [shuffled[:400].to_csv(index=False), shuffled[400:401].to_parquet()]
    split = read(snapshots=[(pieces, CELLS), (shuffled[401:], None)], shards=[2, 5, 6, 16][seed])
    columns = list(whole.table("events"))
    assert split.rows(*columns) == whole.rows(*columns)
    assert split.validation.rejected == whole.validation.rejected
    assert split.validation.days == whole.validation.days
    for name in ("days", "cells", "groups"):
        pd.testing.assert_frame_equal(split.validation.summaries[name], whole.validation.summaries[name])
    assert set(whole.validation.rejected) == {"missing_user", "bad_time", "duplicate", "unknown_cell", "too_fast"}
    assert whole.validation.rows_read == len(frame)


def test_what_is_kept_agrees_with_pandas(read):
    frame = messy(9).drop(columns=["lat", "lon"])
    usable = frame[(frame.user_id != "") & (frame.timestamp != "never") & (frame.cell_id < 8)]
    usable = usable.drop_duplicates(["user_id", "timestamp", "cell_id"])
    expected = sorted(
        zip(usable.user_id, map(str, pd.to_datetime(usable.timestamp)), 43 + usable.cell_id // 2, strict=True)
    )
    assert (
        read(frame, CELLS, timezone="UTC", clean=Clean(max_speed_kmh=None)).rows("user_id", "time", "lat") == expected
    )


def test_an_overlapping_snapshot_counts_once(read):
    report = read(snapshots=[(ONE, None), (ONE + "u,2023-01-14,45,11\n", None)]).validation.to_json(0)
    assert (report["rows_read"], report["rows_kept"], report["rejected"]) == (3, 2, {"duplicate": 1})
    assert report["snapshots"]["s1"] == {"rows_read": 2, "rows_kept": 1, "rejected": {"duplicate": 1}}


def test_a_busy_device_is_read_and_an_absurd_one_refused(read, monkeypatch):
    frame = pd.DataFrame(
        {"user_id": "SECRET", "timestamp": 1_700_000_000 + np.arange(1_000_000), "lat": 45.0, "lon": 11.0}
    )
    assert read(frame).validation.rows_kept == 1_000_000
    monkeypatch.setattr(gathering, "MAX_EVENTS_A_USER", 3000)
    with pytest.raises(DataError, match="one user has over 3,000 events") as error:
        read([frame[:2000], frame[2000:4000]])
    assert "SECRET" not in str(error.value)


def test_the_report_holds_no_id_and_no_small_count(read, write):
    crowd = pd.DataFrame(
        {
            "user_id": [f"SECRET{n}" for n in range(19)],
            "timestamp": ["2023-01-13 00:30"] * 16 + ["2023-01-14 00:30"] * 3,
        }
    )
    own = write("new_SECRET0.csv", "user_id,timestamp,lat,lon\nSECRET0,2023-01-13 10:00,45,11\n")
    report = read([crowd.assign(lat=45, lon=11), own], shards=2).validation.to_json(16)
    assert "SECRET" not in json.dumps(report, allow_nan=False)
    assert report["days"] == [
        {"day": "2023-01-13", "events": 17, "users": 15},
        {"day": "2023-01-14", "events": None, "users": None},
    ]
    assert (report["users"], report["first_time"]) == (20, "2023-01-12T23:30:00+00:00")


def test_tasks_can_travel_and_run_twice(read, tmp_path, monkeypatch):
    def twice_elsewhere(function, tasks, threads):
        for task in tasks:
            function(task)
            yield pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(task)))))

    files = [messy(0).to_csv(index=False), messy(1).to_parquet(), messy(2)]
    here = read(files, CELLS, shards=3)
    monkeypatch.setattr(parsing, "TASK_BYTES", 1)
    for module in (parsing, cleaning):
        monkeypatch.setattr(module, "map_shards", twice_elsewhere)
    there = read(files, CELLS, shards=3)
    assert there.validation == here.validation
    assert there.table("events").equals(here.table("events"))


def test_the_number_of_shards(read, monkeypatch):
    monkeypatch.delenv("MOBILITY_SHARDS", raising=False)
    monkeypatch.setattr(cleaning, "EVENTS_A_SHARD", 500)
    assert len(shard_files(read(messy(0), CELLS).out / "events")) == 4
    monkeypatch.setenv("MOBILITY_SHARDS", "3")
    assert len(shard_files(read(ONE).out / "events")) == 3
    monkeypatch.setenv("MOBILITY_SHARDS", "0")
    with pytest.raises(SettingsError, match="MOBILITY_SHARDS"):
        read(ONE)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
class TestRealData:
    def test_verona(self, read):
        columns = {"user": "id_veronacard", "time": ["data_visita", "ora_visita"], "cell": "poi", "group": "profilo"}
        reading = read(SHARED / "verona/data_2023.csv", SHARED / "verona/poi_it.csv", columns=columns)
        assert (reading.validation.rows_read, reading.validation.rows_kept, reading.validation.users) == (
            58_599,
            58_599,
            12_850,
        )
        assert set(reading.rows("group")) == {"vrcard-24-2019", "vrcard-48-2019", "vrcard2-48"}

    def test_vienna(self, read):
        path, mapping = SHARED / "vienna/userVisits-Vien.csv", {"cell": "poiID"}
        reading = read(
            path, SHARED / "vienna/POI-Vien.csv", columns={"time": "dateTaken", **mapping}, cell_columns=mapping
        )
        raw = pd.read_csv(path, sep=";")
        sane = raw[raw.dateTaken.between(631_152_000, 2_524_607_999)]
        repeats = sane.duplicated(["userID", "dateTaken", "poiID"]).sum()
        assert reading.validation.rows_read == 34_515
        assert reading.validation.rejected == {"duplicate": repeats, "implausible_time": len(raw) - len(sane)}

    def test_multimno(self, read):
        reading = read(SHARED / "multimno/mno_events", SHARED / "multimno/mno_network", timezone="UTC")
        assert (reading.validation.rows_read, reading.validation.cells) == (1823, 30)
        assert reading.validation.rejected["missing_user"] == 594
        assert {(len(user), group) for user, group in reading.rows("user_id", "group")} == {(64, "ES")}
