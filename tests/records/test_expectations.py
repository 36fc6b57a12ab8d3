import socket
import subprocess
import sys

import pandas as pd
import pytest

from mobility_core.errors import DataError
from mobility_core.records.expectations import gate_records, gate_sequences
from mobility_core.records.settings import Clean

CELLS = "cell_id,lat,lon\nA,45,11\n"


def events(good=0, unknown=0, timeless=0, day=13):
    rows = [f"2023-01-{day:02d},A"] * good + [f"2023-01-{day:02d},B"] * unknown + ["never,A"] * timeless
    return "user_id,timestamp,cell_id\n" + "".join(f"SECRET{at},{row}\n" for at, row in enumerate(rows))


def test_a_quarter_may_be_unusable_and_duplicates_never_count(read, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    gate_records(
        read(snapshots=[(events(3, 1), CELLS), ([events(3, 1)] * 2, None), ([], CELLS)]).validation,
        Clean(),
        tmp_path / "p.html",
    )
    page = (tmp_path / "p.html").read_text()
    assert "duplicate 8" in page
    assert not any(word in page for word in (">failed", ">flagged", "http", "src=", "SECRET"))
    assert not caplog.records


@pytest.mark.parametrize(
    ("second", "clean", "said"),
    [
        (
            events(2, 1, day=14),
            {},
            r"s1/events.csv, column cell_id: 1 of 3 rows .*newer cell table.*clean.max_rejected_share",
        ),
        (events(6, 1, 2, day=14), {}, r"s1/events.csv, column timestamp: 2 of 9 rows .*input.time_format.*33.3%"),
        (events(9, 1, day=14), {"max_unknown_cell_share": 0.05}, "clean.max_unknown_cell_share"),
        (events(), {}, r"no events in snapshot s1 \(s1/events.csv\)"),
    ],
    ids=["cells", "times", "own limit", "empty"],
)
def test_one_bad_snapshot_fails_with_file_column_and_remedy(read, tmp_path, second, clean, said):
    validation = read(snapshots=[(events(100), CELLS), (second, None)]).validation
    with pytest.raises(DataError, match=said) as error:
        gate_records(validation, Clean(**clean), tmp_path / "p.html")
    page = (tmp_path / "p.html").read_text()
    assert ">failed" in page
    assert "SECRET" not in page + str(error.value)


def test_nothing_to_train_on_fails_whatever_the_limit(read):
    for validation in (read(events(unknown=2)).validation, read([], CELLS).validation):
        with pytest.raises(DataError, match=r"No event is usable|no events"):
            gate_records(validation, Clean(max_rejected_share=1))


def crowd(cell, users=20):
    return "user_id,timestamp,cell_id\n" + "".join(f"SECRET{n},2023-01-13,{cell}\n" for n in range(users))


@pytest.mark.parametrize(
    ("events", "cells", "said"),
    [
        (crowd("A"), None, "No cell table was given"),
        (crowd("RM-41"), CELLS, "spelled otherwise.*events have ids such as RM-41, and the tables have ids such as A"),
        (crowd("RM-41", users=3), CELLS, "events have ids of the form AA-99 "),
        (
            crowd("A"),
            "cell_id,lat,lon,valid_from,valid_to\nA,45,11,2022-01-01,2022-12-31\n",
            "dates do not cover .* from 2023-01-13 to 2023-01-13, .* valid from 2022-01-01 until 2022-12-31",
        ),
    ],
    ids=["no table", "spelling", "a rare id", "dates"],
)
def test_the_cause_of_unknown_cells_is_named(read, events, cells, said):
    with pytest.raises(DataError, match=said) as error:
        gate_records(read(events, cells).validation, Clean())
    assert not any(word in str(error.value) for word in ("params.yaml", "--", "dvc", "raise clean", "SECRET"))


def test_the_gate_leaves_its_host_as_it_was(write):
    script = """
import logging, pathlib, sys, warnings
from mobility_core.records.expectations import gate_sequences

def state():
    levels = {name: logger.level for name, logger in logging.root.manager.loggerDict.items()
              if name.startswith("great_expectations") and getattr(logger, "level", 0)}
    return levels, list(warnings.filters), warnings.showwarning

logging.basicConfig(level=logging.INFO)
before = state()
gate_sequences(pathlib.Path(sys.argv[1]), 3, 60)
assert state() == before

from great_expectations.data_context.data_context.context_factory import project_manager
own = object()
project_manager.set_project(own)
gate_sequences(pathlib.Path(sys.argv[1]), 3, 60)
assert project_manager.get_current_project() is own
"""
    folder = write("s/part-00000.parquet", SEQUENCES.to_parquet()).parent
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_mapped_group_may_be_absent_for_scoring_but_not_for_training(read, tmp_path):
    validation = read(events(2), CELLS, columns={"group": "<b>"}).validation
    with pytest.raises(DataError, match=r"no column <b>\. Its columns are: user_id, timestamp, cell_id"):
        gate_records(validation, Clean(), tmp_path / "p.html")
    assert "<b>" not in (tmp_path / "p.html").read_text()


def test_missing_and_collapsed_days_are_flagged(read, tmp_path, caplog):
    days = [events(good, day=day) for day, good in {1: 3, 2: 40, 3: 40, 5: 40, 6: 9, 7: 10, 8: 40, 9: 40}.items()]
    gate_records(read(days, CELLS + "B,45.1,11\nC,45.2,11\nD,11,45\n").validation, Clean(), tmp_path / "p.html")
    for text in (caplog.text, (tmp_path / "p.html").read_text()):
        assert [day for day in range(1, 10) if f"2023-01-0{day}" in text] == [4, 6]
        assert "swapped" in text


def test_a_day_that_is_quiet_every_week_is_not_flagged(read, caplog):
    days = [events(5 if day % 7 == 2 or day == 18 else 40, day=day) for day in range(1, 29)]
    gate_records(read(days, CELLS).validation, Clean())
    assert [record.getMessage()[:25] for record in caplog.records] == ["Collapsed day: 2023-01-18"]


SEQUENCES = pd.DataFrame(
    {
        "user": 1,
        "trip": 0,
        "time": pd.date_range("2023-01-13 00:30", periods=3, freq="h", tz="UTC"),
        "location": [0, 1, 2],
        "group": None,
        "split": "train",
    }
)


def test_sound_sequences_pass(write, tmp_path):
    write("s/part-00000.parquet", SEQUENCES.to_parquet())
    gate_sequences(write("s/part-00001.parquet", SEQUENCES[:0].to_parquet()).parent, 3, 60, tmp_path / "p.html")
    assert "Rows: 3." in (tmp_path / "p.html").read_text()


@pytest.mark.parametrize(
    ("sequences", "said"),
    [
        (SEQUENCES[:0], "no sequences"),
        (SEQUENCES.drop(columns="trip"), "column trip missing"),
        (SEQUENCES.assign(time=SEQUENCES.time.dt.tz_localize(None)), "column time missing or mistyped"),
        (SEQUENCES.assign(location=[0, 1, 3]), "location is out of range: 1"),
        (SEQUENCES.assign(location=pd.array([None] * 3, "Int32")), "location is out of range: 3"),
        (SEQUENCES.assign(split="dev"), "split is unknown"),
        (SEQUENCES.iloc[[0, 0]], "repeat"),
        (SEQUENCES.assign(time=pd.date_range("2023-01-13", periods=3, freq="30min", tz="UTC")), "60 minutes"),
    ],
)
def test_faulty_sequences_fail(write, sequences, said):
    with pytest.raises(DataError, match=said):
        gate_sequences(write("s/part-00000.parquet", sequences.to_parquet()).parent, 3, 60)
