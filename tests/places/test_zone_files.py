"""Boundary files in each format and coordinate system, and the labels of their zones."""

import json
import socket
import zipfile

import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely
from pyproj import Transformer

from mobility_core.errors import DataError, SettingsError
from mobility_core.places.zone_files import read_zones
from mobility_core.places.zones import Zones

TOWNS = {"Città": shapely.box(8.9, 44.95, 9.1, 45.05), "Colle": shapely.box(8.9, 45.05, 9.1, 45.25)}
LAT = np.array([45.0, 45.1, 45.2, 45.3])
LON = np.full(4, 9.0)
PLACED = ["Città", "Colle", "Colle", "(others)"]


def projected(shape, crs):
    return shapely.transform(shape, Transformer.from_crs(4326, crs, always_xy=True).transform, interleaved=False)


def export(path, crs="EPSG:4326", zones=TOWNS, title="COMUNE", **options):
    shapes = [projected(shape, crs) for shape in zones.values()]
    table = pa.table({"Id": [0] * len(zones), title: list(zones), "geometry": shapely.to_wkb(shapes)})
    if path.suffix == ".geojson":
        table = table.drop_columns("Id")
    pyogrio.write_arrow(table, path, geometry_name="geometry", geometry_type="Unknown", crs=crs, **options)
    return path


def zone_of_each_location(file, zone_name=None):
    zones = Zones.read(file, LAT, LON, zone_name)
    zone = zones.members.set_index("area")["zone"][zones.area]
    return zones.table["name"][zone].tolist()


def feature(number, properties, **members):
    shape = shapely.box(number, 45, number + 0.5, 46)
    return {"type": "Feature", "properties": properties, "geometry": shapely.geometry.mapping(shape), **members}


@pytest.fixture
def geojson(tmp_path):
    def write(features, **members):
        path = tmp_path / "zones.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
        return path

    return write


@pytest.fixture
def labels(geojson):
    def read(*properties, zone_name=None, ids=None):
        features = [feature(number, each) for number, each in enumerate(properties)]
        if ids:
            features = [each | {"id": own} for each, own in zip(features, ids, strict=True)]
        return list(read_zones(geojson(features), zone_name))

    return read


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32632", "EPSG:3035", "EPSG:4258"])
@pytest.mark.parametrize("ending", [".geojson", ".gpkg", ".shp"])
def test_every_format_in_every_coordinate_system(tmp_path, ending, crs):
    assert zone_of_each_location(export(tmp_path / f"towns{ending}", crs)) == PLACED


def test_a_shapefile_in_a_folder_of_an_archive(tmp_path):
    export(tmp_path / "towns.shp", "EPSG:32632", encoding="cp1252")
    parts = list(tmp_path.iterdir())
    with zipfile.ZipFile(tmp_path / "limits!2024.zip", "w") as archive:
        archive.writestr("__MACOSX/limits/._TOWNS.SHP", "resource fork")
        archive.writestr("metadata.json", "{}")
        for part in parts:
            archive.write(part, f"limits/{part.name.upper()}")
    assert zone_of_each_location(tmp_path / "limits!2024.zip") == PLACED


def test_a_shapefile_that_does_not_name_its_encoding(tmp_path):
    file = export(tmp_path / "towns.shp", encoding="cp1252")
    file.with_suffix(".cpg").unlink()
    with pytest.raises(DataError, match=r"\.cpg file that names its encoding, such as 1252"):
        read_zones(file)
    file.with_suffix(".cpg").write_text("1252")
    assert list(read_zones(file)) == list(TOWNS)


@pytest.mark.parametrize(("ending", "message"), [(".prj", r"not degrees.*\.prj"), (".dbf", r"lacks its \.dbf")])
def test_a_shapefile_that_lacks_a_part(tmp_path, ending, message):
    file = export(tmp_path / "towns.shp", "EPSG:32632")
    file.with_suffix(ending).unlink()
    with pytest.raises(DataError, match=message):
        read_zones(file)


@pytest.mark.parametrize(
    "encoding",
    [
        {"arcs": [[[8.9, 44.95], [9.1, 44.95], [9.1, 45.05], [8.9, 45.05], [8.9, 44.95]]]},
        {
            "arcs": [[[0, 0], [2, 0], [0, 1], [-2, 0], [0, -1]]],
            "transform": {"scale": [0.1, 0.1], "translate": [8.9, 44.95]},
        },
    ],
)
@pytest.mark.parametrize("label", [{"properties": {"name": "Porto"}}, {"id": "Porto"}])
def test_topojson(tmp_path, encoding, label):
    objects = {"z": {"type": "GeometryCollection", "geometries": [{"type": "Polygon", "arcs": [[0]], **label}]}}
    file = tmp_path / "zones.topo.json"
    file.write_text(json.dumps({"type": "Topology", "objects": objects, **encoding}))
    assert zone_of_each_location(file) == ["Porto", "(others)", "(others)", "(others)"]


def test_several_layers_are_never_chosen_between_by_chance(tmp_path):
    file = export(tmp_path / "limits.gpkg", zones={"mast": shapely.Point(9, 45)}, layer="masts")
    export(file, layer="towns")
    assert zone_of_each_location(file) == PLACED
    export(file, zones={"Nord": shapely.box(8, 44, 10, 46)}, title="REGIONE", layer="regions")
    with pytest.raises(DataError, match=r"towns \(Id, COMUNE\); regions \(Id, REGIONE\)"):
        read_zones(file)
    assert zone_of_each_location(file, "comune") == zone_of_each_location(file, "towns.COMUNE") == PLACED
    assert zone_of_each_location(file, "REGIONE") == ["Nord"] * 4


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ([{"NAME": "A", "zone": "x"}, {"zone": "B"}, {"id": 7}, {}], ["A", "B", "7", "4"]),
        ([{"id": "007", "district": "Porto"}, {"id": "7", "district": "Colle"}], ["007", "7"]),
        ([{"name": 1}, {"name": "Colle"}], ["1", "Colle"]),
        ([{"name": "2024/05/01"}, {"name": "2024/05/02"}], ["2024/05/01", "2024/05/02"]),
        ([None, {}], ["1", "2"]),
        ([{"district": "Porto", "district_no": 2}, {"district": "Colle", "district_no": 1}], ["Porto", "Colle"]),
        ([{"nuts": "ITC4C", "town": "Porto", "in": "Italy"}, {"nuts": "ITC4D", "town": "Colle", "in": "Italy"}], None),
        ([{"nom": "Porto", "mayor": "Rossi"}, {"nom": "Colle", "mayor": "Verdi"}], None),
        ([{"NAME_0": "Italy", "NAME_1": "Porto"}, {"NAME_0": "Italy", "NAME_1": "Colle"}], None),
        ([{"name": "(others)"}], ["(others) (zone)"]),
    ],
)
def test_the_label_when_none_is_asked_for(labels, properties, expected):
    assert labels(*properties) == (expected or ["Porto", "Colle"])


def test_a_features_own_id_labels_it_only_where_it_has_no_name(labels):
    assert labels({"people": 5}, {"people": 9}, ids=[20, "x"]) == ["20", "x"]
    assert labels({"district": "Porto"}, {"district": "Colle"}, ids=["0", "1"]) == ["Porto", "Colle"]


@pytest.mark.parametrize(
    ("properties", "zone_name", "listed"),
    [
        ([{"no": 2}, {"no": 1}], None, r"--zone-name.*zone_name=.*no \(2\)"),
        ([{"it": "Bolzano", "de": "Bozen"}, {"it": "Merano", "de": "Meran"}], None, r"it \(Bolzano\), de \(Bozen\)"),
        ([{"name": "Porto"}], "nome", r"nome.*name \(Porto\)"),
    ],
)
def test_where_the_label_is_unclear_the_properties_are_listed(labels, properties, zone_name, listed):
    with pytest.raises(SettingsError, match=listed):
        labels(*properties, zone_name=zone_name, ids=[0, 1][: len(properties)])


@pytest.mark.parametrize("zone_name", [None, "name"])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"id": "001"}, {"id": "002"}, ["Castro (001)", "Castro (002)"]),
        ({"PRO_COM": 75096}, {"PRO_COM": 16065}, ["Castro (75096)", "Castro (16065)"]),
        ({"istat": 75, "prov": "Lecce"}, {"istat": 16, "prov": "Bergamo"}, ["Castro (Lecce)", "Castro (Bergamo)"]),
        ({}, {}, ["Castro"]),
        ({"id": 1, "island": "Lido"}, {"id": 1, "island": "Murano"}, ["Castro"]),
        ({"OBJECTID": 1, "Shape_Area": 5, "km2": 0.5}, {"OBJECTID": 2, "Shape_Area": 7, "km2": 0.7}, ["Castro"]),
    ],
)
def test_namesakes_stay_apart_and_parts_stay_together(labels, first, second, expected, zone_name):
    assert labels({"name": "Castro", **first}, {"name": "Castro", **second}, zone_name=zone_name) == expected


def town(lat, **properties):
    """About 10 km across."""
    return feature(0, properties) | {"geometry": shapely.geometry.mapping(shapely.box(9, lat, 9.1, lat + 0.1))}


@pytest.mark.parametrize("title", [None, "OBJECTID", "fid", "Shape_Area"])
def test_distant_namesakes_stay_apart_and_an_island_stays_with_its_town(geojson, title):
    towns = [
        town(lat, name="Castro", **({title: row} if title else {})) for row, lat in enumerate([45, 45.4, 45.55], 1)
    ]
    zones = read_zones(geojson(towns))
    assert list(zones) == ["Castro (feature 1)", "Castro (feature 2)"]
    assert len(zones["Castro (feature 2)"].geoms) == 2


@pytest.mark.parametrize("title", ["id", "PRO_COM"])
def test_distant_parts_with_one_code_stay_together(geojson, title):
    towns = [town(45, name="Isole", **{title: 20}), town(46, name="Isole", **{title: 20})]
    assert list(read_zones(geojson([*towns, town(47, name="Colle", **{title: 21})]))) == ["Isole", "Colle"]


def test_features_own_ids_tell_namesakes_apart_unless_they_only_count_rows(labels):
    twins = [{"name": "Castro"}] * 2
    assert labels(*twins, ids=[75, 16]) == ["Castro (75)", "Castro (16)"]
    assert labels(*twins, ids=["0", "1"]) == ["Castro"]


@pytest.mark.parametrize("title", ["name", "COMUNE"])
def test_a_larger_area_joins_its_towns(labels, title):
    towns = [{title: f"Borgo {number}", "region": ("North", "South")[number % 2]} for number in range(6)]
    assert labels(*towns, zone_name="region") == ["North", "South"]


def test_features_with_no_geometry_are_skipped(geojson):
    nowhere = {"type": "Feature", "properties": {"name": "Abroad"}, "geometry": None}
    assert list(read_zones(geojson([nowhere, feature(9, {"name": "Porto"})]))) == ["Porto"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bare_geometry_in_another_encoding(tmp_path, encoding):
    file = tmp_path / "zone.json"
    file.write_text(shapely.to_geojson(TOWNS["Colle"]), encoding=encoding)
    assert read_zones(file)["1"].equals(TOWNS["Colle"])


@pytest.mark.parametrize(
    ("rings", "area"),
    [
        (
            [[[8, 44, 5], [8, 46, 5], [10, 46, 5], [10, 44, 5], [8, 44, 5]], [[9, 45], [9.5, 45], [9, 45.5], [9, 45]]],
            3.875,
        ),
        ([[[8, 44], [10, 46], [10, 44], [8, 46], [8, 44]]], 2),
        ([[[8, 44], [8, 46], [10, 46], [10, 44], [11, 44], [10, 44]]], 4),
    ],
    ids=["clockwise, with heights and a hole", "crossing itself", "open, with a spike"],
)
def test_shapes_come_out_as_rfc_7946_wants_them(geojson, rings, area):
    [shape] = read_zones(geojson([{"type": "Feature", "geometry": {"type": "Polygon", "coordinates": rings}}])).values()
    assert shape.is_valid
    assert not shape.has_z
    assert shape.area == pytest.approx(area)
    for polygon in shapely.get_parts(shape):
        assert polygon.exterior.is_ccw
        assert not any(hole.is_ccw for hole in polygon.interiors)


def test_a_projected_zone_is_cut_at_the_antimeridian(tmp_path):
    file = export(tmp_path / "fiji.gpkg", "EPSG:3460", {"Taveuni": shapely.box(179.8, -17, 180.2, -16.6)})
    shape = read_zones(file)["Taveuni"]
    assert shapely.contains_xy(shape, [179.9, -179.9, 0], -16.8).tolist() == [True, True, False]


@pytest.mark.parametrize("content", [b"", b"[]", b"name,wkt\n", b'{"type": "Fea', b"PK\x03\x04", b"SQLite format 3\0"])
def test_what_is_no_boundary_file_is_refused(tmp_path, content):
    file = tmp_path / "zones.geojson"
    file.write_bytes(content)
    with pytest.raises(DataError, match="damaged, or is not a GeoJSON, TopoJSON, GeoPackage or Shapefile"):
        read_zones(file)


@pytest.mark.parametrize("damage", [None, "n/a", float("nan")])
def test_a_damaged_feature_is_never_skipped_or_bent(geojson, damage):
    ring = [[8, 44], [damage, 46], [10, 46], [8, 44]]
    damaged = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    objects = {"z": {"type": "Polygon", "arcs": [[0]]}}
    for members in ({}, {"type": "Topology", "arcs": [ring], "objects": objects}):
        with pytest.raises(DataError, match="damaged"):
            read_zones(geojson([feature(9, {}), damaged], **members))


def test_a_feature_need_not_say_that_it_is_one(geojson):
    assert list(read_zones(geojson([feature(8, {}, type="feature"), feature(9, {})]))) == ["1", "2"]


def test_no_address_in_a_file_or_its_name_is_followed(tmp_path, geojson, monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/zones"
        link = {"type": "link", "properties": {"href": url}}
        with pytest.raises(DataError, match="link"):
            read_zones(geojson([feature(9, {})], crs=link))
        linked = feature(9, {})
        linked["geometry"]["CRS"] = link
        with pytest.raises(DataError, match="link"):
            read_zones(geojson([linked]))
        assert list(read_zones(geojson([feature(9, {})], crs={"type": "name", "properties": {"name": url}}))) == ["1"]

        virtual = f'<OGRVRTDataSource><OGRVRTLayer name="z"><SrcDataSource>{url}</SrcDataSource></OGRVRTLayer>'
        for name in ("zones.vrt", "zones.shp", "zones.gpkg"):
            (tmp_path / name).write_text(virtual + "</OGRVRTDataSource>")
            with pytest.raises(DataError, match="is not a GeoJSON"):
                read_zones(tmp_path / name)
        with pytest.raises(SettingsError, match="not a file"):
            read_zones(tmp_path / f"/vsicurl/{url}")

        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
