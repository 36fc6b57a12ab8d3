"""The registry as tables of text: its versions, its history, and what a retirement would do."""

from datetime import datetime

from tabulate import tabulate

from flows.registry.aliases import read_standings
from flows.registry.history import Decision
from flows.registry.retiring import Retirement
from flows.registry.versions import Registry

_EMPTY = "No model is registered. Run `dvc repro`."


def versions_table(registry: Registry) -> str:
    rows = [row for name in registry.names() for row in _version_rows(registry, name)]
    return str(tabulate(rows, headers="keys", disable_numparse=True)) if rows else _EMPTY


def history_table(registry: Registry) -> str:
    """Every decision on a champion, and every choice by hand, the oldest first."""
    standings = [standing for name in registry.names() for standing in read_standings(registry, name)]
    recorded = sorted((each for standing in standings for each in standing.recorded), key=lambda each: each.time)
    rows = [_decision_row(each, _minute(each)) for each in recorded if not each.is_routine]
    unrecorded = [standing.unrecorded for standing in standings if standing.unrecorded]
    rows += [_decision_row(each, "not yet recorded") for each in unrecorded if not each.is_routine]
    return str(tabulate(rows, headers="keys", disable_numparse=True)) if rows else _EMPTY


def retirement_text(retirement: Retirement) -> str:
    rows = [
        {
            "name": handover.holder.name,
            "alias": handover.alias,
            "from": handover.holder.title,
            "to": handover.successor.title if handover.successor else "nothing: it is no longer trained",
        }
        for handover in retirement.handovers
    ]
    moves = f"These aliases move, and their pins end:\n{tabulate(rows, headers='keys')}\n\n" if rows else ""
    labels = "".join(f"\n  {stored.label}" for stored in retirement.versions)
    return f"{moves}These versions are deleted, with their files:{labels}"


def _version_rows(registry: Registry, name: str) -> list[dict[str, str | int]]:
    aliases = registry.aliases(name)
    pinned = {standing.alias for standing in read_standings(registry, name) if standing.is_pinned}
    rows: list[dict[str, str | int]] = []
    for version in registry.versions(name):
        own_aliases = sorted(alias for alias, number in aliases.items() if number == version.number)
        labels = [f"{alias} (pinned)" if alias in pinned else alias for alias in own_aliases]
        damage_note = " (damaged)" if "damaged" in version.tags else ""
        rows.append(
            {
                "name": name,
                "version": version.number,
                "model": version.model,
                "aliases": ", ".join(labels),
                "validation accuracy": version.tags.get("accuracy_validation", ""),
                "data hash": version.tags.get("data_hash", ""),
                "format": version.tags.get("bundle_format", "") + damage_note,
            }
        )
    return rows


def _minute(decision: Decision) -> str:
    return f"{datetime.fromisoformat(decision.time):%Y-%m-%d %H:%M}"


def _decision_row(decision: Decision, when: str) -> dict[str, str | int | None]:
    return {
        "when (UTC)": when,
        "name": decision.name,
        "from": decision.before,
        "to": decision.after,
        "by": decision.by,
        "decision": decision.sentence,
    }
