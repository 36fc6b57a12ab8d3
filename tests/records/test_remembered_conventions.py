"""A model remembers what its training files showed, because a delivery of a few minutes cannot show it."""

import json

import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.scoring.bundle import INFO_FILE, Bundle
from mobility_core.scoring.checksums import CHECKSUMS_FILE, write_checksums
from mobility_core.scoring.reading import Records, cleaned

CLOCKS = {
    "hh": lambda time: time.hour,
    "hhmm": lambda time: int(f"{time:%H%M}"),
    "hhmmss": lambda time: int(f"{time:%H%M%S}"),
    "decimal_hours": lambda time: time.hour + time.minute / 60,
}
USERS = 60
CELLS = pd.DataFrame({"mcc": 222, "mnc": range(5), "lac": 10, "ci": 41, "lat": [45, 45.1, 45.2, 45.3, 45.4], "lon": 9})


def feed(times, clock_format):
    rows = [
        (f"u{user}", f"{time:%Y-%m-%d}", CLOCKS[clock_format](time), 222, (user + time.hour // 6) % 5, 10, 41)
        for user in range(USERS)
        for time in times
    ]
    return pd.DataFrame(rows, columns=["user_id", "date", "time", "mcc", "mnc", "lac", "ci"])


def trained_on(clock_format):
    past = feed(pd.date_range("2024-05-01", "2024-05-04", freq="45min"), clock_format)
    return mc.train("gmm", mc.prepare(past, CELLS, window=2))


def read_as(bundle, time, clock_format):
    """The moment at which a delivery of one time ends, on the local clock."""
    with cleaned(bundle, Records([feed([pd.Timestamp(time)], clock_format)])) as clean:
        events = pd.concat(map(pd.read_parquet, clean.shards))
    assert len(events) == USERS
    return f"{events['time'].max().tz_localize('UTC').tz_convert('Europe/Rome'):%Y-%m-%d %H:%M}"


@pytest.mark.parametrize(
    ("clock_format", "clocks"),
    [
        ("hh", ["00:00", "05:00"]),
        ("hhmm", ["00:05", "05:30"]),
        ("hhmmss", ["00:00", "00:05"]),
        ("decimal_hours", ["00:30", "09:09", "09:15"]),
    ],
)
def test_a_lone_delivery_is_read_as_the_training_files_were(clock_format, clocks):
    model = trained_on(clock_format)
    for clock in clocks:
        assert read_as(model.bundle, f"2024-05-05 {clock}", clock_format) == f"2024-05-05 {clock}"


def test_a_bundle_of_the_first_release_reads_short_clocks_as_hours_and_minutes():
    model = trained_on("hhmm")
    info_file = model.bundle.folder / INFO_FILE
    info = json.loads(info_file.read_text())
    del info["settings"]["input"]["clock_format"]
    info_file.write_text(json.dumps(info))
    (info_file.parent / CHECKSUMS_FILE).unlink()
    write_checksums(info_file.parent)
    assert read_as(Bundle(info_file.parent), "2024-05-05 05:30", "hhmm") == "2024-05-05 05:30"
