import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import SettingsError
from mobility_core.places.geometry import distance_km, points
from mobility_core.records.simulator import Truth, simulate, simulate_truth, travels, write_simulation, write_truth

USERS = 4000
SEED = 1
ZONE = "Europe/Rome"
DAY_TRIPPERS = ["excursionist", "cruise", "transit"]
MONDAY, TUESDAY, SATURDAY, SUNDAY = 0, 1, 5, 6
HOUR = pd.Timedelta(hours=1)


@pytest.fixture(scope="module")
def truth():
    return simulate_truth(USERS, SEED)


@pytest.fixture(scope="module")
def events():
    return simulate(USERS, SEED)[0]


def local(times):
    return times.dt.tz_convert(ZONE).dt.tz_localize(None)


def coordinates(table, suffix=""):
    return points(table[f"lat{suffix}"].to_numpy(), table[f"lon{suffix}"].to_numpy())


def with_latest(moments, periods):
    """Each moment, with the last of its user's periods that began by then. Their shared columns end in `_true`."""
    return pd.merge_asof(
        moments.sort_values("timestamp"),
        periods.sort_values("arrival", kind="stable"),
        left_on="timestamp",
        right_on="arrival",
        by="user_id",
        suffixes=("", "_true"),
    )


def weekday_counts(times):
    """Over the season's first two weeks."""
    dates = local(times)
    return np.bincount(dates[dates < "2024-04-15"].dt.day_of_week, minlength=7)


def test_columns(truth):
    assert list(truth.stays) == ["user_id", "nationality", "kind", "arrival", "departure", "is_whole"]
    assert list(truth.nights) == ["user_id", "date", "town", "place", "lat", "lon"]
    assert list(truth.visits) == ["user_id", "town", "place", "lat", "lon", "arrival", "departure"]
    assert list(truth.cells) == ["cell_id", "town", "place", "lat", "lon", "is_listed"]
    assert set(truth.stays.kind) == {"tourist", "resident", "machine", *DAY_TRIPPERS}


def test_every_event_is_within_a_stay_and_every_stay_has_one(truth, events):
    found = with_latest(events, truth.stays)
    assert (found.timestamp <= found.departure).all()
    assert (found.nationality == found.nationality_true).all()
    assert len(found.drop_duplicates(["user_id", "arrival"])) == len(truth.stays)


def test_every_event_is_at_a_visit_or_at_an_antenna_nearby(truth, events):
    found = with_latest(events.merge(truth.cells[truth.cells.is_listed]), truth.visits)
    assert (found.timestamp <= found.departure).all()
    assert distance_km(coordinates(found), coordinates(found, "_true")).max() < 4.5
    assert 0.94 < (found.place == found.place_true).mean() < 1


def test_a_night_is_where_the_device_is_at_four(truth):
    dates = pd.DataFrame({"date": pd.date_range("2024-04-01", "2024-04-17")})  # the last night ends after the season
    dates["timestamp"] = (dates.date + 28 * HOUR).dt.tz_localize(ZONE).dt.tz_convert("UTC").dt.as_unit("us")
    found = with_latest(truth.stays[["user_id"]].drop_duplicates().merge(dates, how="cross"), truth.visits)
    at_four = found.loc[found.timestamp <= found.departure, list(truth.nights)]
    nights = truth.nights[truth.nights.date <= "2024-04-17"]
    assert len(nights) > 2 * USERS
    assert sorted(at_four.itertuples(index=False)) == sorted(nights.itertuples(index=False))


def test_a_whole_stay_begins_and_ends_by_day_and_has_a_night_for_each_midnight(truth):
    stays = truth.stays[truth.stays.is_whole]
    assert local(stays.arrival).dt.hour.min() >= 6
    assert local(stays.departure).dt.hour.min() >= 6
    midnights = (local(stays.departure).dt.normalize() - local(stays.arrival).dt.normalize()).dt.days
    nights = truth.nights.user_id.value_counts().reindex(stays.user_id, fill_value=0)
    assert midnights.tolist() == nights.tolist()
    assert ((midnights == 0) == stays.kind.isin(DAY_TRIPPERS)).all()


def test_a_stay_is_whole_unless_the_season_cuts_it(truth):
    is_cut = (local(truth.stays.arrival) == "2024-04-01") | (local(truth.stays.departure) == "2024-04-19")
    assert (truth.stays.is_whole == ~is_cut).all()
    assert is_cut[truth.stays.kind == "resident"].all()


def test_a_device_is_in_one_place_at_a_time_and_travels_at_road_speeds(truth):
    visits = truth.visits
    assert (visits.arrival <= visits.departure).all()
    begins_stay = visits.merge(truth.stays, on=["user_id", "arrival"], how="left").kind.notna()
    hours = ((visits.arrival - visits.departure.shift()) / HOUR)[~begins_stay]
    km = distance_km(coordinates(visits), coordinates(visits.shift()))[~begins_stay]
    assert (km <= 90 * hours + 0.05).all()  # times are cut to the second
    assert km.max() > 50


def test_most_days_end_where_they_began_after_an_outing(truth):
    nights = truth.nights
    follows_a_night = nights.user_id == nights.user_id.shift()
    outings = pd.MultiIndex.from_arrays([truth.visits.user_id, local(truth.visits.arrival).dt.normalize()])
    has_outing = pd.MultiIndex.from_frame(nights[["user_id", "date"]]).isin(outings)
    assert 0.55 < ((nights.place == nights.place.shift()) & has_outing)[follows_a_night].mean() < 0.8


def test_each_kind_of_day_tripper_has_its_own_way(truth):
    stays = truth.stays.merge(truth.visits[["user_id", "arrival", "town"]])
    stays = stays.merge(truth.visits[["user_id", "departure", "town"]], on=["user_id", "departure"])
    leaves_where_it_came = (stays.town_x == stays.town_y).groupby(stays.kind).mean()
    assert leaves_where_it_came[DAY_TRIPPERS].tolist() == [1, 1, 0]

    days_since_last = local(stays.arrival).dt.normalize().groupby(stays.user_id).diff().dt.days.dropna()
    assert set(zip(stays.kind[days_since_last.index], days_since_last, strict=True)) == {
        ("excursionist", 7),
        ("cruise", 1),
    }
    assert 0.15 < stays.drop_duplicates("user_id").kind.isin(DAY_TRIPPERS).mean() < 0.3


def test_machines_never_move(truth):
    machines = truth.stays.user_id[truth.stays.kind == "machine"]
    assert set(truth.visits.user_id.value_counts()[machines]) == {1}


@pytest.mark.parametrize("kind", ["tourist", "excursionist"])
def test_more_arrive_on_saturdays(truth, kind):
    arrivals = weekday_counts(truth.stays.arrival[truth.stays.kind == kind])
    assert arrivals[SATURDAY] > 1.5 * arrivals[TUESDAY]


@pytest.mark.parametrize(("sight", "closing_day"), [("Villa Borghese", MONDAY), ("Vatican", SUNDAY)])
def test_a_sight_has_few_events_on_its_closing_day(truth, events, sight, closing_day):
    cells = truth.cells.cell_id[truth.cells.place == sight]
    counts = weekday_counts(events.timestamp[events.cell_id.isin(cells)])
    assert counts[closing_day] < 0.2 * np.delete(counts, closing_day).min()


def test_cells_belong_to_towns(truth, events):
    cells = truth.cells
    pd.testing.assert_frame_equal(cells.loc[cells.is_listed, ["cell_id", "lat", "lon"]], simulate(1)[1])
    assert events.cell_id.isin(cells.cell_id).all()
    assert (cells.town.notna() == cells.is_listed).all()
    town = cells.drop_duplicates("place").set_index("place").town
    places = ["Colosseum", "Trastevere", "Piazzale Roma", "Tivoli"]
    assert town[places].tolist() == ["Rome", "Rome", "Venice", "Tivoli"]
    assert cells.groupby("town").lat.agg(np.ptp).max() < 0.2  # towns of one name are kept apart


@pytest.mark.parametrize("users", [1, 2, 100])
def test_files_hold_the_same_truth_and_replace_an_earlier_one(tmp_path, monkeypatch, users):
    monkeypatch.setattr(travels, "CHUNK_USERS", 40)
    write_truth(tmp_path / "truth", 200, seed=4)
    write_truth(tmp_path / "truth", users, seed=3)
    truth = simulate_truth(users, seed=3)
    assert set(truth.stays.user_id) == set(simulate(users, seed=3)[0].user_id)
    for name in Truth._fields:
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "truth" / name), getattr(truth, name))


@pytest.mark.parametrize("target", [".", "events", "events/truth", "truth", "cells.csv"])
def test_the_truth_is_never_written_among_records(tmp_path, target):
    write_simulation(tmp_path, 5)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(SettingsError, match="another folder"):
        write_truth(tmp_path / target, 5)
    assert sorted(tmp_path.rglob("*")) == before
