import gzip
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import DataError
from mobility_core.records import sampling
from mobility_core.records.expectations import gate_records
from mobility_core.records.preview import preview_records
from mobility_core.records.reader import Snapshot
from mobility_core.records.settings import Clean, Input

CELLS = "cell_id,lat,lon\nA,45.44,10.99\nB,45.46,11.01\nFAR,41.9,12.5\n"
ROME = ZoneInfo("Europe/Rome")


def events(rows=400, every="h"):
    user = np.arange(rows) % 53
    return pd.DataFrame(
        {
            "user_id": [f"SECRET{n}" for n in user],
            "note": "x",
            "timestamp": pd.date_range("2023-03-01 09:00", periods=rows, freq=every),
            "cell_id": np.resize(["A", "B"], rows),
            "nationality": np.select([user < 30, user < 50], ["NL", "DE"], "IS"),
        }
    )


@pytest.fixture
def preview(write, tmp_path):
    def preview(files, cells=CELLS, **input):
        for number, content in enumerate(files if isinstance(files, list) else [files]):
            folder = write(f"in/{number:03d}.csv", content).parent
        snapshot = Snapshot("s0", [folder], [write("cells.csv", cells)] if cells else [])
        return preview_records(snapshot, Input(**input), Clean(), scratch=tmp_path)

    return preview


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_ROWS_A_FILE", 150)
    monkeypatch.setattr(sampling, "MAX_FILES", 3)


def test_a_small_file_is_seen_whole(preview, tmp_path):
    seen = preview(events().to_csv(index=False) + "SECRET1,x,never,A,NL\n")
    assert seen.columns == {"user": ["user_id"], "time": ["timestamp"], "cell": ["cell_id"], "group": ["nationality"]}
    assert seen.cell_columns == {"cell": ["cell_id"], "lat": ["lat"], "lon": ["lon"]}
    assert (seen.rows_sampled, seen.rejected, seen.saw_all_rows) == (401, {"bad_time": 1}, True)
    assert (seen.input.timezone, seen.waits_for_cells) == ("Europe/Rome", False)
    assert seen.first_time == datetime(2023, 3, 1, 9, tzinfo=ROME)
    assert str(seen.last_time) == "2023-03-18 00:00:00+01:00"
    assert seen.groups == ["NL", "DE"]
    assert seen.area == (45.44, 10.99, 45.46, 11.01)
    assert "SECRET" not in repr(seen)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cells.csv", "in"]


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize(
    "written",
    [
        lambda frame: frame.to_csv(index=False, sep=";"),
        lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
        lambda frame: frame.astype({"cell_id": "category"}).to_parquet(),
        lambda frame: frame.assign(timestamp=frame.timestamp.dt.tz_localize(ROME)).to_parquet(),
    ],
    ids=["csv", "gzip", "parquet", "parquet with a zone"],
)
def test_a_large_file_is_thinned(preview, written):
    seen = preview(written(events()))
    assert (seen.rows_sampled, seen.rejected, seen.saw_all_rows) == (134, {}, False)
    assert (seen.first_time, seen.last_time.day) == (datetime(2023, 3, 1, 9, tzinfo=ROME), 18)
    assert seen.columns["time"] == ["timestamp"]


@pytest.mark.usefixtures("small_samples")
def test_of_many_files_the_first_the_last_and_some_between_are_read(preview):
    seen = preview([events()[start : start + 20].to_csv(index=False) for start in range(0, 400, 20)])
    assert (seen.rows_sampled, seen.saw_all_rows, seen.first_time.day, seen.last_time.day) == (60, False, 1, 18)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("user", ["1", "(file)"])
def test_a_large_file_with_no_header_is_read_by_position(preview, user):
    columns = {"user": user, "time": "3", "cell": "4"}
    seen = preview(events().to_csv(index=False, header=False), columns=columns)
    assert (seen.rows_sampled, seen.rejected) == (134, {})
    assert seen.columns == {role: [name] for role, name in columns.items()}


def test_dates_that_fit_both_orders_are_refused_only_if_they_are_all_there_is(preview, monkeypatch):
    text = events(every="min").to_csv(index=False, date_format="%d/%m/%Y %H:%M")
    with pytest.raises(DataError, match="day-first or month-first"):
        preview(text)
    monkeypatch.setattr(sampling, "MAX_ROWS_A_FILE", 150)
    seen = preview(text)
    assert (seen.input.date_order, seen.first_time, seen.rejected) == (None, None, {})


def test_events_may_wait_for_a_cell_table(preview):
    seen = preview(events().to_csv(index=False), cells=None)
    assert (seen.waits_for_cells, seen.rejected, seen.area) == (True, {"unknown_cell": 400}, None)
    assert (seen.input.timezone, seen.groups, seen.first_time.hour) == (None, ["NL", "DE"], 9)


@pytest.mark.usefixtures("small_samples")
def test_a_cell_table_may_be_for_rows_beyond_the_sample(preview):
    cells = "cell_id,lat,lon,valid_from\nA,45.44,10.99,2023-04-01\nB,45.46,11.01,2023-04-01\n"
    assert preview(events().to_csv(index=False), cells).rejected == {"unknown_cell": 134}


@pytest.mark.parametrize(
    ("frame", "input"),
    [
        (events().assign(timestamp="never"), {}),
        (events().assign(cell_id="C"), {}),
        (events().drop(columns="user_id"), {}),
        (events(0), {}),
        (events(), {"columns": {"group": "home"}}),
    ],
    ids=["times", "cells", "no user", "empty", "no group"],
)
def test_the_error_is_that_of_a_run(preview, read, tmp_path, frame, input):
    with pytest.raises(DataError) as of_preview:
        preview(frame.to_csv(index=False), **input)
    with pytest.raises(DataError) as of_run:
        gate_records(read(tmp_path / "in", CELLS, **input).validation, Clean())
    assert str(of_preview.value) == str(of_run.value)


@pytest.mark.usefixtures("small_samples")
def test_a_large_file_of_broken_lines_is_refused(preview):
    with pytest.raises(DataError, match="malformed_row"):
        preview(events().to_csv(index=False) + "a,b\n" * 600)
