"""Times that are written as bare numbers. Each is read rightly, or is refused by name."""

from datetime import datetime
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mobility_core.errors import DataError


@pytest.fixture
def read(read):
    return partial(read, timezone="UTC")


def in_one_column(*times):
    return "user_id;timestamp;lat;lon\n" + "".join(f"u;{time};45;11\n" for time in times)


def in_two_columns(*clocks, date="20240501"):
    return "user_id;date;time;lat;lon\n" + "".join(f"u;{date};{clock};45;11\n" for clock in clocks)


def on_may_first(*clocks):
    return [f"2024-05-01 {clock}" for clock in clocks]


@pytest.mark.parametrize("hours", [("0", "9", "23"), ("00", "09", "23"), ("0.0", "9.0", "23.0")])
@pytest.mark.parametrize("date", ["2024-05-01", "20240501", "2024-05-01 00:00:00", "45413"])
def test_a_bare_hour(read, date, hours):
    assert read(in_two_columns(*hours, date=date)).rows("time") == on_may_first("00:00:00", "09:00:00", "23:00:00")


def test_an_hour_that_a_folder_gives(read, write):
    file = write("events/day=2024-05-01/hour=9/a.csv", "user_id,lat,lon\nu,45,11\n")
    assert read(file.parents[2], columns={"time": ["day", "hour"]}).rows("time") == on_may_first("09:00:00")


def test_a_column_for_each_field_is_read_with_a_format(read):
    text = "user_id,y,m,d,h,lat,lon\nu,2024,5,1,9,45,11\n"
    columns = {"time": ["y", "m", "d", "h"]}
    assert read(text, columns=columns).validation.rejected == {"bad_time": 1}
    assert read(text, columns=columns, time_format="%Y %m %d %H").rows("time") == on_may_first("09:00:00")


@pytest.mark.parametrize("times", [("2024050109", "2024050114"), ("20240501T09", "2024-05-01 14")])
def test_a_time_that_ends_at_the_hour(read, times):
    assert read(in_one_column(*times)).rows("time") == on_may_first("09:00:00", "14:00:00")


def test_seconds_since_1970_in_the_2030s_are_no_compact_time(read):
    times = read(in_one_column(2024050109, 2024050170, 2024050199)).rows("time")
    assert times == ["2034-02-20 12:08:29", "2034-02-20 12:09:30", "2034-02-20 12:09:59"]


@pytest.mark.parametrize("time_format", [None, "%Y%m%d %H%M%S"])
def test_a_file_of_the_first_hour_has_lost_as_many_zeros_as_its_neighbours_show(read, time_format):
    files = [in_two_columns(5, 530, 1245), in_two_columns(10530, 13015)]
    expected = on_may_first("00:00:05", "00:05:30", "00:12:45", "01:05:30", "01:30:15")
    assert read(files, time_format=time_format).rows("time") == expected


def test_clocks_that_may_have_lost_two_zeros_or_four_need_a_format(read):
    text = in_two_columns(530, 1245)
    with pytest.raises(DataError, match=r"lost their leading zeros.*input\.clock_format"):
        read(text)
    assert read(text, clock_format="hhmm").rows("time") == on_may_first("05:30:00", "12:45:00")
    assert read(text, clock_format="hhmmss").rows("time") == on_may_first("00:05:30", "00:12:45")
    assert read(text, time_format="%Y%m%d %H%M").rows("time") == on_may_first("05:30:00", "12:45:00")
    assert read(text, time_format="%Y%m%d %H%M%S").rows("time") == on_may_first("00:05:30", "00:12:45")


def test_clocks_with_no_seconds_over_several_days_are_hours_and_minutes(read):
    files = [in_two_columns(530), in_two_columns(1245, date="20240503")]
    assert read(files).rows("time") == ["2024-05-01 05:30:00", "2024-05-03 12:45:00"]


@pytest.mark.parametrize("time_format", ["%y%m%d%H%M", "%d%m%y%H%M", "%d%m%Y%H", "%d%m%Y%H%M%S"])
@pytest.mark.parametrize("year", [2017, 2020, 2024])
def test_digits_that_spell_dates_are_not_taken_for_a_time_since_1970(read, year, time_format):
    times = pd.date_range(f"{year}-05-01", periods=30, freq="5h")
    text = in_one_column(*(int(time) for time in times.strftime(time_format)))
    with pytest.raises(DataError, match=r"read as dates.*input\.time_format"):
        read(text)
    assert read(text, time_format=time_format).rows("time") == [str(time) for time in times]


@pytest.mark.parametrize("step", [1, 60, 300, 3600, 86_400])
def test_seconds_since_1970_that_begin_like_a_date(read, step):
    seconds = range(1704130000, 1704130000 + 50 * step, step)
    assert read(in_one_column(*seconds)).rows("time") == [str(pd.Timestamp(second, unit="s")) for second in seconds]


@pytest.mark.parametrize(
    "times",
    [
        ("1.71301E+12", "1.71301E+12"),
        ("1,71301E+09", "2,02405E+13"),
        ("1713010000", "1713020000"),
        ("1713010000000.0", "1713020000000.0"),
        ("1713010000000000", "1713020000000000"),
    ],
)
def test_times_that_a_spreadsheet_has_rounded(read, times):
    assert read(in_one_column(*times)).validation.rejected == {"rounded_time": 2}


def test_round_times_among_exact_ones_stay(read):
    assert read(in_one_column(1713010000, 1713020000, 1713020001)).validation.rows_kept == 3


def test_a_spreadsheets_day_number_beside_its_fraction_of_a_day(read):
    reading = read(in_two_columns("0,25", "0,375", "0,6041666667", date="45413"))
    assert reading.rows("time") == on_may_first("06:00:00", "09:00:00", "14:30:00")


@pytest.mark.parametrize(
    ("clocks", "expected"),
    [
        (("0.25", "9.00", "9.15"), ("00:25:00", "09:00:00", "09:15:00")),
        (("9.15", "10.0", "14.3", "14.5"), ("09:15:00", "10:00:00", "14:30:00", "14:50:00")),
        (("9.25", "14.50", "14.75"), ("09:15:00", "14:30:00", "14:45:00")),
        (("9", "9,25", "9,5"), ("09:00:00", "09:15:00", "09:30:00")),
        (("0.5", "9.1", "14.3333333"), ("00:30:00", "09:06:00", "14:20:00")),
    ],
)
def test_the_whole_column_shows_what_follows_the_point(read, clocks, expected):
    assert read([in_two_columns(clock) for clock in clocks]).rows("time") == on_may_first(*expected)


def test_quarters_alone_do_not_show_whether_hours_are_decimal(read):
    text = in_two_columns("9.25", "14.50")
    with pytest.raises(DataError, match=r"input\.clock_format to hh\.mm or decimal_hours"):
        read(text)
    assert read(text, clock_format="hh.mm").rows("time") == on_may_first("09:25:00", "14:50:00")
    assert read(text, clock_format="decimal_hours").rows("time") == on_may_first("09:15:00", "14:30:00")


def test_hour_24_ends_the_day(read):
    assert read(in_two_columns(1, 24)).rows("time") == ["2024-05-01 01:00:00", "2024-05-02 00:00:00"]


@pytest.mark.parametrize(
    ("date", "time_format"), [("2024-05-01", None), ("2024-05-01 00:00", None), ("01/05/24", "%d/%m/%y")]
)
@pytest.mark.parametrize("title", ["hour", "Time"])
def test_mere_dates_are_joined_with_the_hour_beside_them(read, title, date, time_format):
    reading = read(f"user_id,timestamp,{title},lat,lon\nu,{date},9,45,11\nu,{date},14,45,11\n", time_format=time_format)
    assert reading.rows("time") == on_may_first("09:00:00", "14:00:00")
    assert reading.validation.files[0].columns["time"] == ["timestamp", title]


@pytest.mark.parametrize(("time", "expected"), [("2024-05-01 10:30", "10:30:00"), ("2024-05-01T00:00Z", "00:00:00")])
def test_a_whole_time_ignores_the_hour_beside_it(read, time, expected):
    reading = read(f"user_id,timestamp,hour,lat,lon\nu,{time},2,45,11\n")
    assert reading.rows("time") == on_may_first(expected)
    assert list(reading.validation.files[0].columns) == ["user", "time", "lat", "lon"]


@pytest.mark.parametrize("time_format", [None, "%Y-%m-%d %H:%M %Z"])
def test_the_abbreviations_of_the_files_zone(read, time_format):
    text = in_one_column("2024-10-27 02:30 CEST", "2024-10-27 02:30 CET", "2024-10-27 02:30 UTC")
    times = read(text, file_timezone="Europe/Rome", time_format=time_format).rows("time")
    assert times == ["2024-10-27 00:30:00", "2024-10-27 01:30:00", "2024-10-27 02:30:00"]


def test_the_abbreviation_of_another_zone_is_not_guessed(read):
    text = in_one_column("2024-01-13 09:00 CST")
    assert read(text).validation.rejected == {"bad_time": 1}
    assert read(text, file_timezone="America/Chicago").rows("time") == ["2024-01-13 15:00:00"]


def test_32_bit_floats_have_rounded_the_times(read):
    events = pd.DataFrame({"user_id": "u", "timestamp": [1713012345, 1713016345], "lat": 45, "lon": 11})
    assert read(events.astype({"timestamp": "float32"})).validation.rejected == {"rounded_time": 2}


@pytest.mark.parametrize(("written_by_pandas", "expected"), [(False, "10:00:00"), (True, "08:00:00")])
def test_int96_is_in_utc_as_hive_writes_it_unless_pandas_says_otherwise(read, tmp_path, written_by_pandas, expected):
    columns = {"user_id": ["u"], "timestamp": [datetime(2024, 5, 1, 10)], "lat": [45], "lon": [11]}
    table = pa.Table.from_pandas(pd.DataFrame(columns)) if written_by_pandas else pa.table(columns)
    pq.write_table(table, tmp_path / "000000_0", use_deprecated_int96_timestamps=True, store_schema=written_by_pandas)
    assert read(tmp_path / "000000_0", timezone="Europe/Rome").rows("time") == on_may_first(expected)
