"""What a message or a page may show of the summary tables, which hold exact counts and every label."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from mobility_core.privacy import suppress
from mobility_core.records.validation import Summaries

WITHHELD = "(withheld)"
LABELS = {"cells": "cell", "groups": "group"}  # the tables whose rows are named by something that people hold
SUBSETS_OF_USERS = ("returning_users", "unknown_users")  # may be small where `users` is not
CALENDAR = ("day", "weekday")  # tell nothing of anybody


@dataclass(frozen=True)
class Disclosure:
    tables: Summaries
    min_count: int

    def rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows of a table, with null for all that stands for fewer than `min_count` people. Nobody is not a few."""
        if "users" not in rows:
            return rows
        shown = rows
        for people in SUBSETS_OF_USERS:
            if people in rows:
                shown = self._suppress(shown, people, also=[])
        return self._suppress(shown, "users", also=[name for name in rows.columns if name not in ("users", *CALENDAR)])

    def allows(self, table: str, observed: Any) -> bool:
        """Whether a figure or a list that was worked out from a whole table can be shown."""
        if table == "days" and isinstance(observed, date):
            return True
        if isinstance(observed, Real) and float(observed) >= self.min_count:
            return True
        whole = self.tables[table]
        return bool(self.rows(whole).isna().to_numpy().sum() == whole.isna().to_numpy().sum())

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

    def _suppress(self, rows: pd.DataFrame, people: str, also: list[str]) -> pd.DataFrame:
        of_nobody = rows[people] == 0
        return pd.concat([suppress(rows[~of_nobody], people, self.min_count, also), rows[of_nobody]]).loc[rows.index]
