"""What messages and reports call a file of events.

A file or a folder may be named after a user, and one that is empty or damaged cannot tell whether it is. So a name
keeps only the parts that are known to be no id.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_COMMON_WORDS = (
    *("call", "calls", "cdr", "cdrs", "data", "delivery", "event", "events", "export", "exports", "extract", "feed"),
    *("gps", "inbound", "raw", "records", "roamers", "roaming", "sample", "sms", "trajectory", "visitors", "voice"),
    *("daily", "date", "day", "dt", "hour", "month", "monthly", "part", "week", "weekly", "year"),
)
_ENDINGS = (
    *("csv", "tsv", "txt", "dat", "log", "plt", "parquet", "snappy", "xls", "xlsx", "ods", "json", "geojson", "gpkg"),
    *("shp", "zip", "gz", "bz2", "zst"),
)
FILE_ENDINGS = re.compile(rf"(\.({'|'.join(_ENDINGS)}))+$", re.IGNORECASE)

_YEAR = r"20[0-4]\d"
_MONTH = r"(?:0[1-9]|1[0-2])"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_HARMLESS = (
    rf"{_YEAR}[-_]?{_MONTH}[-_]?{_DAY}",
    rf"{_YEAR}-{_MONTH}",
    r"(?:year|month|week|day|hour)=\d{1,4}",
    r"(?:part|simulated)-\d{1,5}",  # as Spark, Arrow and the simulator number their files
    *_COMMON_WORDS,
    *_ENDINGS,
)
_HARMLESS_PART = re.compile(rf"(?<![^\W_])({'|'.join(_HARMLESS)})(?![^\W_])", re.IGNORECASE)  # as a whole word
_WORDS = re.compile(r"[^/._ =-]+(?:[._ =-]+[^/._ =-]+)*")  # with the separators between them
_NUMBERED = re.compile(r" \(file \d+\)")


def masked(path: str) -> str:
    """With `*` for all but dates and common words: `ann/calls_2024-05-01_7.csv` is `*/calls_2024-05-01_*.csv`."""
    pieces = _HARMLESS_PART.split(path)
    return "".join(piece if _HARMLESS_PART.fullmatch(piece) else _WORDS.sub("*", piece) for piece in pieces)


def public_name(path: str, number: int) -> str:
    """The masked path, and if that hides anything, the file's number among those of its snapshot."""
    shown = masked(path)
    return path if shown == path else f"{shown} (file {number})"


@contextmanager
def naming_no_user() -> Iterator[None]:
    """Mask the path in an error of the system."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise OSError(error.errno, error.strerror, masked(str(error.filename))) from None


def has_masked_name(message: str) -> bool:
    return bool(_NUMBERED.search(message))
