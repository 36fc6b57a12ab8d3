"""Which faults are tried again, and what Prefect may be told of them."""

from typing import Any

from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, MobilityError, SettingsError
from mobility_core.files import atomic_write

RETRY_SECONDS: list[float] = [5, 30, 180]


class TransientError(MobilityError):
    """Neither the data nor the settings are known to be at fault."""


def is_transient(task: Any, task_run: Any, state: Any) -> bool:
    """Prefect's `retry_condition_fn`."""
    return not isinstance(state.data, DataError | SettingsError)


def keep_traceback(workspace: Workspace, name: str, text: str) -> str:
    """A library's error may quote the records, so it stays under `data/`. Returns what to say instead."""
    path = workspace.work / "faults" / f"{name.replace('/', '-')}.txt"
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    return f"An unexpected error. Its traceback may quote records, so it is in {path.relative_to(workspace.root)}."
