"""How numbers and labels are written on the page. A number that is missing or withheld is written as a dash."""

from datetime import date
from typing import Any

import pandas as pd

from mobility_core.units import MINUTES_PER_HOUR

DASH = "–"


def percent(share: Any) -> str:
    return DASH if pd.isna(share) else f"{share:.1%}"


def points(gain: Any) -> str:
    """A difference of two shares, in percentage points and with its sign."""
    if pd.isna(gain):
        return DASH
    in_points = 100 * float(gain)
    if round(in_points, 1) == 0:
        return "0.0"
    return with_minus_signs(f"{in_points:+.1f}")


def count(number: Any) -> str:
    return DASH if pd.isna(number) else f"{number:,.0f}"


def decimal(number: Any) -> str:
    """With two decimals below ten, and one from there on."""
    if pd.isna(number):
        return DASH
    decimals = 2 if abs(number) < 10 else 1
    return f"{number:,.{decimals}f}"


def duration(minutes: int) -> str:
    """Such as `hour`, `6 hours` or `90 minutes`, to follow "the next"."""
    hours, odd_minutes = divmod(minutes, MINUTES_PER_HOUR)
    if odd_minutes:
        return "minute" if minutes == 1 else f"{minutes} minutes"
    return "hour" if hours == 1 else f"{hours} hours"


def day(when: date) -> str:
    """Such as `5 Jan 2024`."""
    return f"{when.day} {when:%b %Y}"


def with_minus_signs(text: str) -> str:
    """The typographer's minus sign in place of each hyphen."""
    return text.replace("-", "−")


def one_line(label: str, max_length: int) -> str:
    """A label from the data, without control characters and cut short if need be."""
    label = "".join(character if character.isprintable() else " " for character in label)
    return label if len(label) <= max_length else label[: max_length - 1] + "…"
