"""What a reader of the statistics should know, in sentences. Each function gives none if there is nothing to say."""

from collections import Counter

import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.places.zone_labels import ALL
from mobility_core.privacy import count_in_words
from mobility_core.records.countries import groups_meant
from mobility_core.records.settings import GroupCodes
from mobility_core.records.validation import UNUSABLE
from mobility_core.statistics.counting import Counts, Rules
from mobility_core.statistics.periods import Dates, as_timestamps
from mobility_core.statistics.provisional import Coverage
from mobility_core.statistics.settings import DEFAULT_FACTOR
from mobility_core.statistics.stays import UNKNOWN_GROUP

_LISTED_DATES = 10  # the most that a note names


def unusable_rows(counts: Counts) -> Counter[str]:
    return Counter({reason: counts.rejected[reason] for reason in UNUSABLE if counts.rejected[reason]})


def on_unusable_rows(counts: Counts) -> list[str]:
    reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in unusable_rows(counts).most_common())
    return [f"Beside {counts.clean_events:,} clean events, some rows cannot be used: {reasons}."] if reasons else []


def on_long_stays(stays: int, rules: Rules) -> list[str]:
    number = count_in_words(stays, rules.min_count)
    return [f"Stays over visitors.max_stay_days, left out as residents' or machines': {number}."] if stays else []


def on_coverage(coverage: Coverage, dates: Dates, rules: Rules) -> list[str]:
    sentences = [
        *_on_dates("No records", coverage.missing[dates.holds(coverage.missing)]),
        *_on_dates("Far fewer records than usual", coverage.collapsed[dates.holds(coverage.collapsed)]),
    ]
    short = [str(stretch) for stretch in coverage.short_stretches if stretch.touches(dates)]
    if short:
        sentences.append(
            f"The records of {', '.join(short[:_LISTED_DATES])} span no more than visitors.max_stay_days "
            f"({rules.visitors.max_stay_days:g}), so any residents among them count as visitors."
        )
    return sentences


def on_groups(counts: Counts, rules: Rules, codes: GroupCodes | None) -> list[str]:
    groups = set(counts.visitors["group"].unique()) - {ALL}
    if groups == {UNKNOWN_GROUP}:
        return ["No group is known. If the records have one, name its column in input.columns.group."]
    typed = set(rules.statistics.people_per_device or ()) - {DEFAULT_FACTOR}
    unused = ", ".join(sorted(label for label in typed if not groups_meant([label], groups, codes)))
    return [f"These in statistics.people_per_device name no group with a figure: {unused}."] if unused else []


def on_places(visitors: pd.DataFrame, rules: Rules) -> list[str]:
    if visitors["lat"].notna().any():
        return []
    if visitors["visitors"].isna().all():
        remedy = "Count by longer periods, and check visitors.exclude_groups and visitors.max_stay_days"
    elif rules.places.kind == "zone":
        remedy = "Count by longer periods or larger zones, and check that the zones lie where the antennas are"
    else:
        remedy = "Count by longer periods, or by zones"
    return [f"No {rules.places.kind} has enough visitors for privacy.min_count ({rules.min_count}). {remedy}."]


def _on_dates(fault: str, dates: Ints) -> list[str]:
    if not len(dates):
        return []
    listed = ", ".join(as_timestamps(dates[:_LISTED_DATES]).strftime("%Y-%m-%d"))
    more = f" and {len(dates) - _LISTED_DATES:,} more dates" if len(dates) > _LISTED_DATES else ""
    return [f"{fault} on {listed}{more}. Those dates and the ones around them are marked as provisional."]
