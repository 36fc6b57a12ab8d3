"""The gates on the records and on the sequences."""

from pathlib import Path

from mobility_core.errors import DataError
from mobility_core.records.settings import Clean
from mobility_core.records.validation import Validation
from mobility_core.shards import parts


def _conclude(fault: str | None, page: Path | None) -> None:
    if page:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(f"<!doctype html><p>{fault or 'Passed.'}")
    if fault:
        raise DataError(fault)


def gate_records(validation: Validation, clean: Clean, page: Path | None = None) -> None:
    _conclude(None if validation.rows_kept else "No event is usable.", page)


def gate_sequences(folder: Path, locations: int, step_minutes: int, page: Path | None = None) -> None:
    _conclude(None if parts(folder) else "There are no sequences.", page)
