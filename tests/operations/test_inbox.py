import os

import pytest

from flows.orchestration import inbox
from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, SettingsError


@pytest.fixture
def place(tmp_path):
    return Workspace(tmp_path)


def put(place, name, text="records"):
    path = inbox.inbox_folder(place) / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def copy(records, out):
    return out.write_text(records.read_text())


def names(place):
    return [each.path.name for each in inbox.find_arrivals(place, 0).ready]


def sweep(place, **writers):
    return [list(inbox.deliver(each, writers or {"out": copy})) for each in inbox.find_arrivals(place, 0).ready]


def test_unfinished_hidden_and_empty_deliveries_wait(place):
    for name in ("a.csv.part", ".b.csv.Xy12", "c.TMP", "d/0.parquet", "d/1.parquet.tmp", "e/0.parquet", "cells/c.csv"):
        put(place, name)
    put(place, "f.csv", "")
    assert names(place) == ["e"]


def test_a_file_that_grows_while_it_settles_waits(place, monkeypatch):
    put(place, "whole.csv"), put(place, "growing.csv")
    monkeypatch.setattr(inbox.time, "sleep", lambda _: put(place, "growing.csv", "more records"))
    ready, growing = inbox.find_arrivals(place, 30)
    assert ([each.path.name for each in ready], growing) == (["whole.csv"], 1)


def test_a_file_that_grows_while_it_is_read_leaves_no_scores(place):
    put(place, "a.csv")
    with pytest.raises(inbox.DeliveryChangedError):
        sweep(place, out=lambda records, out: (copy(records, out), put(place, "a.csv", "more records")))
    assert not (place.scores / "inbox/a.csv/out").exists()
    sweep(place)
    assert (place.scores / "inbox/a.csv/out").read_text() == "more records"


def test_a_file_is_scored_once_even_if_it_is_copied_again(place):
    path = put(place, "a.csv")
    assert (sweep(place), sweep(place)) == ([["out"]], [])
    os.utime(path, (1, 1))
    assert (sweep(place), sweep(place)) == ([[]], [])


def test_new_contents_under_an_old_name_lose_no_scores(place):
    for text in ("monday", "tuesday", "wednesday"):
        put(place, "today.csv", text)
        sweep(place)
    kept = ("replaced/today.csv/1", "replaced/today.csv/2", "inbox/today.csv")
    assert [(place.scores / folder / "out").read_text() for folder in kept] == ["monday", "tuesday", "wednesday"]


def test_a_refusal_names_no_file_and_is_tried_again_only_when_something_changes(place):
    def refuse(records, out):
        raise DataError("input/user-7.csv has no group.")

    put(place, "user-7.csv")
    with pytest.raises(DataError, match=r"No second: input/\(delivery\) has no group"):
        sweep(place, first=copy, second=refuse)
    error = place.scores / "inbox/user-7.csv/error.txt"
    assert "user-7.csv has no group" in error.read_text()
    assert names(place) == []
    put(place, "cells/new.csv")
    assert sweep(place, first=copy, second=copy) == [["second"]]
    assert not error.exists()


def test_a_file_that_met_no_model_is_tried_again_by_the_next_run(place):
    def refuse(records, out):
        raise SettingsError("The model cannot be fetched.")

    put(place, "a.csv")
    with pytest.raises(DataError, match="cannot be fetched"):
        sweep(place, out=refuse)
    assert (sweep(place), sweep(place)) == ([["out"]], [])


def test_a_file_that_brought_a_run_down_goes_last(place):
    put(place, "a.csv")
    with pytest.raises(ZeroDivisionError):
        sweep(place, out=lambda records, out: 1 / 0)
    put(place, "b.csv")
    assert names(place) == ["b.csv", "a.csv"]
