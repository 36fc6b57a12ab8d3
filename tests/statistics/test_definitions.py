"""Each definition of the statistics, against answers worked out on paper. Places lie along a line, 10 km apart."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobility_core import DataError, SettingsError
from tests.statistics.diaries import ALL, figures, flows, records, stats


def test_a_visitor_counts_once_in_each_place_period_and_total():
    diary = {"ann": ["05-06 10:00 A", "05-06 12:00 B", "05-06 15:00 A", "05-07 10:00 A"], "bob": ["05-07 11:00 B"]}
    assert figures(stats(diary), "visitors") == {
        ("05-06", ALL): 1,
        ("05-06", "A"): 1,
        ("05-06", "B"): 1,
        ("05-07", ALL): 2,
        ("05-07", "A"): 1,
        ("05-07", "B"): 1,
    }
    assert figures(stats(diary, by="week"), "visitors") == {("05-06", ALL): 2, ("05-06", "A"): 1, ("05-06", "B"): 2}


def test_a_week_begins_on_monday_and_a_date_at_local_midnight():
    diary = {"ann": ["05-05 23:59 A"], "bob": ["05-06 00:00 A"]}  # a Sunday and a Monday
    assert figures(stats(diary, by="week"), "visitors", "A") == {"04-29": 1, "05-06": 1}


def test_a_night_is_each_four_oclock_inside_a_stay_and_belongs_to_the_evening_before():
    diary = {
        "two nights with no sighting between": ["05-06 20:00 A", "05-08 08:00 A"],
        "out late": ["05-06 22:00 B", "05-07 03:59 B"],
        "across four": ["05-07 03:59 C", "05-07 04:00 C"],
    }
    table = stats(diary)
    assert figures(table, "nights", "A") == {"05-06": 1, "05-07": 1}
    assert figures(table, "nights", "B") == {}
    assert figures(table, "nights", "C") == {"05-06": 1}
    assert figures(table, "same_day_visits", "B") == {"05-06": 1, "05-07": 1}
    assert figures(stats(diary, by="week"), "overnight_visitors", ALL) == {"05-06": 2}


@pytest.mark.parametrize(("evening", "morning"), [("03-30", "03-31"), ("10-26", "10-27")])
def test_a_night_is_by_the_wall_clock_when_the_clocks_change(evening, morning):
    diary = {
        "until 03:30": [f"{evening} 22:00 A", f"{morning} 03:30 A"],
        "until 04:30": [f"{evening} 22:00 B", f"{morning} 04:30 B"],
    }
    assert figures(stats(diary), "nights") == {(evening, ALL): 1, (evening, "B"): 1}


def test_the_night_of_a_months_last_evening_is_in_that_month():
    table = stats({"ann": ["04-30 21:00 A", "05-01 21:00 A", "05-02 08:00 A"]}, by="month")
    for measure in ("nights", "overnight_visitors", "visitors"):
        assert figures(table, measure, "A") == {"04-01": 1, "05-01": 1}


def test_a_visitor_who_returns_has_two_stays_and_is_one_visitor():
    diary = {"ann": ["05-06 20:00 A", "05-07 08:00 A", "05-09 08:01 A", "05-20 10:00 A", "05-21 10:00 A"]}
    table = stats(diary, by="month").query("name == 'A'")
    assert table[["visitors", "overnight_visitors", "nights", "same_day_visits"]].to_numpy().tolist() == [[1, 1, 2, 1]]
    joined = stats(diary, by="month", statistics={"absence_hours": 49}).query("name == 'A'")
    assert joined[["nights", "same_day_visits"]].to_numpy().tolist() == [[4, 0]]


def test_same_day_visits_are_of_stays_with_no_night_anywhere():
    diary = {
        "tripper": ["05-06 10:00 A", "05-06 15:00 B", "05-10 10:00 B"],
        "on an outing from the hotel": ["05-06 08:00 A", "05-06 15:00 B", "05-06 22:00 A", "05-07 08:00 A"],
    }
    expected = {("05-06", ALL): 2, ("05-06", "A"): 1, ("05-06", "B"): 2}
    assert figures(stats(diary, by="week"), "same_day_visits") == expected


def test_two_short_stays_on_one_date_are_one_same_day_visit():
    table = stats({"ann": ["05-06 08:00 A", "05-06 20:00 A"]}, statistics={"absence_hours": 6})
    assert figures(table, "same_day_visits", "A") == {"05-06": 1}


def test_a_silent_night_goes_to_the_lodging_of_the_other_nights():
    diary = {"ann": ["05-06 22:00 A", "05-07 11:00 B", "05-07 17:00 B", "05-08 10:00 C", "05-08 15:00 C"]}
    table = stats(diary, by="week")
    assert figures(table, "nights") == {("05-06", ALL): 2, ("05-06", "A"): 2}
    assert table.query("name == 'A'")[["nights_observed_share", "nights_inferred_share"]].eq(0.5).all(axis=None)


def test_a_silent_night_between_two_lodgings_goes_to_the_one_on_the_way():
    diary = {"ann": ["05-06 22:00 A", "05-07 16:00 F", "05-08 11:00 F", "05-08 23:00 G", "05-09 10:00 G"]}
    assert figures(stats(diary, by="week"), "nights") == {("05-06", ALL): 3, ("05-06", "A"): 1, ("05-06", "G"): 2}


def test_with_no_observed_night_the_nearest_sighting_decides():
    table = stats({"ann": ["05-06 13:00 A", "05-07 11:00 B"]})
    assert figures(table, "nights") == {("05-06", ALL): 1, ("05-06", "B"): 1}
    assert figures(table, "nights_inferred_share", "B") == {"05-06": 1}


def test_passing_through_is_no_stay():
    diary = {
        "there and back": ["05-06 09:00 B", "05-06 09:20 B", "05-06 10:00 C", "05-06 11:00 C", "05-06 17:00 B"],
        "served by a neighbour": ["05-06 09:00 D", "05-06 09:30 D", "05-06 09:40 E", "05-06 10:00 D"],
    }
    assert figures(stats(diary), "staying_visitors") == {("05-06", ALL): 2, ("05-06", "C"): 1, ("05-06", "D"): 1}
    assert figures(stats(diary, statistics={"min_stay_minutes": 20}), "staying_visitors", "B") == {"05-06": 1}


def test_residents_and_excluded_groups_are_left_out():
    diary = {
        "resident": [f"05-{day:02} 10:00 A" for day in range(1, 17)],
        "local IT": ["05-06 10:00 A"],
        "visitor DE": ["05-06 10:00 A"],
    }
    table = stats(diary, visitors={"exclude_groups": ["ita"]})
    assert figures(table, "visitors", "A") == {"05-06": 1}
    assert table.attrs["notes"][0] == "Stays over visitors.max_stay_days, left out as residents' or machines': 1."


def test_groups_have_rows_beside_the_total():
    table = stats({"a DE": ["05-06 10:00 A"], "b DE": ["05-06 10:00 A"], "c": ["05-06 10:00 A"]}, by_group=True)
    assert table.query("name == 'A'")[["group", "visitors"]].to_numpy().tolist() == [
        [ALL, 3],
        ["(unknown)", 1],
        ["DE", 2],
    ]


def test_dates_choose_whole_periods_and_change_no_figure():
    diary = {"ann": ["04-29 21:00 A", "04-30 15:00 B", "05-01 12:00 B", "05-02 12:00 B"], "bob": ["05-30 10:00 B"]}
    may = stats(diary, by="month", start="2024-05-15", end="2024-05-16")
    assert figures(may, "nights") == {("05-01", ALL): 1, ("05-01", "A"): 1}  # known from a night in April
    assert figures(may, "visitors", "B") == {"05-01": 2}


def test_each_kind_of_flow():
    diary = {
        "ann": ["05-06 10:00 A", "05-06 22:00 B", "05-07 10:00 A", "05-07 12:00 B", "05-07 22:00 C", "05-08 09:00 C"],
        "bob": ["05-06 10:00 A", "05-06 11:00 B", "05-12 10:00 D"],  # the last is a stay of its own
    }
    table = flows(diary, by="week")
    assert table["move"] == {("A", "B"): (3, 2), ("B", "A"): (1, 1), ("B", "C"): (1, 1)}
    assert table["night_to_night"] == {("B", "C"): (1, 1)}
    assert table["stay_start"] == {(ALL,): (3, 2), ("A",): (2, 2), ("D",): (1, 1)}
    assert table["stay_end"] == {(ALL,): (3, 2), ("B",): (1, 1), ("C",): (1, 1), ("D",): (1, 1)}
    assert table["length_of_stay"] == {(ALL, 0): (2, 1), (ALL, 2): (1, 1), ("B", 1): (1, 1), ("C", 1): (1, 1)}
    assert table["visited_together"] == {("A", "B"): (2, 2), ("A", "C"): (1, 1), ("B", "C"): (1, 1)}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "year"}, SettingsError, "by day, week, month"),
        ({"start": "6 May"}, SettingsError, "is not a date"),
        ({"start": "2024-05-07", "end": "2024-05-06"}, SettingsError, "is after the last"),
        ({"start": "2030-01-01"}, DataError, "no usable event"),
        ({"statistics": {"people_per_device": {"DE": 3}}}, SettingsError, "a factor for all other groups"),
    ],
)
def test_a_mistake_is_named(options, error, message):
    with pytest.raises(error, match=message):
        stats({"ann": ["05-06 10:00 A"]}, **options)


def test_records_that_are_mostly_unusable_are_refused():
    events, cells = records({"ann": ["05-06 10:00 A", "05-06 11:00 B"]})
    with pytest.raises(DataError, match="1 unknown_cell"):
        stats((events, cells.query("name != 'B'")))


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 24 * 12), st.sampled_from("ABC")), min_size=1, max_size=60))
def test_the_counts_are_those_of_a_plain_loop(rows):
    diary = {}
    for user, hour, place in {row[:2]: row for row in sorted(rows)}.values():
        time = pd.Timestamp("2024-04-25") + pd.Timedelta(hours=hour)
        diary.setdefault(f"u{user}", []).append(f"{time:%m-%d %H:%M} {place}")
    visitors = Counter()
    nights = Counter()
    for entries in diary.values():
        visitors.update({(f"{entry[:2]}-01", place) for entry in entries for place in (entry[-1], ALL)})
        times = [pd.Timestamp(f"2024-{entry[:-2]}") for entry in entries]
        for before, after in pairwise(times):
            hours = pd.date_range(before, after, freq="h")[1:]
            if len(hours) <= 48:
                nights.update(f"{hour - pd.Timedelta(days=1):%m}-01" for hour in hours if hour.hour == 4)
    table = stats(diary, by="month")
    assert figures(table, "visitors") == visitors
    assert figures(table, "nights", ALL) == nights
    assert np.sum(table.query("name != @ALL")["nights"]) == nights.total()
