"""The country of a SIM from its ISO 3166 code, its mobile country code (MCC, of ITU-T E.212) or its IMSI."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Ints
from mobility_core.records import values
from mobility_core.records.settings import GroupCodes

COUNTRY_TABLE = "countries.csv"
EUROPEAN_UNION_CODES = {"UK": "GB", "EL": "GR"}
INTERNATIONAL_MCC = "901"
"""Satellites, ships and machines, which belong to no country."""
COUNTRY_SHARE = 0.9
"""A column whose name tells nothing holds countries if this share of its rows do."""
OWN_CELL_SHARE = 0.999
"""An MCC that begins the cell's id on this share of the rows is the network's. Among SIMs, more would be roamers."""
MCC_DIGITS = 3

NAMES_A_COUNTRY = re.compile(r"nation|country|mcc|imsi|plmn|(?<![a-z])iso(?![a-z])", re.IGNORECASE)
NAMES_AN_MCC = re.compile(r"mcc|imsi|plmn", re.IGNORECASE)
NAMES_ISO = re.compile(r"(?<![a-z])iso(?![a-z])", re.IGNORECASE)
NUMERIC_CODE = re.compile(r"(?P<short>\d{1,3})|(?P<mcc>\d{3})[- ]?\d{2,3}X*")
"""A country's number, alone or before a network's."""
ANY_NUMBER = re.compile(r"[-+\d.,E]*\d")
WHOLE_IMSI = r"^(\d{3})\d{11,12}$"
PART_OF_IMSI = r"^(\d{3})\d{4,13}$"
MASKED_IMSI = r"^\d{5,6}[xX*]+$"
LONG_ID = r"^.{10}"


def read_groups(columns: Sequence[pa.ChunkedArray], names: Sequence[str]) -> values.Encoded:
    """Each row's label, from the columns with these names. Beside an IMSI, an MCC counts only if the IMSI is hashed."""
    if [name.strip().lower() for name in names] == ["imsi", "mcc"]:
        imsi, mcc = columns
        codes, from_imsi, from_mcc = values.paired(_labels([imsi], "imsi"), _labels([mcc], "mcc"))
        texts = pc.coalesce(from_imsi, from_mcc)
    else:
        codes, texts = _labels(columns, " ".join(names))
    merged_codes, distinct = values.encoded(texts)
    return values.Encoded(merged_codes[codes], distinct)


def _labels(columns: Sequence[pa.ChunkedArray], title: str) -> values.Encoded:
    """An IMSI names a person, so only its MCC is kept."""
    codes, texts = values.labels(columns)
    texts = pc.replace_substring_regex(texts, PART_OF_IMSI if NAMES_A_COUNTRY.search(title) else WHOLE_IMSI, r"\1")
    if "imsi" in title.lower():
        is_hashed = values.matches(texts, LONG_ID) & ~values.matches(texts, MASKED_IMSI)
        texts = pc.utf8_rtrim(values.blank(texts, is_hashed), "xX*")
    return values.Encoded(codes, texts)


def count_own_cells(mcc: pa.ChunkedArray, cells: values.Encoded) -> Counter[str]:
    """Of the rows with a cell and a known MCC, those whose cell id begins with it (`own`), and the `other` ones."""
    codes, mccs = values.labels([mcc])
    is_country = values.mask(pc.is_in(mccs, pa.array(list(_countries("mcc")))))
    is_counted = is_country[codes] & values.mask(cells.values.is_valid())[cells.codes]
    cell_countries = pc.utf8_slice_codeunits(cells.values, 0, MCC_DIGITS)
    is_own = values.numbers(mccs)[codes] == values.numbers(cell_countries)[cells.codes]
    return Counter(own=int(np.sum(is_counted & is_own)), other=int(np.sum(is_counted & ~is_own)))


def mcc_is_the_cells(counts: Counter[str]) -> bool:
    """Whether an `mcc` is the serving network's, and not the SIM's. `counts` are those of `count_own_cells`."""
    return counts["own"] > 0 and counts["own"] >= OWN_CELL_SHARE * counts.total()


def count_codes(codes: Ints, labels: pa.Array) -> Counter[str]:
    """How many rows have a `label`, how many of these are a `number`, and how many are a country by `mcc` or `iso`."""
    counts: Counter[str] = Counter()
    rows_by_label = np.bincount(codes, minlength=len(labels)).tolist()
    for label, rows in zip(labels.to_pylist(), rows_by_label, strict=True):
        if label is None:
            continue
        counts["label"] += rows
        code = _code(label)
        if code.isdecimal():
            counts["number"] += rows
        if code in _countries("mcc"):
            counts["mcc"] += rows
        if code in _countries("iso"):
            counts["iso"] += rows
    return counts


def settle_codes(counts: Counter[str], names: Iterable[str]) -> GroupCodes:
    """Groups are countries if the column's name says so, or if most rows do. `counts` are those of `count_codes`."""
    title = " ".join(names)
    if NAMES_AN_MCC.search(title):
        return "mcc"
    fits_mcc = counts["label"] and counts["mcc"] >= COUNTRY_SHARE * counts["label"]
    if not fits_mcc and not NAMES_A_COUNTRY.search(title):
        return "label"
    if counts["iso"] == counts["mcc"]:  # no number is in only one of the two lists
        return "iso" if counts["number"] and NAMES_ISO.search(title) else "mcc"
    return "iso" if counts["iso"] > counts["mcc"] else "mcc"


def are_unnamed_numbers(counts: Counter[str], names: Iterable[str]) -> bool:
    """Whether the groups are numbers in a column whose name does not say that they are MCCs."""
    return counts["number"] > 0 and not NAMES_AN_MCC.search(" ".join(names))


def group_of(label: str | None, codes: GroupCodes) -> str | None:
    """A country's two letters. Among countries, an unknown number is no group and any other label stays."""
    if label is None or codes == "label":
        return label
    code = _code(label)
    if code in _countries(codes):
        return _countries(codes)[code]
    return None if ANY_NUMBER.fullmatch(code) else label


def groups_meant(typed: Collection[str], groups: Iterable[str], codes: GroupCodes | None) -> list[str]:
    """Those of the data's `groups` that a user means by any of the `typed` ones.

    A group can be typed in any case, or by another code of its country. A number is an MCC, unless `codes` says that
    the files had ISO's numbers.
    """
    labels = {label.strip().casefold() for label in typed}
    countries = set() if codes == "label" else {group_of(label, codes or "mcc") for label in labels}
    return [group for group in groups if group.casefold() in labels or group in countries]


def match_group(typed: str | int, groups: Collection[str], codes: GroupCodes | None) -> str:
    """A typed group as the data spells it. It stays as typed if the data has that very group, or no single match."""
    label = str(typed)  # from Python, an MCC may come as a number
    meant = groups_meant([label], groups, codes)
    return meant[0] if len(meant) == 1 and label not in groups else label


@cache
def _countries(codes: GroupCodes) -> dict[str, str | None]:
    """The two letters of each code, where numbers are of the kind `codes`."""
    table: dict[str, str | None] = dict(EUROPEAN_UNION_CODES)
    if codes == "mcc":
        table[INTERNATIONAL_MCC] = None
    lines = (files(__package__) / COUNTRY_TABLE).read_text("utf-8").splitlines()
    for row in csv.DictReader(lines):
        numbers = row["mcc"] if codes == "mcc" else row["numeric"]
        for code in (row["alpha2"], row["alpha3"], *numbers.split()):
            table[code] = row["alpha2"]
    return table


def _code(label: str) -> str:
    """A label as the table of countries would spell it."""
    code = unicodedata.normalize("NFKC", label).upper().rstrip(".")
    if numeric := NUMERIC_CODE.fullmatch(code):
        return numeric["mcc"] or numeric["short"].zfill(3)
    return code
