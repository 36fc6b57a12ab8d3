"""After an erasure, files of every format read as if the erased rows had never been written."""

import bz2
import gzip
import json
import zipfile
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio.raw
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from mobility_core.erasure.other_ids import refuse_other_ids
from mobility_core.erasure.raw_files import plan_expiry, plan_forgetting
from mobility_core.erasure.search import Search
from mobility_core.errors import DataError
from mobility_core.records.forgotten import NOBODY
from mobility_core.records.reader import read_records
from mobility_core.records.settings import Clean, Input
from mobility_core.records.snapshots import Snapshot, parse_records

GONE = "393331234567"
USERS = [GONE, "3933312345678", "José-Müller"]
ROWS = pd.DataFrame(
    [
        (user, f"2024-05-{day} 10:00:00", 45.0 + day / 1000, 11.0 + number / 1000)
        for day in (13, 14, 15)
        for number, user in enumerate(USERS)
    ],
    columns=["user_id", "timestamp", "lat", "lon"],
)
LIMIT = pd.Timestamp("2024-05-14")
CLEAN = Clean(max_rejected_share=1, max_speed_kmh=None)


def write_text(name, encode=str.encode, above="", **options):
    return lambda folder: (folder / name).write_bytes(encode(above + ROWS.to_csv(index=False, **options)))


def write_workbook(folder):
    book = openpyxl.Workbook()
    book.active.append(["Asked for by", GONE])
    for rows in (ROWS[:4], ROWS[4:]):
        sheet = book.create_sheet()
        sheet.append(["Export"])
        for row in [list(ROWS), *rows.to_numpy().tolist()]:
            sheet.append(row)
    book.save(folder / "a.xlsx")


def write_layer(name):
    def write(folder):
        points = shapely.to_wkb(shapely.points(ROWS["lon"], ROWS["lat"]))
        fields = ["user_id", "timestamp"]
        values = [ROWS[field].to_numpy(object) for field in fields]
        pyogrio.raw.write(folder / name, points, values, fields, geometry_type="Point", crs="EPSG:4326")

    return write


def write_zipped_shapefile(folder):
    write_layer("a.shp")(folder)
    parts = list(folder.iterdir())
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part in parts:
            archive.write(part, part.name)
            part.unlink()


def write_old_parquet(folder):
    table = pa.Table.from_pandas(ROWS.astype({"user_id": "category", "timestamp": "M8[us]"}))
    pq.write_table(table.replace_schema_metadata(), folder / "a.parquet", use_deprecated_int96_timestamps=True)


def write_by_user(name, drop=()):
    def write(folder):
        for user, rows in ROWS.groupby("user_id"):
            path = folder / name.format(user)
            path.parent.mkdir(parents=True, exist_ok=True)
            rows.drop(columns=list(drop)).to_csv(path, index=False)

    return write


def write_geolife(folder):
    for user, rows in ROWS.groupby("user_id"):
        (folder / user / "Trajectory").mkdir(parents=True)
        (folder / user / "labels.txt").write_text("walk")
        lines = [f"{row.lat},{row.lon},0,0,0,{row.timestamp.replace(' ', ',')}\r\n" for row in rows.itertuples()]
        (folder / user / "Trajectory" / "1.plt").write_text("preamble\r\n" * 6 + "".join(lines))


FORMATS = {
    "csv": (write_text("a.csv"), {}),
    "windows": (write_text("a.csv", lambda text: text.encode("cp1252"), sep=";", lineterminator="\r\n"), {}),
    "utf-16": (write_text("a.txt", lambda text: text.encode("utf-16"), sep="\t", lineterminator="\r"), {}),
    "preamble": (write_text("a.csv", above=f"Export for {GONE}\n\n", quoting=1), {}),
    "gzip": (write_text("a.csv.gz", lambda text: gzip.compress(text.encode())), {}),
    "bzip2": (write_text("a.csv.bz2", lambda text: bz2.compress(text.encode())), {}),
    "zstd": (write_text("a.csv.zst", lambda text: pa.compress(text.encode(), "zstd", asbytes=True)), {}),
    "headerless": (write_text("a.csv", header=False), {"user": "1", "time": "2", "lat": "3", "lon": "4"}),
    "named after one of its users": (write_text(f"calls_{GONE}.csv"), {}),
    "parquet": (write_old_parquet, {}),
    "partitioned": (lambda folder: ROWS.to_parquet(folder, partition_cols=["user_id"]), {}),
    "workbook": (write_workbook, {}),
    "geojson": (write_layer("a.geojson"), {}),
    "geopackage": (write_layer("a.gpkg"), {}),
    "shapefile": (write_layer("a.shp"), {}),
    "zipped shapefile": (write_zipped_shapefile, {}),
    "a file each": (write_by_user("{}.csv"), {}),
    "the file's name as the id": (write_by_user("{}.csv", drop=["user_id"]), {"user": "(file)"}),
    "the folder's name as the id": (write_by_user("{}/day.csv", drop=["user_id"]), {"user": "(folder)"}),
    "geolife": (write_geolife, {}),
}


def read(folder, input, table="events"):
    with TemporaryDirectory() as out:
        read_records([Snapshot("s", [folder])], Path(out), input, CLEAN)
        rows = pd.read_parquet(Path(out, table))
    return rows.astype({"user_id": "str"}).sort_values(["user_id", "time"], ignore_index=True)


def forget(folder, input, ids):
    erasure = plan_forgetting(folder, folder, input, NOBODY.with_ids(ids))
    assert not erasure.unreadable
    erasure.apply()
    return erasure


def expire(folder, input, scratch, clean=CLEAN):
    records = parse_records([Snapshot("s", [folder])], input, clean, scratch)
    plan_expiry(records, "s", folder, LIMIT.value // 1000, clean).apply()


def files_with(folder, input, ids):
    search = Search(NOBODY.with_ids(ids), ids, input, folder.parent)
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return [
        name for name, path in paths.items() if search.finds_in_name(name) or (path.is_file() and search.finds_in(path))
    ]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "events").mkdir()
    return tmp_path / "events"


@pytest.mark.parametrize("name", FORMATS)
def test_a_user_is_forgotten_and_old_rows_expire_in_every_format(folder, tmp_path, name):
    write, columns = FORMATS[name]
    write(folder)
    input = Input(timezone="Europe/Rome", columns=columns)
    before = read(folder, input)
    assert len(before) == len(ROWS)
    assert files_with(folder, input, [GONE])

    assert sum(file.rows for file in forget(folder, input, [GONE]).files) == 3
    others = before[before["user_id"] != GONE].reset_index(drop=True)
    pd.testing.assert_frame_equal(read(folder, input), others, check_categorical=False)
    assert not files_with(folder, input, [GONE])
    assert not forget(folder, input, [GONE]).files

    for path in sorted(folder.rglob("*"), reverse=True):
        path.unlink() if path.is_file() else path.rmdir()
    write(folder)
    expire(folder, input, tmp_path)
    recent = before[before["time"] >= LIMIT].reset_index(drop=True)
    assert len(recent) == 6
    pd.testing.assert_frame_equal(read(folder, input), recent, check_categorical=False)


def test_other_users_lines_stay_as_they_were_written(folder):
    lines = ["user_id;timestamp;lat;lon;;", '"7";2024-05-13 10:00; 45,1;11,0;;', '="007";2024-05-13 10:00;45,1;11,0;;']
    (folder / "a.csv").write_text("\n".join(lines) + "\n")
    forget(folder, Input(), ["007"])
    assert (folder / "a.csv").read_text().splitlines() == lines[:2]


def test_rejected_rows_go_too_and_those_of_others_stay(folder):
    (folder / "a.csv").write_text(
        "user_id,timestamp,lat,lon,note\n"
        '8,2024-05-13 10:00,45,11,"two\nlines"\n'
        "7,never,45,11,\n7.0,2024-05-13 10:00,,,\n7,2024-05-13\n"
        "8,never,45,11,7\n8,7\n"
    )
    input = Input(timezone="UTC")
    assert files_with(folder, input, ["7"])
    forget(folder, input, ["7"])
    assert read(folder, input, "rejected")["text"].tolist() == ["never", "8,7"]
    assert '"two\nlines"\n8,never,45,11,7\n' in (folder / "a.csv").read_text()
    assert not files_with(folder, input, ["7"])


def test_an_id_goes_from_other_columns_but_a_short_one_only_from_columns_of_users(folder):
    header = "user_id,timestamp,lat,lon,msisdn_counterpart,n_called,note\n"
    (folder / "a.csv").write_text(f"{header}a,2024-05-13 10:00,7,7,7,7,x\nb,2024-05-13 10:00,7,7,8,7,rang {GONE}!\n")
    forget(folder, Input(), ["7", GONE])
    assert (folder / "a.csv").read_text() == f"{header}a,2024-05-13 10:00,7,7,,7,x\nb,2024-05-13 10:00,7,7,8,7,\n"


def test_the_other_party_to_a_call_keeps_their_event(folder):
    (folder / "a.csv").write_text(
        "a,b,timestamp,lat,lon,b_lat,b_lon\n"
        "7,8,2024-05-13 10:00,45,11,46,12\n8,7,2024-05-13 11:00,46,12,45,11\n"
        "7,9,2024-05-13 12:00,45,11,,\n9,7,2024-05-13 13:00,,,45,11\n8,7,2024-05-13 14:00,46,12,,\n"
    )
    roles = {"user": "a", "other_user": "b", "other_lat": "b_lat", "other_lon": "b_lon"}
    input = Input(timezone="UTC", columns=roles)
    before = read(folder, input)
    forget(folder, input, ["7"])
    pd.testing.assert_frame_equal(read(folder, input), before[before["user_id"] == "8"].reset_index(drop=True))
    assert read(folder, input, "rejected").empty
    assert not {"7", "45", "11"} & set((folder / "a.csv").read_text().replace("\n", ",").split(","))


def test_text_that_would_read_otherwise_becomes_parquet(folder):
    """With no header, the first record shows the separator."""
    (folder / "a.csv").write_text("".join(f"{user},2024-05-13 10:00,45.1,11.1\n" for user in ("7", "a;b", "c")))
    input = Input(timezone="UTC", columns={"user": "1", "time": "2", "lat": "3", "lon": "4"})
    forget(folder, input, ["7"])
    assert [path.name for path in folder.iterdir()] == ["a.csv.parquet"]
    assert read(folder, input)["user_id"].tolist() == ["a;b", "c"]


def test_a_file_that_the_reader_refuses_stays_and_is_found(folder):
    (folder / f"{GONE}.json").write_text(json.dumps([GONE]))
    erasure = plan_forgetting(folder, folder, Input(), NOBODY.with_ids([GONE]))
    assert not erasure.files
    [error] = erasure.unreadable
    assert GONE not in str(error)
    assert files_with(folder, Input(), [GONE])


@pytest.mark.parametrize(
    ("old", "recent", "undated", "undated_left"),
    [(4, 4, 1, 1), (4, 0, 1, 0), (8, 1, 1, 0), (0, 1, 4, 4), (1, 0, 9, None), (1, 1, 9, None)],
)
def test_undated_rows_stay_while_they_can_and_too_many_stop_expiry(
    folder, tmp_path, old, recent, undated, undated_left
):
    """The order of day and month shows only in the old rows."""
    times = (
        ["13/05/2024 10:00"] * old + ["05/06/2024 10:00" if old else "2024-06-05 10:00"] * recent + ["never"] * undated
    )
    pd.DataFrame({"user_id": "a", "timestamp": times, "lat": 45, "lon": 11}).to_csv(folder / "a.csv", index=False)
    if undated_left is None:
        with pytest.raises(DataError, match="Nothing was removed"):
            expire(folder, Input(timezone="UTC"), tmp_path, Clean())
    else:
        expire(folder, Input(timezone="UTC"), tmp_path, Clean())
        left = [time for path in folder.iterdir() for time in pd.read_csv(path)["timestamp"]]
        assert left == times[old : old + recent + undated_left]


def test_a_folder_goes_only_if_nothing_else_is_in_it(folder):
    others = {"kept/_late.csv", "kept/contract.pdf"}
    for name in ("kept/a.csv", "spark/a.csv", "spark/_SUCCESS", "spark/.a.csv.crc", *others):
        (folder / name).parent.mkdir(exist_ok=True)
        ROWS[:1].to_csv(folder / name, index=False)
    forget(folder, Input(), [GONE])
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*")} == {"kept", *others}


def test_what_may_be_a_phone_number_goes_in_all_its_spellings(folder):
    users = [GONE, f"+{GONE}", f"00{GONE}", "other"]
    ROWS[:4].assign(user_id=users, callee=f"00{GONE}").to_csv(folder / f"user{GONE}.csv", index=False)
    [file] = forget(folder, Input(), [f"+{GONE}"]).files
    assert (file.rows, file.emptied) == (3, 1)
    assert GONE not in (folder / "userforgotten.csv").read_text()


def write_parquet_with(folder, metadata=None, **columns):
    table = pa.Table.from_pandas(ROWS[1:3])
    for name, column in columns.items():
        table = table.append_column(name, column)
    pq.write_table(table.replace_schema_metadata(metadata), folder / "a.parquet")


def write_renamed_gzip(folder):
    with (folder / "a.csv.gz").open("wb") as raw, gzip.GzipFile(f"{GONE}.csv", "wb", fileobj=raw) as file:
        file.write(ROWS[1:3].to_csv(index=False).encode())


BESIDE_THE_USER_COLUMN = {
    "title": lambda folder: (folder / "a.csv").write_text(f"Calls to {GONE}\n" + ROWS[1:3].to_csv(index=False)),
    "gzip header": write_renamed_gzip,
    "metadata": lambda folder: write_parquet_with(folder, metadata={"query": f"callee={GONE}"}),
    "struct": lambda folder: write_parquet_with(folder, peer=pa.array([None, {"number": GONE}])),
    "list": lambda folder: write_parquet_with(folder, peers=pa.array([None, ["a", GONE]])),
    "map": lambda folder: write_parquet_with(
        folder, tags=pa.array([[], [("to", GONE)]], pa.map_(pa.utf8(), pa.utf8()))
    ),
}


@pytest.mark.parametrize("place", BESIDE_THE_USER_COLUMN)
def test_an_id_goes_from_a_file_that_has_only_rows_of_others(folder, place):
    BESIDE_THE_USER_COLUMN[place](folder)
    assert files_with(folder, Input(), [GONE])
    [file] = forget(folder, Input(), [GONE]).files
    assert not files_with(folder, Input(), [GONE])
    assert sum(len(piece.rows.table) for piece in file.whole.pieces()) == 2


@pytest.mark.parametrize("roles", [{"user": "a"}, {"user": "a", "other_user": "b_num", "other_cell": "b_cell"}])
def test_a_forgotten_party_loses_the_columns_that_are_named_after_it(folder, roles):
    header = "a,b_num,timestamp,cell_id,b_cell,a_imei,b_imei,b_name,b_charge\n"
    (folder / "a.csv").write_text(f"{header}8,7,2024-05-13 10:00,C1,C2,88,77,Ann,5\n")
    forget(folder, Input(columns=roles), ["7"])
    assert (folder / "a.csv").read_text() == f"{header}8,,2024-05-13 10:00,C1,,88,,,5\n"


@pytest.mark.parametrize(
    ("column", "rows", "also_listed", "is_refused"),
    [
        ("imsi", 3, [], True),
        ("sim", 9, [], True),
        ("sim", 3, [], False),
        ("callee", 9, [], False),
        ("imsi", 9, [GONE], False),
    ],
)
def test_a_list_of_another_kind_of_id_is_refused(folder, column, rows, also_listed, is_refused):
    sims = [f"26201000000000{number}" for number in range(3)]
    ROWS.assign(**{column: sims * 3})[:rows].to_csv(folder / "a.csv", index=False)
    listed = NOBODY.with_ids([sims[0], *also_listed])
    with pytest.raises(DataError, match=f"column '{column}'") if is_refused else nullcontext():
        refuse_other_ids(folder, Input(), listed)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from(["7", "007", " 7", "7.0", "70", '"7"']), st.text('7a ,"\n', max_size=4)), min_size=1
    )
)
def test_whatever_the_lines_hold_the_reader_with_the_list_agrees_with_the_erased_file(rows):
    lines = [f"{user},2024-05-13 10:{minute % 60:02},45,11,{note}" for minute, (user, note) in enumerate(rows)]
    input = Input(timezone="UTC")
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "a.csv").write_text(
            "\n".join(["user_id,timestamp,lat,lon,note", "x,2024-05-13 09:00,45,11,", *lines])
        )
        before = read(folder, input)
        forget(folder, input, ["7"])
        pd.testing.assert_frame_equal(read(folder, input), before[before["user_id"] != "7"].reset_index(drop=True))
