"""Commands that answer for raw records, with the registry's models."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from flows.commands.options import Horizon
from flows.workspace.paths import Workspace

Events = Annotated[
    list[str],
    Argument(metavar="[PATH]...", help="Files, folders or addresses (s3://...) of records. None: the workspace's own."),
]
AsOf = Annotated[
    str,
    Option(
        metavar="WHEN",
        help="latest: where the feed ends. A time, such as 2024-04-18T14:30, which is local unless it has an offset. "
        "Or for score and translate, last-seen: each user's own last step.",
    ),
]
Out = Annotated[str, Option(metavar="FILE", help="The output: .csv, .parquet or .geojson.")]
ModelChoice = Annotated[
    str, Option("--model", metavar="MODEL", help="An alias, a version, an MLflow URI or a bundle's folder.")
]
Cells = Annotated[list[str], Option(metavar="PATH", help="A table of newer antennas. Repeatable.")]
InputChanges = Annotated[
    list[str],
    Option(
        "--set",
        metavar="KEY=YAML",
        help="Read the files otherwise than params.yaml says, such as input.date_order=day_first. Repeatable.",
    ),
]


def score(
    out: Out,
    events: Events = [],
    top: Annotated[int, Option(metavar="K", help="How many locations to give for each step.")] = 3,
    horizon: Horizon = 1,
    next_place: Annotated[
        bool, Option("--next-place", help="Rank the other places that each user may go to next, whenever that is.")
    ] = False,
    as_of: AsOf = "latest",
    model: ModelChoice = "champion",
    cells: Cells = [],
    changes: InputChanges = [],
) -> None:
    """Predict where each user goes next."""
    from flows.registry import scoring

    request = scoring.Request(
        Workspace.find(), events, out, model=model, cells=cells, input_changes=changes, as_of=as_of, counts_exactly=True
    )
    scoring.run(request, partial(scoring.score, top=top, horizon=horizon, next_place=next_place))


def translate(
    out: Out,
    to_group: Annotated[str, Option("--to", metavar="GROUP", help="The group to translate into, such as KR.")],
    events: Events = [],
    from_group: Annotated[
        str | None, Option("--from", metavar="GROUP", help="Take every user to be of this group.")
    ] = None,
    with_source: Annotated[
        bool, Option("--with-source", help="Write each user's own trace beside its translation, from the start on.")
    ] = False,
    as_of: AsOf = "latest",
    model: ModelChoice = "champion",
    cells: Cells = [],
    changes: InputChanges = [],
) -> None:
    """Translate each user's latest whole window into another group's."""
    from flows.registry import scoring

    request = scoring.Request(
        Workspace.find(), events, out, model=model, cells=cells, input_changes=changes, as_of=as_of, counts_exactly=True
    )
    scoring.run(request, partial(scoring.translate, to_group=to_group, from_group=from_group, with_source=with_source))


def forecast(
    out: Out,
    events: Events = [],
    horizon: Horizon = 1,
    by_group: Annotated[bool, Option("--by-group", help="Give a figure for each group.")] = False,
    zones: Annotated[str | None, Option(metavar="FILE", help="Count by these polygons, and not by location.")] = None,
    zone_name: Annotated[str | None, Option(metavar="PROPERTY", help="The property that labels the zones.")] = None,
    flows: Annotated[str | None, Option(metavar="FILE", help="Also write the expected flows between them.")] = None,
    as_of: AsOf = "latest",
    model: ModelChoice = "champion",
    cells: Cells = [],
    changes: InputChanges = [],
) -> None:
    """Forecast the devices at each location."""
    from flows.registry import scoring
    from flows.workspace.requests import check_output

    request = scoring.Request(
        Workspace.find(), events, out, model=model, cells=cells, input_changes=changes, as_of=as_of
    )
    if flows:
        check_output(flows, others=[*events, *cells, out])
    answer = partial(
        scoring.forecast, horizon=horizon, by_group=by_group, zones=zones, zone_name=zone_name, flows=flows
    )
    scoring.run(request, answer)
