"""What a message or a page may show of the summary tables, which hold exact counts and every label."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from mobility_core.privacy import publish, publish_count
from mobility_core.records.gate.checks import Check
from mobility_core.records.validation import Summaries

WITHHELD = "(withheld)"
LABELS = {"cells": "cell", "groups": "group"}  # the tables whose rows are named by something that people hold
SUBSETS_OF_USERS = ("returning_users", "unknown_users")  # may be small where `users` is not
SHARE_OF_USERS = "share_of_users"  # of all users, in the table of groups
CALENDAR = ("day", "weekday")  # tell nothing of anybody


@dataclass(frozen=True)
class Disclosure:
    tables: Summaries
    min_count: int

    def rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows of a table as they may be published, with null for all that stands for too few people."""
        if "users" not in rows:
            return rows
        shown = rows
        for people in SUBSETS_OF_USERS:
            if people in rows:
                shown = self._publish(shown, people, figures=[])
        figures = [name for name in rows.columns if name not in ("users", *CALENDAR)]
        shown = self._publish(shown, "users", figures)
        if SHARE_OF_USERS in rows and rows["users"].any():  # the true share would give the true count back
            everyone = round((rows["users"] / rows[SHARE_OF_USERS]).max())
            shown[SHARE_OF_USERS] = shown["users"].astype(float) / (publish_count(everyone, self.min_count) or 1)
        return shown

    def observed(self, check: Check, value: Any) -> Any:
        """A figure or a list that was worked out from a whole table, as it may be published. None if it may not."""
        if self.min_count <= 1 or (check.table == "days" and isinstance(value, date)):
            return value
        column = check.arguments.get("column")
        if column in ("users", *SUBSETS_OF_USERS):
            return publish_count(round(float(value)), self.min_count) if isinstance(value, Real) else None
        if column == SHARE_OF_USERS:
            return None
        if isinstance(value, Real) and float(value) >= self.min_count:
            return value
        whole = self.tables[check.table]
        has_withheld_values = self.rows(whole).isna().to_numpy().sum() > whole.isna().to_numpy().sum()
        return None if has_withheld_values else value

    def text(self, text: str) -> str:
        """Without the labels that few people hold."""
        for label in self._rare_labels:
            if label in text:
                text = re.sub(rf"(?<!\w){re.escape(label)}(?!\w)", WITHHELD, text)
        return text

    @cached_property
    def _rare_labels(self) -> list[str]:
        labels = []
        for name, column in LABELS.items():
            if name in self.tables:
                table = self.tables[name]
                labels += table.loc[self.rows(table)[column].isna(), column].tolist()
        return labels

    def _publish(self, rows: pd.DataFrame, people: str, figures: list[str]) -> pd.DataFrame:
        """Nobody is not a few, so a row of nobody is shown."""
        of_nobody = rows[people] == 0
        published = publish(rows[~of_nobody], self.min_count, [people], figures=figures)
        return pd.concat([published, rows[of_nobody]]).loc[rows.index]
