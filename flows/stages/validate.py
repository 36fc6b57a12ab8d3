"""Take new snapshots into the store of events, if all the snapshots together pass the gate."""

import logging
import re

from flows.workspace.forgotten import keep_local_copy, read_forgotten
from flows.workspace.paths import Workspace
from flows.workspace.snapshots import added_names, stored_snapshots
from flows.workspace.yaml_files import read_yaml
from mobility_core.errors import DataError, SettingsError
from mobility_core.files import remove, write_json
from mobility_core.records.expectations import Expectations, check_expectations, gate_records
from mobility_core.records.store import EventStore
from mobility_core.records.validation import Validation

log = logging.getLogger(__name__)

EXPECTATIONS = "expectations.yaml"


def run(workspace: Workspace) -> None:
    params = workspace.params
    expectations = _read_expectations(workspace)
    snapshots = stored_snapshots(workspace)
    forgotten = read_forgotten(workspace)
    keep_local_copy(workspace, forgotten)  # in a clone, which has only DVC's
    try:
        with EventStore(workspace.records).updating(snapshots, params.input, params.clean, forgotten) as validation:
            _report(workspace, validation)
            _gate(workspace, validation, expectations)
    except DataError as error:
        raise DataError("\n".join([str(error), *_how_to_remove(workspace, str(error))])) from None
    remove(workspace.work / "parsed")  # where an earlier release kept its chunks


def _report(workspace: Workspace, validation: Validation) -> None:
    params = workspace.params
    write_json(workspace.reports / "validation.json", validation.to_json(params.privacy.min_count))
    rejected = "".join(f", {count:,} {reason}" for reason, count in validation.rejected.items())
    log.info(f"{validation.rows_read:,} rows: {validation.rows_kept:,} kept{rejected}")
    if params.input.timezone is None and validation.rows_kept:
        log.info(f"Local times are those of {validation.input.timezone}, where the records lie.")


def _gate(workspace: Workspace, validation: Validation, expectations: Expectations | None) -> None:
    params = workspace.params
    page = workspace.reports / "validation.html"
    try:
        gate_records(validation, params.clean, page, expectations=expectations, min_count=params.privacy.min_count)
    except DataError as error:
        raise DataError(f"{error}\n{_where_to_look(str(error))}") from None


def _read_expectations(workspace: Workspace) -> Expectations | None:
    expectations: Expectations | None = read_yaml(workspace.root / EXPECTATIONS)
    try:
        check_expectations(expectations)
    except SettingsError as error:
        raise SettingsError(f"{EXPECTATIONS}: {error}") from None
    return expectations


def _how_to_remove(workspace: Workspace, message: str) -> list[str]:
    """A sentence for each added snapshot that the message names, alone or as the folder of a file."""
    advice = []
    for snapshot in sorted(added_names(workspace)):
        name = re.escape(snapshot)
        if re.search(rf"(?<!\S){name}/|snapshot {name}(?![\w-])", message):
            advice.append(f"To take the snapshot {snapshot} out, run `mobility remove {snapshot}`.")
    return advice


def _where_to_look(message: str) -> str:
    """What the library's message leaves out, because it is true only of a workspace."""
    advice = ["See reports/validation.html, and the tables in data/records/summaries and data/records/rejected."]
    if "input." in message or "clean." in message:
        advice.append("The settings are in params.yaml.")
    if "(unknown_cell)" in message:
        advice.append("A cell table is added with `mobility add --cells FILE`.")
    return " ".join(advice)
