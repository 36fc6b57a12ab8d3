import bz2
import gzip
import io
import uuid

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mobility_core.errors import DataError, SettingsError
from mobility_core.records import sources
from mobility_core.records.formats import text
from mobility_core.records.settings import Clean, Input

HEADER = "user_id,timestamp,lat,lon,nationality\n"
BODY = """007,2023-01-13 10:00:00,45.5,11.25,Café
007,2023-01-13 11:00:00,45.75,11.5,Café
b,2023-01-13 12:00:00,41.5,12.5,Bar
"""
CLEAN = HEADER + BODY
COLUMNS = ("user_id", "time", "lat", "lon", "group")
EXPECTED = [
    ("007", "2023-01-13 09:00:00", 45.5, 11.25, "Café"),
    ("007", "2023-01-13 10:00:00", 45.75, 11.5, "Café"),
    ("b", "2023-01-13 11:00:00", 41.5, 12.5, "Bar"),
]
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"user_id": str}, parse_dates=["timestamp"])
QUOTED = FRAME.to_csv(index=False, quoting=1)
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "spaces": QUOTED.replace(",", " "),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "utf-8, then cp1252": CLEAN.encode("cp1252").replace(b"\xe9", "é".encode(), 1),
    "cp1252, then utf-8": CLEAN.encode().replace("é".encode(), b"\xe9", 1),
    "separate accents": CLEAN.replace("é", "e\u0301", 1),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": 'Roamers; "January\n\nExported,2023-02-01,,,\n' + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,\n") + ",,,,",
    "header case and spaces": " User ID ,TIMESTAMP, Lat,LON ,Nationality\n" + BODY,
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces before quotes": QUOTED.replace(",", ", "),
    "separator after the data only": HEADER + BODY.replace("\n", ",\n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "other order": FRAME.iloc[:, ::-1].to_csv(index=False),
    "line break in a note": FRAME.assign(note='two\nlines, "quoted"').iloc[:, ::-1].to_csv(index=False),
    "parquet named csv": FRAME.to_parquet(),
    "frame": FRAME,
    "indexed frame": FRAME.set_index("user_id"),
    "categories": FRAME.astype({"user_id": "category", "nationality": "category", "lat": "category"}),
    "objects": FRAME.astype(object),
    "times with and without a zone": FRAME.assign(timestamp=[pd.Timestamp("2023-01-13 09:00Z"), *FRAME.timestamp[1:]]),
    "with empty files": [b"", CLEAN, HEADER, "\r\n", gzip.compress(b""), FRAME[:0].to_parquet(), FRAME[:0]],
    "flowkit names": "msisdn,datetime,latitude,longitude,nationality\n" + BODY,
    "trackintel": "user_id,tracked_at,latitude,longitude,nationality\n" + BODY,
    "scikit-mobility": "uid,datetime,lat,lng,nationality\n" + BODY,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(read, form):
    reading = read(FORMS[form])
    assert reading.rows(*COLUMNS) == EXPECTED
    assert reading.validation.rows_read == 3


@pytest.mark.parametrize("form", ["line break in a note", "cp1252", "empty rows", "windows line ends", "frame"])
@pytest.mark.parametrize("size", [7, 50, 64])
def test_the_edges_of_blocks_and_chunks_change_nothing(read, monkeypatch, form, size):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", size)
    monkeypatch.setattr(sources, "CHUNK_ROWS", 2)
    reading = read(FORMS[form])
    assert (reading.rows(*COLUMNS), reading.validation.rejected) == (EXPECTED, {})


def test_a_folder_gives_its_partitions_as_columns_and_skips_what_is_not_data(read, write):
    root = 'l\'été [1]* "x"'
    for label, rows in FRAME.groupby("nationality"):
        write(
            f"{root}/nationality={label.replace('é', '%C3%A9')}/a.parquet",
            rows.drop(columns="nationality").to_parquet(),
        )
    for name in ("_SUCCESS", ".a.crc", "README.md", "_temporary/b.csv"):
        folder = write(f"{root}/{name}", "no table").parent
    assert read(folder.parent).rows(*COLUMNS) == EXPECTED


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet()
    for row in (
        ["Antennas"],
        [],
        ["Cell ID", "Lat", "Lon", "valid_from"],
        [12, 45.5, "11,25", pd.Timestamp("2020-01-02")],
        ["007", 41, 12],
    ):
        sheet.append(row)
    book.save(tmp_path / "cells.xlsx")
    reading = read(
        "user_id,timestamp,cell_id\na,2023-01-13,12\nb,2023-01-13,007\nc,2020-01-01,12\n", tmp_path / "cells.xlsx"
    )
    assert reading.rows("user_id", "lat", "lon") == [("a", 45.5, 11.25), ("b", 41, 12)]


@pytest.mark.parametrize(
    "broken",
    [
        'c,"2023-01-13 10:00:00,45.5,11.25,X',
        'c,2023-01-13 10:00:00,45.5,11.25,"X',
        "c,2023-01-13 10:00:00,45",
        "c,2023-01-13,45,5,11,25,X",
    ],
)
@pytest.mark.parametrize("text", [CLEAN, QUOTED])
def test_a_broken_line_takes_no_other_with_it(read, text, broken):
    reading = read(text.replace("\n", f"\n{broken}\n", 1))
    assert reading.rows(*COLUMNS) == EXPECTED
    assert reading.rows("reason", "source", "text", table="rejected") == [("malformed_row", "s0/events.csv", broken)]


def test_ids_are_text(read):
    ids = ["0", "007", "100000", "12345678901234567890", "12345678901234567891", "1E5", "7", "=1+1", "o'x"]
    reading = read(
        "user_id,timestamp,lat,lon\n" + "".join(f"{id},2023-01-13,45,11\n" for id in [*ids, "", "NULL", "2.22E+14"])
    )
    assert reading.rows("user_id") == ids
    assert reading.validation.rejected == {"missing_user": 2, "rounded_user": 1}


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pa.array([b"\x00\xff", None]), "00ff"),
        (pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()), "0" * 31 + "1"),
        (pa.array([222011234567890.0, float("nan")]), "222011234567890"),
        (pa.array([2**64 - 1, None], pa.uint64()), "18446744073709551615"),
        (pa.array([1e19, 5.0]), "5"),
    ],
)
def test_typed_ids(read, tmp_path, ids, expected):
    pq.write_table(
        pa.table({"user_id": ids, "timestamp": ["2023-01-13"] * 2, "lat": [45, 45], "lon": [11, 11]}), tmp_path / "e"
    )
    assert read(tmp_path / "e").rows("user_id") == [expected]


def test_sparks_timestamps_are_in_utc(read, tmp_path):
    table = pa.table(FRAME.assign(timestamp=FRAME.timestamp - pd.Timedelta(hours=1)))
    table = table.replace_schema_metadata({"org.apache.spark.version": "3.5.0"})
    pq.write_table(table, tmp_path / "e", use_deprecated_int96_timestamps=True)
    assert read(tmp_path / "e").rows(*COLUMNS) == EXPECTED


def test_the_user_number_is_fixed_for_ever(read):
    # The MD5 of "a" begins 0c c1 75 b9 c0 f1 b6 a8.
    assert read("user_id,timestamp,lat,lon\na,2023-01-13,45,11\n").rows("user") == [0xA8B6F1C0B975C10C >> 1]


def test_any_name_can_be_mapped(read):
    name = 'x"); DROP TABLE t; --'
    assert (
        read(FRAME.rename(columns={"user_id": name}).to_csv(index=False), columns={"user": name}).rows(*COLUMNS)
        == EXPECTED
    )


def test_a_missing_column_lists_those_found_and_the_line_to_add(read):
    with pytest.raises(DataError) as error:
        read("Roamers\n" + CLEAN.replace("user_id", "sim").replace("timestamp", "when"), columns={"time": "when"})
    for part in ("s0/events.csv", "sim, when, lat, lon, nationality", "input.columns: {time: when, user: COLUMN}"):
        assert part in str(error.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BODY.replace("007", "SECRET"), "not a header"),
        (CLEAN.replace("nationality", "lat"), "two columns named 'lat'"),
        (gzip.compress((CLEAN + "SECRET" * 9).encode())[:-20], "cut short"),
        (FRAME.to_parquet()[:-20], "cut short"),
        (b"PK\x03\x04SECRET", "archive"),
        (CLEAN + "SECRET" * 170_000, "line of over 1,000,000"),
        (bytes(range(256)) * 9, "not a header"),
    ],
    ids=range(7),
)
def test_an_unreadable_file_is_named_and_not_quoted(read, content, cause):
    with pytest.raises(DataError, match=cause) as error:
        read(content)
    assert "events.csv" in str(error.value)
    assert "SECRET" not in str(error.value)


def test_a_path_that_is_not_there(read, tmp_path):
    with pytest.raises(DataError, match=r"nowhere\.csv"):
        read(tmp_path / "nowhere.csv")


@pytest.mark.parametrize(
    ("section", "values", "named"),
    [
        (Input, {"timezone": "Europe/Roma"}, "IANA"),
        (Input, {"timezone": "Europe"}, "IANA"),
        (Input, {"columns": {"person": "x"}}, "person is not one of user, time"),
        (Input, {"cell_columns": {"lat": ["a", "b"]}}, "one column"),
        (Input, {"columns": {"time": []}}, "name of a column"),
        (Input, {"time_format": "%Q"}, "time_format"),
        (Clean, {"years": [2030, 2020]}, "years"),
    ],
)
def test_impossible_settings_are_refused_by_name(section, values, named):
    with pytest.raises(SettingsError, match=named):
        section.parse(values)
