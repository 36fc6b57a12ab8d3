import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from pyproj import Transformer

from mobility_core.errors import DataError, SettingsError
from mobility_core.records.positions import read_positions

NOWHERE = (np.nan, np.nan)
POINT = shapely.Point(9.5, 45.1)
UTM = shapely.Point(Transformer.from_crs(4326, 32632, always_xy=True).transform(9.5, 45.1))


def positions(crs=None, **columns):
    found = read_positions({role: [pa.chunked_array([rows])] for role, rows in columns.items()}, crs)
    return np.column_stack([found.lat, found.lon])


def close(*expected):
    return pytest.approx(np.array(expected), abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(
    ("lat", "lon"),
    [
        ("45°06'36\"N", "9°30'18\"E"),
        ("45° 06′ 36″ N", "009° 30′ 18″ E"),  # noqa: RUF001
        ("N45º06’36,0”", "E9º30’18,0”"),  # noqa: RUF001
        ("45°06'36''", "+9°30'18''"),
        ("45N06'36\"", "09E30'18\""),
        ("45N0636", "09E3018"),
        ("45 06 36 n", "9 30 18 e"),
        ("45:06:36", "9:30:18"),
        ("45-06-36.0N", "009-30-18.0E"),
        ("45.06.36 N", "9.30.18 E"),
        ("45d06m36s", "9d30m18s"),
        ("45d 6m 36s N", "9d 30m 18s E"),
        ("45 deg 6' 36.00\" N", "9 deg 30' 18.00\" E"),
        ("N 45° 06.600'", "E 009° 30.300'"),
        ("450636N", "0093018E"),
        ("4506.600N", "00930.300E"),
        ("45.11°N", "9,505° E"),
        ("45.11", "9°30'18\""),
        ("9°30'18\"E", "45°06'36\"N"),
    ],
)
def test_the_spellings_of_an_angle(lat, lon):
    assert positions(lat=[lat, "41.5", None], lon=[lon, "12", ""]) == close((45.11, 9.505), (41.5, 12), NOWHERE)


@pytest.mark.parametrize(
    ("lat", "lon", "expected"),
    [
        ("0°30'S", "0°15'W", (-0.5, -0.25)),
        ("-0°30'00\"", "−0°15'00\"", (-0.5, -0.25)),
        ("33 52 12 S", "151 12 36 E", (-33.87, 151.21)),
        ("33d52m12s S", "70d30m00sW", (-33.87, -70.5)),
        ("45N06", "11E01", (45.1, 11 + 1 / 60)),
    ],
)
def test_hemispheres(lat, lon, expected):
    assert positions(lat=[lat], lon=[lon]) == close(expected)


@pytest.mark.parametrize(
    ("lat", "lon"),
    [("45°61'N", "9°E"), ("-45°N", "9°E"), ("N45°S", "9°E"), ("45°N", "9°N"), ("4506N", "11030E")],
)
def test_a_doubtful_angle_is_not_guessed(lat, lon):
    assert np.isnan(positions(lat=[lat], lon=[lon])).any()


def test_random_angles_survive_being_written_out():
    true = np.random.default_rng(0).integers([-90 * 3600, -180 * 3600], [90 * 3600, 180 * 3600], (300, 2))

    def written(seconds, hemispheres):
        minutes, second = divmod(abs(seconds), 60)
        return f"{minutes // 60}°{minutes % 60}'{second}\"{hemispheres[int(seconds < 0)]}"

    lat = [written(seconds, "NS") for seconds, _ in true]
    lon = [written(seconds, "EW") for _, seconds in true]
    assert positions(lat=lat, lon=lon) == close(*true / 3600)


@pytest.mark.parametrize(
    "point",
    [
        "POINT (9.5 45.1)",
        " point(9.5 45.1) ",
        "POINT Z (9.5 45.1 120)",
        "MULTIPOINT ((9.5 45.1))",
        "SRID=4326;POINT(9.5 45.1)",
        f"SRID=32632;{UTM.wkt}",
        POINT.wkb,
        POINT.wkb_hex,
        "\\x" + shapely.to_wkb(POINT, hex=True, byte_order=0).lower(),
        shapely.to_wkb(shapely.set_srid(UTM, 32632), include_srid=True),
        shapely.to_wkb(shapely.set_srid(UTM, 32632), include_srid=True, hex=True),
        shapely.to_geojson(POINT),
        {"type": "Point", "coordinates": [9.5, 45.1]},
        {"x": 9.5, "y": 45.1},
    ],
)
def test_points(point):
    assert positions(point=[point, None, point]) == close((45.1, 9.5), NOWHERE, (45.1, 9.5))


def test_what_is_not_one_point_has_no_position():
    shapes = ["POINT EMPTY", "POINT (9", "MULTIPOINT ((9 45), (10 46))", "{", "01", "45, 9", POINT.buffer(1).wkb_hex]
    assert positions(point=shapes) == close(*[NOWHERE] * len(shapes))


@pytest.mark.parametrize("columns", [{}, {"point": "geom"}, {"lat": "geom", "lon": "geom"}])
def test_events_with_a_column_of_geometry(read, columns):
    text = "user_id,timestamp,geom\nu1,2024-05-01 10:00,POINT (9.0 45.0)\n"
    assert read(text, columns=columns).rows("lat", "lon") == [(45, 9)]


def test_a_frame_of_shapely_points(read):
    frame = pd.DataFrame({"user_id": ["u"], "timestamp": ["2024-05-01 10:00"], "geometry": [POINT]})
    assert read(frame).rows("lat", "lon") == [(45.1, 9.5)]


def test_projected_coordinates():
    assert positions("EPSG:32632", lat=[UTM.y, 0, None], lon=[UTM.x, 0, 1]) == close((45.1, 9.5), NOWHERE, NOWHERE)
    assert positions("EPSG:32632", point=[UTM.wkt, f"SRID=4326;{POINT.wkt}"]) == close((45.1, 9.5), (45.1, 9.5))
    assert positions("EPSG:3035", lat=[3210000], lon=[4321000]) == close((52, 10))  # its own order is northing first


@pytest.mark.parametrize(
    ("crs", "lat", "lon", "message"),
    [
        (None, UTM.y, UTM.x, r"too large to be degrees.*set input\.crs"),
        ("EPSG:32632", 45.1, 9.5, r"are degrees, but input\.crs is EPSG:32632"),
        ("EPSG:32632", UTM.x, UTM.y, "map lon to the easting"),
        ("EPSG:27700", UTM.y * 2, UTM.x * 9, r"outside the area of EPSG:27700\. Check input\.crs"),
    ],
)
def test_coordinates_that_do_not_fit_the_system_are_refused(crs, lat, lon, message):
    with pytest.raises(DataError, match=message):
        positions(crs, lat=[lat], lon=[lon])


def test_an_unknown_system_is_refused():
    with pytest.raises(SettingsError, match=r"input\.crs"):
        positions("UTM", lat=[UTM.y], lon=[UTM.x])
    with pytest.raises(DataError, match="SRID 999999"):
        positions(point=["SRID=999999;POINT(1 2)"])


def test_large_placeholders_are_not_taken_for_a_projection():
    assert positions(lat=[9999, 9999, 45], lon=[9999, 9999, 9]) == close((9999, 9999), (9999, 9999), (45, 9))


def test_the_letter_o_is_refused_by_name():
    with pytest.raises(DataError, match="letter O, which is west in Spanish"):
        positions(lat=["40°25'N"], lon=["3°42'O"])
    assert np.isnan(positions(lat=["40.4"], lon=["3.7O"])).any()


def test_a_table_with_x_and_y_is_told_to_map_lat_and_lon(read):
    with pytest.raises(DataError, match=r"input\.cell_columns: \{lat: COLUMN, lon: COLUMN\}"):
        read("user_id,timestamp,cell_id\nu,2024-05-01,A\n", "cell_id,x,y\nA,9,45\n")
