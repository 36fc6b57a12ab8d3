"""The store gives what one reading of all the files gives, and redoes only what a change affects."""

import shutil

import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import DataError
from mobility_core.records import cells, parsing, weeks
from mobility_core.records.deliveries import Deliveries
from mobility_core.records.intervals import Interval
from mobility_core.records.parsed_files import chunks_of
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.records.row_times import count_rows
from mobility_core.records.settings import Clean, Input
from mobility_core.records.store import EventStore

MONDAY = pd.Timestamp("2024-03-04")  # the clocks change at the end of the fourth week
INPUT = Input(timezone="Europe/Rome")
CELLS = "cell_id,lat,lon\n" + "".join(f"{cell},{43 + cell / 100},11\n" for cell in range(6)) + "far,47,11\n"


def week(number, seed=0, rows=600):
    """Rows of every kind. Some are repeated in the next week's file, and some are wrong fixes across the two."""
    random = np.random.default_rng([seed, number])
    start = MONDAY + pd.Timedelta(weeks=number)
    times = start + pd.to_timedelta(random.integers(0, 7 * 1440, rows), "min")
    table = pd.DataFrame(
        {
            "user_id": [f"u{user}" for user in random.integers(10 * number, 10 * number + 30, rows)],
            "timestamp": np.where(random.random(rows) < 0.02, "never", times.astype(str)),
            "cell_id": random.choice([*"012345", "far", "unlisted"], rows),
            "nationality": random.choice(["NL", "DE", ""], rows),
        }
    )
    end = start + pd.Timedelta(weeks=1)
    minute = pd.Timedelta(minutes=1)
    edges = [(start - 2 * minute, "0"), (start + minute, "0"), (end - 2 * minute, "0"), (end - minute, "far")]
    return pd.concat(
        [table, pd.DataFrame([("edge", str(time), cell, "NL") for time, cell in edges], columns=list(table))]
    )


@pytest.fixture
def snapshot(write):
    def snapshot(name, events=None, cells=None):
        event_files = [] if events is None else [write(f"{name}/events.csv", events.to_csv(index=False))]
        return Snapshot(name, event_files, [] if cells is None else [write(f"{name}/cells.csv", cells)])

    return snapshot


@pytest.fixture
def update(tmp_path):
    def update(snapshots, **clean):
        with EventStore(tmp_path / "store").updating(snapshots, INPUT, Clean(**clean)) as validation:
            return validation

    return update


@pytest.fixture
def work_done(monkeypatch):
    """A function that gives the files parsed and the weeks cleaned, counted from the first, since its last call."""
    parsed, cleaned = [], []
    open_table, clean_weeks = parsing.open_table, weeks._clean_weeks
    first_week = (MONDAY - pd.Timestamp("1969-12-29")).days // 7
    monkeypatch.setattr(
        parsing, "open_table", lambda file, layout: parsed.append(file.name) or open_table(file, layout)
    )
    monkeypatch.setattr(weeks, "_clean_weeks", lambda keys, *rest: cleaned.extend(keys) or clean_weeks(keys, *rest))

    def work_done():
        done = sorted(parsed), {number - first_week for number in cleaned}
        parsed.clear(), cleaned.clear()
        return done

    return work_done


def sorted_rows(folder):
    table = pd.read_parquet(folder).astype(str)
    return table.sort_values(list(table), ignore_index=True)


@pytest.mark.parametrize("seed", range(3))
def test_weeks_that_come_in_any_order_give_what_one_reading_gives(seed, snapshot, update, tmp_path, monkeypatch):
    order = np.random.default_rng(seed).permutation(5)
    snapshots = [snapshot("cells", cells=CELLS), *(snapshot(f"w{number}", week(number, seed)) for number in order)]
    snapshots.append(snapshot("again", week(2, seed)[:200]))
    for count in range(2, len(snapshots) + 1):
        monkeypatch.setenv("MOBILITY_SHARDS", str(1 + count % 3))
        stored = update(snapshots[:count])
    direct = read_records(snapshots, tmp_path / "direct", INPUT, Clean(), shards=1)

    assert {"duplicate", "too_fast", "unknown_cell", "bad_time"} <= direct.rejected.keys()
    assert stored == direct
    for name, table in direct.summaries.items():
        pd.testing.assert_frame_equal(stored.summaries[name], table)
    EventStore(tmp_path / "store").write_events(tmp_path / "events")
    assert sorted_rows(tmp_path / "events").equals(sorted_rows(tmp_path / "direct/events"))
    assert sorted_rows(tmp_path / "store/rejected").equals(sorted_rows(tmp_path / "direct/rejected"))

    since = MONDAY + pd.Timedelta(weeks=2, hours=-1, minutes=-1)  # in UTC, at a wrong fix that its neighbours show
    EventStore(tmp_path / "store").write_events(tmp_path / "later", Interval(start=since.value // 1000))
    all_events = sorted_rows(tmp_path / "events")
    expected = all_events[pd.to_datetime(all_events["time"]) >= since].reset_index(drop=True)
    assert sorted_rows(tmp_path / "later").equals(expected)


def test_the_thirtieth_snapshot_costs_and_adds_what_the_third_did(snapshot, update, work_done, tmp_path):
    def stored_bytes():
        return sum(file.stat().st_size for file in tmp_path.glob("store/parsed/*/*"))

    snapshots = [snapshot("cells", cells=CELLS), *(snapshot(f"w{number}", week(number)) for number in range(30))]
    costs = {}
    for count in (3, 30):
        update(snapshots[:count])
        work_done()
        before = stored_bytes()
        update(snapshots[: count + 1])
        parsed, cleaned = work_done()
        assert parsed == [f"w{count - 1}/events.csv"]
        costs[count] = len(cleaned), stored_bytes() - before
        assert min(cleaned) >= count - 3
    assert costs[30] == pytest.approx(costs[3], rel=0.05)
    update(snapshots)
    assert work_done() == ([], set())


def test_a_cell_table_or_a_setting_redoes_only_what_it_affects(snapshot, update, work_done):
    snapshots = [snapshot("cells", cells=CELLS), *(snapshot(f"w{number}", week(number)) for number in range(8))]
    snapshots[-1] = snapshot("w7", week(7).replace("unlisted", "new"))
    unknown = update(snapshots).rejected["unknown_cell"]
    work_done()

    snapshots.append(snapshot("more cells", cells=CELLS + "new,43.1,11\nunused,43.2,11\n"))
    assert update(snapshots).rejected["unknown_cell"] < unknown
    parsed, cleaned = work_done()
    assert parsed == []
    assert {7} <= cleaned <= {5, 6, 7, 8}

    assert "too_fast" not in update(snapshots, max_speed_kmh=None).rejected
    assert work_done()[0] == []
    update(snapshots, max_speed_kmh=None, max_rejected_share=0.5)
    assert work_done() == ([], set())


def test_an_earlier_cell_table_is_not_read_again(snapshot, update, monkeypatch):
    snapshots = [snapshot(f"w{number}", week(number), CELLS + f"new,43.{number},11\n") for number in range(3)]
    first = update(snapshots)
    opened, read_file = [], cells._read_file
    monkeypatch.setattr(cells, "_read_file", lambda file, *rest: opened.append(file.name) or read_file(file, *rest))
    assert update(snapshots) == first
    assert opened == ["w2/cells.csv"]  # to check the time zone


def test_what_is_taken_out_leaves_nothing_behind(snapshot, update, tmp_path):
    snapshots = [snapshot("cells", cells=CELLS), snapshot("w0", week(0)), snapshot("w3", week(3))]
    first = update(snapshots[:2])
    names = sorted(tmp_path.glob("store/**/*"))
    update(snapshots)
    assert update(snapshots[:2]) == first
    assert sorted(tmp_path.glob("store/**/*")) == names


def test_readers_keep_the_last_good_state_and_the_store_can_move(snapshot, update, tmp_path):
    good = [snapshot("w0", week(0), CELLS)]
    kept = update(good).rows_kept
    other_zone = Input(timezone="UTC")
    with pytest.raises(DataError), EventStore(tmp_path / "store").updating(good, other_zone, Clean()):
        raise DataError("the gate says no")
    moved = EventStore(shutil.move(tmp_path / "store", tmp_path / "moved"))
    moved.write_events(tmp_path / "events")
    assert (moved.input.timezone, len(pd.read_parquet(tmp_path / "events"))) == ("Europe/Rome", kept)

    shutil.rmtree(tmp_path / "moved/parsed")
    with pytest.raises(DataError, match="are gone"):
        moved.write_events(tmp_path / "nothing")


def test_a_delivery_under_an_old_name_is_added_or_corrects_the_last(write, tmp_path):
    memory = Deliveries(tmp_path / "deliveries")

    def rows_after(*minutes, input=INPUT, day=1):
        rows = "".join(f"u,2024-05-{day:02} 10:{minute:02},45,9\n" for minute in minutes)
        memory.remember(write("latest.csv", f"user_id,timestamp,lat,lon\n{rows}"), input, Clean())
        return count_rows(chunks_of(memory.files()))

    assert rows_after(1, 5) == 2
    assert rows_after(1, 5) == 2  # sent again
    assert rows_after(0, 10, 15, 16) == 6  # the next ten minutes, with a late row
    assert rows_after(0, 10, 15) == 5  # corrected
    assert rows_after(20, 25, day=30) == 7
    assert rows_after(20, 25) == 7  # its dates corrected
    assert rows_after(20, 25, input=Input(timezone="UTC")) == 7  # read again, two hours later
    assert len(list(tmp_path.glob("deliveries/parsed/parsed-*"))) == 3
    with pytest.raises(DataError, match="None of its rows can be used: 1 bad_time"):
        rows_after(99)
    memory.withdraw("latest.csv")
    assert (memory.files(), list(tmp_path.glob("deliveries/parsed/parsed-*"))) == ([], [])
