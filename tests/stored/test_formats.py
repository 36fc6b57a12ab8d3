"""Bundles that a release wrote still load, and answer as they did. Never write the archives again: add one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.scoring.bundle import FORMAT
from tests.toys import walkers


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_the_bundles_of_every_format_answer_as_they_did(number, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{number}.zip"), tmp_path)
    expected = sorted(tmp_path.glob("*.parquet"))
    assert len(expected) >= 8
    for file in expected:
        bundle, events = mc.load(file.with_suffix("")), walkers(4, seed=7)
        answers = (
            mc.translate(bundle, events, to_group="DE") if bundle.info["pair"] else mc.score(bundle, events, top=1)
        )
        pd.testing.assert_frame_equal(answers, pd.read_parquet(file), atol=1e-3)
