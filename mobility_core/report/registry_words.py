"""What a run did to the registry, in the words that the log, Prefect and the report share."""

from collections.abc import Mapping
from typing import Any


def changes_text(outcome: Mapping[str, Any]) -> str:
    """`outcome` is a task's entry in `reports/registry.json`. That of release 0.1.0 gives no text."""
    if "changes" not in outcome:
        return ""
    if outcome["experiment"]:
        return f"The experiment {outcome['experiment']} logged its runs, and changed nothing in the registry."
    skipped = [f"Version {number} is damaged, and was skipped." for number in outcome["damaged"]]
    return " ".join([*skipped, *(outcome["changes"] or ["This run changed nothing in the registry."])])
