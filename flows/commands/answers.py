"""Commands that answer for raw records, with the registry's models."""

from typing import Annotated

from typer import Argument, Option

from flows.commands.options import Horizon
from flows.workspace.paths import Workspace

Events = Annotated[list[str], Argument(metavar="PATH...", help="Files, folders or addresses (s3://...) of records.")]
Out = Annotated[str, Option(metavar="FILE", help="The output: .csv, .parquet or .geojson.")]
ModelChoice = Annotated[
    str, Option("--model", metavar="MODEL", help="An alias, a version, an MLflow URI or a bundle's folder.")
]
Cells = Annotated[list[str], Option(metavar="PATH", help="A table of antennas newer than the model. Repeatable.")]
InputChanges = Annotated[
    list[str],
    Option(
        "--set",
        metavar="KEY=YAML",
        help="Read the files otherwise than params.yaml says, such as input.date_order=day_first. Repeatable.",
    ),
]


def score(
    events: Events,
    out: Out,
    top: Annotated[int, Option(metavar="K", help="How many locations to give for each step.")] = 3,
    horizon: Horizon = 1,
    model: ModelChoice = "champion",
    cells: Cells = [],
    changes: InputChanges = [],
) -> None:
    """Predict where each user goes next."""
    from flows.registry import scoring

    request = scoring.Request(Workspace.find(), events, out, model=model, cells=cells, input_changes=changes)
    scoring.score(request, top, horizon)


def translate(
    events: Events,
    out: Out,
    to_group: Annotated[str, Option("--to", metavar="GROUP", help="The group to translate into, such as KR.")],
    from_group: Annotated[
        str | None, Option("--from", metavar="GROUP", help="Take every user to be of this group.")
    ] = None,
    model: ModelChoice = "champion",
    cells: Cells = [],
    changes: InputChanges = [],
) -> None:
    """Translate each user's latest whole window into another group's."""
    from flows.registry import scoring

    request = scoring.Request(Workspace.find(), events, out, model=model, cells=cells, input_changes=changes)
    scoring.translate(request, to_group, from_group)


def forecast(
    events: Events,
    out: Out,
    horizon: Horizon = 1,
    by_group: Annotated[bool, Option("--by-group", help="Give a figure for each group.")] = False,
    zones: Annotated[str | None, Option(metavar="FILE", help="Count by these polygons, and not by location.")] = None,
    zone_name: Annotated[str | None, Option(metavar="PROPERTY", help="The property that labels the zones.")] = None,
    flows: Annotated[str | None, Option(metavar="FILE", help="Also write the expected flows between them.")] = None,
    model: ModelChoice = "champion",
    cells: Cells = [],
    changes: InputChanges = [],
) -> None:
    """Forecast the devices at each location."""
    from flows.registry import scoring

    request = scoring.Request(Workspace.find(), events, out, model=model, cells=cells, input_changes=changes)
    scoring.forecast(request, horizon, by_group, zones, zone_name, flows)
