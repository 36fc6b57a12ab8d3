"""A check is an expectation about a table of aggregates, and a result is what Great Expectations made of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import pandas as pd

BETWEEN = "expect_column_values_to_be_between"
Status: TypeAlias = Literal["passed", "flagged", "failed"]


@dataclass(frozen=True, kw_only=True)
class Check:
    table: str
    title: str
    type: str  # the name of the expectation in Great Expectations
    arguments: Mapping[str, Any]
    stops_the_run: bool
    explain: Callable[[pd.DataFrame], list[str]] | None = None
    """From the rows that failed, a message for each fault. A user's own check has none, and gets a general one."""

    @property
    def is_own(self) -> bool:
        """Whether the user wrote it."""
        return self.explain is None

    @property
    def columns(self) -> list[str]:
        """The columns whose values are judged."""
        named = [self.arguments[name] for name in ("column", "column_A", "column_B") if name in self.arguments]
        return [*named, *self.arguments.get("column_list", ())]


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    check: Check
    success: bool
    had_values: bool = True  # Great Expectations calls it a success when there is nothing to judge
    failed_rows: pd.DataFrame = field(default_factory=pd.DataFrame)  # if the expectation judges row by row
    observed: Any = None  # if it judges a column or the table as a whole
    missing: Sequence[Any] = ()  # the values of a set that the column should have, and lacks
    error: str | None = None  # if it raised


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    """A result in words that anybody may read."""

    table: str
    title: str
    expected: str
    found: str
    status: Status
    messages: list[str]
