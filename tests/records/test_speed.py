import numpy as np
import pandas as pd
import pytest

from mobility_core.records import speed


@pytest.mark.parametrize(
    ("minutes", "degrees_north", "dropped"),
    [
        pytest.param([0, 1, 2], [0, 1, 0], [1], id="111 km and back in two minutes"),
        pytest.param([0, 16, 32], [0, 1, 0], [1], id="417 km/h"),
        pytest.param([0, 17, 34], [0, 1, 0], [], id="392 km/h"),
        pytest.param([0, 1, 2], [0, 0.089, 0], [], id="9.9 km"),
        pytest.param([0, 1, 60], [0, 1, 0], [], id="slow on the way back"),
        pytest.param([0, 60, 61, 62], [0, 7, 7, 7], [], id="a flight"),
        pytest.param([0, 30, 60, 61], [0, 3.5, 7, 7], [], id="seen during a flight"),
        pytest.param([0, 1, 2, 3], [0, 1, 1, 0], [1, 2], id="a burst of two"),
        pytest.param([0, 1, 2, 3, 4], [0, 1, 0, 1, 0], [1, 3], id="home between two hops"),
        pytest.param([0, 1, 2], [0, 5, 0.2], [1], id="a hop from a fast train"),
        pytest.param(range(8), [0, 0, 0, 4, 4, 4, 0, 0], [3, 4, 5], id="a burst of three"),
        pytest.param(range(7), [0, 0, 4, -6, 2, 0, 0], [2, 3, 4], id="a scattered burst"),
        pytest.param(range(7), [0, 0, 4, 7, 4, 0, 0], [2, 3, 4], id="a hop within a burst"),
        pytest.param(range(9), [0, 0, 3, 3, 0, 3, 3, 0, 0], [2, 3, 5, 6], id="home between two bursts"),
        pytest.param(range(8), [3, 0, 0, 3, 0, 0, 0, 0], [3], id="a track that begins at the wrong place"),
        pytest.param(range(6), [3, 0, 0, 0, 0, 3], [], id="most of a track is no burst"),
        pytest.param([0, 60, 120, 180], [0, 40, 40, 0], [1, 2], id="an hourly burst that no flight could make"),
        pytest.param([0, 10, 11, 20], [0, 3, 3, 0.9], [1, 2], id="a burst from a fast train"),
        pytest.param([0, 70, 75, 110, 180, 181], [0, 7, 7, 7, 0, 0], [], id="a flight there and back"),
        pytest.param([0, 60, 85, 145], [0, 4.1, 4.1, 8.2], [], id="a flight with a stop"),
        pytest.param([0, 20, 40, 60, 80, 100], [0, 2, 4, 6, 8, 8], [], id="seen often during a flight"),
        pytest.param([0, 1, 300, 301], [0, 0.12, 0.12, 0], [], id="hours under the next antenna"),
        pytest.param([0, 10, 20, 30, 40, 50], [0, 0.45, 0.9, 0.9, 0.45, 0], [], id="a train there and back"),
    ],
)
def test_the_speed_filter(read, minutes, degrees_north, dropped):
    frame = pd.DataFrame(
        {
            "user_id": "u",
            "timestamp": 1_700_000_000 + 60 * np.array(minutes),
            "lat": 38 + np.array(degrees_north),
            "lon": 11,
        }
    )
    reading = read(frame, timezone="UTC")
    assert reading.rows("lat") == list(frame.lat.drop(dropped))
    assert reading.validation.rejected.get("too_fast", 0) == len(dropped)


def test_a_hop_needs_one_user():
    lat, user = np.array([38.0, 45, 38]), np.array([1, 2, 3])
    assert not len(speed.impossible_events(speed.Tracks(user, np.arange(3), lat, lat * 0), 400))


@pytest.mark.parametrize("seed", range(5))
def test_planted_bursts_are_found_and_nothing_else(seed):
    random = np.random.default_rng(seed)
    users, events = 50, 40
    user = np.repeat(np.arange(users), events)
    time = np.cumsum(random.integers(30, 180, len(user))) * 1_000_000
    lat = 45 + random.normal(0, 0.005, len(user))
    planted = []
    for start in range(0, len(user), 10):
        burst = np.arange(random.integers(0, 6)) + start + random.integers(1, 4)
        lat[burst] += random.choice([1, 3, -9], random.choice([1, len(burst)]))
        planted += burst.tolist()
    found = speed.impossible_events(speed.Tracks(user, time, lat, np.full(len(user), 11.0)), 400)
    assert found.tolist() == planted
