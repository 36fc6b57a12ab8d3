import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import DataError

DATED = "cell_id,lat,lon,valid_from,valid_to\n"


@pytest.fixture
def read(read):
    """Many of these antennas stand in the sea, so the time zone is set."""
    return partial(read, timezone="Europe/Rome")


def events(*times, cell="A", user="u"):
    return "user_id,timestamp,cell_id\n" + "".join(f"{user}{at},{time},{cell}\n" for at, time in enumerate(times))


def seen_at(*cells):
    return "user_id,timestamp,cell_id\n" + "".join(f"u{at},2023-01-13,{cell}\n" for at, cell in enumerate(cells))


def at(lat):
    return f"cell_id,lat,lon\nA,{lat},11\n"


@pytest.mark.parametrize("last_day", ["2023-01-14", "2023-01-15", ""])
def test_an_antenna_moves_and_the_boundary_day_counts_once(read, last_day):
    cells = DATED + f"A,45,11,2023-01-10,{last_day}\nA,46,11,2023-01-15,2023-01-20\n"
    times = ("2023-01-09 23:59", "2023-01-10 00:00", "2023-01-14 23:59", "2023-01-15 00:00", "2023-01-20 23:59")
    reading = read(events(*times), cells)
    assert reading.rows("lat") == [45, 45, 46, 46]
    assert reading.validation.rejected == {"unknown_cell": 1}


def test_open_and_unreadable_periods(read):
    rows = [
        "A,45,11,0001-01-01,9999-12-31",
        "B,45,11,0000-00-00,infinity",
        "C,45,11,soon,",
        "D,45,11,,13/01/2023",
        "E,45,11,,2023-01-12",
    ]
    reading = read(seen_at(*"ABCDE"), DATED + "\n".join(rows))
    assert reading.rows("cell", table="rejected") == ["C", "E"]
    assert reading.validation.cell_files[0].rejected == {"bad_date": 1}


def test_the_order_of_a_tables_dates_is_never_guessed(read):
    with pytest.raises(DataError, match=r"cells\.csv.*date_order"):
        read(seen_at("A"), DATED + "A,45,11,01/02/2020,\n")


def test_repeats_conflicts_and_nowhere(read):
    cells = (
        "cell_id,lat,lon\nA,45,11\nA,45,11\nA,45.0001,11\nB,45,11\nB,46,11\nC,0,0\nD,0,0\nD,44,11\nE,95,11\n,45,11\n"
    )
    reading = read(seen_at(*"ABCDE"), cells)
    assert reading.rows("lat", "is_fix") == [(45, False), (44, False)]
    assert reading.validation.rejected == {"conflicting_cell": 1, "unknown_cell": 2}
    assert reading.validation.cell_files[0].rejected == {"bad_position": 3, "missing_cell": 1}
    assert (reading.validation.cells, reading.validation.conflicting_cells) == (2, 1)


@pytest.mark.parametrize(
    ("zone", "true", "swapped"),
    [
        ("Europe/Rome", [(45, 11), (41, 12), (38, 15)], "B"),
        ("UTC", [(37, 127), (35, 129), (33, 126)], "ABC"),
        ("UTC", [(37, 127), (35, 129), (33, 126)], "C"),
        ("America/Chicago", [(41, -87), (39, -86), (44, -93)], "ABC"),
        ("Africa/Addis_Ababa", [(11, 41), (9, 38), (12, 39)], ""),
        ("Europe/Paris", [(48, 2), (43, 5), (-21, 55)], ""),
    ],
)
def test_swapped_coordinates(read, zone, true, swapped):
    rows = [
        f"{cell},{b if cell in swapped else a},{a if cell in swapped else b}"
        for cell, (a, b) in zip("ABC", true, strict=True)
    ]
    reading = read(seen_at(*"ABC"), "cell_id,lat,lon\n" + "\n".join(rows), timezone=zone)
    assert reading.rows("lat", "lon") == true
    assert reading.validation.cell_files[0].swapped == len(swapped)


def table(*positions):
    return pd.DataFrame(positions, columns=["lat", "lon"]).rename_axis("cell_id").reset_index()


def around(lat, lon, count):
    return [(lat + 0.0123 * step, lon + 0.0071 * step) for step in range(count)]


MADRID = around(40.4168, -3.7038, 30)


def kept_positions(reading):
    cells = pd.read_parquet(reading.out / "cells.parquet").sort_values("cell", key=lambda ids: ids.astype(int))
    return list(zip(cells["lat"], cells["lon"], strict=True))


@pytest.mark.parametrize(
    "placeholder", [(1, 1), (-1, -1), (9.999, 9.999), (0, 40), (51.2, 0), (90, 180), (-90, 0), (10, 20), (30.5, -40.5)]
)
@pytest.mark.parametrize("copies", [1, 100])
def test_placeholders_are_left_out_and_counted(read, placeholder, copies):
    reading = read(seen_at(0), table(*MADRID, *[placeholder] * copies), timezone=None)
    assert kept_positions(reading) == MADRID
    assert reading.validation.cell_files[0].rejected == {"placeholder_position": copies}
    assert reading.validation.cell_files[0].swapped == 0
    assert reading.validation.input.timezone == "Europe/Madrid"


def test_placeholders_are_judged_by_all_the_files_of_a_snapshot(read):
    reading = read(seen_at(0), [table(*MADRID), "cell_id,lat,lon\n99,1,1\n"])
    assert [file.rejected for file in reading.validation.cell_files] == [{}, {"placeholder_position": 1}]


@pytest.mark.parametrize(
    "outliers",
    [
        pytest.param([(28.4636, -16.2518)], id="the Canaries"),
        pytest.param([(-20.8823, 55.4504), (-17.5516, -149.5585), (4.9224, -52.3135)], id="overseas"),
        pytest.param([(39.9861, 0.0), (44.4137, -4.5012)], id="on the meridian, and offshore"),
        pytest.param(around(-1.2921, 36.8219, 5), id="Nairobi"),
        pytest.param([(-4.0435, 39.6682), (40.7128, -74.006), (35.6762, 139.6503)], id="Mombasa in a world table"),
    ],
)
def test_true_outliers_stay_where_they_are(read, outliers):
    reading = read(seen_at(0), table(*MADRID, *outliers))
    assert kept_positions(reading) == MADRID + outliers
    assert reading.validation.cell_files[0].rejected == {}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("cell_id,lat,lon\nA,north,east\nB,0,0\n", r"2 of 2 rows have no readable position.*column lat, lon"),
        ('cell_id,geom\nA,"LINESTRING (9 45, 10 46)"\n', "no readable position.*column geom"),
        ("cell_id,lat,lon\n2.22E+14,45,11\n", "no cell id, or one that a spreadsheet has rounded"),
        (DATED + "A,45,11,soon,\n", "a date that cannot be read.*column valid_from, valid_to"),
        ("cell_id,lat,lon\nA,4982950,500000\n", r"too large to be degrees.*input\.cell_crs"),
        ("cell_id,lat,lon\n", "has no rows"),
    ],
)
@pytest.mark.parametrize("timezone", [None, "Europe/Rome"])
def test_a_table_with_no_usable_row_is_the_tables_fault(read, cells, message, timezone):
    with pytest.raises(DataError, match=rf"cell table s0/cells\.csv.*{message}"):
        read(seen_at("A"), cells, timezone=timezone)


def test_an_empty_part_of_a_table_is_no_fault(read):
    assert read(seen_at("A"), [at(45), "cell_id,lat,lon\n"]).rows("lat") == [45]


def test_a_table_in_degrees_minutes_and_seconds(read):
    cells = "site;east;north\nA;09E00'00\";45N00'00\"\nB;09E00'00\";45N06'00\"\n"
    reading = read(seen_at("A", "B"), cells, cell_columns={"cell": "site", "lat": "north", "lon": "east"})
    assert reading.rows("lat", "lon") == [(45, 9), (45.1, 9)]


def test_a_table_of_geojson_points(read, write):
    features = [
        {"type": "Feature", "properties": {"cell_id": cell}, "geometry": {"type": "Point", "coordinates": [9.0, lat]}}
        for cell, lat in (("A", 45.0), ("B", 45.1))
    ]
    cells = write("cells.geojson", json.dumps({"type": "FeatureCollection", "features": features}, indent=2))
    assert read(seen_at("A", "B"), cells, timezone=None).rows("lat", "lon") == [(45, 9), (45.1, 9)]


def test_a_projected_table(read):
    cells = "cell_id,x,y\nA,500000,4982950.4\nB,0,0\n"
    reading = read(seen_at("A"), cells, cell_columns={"lat": "y", "lon": "x"}, cell_crs="EPSG:32632", timezone=None)
    assert reading.rows("lat", "lon") == [pytest.approx((45, 9))]
    assert reading.validation.cell_files[0].rejected == {"bad_position": 1}


def names(reading):
    cells = pd.read_parquet(reading.out / "cells.parquet")
    return [None if pd.isna(name) else name for name in cells["name"]]


def test_names_are_carried_and_a_table_without_them_erases_none(read):
    named = "cell_id,name,lat,lon\nA, Arena ,45,11\nB,,46,11\nC,Duomo,44,11\n"
    first = read(seen_at("A"), named)
    assert names(first) == ["Arena", None, "Duomo"]
    assert first.validation.cells == 3

    known = pd.read_parquet(first.out / "cells.parquet")
    assert names(read(seen_at("A"), "cell_id,lat,lon\nA,45,11\nC,43,11\n", known_cells=known)) == ["Arena", None, None]
    renamed = [(seen_at("A"), named), (events("2023-02-01"), "cell_id,name,lat,lon\nA,Bra,45,11\n")]
    assert names(read(snapshots=renamed)) == ["Bra", None, "Duomo"]


def test_known_cells_need_no_column_of_names(read):
    known = pd.read_parquet(read(seen_at("A"), at(45)).out / "cells.parquet").drop(columns="name")
    assert names(read(seen_at("A"), "cell_id,name,lat,lon\nB,Duomo,44,11\n", known_cells=known)) == [None, "Duomo"]


def test_a_known_cell_in_an_older_spelling_is_the_same_cell(read):
    known = pd.read_parquet(read(seen_at("A"), at(45) + "B,44,11\n").out / "cells.parquet")
    known["cell"] = ["222-01-10", "222-02-10"]
    reading = read(seen_at("222-01-10", "222-02-10"), "cell_id,lat,lon\n222-1-10,46,11\n", known_cells=known)
    assert reading.rows("lat") == [46, 44]


def test_cell_ids_are_text(read):
    reading = read(
        seen_at("7", "007", "1E5", "100000", "7.0"), "cell_id,lat,lon\n7,41,11\n007,42,11\n1E5,43,11\n100000,44,11\n"
    )
    assert reading.rows("lat") == [41, 42, 43, 44, 41]


@pytest.mark.parametrize("joined", ["16789-67567924", "16789_67567924"])
def test_a_key_of_two_columns_meets_a_joined_one(read, joined):
    text = "user_id,timestamp,a,b\nu,2023-01-13,16789,67567924\nv,2023-01-13,1678,967567924\nw,2023-01-13,,67567924\n"
    reading = read(text, f"cell_id,lat,lon\n{joined},45,11\n", columns={"cell": ["a", "b"]})
    assert reading.rows("user_id") == ["u"]
    assert reading.validation.rejected == {"missing_cell": 1, "unknown_cell": 1}


@pytest.mark.parametrize(
    ("names", "key"),
    [("mcc,net,area,cell", "222,1,20,30"), ("lac,cell", "20,30"), ("cell_id", "222-1-20-30"), ("cell_id", "30")],
)
def test_opencellid(read, names, key):
    cells = "radio,mcc,net,area,cell,unit,lon,lat\nLTE,222,1,20,30,0,11,45\nLTE,222,1,20,31,0,12,41\n"
    assert read(f"user_id,timestamp,{names}\nu,2023-01-13,{key}\n", cells).rows("lat", "lon", "group") == [
        (45, 11, None)
    ]


def test_flowkit(read):
    cells = "id,version,longitude,latitude,date_of_first_service,date_of_last_service\n"
    cells += "A,0,11,45,2020-01-01,2022-12-31\nA,1,11,46,2023-01-01,\n"
    assert read("id,msisdn,datetime,location_id\n1,u,2023-01-13 10:00:00+00,A\n", cells).rows("lat") == [46]


def test_an_events_own_position_comes_first_unless_only_the_cell_is_mapped(read):
    text = "user_id,timestamp,cell_id,lat,lon\n"
    text += "a,2023-01-13,A,41,12\nb,2023-01-13,A,,\nc,2023-01-13,A,0,0\nd,2023-01-13,,0,0\n"
    reading = read(text, at(45))
    assert reading.rows("lat", "is_fix") == [(41, True), (45, False), (45, False)]
    assert reading.validation.rejected == {"bad_position": 1}
    assert read(text, at(45), columns={"cell": "cell_id"}).rows("lat") == [45, 45, 45]


def test_an_undated_antenna_that_moves_leaves_its_past_behind(read):
    weeks = [
        (events("2023-01-02", user="a"), at(41)),
        (events("2023-01-09", user="b"), at(42)),
        (events("2023-01-16", user="c"), None),
    ]
    assert read(snapshots=weeks).rows("lat") == [41, 42, 42]
    assert read(snapshots=[weeks[1], weeks[2], weeks[0]]).rows("lat") == [41, 42, 42]
    assert read(snapshots=[*weeks, ([], at(43))]).rows("lat") == [43, 43, 43]
    assert read(snapshots=[(weeks[0][0], None), weeks[1]]).rows("lat") == [42, 42]


def test_a_late_record_does_not_move_the_past(read):
    second = events("2023-01-01", *["2023-01-09"] * 200, user="b")
    assert read(snapshots=[(events("2023-01-02", user="a"), at(41)), (second, at(42))]).rows("lat")[:3] == [41, 41, 42]


def test_known_cells_serve_until_a_snapshot_knows_better(read):
    first = read(seen_at("A"), DATED + "A,41,11,,2023-01-12\nA,42,11,2023-01-13,\nB,43,11,,\n")
    known = pd.read_parquet(first.out / "cells.parquet")
    assert read(events("2023-01-12 23:59", "2023-01-13"), known_cells=known).rows("lat") == [41, 42]
    assert read(seen_at("A", "B"), at(45), known_cells=known).rows("lat") == [45, 43]
    assert pd.read_parquet(read(seen_at("A"), known_cells=known).out / "cells.parquet").equals(known)


def test_random_periods_agree_with_a_search(read):
    random = np.random.default_rng(0)
    rows = {
        (int(random.integers(6)), first := int(random.integers(1, 20)), first + int(random.integers(6)))
        for _ in range(25)
    }
    rows = [(*row, 40 + at / 10) for at, row in enumerate(sorted(rows))]
    asked = [(cell, day) for cell in range(7) for day in range(1, 28)]
    reading = read(
        "user_id,timestamp,cell_id\n"
        + "".join(f"{cell}-{day},2023-01-{day:02d} 12:00,{cell}\n" for cell, day in asked),
        DATED + "".join(f"{cell},{lat},11,2023-01-{first:02d},2023-01-{last:02d}\n" for cell, first, last, lat in rows),
    )
    serving = {
        f"{cell}-{day}": [(a, -b, lat) for c, a, b, lat in rows if c == cell and a <= day <= b] for cell, day in asked
    }
    assert dict(reading.rows("user_id", "lat")) == {user: max(found)[2] for user, found in serving.items() if found}
