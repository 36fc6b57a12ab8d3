"""Each rule of discretization, against answers worked out on paper."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from mobility_core import DataError, SettingsError
from mobility_core.places.geometry import KM_PER_DEGREE
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.settings import Settings
from mobility_core.traces.clock import Clock
from mobility_core.traces.dataset import read_traces
from mobility_core.traces.discretize import discretize
from tests.toys import START, events, north, walkers


@pytest.fixture
def run(tmp_path_factory):
    def run(frames, shards=None, antennas=True, **changes):
        changes["discretize"] = {"min_events": 0, "min_users": 0} | changes.get("discretize", {})
        changes["visitors"] = {"drop_stationary": False} | changes.get("visitors", {})
        settings, folder = Settings.parse({"clean": {"max_speed_kmh": None}} | changes), tmp_path_factory.mktemp("d")
        frames, cells = frames if isinstance(frames, list) else [frames], []
        if antennas:
            frames = [frame.assign(cell_id="c" + frame["lat"].astype(str)) for frame in frames]
            cells = [pd.concat(frames)[["cell_id", "lat", "lon"]].drop_duplicates()]
            frames = [frame.drop(columns=["lat", "lon"]) for frame in frames]
        read_records([Snapshot("s", frames, cells)], folder / "records", settings.input, settings.clean, shards=shards)
        return discretize(folder / "records" / "events", folder, settings)

    return run


def kms(dataset):
    return ((dataset.locations["lat"] - 45) * KM_PER_DEGREE).round(2).tolist()


def path(dataset):
    """(trip, hour, km) of each step."""
    steps, km = dataset.sequences(), kms(dataset)
    hours = (steps["time"] - START) / pd.Timedelta(hours=1)
    return list(zip(steps["trip"], hours, [km[location] for location in steps["location"]], strict=True))


def test_duplicates_do_not_win_a_step(run):
    data = run(events(("a", 0.1, 0), ("a", 0.1, 0), ("a", 0.1, 0), ("a", 0.02, 10), ("a", 0.04, 10)))
    assert path(data) == [(0, 0, 10)]


def test_a_step_records_how_it_ended(run):
    first = [("a", hours, km) for hours, km in ((0.05, 0), (0.1, 0), (0.2, 0), (0.3, 10), (0.5, 20), (0.75, 20))]
    data = run(events(*first, ("a", 1.25, 10), ("a", 1.5, 10), ("b", 0.9, 0), ("b", 2, 10)))
    seen, km = read_traces(data.shards[0], data.domain), kms(data)
    rows = sorted([km[last], km[before], *rest] for last, before, *rest in np.transpose(astuple(seen.within)).tolist())
    assert rows == [[0, 0, 90, 90, 1], [10, 10, 0, 0, 1], [10, 10, 25, 50, 2], [20, 10, 50, 75, 6]]


def test_only_a_silence_longer_than_the_limit_starts_a_trip(run):
    data = run(events(("a", 0, 0), ("a", 168, 10), ("a", 336.5, 0)), visitors={"max_stay_days": None})
    assert path(data) == [(0, 0, 0), (0, 168, 10), (1, 336, 0)]


def test_a_long_trip_goes_and_the_same_users_short_one_stays(run):
    long = [("a", hour, 0) for hour in (0, 150, 300, 336.5)]
    exact = [("a", 1000 + hour, 10) for hour in (0, 150, 300, 336)]
    data = run(events(*long, *exact))
    assert path(data) == [(1, 1000 + hour, 10) for hour in (0, 150, 300, 336)]
    assert data.funnel.set_index("rule").loc["visitors.max_stay_days"].tolist() == [1, 4]


@pytest.mark.parametrize("antennas", [True, False])
def test_busy_antennas_become_locations_and_the_rest_go_to_the_nearest(run, antennas):
    # The antenna at 1.9 km is covered by the one at 0, but lies nearer to the later location at 3.
    counts = {0: 4, 1.9: 3, 3: 2, 10: 1}
    rows = [(f"u{km}-{n}", 0, km) for km, count in counts.items() for n in range(count)]
    data = run(events(*rows), antennas=antennas)
    assert kms(data) == [0, 3, 10]
    assert data.locations["events"].tolist() == [4, 5, 1]


def test_equally_busy_antennas_are_taken_from_the_south(run):
    assert kms(run(events(("a", 0, 1.5), ("b", 0, 0), ("c", 0, 3)))) == [0, 3]


def test_distance_is_on_the_sphere(run):
    across_the_date_line = events(("a", 0, 0), ("a", 1, 0), ("b", 0, 0)).assign(lon=[179.995, 179.995, -179.995])
    data = run(across_the_date_line, antennas=False, input={"timezone": "UTC"})  # no zone can be found at sea
    assert data.locations["events"].tolist() == [3]


def test_positions_that_mirror_each_other_across_the_prime_meridian_stay_apart(run):
    either_side_of_greenwich = events(("a", 0, 0), ("b", 0, 0)).assign(lon=[0.5, -0.5])
    assert sorted(run(either_side_of_greenwich, antennas=False).locations["lon"]) == [-0.5, 0.5]


def test_rare_locations_go_with_their_events(run):
    rows = [("a", 0.1, 0), ("b", 0, 0), ("b", 1, 0), ("a", 0.2, 10), ("a", 0.3, 10), ("a", 0.4, 10)]
    data = run(events(*rows, ("a", 5, 20), ("b", 5, 20)), discretize={"min_events": 3, "min_users": 2})
    assert data.locations[["location", "events", "users"]].to_numpy().tolist() == [[0, 3, 2]]
    assert sorted(path(data)) == [(0, 0, 0), (0, 0, 0), (0, 1, 0)]
    assert data.funnel["events"].tolist()[2:5] == [8, 6, 3]


def test_a_step_goes_to_most_events_then_the_last_seen_then_the_first_made(run):
    most = [("a", 0.1, 10), ("a", 0.2, 10), ("a", 0.9, 0)]
    last = [("a", 1.0, 10), ("a", 1.5, 0)]
    first_made = [("a", 2.5, 0), ("a", 2.5, 10)]
    assert path(run(events(*most, *last, *first_made))) == [(0, 0, 10), (0, 1, 0), (0, 2, 10)]


@pytest.mark.parametrize(
    ("zone", "minutes", "time", "start"),
    [
        ("Europe/Rome", 1440, "2024-07-01T22:30Z", "2024-06-30T23:00Z"),  # past midnight only in summer time
        ("Europe/Rome", 120, "2024-07-01T01:00Z", "2024-07-01T01:00Z"),
        ("Asia/Kolkata", 60, "2024-07-01T10:29:59Z", "2024-07-01T09:30Z"),
        ("Australia/Sydney", 1440, "2024-01-05T13:30Z", "2024-01-04T14:00Z"),
        ("Europe/Dublin", 1440, "2024-07-01T23:30Z", "2024-07-01T00:00Z"),
    ],
)
def test_steps_count_from_midnight_in_standard_time(run, zone, minutes, time, start):
    frame = events(("a", 0, 0)).assign(timestamp=pd.Timestamp(time))
    data = run(frame, input={"timezone": zone}, discretize={"step_minutes": minutes})
    assert data.sequences()["time"].tolist() == [pd.Timestamp(start)]


def test_settings_with_no_time_zone_take_the_one_that_the_reader_settled(tmp_path):
    settled = Settings.parse({"input": {"timezone": "Asia/Kolkata"}})
    read_records([Snapshot("s", [walkers(20)])], tmp_path / "records", settled.input, settled.clean)
    data = discretize(tmp_path / "records" / "events", tmp_path, Settings.parse({"input": {"timezone": None}}))
    assert data.domain.clock == Clock("Asia/Kolkata", step_minutes=60, offset_minutes=330)
    assert data.settings.input.timezone == "Asia/Kolkata"


def test_the_hour_of_day_follows_summer_time():
    clock = Clock.of("Europe/Rome", 60, 2024)
    noons = pd.to_datetime(["2024-01-10T12:00Z", "2024-07-10T12:00Z"]).as_unit("us").asi8
    assert clock.hour(clock.step(noons)).tolist() == [13, 14]


def test_a_trip_that_only_wobbles_within_steps_is_stationary(run):
    wobbler = [("a", 0.1, 0), ("a", 0.2, 10), ("a", 0.3, 0), ("a", 1, 0)]
    data = run(events(*wobbler, ("b", 0, 0), ("b", 3, 10)), visitors={"drop_stationary": True})
    assert path(data) == [(0, 0, 0), (0, 3, 10)]


def test_no_window_spans_a_gap(run):
    data = run(events(*(("a", hour, 10 * (hour % 2)) for hour in (0, 1, 2, 3, 5, 6, 8, 9, 10))), window=2)
    assert sum(data.summary["examples"].values()) == 3


def test_excluded_groups_go_and_users_without_a_group_stay(run):
    data = run(events(("a", 0, 0, "IT"), ("b", 0, 0, "NO"), ("c", 0, 0)), visitors={"exclude_groups": ["IT"]})
    assert sorted(data.sequences()["group"].fillna("none")) == ["NO", "none"]


def test_a_user_keeps_their_split_as_data_is_added(run):
    few, many = (
        run(walkers(users), split={"by": "user"}).sequences().groupby("user")["split"].unique() for users in (100, 1000)
    )
    assert many.map(len).eq(1).all()
    assert few.str[0].equals(many.str[0][few.index])
    shares = many.str[0].value_counts(normalize=True)
    assert shares[["train", "validation", "test"]].tolist() == pytest.approx([0.7, 0.1, 0.2], abs=0.04)
    other = run(walkers(100), split={"by": "user", "seed": 1}).sequences().groupby("user")["split"].first()
    assert (other != few.str[0]).sum() > 25


def test_a_party_is_those_first_seen_at_one_antenna_in_one_step(run):
    rows = {
        "ann": [(0.1, 0), (5, 20)],
        "bob": [(0.9, 0), (6, 30), (400, 20)],  # comes back on a second trip
        "an hour later": [(1.1, 0), (5, 20)],
        "at the next antenna": [(0.1, 0.5), (5, 20)],  # which is in the same location
    }
    data = run(events(*((user, *event) for user in rows for event in rows[user])))
    assert sorted(data.sequences().groupby("party").size()) == [2, 2, 5]


def test_gps_fixes_a_few_metres_apart_make_one_party(run):
    data = run(events(("ann", 0, 0.01), ("bob", 0.5, 0.02), ("far", 0, 1)), antennas=False)
    assert sorted(data.sequences().groupby("party").size()) == [1, 2]


@pytest.mark.parametrize("jitter_km", [0, 0.002])
def test_no_location_lies_at_a_heavy_users_door(run, jitter_km):
    door = 0.06  # some 45 m from the middle of its square
    at_home = [("heavy", hour, door + jitter_km * (hour % 2)) for hour in range(200)]
    neighbours = [(f"u{user}", 0, 0.5 + 0.2 * user) for user in range(5)]
    data = run(events(*at_home, *neighbours), antennas=False, discretize={"min_users": 5})
    [km] = (data.locations["lat"] - 45) * KM_PER_DEGREE
    assert 0.03 < abs(km - door) < 0.1


def test_companions_share_a_split_that_lasts_as_data_is_added(run):
    def couples(count):
        return events(*((f"{n}{who}", n // 5 + 0.5, 10 * (n % 5)) for n in range(count) for who in "ab"))

    few, many = (run(couples(count)).sequences() for count in (100, 1000))
    assert many.groupby("party")["split"].agg(["size", "nunique"]).eq([2, 1]).all(axis=None)
    assert len(few.merge(many, on=["user", "party", "split"])) == 200
    shares = many["split"].value_counts(normalize=True)
    assert shares[["train", "validation", "test"]].tolist() == pytest.approx([0.7, 0.1, 0.2], abs=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_three_parties_are_enough_for_every_split(run, seed):
    steps = run(walkers(30, places=3), split={"seed": seed}).sequences()
    assert sorted(steps.groupby("party")["split"].unique().str.join(",")) == ["test", "train", "validation"]


def test_data_of_one_party_is_refused_with_the_remedy(run):
    with pytest.raises(DataError, match=r"set split\.by to user or time"):
        run(walkers(50, places=1)).require_examples()


def test_a_label_that_few_hold_is_no_group_of_the_models(run):
    rows = [(f"u{user}", 0, 0, "NL") for user in range(16)] + [("prince", 0, 0, "Monaco")]
    data = run(events(*rows))
    assert data.domain.groups == ("NL",)
    assert "Monaco" not in (data.folder / "dataset.json").read_text()


def test_a_split_by_time_tests_on_the_latest_steps(run):
    steps = run(walkers(3, steps=10), split={"by": "time"}).sequences()
    assert steps.groupby("time")["split"].unique().str.join(",").tolist() == [
        *["train"] * 7,
        "validation",
        "test",
        "test",
    ]


@pytest.mark.parametrize(
    ("changes", "blamed"),
    [
        ({"discretize": {"min_events": 10_000}}, "discretize.min_events = 10000"),
        ({"discretize": {"min_users": 500}}, "discretize.min_users = 500"),
        ({"visitors": {"max_stay_days": 0.1}}, "visitors.max_stay_days = 0.1"),
        ({"visitors": {"exclude_groups": ["NL", "DE"]}}, "visitors.exclude_groups"),
        ({"visitors": {"drop_stationary": True}, "discretize": {"resolution_km": 100}}, "discretize.resolution_km"),
        ({"window": 20}, "window = 20"),
    ],
)
def test_the_setting_that_removed_the_data_is_named(run, changes, blamed):
    with pytest.raises(DataError, match=blamed):
        run(walkers(50), **changes).require_examples()


def test_too_many_locations_are_refused(run, monkeypatch):
    monkeypatch.setattr("mobility_core.traces.discretize.MAX_LOCATIONS", 4)
    with pytest.raises(SettingsError, match=r"over 4 locations.*resolution_km"):
        run(walkers(5))


@pytest.mark.parametrize("seed", range(4))
def test_row_order_files_and_shards_change_nothing(run, seed):
    random, rows = np.random.default_rng(seed), 3000
    hours = random.integers(0, 200, rows) / 4 + 400 * random.integers(0, 2, rows)  # many ties, and two trips
    frame = events(*zip(random.integers(0, 40, rows).astype(str), hours, random.integers(0, 60, rows) / 2, strict=True))
    frame = frame.assign(nationality=random.choice(["NL", "DE"], rows))
    frame = frame.drop_duplicates(["user_id", "timestamp", "lat"])
    if seed % 2:
        frame["lat"] += random.normal(size=len(frame)) * (north(0.3) - 45)
    options = {"antennas": not seed % 2, "split": {"by": "time" if seed > 1 else "party"}, "window": 2}
    plain = run(frame, shards=1, **options)
    shuffled = frame.sample(frac=1, random_state=seed)
    other = run([shuffled[:1000], shuffled[700:]], shards=7 + 20 * seed, **options)
    pd.testing.assert_frame_equal(plain.locations, other.locations, check_exact=True)
    pd.testing.assert_frame_equal(plain.sequences(), other.sequences())
    assert plain.summary == other.summary
    for field in ("user", "party", "group", "offsets", "step", "location", "split"):
        assert np.array_equal(getattr(plain.training_traces(), field), getattr(other.training_traces(), field))
    assert np.array_equal(astuple(plain.training_traces().within), astuple(other.training_traces().within))
    early, other_early = plain.training_traces().early, other.training_traces().early
    assert np.array_equal(early.cut_percent, other_early.cut_percent)
    assert np.array_equal(astuple(early.within), astuple(other_early.within))
