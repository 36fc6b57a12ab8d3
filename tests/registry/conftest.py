import pytest

from tests.registry.stores import Store
from tests.stored.test_workspace import unpack


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture
def store(workspace):
    """Of the built workspace. `stay`, `gmm` and `lstm` are versions 1 to 3 of next location."""
    return Store(workspace)


@pytest.fixture
def released(tmp_path):
    """Of release 0.1.0. Each of two retrainings made three versions of next location, and three of NL to DE.

    `journey` is 3 and 6 of the first, whose champion is pinned to 2. It is 1 and 4 of the pair, whose champion is 2.
    """
    return Store(unpack(tmp_path))
