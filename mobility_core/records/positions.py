"""Positions in WGS 84 degrees, from the columns that hold them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from mobility_core.arrays import Bools, Ints
from mobility_core.errors import DataError, SettingsError
from mobility_core.places.crs import Positions, is_in_area_of_use, is_map_crs, is_projected, to_wgs84
from mobility_core.records import values
from mobility_core.records.angles import read_angles
from mobility_core.records.point_geometries import NO_SRID, read_points

ColumnsByRole: TypeAlias = Mapping[str, Sequence[pa.ChunkedArray]]

_LARGEST_DEGREES = 1000
"""Larger coordinates are a projection's. Smaller ones that are off the globe are slips or placeholders, as 999 is."""


class PositionKeys(NamedTuple):
    """What messages call the settings for one kind of table."""

    crs: str
    columns: str


EVENT_KEYS = PositionKeys(crs="input.crs", columns="input.columns")
CELL_KEYS = PositionKeys(crs="input.cell_crs", columns="input.cell_columns")


def read_positions(
    columns: ColumnsByRole, crs: str | None, keys: PositionKeys = EVENT_KEYS, subject: str = "the events"
) -> Positions | None:
    """From the columns of each role, or None if no role holds a position. Messages call the table `subject`.

    `crs` is the system of the coordinates, except of geometries that name their own. None stands for WGS 84.
    """
    if "point" not in columns and "lat" not in columns:
        return None
    written, srid = _as_written(columns)
    if srid is None or (srid == NO_SRID).all():
        positions = _in_degrees(written, crs, keys, subject)
    else:
        positions = _each_in_degrees(written, srid, crs, keys, subject)
    cell_can_stand_in = keys == EVENT_KEYS and "cell" in columns
    if not cell_can_stand_in and _looks_projected(positions):
        raise DataError(
            f"The coordinates of {subject} are too large to be degrees. If they are projected, set {keys.crs} to "
            "their system, such as EPSG:32632, with the easting as lon and the northing as lat. Otherwise export "
            "them again as degrees with a decimal point."
        )
    if not cell_can_stand_in and _has_hemisphere_o(columns, positions):
        raise DataError(
            f"Longitudes of {subject} have the letter O, which is west in Spanish, Italian and French, but east in "
            "German and Dutch. Replace it with W or E in the file."
        )
    return positions


def _has_hemisphere_o(columns: ColumnsByRole, positions: Positions) -> bool:
    """Only beside a latitude with N or S, for in a plain number an O is a mistyped zero."""
    is_unread = np.isnan(positions.lon)
    if "lat" not in columns or not is_unread.any():
        return False
    lat, lon = (values.plain(columns[role][0]).filter(is_unread) for role in ("lat", "lon"))
    if not _holds_text(lat) or not _holds_text(lon):
        return False
    has_o = values.matches(values.tidy(lon.combine_chunks()), r"(?i)^O *\d|\d\W*O$")
    return bool(has_o.any() and read_angles(lat.filter(has_o)).is_in("NS").any())


def _as_written(columns: ColumnsByRole) -> tuple[Positions, Ints | None]:
    """The coordinates, and for geometries the EPSG code that each names."""
    if "lat" not in columns:
        [point] = columns["point"]
        return read_points(values.plain(point))
    [lat] = columns["lat"]
    [lon] = columns["lon"]
    if lat.equals(lon):  # both roles may be mapped to one column of geometry
        points = read_points(values.plain(lat))
        if not np.isnan(points.positions.lat).all():
            return points
    return _coordinates(values.plain(lat), values.plain(lon)), None


def _coordinates(lat: pa.ChunkedArray, lon: pa.ChunkedArray) -> Positions:
    """Only rows that are not two plain numbers are read as angles. Both columns then are: 9E06 is also a number."""
    numbers = Positions(lat=values.numbers(lat), lon=values.numbers(lon))
    if not _holds_text(lat) and not _holds_text(lon):
        return numbers
    is_unread = np.isnan(numbers.lat) | np.isnan(numbers.lon)
    if not is_unread.any():
        return numbers
    angles = _angles(lat.filter(is_unread), lon.filter(is_unread))
    positions = Positions(lat=numbers.lat.copy(), lon=numbers.lon.copy())
    positions.lat[is_unread] = angles.lat
    positions.lon[is_unread] = angles.lon
    return positions


def _holds_text(column: pa.ChunkedArray) -> bool:
    """Parquet may store text as plain bytes."""
    return pa.types.is_string(column.type) or "binary" in str(column.type)


def _angles(lat_column: pa.ChunkedArray, lon_column: pa.ChunkedArray) -> Positions:
    """The hemispheres' letters say which angle is the latitude, whatever its column is called."""
    lat = read_angles(lat_column)
    lon = read_angles(lon_column)
    written = Positions(lat=lat.degrees, lon=lon.degrees)
    is_swapped = lat.is_in("EW") & lon.is_in("NS")
    is_contradictory = lat.is_in("EW") != lon.is_in("NS")
    return _blanked(written.replaced(is_swapped, written.swapped()), is_contradictory)


def _blanked(positions: Positions, rows: Bools) -> Positions:
    return Positions(lat=np.where(rows, np.nan, positions.lat), lon=np.where(rows, np.nan, positions.lon))


def _each_in_degrees(written: Positions, srid: Ints, crs: str | None, keys: PositionKeys, subject: str) -> Positions:
    """Convert each row from the system that it names, or else from `crs`."""
    positions = _in_degrees(_blanked(written, srid != NO_SRID), crs, keys, subject)
    for code in np.unique(srid[srid != NO_SRID]):
        if not is_map_crs(f"EPSG:{code}"):
            raise DataError(f"The points of {subject} have SRID {code}, which is no EPSG code. Export them in WGS 84.")
        rows = srid == code
        converted = to_wgs84(_without_origin(written.take(rows)), f"EPSG:{code}")
        positions.lat[rows] = converted.lat
        positions.lon[rows] = converted.lon
    return positions


def _without_origin(written: Positions) -> Positions:
    """In any system, 0,0 stands for unknown."""
    return _blanked(written, (written.lat == 0) & (written.lon == 0))


def _in_degrees(written: Positions, crs: str | None, keys: PositionKeys, subject: str) -> Positions:
    if crs is None:
        return written
    if not is_map_crs(crs):
        raise SettingsError(f"{keys.crs} cannot be {crs}. Give a coordinate system's code, such as EPSG:32632.")
    written = _without_origin(written)
    positions = to_wgs84(written, crs)
    if is_projected(crs):
        _check_projection(written, positions, crs, keys, subject)
    return positions


def _check_projection(written: Positions, positions: Positions, crs: str, keys: PositionKeys, subject: str) -> None:
    """Any two numbers convert to some position, so a wrong system or order would pass unnoticed."""
    is_given = _is_given(written)
    if _most(values.is_position(written.lat, written.lon), is_given):
        raise DataError(f"The coordinates of {subject} are degrees, but {keys.crs} is {crs}. Set it to null.")
    if _most(~is_in_area_of_use(positions, crs), is_given):
        if _most(is_in_area_of_use(to_wgs84(written.swapped(), crs), crs), is_given):
            remedy = f"They fit the other way round: in {keys.columns}, map lon to the easting and lat to the northing."
        else:
            remedy = f"Check {keys.crs}."
        raise DataError(f"The coordinates of {subject} lie far outside the area of {crs}. {remedy}")


def _looks_projected(positions: Positions) -> bool:
    is_large = (np.abs(positions.lat) > _LARGEST_DEGREES) | (np.abs(positions.lon) > _LARGEST_DEGREES)
    return bool(is_large.any()) and _most(is_large, _is_given(positions))


def _is_given(written: Positions) -> Bools:
    """Two numbers, and not one placeholder twice."""
    return np.asarray(np.isfinite(written.lat) & np.isfinite(written.lon) & (written.lat != written.lon))


def _most(holds: Bools, among: Bools) -> bool:
    return bool((holds & among).sum() > among.sum() / 2)
