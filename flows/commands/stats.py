"""The command that counts who was where."""

import logging
from contextlib import ExitStack
from typing import Annotated, Literal

from typer import Option

from flows.commands.answers import Cells, Events, InputChanges
from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError

log = logging.getLogger(__name__)


def stats(
    out: Annotated[str, Option(metavar="FILE", help="The output: .csv, .parquet, .geojson or .xlsx.")],
    events: Events = [],
    by: Annotated[Literal["day", "week", "month"], Option(help="The period of a row.")] = "day",
    by_group: Annotated[bool, Option("--by-group", help="Give figures for each group too.")] = False,
    zones: Annotated[str | None, Option(metavar="FILE", help="Count by these polygons, and not by location.")] = None,
    zone_name: Annotated[str | None, Option(metavar="PROPERTY", help="The property that labels the zones.")] = None,
    flows: Annotated[str | None, Option(metavar="FILE", help="Also write moves between places, and stays.")] = None,
    first_date: Annotated[str | None, Option("--from", metavar="DATE", help="Such as 2024-04-01.")] = None,
    last_date: Annotated[str | None, Option("--to", metavar="DATE", help="The last date, which is included.")] = None,
    cells: Cells = [],
    changes: InputChanges = [],
) -> None:
    """Count visitors, nights and same-day visits."""
    from flows.workspace import statistics as own
    from flows.workspace.leftovers import remove_leftovers
    from flows.workspace.requests import check_output, requested_input
    from mobility_core.files import scratch_folder
    from mobility_core.remote import local_input, local_inputs, local_output, without_password
    from mobility_core.statistics.output import ENDINGS, write_statistics
    from mobility_core.statistics.periods import Dates
    from mobility_core.statistics.places import Places
    from mobility_core.statistics.publishing import statistics

    workspace = Workspace.find()
    dates = Dates.parse(first_date, last_date)
    input = requested_input(workspace, changes)
    if zone_name and not zones:
        raise SettingsError("--zone-name needs --zones. The workspace's own zones have statistics.zone_name.")
    if changes and not events:
        raise SettingsError("--set says how to read files of records, so name some.")
    outputs = [out, flows] if flows else [out]
    for number, name in enumerate(outputs):
        check_output(name, [*events, *cells, *filter(None, [zones]), *outputs[:number]], ENDINGS)
    remove_leftovers(workspace)

    with scratch_folder("statistics", workspace.scratch) as work, ExitStack() as copies:
        targets = [copies.enter_context(local_output(name, work)) for name in outputs]
        zone_file = copies.enter_context(local_input(zones, work))
        given_zones = Places.of_zones(zone_file, zone_name) if zone_file else None
        cell_files = copies.enter_context(local_inputs(cells, work))
        if events:
            event_files = copies.enter_context(local_inputs(events, work))
            parsed = own.events_of_files(workspace, event_files, cell_files, input, work)
        else:
            parsed = own.own_events(workspace, cell_files, work)
        rules = own.rules_of(workspace, parsed, work, given_zones)
        published = statistics(parsed, rules, by, dates, by_group=by_group, with_flows=bool(flows), scratch=work)
        for table, target in zip(published.tables, targets, strict=True):
            write_statistics(table, published.notes, target)
    log.info(f"Wrote {' and '.join(map(without_password, outputs))}. {published.summary}")
    for note in published.notes:
        log.info(note)
