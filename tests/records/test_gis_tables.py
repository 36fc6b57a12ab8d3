"""Cell tables and events as layers of points in GIS files."""

import json
import socket
import zipfile
from datetime import UTC, date, datetime

import pyarrow as pa
import pyogrio
import pytest
import shapely
from pyproj import Transformer

from mobility_core.errors import DataError

EVENTS = "user_id,timestamp,cell_id\na,2024-05-01,70\nb,2024-05-01,5\n"
LATS = [45.1, 45.2]
PLACED = [pytest.approx((lat, 9.5)) for lat in LATS]


def export(path, crs="EPSG:4326", columns=None, **options):
    points = shapely.points(*Transformer.from_crs(4326, crs, always_xy=True).transform([9.5, 9.5], LATS))
    table = pa.table({**(columns or {"cell_id": [70, 5]}), "geometry": shapely.to_wkb(points)})
    pyogrio.write_arrow(table, path, geometry_name="geometry", geometry_type="Point", crs=crs, **options)
    return path


def geojson(*members, coordinates=((9.5, 45.1), (9.5, 45.2)), **outer_members):
    features = [
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": point}, **own}
        for own, point in zip(members, coordinates, strict=False)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **outer_members})


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32632"])
@pytest.mark.parametrize("ending", [".geojson", ".gpkg", ".shp"])
def test_every_format_as_a_file_in_a_folder_and_zipped(read, tmp_path, ending, crs):
    folder = tmp_path / "cells"
    folder.mkdir()
    file = export(folder / f"masts{ending}", crs)
    with zipfile.ZipFile(tmp_path / "cells.zip", "w") as archive:
        for part in folder.iterdir():
            archive.write(part, f"export/{part.name}")
    for source in (file, folder, tmp_path / "cells.zip"):
        assert read(EVENTS, source).rows("lat", "lon") == PLACED


@pytest.mark.parametrize(
    "features",
    [
        [{"properties": {"cell_id": 70}}, {"properties": {"cell_id": "5"}}],
        [{"properties": {"id": 70}}, {"properties": {"id": 5}}],
        [{"id": 70}, {"id": "5"}],
        [{"id": 5, "properties": {"cell": 70}}, {"id": 70, "properties": {"cell": 5}}],
    ],
    ids=["mixed types", "a property called id", "own ids", "own ids come last"],
)
def test_geojson_that_is_named_csv(read, write, features):
    assert read(EVENTS, write("cells.csv", geojson(*features))).rows("lat", "lon") == PLACED


@pytest.mark.parametrize(("key", "mapping"), [("cell_id", {}), ("site", {"cell": "site"})])
def test_a_geopackages_key_column(read, tmp_path, key, mapping):
    cells = export(tmp_path / "cells.gpkg", columns={key: [70, 5]}, layer_options={"FID": key})
    assert read(EVENTS, cells, cell_columns=mapping).rows("lat", "lon") == PLACED


@pytest.mark.parametrize("ending", [".geojson", ".gpkg", ".shp"])
def test_periods_and_stale_coordinates_among_the_properties(read, tmp_path, ending):
    columns = {"cell_id": [70, 5], "valid_to": [None, date(2024, 4, 30)], "lat": [1.0, 2.0], "lon": [3.0, 4.0]}
    reading = read(EVENTS, export(tmp_path / f"cells{ending}", columns=columns))
    assert (reading.rows("lat"), reading.validation.rejected) == ([45.1], {"unknown_cell": 1})


@pytest.mark.parametrize("time", [datetime(2024, 5, 1, 12), datetime(2024, 5, 1, 10, tzinfo=UTC)], ids=["local", "UTC"])
@pytest.mark.parametrize("ending", [".geojson", ".gpkg"])
@pytest.mark.filterwarnings("ignore:Non-conformant content")
def test_events_as_a_layer(read, tmp_path, ending, time):
    events = export(tmp_path / f"events{ending}", columns={"user_id": ["a", "b"], "timestamp": [time, time]})
    assert read(events).rows("time", "lat") == [("2024-05-01 10:00:00", lat) for lat in LATS]


def test_projected_geojson_with_and_without_its_system(read):
    features = [{"id": 70}, {"id": 5}]
    coordinates = [(500000, 4982950.4), (0, 0)]
    named = geojson(*features, coordinates=coordinates, crs={"type": "name", "properties": {"name": "EPSG:32632"}})
    unnamed = geojson(*features, coordinates=coordinates)
    for reading in (read(EVENTS, named), read(EVENTS, unnamed, cell_crs="EPSG:32632")):
        assert reading.rows("lat", "lon") == [pytest.approx((45, 9))]
        assert reading.validation.cell_files[0].rejected == {"bad_position": 1}


@pytest.mark.parametrize("mapping", [{}, {"point": "geom"}, {"lat": "geom", "lon": "geom"}])
def test_a_column_of_wkt(read, mapping):
    text = "user_id,timestamp,geom\nu,2024-05-01,POINT (9.5 45.1)\n"
    assert read(text, columns=mapping).rows("lat", "lon") == [(45.1, 9.5)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"time": 1}\n{"time": 2}\n', "not a GeoJSON.*CSV or Parquet"),
        (shapely.to_geojson(shapely.box(9, 45, 10, 46)), "no layer of points"),
        (b"\x00\x00\x27\x0a", r"lacks its \.shx"),
    ],
    ids=["JSON lines", "polygon", "lone .shp"],
)
def test_a_refusal_speaks_of_no_zones_and_shows_no_user(read, write, content, cause):
    with pytest.raises(DataError, match=cause) as error:
        read(write("SECRET.shp", content), columns={"user": "(file)"})
    assert "SECRET" not in str(error.value)
    assert "zone" not in str(error.value)


def test_a_link_in_a_cell_table_is_not_followed(read, monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        link = {"type": "link", "properties": {"href": f"http://127.0.0.1:{server.getsockname()[1]}/crs"}}
        with pytest.raises(DataError, match="link, which is not followed"):
            read(EVENTS, geojson({"id": 70}, crs=link))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
