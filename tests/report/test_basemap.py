import numpy as np
import pytest
import shapely

from mobility_core.report.maps.basemap import Basemap
from mobility_core.report.maps.projection import MapProjection


def around(*places):
    lat, lon = np.array(places, float).T
    return Basemap.around(lat, lon, np.full(len(places), 20))


def is_land(basemap, lat, lon):
    x, y = basemap.projection.xy(np.array([lat]), np.array([lon]))[0]
    land, lakes = (
        any(shapely.contains_xy(shapely.Polygon(ring), x, y) for ring in rings)
        for rings in (basemap.land, basemap.lakes)
    )
    return land and not lakes


@pytest.mark.parametrize(
    ("land", "water"),
    [
        ((42.5, 12.5), (40.0, 12.0)),  # Umbria and the Tyrrhenian Sea
        ((37.76, -122.44), (37.72, -122.30)),  # San Francisco and its bay
        ((41.88, -87.8), (42.5, -87.0)),  # Chicago and Lake Michigan
        ((-17.8, 178.0), (-18.6, -179.2)),  # Fiji, across the 180th meridian
        ((66.8, -175.0), (61.0, 179.0)),  # Chukotka, likewise
        ((-80.0, 100.0), (-60.0, 100.0)),  # Antarctica
    ],
)
def test_land_and_water_are_where_they_belong(land, water):
    basemap = around(land, water)
    assert (is_land(basemap, *land), is_land(basemap, *water)) == (True, False)


def test_a_projection_takes_the_short_way_round():
    lat, lon = np.array([60.0, 60.0]), np.array([179.0, -179.0])
    assert MapProjection.around(lat, lon).xy(lat, lon) == pytest.approx(np.array([[-55.6, 0], [55.6, 0]]), abs=0.01)


def test_the_most_visited_town_is_labelled_first():
    assert around((43.318, 11.331), (43.32, 11.34), (43.779, 11.246)).towns["name"].head(2).tolist() == [
        "Siena",
        "Florence",
    ]


def test_one_place_far_from_everything_has_an_empty_map():
    basemap = around((-40.5, -130.25))
    assert (len(basemap.towns), basemap.land) == (0, [])
