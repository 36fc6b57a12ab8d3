"""Read every snapshot and gate the run."""

import logging

from flows.workspace.paths import Workspace
from flows.workspace.snapshots import snapshot_folders
from mobility_core.errors import DataError
from mobility_core.files import atomic_write, remove, write_json
from mobility_core.records.expectations import gate_records
from mobility_core.records.reader import Snapshot, read_records


def run(workspace: Workspace) -> None:
    params = workspace.params
    snapshots = [
        Snapshot(folder.name, list(folder.glob("events")), list(folder.glob("cells*")))
        for folder in snapshot_folders(workspace)
    ]
    with atomic_write(workspace.records) as draft:
        validation = read_records(snapshots, draft, params.input, params.clean, cache=workspace.work / "parsed")
    write_json(workspace.reports / "validation.json", validation.to_json(params.privacy.min_count))
    rejected = "".join(f", {count:,} {reason}" for reason, count in validation.rejected.items())
    logging.getLogger(__name__).info(f"{validation.rows_read:,} rows: {validation.rows_kept:,} kept{rejected}")
    try:
        gate_records(validation, params.clean, workspace.reports / "validation.html")
    except DataError as error:
        remove(workspace.records / "events")
        raise DataError(f"{error}\nSee reports/validation.html, and the rows in data/records/rejected.") from None
