"""The counts behind the maps, against values worked out on paper and against plain pandas."""

import numpy as np
import pytest

from mobility_core.report.maps import onward
from mobility_core.report.maps.counts import count_visitors
from mobility_core.report.maps.places import MappedPlaces
from tests.report.worlds import inputs_without_results, prepare
from tests.toys import events


def crowd(group, size, *stops):
    return [(f"{group}{user}", hours, km, group) for user in range(size) for hours, km in stops]


def cells(table):
    return {tuple(map(int, cell)): int(table[tuple(cell)]) for cell in np.argwhere(table)}


def by_hour_with_others(counts):
    """The others come after the groups."""
    return np.stack([*counts.by_hour, counts.others_by_hour])


def test_a_visitor_counts_once_and_small_groups_are_pooled_or_withheld(tmp_path):
    rows = crowd("NL", 22, (9, 0), (10, 10), (33, 0), (57, 0))  # at 0 km at 09:00 on three days
    rows += crowd("DE", 9, (9, 0), (10, 10)) + crowd("FR", 8, (9, 0), (11, 10))
    visitors = count_visitors(prepare(events(*rows), tmp_path).dataset, [], 2, min_count=16)
    assert visitors.groups == ["NL", "DE", "FR"]
    # At 09:00 DE and FR make 17 together. At 10:00 the DE are too few for a figure, but count among everyone.
    assert cells(by_hour_with_others(visitors)) == {(0, 9, 0): 20, (3, 9, 0): 15, (0, 10, 1): 20}
    assert cells(visitors.everyone_by_hour) == {(9, 0): 40, (10, 1): 30}


def test_two_trips_under_two_labels_are_one_person(tmp_path):
    rows = [
        ("a", day + hours, km, group) for day, group in ((0, "NL"), (480, "DE")) for hours, km in ((9, 0), (10, 10))
    ]
    visitors = count_visitors(prepare(events(*rows), tmp_path).dataset, [], 2, min_count=2)
    assert not by_hour_with_others(visitors).any()


@pytest.mark.parametrize("shards", [1, 7])
def test_counts_agree_with_pandas(tmp_path, shards):
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", hours, 10 * random.integers(4), ("NL", "DE", None)[user % 3])
        for user in range(30)
        for hours in random.choice(60, 25, replace=False)
    ]
    dataset = prepare(events(*rows), tmp_path, shards).dataset
    visitors, steps = count_visitors(dataset, ["NL", "DE"], 3, min_count=0), dataset.sequences()
    steps["slot"] = steps["group"].map(visitors.groups.index, na_action="ignore").fillna(2).astype(int)
    assert (
        cells(by_hour_with_others(visitors))
        == steps.groupby(["slot", steps["time"].dt.hour, "location"])["user"].nunique().to_dict()
    )

    later = steps[steps["slot"] < 2].merge(steps, on=["user", "trip", "slot"])
    later = later[((later["time_y"] - later["time_x"]).dt.total_seconds() / 3600).between(0, 3)]
    later["start"] = later["location_x"].map(visitors.starts.tolist().index)
    assert cells(visitors.onward) == later.groupby(["slot", "start", "location_y"])["user"].nunique().to_dict()


def test_group_sizes_are_rounded_and_small_groups_left_out(tmp_path):
    sizes = {"NL": 11, "DE": 4, "X": 1}
    rows = [row for group, size in sizes.items() for row in crowd(group, size, (9, 0), (10, 10))]
    inputs = inputs_without_results(prepare(events(*rows), tmp_path).dataset, min_count=4)
    assert inputs.group_sizes.to_dict() == {"NL": 10, "DE": 5}
    assert inputs.modelled_visitors == 15


def test_a_start_keeps_the_destinations_with_the_largest_share_of_either_group(tmp_path, monkeypatch):
    monkeypatch.setattr(onward, "_MAX_DESTINATIONS", 2)
    rows = crowd("NL", 3, (9, 0), (10, 10))
    rows += [(f"more {user}", *rest) for user, *rest in crowd("NL", 2, (9, 0), (10, 20))]
    rows += crowd("DE", 1, (9, 0), (10, 30))  # the fewest visitors, but all of their group
    dataset = prepare(events(*rows), tmp_path).dataset
    inputs = inputs_without_results(dataset, validation={"files": []}, min_count=0)
    counts = count_visitors(dataset, ["NL", "DE"], 2, min_count=0)
    card = onward.onward_card(inputs, "pair", ("NL", "DE"), MappedPlaces(inputs), counts)
    assert card.data[["group", "visitors_at_start", "visitors"]].to_numpy().tolist() == [["NL", 5, 3], ["DE", 1, 1]]
    assert "its 2 commonest destinations" in card.note
