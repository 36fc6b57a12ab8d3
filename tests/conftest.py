import os
import shutil

import pytest
from filelock import FileLock

from tests.workspaces import run, sets, write_export

SMALL = (
    "window=3",
    "discretize.resolution_km=10",
    "translation={pairs: [[nl, 262]], horizon: 2}",
    "models={stay: {}, gmm: {}, lstm: {units: 32, embedding: 16, layers: 1, max_epochs: 0.02}}",
    "pair_models={marginal: {}, hmm: {}, encdec: {units: 16, embedding: 8, max_epochs: 1}}",
)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder of `export/`, `repro.log` and `work space/`, built once for all the tests. Leave it as it is.

    Its `lstm` is barely trained, so a baseline is the champion.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "built"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "repro.log").exists():
            shutil.rmtree(folder, ignore_errors=True)
            export = write_export(folder / "export", users=1500)
            files = ["--events", export / "events.csv", "--cells", export / "cells.csv"]
            run(folder, "mobility", "init", "work space", *files, *sets(*SMALL))
            (folder / "repro.log").write_text(run(folder / "work space", "dvc", "repro"))
    return folder


@pytest.fixture
def workspace(built, tmp_path):
    """A copy of the built workspace, to change freely."""
    return shutil.copytree(built / "work space", tmp_path / "l'été 100%")
