from functools import partial

import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import DataError
from mobility_core.records.expectations import gate_records
from mobility_core.records.settings import Clean

KANSAS = (39.8283, -98.5795)
NEW_YORK = (40.6413, -73.7781)
START = pd.Timestamp("2023-01-13")


@pytest.fixture
def read(read):
    return partial(read, timezone="UTC")


def town(hours_apart=1, users=20, events=12):
    random = np.random.default_rng(0)
    rows = users * events
    return pd.DataFrame(
        {
            "user_id": np.repeat([f"u{n}" for n in range(users)], events),
            "timestamp": START + pd.to_timedelta(np.tile(np.arange(events), users) * hours_apart, "h"),
            "lat": random.normal(45.44, 0.01, rows).round(5),
            "lon": random.normal(10.99, 0.01, rows).round(5),
        }
    )


def with_placeholder(frame, position, share=0.15):
    chosen = frame.sample(frac=share, random_state=1).index
    frame.loc[chosen, ["lat", "lon"]] = position
    return frame, len(chosen)


def trip(user, *stops):
    rows = [(user, START + pd.Timedelta(hours=hour), *position) for hour, position in stops]
    return pd.DataFrame(rows, columns=["user_id", "timestamp", "lat", "lon"])


@pytest.mark.parametrize(
    ("position", "hours_apart"), [((1, 1), 1), ((1, 1), 48), ((-1, -1), 48), ((0, 11), 48), (KANSAS, 1)]
)
def test_a_placeholder_is_rejected(read, position, hours_apart):
    frame, planted = with_placeholder(town(hours_apart), position)
    reading = read(frame)
    assert reading.validation.rejected == {"placeholder_position": planted}
    assert set(reading.rows("lat", "lon", table="rejected")) == {position}


def test_two_placeholders_do_not_vouch_for_each_other(read):
    frame = town(48)
    frame.loc[[3, 40], ["lat", "lon"]] = 1
    frame.loc[[5, 60], ["lat", "lon"]] = -1
    assert read(frame).validation.rejected == {"placeholder_position": 4}


def test_users_who_are_only_ever_at_a_far_position_are_rejected(read):
    stuck = [trip(user, (0, KANSAS), (5, KANSAS)) for user in "ab"]
    assert read([town(), *stuck]).validation.rejected == {"placeholder_position": 4}


def test_distant_trips_stay(read):
    home = (45.44, 10.99)
    to_one_antenna = [trip(user, (0, home), (10, NEW_YORK), (30, NEW_YORK), (40, home)) for user in "abc"]
    only_abroad = trip("d", (0, (35.68, 139.69)), (1, (35.69, 139.7)), (2, (35.68, 139.69)))
    seen_once = trip("e", (0, (-33.87, 151.21)))
    assert read([town(), *to_one_antenna, only_abroad, seen_once]).validation.rejected == {}


def test_a_few_places_with_no_crowd_are_no_placeholders(read):
    frames = [trip("a", (0, KANSAS), (1, KANSAS)), trip("b", (0, (45.44, 10.99)), (1, (45.44, 10.99)))]
    assert read(frames).validation.rejected == {}


@pytest.mark.parametrize("position", [(1, 1), KANSAS])
def test_a_placeholder_falls_back_on_its_cell_as_zero_does(read, position):
    def reading(position):
        frame, _ = with_placeholder(town(48), position)
        return read(frame.assign(cell_id=np.resize(["A", "A", "B"], len(frame))), "cell_id,lat,lon\nA,45.4,11\n")

    placeholder, zero = reading(position), reading((0, 0))
    assert placeholder.table("events").equals(zero.table("events"))
    assert placeholder.validation.rejected == zero.validation.rejected
    assert not placeholder.table("events")["is_fix"].all()


@pytest.mark.parametrize("shards", [2, 7])
def test_order_files_and_shards_change_nothing(read, shards):
    frame, planted = with_placeholder(town(), KANSAS)
    frame = pd.concat([frame, trip("slow", (0, (45.44, 10.99)), (99, KANSAS))])  # alone, this would be a true trip
    whole = read(frame, shards=1)
    shuffled = frame.sample(frac=1, random_state=shards)
    split = read([shuffled[:3], shuffled[3:100], shuffled[100:]], shards=shards)
    assert split.rows("user_id", "time", "lat") == whole.rows("user_id", "time", "lat")
    assert split.validation.rejected == whole.validation.rejected == {"placeholder_position": planted + 1}


def test_the_gate_names_placeholders(read):
    frame, _ = with_placeholder(town(), (1, 1), share=0.6)
    with pytest.raises(DataError, match=r"column lat, lon: 144 of 240 rows have a placeholder"):
        gate_records(read(frame).validation, Clean())
