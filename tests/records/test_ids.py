"""Ids and codes that a tool has retyped, and the columns that only look like the right ones."""

from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest


def retyped(convert, type):
    return lambda ids: pd.arrays.ArrowExtensionArray(pa.array([convert(id) for id in ids], type))


def as_text(template):
    return retyped(lambda id: template.format(id=id, number=int(id)), pa.string())


AS_BYTES = retyped(str.encode, pa.binary())
KEEPING_ZEROS = {"bytes": AS_BYTES, "printed bytes": as_text("b'{id}'"), "formula": as_text('="{id}"')}
RETYPINGS = KEEPING_ZEROS | {
    "float": retyped(float, pa.float64()),
    "decimal(38,10)": retyped(Decimal, pa.decimal128(38, 10)),
    "printed float": as_text("{id}.0"),
    "printed with a decimal comma": as_text("{id},0"),
    "printed decimal": as_text("{id}.0000000000"),
    "printed by NumPy": as_text("{number:.18e}"),
}
EVENTS = pd.DataFrame(
    {"user_id": ["0", "393331234567"], "timestamp": "2024-05-01", "cell_id": ["70", "67567924"], "mcc": ["262", "204"]}
)
CELLS = pd.DataFrame({"cell_id": ["70", "67567924"], "lat": [45.1, 45.2], "lon": 11.0})
EXPECTED = [("0", 45.1, "DE"), ("393331234567", 45.2, "NL")]


def as_parquet(frame, retype, *columns):
    return frame.assign(**{column: retype(frame[column]) for column in columns}).to_parquet()


@pytest.mark.parametrize("retyping", RETYPINGS)
def test_retyped_users_cells_and_groups_meet_their_originals(read, retyping):
    events = as_parquet(EVENTS, RETYPINGS[retyping], "user_id", "cell_id", "mcc")
    assert read(events, CELLS).rows("user_id", "lat", "group") == EXPECTED
    cells = as_parquet(CELLS, RETYPINGS[retyping], "cell_id")
    assert read(EVENTS, cells).rows("user_id", "lat", "group") == EXPECTED


@pytest.mark.parametrize("retyping", KEEPING_ZEROS)
def test_007_is_not_7(read, retyping):
    ids = ["007", "7"]
    events = EVENTS.assign(user_id=ids, cell_id=ids, tariff=ids)
    written = as_parquet(events, KEEPING_ZEROS[retyping], "user_id", "cell_id", "tariff")
    reading = read(written, CELLS.assign(cell_id=ids), columns={"group": "tariff"})
    assert reading.rows("user_id", "lat", "group") == [("007", 45.1, "007"), ("7", 45.2, "7")]


def test_a_spreadsheets_error_is_nobody(read):
    assert read(EVENTS.assign(user_id=["#VALUE!", "#REF!"]), CELLS).validation.rejected == {"missing_user": 2}


@pytest.mark.parametrize(
    "position", [{"geom": [b"POINT (11 45.5)"]}, {"lat": [b"45:30:00N"], "lon": [b"11:00:00E"]}], ids=["wkt", "dms"]
)
def test_times_and_positions_in_binary_text(read, position):
    events = pd.DataFrame({"user_id": ["u"], "timestamp": [b"2024-05-01T10:00Z"], **position})
    assert read(events.to_parquet()).rows("time", "lat", "lon") == [("2024-05-01 10:00:00", 45.5, 11)]


NETWORK = "mcc,net,area,cell,lat,lon\n222,1,10,41,45.1,11\n222,10,10,42,45.2,11\n"


@pytest.mark.parametrize(
    ("names", "key"),
    [
        ("cell_id", "222-01-10-41"),
        ("cell_id", "222_001_00010_041"),
        ("cell_id", "0010:0041"),
        ("mcc,net,area,cell", "222,01,0010,41.0"),
        ("mcc,mnc,lac,ci", "222,01,10,41"),
    ],
)
def test_leading_zeros_in_a_part_of_a_key(read, names, key):
    assert read(f"user_id,timestamp,{names}\nu,2024-05-01,{key}\n", NETWORK).rows("lat") == [45.1]


def test_the_whole_key_tells_two_networks_apart(read):
    events = "user_id,timestamp,mcc,mnc,lac,ci\nu,2024-05-01,222,10,10,41\n"
    cells = NETWORK.replace("42", "41")
    assert read(events, cells).rows("lat") == [45.2]
    assert read(events, cells, cell_parts=2).validation.rejected == {"conflicting_cell": 1}
    assert read(events, cells, columns={"cell": ["mcc", "mnc", "lac", "ci"]}).rows("lat") == [45.2]


@pytest.mark.parametrize(
    ("columns", "group"),
    [
        ({"imsi": "450990000000002", "mcc": 222, "mnc": 1, "lac": 10, "ci": 41}, "KR"),
        ({"imsi": "450990000000002", "mcc": 222}, "KR"),
        ({"mcc": 222, "mnc": 1, "lac": 10, "ci": 41}, None),
        ({"mcc": 222, "mnc": 1, "ci": 41}, None),
        ({"imsi": "9f86d081884c7d65", "mcc": 222, "mnc": 1, "lac": 10, "ci": 41}, None),
        ({"imsi": "9f86d081884c7d65", "mcc": 204}, "NL"),
        ({"mcc": 204, "mnc": 8, "cell_id": "A"}, "NL"),
    ],
)
def test_the_networks_mcc_is_not_the_sims(read, columns, group):
    events = pd.DataFrame([{"user_id": "u", "timestamp": "2024-05-01", "lat": 45, "lon": 11, **columns}])
    assert read(events).rows("group") == [group]


def calls(names, *rows):
    return f"user_id,timestamp,{names}\n" + "".join(f"u{at},2024-05-01,{row}\n" for at, row in enumerate(rows))


@pytest.mark.parametrize(
    ("events", "cells"),
    [
        (calls("mcc,mnc,lac,ci", "222,1,10,41", "222,10,10,41"), NETWORK),
        (calls("mnc,lac,ci", "1,10,41", "10,10,41"), NETWORK),
        (calls("lac,cell_id", "10,41", "11,41"), NETWORK),
        (calls("mcc,mnc,lac,cell_id", "222,1,10,41", "222,1,11,41"), "lac,cell_id,lat,lon\n10,41,45.1,11\n"),
        (calls("mcc,net,area,cell", "222,1,10,41", "222,1,11,41"), "lac,ci,lat,lon\n10,41,45.1,11\n"),
    ],
)
def test_cells_are_matched_by_every_part_that_both_sides_have(read, events, cells):
    reading = read(events, cells)
    assert reading.rows("user_id", "lat") == [("u0", 45.1)]
    assert reading.validation.rejected == {"unknown_cell": 1}


@pytest.mark.parametrize(
    ("events", "cells"),
    [
        (calls("lac,cell_id", "11,67567924"), "lac,cell_id,lat,lon\n10,67567924,45.1,11\n"),
        (calls("lac,cell_id", "11,41"), "cell_id,lat,lon\n41,45.1,11\n"),
        (calls("lac,cell_id", "10,10-41"), NETWORK),
        (calls("mcc,mnc,lac,ci", "222,1,10,41"), "lac,cell_id,lat,lon\n10,10-41,45.1,11\n"),
        ([calls("mcc,mnc,lac,ci", "222,1,10,41"), calls("lac,ci", "10,41").replace("u0", "u1")], NETWORK),
    ],
)
def test_a_whole_id_or_a_short_key_is_matched_as_it_is(read, events, cells):
    reading = read(events, cells)
    assert set(reading.rows("lat")) == {45.1}
    assert not reading.validation.rejected


def test_an_mcc_that_always_begins_the_cells_id_is_the_networks(read):
    at_home = calls("mcc,mnc,cell_id", "222,1,222-1-10-41")
    roamer = calls("mcc,mnc,cell_id", "262,1,222-1-10-41").replace("u0", "u1")
    alone = read(at_home, NETWORK)
    assert alone.rows("group") == [None]
    assert "group" not in alone.validation.files[0].columns

    together = read([at_home, roamer], NETWORK)
    assert together.rows("group") == ["IT", "DE"]
    assert read(at_home, NETWORK, **together.validation.input.model_dump()).rows("group") == ["IT"]
    assert read(at_home, NETWORK, columns={"group": "mcc"}).rows("group") == ["IT"]


def test_a_hashed_imsi_does_not_fall_back_on_the_networks_mcc(read):
    events = calls("imsi,mcc,cell_id", "450990000000002,222,222-1-10-41", "9f86d081884c7d65,222,222-1-10-41")
    assert read(events, NETWORK).rows("group") == ["KR", None]


def test_flowkits_serial_cell_id_is_not_its_id(read):
    cells = "cell_id,id,version,geom_point,date_of_first_service,date_of_last_service\n"
    cells += "1,2,0,SRID=4326;POINT(11 45.1),2020-01-01,\n2,1,0,SRID=4326;POINT(11 45.2),2020-01-01,\n"
    assert read("msisdn,datetime,location_id\nu,2024-05-01 10:00:00+00,1\n", cells).rows("lat") == [45.2]
