import itertools
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from mobility_core.execution.shards import shard_files
from mobility_core.records.reader import Snapshot, Validation, read_records
from mobility_core.records.settings import Clean, Input


@dataclass
class Reading:
    validation: Validation
    out: Path

    def table(self, name):
        return pd.concat([pd.read_parquet(part) for part in shard_files(self.out / name)], ignore_index=True)

    def rows(self, *columns, table="events"):
        """By user id and time, with times as text and None for what is missing."""
        frame = self.table(table).sort_values(["user_id", "time"], kind="stable")
        frame["time"] = frame["time"].map(str, na_action="ignore")
        frame = frame[list(columns)].astype(object)
        rows = list(frame.where(frame.notna(), None).itertuples(index=False, name=None))
        return [row[0] for row in rows] if len(columns) == 1 else rows


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(tmp_path, write):
    """Read text, bytes, paths, frames or snapshots. Other keywords are the settings of `input`."""
    numbers = itertools.count()

    def sources(given, name):
        given = given if isinstance(given, list) else [given]
        return [write(f"{next(numbers)}/{name}", s) if isinstance(s, str | bytes) else s for s in given]

    def read(events=(), cells=None, *, snapshots=None, clean=None, known_cells=None, shards=None, **input):
        snapshots = [
            Snapshot(f"s{at}", sources(events, "events.csv"), sources([] if cells is None else cells, "cells.csv"))
            for at, (events, cells) in enumerate(snapshots or [(events, cells)])
        ]
        out = tmp_path / f"out{next(numbers)}"
        options = {"known_cells": known_cells, "shards": shards}
        reading = Reading(read_records(snapshots, out, Input(**input), clean or Clean(), **options), out)
        assert len(reading.table("events")) == reading.validation.rows_kept
        assert reading.table("rejected")["reason"].value_counts().to_dict() == reading.validation.rejected
        return reading

    return read
