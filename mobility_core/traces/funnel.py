"""How much of the data survives each rule."""

import json
from collections.abc import Iterable
from operator import attrgetter

import pandas as pd

from mobility_core.settings import Settings

RULES = {  # in order, each with what to do when it removes too much
    "input": "Check the rejected rows in the validation report",
    "visitors.exclude_groups": "Exclude fewer groups",
    "visitors.max_stay_days": "Raise it, or set it to null",
    "discretize.min_events": "Lower it, or raise discretize.resolution_km",
    "discretize.min_users": "Lower it, or raise discretize.resolution_km",
    "visitors.drop_stationary": "Lower discretize.resolution_km or discretize.step_minutes, or set it to false",
    "window": "A window needs that many steps with no gap, and one more. Lower it, or raise discretize.step_minutes",
}


def add_up(counts: Iterable[dict[str, tuple[int, int]]]) -> pd.DataFrame:
    """`rule, users, events` left after each rule, from the counts of the shards. Rules never reached leave none."""
    rows = [(rule, *left) for shard in counts for rule, left in shard.items()]
    table = pd.DataFrame(rows, columns=["rule", "users", "events"]).groupby("rule").sum()
    return table.reindex(list(RULES), fill_value=0).astype(int).reset_index()


def blame(funnel: pd.DataFrame, settings: Settings) -> str:
    """Name the setting that removed the largest share of what reached it, and the remedy."""
    reached = funnel["events"].shift()
    if not funnel["events"].iloc[0]:
        return f"There are no events. {RULES['input']}."
    worst = int((funnel["events"] / reached).argmin())
    rule = str(funnel["rule"].iloc[worst])
    setting = json.dumps(attrgetter(rule)(settings))
    left, before = funnel["events"].iloc[worst], int(reached.iloc[worst])
    if left > before / 2:
        return f"No setting removed much, but there are only {funnel['events'].iloc[0]:,} events. Add more data."
    return f"{rule} = {setting} left {left:,} of {before:,} events. {RULES[rule]}."
