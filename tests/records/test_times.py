from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mobility_core.errors import DataError
from mobility_core.records.times import NO_TIME, read_times


def utc(*columns, zone="Europe/Rome", **options):
    micros, _ = read_times([pa.chunked_array([column]) for column in columns], zone, **options)
    return [None if value == NO_TIME else str(pd.Timestamp(value, unit="us")) for value in micros]


def events(*times):
    return "user_id;timestamp;lat;lon\n" + "".join(f"u{at:04d};{time};45;11\n" for at, time in enumerate(times))


SPELLINGS = [
    "2023-03-26 14:30:00",
    " 2023-03-26T14:30 ",
    "2023-03-26T12:30:00Z",
    "2023-03-26 12:30:00.000000000 UTC",
    "2023-03-26T14:30:00+02:00",
    "2023-03-26 08:00:00 -0430",
    "2023-03-26 13:30:00+01",
    "2023/3/26 14:30",
    "20230326143000",
    "202303261430",
    "20230326143000000",
    "20230326T123000Z",
    "26/03/2023 14:30",
    "26.03.2023 14.30.00",
    "26 Mar 2023 14:30:00",
    "26-MAR-2023 02.30.00 PM",
    "March 26, 2023 2:30 pm",
    "Sun, 26 Mar 2023 12:30:00 GMT",
    "1679833800",
    "1679833800.0",
    "1.6798338e+09",
    "1679833800000",
    "1679833800000000",
    "1679833800000000000",
    "45011.6041666667",
]


def test_every_spelling_alone_and_together():
    assert [utc([text])[0] for text in SPELLINGS] == utc(SPELLINGS) == ["2023-03-26 12:30:00"] * len(SPELLINGS)


@pytest.mark.parametrize(
    "columns",
    [
        [[1679833800]],
        [[1679833800000.0]],
        [[20230326143000]],
        [[pd.Timestamp("2023-03-26 14:30").as_unit("ns")]],
        [[pd.Timestamp("2023-03-26 21:30", tz="Asia/Seoul")]],
        [["2023-03-26"], ["14:30:00"]],
        [[date(2023, 3, 26)], [time(14, 30)]],
        [[pd.Timestamp("2023-03-26")], [timedelta(hours=14.5)]],
        [[20230326], [143000]],
        [["26/03/2023"], ["12:30"], ["+00:00"]],
    ],
)
def test_typed_and_joined_columns(columns):
    assert utc(*columns) == ["2023-03-26 12:30:00"]


def test_a_clock_that_lost_its_zeros():
    assert utc([20230113] * 2, [93000, 1430], zone="UTC") == ["2023-01-13 09:30:00", "2023-01-13 00:14:30"]


def test_noon_midnight_and_fractions():
    texts = ["1/13/2023 12:05 AM", "1/13/2023 12:05 PM", "2023-01-13 24:00:00", "2023-01-13 10:00:00,25"]
    expected = ["2023-01-13 00:05:00", "2023-01-13 12:05:00", "2023-01-14 00:00:00", "2023-01-13 10:00:00.250000"]
    assert utc(texts, zone="UTC", order="month_first") == expected


def test_what_is_no_time():
    texts = [
        "",
        None,
        "soon",
        "2023-02-29 10:00",
        "2023-13-01",
        "2023-01-13 25:00",
        "20231301100000",
        "13/01/23 10:00",
        "2023-01-13 10:00 PST",
    ]
    assert utc(texts) == [None] * len(texts)
    assert utc(pa.nulls(1)) == utc(pa.nulls(1, pa.timestamp("s"))) == utc([float("nan")]) == [None]


def test_a_format_reads_the_rest():
    assert utc(["13/01/23 10:00", "x"], pattern="%d/%m/%y %H:%M") == ["2023-01-13 09:00:00", None]
    assert utc(["13/01/23 10:00+0300"], pattern="%d/%m/%y %H:%M%z") == ["2023-01-13 07:00:00"]


def test_clock_changes():
    local = ["2023-03-26 01:59", "2023-03-26 02:30", "2023-03-26 03:00", "2023-10-29 02:30", "2023-10-29 03:00"]
    assert [text[5:16] for text in utc(local)] == [
        "03-26 00:59",
        "03-26 01:30",
        "03-26 01:00",
        "10-29 00:30",
        "10-29 02:00",
    ]


@pytest.mark.parametrize("zone", ["Europe/Rome", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_random_times_agree_with_pandas(zone):
    moments = pd.to_datetime(np.random.default_rng(0).integers(1.35e9, 2.1e9, 2000), unit="s", utc=True)
    local = moments.tz_convert(zone)
    clock = local.tz_localize(None)
    first = clock.tz_localize(zone, ambiguous=np.ones(len(clock), bool)).tz_convert(None)
    assert utc(list(local.strftime("%Y-%m-%dT%H:%M:%S%z"))) == list(map(str, moments.tz_localize(None)))
    for pattern in ("%d/%m/%Y %H:%M:%S", "%Y%m%d%H%M%S", "%b %d %Y %I:%M:%S %p"):
        assert utc(list(clock.strftime(pattern)), zone=zone) == list(map(str, first))


def test_files_in_utc_keep_the_local_day(read):
    reading = read(events("2023-01-13 23:30"), file_timezone="UTC")
    assert (reading.rows("time"), reading.validation.days[0].day) == (["2023-01-13 23:30:00"], date(2023, 1, 14))


def test_absurd_years_are_counted(read):
    reading = read(
        events("4500-01-01", "0", "-280000000", "79839129600", "0001-01-01", "9999-12-31 23:59", "x", "2023-01-13")
    )
    assert reading.validation.rejected == {"bad_time": 1, "implausible_time": 6}
    assert set(reading.rows("time", table="rejected")) == {None}


@pytest.mark.parametrize(("telling", "expected"), [("13/04/2023", "2023-04-03"), ("04/13/2023", "2023-03-04")])
def test_one_date_settles_the_order_of_a_file_and_of_its_neighbours(read, telling, expected):
    vague = ["03/04/2023 12:00"] * 300
    assert read(events(*vague, telling)).rows("time")[0][:10] == expected
    assert read([events(*vague), events(telling).replace("u0", "z")]).rows("time")[0][:10] == expected


def test_each_file_has_its_own_order(read):
    reading = read([events("03/04/2023 12:00", "13/04/2023"), events("04/03/2023 12:00", "04/13/2023")])
    assert reading.validation.rejected == {"duplicate": 2}


@pytest.mark.parametrize("times", [["03/04/2023"], ["13/04/2023", "04/13/2023"]])
def test_the_order_is_never_guessed(read, times):
    with pytest.raises(DataError, match=r"events\.csv.*input\.date_order"):
        read(events(*times))


def test_a_date_that_reads_the_same_both_ways_needs_no_order(read):
    assert read(events("03/03/2023 12:00")).rows("time") == ["2023-03-03 11:00:00"]


def test_scoring_reads_one_day_in_the_order_that_training_settled(read):
    settled = read(events("04/13/2023")).validation.input
    assert read(events("05/01/2023 12:00"), **settled.model_dump()).rows("time") == ["2023-05-01 10:00:00"]
