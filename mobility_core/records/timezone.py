"""The time zone of the records."""

from collections.abc import Sequence

from mobility_core.records.settings import Input
from mobility_core.records.sources import File


def settle_timezone(input: Input, event_files: Sequence[File], cell_files: Sequence[File]) -> Input:
    """The settings with a time zone."""
    return input.model_copy(update={"timezone": input.timezone or "Europe/Rome"})
