"""What is withheld, scaled and marked, and the files that the tables are written to."""

import json

import openpyxl
import pandas as pd
import pytest
import shapely

import mobility_core as mc
from mobility_core.statistics.output import write_statistics
from tests.statistics.diaries import ALL, figures, flows, records, stats
from tests.toys import north

GATE = {"min_count": 16}


def crowd(count, entries, group=""):
    return {f"{entries} {number} {group}".strip(): entries for number in range(count)}


def every_day(days, a_day=lambda day: 40):
    diary = {}
    for day in days:
        diary |= crowd(a_day(day), [f"05-{day:02} 10:00 A"])
    return diary


def write_zones(file, **reaches):
    """Each zone holds the places from one number of km to another."""
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": json.loads(shapely.to_geojson(box))}
        for name, (low, high) in reaches.items()
        for box in [shapely.box(9.9, north(low - 1), 10.1, north(high + 1))]
    ]
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return file


def test_each_measure_is_withheld_by_its_own_people_and_totals_are_true():
    diary = crowd(18, ["05-06 10:00 A"], "DE") | crowd(9, ["05-06 10:00 B"], "IS")
    diary |= crowd(5, [f"05-{day:02} 22:00 A" for day in range(6, 12)], "DE")  # 25 nights of five people
    table = stats(diary, privacy=GATE, by="week", by_group=True).set_index(["name", "group"])
    assert table["visitors"].to_dict() == {(ALL, ALL): 30, (ALL, "DE"): 25, ("A", ALL): 25, ("A", "DE"): 25}
    assert table.loc[(ALL, ALL), "same_day_visits"] == 25
    assert table[["overnight_visitors", "nights", "nights_observed_share"]].isna().all(axis=None)


def test_a_flow_is_withheld_by_its_people_and_not_by_its_moves():
    diary = crowd(17, ["05-06 10:00 A", "05-06 11:00 B"])
    diary["shuttler"] = [f"05-06 {hour:02}:00 {'CD'[hour % 2]}" for hour in range(5, 24)]
    assert flows(diary, privacy=GATE)["move"] == {("A", "B"): (15, 15)}


def test_people_follow_from_the_published_devices():
    diary = crowd(21, ["05-06 10:00 A"], "DE") | crowd(19, ["05-06 11:00 A"], "FR") | crowd(9, ["05-06 12:00 A"], "IS")
    factors = {"default": 4, "deu": 3, "IS": 100}
    table = stats(diary, privacy=GATE, by_group=True, statistics={"people_per_device": factors}).query("name == 'A'")
    assert dict(zip(table["group"], table["visitors"], strict=True)) == {ALL: 20 * 3 + 30 * 4, "DE": 60, "FR": 80}
    assert set(table["unit"]) == {"people"}
    without_groups = stats(diary, privacy=GATE, statistics={"people_per_device": factors})
    assert figures(without_groups, "visitors", "A") == {"05-06": 180}


def test_factors_are_fitted_to_official_figures_on_final_dates():
    diary = {}
    for day in range(1, 13):
        stay = [f"05-{day:02} 22:00 A", f"05-{day + 1:02} 08:00 A"]
        diary |= crowd(20, stay, "DE") | crowd(30, stay, "FR")
    table = stats(diary, by_group=True)
    official = pd.DataFrame(
        [("2024-05-01", "DE", 9999), ("2024-05-06", "DEU", 70), ("2024-05-07", "DE", 50), ("2024-05-07", "fr", 150)],
        columns=["date", "group", "nights"],
    )
    assert mc.fit_people_per_device(table, official) == {"default": round(270 / 70, 3), "DE": 3, "FR": 5}
    with pytest.raises(mc.DataError, match="No official figure has a final count"):
        mc.fit_people_per_device(table, official[1:].assign(date="2024-05-02"))
    with pytest.raises(mc.SettingsError, match="Count with by='month'"):
        mc.fit_people_per_device(table, official.assign(date="2024-05"))
    with pytest.raises(mc.SettingsError, match="Give first the table of visitors"):
        mc.fit_people_per_device(official, table)


def test_the_ends_and_the_dates_around_a_missing_or_collapsed_day_are_provisional():
    table = stats(every_day([day for day in range(1, 29) if day != 10], lambda day: 4 if day == 18 else 40))
    totals = table[table["name"] == ALL].set_index("date")
    assert totals.index[~totals["provisional"]].day.tolist() == [4, 5, 6, 7, 13, 14, 15, 21, 22, 23, 24, 25]
    assert pd.isna(totals.loc["2024-05-10", "visitors"])
    assert [note.split(".")[0] for note in table.attrs["notes"][:2]] == [
        "No records on 2024-05-10",
        "Far fewer records than usual on 2024-05-18",
    ]


def test_a_week_is_final_only_if_all_its_dates_are():
    totals = stats(every_day(range(1, 23)), by="week").query("name == @ALL")
    assert totals["provisional"].tolist() == [True, False, False, True]


def test_residents_in_a_short_stretch_after_a_gap_make_it_provisional():
    days = [day for day in range(1, 32) if day not in (18, 19)]
    table = stats(every_day(days) | crowd(30, [f"05-{day:02} 12:00 B" for day in days]))
    totals = table[table["name"] == ALL].dropna(subset="visitors")
    assert set(totals["visitors"]) == {40, 70}
    assert set(totals.loc[~totals["provisional"], "visitors"]) == {40}
    assert "2024-05-20 to 2024-05-31 span no more than visitors.max_stay_days" in table.attrs["notes"][-1]


def test_a_collapse_of_the_visitors_records_shows_beside_steady_ones_of_an_excluded_group():
    diary = every_day(range(1, 21), lambda day: 4 if day == 10 else 40)
    for day in range(1, 21):
        diary |= crowd(200, [f"05-{day:02} 11:00 A"], "IT")
    table = stats(diary, visitors={"exclude_groups": ["IT"]})
    assert table.loc[table["date"] == "2024-05-10", "provisional"].all()


def test_chosen_dates_keep_their_rows_in_a_long_gap():
    diary = every_day(range(1, 11)) | crowd(40, ["08-01 10:00 A"])
    table = stats(diary, start="2024-05-20", end="2024-05-21")
    assert table[["name", "provisional"]].to_numpy().tolist() == [[ALL, True]] * 2


def test_a_stray_date_gets_no_rows():
    table = stats(every_day(range(1, 4)) | {"wrong clock": ["01-01 10:00 A"]}, privacy=GATE)
    assert set(table["date"].dt.month) == {5}


def test_a_small_share_of_observed_nights_stays_small():
    diary = crowd(19, ["05-06 12:00 A", "05-07 12:00 A"]) | {"seen late": ["05-06 22:00 A", "05-07 12:00 A"]}
    assert figures(stats(diary, privacy=GATE), "nights_observed_share", "A") == {"05-06": 0.05}


def test_a_total_of_people_is_not_a_sum_of_rounded_groups():
    groups = ["DE", "FR", "NL", "ES", "AT", "CH"]
    diary = {user: entries for group in groups for user, entries in crowd(18, ["05-06 10:00 A"], group).items()}
    factors = dict.fromkeys(["default", "Atlantis", *groups], 2)
    table = stats(diary, privacy=GATE, statistics={"people_per_device": factors})
    assert figures(table, "visitors", "A") == {"05-06": 2 * 110}
    assert "name no group with a figure: Atlantis." in table.attrs["notes"][-1]


def test_a_group_or_zone_named_like_the_total_stays_apart(tmp_path):
    events, cells = records({"a DE": ["05-06 10:00 A"], "b FR": ["05-06 10:00 A"]})
    events["nationality"] = [ALL, "other"]
    table = stats((events, cells), by_group=True, zones=write_zones(tmp_path / "zones.geojson", **{ALL: (0, 0)}))
    visitors = table.set_index(["zone", "group"])["visitors"]
    assert (visitors[ALL, ALL], visitors["(all) (zone)", "(all) (group)"], len(visitors)) == (2, 1, 6)


def test_cells_with_no_name_give_locations_the_names_of_towns():
    events, cells = records({"ann": ["05-06 10:00 A"]})
    assert "Rome" in stats((events, cells.drop(columns="name").assign(lat=41.9, lon=12.5)))["name"].iloc[1]


def test_overlapping_zones_each_count_distinct_visitors(tmp_path):
    zones = write_zones(tmp_path / "zones.geojson", west=(0, 0), east=(10, 10), province=(0, 10))
    diary = {"ann": ["05-06 10:00 A", "05-06 11:00 B", "05-06 12:00 C"], "bob": ["05-06 10:00 B"]}
    counted = {name: count for (_, name), count in figures(stats(diary, zones=zones), "visitors").items()}
    assert counted == {ALL: 2, "west": 1, "east": 2, "province": 2, "(others)": 1}
    assert set(flows(diary, zones=zones)["move"]) == {("west", "east"), ("east", "(others)"), ("province", "(others)")}


def test_gps_fixes_need_no_cell_table():
    events, cells = records({"ann": ["05-06 22:00 A", "05-07 08:00 A", "05-07 12:00 B"]})
    table = stats((events.merge(cells).drop(columns=["cell_id", "name"]), None))
    assert table["nights"].tolist() == [1, 1, 0, 0, 0]


def test_a_name_stays_text_in_every_format(tmp_path):
    zones = write_zones(tmp_path / "zones.geojson", **{"=1+1": (0, 0)})
    table = stats({"ann": ["05-06 10:00 A"]}, zones=zones)
    for ending in ("csv", "parquet", "xlsx"):
        write_statistics(table, ["A note."], tmp_path / f"out.{ending}")
    assert (tmp_path / "out.csv").read_text().splitlines()[2].startswith("2024-05-06,'=1+1,'=1+1,(all),1,0,0,1,devices")
    assert pd.read_parquet(tmp_path / "out.parquet")["zone"].tolist() == [ALL, "=1+1"]
    workbook = openpyxl.load_workbook(tmp_path / "out.xlsx")
    date, zone, *_ = workbook["statistics"][3]
    assert (date.value, zone.value, zone.data_type) == (pd.Timestamp("2024-05-06"), "=1+1", "s")
    assert ("note", "A note.") in workbook["about"].values
