"""Outputs appear whole or not at all, whoever else writes and however a writer ends."""

import subprocess
import sys
import threading

import pytest

from mobility_core import files
from mobility_core.files import atomic_write, scratch_folder

WRITER = """
import sys
from pathlib import Path
from mobility_core.files import atomic_write

with atomic_write(Path(sys.argv[1])) as draft:
    draft.write_text("theirs")
    print("written", flush=True)
    sys.stdin.read()
"""


def start_writer(target):
    command = [sys.executable, "-c", WRITER, str(target)]
    writer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert writer.stdout.readline() == "written\n"
    return writer


def write_folder(target, text):
    with atomic_write(target) as draft:
        draft.mkdir()
        (draft / "file").write_text(text)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_draft_of_a_live_writer_is_left_alone(tmp_path):
    target = tmp_path / "out [1].csv"
    with start_writer(target) as other:
        files.write_text(target, "ours")
        assert target.read_text() == "ours"
    assert other.returncode == 0
    assert target.read_text() == "theirs"
    assert names(tmp_path) == [target.name]


def test_two_writers_in_one_process_have_a_draft_each(tmp_path):
    with atomic_write(tmp_path / "out") as outer:
        outer.write_text("outer")
        files.write_text(tmp_path / "out", "inner")
    assert (tmp_path / "out").read_text() == "outer"


def test_the_next_writer_clears_up_after_a_killed_one(tmp_path):
    with start_writer(tmp_path / "out") as killed:
        killed.kill()
    assert names(tmp_path) != []
    files.write_text(tmp_path / "out", "ours")
    assert names(tmp_path) == ["out"]


def test_so_does_the_next_writer_of_another_file_or_scratch_folder_there(tmp_path):
    with start_writer(tmp_path / "yesterday.csv") as killed:
        killed.kill()
    with scratch_folder("test", tmp_path) as folder:
        assert names(tmp_path) == [folder.name, f"{folder.name}.lock"]
    assert names(tmp_path) == []


def test_a_failed_block_leaves_the_earlier_version(tmp_path):
    write_folder(tmp_path / "out", "old")
    with pytest.raises(TypeError):
        write_folder(tmp_path / "out", None)
    assert (tmp_path / "out" / "file").read_text() == "old"
    assert names(tmp_path) == ["out"]


def test_the_longest_name_can_be_written(tmp_path):
    files.write_text(tmp_path / ("n" * 255), "text")
    assert names(tmp_path) == ["n" * 255]


@pytest.mark.skipif(sys.platform not in ("linux", "darwin"), reason="needs a system that swaps folders")
def test_a_folder_is_never_absent_while_it_is_replaced(tmp_path):
    target = tmp_path / "out"
    write_folder(target, "first")
    writer = threading.Thread(target=lambda: [write_folder(target, str(number)) for number in range(200)])
    writer.start()
    absences = 0
    while writer.is_alive():
        absences += not target.is_dir()
    assert absences == 0
    assert (target / "file").read_text() == "199"


def test_where_folders_cannot_be_swapped_a_kill_between_the_renames_loses_nothing(tmp_path):
    target = tmp_path / "out"
    write_folder(target, "old")
    killed_between = """
import os, pathlib, sys
from mobility_core import files
from tests.test_files import write_folder

files._swap = lambda *paths: False
pathlib.Path.rename = lambda self, to: (os.rename(self, to), os._exit(9))
write_folder(pathlib.Path(sys.argv[1]), "new")
"""
    assert subprocess.run([sys.executable, "-c", killed_between, target]).returncode == 9
    assert not target.exists()
    with pytest.raises(TypeError):
        write_folder(target, None)
    assert (target / "file").read_text() == "old"
    assert names(tmp_path) == ["out"]
