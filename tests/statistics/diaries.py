"""Records as diaries: `{"ann DE": ["05-06 10:00 A", ...]}`, in Rome in 2024. A name may end in a group."""

import pandas as pd

import mobility_core as mc
from tests.toys import north

ALL = "(all)"
PLACES = "ABCDEFG"  # 10 km apart
OPEN_GATE = {"min_count": 0}


def records(diary):
    rows = [
        (user, f"2024-{entry[:-2]}", entry[-1], user[-2:] if user[-2:].isupper() else None)
        for user, entries in diary.items()
        for entry in entries
    ]
    events = pd.DataFrame(rows, columns=["user_id", "timestamp", "cell_id", "nationality"])
    cells = pd.DataFrame({"cell_id": list(PLACES), "name": list(PLACES), "lon": 10.0})
    return events.astype({"nationality": "str"}), cells.assign(lat=north(10.0 * cells.index))


def stats(diary, privacy=OPEN_GATE, **options):
    """`diary` may also be the result of `records`."""
    events, cells = records(diary) if isinstance(diary, dict) else diary
    return mc.stats(events, cells, input={"timezone": "Europe/Rome"}, privacy=privacy, **options)


def figures(table, measure, place=None):
    """Those above zero, by date and place, or by date for one place."""
    rows = table[(table["group"] == ALL) & (table[measure].fillna(0) > 0)]
    by_date_and_place = {(f"{row.date:%m-%d}", row.name): getattr(row, measure) for row in rows.itertuples()}
    if place is None:
        return by_date_and_place
    return {date: figure for (date, name), figure in by_date_and_place.items() if name == place}


def flows(diary, **options):
    """By kind, and by the ends and nights that it has: the count and the visitors, of one period."""
    _, table = stats(diary, flows=True, **options)
    by_kind = {}
    for row in table.to_dict("records"):
        key = tuple(row[name] for name in ("origin_name", "destination_name", "nights") if pd.notna(row[name]))
        by_kind.setdefault(row["kind"], {})[key] = (row["count"], row["visitors"])
    return by_kind
