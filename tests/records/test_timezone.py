from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mobility_core.errors import DataError
from mobility_core.records import event_sample, sources
from mobility_core.records.settings import Input
from mobility_core.records.timezone import settle_timezone

SHARED = Path(__file__).parents[3] / "shared" / "data"
VERONA = (45.44, 10.99)
ROME = (41.9, 12.5)
PARIS = (48.85, 2.35)
LONDON = (51.5, -0.12)
NAIROBI = (-1.29, 36.82)
SEOUL = (37.56, 126.97)
NEW_YORK = (40.71, -73.95)
ATLANTIC = (30.5, -40.5)


def cells(*positions):
    return pd.DataFrame(positions, columns=["lat", "lon"]).rename_axis("cell_id").reset_index()


def fixes(*positions):
    return cells(*positions).rename(columns={"cell_id": "user_id"}).assign(timestamp="2024-05-01 10:00")


def calls(*cell_ids):
    return pd.DataFrame({"user_id": range(len(cell_ids)), "timestamp": "2024-05-01 10:00", "cell_id": cell_ids})


def swapped(table):
    return table.rename(columns={"lat": "lon", "lon": "lat"})


def zone(events, tables=(), **input):
    return settle_timezone(Input(**input), sources.list_files(events), sources.list_files(tables)).timezone


def test_local_times_far_from_rome(read):
    reading = read("uid,datetime,lat,lng\n1,2024-05-01 10:00:00,35.10,129.00\n1,2024-05-01 11:00:00,35.15,129.05\n")
    assert reading.validation.input.timezone == "Asia/Seoul"
    assert reading.rows("time") == ["2024-05-01 01:00:00", "2024-05-01 02:00:00"]


def test_nairobi_stays_in_kenya_whatever_zone_is_set(read, caplog):
    found = read(calls(0), cells(NAIROBI))
    assert found.validation.input.timezone == "Africa/Nairobi"
    assert found.rows("lat", "lon") == read(calls(0), cells(NAIROBI), timezone="UTC").rows("lat", "lon") == [NAIROBI]
    assert not caplog.messages

    assert read(calls(0), cells(NAIROBI), timezone="Europe/Rome").rows("lat", "lon") == [NAIROBI]
    [warning] = caplog.messages
    assert "input.timezone is Europe/Rome, but the records lie in Africa/Nairobi" in warning


def test_a_set_zone_is_compared_by_its_clock_and_with_the_cells_in_use(caplog):
    world = cells(PARIS, *[SEOUL] * 20)
    assert zone([calls(0)], [cells(PARIS)], timezone="Europe/Rome") == "Europe/Rome"
    assert zone([calls(0)], [world], timezone="Europe/Rome") == "Europe/Rome"
    assert not caplog.messages
    assert zone([fixes(SEOUL)], timezone="Europe/Rome") == "Europe/Rome"
    assert len(caplog.messages) == 1


@pytest.mark.parametrize(("used", "expected"), [(0, "Europe/Rome"), (1, "Europe/Paris"), (2, "Asia/Seoul")])
def test_a_table_of_several_zones_follows_the_cells_in_use(used, expected):
    world = cells(ROME, PARIS, SEOUL, *[NEW_YORK] * 100)
    assert zone([calls(*[used] * 20, 3)], [world]) == expected


@pytest.mark.parametrize(("titles", "key"), [("mcc,net,area,cell", "450,5,20,30"), ("lac,ci", "20,30")])
def test_opencellids_world_table(write, titles, key):
    rows = ["LTE,450,5,20,30,0,126.97,37.56", "LTE,310,4,21,30,0,-73.95,40.71", "LTE,310,4,21,31,0,-73.95,40.71"]
    table = write("cells.csv", "\n".join(["radio,mcc,net,area,cell,unit,lon,lat", *rows]))
    assert zone([write("events.csv", f"user_id,timestamp,{titles}\nu,2023-01-13,{key}\n")], [table]) == "Asia/Seoul"


@pytest.mark.parametrize("placeholder", [(0, 0), (1, 1), (9.999, 9.999), (-90, 0)])
def test_placeholders_have_no_say(placeholder):
    positions = [SEOUL, *[placeholder] * 50]
    assert zone([fixes(*positions)]) == zone([calls(*range(51))], [cells(*positions)]) == "Asia/Seoul"


def test_a_default_position_on_land_has_no_say(read):
    busan = [(35.1 + step / 50, 129.03) for step in range(12)]
    positions = [*busan, *[(37.751, -97.822)] * 200]
    assert zone([fixes(*positions)]) == "Asia/Seoul"
    validation = read(calls(*range(len(positions))), cells(*positions)).validation
    assert validation.input.timezone == "Asia/Seoul"
    assert validation.cell_files[0].rejected == {"placeholder_position": 200}


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_and_files_plays_no_part(seed, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_ROWS", 7)
    events = fixes(*[PARIS] * 19, *[ROME] * 20, *[LONDON] * 3)
    assert zone([events]) == "Europe/Rome"
    shuffled = events.sample(frac=1, random_state=seed)
    cut = np.random.default_rng(seed).integers(1, len(events))
    assert zone([shuffled[:cut], shuffled[cut:]]) == zone([shuffled[cut:], shuffled[:cut]]) == "Europe/Rome"


def test_only_some_of_many_files_are_read_and_none_if_the_antennas_tell(write, monkeypatch):
    monkeypatch.setattr(event_sample, "ENOUGH_EVENTS", 10)
    opened = []
    monkeypatch.setattr(
        event_sample, "open_table", lambda file, layout: opened.append(file.name) or sources.open_table(file, layout)
    )
    files = [write(f"{number}.csv", fixes(SEOUL).to_csv(index=False)) for number in range(40)]
    assert zone(files, [cells(SEOUL)]) == "Asia/Seoul"
    assert opened == []
    assert zone(files) == zone(files[::-1]) == "Asia/Seoul"
    assert opened[: event_sample.ENOUGH_FILES] == opened[event_sample.ENOUGH_FILES :]


@pytest.mark.parametrize(
    ("positions", "message"),
    [([ATLANTIC], "lie at sea"), ([PARIS, LONDON], r"different clocks: Europe/London \(50%\), Europe/Paris \(50%\)")],
)
def test_a_zone_that_cannot_be_told_is_asked_for(positions, message):
    for given in ([[fixes(*positions)]], [[calls(*range(len(positions)))], [cells(*positions)]]):
        with pytest.raises(DataError, match=rf"{message}.*input\.timezone"):
            zone(*given)
        assert zone(*given, timezone="Europe/Paris") == "Europe/Paris"


@pytest.mark.parametrize(
    ("events", "table", "reason"),
    [
        (calls(7), cells(PARIS, SEOUL), "unknown_cell"),
        (calls(7), None, "unknown_cell"),
        (fixes((0, 0)), None, "bad_position"),
    ],
)
def test_events_that_cannot_be_placed_are_reported_as_such(read, events, table, reason):
    assert read(events, table).validation.rejected == {reason: 1}


@pytest.mark.parametrize(
    ("positions", "timezone"),
    [
        ([VERONA], None),
        ([NEW_YORK], None),
        ([VERONA], "Europe/Rome"),
        ([ROME], "Europe/Rome"),
        ([(45, 11), (41, 12), (38, 15)], "Europe/Rome"),
        ([NAIROBI], "Africa/Nairobi"),
    ],
)
def test_a_wholly_swapped_table_is_refused_with_advice_that_works(read, positions, timezone):
    events = calls(*range(len(positions)))
    table = swapped(cells(*positions))
    with pytest.raises(
        DataError, match=r"input\.cell_columns\.lat to lon and input\.cell_columns\.lon to lat"
    ) as error:
        read(events, table, timezone=timezone)
    assert (
        read(events, table, timezone=timezone, cell_columns={"lat": "lon", "lon": "lat"}).rows("lat", "lon")
        == positions
    )

    advised_zone = str(error.value).rpartition(" ")[-1].rstrip(".")
    assert read(events, table, timezone=advised_zone).rows("lon", "lat") == positions


def test_the_advice_for_a_swapped_table_with_no_header_works_too(read):
    table = "0,10.99,45.44\n1,10.98,45.43\n"
    with pytest.raises(DataError, match=r"input\.cell_columns\.lat to 3 and input\.cell_columns\.lon to 2"):
        read(calls(0), table, cell_columns={"cell": 1, "lat": 2, "lon": 3})
    assert read(calls(0), table, cell_columns={"cell": 1, "lat": 3, "lon": 2}).rows("lat", "lon") == [VERONA]


def test_swapped_events_and_one_swapped_file_among_others_are_refused():
    with pytest.raises(DataError, match=r"the events lie mostly at sea.*input\.columns\.lat to lon"):
        zone([swapped(fixes(VERONA))])
    with pytest.raises(DataError, match="antennas of DataFrame 2"):
        zone([calls(0)], [cells(*[VERONA] * 20), swapped(cells(ROME)).assign(cell_id=99)])


def test_under_utc_a_table_that_seems_swapped_is_flagged(caplog):
    assert zone([calls(0)], [swapped(cells(VERONA))], timezone="UTC") == "UTC"
    [warning] = caplog.messages
    assert "they fit Europe/Rome" in warning


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real data")
@pytest.mark.parametrize(
    ("events", "tables", "input", "expected"),
    [
        ("verona/data_2023.csv", ["verona/poi_it.csv"], {}, "Europe/Rome"),
        ("vienna/userVisits-Vien.csv", ["vienna/POI-Vien.csv"], {"cell_columns": {"cell": "poiID"}}, "Europe/Vienna"),
        ("sf-cabs/cabs.parquet", [], {"columns": {"user": "cab", "time": "seen_at"}}, "America/Los_Angeles"),
        ("multimno/mno_events", ["multimno/mno_network"], {}, "Europe/Madrid"),
    ],
)
def test_real_data(events, tables, input, expected):
    assert zone([SHARED / events], [SHARED / table for table in tables], **input) == expected
