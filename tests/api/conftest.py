import pytest

import mobility_core as mc
from tests.toys import walkers


@pytest.fixture(scope="package")
def data():
    return mc.prepare(walkers(300), window=2)


@pytest.fixture(scope="package")
def gmm(data):
    """It knows the walkers' ring by heart."""
    return mc.train("gmm", data)
