"""Writing down the time zone of a workspace that was made before its records had positions."""

from contextlib import suppress

from flows.workspace.params import set_value
from flows.workspace.paths import Workspace
from flows.workspace.snapshots import stored_snapshots
from flows.workspace.yaml_files import read_yaml, yaml_text
from mobility_core.errors import DataError
from mobility_core.files import write_text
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
        document = read_yaml(workspace.params_file)
        set_value(document, "input.timezone", zone)
        write_text(workspace.params_file, yaml_text(document))
    return zone
