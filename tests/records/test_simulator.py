import hashlib

import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import SettingsError
from mobility_core.places.geometry import nearest, points
from mobility_core.records.simulator import simulate, travels, write_simulation
from mobility_core.records.simulator.country import read_country
from mobility_core.records.simulator.parties import choose
from mobility_core.records.simulator.roads import build_roads
from mobility_core.records.simulator.week import draw_first_dates

USERS = 3000


@pytest.fixture(scope="module")
def simulation():
    return simulate(USERS, seed=1)


@pytest.fixture(scope="module")
def located(simulation):
    events, cells = simulation
    return events.merge(cells)


@pytest.fixture(scope="module")
def country():
    return read_country()


@pytest.fixture(scope="module")
def roads(country):
    return build_roads(country)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_columns(simulation):
    events, cells = simulation
    assert list(events) == ["user_id", "timestamp", "cell_id", "nationality"]
    assert list(cells) == ["cell_id", "lat", "lon"]
    assert str(events.timestamp.dt.tz) == "UTC"
    assert events.notna().all(axis=None)
    assert cells.cell_id.is_unique
    assert (events.groupby("user_id").nationality.nunique() == 1).all()
    assert events.nationality.nunique() >= 8
    assert {"NL", "DE", "KR"} <= set(events.nationality)


@pytest.mark.parametrize("users", [1, 2, 3, 17, USERS])
def test_every_user_is_seen_within_the_season(users):
    for seed in range(5):
        events, _ = simulate(users, seed)
        assert events.user_id.nunique() == users
        days = (events.timestamp - pd.Timestamp("2024-04-01", tz="Europe/Rome")).dt.days
        assert days.between(0, 17).all()


@pytest.mark.parametrize(("users", "days"), [(1, 18), (10_000, 18), (350_000, 104), (1_400_000, 209), (10**8, 209)])
def test_the_season_grows_with_the_users(users, days):
    assert travels.season_days(users) == days


def test_files_hold_the_same_events_byte_for_byte(tmp_path, monkeypatch):
    monkeypatch.setattr(travels, "CHUNK_USERS", 40)
    write_simulation(tmp_path / "a", 100, seed=3)
    write_simulation(tmp_path / "b", 200, seed=4)
    write_simulation(tmp_path / "b", 100, seed=3)
    assert len(contents(tmp_path / "a")) == 4
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    events, cells = simulate(100, seed=3)
    assert events.user_id.nunique() == 100
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a" / "events"), events)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a" / "cells.csv"), cells)


@pytest.mark.parametrize("name", ["events/march.csv", "events", "cells.csv"])
def test_real_data_is_never_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    before = contents(tmp_path)
    with pytest.raises(SettingsError, match="another folder"):
        write_simulation(tmp_path, 10)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("users", "seed", "cause"), [(0, 0, "0 users"), (10, -1, "seed -1"), (10, 2**64, "seed")])
def test_impossible_arguments_are_refused(users, seed, cause):
    with pytest.raises(SettingsError, match=cause):
        simulate(users, seed)


def test_another_seed_is_other_visitors_to_the_same_country(simulation):
    events, cells = simulation
    others, same_cells = simulate(2000, seed=2)
    pd.testing.assert_frame_equal(cells, same_cells)
    assert not set(events.user_id) & set(others.user_id)
    assert events.cell_id.value_counts().corr(others.cell_id.value_counts()) > 0.95


def test_antennas_stand_by_places(simulation, country):
    _, cells = simulation
    assert (nearest(country.point, points(cells.lat.to_numpy(), cells.lon.to_numpy()), within_km=0.5) >= 0).all()


def test_nationalities_have_their_own_geography(located):
    alpine = (located.lat > 46).groupby(located.nationality).mean()
    assert alpine["DE"] > 2 * alpine["NL"] > 4 * alpine["KR"]


def test_real_faults_are_there(simulation, located):
    events, _ = simulation
    assert 0.005 < events.duplicated().mean() < 0.02
    assert 0.001 < 1 - len(located) / len(events) < 0.01
    users = located.groupby("user_id")
    days = (users.timestamp.max() - users.timestamp.min()).dt.days
    assert 0.002 < (days >= 15).mean() < 0.02
    assert 0.005 < ((users.cell_id.nunique() == 1) & (users.size() >= 8)).mean() < 0.03
    silence = users.timestamp.diff().dropna()
    assert silence.median() < pd.Timedelta(hours=1) < pd.Timedelta(hours=8) < silence.quantile(0.95)
    hour = events.timestamp.dt.tz_convert("Europe/Rome").dt.hour
    assert (hour == 14).sum() > 10 * (hour == 3).sum() > 0


def test_the_cells_are_those_of_the_released_simulator(tmp_path):
    """A workspace may hold simulations from both, and a cell must not move between its snapshots."""
    write_simulation(tmp_path, 1)
    assert hashlib.sha256((tmp_path / "cells.csv").read_bytes()).hexdigest()[:16] == "2d18b143d956bf69"


def test_first_dates_follow_the_weekly_rhythm_and_overlap_the_season():
    span = np.repeat([0, 7], 20_000)
    dates = draw_first_dates(span, 14, (1, 0, 0, 0, 0, 3, 0), np.random.default_rng(0))  # the season opens on a Monday
    assert set(dates[span == 0]) == {0, 5, 7, 12}
    assert set(dates[span == 7]) == {-7, -2, 0, 5, 7, 12}
    assert (dates % 7 == 5).mean() == pytest.approx(0.75, abs=0.01)


def test_the_road_from_milan_to_florence(country, roads):
    milan, florence, olbia = country.places(["Milan", "Florence", "Olbia"])[:, None]
    passed = roads.waypoints(milan, florence)
    on_the_way = country.places(["Piacenza", "Parma", "Modena", "Bologna", "Barberino di Mugello"])
    assert passed.place[np.argsort(passed.hours)].tolist() == on_the_way.tolist()
    assert roads.hours(milan, florence) == pytest.approx(3.3, abs=0.2)  # some 290 km at 90 km/h, and setting off
    assert roads.hours(milan, olbia) == np.inf


def test_choices_follow_their_weights():
    chosen = choose(np.tile([0.0, 1, 0, 3], (10_000, 1)), np.random.default_rng(0))
    assert np.bincount(chosen) / 10_000 == pytest.approx([0, 0.25, 0, 0.75], abs=0.02)
