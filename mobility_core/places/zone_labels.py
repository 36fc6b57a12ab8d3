"""The label of each feature of a boundary file. Features that get one label make one zone."""

import re
import unicodedata

import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.places.gis_files import Layer
from mobility_core.places.gis_json import FEATURE_ID
from mobility_core.places.zone_parts import clusters

OTHERS = "(others)"
ALL = "(all)"  # the place or the group of a total
"""The label of all that lies in no zone."""
ZONE_NAME_OPTION = "--zone-name (in Python, zone_name=)"

_NAME_TITLE = re.compile(r"name|label|naam|navn|namn|nazwa|nimi|(\b|_)nom(e|bre)?(\b|_)|(\b|_)nm\b", re.IGNORECASE)
"""The titles of properties that hold names."""
_PART_TITLE = re.compile(
    r"(ogc_|orig_)?fid(_?\d+)?|objectid(_?\d+)?|[go]id|cartodb_id|globalid|index|level_\d|part.?(id|no|number)?"
    r"|(.*_)?(area|len|leng|length|perimeter)(_.*)?|(fill|stroke).*|colou?r|description|notes?",
    re.IGNORECASE,
)
"""Row numbers, measurements and styles, in which the parts of one zone may differ."""
_CODE = r"\S*\d\S*|[A-Z]{1,3}|[\W\d_]+"
"""Text that is no name: one word with a digit, an abbreviation, or something with no letter."""
_LEAST_DISTINCT_SHARE = 0.5
"""Names have at least this many distinct values a feature. What repeats more is a category, or a larger area."""
_LISTED_PROPERTIES = 40


def label_features(layer: Layer, crs: str | None, zone_name: str | None, file: str) -> list[str]:
    """Label by the property `zone_name`, or else by the one that holds names. Namesakes get different labels.

    `crs` is the system of the shapes, or None for WGS 84.
    """
    properties = _as_text(layer.properties)
    if zone_name is None:
        labels = _default_labels(properties, layer.is_geojson, file)
    else:
        title = find_property(layer.properties, zone_name)
        if title is None or title not in properties:
            raise SettingsError(f"{file} has no values for a property {zone_name}. {_advice(properties)}")
        labels = properties[title].fillna("feature " + _feature_numbers(properties))
        if _is_larger_area(title, properties):
            return _unreserved(labels)
    identities = _identities(layer.properties, properties)
    has_own_code = _has_own_code(labels, properties, identities)
    labels = _tell_namesakes_apart(labels, identities)
    return _unreserved(_tell_distant_apart(labels, ~has_own_code, layer, crs))


def find_property(properties: pd.DataFrame, wanted: str) -> str | None:
    """The property with this title, in whatever case."""
    if wanted in properties:
        return wanted
    return next((title for title in properties.columns if title.casefold() == wanted.casefold()), None)


def _as_text(properties: pd.DataFrame) -> pd.DataFrame:
    """The properties that have any value."""

    def text(value: object) -> str | None:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        words = unicodedata.normalize("NFC", str(value)).split()
        return " ".join(words) or None

    texts = {title: pd.Series(column.dropna().map(text), dtype="str") for title, column in properties.items()}
    return pd.DataFrame(texts, index=properties.index).dropna(axis="columns", how="all")


def _feature_numbers(properties: pd.DataFrame) -> pd.Series:
    return pd.Series(properties.index + 1, index=properties.index).astype("str")


def _default_labels(properties: pd.DataFrame, is_geojson: bool, file: str) -> pd.Series:
    """A feature that lacks the first of the labelling properties takes the next, and at last its number."""
    labels = _feature_numbers(properties)
    for title in reversed(_labelling_properties(properties, is_geojson, file)):
        labels = properties[title].fillna(labels)
    return labels


def _labelling_properties(properties: pd.DataFrame, is_geojson: bool, file: str) -> list[str]:
    """Only in GeoJSON does `id` come before a name under another title: other formats number their rows with it."""

    def present(*titles: str) -> list[str]:
        found = (find_property(properties, title) for title in titles)
        return [title for title in found if title]

    if present("name", "zone") or (is_geojson and present("id")):
        return present("name", "zone", "id", FEATURE_ID)
    names = _likeliest_names(properties)
    if len(names) == 1:
        return names
    if properties.columns.difference([FEATURE_ID]).empty:
        return present(FEATURE_ID)
    ids = [title for title in present("id", FEATURE_ID) if not _is_filler(properties[title])]
    if ids and not names:
        return ids
    raise SettingsError(f"It is not clear which property of {file} names the zones. {_advice(properties)}")


def _name_properties(properties: pd.DataFrame) -> list[str]:
    """The properties that hold words, and that differ between most features."""
    titles = [title for title in properties.columns if title != FEATURE_ID and not _PART_TITLE.fullmatch(title)]
    features = len(properties[titles].drop_duplicates())
    names = []
    for title in titles:
        texts = properties[title].dropna()
        holds_words = _NAME_TITLE.search(title) or texts.str.fullmatch(_CODE).mean() < 0.5
        if holds_words and texts.nunique() >= _LEAST_DISTINCT_SHARE * features:
            names.append(title)
    return names


def _likeliest_names(properties: pd.DataFrame) -> list[str]:
    """A title that says "name" decides between several, unless another property tells more features apart."""
    distinct = properties[_name_properties(properties)].nunique()
    if (distinct > 1).any():
        distinct = distinct[distinct > 1]
    titled = [title for title in distinct.index if _NAME_TITLE.search(title)]
    if titled and distinct[titled].max() == distinct.max():
        return titled
    return list(distinct.index)


def _is_filler(ids: pd.Series) -> bool:
    """Whether a tool has filled in the ids itself: with zeros, or by counting from zero."""
    counted = [str(number) for number in ids.index]
    return bool((ids == "0").all()) or ids.tolist() == counted


def _advice(properties: pd.DataFrame) -> str:
    if properties.columns.empty:
        return "Its features have no properties: give each a name."
    listed = [f"{title} ({texts.dropna().iloc[0]:.30})" for title, texts in properties.items()]
    return f"Give one of these as {ZONE_NAME_OPTION}: {', '.join(listed[:_LISTED_PROPERTIES])}."


def _is_larger_area(title: str, properties: pd.DataFrame) -> bool:
    """Whether a property tells what each feature belongs to, such as the region of a town, and not what it is."""
    name = find_property(properties, "name")
    if name and not _NAME_TITLE.search(title):
        return properties[title].nunique() < properties[name].nunique()
    names = _name_properties(properties)
    return bool(names) and title not in [name, *names]


def _identities(typed: pd.DataFrame, properties: pd.DataFrame) -> pd.DataFrame:
    """The properties in which two zones may differ, but not the parts of one. An `id` or a `code` settles it alone."""
    for wanted in ("id", "code"):
        title = find_property(properties, wanted)
        if title and properties[title].notna().all() and (properties[title] != "0").any():
            return properties[[title]]
    row_numbers = [title for title in properties.columns if _PART_TITLE.fullmatch(title)]
    identities = properties.drop(columns=row_numbers)
    if FEATURE_ID in identities:
        feature_ids = identities[FEATURE_ID]
        if _is_filler(feature_ids) or any(feature_ids.equals(properties[title]) for title in row_numbers):
            identities = identities.drop(columns=FEATURE_ID)
    return identities[[title for title in identities.columns if not _has_fractions(typed[title])]]


def _has_fractions(column: pd.Series) -> bool:
    return any(isinstance(value, float) and not value.is_integer() for value in column.dropna())


def _tell_namesakes_apart(labels: pd.Series, identities: pd.DataFrame) -> pd.Series:
    """Two towns called Castro become `Castro (Lecce)` and `Castro (Bergamo)`."""
    labels = labels.copy()
    is_shared = labels.duplicated(keep=False)
    for label, features in identities[is_shared].groupby(labels[is_shared]):
        differing = features.loc[:, features.nunique() > 1].fillna("?")
        if not differing.columns.empty:
            labels[features.index] = f"{label} (" + _qualifiers(differing) + ")"
    return labels


def _has_own_code(labels: pd.Series, properties: pd.DataFrame, identities: pd.DataFrame) -> pd.Series:
    """The features whose zone the file states, so that its parts belong together however far apart they lie.

    It does so with a label that is a code, with `zone`, `id` or `code`, or with a code that no other label has.
    """
    is_stated = labels.str.fullmatch(_CODE)
    for wanted in ("zone", "id", "code"):
        if title := find_property(properties, wanted):
            is_stated |= properties[title].notna() & (properties[title] != "0")
    for _, texts in identities.items():
        labels_a_code = labels.groupby(texts).nunique()
        if len(labels_a_code) > 1 and (labels_a_code == 1).all():
            is_stated |= texts.str.fullmatch(_CODE)
    return is_stated


def _tell_distant_apart(labels: pd.Series, is_doubtful: pd.Series, layer: Layer, crs: str | None) -> pd.Series:
    """Two towns that only their places tell apart become `Castro (feature 1)` and `Castro (feature 7)`."""
    labels = labels.copy()
    is_shared = is_doubtful & labels.duplicated(keep=False)
    numbers = _feature_numbers(layer.properties)
    shapes = pd.Series(layer.shapes, index=labels.index)
    for label, namesakes in shapes[is_shared].groupby(labels[is_shared]):
        cluster = clusters(namesakes.to_numpy(), crs)
        if len(set(cluster)) > 1:
            first_numbers = numbers[namesakes.index].groupby(cluster).transform("first")
            labels[namesakes.index] = f"{label} (feature " + first_numbers + ")"
    return labels


def _qualifiers(differing: pd.DataFrame) -> pd.Series:
    """The one property that tells all the namesakes apart, with words before codes, or else all of them together."""
    zones = len(differing.drop_duplicates())
    sufficient = [title for title in differing.columns if differing[title].nunique() == zones]
    if not sufficient:
        return differing.agg(", ".join, axis="columns")
    best = min(sufficient, key=lambda title: differing[title].str.fullmatch(_CODE).mean())
    return differing[best]


def _unreserved(labels: pd.Series) -> list[str]:
    return labels.replace(OTHERS, f"{OTHERS} (zone)").tolist()
