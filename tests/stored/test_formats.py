"""Bundles that a release wrote still load, and answer as they did. Never write the archives again: add one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.scoring.bundle import FORMAT
from tests.stored.make_bundles import answers


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_the_bundles_of_every_format_answer_as_they_did(number, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{number}.zip"), tmp_path)
    expected = sorted(tmp_path.glob("*.parquet"))
    assert len(expected) >= 8
    for file in expected:
        answered = answers(mc.load(file.with_suffix("")))
        stored = pd.read_parquet(file)
        alike = answered[stored.columns].astype(stored.dtypes)  # a later release may add columns, and mend their types
        pd.testing.assert_frame_equal(alike, stored, atol=1e-3)
        assert answered["name"].nunique() == answered["location"].nunique()
