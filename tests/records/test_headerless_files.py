"""Files with no header: columns by position, and the published layouts that need no mapping."""

import gzip

import pytest

from mobility_core.errors import DataError

RECORDS = "ann,2024-05-01T10:00Z,45.1,11.5\nbob,2024-05-01T11:00Z,45.2,11.5\n"
BY_POSITION = {"user": 1, "time": 2, "lat": 3, "lon": 4}
GEOLIFE_PREAMBLE = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"


@pytest.mark.parametrize(
    "text",
    [
        RECORDS,
        RECORDS.replace(",", " "),
        RECORDS.replace(",", ";").replace(".", ","),
        "Roamers\nExported,2024-06-01\n\n" + RECORDS,
        "Roamers,,,\n,,,\n" + RECORDS,
        "who,when,y,x\n" + RECORDS,
    ],
    ids=["plain", "spaces", "decimal commas", "preamble", "padded title", "a header after all"],
)
def test_columns_by_position(read, text):
    reading = read(text, columns=BY_POSITION)
    assert reading.rows("user_id", "time", "lat") == [
        ("ann", "2024-05-01 10:00:00", 45.1),
        ("bob", "2024-05-01 11:00:00", 45.2),
    ]
    assert reading.validation.rows_read == 2


def test_a_first_record_of_short_whole_numbers_is_no_header(read):
    events = "user_id,timestamp,cell_id\nu,2024-05-01,A\n"
    assert read(events, "A,45,11\nB,46,11\n", cell_columns={"cell": 1, "lat": 2, "lon": 3}).rows("lat") == [45]


def test_the_advice_is_to_give_positions_and_shows_no_record(read):
    with pytest.raises(DataError, match=r"4 columns by position.*\{user: POSITION") as error:
        read(RECORDS)
    assert "ann" not in str(error.value)


def test_a_file_with_one_coordinate_is_said_to_lack_the_other(read):
    with pytest.raises(DataError, match="no column for lon"):
        read("user_id,timestamp,lat,x\n" + RECORDS)


def test_a_download_from_opencellid(read):
    cells = "GSM,222,1,10,41,0,11.5,45.1,900,5,1,1600000000,1600000900,0\n"
    cells += "LTE,222,1,10,42,0,11.5,45.2,900,7,1,1600000000,1600000900,0\n"
    events = "user_id,timestamp,cell_id\na,2024-05-01,222-01-10-41\nb,2024-05-01,222-01-10-42\n"
    assert read(events, gzip.compress(cells.encode())).rows("lat", "lon") == [(45.1, 11.5), (45.2, 11.5)]


def test_geolifes_tracks_are_in_gmt_and_their_folders_name_the_person(read, write):
    track = GEOLIFE_PREAMBLE + "39.98,116.31,0,492,39744.12,2008-10-23,02:53:04\n"
    write("Data/007/Trajectory/a.plt", track.replace("\n", "\r\n"))
    write("Data/007/Trajectory/empty.plt", GEOLIFE_PREAMBLE)
    write("Data/007/labels.txt", "Start Time\tEnd Time\tTransportation Mode\n")
    other = write("Data/010/Trajectory/a.plt", track)
    reading = read(other.parents[2])
    assert reading.rows("user_id", "time", "lat") == [(user, "2008-10-23 02:53:04", 39.98) for user in ("007", "010")]
    assert (reading.validation.rows_read, reading.validation.input.timezone) == (2, "Asia/Shanghai")
