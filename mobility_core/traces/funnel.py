"""How much of the data survives each rule."""

import json
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple, TypeAlias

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
_LARGE_LOSS = 0.5  # a rule that removes less than this share of its events is not blamed


class Remaining(NamedTuple):
    """What is left after a rule."""

    users: int
    events: int


RemainingByRule: TypeAlias = dict[str, Remaining]  # for some of RULES, in one shard


def add_up(counts: Iterable[RemainingByRule]) -> pd.DataFrame:
    """`rule, users, events` left after each rule, from the counts of the shards. Rules never reached leave none."""
    users = dict.fromkeys(RULES, 0)
    events = dict.fromkeys(RULES, 0)
    for remaining_by_rule in counts:
        for rule, remaining in remaining_by_rule.items():
            users[rule] += remaining.users
            events[rule] += remaining.events
    return pd.DataFrame({"rule": list(RULES), "users": list(users.values()), "events": list(events.values())})


def blame(funnel: pd.DataFrame, settings: Settings) -> str:
    """Name the setting that removed the largest share of the events that reached it, and the remedy."""
    after = funnel.set_index("rule")["events"]
    if after["input"] == 0:
        return f"There are no events. {RULES['input']}."
    before = after.shift()
    share_removed = 1 - after / before
    rule = str(share_removed.idxmax())
    if share_removed[rule] < _LARGE_LOSS:
        return f"No setting removed much, but there are only {after['input']:,} events. Add more data."
    value = json.dumps(attrgetter(rule)(settings))
    return f"{rule} = {value} left {after[rule]:,} of {int(before[rule]):,} events. {RULES[rule]}."
