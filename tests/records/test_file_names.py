"""A file or a folder that is named after a user gives no id away, whatever is wrong with it."""

import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mobility_core.errors import DataError
from mobility_core.records.expectations import gate_records
from mobility_core.records.file_names import masked, naming_no_user
from mobility_core.records.settings import Clean
from mobility_core.records.snapshots import Snapshot, list_snapshot
from tests.workspaces import run

HEADER = "user_id,timestamp,lat,lon\n"
SOUND = HEADER + "".join(f"u{user},2024-05-01 10:00,45,11\n" for user in range(200))
PATHS = ["SECRET.csv", "SECRET/calls.csv", "uid=SECRET/part-0.csv", "callsSECRET2024-05-01.csv"]


def archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as members:
        members.writestr("SECRET.csv", SOUND)
    return content.getvalue()


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "content",
    [gzip.compress(SOUND.encode())[:-20], SOUND.replace("timestamp", "when"), archive(), archive()[:-20]],
    ids=["cut short", "wrong column", "archive", "damaged archive"],
)
def test_an_error_names_the_file_by_its_number(read, write, tmp_path, path, content):
    write(f"export/{path}", content)
    with pytest.raises(DataError, match=r"s0/export/\S+ \(file 1\)") as error:
        read(tmp_path / "export")
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize("content", ["", HEADER, HEADER + "SECRET,never,45,11\n"])
def test_a_flagged_file_is_named_in_no_log_page_or_account(read, write, tmp_path, caplog, content):
    write("export/events.csv", SOUND)
    for path in PATHS:
        write(f"export/{path}", content)
    validation = read(tmp_path / "export").validation
    gate_records(validation, Clean(max_rejected_share=0.5), tmp_path / "page.html")
    for text in (caplog.text, (tmp_path / "page.html").read_text(), json.dumps(validation.to_json())):
        assert "s0/export/*.csv (file 2)" in text
        assert "SECRET" not in text


def test_a_task_that_a_cluster_logs_holds_no_path(write):
    (file,) = list_snapshot(Snapshot("may", [write("uid=SECRET/SECRET.csv", "").parent])).events
    assert "SECRET" not in repr(file)


def test_an_error_of_the_system_keeps_its_kind_and_loses_the_id(tmp_path):
    with pytest.raises(FileNotFoundError) as error, naming_no_user():
        (tmp_path / "SECRET.csv").read_text()
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("export/CDR_20240501.csv.gz", "export/CDR_20240501.csv.gz"),
        ("year=2024/month=5/part-00017.snappy.parquet", "year=2024/month=5/part-00017.snappy.parquet"),
        ("Data/000/Trajectory/20081023025304.plt", "Data/*/Trajectory/*.plt"),
        ("ann.lee/calls_2024-05-01_+393331234567.csv", "*/calls_2024-05-01_*.csv"),
        ("0b9e7d1c-55aa-4f0e-9d3b-1c2d3e4f5a6b.parquet", "*.parquet"),
        ("2024.csv", "*.csv"),
        ("김민준 \udcff.csv", "*.csv"),
    ],
)
def test_dates_and_common_words_are_kept(path, shown):
    assert masked(path) == shown


@given(user=st.from_regex(r"[0-9]{1,7}|[0-9]{9,15}|[0-9a-f]{9,64}", fullmatch=True), around=st.sampled_from("_-./= "))
def test_no_digit_of_an_id_is_left(user, around):
    assert masked(f"calls{around}{user}{around}export.csv") == f"calls{around}*{around}export.csv"


def test_the_operator_is_told_how_to_find_the_file(write, tmp_path):
    write("export/events.csv", SOUND)
    damaged = write("export/SECRET.csv", "when,where\n")
    refusal = run(tmp_path, "mobility", "init", "new", "--events", "export", status=65)
    assert "input/export/*.csv (file 1) has no column" in refusal
    assert "mobility files" in refusal
    assert "SECRET" not in refusal
    first_line = run(tmp_path, "mobility", "files", "export").splitlines()[0]
    assert first_line.split() == ["input/export/*.csv", "(file", "1)", str(damaged)]
