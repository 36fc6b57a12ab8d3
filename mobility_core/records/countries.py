"""The country of a SIM from its ISO 3166 code, its mobile country code (MCC, of ITU-T E.212) or its IMSI."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Ints
from mobility_core.records import values
from mobility_core.records.settings import GroupCodes

NAMES_A_COUNTRY = re.compile(r"nation|country|mcc|imsi|plmn|(?<![a-z])iso(?![a-z])", re.IGNORECASE)


@cache
def _countries(codes: GroupCodes) -> dict[str, str | None]:
    table: dict[str, str | None] = {"UK": "GB", "EL": "GR"} | ({"901": None} if codes == "mcc" else {})
    for row in csv.DictReader((files(__package__) / "countries.csv").read_text("utf-8").splitlines()):
        for code in (row["alpha2"], row["alpha3"], *row["mcc" if codes == "mcc" else "numeric"].split()):
            table[code] = row["alpha2"]
    return table


def _code(label: str) -> str:
    label = unicodedata.normalize("NFKC", label).upper().removesuffix(".0").rstrip(".")
    return label[:3].zfill(3) if re.fullmatch(r"\d{1,3}|\d{3}[- ]?\d{2,3}X*", label) else label


def read_groups(columns: Sequence[pa.ChunkedArray], names: Sequence[str]) -> tuple[Ints, pa.Array]:
    """A code for each row, and its label. An IMSI names a person, so only its MCC is kept."""
    codes, texts = values.labels(columns)
    rest = "4,13" if NAMES_A_COUNTRY.search(" ".join(names)) else "11,12"
    texts = pc.replace_substring_regex(texts, rf"^(\d{{3}})\d{{{rest}}}(\.0)?$", r"\1")
    if any("imsi" in name.lower() for name in names):  # one that is hashed tells no country
        texts = values.blank(texts, values.matches(texts, r"^.{10}") & ~values.matches(texts, r"^\d{5,6}[xX*]+$"))
        texts = pc.utf8_rtrim(texts, "xX*")
    merged, texts = values.encoded(texts)
    return merged[codes], texts


def count_codes(codes: Ints, labels: pa.Array) -> Counter[str]:
    """How many rows have a `label`, and how many of these read as a country by `mcc` and by `iso`."""
    counts: Counter[str] = Counter()
    for label, rows in zip(labels.to_pylist(), np.bincount(codes, minlength=len(labels)).tolist(), strict=True):
        if label is not None:
            code = _code(label)
            counts.update(label=rows, mcc=rows * (code in _countries("mcc")), iso=rows * (code in _countries("iso")))
    return counts


def settle_codes(counts: Counter[str], names: Iterable[str]) -> GroupCodes:
    """Groups are countries if the column's name says so, or if nine rows in ten do."""
    named = " ".join(names).lower()
    if NAMES_A_COUNTRY.search(named):
        return "iso" if counts["iso"] > counts["mcc"] and not re.search("mcc|imsi|plmn", named) else "mcc"
    return "mcc" if counts["mcc"] >= 0.9 * counts["label"] > 0 else "label"


def group_of(label: str | None, codes: GroupCodes) -> str | None:
    """A country's two letters. Among countries, an unknown number is no group and any other label stays."""
    if label is None or codes == "label":
        return label
    code = _code(label)
    return _countries(codes).get(code, None if re.fullmatch(r"[-+\d.,E]*\d", code) else label)
