"""GIS files (GeoJSON, TopoJSON, GeoPackage and Shapefile, zipped or not) as layers of features.

GDAL follows addresses that it finds in a file's name or contents. So it never sees the user's file: it gets a copy
under a fixed name, whose first bytes show it to be one of these formats, and from which links have been removed.
"""

import json
import re
import shutil
import warnings
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from mobility_core.arrays import Array
from mobility_core.errors import DataError
from mobility_core.files import scratch_folder
from mobility_core.places.gis_json import read_gis_json

FORMATS = "GeoJSON, TopoJSON, GeoPackage or Shapefile"
_ZIP_START = b"PK\x03\x04"
_GEOPACKAGE_START = b"SQLite format 3\x00"
_SHAPEFILE_START = b"\x00\x00\x27\x0a"
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_SHAPEFILE_ENDINGS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_MAIN_ENDINGS = (".shp", ".gpkg", ".geojson", ".topojson")


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    shapes: Array  # (features,) shapely geometries, or None
    properties: pd.DataFrame  # a row for each feature
    key: pd.Series | None  # a GeoPackage's primary key, under the name of its column
    crs: str | None  # None where the file does not say
    is_geojson: bool


ZoneSource: TypeAlias = Path | Layer
"""A boundary file, or the features of a GeoDataFrame."""


def source_name(source: ZoneSource) -> str:
    """What messages call it."""
    return source.name if isinstance(source, Layer) else str(source)


class _Copy(NamedTuple):
    """A data set that GDAL may open."""

    address: str
    crs: str | None = None  # as named in a JSON file, from which GDAL is not allowed to read it
    is_geojson: bool = False
    has_keys: bool = False


def is_gis_file(file: Path, start: bytes) -> bool:
    """Whether a file that begins with the bytes `start` is one for `read_layers`, and not a table or a workbook."""
    if start.startswith(_ZIP_START) and zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return any(member.lower().endswith(_MAIN_ENDINGS) for member in archive.namelist())
    return start.startswith((_GEOPACKAGE_START, _SHAPEFILE_START)) or bool(_JSON_START.match(start))


def read_layers(file: Path, name: str) -> list[Layer]:
    """Every layer of the file that has geometries. Messages call the file `name`, as its path may hold a user id."""
    from pyogrio.errors import DataLayerError, DataSourceError

    with scratch_folder("gis") as scratch:
        try:
            members = _unzip(file, name, scratch) if _starts_with(file, _ZIP_START) else [file]
            layers = []
            for number, member in enumerate(members):
                copy = _safe_copy(member, name, scratch / f"copy{number}")
                layers += _layers(copy, member.stem)
        except UnicodeDecodeError:
            raise DataError(
                f"{name} is not a {FORMATS} file whose text can be decoded. Export it in UTF-8, or give a Shapefile "
                "a .cpg file that names its encoding, such as 1252."
            ) from None
        except (ValueError, OSError, zipfile.BadZipFile, zlib.error, DataSourceError, DataLayerError):
            raise DataError(f"{name} is damaged, or is not a {FORMATS} file. Export it again.") from None
    return layers


def _starts_with(file: Path, start: bytes) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(start)) == start


def _unzip(file: Path, name: str, scratch: Path) -> list[Path]:
    """The main files of the data sets in an archive."""
    folder = scratch / "unzipped"
    with zipfile.ZipFile(file) as archive:
        try:
            archive.extractall(folder)
        except RuntimeError:
            raise DataError(f"{name} has a password or an unusual compression. Unpack it first.") from None
    members = [path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith(".")]
    main_files = [path for path in members if path.suffix.lower() in _MAIN_ENDINGS]
    main_files = main_files or [path for path in members if path.suffix.lower() == ".json"]
    if not main_files:
        raise DataError(f"The archive {name} holds no {FORMATS} file. Export it as one of these.")
    return main_files


def _safe_copy(file: Path, name: str, stem: Path) -> _Copy:
    if _starts_with(file, _SHAPEFILE_START):
        return _copy_shapefile(file, name, stem)
    if _starts_with(file, _GEOPACKAGE_START):
        return _copy_geopackage(file, stem)
    return _copy_json(file, name, stem)


def _copy_shapefile(file: Path, name: str, stem: Path) -> _Copy:
    parts = {path.suffix.lower(): path for path in file.parent.iterdir() if path.stem == file.stem}
    for ending in (".shp", ".shx", ".dbf"):
        if ending not in parts:
            raise DataError(f"The Shapefile {name} lacks its {ending} file. Keep all of its files together.")
    if not _starts_with(parts[".shp"], _SHAPEFILE_START):
        raise ValueError("not a Shapefile")
    for ending in parts.keys() & _SHAPEFILE_ENDINGS:
        shutil.copyfile(parts[ending], stem.with_suffix(ending))
    return _Copy(str(stem.with_suffix(".shp")))


def _copy_geopackage(file: Path, stem: Path) -> _Copy:
    copy = shutil.copyfile(file, stem.with_suffix(".gpkg"))
    latest_edits = Path(f"{file}-wal")  # SQLite keeps them here while a GIS has the file open
    if latest_edits.is_file():
        shutil.copyfile(latest_edits, f"{copy}-wal")
    return _Copy(f'GPKG:"{copy}"', has_keys=True)


def _copy_json(file: Path, name: str, stem: Path) -> _Copy:
    document = read_gis_json(file, name)
    copy = stem.with_suffix(".json")
    copy.write_text(json.dumps(document.content), encoding="utf-8")
    driver = "GeoJSON" if document.is_geojson else "TopoJSON"
    return _Copy(address=f"{driver}:{copy}", crs=document.crs, is_geojson=document.is_geojson)


def _layers(copy: _Copy, file_name: str) -> list[Layer]:
    """A data set's only layer is called after its file."""
    import pyogrio

    with warnings.catch_warnings(action="ignore"):  # GDAL remarks on rings that it has closed or turned
        names = [name for name, geometry_type in pyogrio.list_layers(copy.address) if geometry_type]
        return [_layer(copy, name, shown_name=name if len(names) > 1 else file_name) for name in names]


def _layer(copy: _Copy, name: str, shown_name: str) -> Layer:
    """Dates and times come as they are written. GDAL would take a GeoPackage's time with no offset for UTC."""
    import pyogrio
    import shapely

    about, table = pyogrio.read_arrow(
        copy.address, layer=name, return_fids=copy.has_keys, datetime_as_string=True, DATE_AS_STRING="YES"
    )
    geometry = about["geometry_name"] or "wkb_geometry"
    shapes = shapely.from_wkb(table[geometry].to_numpy(), on_invalid="fix")
    columns = table.drop_columns(geometry).to_pydict()
    properties = pd.DataFrame(columns, index=range(len(table)), dtype=object)
    key = properties.pop(about["fid_column"]) if copy.has_keys and about["fid_column"] in properties else None
    return Layer(
        name=shown_name,
        shapes=shapely.force_2d(shapes),
        properties=properties,
        key=key,
        crs=copy.crs or about["crs"],
        is_geojson=copy.is_geojson,
    )
