"""Answers as of a moment. In the town of these tests, 200 devices report at ten past each hour, 40 from each cell."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.records.feed_end import end_among
from mobility_core.records.times import DAY, HOUR, MINUTE, SECOND
from mobility_core.scoring import predictions
from tests.toys import walkers

CELLS = pd.DataFrame({"cell_id": list("ABCDE"), "lat": 45 + np.arange(5) / 10, "lon": 9.0, "name": list("ABCDE")})
HOURS = pd.date_range("2024-05-01 00:10", periods=72, freq="h")  # in Italy, two hours ahead of UTC


def frame(rows):
    return pd.DataFrame(rows, columns=["user_id", "timestamp", "cell_id"])


def town(hours=30, users=200):
    return frame((f"v{user}", time, "ABCDE"[user % 5]) for user in range(users) for time in HOURS[:hours])


@pytest.fixture(scope="module")
def model():
    rows = ((f"u{u}", time, "ABCDE"[(u + (hour > 35)) % 5]) for u in range(200) for hour, time in enumerate(HOURS))
    by_user = {"by": "user"}  # the devices of a cell are one party, and training needs those of every cell
    return mc.train("gmm", mc.prepare(frame(rows), CELLS, window=2, split=by_user))


def local_times(answers):
    return sorted(set(answers["local_time"].dropna().astype(str)))


@pytest.mark.parametrize("ahead", ["2h", "3h", "2900D"])
def test_a_clock_that_is_ahead_does_not_move_the_moment(model, ahead, caplog):
    stray = frame([("w", HOURS[29] + pd.Timedelta(ahead), "A")])
    forecast = mc.forecast(model, pd.concat([town(), stray]))
    assert forecast["time"].unique().tolist() == [pd.Timestamp("2024-05-02 04:00Z")]
    assert forecast["devices"].sum() == pytest.approx(200, rel=0.03)
    assert forecast.equals(mc.forecast(model, town()))
    assert (forecast.attrs["as_of"], forecast.attrs["stray_rows"]) == ("2024-05-02T05:10:00+02:00", 1)
    assert "Ignored 1 stray row" in caplog.text


def test_no_prediction_is_for_an_hour_that_is_past(model):
    silent = frame([("five hours", HOURS[24], "A"), ("a day", HOURS[5], "B"), ("over a day", HOURS[4], "C")])
    answers = mc.score(model, pd.concat([town(), silent]), top=1, horizon=2).set_index("user_id")
    assert local_times(answers) == ["2024-05-02 06:00:00", "2024-05-02 07:00:00"]
    assert answers.attrs["users"] == {"ok": 202, "not_seen_lately": 1}
    assert answers.loc["over a day", "status"] == "not_seen_lately"

    released = mc.score(model, silent, top=1, as_of="last-seen")
    assert local_times(released) == ["2024-05-01 05:00:00", "2024-05-01 06:00:00", "2024-05-02 01:00:00"]
    assert released.attrs["as_of"] is None


@pytest.mark.parametrize(
    ("as_of", "first_answer"),
    [
        ("2024-05-01T12:00", "12:00"),  # a moment on a boundary closes the step before it
        ("2024-05-01 12:00:01", "13:00"),
        ("2024-05-01T10:30Z", "13:00"),
        (pd.Timestamp("2024-05-01 12:59"), "13:00"),
        (pd.Timestamp("2024-05-01 12:59", tz="Asia/Dubai").to_pydatetime(), "11:00"),
    ],
)
def test_answers_are_for_the_step_after_the_moment(model, as_of, first_answer):
    for answer in (mc.score, mc.forecast):
        answers = answer(model, town(), as_of=as_of)
        assert local_times(answers) == [f"2024-05-01 {first_answer}:00"]
        assert answers.attrs["feed"] == []


@pytest.mark.parametrize("as_of", ["yesterday", "", "05/01/2024 12:00", 12, None])
def test_a_moment_that_is_none_is_refused(model, as_of):
    with pytest.raises(mc.SettingsError, match="Give latest, last-seen, or a time"):
        mc.score(model, town(1), as_of=as_of)


def test_rows_on_the_hour_open_their_step_and_a_lone_one_closes_the_last(model):
    on_the_hour = town().assign(timestamp=lambda rows: rows["timestamp"].dt.floor("h"))
    assert local_times(mc.score(model, on_the_hour)) == ["2024-05-02 06:00:00"]

    spread = town().assign(timestamp=lambda rows: rows["timestamp"] + pd.to_timedelta(rows.index // 30 * 15, "s"))
    at_six = frame([("v0", pd.Timestamp("2024-05-02 06:00"), "A")])
    assert local_times(mc.score(model, pd.concat([spread, at_six]))) == ["2024-05-02 06:00:00"]


@pytest.mark.parametrize("seed", range(3))
def test_no_later_event_changes_an_answer(seed):
    """Among the later events is the way back from a jump, which would show the last fix to be wrong."""
    random = np.random.default_rng(seed)
    events = walkers(300, steps=12, seed=seed)
    events["timestamp"] += pd.to_timedelta(random.integers(-29, 29, len(events)), "min")
    data = mc.prepare(events, window=2, translation={"pairs": [("NL", "DE")], "horizon": 2})
    gmm, hmm = mc.train("gmm", data), mc.train("hmm", data, ("NL", "DE"))
    moment = events["timestamp"].min().ceil("h") + pd.Timedelta(hours=6, minutes=int(random.choice([0, 20, 45])))
    jump = events[:3].assign(user_id="jumper", timestamp=moment + pd.to_timedelta([-2, -1, 1], "min"))
    events = pd.concat([events, jump.assign(lat=[45, 45.36, 45])])

    earlier = events[events["timestamp"] <= moment]
    for answer in (
        lambda rows: mc.score(gmm, rows, as_of=moment),
        lambda rows: mc.score(gmm, rows, as_of=moment, next_place=True),
        lambda rows: mc.forecast(gmm, rows, horizon=3, as_of=moment),
        lambda rows: mc.translate(hmm, rows, to_group="DE", as_of=moment),
    ):
        assert answer(earlier)["location"].notna().any()
        pd.testing.assert_frame_equal(answer(events), answer(earlier))


def test_a_late_feed_is_said_to_be_so_and_is_no_empty_city(model):
    forecast = mc.forecast(model, town(), as_of="2024-05-02 09:30")
    assert forecast.attrs["feed"] == ["The feed is late: its last event is of 2024-05-02 05:10:00 CEST."]
    assert local_times(forecast) == ["2024-05-02 10:00:00"]
    assert forecast["devices"].sum() == pytest.approx(200, rel=0.1)
    with pytest.raises(mc.DataError, match=r"The feed is late.*too long"):
        mc.forecast(model, town(), as_of="2024-06-01")
    assert "no usable event" in mc.score(model, town(), as_of="2020-01-01").attrs["feed"][0]


def test_a_collapsed_feed_is_said_to_be_so_and_is_no_empty_city(model):
    events = pd.concat([town(50), town(54, users=10)])
    forecast = mc.forecast(model, events)
    [warning] = forecast.attrs["feed"]
    assert warning.startswith("The feed has collapsed: since 2024-05-03 0")
    assert "5% of its usual events" in warning
    assert local_times(forecast) == ["2024-05-03 06:00:00"]
    assert forecast["devices"].sum() == pytest.approx(200, rel=0.1)


def test_a_feed_that_loses_most_of_its_devices_at_a_stroke_has_collapsed(model):
    forecast = mc.forecast(model, pd.concat([town(50), town(54, users=60)]))
    assert "30% of its usual events" in forecast.attrs["feed"][0]
    assert forecast["devices"].sum() == pytest.approx(200, rel=0.1)


def museums(users_by_day):
    """Each day's own visitors, seen once between 09:00 and 18:00."""
    random = np.random.default_rng(0)
    rows = []
    for day, users in enumerate(users_by_day):
        times = pd.Timestamp("2024-05-01 09:00") + pd.to_timedelta(day * 24 + 9 * random.random(users), "h")
        rows += [(f"{day}-{user}", time, "A") for user, time in enumerate(times)]
    return frame(rows)


def test_a_quiet_day_is_no_collapse_and_its_first_visitors_are_no_strays(model):
    events = museums([2000, 2000, 2000, 300])
    assert mc.score(model, events).attrs["feed"] == []
    at_opening = events.sort_values("timestamp")[:6003]
    answers = mc.score(model, at_opening)
    assert (answers.attrs["as_of"][:13], answers.attrs["stray_rows"]) == ("2024-05-04T09", 0)

    at_closing = pd.concat([at_opening[:6000], frame([("w", pd.Timestamp("2024-05-03 23:00"), "A")])])
    assert mc.score(model, at_closing).attrs["stray_rows"] == 1


def test_rows_of_the_future_are_strays_however_many(model):
    misdated = town(2).assign(timestamp=lambda rows: rows["timestamp"] + pd.DateOffset(years=25))
    answers = mc.score(model, pd.concat([town(), misdated]))
    assert (answers.attrs["as_of"], answers.attrs["stray_rows"]) == ("2024-05-02T05:10:00+02:00", 400)
    assert mc.score(model, misdated).attrs["users"] == {"ok": 200}


def test_a_healthy_feed_raises_no_alarm_by_day_or_night():
    events, cells = mc.simulate(1500)
    model = mc.train("stay", mc.prepare(events, cells, discretize={"resolution_km": 20}))
    for hours, moment in enumerate(pd.date_range("2024-04-10 00:20Z", periods=8, freq="3h")):
        for span in (pd.Timedelta(hours=1 + 3 * hours), pd.Timedelta(days=9)):
            recent = events[events["timestamp"].between(moment - span, moment)]
            assert mc.score(model, recent).attrs["feed"] == [], (moment, span)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("rounding", [SECOND, MINUTE, 15 * MINUTE, HOUR])
def test_the_end_of_a_feed_is_found_with_strays_and_without(seed, rounding):
    random = np.random.default_rng(seed)
    users = int(random.integers(300, 5000))
    last_times = np.sort(100 * DAY - random.exponential(2 * HOUR, users).astype(int)) // rounding * rounding
    assert end_among(last_times, Counter()).time == last_times[-1]
    strays = last_times[-1] + random.integers(2 * HOUR, 3 * HOUR, random.integers(1, users // 100))
    assert end_among(np.sort(np.append(last_times, strays)), Counter()).time == last_times[-1]


def test_the_next_place_is_another_place_and_has_no_time(model):
    answers = mc.score(model, town(), top=9, next_place=True)
    first = answers[answers["rank"] == 1].set_index("user_id")
    assert [first.loc[f"v{user}", "name"] for user in range(5)] == list("BCDEA")
    assert (len(answers), answers["time"].isna().all()) == (200 * 4, True)
    assert answers.groupby("user_id")["probability"].sum().tolist() == pytest.approx([1] * 200, abs=1e-4)
    with pytest.raises(mc.SettingsError, match="no horizon"):
        mc.score(model, town(), next_place=True, horizon=2)


def test_a_large_output_is_streamed_and_a_huge_one_refused(model, monkeypatch):
    whole = mc.score(model, town(), top=100_000, horizon=24)
    assert len(whole) == 200 * 5 * 24
    monkeypatch.setattr(predictions, "ROWS_A_BATCH", 5000)
    assert mc.score(model, town(), top=100_000, horizon=24).equals(whole)

    monkeypatch.setattr(predictions, "MAX_ROWS_A_USER", 100)
    monkeypatch.setattr(predictions, "MAX_ROWS", 20_000)
    with pytest.raises(mc.SettingsError, match="over 20,000 rows, 120 for each user"):
        mc.score(model, town(), top=100_000, horizon=24)


def test_a_forecast_needs_one_moment(model):
    with pytest.raises(mc.SettingsError, match="one moment for everybody"):
        mc.forecast(model, town(), as_of="last-seen")


def test_training_days_are_the_latest_whatever_a_stray_clock_says():
    rows = ((f"u{u}", time, "ABCDE"[(u + hour) % 5]) for u in range(200) for hour, time in enumerate(HOURS))
    events = frame([*rows, ("w", pd.Timestamp("2031-01-01"), "A")])
    times = mc.prepare(events, CELLS, window=2, training={"days": 2}).dataset.sequences()["time"]
    assert (times.min(), times.nunique()) == (pd.Timestamp("2024-05-02", tz="Europe/Rome"), 48)
