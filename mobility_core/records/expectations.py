"""The gates on the records and on the sequences. Great Expectations judges aggregates only, and never sees a user."""

from collections.abc import Sequence
from pathlib import Path

from mobility_core.privacy import Privacy
from mobility_core.records.gate.checks import Check
from mobility_core.records.gate.disclosure import Disclosure
from mobility_core.records.gate.engine import judge
from mobility_core.records.gate.own_checks import Expectations, own_checks
from mobility_core.records.gate.page import write_page
from mobility_core.records.gate.record_checks import record_checks
from mobility_core.records.gate.reports import enforce, report
from mobility_core.records.gate.sequence_checks import sequence_checks, summarize_sequences
from mobility_core.records.settings import Clean
from mobility_core.records.validation import Validation

__all__ = ["Expectations", "check_expectations", "gate_records", "gate_sequences"]


def check_expectations(expectations: Expectations | None) -> None:
    """Raise the `SettingsError` that `gate_records` would for a mistake in them, before any record is read."""
    own_checks(expectations)


def gate_records(
    validation: Validation,
    clean: Clean,
    page: Path | None = None,
    *,
    expectations: Expectations | None = None,
    min_count: int | None = None,
) -> None:
    """Raise `DataError` if the records are unfit for training, and log a warning for what is only suspect.

    `expectations` are the user's own, by summary table. Neither the messages nor the `page` show a count of fewer
    than `min_count` people (default: that of `privacy`), or a label that so few hold.
    """
    min_count = Privacy().min_count if min_count is None else min_count
    checks = [*record_checks(validation, clean, min_count), *own_checks(expectations)]
    totals = {"read": validation.rows_read, "kept": validation.rows_kept, **validation.rejected}
    summary = ", ".join(f"{name} {rows:,}" for name, rows in totals.items())
    _gate("Records", f"Rows: {summary}.", checks, Disclosure(validation.summaries, min_count), page)


def gate_sequences(folder: Path, locations: int, step_minutes: int, page: Path | None = None) -> None:
    """Raise `DataError` if the sequences in `folder` are not fit to train on."""
    tables = summarize_sequences(folder, locations, step_minutes)
    checks = list(sequence_checks(folder, step_minutes, tables["shards"]))
    summary = f"Rows: {tables['shards']['rows'].sum():,.0f}."
    _gate("Sequences", summary, checks, Disclosure(tables, min_count=0), page)  # these tables count no people


def _gate(title: str, summary: str, checks: Sequence[Check], disclosure: Disclosure, page: Path | None) -> None:
    reports = [report(result, disclosure) for result in judge(checks, disclosure.tables)]
    if page:
        write_page(page, title, summary, reports)
    enforce(reports)
