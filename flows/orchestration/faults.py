"""Which faults are tried again, and what Prefect may be told of them."""

from typing import Any

from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, MobilityError, SettingsError
from mobility_core.files import write_text


class TransientError(MobilityError):
    """Neither the data nor the settings are known to be at fault, so a later try may succeed."""


def is_transient(task: Any, task_run: Any, state: Any) -> bool:
    """Prefect's `retry_condition_fn`."""
    return not isinstance(state.data, DataError | SettingsError)


def error_of_status(exit_status: int, message: str) -> MobilityError:
    """The error that a command's exit status stands for."""
    for kind in (DataError, SettingsError):
        if exit_status == kind.exit_status:
            return kind(message)
    return TransientError(message)


def hide_traceback(workspace: Workspace, name: str, traceback: str) -> str:
    """A library's error may quote the records, so it is kept under `data/`. Returns what to say instead."""
    path = workspace.work / "faults" / f"{name.replace('/', '-')}.txt"
    write_text(path, traceback)
    return f"An unexpected error. Its traceback may quote records, so it is in {path.relative_to(workspace.root)}."
