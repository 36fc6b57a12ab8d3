"""Folders of files, and the columns that a path gives."""

import pytest

from mobility_core.errors import DataError

NO_USER = "timestamp,lat,lon\n2024-05-01,45,11\n"


@pytest.mark.parametrize(
    ("user", "path"),
    [("(file)", "{}.csv"), ("(folder)", "{}/may.csv"), ("(folder 2)", "{}/2024/may.csv"), ("uid", "uid={}/may.csv")],
)
def test_one_file_or_folder_for_each_person(read, write, tmp_path, user, path):
    for person in ("ann.lee", "bob"):
        write(f"people/{path.format(person)}", NO_USER)
    reading = read(tmp_path / "people", columns={"user": user})
    assert reading.rows("user_id") == ["ann.lee", "bob"]
    assert not any("bob" in file.name for file in reading.validation.files)


def test_a_file_with_no_user_is_told_of_the_path(read):
    with pytest.raises(DataError, match=r"user can be \(file\) or \(folder\)"):
        read(NO_USER)


def test_a_message_hides_the_user_in_a_files_name(read, write):
    with pytest.raises(DataError, match=r"/\*\.csv \(file 1\) has no column for time"):
        read(write("SECRET.csv", "lat,lon\n45,11\n"), columns={"user": "(file)"})


def test_linked_subfolders_are_read_and_a_loop_is_not_followed(read, write, tmp_path):
    folder = write("events/ann.csv", NO_USER).parent
    (folder / "june").symlink_to(write("archive/bob.csv", NO_USER).parent)
    (tmp_path / "archive/back").symlink_to(folder)
    reading = read(folder, columns={"user": "(file)"})
    assert (reading.rows("user_id"), reading.validation.rows_read) == (["ann", "bob"], 2)


@pytest.mark.parametrize("named", ["mcc=262", "mcc=262/uid=ann", "mcc=262/uid=ann/a.csv"])
def test_a_named_partition_keeps_its_columns(read, write, tmp_path, named):
    write("events/mcc=262/uid=ann/a.csv", NO_USER)
    assert read(tmp_path / "events" / named).rows("user_id", "group") == [("ann", "DE")]
