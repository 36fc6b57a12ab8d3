"""Writing down the time zone of a workspace that was made before its records had positions."""

from contextlib import suppress

from flows.workspace.params import write_values
from flows.workspace.paths import Workspace
from flows.workspace.snapshots import stored_snapshots
from mobility_core.errors import DataError
from mobility_core.records.preview import preview_records
from mobility_core.records.snapshots import Snapshot


def write_down_timezone(workspace: Workspace) -> str | None:
    """Put the zone in which the snapshots lie into `params.yaml`, and return it, if it can be told."""
    params = workspace.params
    snapshots = stored_snapshots(workspace)
    events = [source for snapshot in snapshots for source in snapshot.events]
    cells = [source for snapshot in snapshots for source in snapshot.cells]
    zone = None
    with suppress(DataError):  # the next run reports what is wrong with the files
        zone = preview_records(Snapshot("input", events, cells), params.input, params.clean).input.timezone
    if zone:
        write_values(workspace.params_file, {"input.timezone": zone})
    return zone
