"""The list of users, the search for them, and the tables that the product wrote."""

import gzip
import io
import json
import lzma
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pytest

from mobility_core.erasure import search as search_module
from mobility_core.erasure.id_list import read_ids
from mobility_core.erasure.outputs import OutputErasure, read_columns
from mobility_core.erasure.search import Search, UnsearchableError
from mobility_core.erasure.target import Target
from mobility_core.errors import DataError
from mobility_core.records.forgotten import NOBODY, Forgotten
from mobility_core.records.settings import Input
from mobility_core.records.values import user_numbers
from mobility_core.scoring.output import write_table

GONE = "393331234567"
OTHER = "3933312345678"


def key(user):
    return user_numbers(pa.array([user]))


def searching(tmp_path, *ids, **input):
    return Search(NOBODY.with_ids(ids), ids, Input(**input), tmp_path)


def write_nested_archive(path, user):
    inner = gzip.compress(f"a,{user}\n".encode())
    member = tarfile.TarInfo("a.gz")
    member.size = len(inner)
    with tarfile.open(path, "w:xz") as tar:
        tar.addfile(member, io.BytesIO(inner))


def write_named_member(path, user):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"calls/{user}.csv", "")


def write_arrays(path, array):
    with path.open("wb") as file:
        np.savez_compressed(file, users=array)


def write_unused_value(path, user):
    users = pa.DictionaryArray.from_arrays([0], ["somebody", user])
    pyarrow.feather.write_feather(pa.table({"a": users}), path)


HIDING_PLACES = {
    "text": lambda path, user: path.write_text(f"Could not read calls_{user}.csv."),
    "after letters": lambda path, user: path.write_text(f"user{user}x"),
    "after zeros": lambda path, user: path.write_text(f"a,0{user}"),
    "utf-16": lambda path, user: path.write_text(f"a {user}", encoding="utf-16"),
    "xz": lambda path, user: path.write_bytes(lzma.compress(user.encode())),
    "nested archive": write_nested_archive,
    "a member's name": write_named_member,
    "parquet text": lambda path, user: pd.DataFrame({"a": [f"to {user}"]}).to_parquet(path),
    "parquet number": lambda path, user: pd.DataFrame({"a": [int(user)]}).to_parquet(path),
    "parquet float": lambda path, user: pd.DataFrame({"a": [float(user), None]}).to_parquet(path),
    "parquet list": lambda path, user: pd.DataFrame({"a": [[{"b": user}]]}).to_parquet(path),
    "parquet key": lambda path, user: pd.DataFrame({"user": key(user)}).to_parquet(path),
    "key as text": lambda path, user: path.write_text(json.dumps(key(user).tolist())),
    "array of keys": lambda path, user: write_arrays(path, key(user)),
    "array of ids": lambda path, user: write_arrays(path, np.array([f" {user} "])),
    "unused value of a dictionary": write_unused_value,
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_the_search_finds_the_user_and_no_other(tmp_path, place):
    for user in (GONE, OTHER):
        HIDING_PLACES[place](tmp_path / "file", user)
        assert searching(tmp_path, GONE).finds_in(tmp_path / "file") == (user == GONE)


def test_an_id_is_found_in_a_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.execute("CREATE TABLE logs AS SELECT 'a' AS level, ? AS message, 'b' AS flow", [GONE])
    assert searching(tmp_path, GONE).finds_in(tmp_path / "a.db")


@pytest.mark.parametrize("shift", range(0, 16, 3))
def test_the_cut_between_two_blocks_neither_hides_an_id_nor_makes_one(tmp_path, monkeypatch, shift):
    monkeypatch.setattr(search_module, "_BLOCK_BYTES", 24)
    for user in (GONE, OTHER):
        (tmp_path / "file").write_text(" " * (9 + shift) + user + " " * 30)
        assert searching(tmp_path, GONE).finds_in(tmp_path / "file") == (user == GONE)


@pytest.mark.parametrize(
    ("text", "is_found"),
    [
        ("user_id,score\n7,1\n", True),
        ("7,2024-05-13 10:00,12\n", True),
        ("007,2024-05-13 10:00,7\n", False),
        ("7,45.1,11.1\n8,45.2,11.2\n", False),
        ("location,rank\n7,7\n", False),
        (f"share\n0.{GONE}\n", False),
        ("visitor-3-1-2\n", False),
    ],
)
def test_there_are_no_false_alarms(tmp_path, text, is_found):
    (tmp_path / "file").write_text(text)
    search = searching(tmp_path, "7", GONE, "visitor-3-1", columns={"user": "1", "time": "2", "cell": "3"})
    assert search.finds_in(tmp_path / "file") == is_found


def test_a_damaged_archive_does_not_pass_for_clean(tmp_path):
    (tmp_path / "file").write_bytes(gzip.compress(GONE.encode() * 100)[:-12])
    with pytest.raises(UnsearchableError):
        searching(tmp_path, OTHER).finds_in(tmp_path / "file")


def test_the_list_holds_no_id_and_no_key_and_joins_with_a_clones():
    ours, theirs = NOBODY.with_ids([GONE]), NOBODY.with_ids([GONE, "007"])
    assert not {GONE, str(key(GONE)[0]), f"{key(GONE)[0]:x}"} & set(ours.to_text().split())
    assert not set(ours.to_text().split()) & set(theirs.to_text().split())
    joined = Forgotten.from_lines((ours.to_text() + theirs.to_text()).splitlines())
    assert joined.has_users([pa.chunked_array([[GONE, "007", "7", None]])]).tolist() == [True, True, False, False]
    assert joined.with_ids(["007"]) == joined


@pytest.mark.parametrize(
    "content",
    [
        b"007\n+3933\n007",
        "\ufeffuser_id\r\n007\r\n\r\n +3933 \r\n".encode(),
        "MSISDN\r\n007\r\n+3933\r\n".encode("utf-16"),
        b'id;;\r\n="007";;\r\n"+3933";;\r\n;;\r\n',
    ],
)
def test_a_list_may_come_from_notepad_or_excel(tmp_path, content):
    (tmp_path / "ids").write_bytes(content)
    assert read_ids(tmp_path / "ids", Input()) == ["+3933", "007"]


def test_a_list_may_be_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for value in ("user", int(GONE), "007"):
        book.active.append([value])
    book.save(tmp_path / "ids.xlsx")
    assert read_ids(tmp_path / "ids.xlsx", Input()) == ["007", GONE]


@pytest.mark.parametrize(
    ("text", "message"), [("3.93331E+11\n", "rounded"), (f"1\n{GONE},Ann\n", "line 2"), ("user_id\n", "no id")]
)
def test_a_list_that_would_miss_somebody_is_refused(tmp_path, text, message):
    (tmp_path / "ids").write_text(text)
    with pytest.raises(DataError, match=message) as error:
        read_ids(tmp_path / "ids", Input())
    assert GONE not in str(error.value)


@pytest.mark.parametrize("ending", ["csv", "parquet", "geojson"])
def test_scores_lose_rows_by_user_and_by_time(tmp_path, ending):
    path = tmp_path / f"scores.{ending}"
    times = pd.to_datetime(["2024-05-15", "2024-05-15", "2024-05-13", "2024-05-15", None], utc=True)
    users = ["=ann", "007", "7", "7", "8"]
    write_table(pd.DataFrame({"user_id": users, "time": times, "lat": 45.0, "lon": 11.0, "name": 'a, "b"'}), path)

    OutputErasure.of(path, Target(NOBODY.with_ids(["=ann", "007"]))).apply()
    assert read_columns(path, ["user_id"])["user_id"].to_pylist() == ["7", "7", "8"]
    OutputErasure.of(path, Target(before=pd.Timestamp("2024-05-14").value // 1000)).apply()
    assert read_columns(path, ["user_id", "name"]).to_pylist() == [{"user_id": "7", "name": 'a, "b"'}]
