import pytest

from tests.translation.worlds import PAIR, linked, wanderers


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """A data set of 70 locations and its links, at a horizon of 3. Nobody goes past location 5."""
    return linked(tmp_path_factory.mktemp("world"), wanderers(300), size=70, horizon=3, pairs=[PAIR])
