"""Rows that hold both ends of a call."""

import pytest

from mobility_core.errors import SettingsError
from mobility_core.records.settings import Input

HEADER = "caller,callee,timestamp,from_cell,to_cell,from_mcc,to_mcc\n"
CELLS = "cell_id,lat,lon\nA,45.0,11\nB,45.1,11\nC,45.2,11\n"
COLUMNS = {
    "user": "caller",
    "cell": "from_cell",
    "group": "from_mcc",
    "other_user": "callee",
    "other_cell": "to_cell",
    "other_group": "to_mcc",
}


def test_each_end_is_an_event_with_its_own_place_and_group(read):
    calls = "ann,bob,2024-05-01 10:00,A,B,204,262\nann,cy,2024-05-01 11:00,B,C,204,\n"
    reading = read(HEADER + calls, CELLS, columns=COLUMNS)
    expected = [("ann", 45.0, "NL"), ("ann", 45.1, "NL"), ("bob", 45.1, "DE"), ("cy", 45.2, None)]
    assert reading.rows("user_id", "lat", "group") == expected
    assert reading.validation.rows_read == 4


def test_an_end_on_another_network_is_no_event_and_no_fault(read):
    calls = "ann,far,2024-05-01 10:00,A,,,\nfar,bob,2024-05-01 11:00,,B,,\n"
    reading = read(HEADER + calls, CELLS, columns=COLUMNS)
    assert (reading.rows("user_id"), reading.validation.rejected) == (["ann", "bob"], {})


def test_a_row_with_no_place_and_a_broken_line_count_once(read):
    calls = "ann,bob,2024-05-01 10:00,A,B,,\nann,bob,2024-05-01 11:00,,,,\nann,bob\n"
    assert read(HEADER + calls, CELLS, columns=COLUMNS).validation.rejected == {"missing_cell": 1, "malformed_row": 1}


def test_both_ends_with_positions(read):
    text = "user_id,callee,timestamp,lat,lon,y,x\nann,bob,2024-05-01,45.1,11,45.2,11\n"
    reading = read(text, columns={"other_user": "callee", "other_lat": "y", "other_lon": "x"})
    assert reading.rows("user_id", "lat") == [("ann", 45.1), ("bob", 45.2)]


def test_the_other_end_needs_a_place():
    with pytest.raises(SettingsError, match="other_cell or a position"):
        Input.parse({"columns": {"other_user": "callee"}})
