import numpy as np
import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.places.naming import name_locations
from tests.toys import KEEP_ALL, START

FLORENCE = (43.779, 11.246)
SIENA = (43.318, 11.331)
EVERY_TRIP = {"window": 1, "split": {"by": "user"}, "visitors": {"drop_stationary": False}, **KEEP_ALL}


def names(*positions, antennas=None):
    lat, lon = np.array(positions, float).T
    return name_locations(lat, lon, antennas)


def test_a_place_is_named_after_a_city_and_not_its_district():
    east, south = (43.779, 11.271), (43.752, 11.246)
    assert names(east, FLORENCE, south) == ["2.0 km E of Florence", "Florence", "3.0 km S of Florence"]


@pytest.mark.parametrize(
    ("position", "name"),
    [
        ((40.629, 14.485), "Positano"),
        ((35.10, 129.03), "Busan"),
        ((-1.283, 36.817), "Nairobi"),
        ((-40.5, -130.25), "40.5°S, 130.25°W"),
        ((-89.9, 0.5), "89.9°S, 0.5°E"),
    ],
)
def test_a_village_a_city_or_the_coordinates(position, name):
    assert names(position) == [name]


def test_no_two_share_a_name():
    antennas = ["Centro", "CENTRO", "Centro (2)", "Siena", None]
    assert names(*[FLORENCE] * 4, SIENA, antennas=antennas) == [
        *("Centro", "CENTRO (3)", "Centro (2)"),
        *("Siena", "Siena (2)"),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_crowded_random_positions_have_distinct_names(seed):
    rng = np.random.default_rng(seed)
    given = rng.choice(np.array(["a", "A", "a (2)", "A (3)", None, None], object), 500).tolist()
    found = names(*rng.normal(FLORENCE, 0.01, (500, 2)), antennas=given)
    assert len({name.casefold() for name in found}) == 500


@pytest.fixture(scope="module")
def tuscany():
    """In Florence, two cells share the busiest mast, and a quieter mast stands nearby. Siena's cell has no name."""
    cells = pd.DataFrame(
        [("1", *FLORENCE, "Battistero"), ("2", *FLORENCE, "=Duomo"), ("3", 43.78, 11.25, "Arno"), ("4", *SIENA, None)],
        columns=["cell_id", "lat", "lon", "name"],
    )
    rows = [(f"u{user}", hour, cell) for user in range(60) for hour, cell in enumerate("1223344")]
    events = pd.DataFrame(rows, columns=["user_id", "hour", "cell_id"])
    events["timestamp"] = START + pd.to_timedelta(events.pop("hour") + 0.5, unit="h")
    return events, mc.prepare(events, cells, **EVERY_TRIP)


def test_a_location_takes_the_name_of_its_busiest_antenna(tuscany):
    _, data = tuscany
    assert data.dataset.locations["name"].tolist() == ["=Duomo", "Siena"]


def test_every_answer_carries_the_name(tuscany, tmp_path):
    events, data = tuscany
    mc.train("gmm", data).save(tmp_path / "model")
    model = mc.load(tmp_path / "model")
    morning = events[events["cell_id"] != "4"]
    for answers in (mc.score(model, morning), mc.forecast(model, morning)):
        assert len(answers)
        assert answers["name"].tolist() == [["=Duomo", "Siena"][location] for location in answers["location"]]
